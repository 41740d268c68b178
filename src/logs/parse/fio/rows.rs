//! A fio report as rows: one for each set of jobs that are known to have run at the same time.

use std::collections::BTreeMap;

use super::cache::Counters;
use super::figures;
use super::job::{Job, Report, Start};
use super::settings::{Settings, distinct};
use crate::model::axis::Axis;
use crate::model::fact::Fact;
use crate::model::row::Row;
use crate::model::warning::Warning;

/// A job that starts later than this share of the others' time is not measured with them.
const LATEST_START: f64 = 0.05;

pub const APART: (&str, &str) = (
    "jobs-apart",
    "several fio jobs of one group each have a row, since they did not start together or the \
     output does not say so; for the total of jobs that do, use --output-format=json",
);
const MERGED: (&str, &str) = (
    "jobs-merged",
    "fio added up several jobs as if they ran at the same time, and its output may lack their \
     settings; leave out group_reporting and use --output-format=json to have both checked",
);
const INTERIM: (&str, &str) =
    ("interim-reports", "fio reported on this run several times; only the last report is used");

/// Each job, and the seconds by which it started after the first.
type Together<'a> = Vec<(&'a Job, f64)>;

pub fn of_report(report: &Report) -> Vec<Row> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    report.jobs.iter().for_each(|job| groups.entry(job.group).or_default().push(job));
    let (counters, mut rows) = (Counters::of(report), Vec::new());
    for sets in groups.into_values().map(sets_that_ran_together) {
        for jobs in &sets {
            let mut row = row_of(jobs, &counters);
            let is_merged = jobs.iter().any(|(job, _)| job.is_merged);
            for (holds, (code, message)) in [
                (sets.len() > 1, APART),
                (is_merged, MERGED),
                (report.follows_interim_reports, INTERIM),
            ] {
                row.warnings.extend(holds.then(|| Warning::new(code, message)));
            }
            rows.push(row);
        }
    }
    if rows.is_empty() {
        rows.push(Row::default());
    }
    for row in &mut rows {
        *row.fact_mut(Fact::Tool) = "fio".into();
        *row.fact_mut(Fact::Started) = report.span.map(|[started, _]| started).into();
        report.error.as_ref().inspect(|cause| row.fail(*cause));
    }
    rows
}

fn sets_that_ran_together(jobs: Vec<&Job>) -> Vec<Together<'_>> {
    let (mut timed, mut clones, mut sets) = (Vec::new(), BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for job in jobs {
        match &job.start {
            Start::Known { after, delay } => timed.push((after, *delay, job)),
            Start::WithItsClones => clones.entry(&job.name).or_default().push((job, 0.0)),
            Start::Unknown => sets.push(vec![(job, 0.0)]),
        }
    }
    timed.sort_by(|left, right| left.0.cmp(right.0).then(left.1.total_cmp(&right.1)));
    // What the open set waited for, when it started, and its longest job.
    let mut open = None;
    for (after, delay, job) in timed {
        match (&mut open, sets.last_mut()) {
            (Some((same, first, longest)), Some(set))
                if *same == after && delay - *first <= LATEST_START * *longest =>
            {
                *longest = job.seconds().max(*longest);
                set.push((job, delay - *first));
            }
            _ => {
                open = Some((after, delay, job.seconds()));
                sets.push(vec![(job, 0.0)]);
            }
        }
    }
    sets.extend(clones.into_values());
    sets
}

fn row_of(together: &Together, counters: &Counters) -> Row {
    let jobs = || together.iter().map(|(job, _)| *job);
    let (mut row, settings) = (Row::default(), Settings::common(jobs().map(|job| &job.settings)));
    settings.add_to(&mut row);
    *row.setting_mut(Axis::Procs) =
        jobs().try_fold(0u64, |all, job| all.checked_add(job.workers?)).into();
    let hosts = distinct(jobs().filter_map(|job| job.host.as_deref()));
    *row.fact_mut(Fact::Host) = (!hosts.is_empty()).then_some(hosts).into();
    let names = distinct(jobs().map(|job| &*job.name));
    if !names.is_empty() {
        row.label("job", &names);
    }
    let error = jobs().find_map(|job| job.error.clone());
    match error.map_or_else(|| figures::take(&mut row, together), Err) {
        Ok(()) => row.warnings.extend(counters.warning(&settings.route, jobs())),
        Err(cause) => row.fail(cause),
    }
    row
}
