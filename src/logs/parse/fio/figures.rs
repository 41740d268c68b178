//! The figures of a group of fio jobs, added up as fio does with `group_reporting`.

use serde_json::Value as Json;

use crate::model::metric::Metric;
use crate::model::op::Direction;
use crate::model::row::Row;
use crate::model::size::{GIB, KIB};

const PERCENTILES: [(&str, f64); 3] =
    [("latency_p50", 50.0), ("latency_p99", 99.0), ("latency_p999", 99.9)];

/// What one job did in one direction.
struct Traffic<'a> {
    bytes: u64,
    seconds: f64,
    json: &'a Json,
}

pub fn take(row: &mut Row, version: &str, jobs: &[&Json]) -> Result<(), String> {
    let (mut bytes, mut seconds, mut directions) = (0u64, 0f64, Vec::new());
    // fio counts its reading back as reads. Without a backlog, they come after all the writes.
    let verifies = row.op() == Some(Direction::Write)
        && row.fact("verify").is_known()
        && row.labels.iter().all(|(key, _)| key != "verify_backlog");
    for direction in Direction::BOTH.into_iter().filter(|way| !verifies || *way == Direction::Write)
    {
        let traffic = traffic(jobs, direction, version)?;
        if !traffic.is_empty() {
            let moved = traffic.iter().fold(0u64, |sum, job| sum.saturating_add(job.bytes));
            let longest = traffic.iter().map(|job| job.seconds).fold(0.0, f64::max);
            take_direction(row, direction, &traffic, moved as f64 / GIB as f64, longest)?;
            (bytes, seconds) = (bytes.saturating_add(moved), seconds.max(longest));
            directions.push(direction);
        }
    }
    *row.setting_mut("op") = match directions[..] {
        [] => return Err("fio reports no bytes read or written".into()),
        [only] => only.into(),
        _ => "mixed".into(),
    };
    let cpu_seconds: Option<f64> =
        jobs.iter().map(|job| cpu_seconds(job).filter(|_| !verifies)).sum();
    for direction in directions {
        set(row, direction, "cpu_per_gib", cpu_seconds.map(|cpu| cpu * GIB as f64 / bytes as f64));
    }
    *row.fact_mut("bytes") = bytes.into();
    *row.fact_mut("seconds") = seconds.into();
    *row.fact_mut("cpu_seconds") = cpu_seconds.filter(|cpu| cpu.is_finite()).into();
    Ok(())
}

/// Leaves out the jobs that moved nothing this way.
fn traffic<'a>(
    jobs: &[&'a Json],
    direction: Direction,
    version: &str,
) -> Result<Vec<Traffic<'a>>, String> {
    let of_job = |job: &&'a Json| {
        let json = &job[direction.word()];
        if json.is_null() && job["mixed"].is_object() {
            return Err("fio added reads and writes up; leave out unified_rw_reporting".to_owned());
        }
        let damaged = |key| format!("fio's JSON has no usable {key} for a job's {direction}s");
        let bytes = bytes(json, version).ok_or_else(|| damaged("io_bytes"))?;
        let seconds = number(&json["runtime"]).ok_or_else(|| damaged("runtime"))? / 1e3;
        Ok(Traffic { bytes, seconds, json })
    };
    let reported =
        jobs.iter().filter(|job| job.get(direction.word()).or(job.get("mixed")).is_some());
    reported.map(of_job).filter(|job| !job.as_ref().is_ok_and(|job| job.bytes == 0)).collect()
}

/// fio 2 counts `io_bytes` in KiB. Later versions count bytes, and add `io_kbytes`.
fn bytes(json: &Json, version: &str) -> Option<u64> {
    let count = json["io_bytes"].as_u64()?;
    let is_in_kib = match json["io_kbytes"].as_u64() {
        Some(kib) => kib == count,
        None => version.trim_start_matches("fio-").starts_with("2."),
    };
    if is_in_kib { count.checked_mul(KIB) } else { Some(count) }
}

fn take_direction(
    row: &mut Row,
    direction: Direction,
    traffic: &[Traffic],
    gib: f64,
    seconds: f64,
) -> Result<(), String> {
    if seconds < 1e-3 {
        return Err("the fio job took under a millisecond, too short to time; give it more".into());
    }
    let requests = traffic.iter().map(|job| Some(number(&job.json["iops"])? * job.seconds));
    let longest = traffic.iter().map(|job| latency(job.json, |times| number(&times["max"])));
    set(row, direction, "speed", Some(gib / seconds));
    set(row, direction, "e2e_latency", Some(seconds));
    set(row, direction, "iops", requests.sum::<Option<f64>>().map(|all| all / seconds));
    set(
        row,
        direction,
        "latency_max",
        { longest }.try_fold(0.0, |max, latency| Some(latency?.max(max))),
    );
    // The percentiles of several jobs cannot be merged.
    if let [only] = traffic {
        for (metric, percent) in PERCENTILES {
            set(row, direction, metric, latency(only.json, |times| percentile(times, percent)));
        }
    }
    Ok(())
}

/// In microseconds. From submission to completion where fio has it, else completion alone.
fn latency(json: &Json, of: impl Fn(&Json) -> Option<f64>) -> Option<f64> {
    let kinds = [("lat_ns", 1e3), ("clat_ns", 1e3), ("lat", 1.0), ("clat", 1.0)];
    // fio prints 0 for what it was told not to measure.
    kinds.iter().find_map(|(key, per_us)| Some(of(&json[key]).filter(|time| *time > 0.0)? / per_us))
}

fn percentile(times: &Json, percent: f64) -> Option<f64> {
    let mut all = times["percentile"].as_object()?.iter();
    number(all.find(|(key, _)| key.parse() == Ok(percent))?.1)
}

/// The percentages are of `job_runtime`, which is the sum over the entry's workers.
fn cpu_seconds(job: &Json) -> Option<f64> {
    let percent = number(&job["usr_cpu"])? + number(&job["sys_cpu"])?;
    Some(percent / 100.0 * number(&job["job_runtime"]).filter(|time| *time > 0.0)? / 1e3)
}

fn number(json: &Json) -> Option<f64> {
    json.as_f64().filter(|number| *number >= 0.0)
}

fn set(row: &mut Row, direction: Direction, metric: &str, figure: Option<f64>) {
    let metric = Metric::index_of(metric).expect("a declared metric");
    row.figures.set(direction, metric, figure.unwrap_or(f64::NAN));
}
