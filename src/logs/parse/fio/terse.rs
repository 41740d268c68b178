//! What `fio --minimal` prints: a line for each job, in versions 2 to 5. It has no settings, and
//! nothing in it says where one run ends and the next begins.

use super::job::{
    ALL_CLIENTS, Disks, Format, Job, PERCENTILES, Report, Start, Traffic, UNIFIED, job_error,
    number,
};
use crate::logs::parse::excerpt;
use crate::model::size::KIB;

/// Follows the version's digit, except in version 2.
pub const VERSION: &str = ";fio-";
/// Several times what a line with a hundred disks has.
const MOST_FIELDS: usize = 4096;
/// In a direction's fields: the completion latency, the 20 percentiles, the total latency.
const CLAT: usize = 8;
const FIRST_PERCENTILE: usize = 12;
const LAT: usize = 32;
/// After the directions: CPU use, and the histograms of depth and latency.
const SUMMARY_FIELDS: usize = 34;

/// A report of one job. Its identity is the disks' counters, which each line of a run repeats.
pub fn report(line: &str) -> Option<Report> {
    let (version, rest) = line.split_once(';')?;
    let rest = match version {
        "2" if rest.contains("%=") => rest,
        "3" | "4" | "5" if rest.starts_with("fio-") => rest.split_once(';').unwrap_or_default().1,
        _ => return None,
    };
    let fields: Vec<_> = rest.split(';').take(MOST_FIELDS).collect();
    let cause = || format!("fio's terse line is cut off or damaged: {}", excerpt(line));
    let report = of_fields(&fields, if version == "5" { 47 } else { 41 });
    (fields[0] != ALL_CLIENTS)
        .then(|| report.unwrap_or_else(|| Report::failed(Format::Terse, cause())))
}

fn of_fields(fields: &[&str], per_direction: usize) -> Option<Report> {
    let [name, group, error, rest @ ..] = fields else { return None };
    // Reads and writes; then trims, and the sum of all, in some versions and settings.
    let is_direction = |own: &&[&str]| own[FIRST_PERCENTILE].contains("%=");
    let directions: Vec<_> = rest.chunks_exact(per_direction).take_while(is_direction).collect();
    let (summary, rest) =
        rest[directions.len() * per_direction..].split_at_checked(SUMMARY_FIELDS)?;
    [summary[0], summary[SUMMARY_FIELDS - 1]]
        .iter()
        .all(|field| field.ends_with('%'))
        .then_some(())?;
    let mut job = Job {
        name: excerpt(name),
        group: group.parse().ok()?,
        error: job_error(error.parse().ok()?),
        ..Job::default()
    };
    match directions[..] {
        [] => return None,
        [_] => job.error = Some(UNIFIED.into()),
        [reads, writes, ..] => job.traffic = [traffic(reads)?, traffic(writes)?],
    }
    let disks = disks(rest);
    let identity = disks.map(|_| rest.join(";")).unwrap_or_default();
    Some(Report { format: Format::Terse, jobs: vec![job], disks, identity, ..Report::default() })
}

/// The inner `None` is for a direction in which nothing moved.
fn traffic(fields: &[&str]) -> Option<Option<Traffic>> {
    let bytes = fields[0].parse::<u64>().ok()?.checked_mul(KIB)?;
    let (kib_per_second, iops) = (number(fields[1])?, number(fields[2])?);
    let seconds = number(fields[3])? / 1e3;
    // Each of the three is rounded down. Old versions count the speed in thousands.
    let slack = (seconds + 1.0) * KIB as f64 + 0.03 * bytes as f64;
    if seconds > 0.0 && (kib_per_second * KIB as f64 * seconds - bytes as f64).abs() > slack {
        return None;
    }
    let measured = |text| number(text).filter(|time| *time > 0.0);
    let latency = |place: usize| measured(fields[LAT + place]).or(measured(fields[CLAT + place]));
    let percentile = |percent| {
        let mut all = fields[FIRST_PERCENTILE..LAT].iter().filter_map(|item| item.split_once("%="));
        measured(all.find(|(own, _)| number(own) == Some(percent))?.1)
    };
    Some((bytes > 0).then(|| Traffic {
        bytes,
        seconds,
        requests: (iops > 0.0).then_some(iops * seconds),
        latency_min: latency(0),
        latency_mean: latency(2),
        latency_max: latency(1),
        percentiles: PERCENTILES.map(|(_, percent)| percentile(percent)),
    }))
}

/// Nine fields for each. One called `slaves` sums up the parts of the disk before it.
fn disks(fields: &[&str]) -> Option<Disks> {
    let mut disks = Vec::<Disks>::new();
    for own in fields.chunks_exact(9) {
        if own[0] == "slaves" {
            disks.last_mut()?.is_stacked = true;
        } else {
            let both = |first: usize| Some([number(own[first])?, number(own[first + 1])?]);
            disks.push(Disks::new(both(1)?, both(3)?, None, false));
        }
    }
    Disks::total(&disks)
}

/// Adds a later line of the same run to its report.
pub fn join(report: &mut Report, line: Report) {
    for mut job in line.jobs {
        // Only without `group_reporting` has a group several lines.
        if let Some(last) = report.jobs.last_mut().filter(|last| last.group == job.group) {
            for one in [last, &mut job] {
                (one.workers, one.start) = (Some(1), Start::WithItsClones);
            }
        }
        report.jobs.push(job);
    }
}

/// Whether both lines are of one job at two times. The later figures then include the earlier,
/// so its least or greatest latency is the same to the microsecond.
pub fn continues(earlier: &Job, later: &Job) -> bool {
    let goes_on = |(earlier, later): (&Traffic, &Traffic)| {
        let gained = later.seconds - earlier.seconds;
        let (least, greatest) =
            ([earlier.latency_min, later.latency_min], [earlier.latency_max, later.latency_max]);
        (gained >= 0.0 && later.bytes >= earlier.bytes)
            && (greatest[0].is_some() && least[1] <= least[0] && greatest[1] >= greatest[0])
            && (greatest[0] == greatest[1] || (least[0] == least[1] && gained >= 0.5))
    };
    let both = earlier.traffic.iter().zip(&later.traffic).filter(|(earlier, _)| earlier.is_some());
    (&earlier.name, earlier.group) == (&later.name, later.group)
        && both
            .map(|(earlier, later)| earlier.as_ref().zip(later.as_ref()))
            .all(|pair| pair.is_some_and(goes_on))
}
