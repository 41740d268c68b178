//! What fio says about a run, in whichever of its formats.

use super::settings::Settings;
use crate::model::metric::Metric;

/// In rising order of detail.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    #[default]
    Terse,
    Normal,
    Json,
}

/// The name under which `fio --client` prints its own sum, which would count each byte twice.
pub const ALL_CLIENTS: &str = "All clients";

#[derive(Default)]
pub struct Report {
    pub format: Format,
    pub jobs: Vec<Job>,
    pub disks: Option<Disks>,
    /// Equal in all the JSON reports of one run, or in all the terse lines of one report.
    pub identity: String,
    /// When the run began at the latest, and when this was printed, in Unix seconds.
    pub span: Option<[f64; 2]>,
    pub follows_interim_reports: bool,
    /// Fails the rows of all its jobs.
    pub error: Option<String>,
}

/// One worker, or all those that `group_reporting` added up.
#[derive(Clone, Default)]
pub struct Job {
    pub name: String,
    pub group: u64,
    pub host: Option<String>,
    pub start: Start,
    pub workers: Option<u64>,
    /// Whether fio added up jobs of several sections.
    pub is_merged: bool,
    pub settings: Settings,
    /// By direction.
    pub traffic: [Option<Traffic>; 2],
    pub cpu_seconds: Option<f64>,
    pub error: Option<String>,
}

/// When a job began, compared with the others of its group.
#[derive(Clone, Default)]
pub enum Start {
    /// So many seconds after the job that it waited for, or after the group's start.
    Known { after: Option<String>, delay: f64 },
    /// Together with the other workers of its section.
    WithItsClones,
    #[default]
    Unknown,
}

/// What a job moved in one direction; never 0 bytes. Latencies are in microseconds.
#[derive(Clone, Default)]
pub struct Traffic {
    pub bytes: u64,
    pub seconds: f64,
    pub requests: Option<f64>,
    pub latency_min: Option<f64>,
    pub latency_mean: Option<f64>,
    pub latency_max: Option<f64>,
    /// In the order of [`PERCENTILES`].
    pub percentiles: [Option<f64>; PERCENTILES.len()],
}

pub const PERCENTILES: [(Metric, f64); 4] = [
    (Metric::LatencyP50, 50.0),
    (Metric::LatencyP99, 99.0),
    (Metric::LatencyP999, 99.9),
    (Metric::LatencyP9999, 99.99),
];

/// What the kernel counted for a disk during the whole run, by direction.
#[derive(Clone, Copy)]
pub struct Disks {
    /// Before merging.
    pub requests: [f64; 2],
    /// Only newer versions print the sectors.
    pub bytes: Option<[f64; 2]>,
    /// Whether it is made of other disks. Those are listed too, and must not count.
    pub is_stacked: bool,
}

impl Disks {
    pub fn new(
        ios: [f64; 2],
        merges: [f64; 2],
        sectors: Option<[f64; 2]>,
        is_stacked: bool,
    ) -> Self {
        let bytes = sectors.map(|sectors| sectors.map(|count| count * 512.0));
        Self { requests: sum(ios, merges), bytes, is_stacked }
    }

    /// `None` if they counted nothing, as for NVMe multipath, or a run shorter than fio's sampling
    /// interval of 250 ms.
    pub fn total(disks: &[Self]) -> Option<Self> {
        let is_stacked = disks.iter().any(|disk| disk.is_stacked);
        let top = disks.iter().copied().filter(|disk| disk.is_stacked == is_stacked);
        let total = top.reduce(|left, right| Self {
            requests: sum(left.requests, right.requests),
            bytes: left.bytes.zip(right.bytes).map(|(left, right)| sum(left, right)),
            is_stacked,
        });
        total.filter(|total| total.requests != [0.0; 2])
    }
}

fn sum(left: [f64; 2], right: [f64; 2]) -> [f64; 2] {
    [left[0] + right[0], left[1] + right[1]]
}

impl Report {
    pub fn failed(format: Format, cause: impl Into<String>) -> Self {
        Self { format, error: Some(cause.into()), ..Self::default() }
    }
}

impl Job {
    /// Of the direction that took longer.
    pub fn seconds(&self) -> f64 {
        self.traffic.iter().flatten().map(|traffic| traffic.seconds).fold(0.0, f64::max)
    }
}

/// For an error number, which is 0 where all went well.
pub fn job_error(code: i64) -> Option<String> {
    let error = || std::io::Error::from_raw_os_error(code.try_into().unwrap_or(i32::MAX));
    (code != 0).then(|| format!("a fio job failed: {}", error()))
}

pub const UNIFIED: &str = "fio added reads and writes up; leave out unified_rw_reporting";

/// A count or a time.
pub fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0)
}
