//! What `fio --output-format=json` prints.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::entry::{Entry, Host};
use super::job::{
    ALL_CLIENTS, Disks, Format, Job, PERCENTILES, Report, Traffic, UNIFIED, job_error,
};
use super::options::Options;
use super::tree::Node;
use crate::logs::limits::TooMany;
use crate::logs::parse::excerpt;
use crate::model::op::Direction;
use crate::model::size::KIB;

/// From submission to completion where fio has it, else completion alone; and units per us.
const LATENCIES: [(&str, f64); 4] =
    [("lat_ns", 1e3), ("clat_ns", 1e3), ("lat", 1.0), ("clat", 1.0)];

pub fn report(document: Node, most_jobs: usize) -> Result<Report, TooMany> {
    let of_clients = document.get("client_stats").items();
    let of_clients = of_clients.filter(|job| job.get("jobname").text() != Some(ALL_CLIENTS));
    let nodes: Vec<_> = document.get("jobs").items().chain(of_clients).collect();
    if nodes.len() > most_jobs {
        return Err(TooMany);
    } else if nodes.is_empty() {
        return Ok(Report::failed(Format::Json, "fio's JSON has no jobs"));
    }
    let version = document.get("fio version").text().unwrap_or_default();
    let printed = (document.get("timestamp_ms").number().map(|time| time / 1e3))
        .or(document.get("timestamp").number());
    let mut hosts = BTreeMap::<_, Vec<_>>::new();
    for node in &nodes {
        let entry = Entry::new(*node, job(*node, version), version);
        hosts.entry(address(*node)).or_default().push(entry);
    }
    let (listed, has_several_hosts) = (document.get("global options"), hosts.len() > 1);
    // From 3.39 on, each of several hosts has its own.
    let by_host: BTreeMap<_, _> = listed.items().map(|own| (address(own), own)).collect();
    let shared = listed.is_object().then(|| Options::candidates(listed.texts(), has_several_hosts));
    let mut jobs = Vec::with_capacity(nodes.len());
    for (address, entries) in hosts {
        let own = by_host.get(&address).map(|own| Options::candidates(own.texts(), false));
        let host = Host {
            globals: own.as_deref().or(shared.as_deref()),
            has_own_globals: own.is_some() || !has_several_hosts,
            is_remote: address.0.is_some(),
            printed,
        };
        jobs.extend(host.jobs(entries));
    }
    // `elapsed` includes the ramp time, but is rounded up.
    let elapsed = nodes.iter().filter_map(|job| Some(job.get("elapsed").number()? - 2.0));
    let running = elapsed.chain(jobs.iter().map(Job::seconds)).fold(0.0, f64::max);
    let own_options = nodes.iter().flat_map(|job| job.get("job options").texts());
    Ok(Report {
        format: Format::Json,
        jobs,
        disks: disks(document.get("disk_util")),
        identity: own_options.flat_map(<[_; 2]>::from).join("\n"),
        span: printed.map(|printed| [printed - running, printed]),
        ..Report::default()
    })
}

fn address(node: Node<'_>) -> (Option<&str>, Option<u64>) {
    (node.get("hostname").text(), node.get("port").integer())
}

/// All but what the options say.
fn job(node: Node, version: &str) -> Job {
    let traffic = Direction::BOTH.map(|direction| traffic(node, direction, version));
    // With `continue_on_error`, only `first_error` tells.
    let error = ["error", "first_error"].iter().find_map(|key| job_error(node.get(key).integer()?));
    Job {
        name: excerpt(node.get("jobname").text().unwrap_or_default()),
        group: node.get("groupid").integer().unwrap_or_default(),
        host: node.get("hostname").text().map(excerpt),
        cpu_seconds: cpu_seconds(node),
        error: error.or_else(|| traffic.iter().find_map(|traffic| traffic.clone().err())),
        traffic: traffic.map(Result::unwrap_or_default),
        ..Job::default()
    }
}

fn traffic(job: Node, direction: Direction, version: &str) -> Result<Option<Traffic>, String> {
    let node = job.get(direction.word());
    if node.0.is_none() {
        return if job.get("mixed").is_object() { Err(UNIFIED.into()) } else { Ok(None) };
    }
    let damaged = |key| format!("fio's JSON has no usable {key} for a job's {direction}s");
    let bytes = bytes(node, version).ok_or_else(|| damaged("io_bytes"))?;
    let seconds = node.get("runtime").number().ok_or_else(|| damaged("runtime"))? / 1e3;
    Ok((bytes > 0).then(|| Traffic {
        bytes,
        seconds,
        requests: node.get("iops").number().map(|iops| iops * seconds),
        latency_min: latency(node, |times| times.get("min").number()),
        latency_mean: latency(node, |times| times.get("mean").number()),
        latency_max: latency(node, |times| times.get("max").number()),
        percentiles: PERCENTILES.map(|(_, percent)| latency(node, |of| percentile(of, percent))),
    }))
}

/// fio 2 counts `io_bytes` in KiB. Later versions count bytes, and add `io_kbytes`.
fn bytes(node: Node, version: &str) -> Option<u64> {
    let count: u64 = node.get("io_bytes").integer()?;
    let is_in_kib = match node.get("io_kbytes").integer::<u64>() {
        Some(kib) => kib == count,
        None => version.trim_start_matches("fio-").starts_with("2."),
    };
    if is_in_kib { count.checked_mul(KIB) } else { Some(count) }
}

fn latency(node: Node, of: impl Fn(Node) -> Option<f64>) -> Option<f64> {
    // fio prints 0 for what it was told not to measure.
    let measured = |key| of(node.get(key)).filter(|time| *time > 0.0);
    LATENCIES.iter().find_map(|(key, per_us)| Some(measured(key)? / per_us))
}

fn percentile(times: Node, percent: f64) -> Option<f64> {
    times.get("percentile").entries().find(|(key, _)| key.parse() == Ok(percent))?.1.number()
}

/// The percentages are of `job_runtime`, which is the sum over the entry's workers.
fn cpu_seconds(job: Node) -> Option<f64> {
    let percent = job.get("usr_cpu").number()? + job.get("sys_cpu").number()?;
    Some(percent / 100.0 * job.get("job_runtime").number().filter(|time| *time > 0.0)? / 1e3)
}

fn disks(listed: Node) -> Option<Disks> {
    let disk = |node: Node| {
        let both = |what| {
            let [read, write] = Direction::BOTH.map(|way| node.get(&format!("{way}_{what}")));
            Some([read.number()?, write.number()?])
        };
        let is_stacked = node.get("aggr_read_ios").0.is_some();
        Some(Disks::new(both("ios")?, both("merges")?, both("sectors"), is_stacked))
    };
    Disks::total(&listed.items().filter_map(disk).collect::<Vec<_>>())
}
