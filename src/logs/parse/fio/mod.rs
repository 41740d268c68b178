//! What fio prints: JSON, terse lines or its normal output, or several of them for one run.

mod amount;
mod block;
mod cache;
mod entry;
mod figures;
mod job;
mod json;
mod normal;
mod options;
mod rows;
mod settings;
mod terse;
mod tree;

use std::collections::HashSet;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use self::job::{Format, Job, Report};
pub use self::normal::STATUS;
pub use self::terse::VERSION as TERSE_VERSION;
use self::tree::Node;
use super::{excerpt, lines};
use crate::logs::limits::TooMany;
use crate::model::row::Row;
use crate::model::warning::Warning;

pub const FIRST_KEY: &str = "\"fio version\"";

/// The normal output has one of these.
static SIGNS: LazyLock<[Finder; 2]> = LazyLock::new(|| [": (g", STATUS].map(Finder::new));
const SIGNAL: &str = "fio: terminating on signal";

/// The reports in one text, each run once.
#[derive(Default)]
pub struct Reports {
    all: Vec<Report>,
    /// How many jobs they have, counting one for a report that has none.
    jobs: usize,
    most_jobs: usize,
    /// Outlives a piece of text, since the JSON of a run lies between its head and its report.
    normal: normal::Reader,
    /// The terse lines of the latest run.
    terse: Option<Report>,
    /// fio's note that the run whose report comes next was stopped.
    signal: Option<String>,
}

impl Reports {
    pub fn new(most_jobs: usize) -> Self {
        Self { most_jobs, ..Self::default() }
    }

    /// Takes the report that starts `section`, and returns the text after it.
    pub fn take_json<'a>(&mut self, notes: &str, section: &'a str) -> Result<&'a str, TooMany> {
        self.end_terse()?;
        self.end_normal()?;
        if !may_hold_a_report(notes) {
            self.signal = notes.lines().find_map(signal);
        }
        // After a broken report the rest is the whole section, where another log may follow.
        let (report, length) = match tree::parse(section) {
            Ok((document, length)) => {
                (json::report(Node(Some(&document)), self.most_jobs)?, length)
            }
            Err(cause) => (Report::failed(Format::Json, cause), 0),
        };
        self.add(report)?;
        Ok(&section[length..])
    }

    /// Takes whatever is not JSON.
    pub fn take_text(&mut self, text: &str) -> Result<(), TooMany> {
        if !may_hold_a_report(text) {
            return Ok(());
        }
        // A web page keeps fio's indentation with unbreakable spaces.
        let text = text.replace('\u{a0}', " ");
        for line in lines(&text).map(str::trim).filter(|line| !line.is_empty()) {
            if let Some(line) = terse::report(line) {
                self.end_normal()?;
                self.take_terse(line)?;
                continue;
            }
            self.end_terse()?;
            if let Some(note) = signal(line) {
                self.end_normal()?;
                self.signal = Some(note);
            } else if let Some(report) = self.normal.take(line) {
                self.add(report)?;
            }
            self.check(self.normal.held())?;
        }
        Ok(())
    }

    fn take_terse(&mut self, line: Report) -> Result<(), TooMany> {
        let is_same_run =
            |open: &Report| !line.identity.is_empty() && open.identity == line.identity;
        if let Some(open) = self.terse.as_mut().filter(|open| is_same_run(open)) {
            terse::join(open, line);
        } else {
            self.end_terse()?;
            self.terse = Some(line);
        }
        self.check(self.terse.as_ref().map_or(0, |open| open.jobs.len()))
    }

    fn end_terse(&mut self) -> Result<(), TooMany> {
        self.terse.take().map_or(Ok(()), |report| self.add(report))
    }

    fn end_normal(&mut self) -> Result<(), TooMany> {
        self.normal.finish().map_or(Ok(()), |report| self.add(report))
    }

    fn check(&self, jobs: usize) -> Result<(), TooMany> {
        if jobs > self.most_jobs { Err(TooMany) } else { Ok(()) }
    }

    fn add(&mut self, mut report: Report) -> Result<(), TooMany> {
        report.error = self.signal.take().or(report.error);
        if let Some(fuller) = self.all.last().filter(|last| last.format > report.format)
            && is_among(&report, &job_keys(fuller))
        {
            return Ok(());
        }
        let own = job_keys(&report);
        let is_plainer = |last: &mut Report| last.format < report.format && is_among(last, &own);
        let mut replaced = Vec::from_iter(std::iter::from_fn(|| self.all.pop_if(is_plainer)));
        let signal = replaced.iter().flat_map(|other| &other.error).find(|e| e.starts_with(SIGNAL));
        report.error = signal.cloned().or(report.error);
        let interim = self.all.pop_if(|last| is_interim(last, &report));
        report.follows_interim_reports = interim.is_some();
        replaced.extend(interim);
        self.jobs += report.jobs.len().max(1);
        self.jobs -= replaced.iter().map(|other| other.jobs.len().max(1)).sum::<usize>();
        self.all.push(report);
        self.check(self.jobs)
    }

    pub fn into_rows(mut self) -> Result<Vec<Row>, TooMany> {
        self.end_terse()?;
        self.end_normal()?;
        // Without the disks' counters, the lines of one run look like those of several.
        fn lone_line(report: &Report) -> Option<u64> {
            let is_lone = report.format == Format::Terse && report.identity.is_empty();
            Some(report.jobs.first().filter(|_| is_lone)?.group)
        }
        let mut rows = Vec::new();
        let alike = |left: &Report, right: &Report| {
            lone_line(left).is_some() && lone_line(left) == lone_line(right)
        };
        for reports in self.all.chunk_by(alike) {
            for mut row in reports.iter().flat_map(rows::of_report) {
                let (code, message) = rows::APART;
                row.warnings.extend((reports.len() > 1).then(|| Warning::new(code, message)));
                rows.push(row);
            }
        }
        Ok(rows)
    }
}

fn may_hold_a_report(text: &str) -> bool {
    let has = |sign: &Finder| sign.find(text.as_bytes()).is_some();
    memchr::memchr(b';', text.as_bytes()).is_some() || SIGNS.iter().any(has)
}

fn signal(line: &str) -> Option<String> {
    Some(excerpt(line[line.find(SIGNAL)?..].trim_end()))
}

/// What every format prints alike for a job: its name, its group and its times in milliseconds.
type JobKey = (String, u64, [Option<u64>; 2]);

fn job_key(job: &Job) -> JobKey {
    let times =
        job.traffic.each_ref().map(|way| Some((way.as_ref()?.seconds * 1e3).round() as u64));
    (job.name.clone(), job.group, times)
}

fn job_keys(report: &Report) -> HashSet<JobKey> {
    report.jobs.iter().map(job_key).collect()
}

/// Whether the report says the same as another, as with `--output-format=normal,json`.
fn is_among(report: &Report, others: &HashSet<JobKey>) -> bool {
    // The normal output leaves out the jobs that moved nothing.
    let is_there = |job: &Job| others.contains(&job_key(job));
    let (moved, idle): (Vec<_>, Vec<_>) = report.jobs.iter().partition(|job| job.seconds() > 0.0);
    if moved.is_empty() { idle.into_iter().any(is_there) } else { moved.into_iter().all(is_there) }
}

/// Whether `--status-interval` printed both for one run.
fn is_interim(earlier: &Report, later: &Report) -> bool {
    let mut pairs = earlier.jobs.iter().zip(&later.jobs);
    earlier.format == later.format
        && earlier.error.is_none()
        && match later.format {
            Format::Json => {
                let overlap = |([_, first], [started, second]): ([f64; 2], [f64; 2])| {
                    started < first && first < second
                };
                earlier.identity == later.identity
                    && earlier.span.zip(later.span).is_some_and(overlap)
            }
            Format::Normal => later.follows_interim_reports,
            Format::Terse => {
                earlier.jobs.len() == later.jobs.len()
                    && earlier.jobs.iter().any(|job| job.seconds() > 0.0)
                    && pairs.all(|(earlier, later)| terse::continues(earlier, later))
            }
        }
}
