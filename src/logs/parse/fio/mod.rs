//! What `fio --output-format=json` prints: a row for each group of jobs.

mod figures;
mod settings;

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::{excerpt, failed};
use crate::model::row::Row;
use crate::model::warning::Warning;

pub const FIRST_KEY: &str = "\"fio version\"";

/// The reports in one text. With `--status-interval`, one run prints many.
#[derive(Default)]
pub struct Reports {
    previous: Option<Previous>,
}

struct Previous {
    /// Milliseconds since 1970.
    printed: f64,
    jobs: Vec<Json>,
    rows: std::ops::Range<usize>,
}

impl Reports {
    /// Takes the report that starts `section`, and returns the text after it.
    pub fn parse<'a>(&mut self, notes: &str, section: &'a str, rows: &mut Vec<Row>) -> &'a str {
        let mut documents = serde_json::Deserializer::from_str(section).into_iter::<Json>();
        match documents.next() {
            Some(Ok(report)) => {
                let mut own = rows_of_report(&report);
                if let Some(note) =
                    notes.lines().find(|line| line.contains("terminating on signal"))
                {
                    own.iter_mut().for_each(|row| row.fail(excerpt(note.trim())));
                }
                self.add(&report, own, rows);
            }
            Some(Err(error)) if !error.is_eof() => {
                rows.push(failure(format!("fio's JSON is damaged: {error}")));
            }
            _ => rows.push(failure("fio's JSON is cut off")),
        }
        // After a broken report this is the whole section, where another log may follow.
        &section[documents.byte_offset()..]
    }

    fn add(&mut self, report: &Json, mut own: Vec<Row>, rows: &mut Vec<Row>) {
        let printed = (report["timestamp_ms"].as_f64())
            .or(report["timestamp"].as_f64().map(|seconds| seconds * 1e3))
            .unwrap_or(f64::NAN);
        let options: Vec<_> = jobs(report).map(|job| job["job options"].clone()).collect();
        let started = printed - 1e3 * seconds_running(report, &own);
        own.iter_mut()
            .filter(|_| started.is_finite())
            .for_each(|row| *row.fact_mut("started") = (started / 1e3).into());
        if let Some(previous) = self.previous.take()
            && (previous.rows.end == rows.len() && previous.jobs == options)
            && (started < previous.printed && previous.printed < printed)
        {
            rows.truncate(previous.rows.start);
            let message = "fio reported on this run several times; only the last report is used";
            own.iter_mut()
                .for_each(|row| row.warnings.push(Warning::new("interim-reports", message)));
        }
        let places = rows.len()..rows.len() + own.len();
        self.previous = Some(Previous { printed, jobs: options, rows: places });
        rows.extend(own);
    }
}

/// At least this long. `elapsed` includes the ramp time, but is rounded up.
fn seconds_running(report: &Json, rows: &[Row]) -> f64 {
    let elapsed =
        jobs(report).filter_map(|job| job["elapsed"].as_f64()).map(|seconds| seconds - 2.0);
    let timed = rows.iter().filter_map(|row| row.fact("seconds").as_number());
    elapsed.chain(timed).fold(0.0, f64::max)
}

fn jobs(report: &Json) -> impl Iterator<Item = &Json> {
    let of = |key| report[key].as_array().into_iter().flatten();
    // fio's own sum over the clients would count each byte twice.
    of("jobs").chain(of("client_stats").filter(|job| job["jobname"] != "All clients"))
}

fn rows_of_report(report: &Json) -> Vec<Row> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for job in jobs(report) {
        groups.entry(job["groupid"].as_u64()).or_default().push(job);
    }
    if groups.is_empty() {
        return vec![failure("fio's JSON has no jobs")];
    }
    groups.values().map(|jobs| row_of_group(report, jobs)).collect()
}

fn row_of_group(report: &Json, jobs: &[&Json]) -> Row {
    let mut row = Row::default();
    *row.fact_mut("tool") = "fio".into();
    settings::take(&mut row, &report["global options"], jobs);
    let version = report["fio version"].as_str().unwrap_or_default();
    if let Err(cause) = check_errors(jobs).and_then(|()| figures::take(&mut row, version, jobs)) {
        row.fail(cause);
    }
    row
}

fn check_errors(jobs: &[&Json]) -> Result<(), String> {
    // With `continue_on_error`, only `first_error` tells.
    let codes = jobs.iter().flat_map(|job| [&job["error"], &job["first_error"]]);
    match codes.filter_map(Json::as_i64).find(|code| *code != 0) {
        Some(code) => {
            let error = std::io::Error::from_raw_os_error(code.try_into().unwrap_or(i32::MAX));
            Err(format!("a fio job failed: {error}"))
        }
        None => Ok(()),
    }
}

fn failure(cause: impl Into<String>) -> Row {
    let mut row = failed(cause);
    *row.fact_mut("tool") = "fio".into();
    row
}
