//! The lines that fio's normal output has for one job, or for one group under `Run status`.

use super::amount::Amount;
use super::job::{Job, PERCENTILES, Start, Traffic, UNIFIED, job_error, number};
use super::settings::Settings;
use crate::logs::parse::excerpt;
use crate::model::op::Direction;

#[derive(Default)]
pub struct Block {
    pub job: Job,
    pub pid: String,
    /// Its `cpu` line comes after all its figures.
    pub is_whole: bool,
    /// By direction: each statement of how many bytes moved.
    pub bytes: [Vec<Amount>; 2],
    issued: [Option<f64>; 2],
    cpu_percent: Option<f64>,
    has_unified_line: bool,
    /// The direction that the next lines are about.
    direction: Option<usize>,
    /// Microseconds per unit, while percentiles of the completion or total latency follow.
    percentile_unit: Option<f64>,
}

/// The text after `key`, up to the next comma, colon or bracket.
pub fn field<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.split_once(key)?.1.split([',', ':', '(', ')']).next().map(str::trim)
}

impl Block {
    /// Takes a line such as `seq: (groupid=0, jobs=1): err= 0: pid=20819: Sat Dec 26 ...`.
    pub fn of_title(line: &str) -> Option<Self> {
        let (name, rest) = line.rsplit_once(": (groupid=")?;
        let error = match field(rest, "err=").and_then(|code| code.parse().ok()) {
            Some(code) => job_error(code),
            None => Some(damaged(line)),
        };
        let job = Job {
            name: excerpt(name),
            group: field(rest, "")?.parse().ok()?,
            workers: field(rest, "jobs=").and_then(|count| count.parse().ok()),
            start: Start::WithItsClones,
            error,
            ..Job::default()
        };
        Some(Self { job, pid: field(rest, "pid=").unwrap_or_default().into(), ..Self::default() })
    }

    pub fn take(&mut self, line: &str) {
        if let Some(list) = line.strip_prefix('|') {
            return self.take_percentiles(list);
        }
        let Some((title, rest)) = line.split_once(':') else { return };
        self.percentile_unit = None;
        let mut words = title.split_whitespace();
        match (words.next().unwrap_or_default(), words.next(), words.next()) {
            ("read" | "write", None, _) if self.is_whole => {}
            ("read" | "READ", None, _) => self.take_traffic(Direction::Read, line, rest),
            ("write" | "WRITE", None, _) => self.take_traffic(Direction::Write, line, rest),
            ("trim" | "TRIM", None, _) => self.direction = None,
            ("mixed" | "MIXED", None, _) => (self.direction, self.has_unified_line) = (None, true),
            // Where both are there, the total latency comes later and so holds.
            ("clat" | "lat", Some("percentiles"), Some(unit)) => {
                self.percentile_unit = microseconds(unit);
            }
            ("clat" | "lat", Some(unit), None) => self.take_latency(unit, rest),
            ("cpu", None, _) => {
                let percent = |key| number(field(rest, key)?.strip_suffix('%')?);
                self.cpu_percent = percent("usr=").zip(percent("sys=")).map(|(a, b)| a + b);
                (self.is_whole, self.direction) = (true, None);
            }
            ("issued", ..) => self.issued = issued(rest).unwrap_or_default(),
            _ => {}
        }
    }

    fn take_traffic(&mut self, direction: Direction, line: &str, rest: &str) {
        let place = direction as usize;
        let iops = field(rest, "IOPS=").or(field(rest, "iops="));
        // A second such line is another job's, whose title was lost.
        match amounts(rest).filter(|_| self.job.traffic[place].is_none()) {
            Some((seconds, bytes)) => {
                let iops = iops.and_then(|iops| Amount::parse(iops, 1e3));
                let requests = iops.map(|iops| iops.value * seconds).filter(|all| *all > 0.0);
                self.job.traffic[place] = Some(Traffic { seconds, requests, ..Traffic::default() });
                (self.bytes[place], self.direction) = (bytes, Some(place));
            }
            None if rest.contains('=') => _ = self.job.error.get_or_insert_with(|| damaged(line)),
            None => {}
        }
    }

    fn traffic(&mut self) -> Option<&mut Traffic> {
        self.job.traffic[self.direction?].as_mut()
    }

    fn take_latency(&mut self, unit: &str, rest: &str) {
        let time = |key| Some(Amount::parse(field(rest, key)?, 1e3)?.value * microseconds(unit)?);
        if let Some((traffic, _)) = self.traffic().zip(field(rest, "avg=")) {
            (traffic.latency_mean, traffic.latency_max) = (time("avg="), time("max="));
        }
    }

    /// Takes a list such as ` 1.00th=[  734],  5.00th=[ 1237],`.
    fn take_percentiles(&mut self, list: &str) {
        let Some((unit, traffic)) = self.percentile_unit.zip(self.traffic()) else { return };
        for (percent, time) in list.split(',').filter_map(|item| item.split_once("th=[")) {
            let time = time.trim_end().strip_suffix(']').and_then(number);
            let place = PERCENTILES.iter().position(|(_, ours)| number(percent) == Some(*ours));
            if let Some(place) = place {
                traffic.percentiles[place] = time.map(|time| time * unit);
            }
        }
    }

    pub fn finish(self, settings: Settings) -> Job {
        let mut job = Job { settings, ..self.job };
        for ((traffic, stated), issued) in job.traffic.iter_mut().zip(self.bytes).zip(self.issued) {
            let Some(traffic) = traffic else { continue };
            let counted = issued.zip(job.settings.block_size);
            let counted = counted.map(|(count, size)| count * size.0 as f64);
            traffic.requests = issued.or(traffic.requests);
            match Amount::best_of(&stated) {
                Some(bytes) => traffic.bytes = bytes.or_exactly(counted) as u64,
                None => _ = job.error.get_or_insert_with(|| DISAGREE.into()),
            }
        }
        if self.has_unified_line && job.traffic.iter().all(Option::is_none) {
            job.error.get_or_insert_with(|| UNIFIED.into());
        }
        // A job that only writes reads nothing but what it verifies.
        job.settings.verifies = job.settings.op == Some(Direction::Write)
            && job.traffic[Direction::Read as usize].is_some();
        // The percentages are of the sum of the workers' times, which is not printed.
        let percent = self.cpu_percent.filter(|_| job.workers == Some(1));
        job.cpu_seconds = percent.map(|percent| percent / 100.0 * job.seconds());
        job
    }
}

const DISAGREE: &str = "fio's output is damaged: its speed, bytes and time do not fit together";

fn damaged(line: &str) -> String {
    format!("a line of fio's output is cut off or damaged: {}", excerpt(line))
}

/// The seconds, and the bytes as the total and as each speed give them, from one of:
///
/// ```text
/// IOPS=1620, BW=1620MiB/s (1699MB/s)(128MiB/79msec)
/// bw=1620MiB/s (1699MB/s), 1620MiB/s-1620MiB/s (...), io=128MiB (134MB), run=79-79msec
/// io=131072KB, bw=1620.3MB/s, iops=1620, runt=    79msec
/// io=131072KB, aggrb=1620.3MB/s, minb=1620.3MB/s, maxb=1620.3MB/s, mint=79msec, maxt=79msec
/// ```
fn amounts(text: &str) -> Option<(f64, Vec<Amount>)> {
    let is_version_2 = text.trim_start().starts_with("io=");
    let (before, _) = text.rsplit_once("msec")?;
    let (before, milliseconds) = before.rsplit_once(['/', '-', '='])?;
    let seconds = number(milliseconds)? / 1e3;
    let amount = |text| Amount::parse(text, if is_version_2 { 1024.0 } else { 1e3 });
    let total = field(before, "io=").or_else(|| Some(before.rsplit_once('(')?.1));
    let speed = ["BW=", "bw=", "aggrb="].iter().find_map(|key| field(before, key));
    let mut all = vec![amount(total?)?, amount(speed?)?.times(seconds)];
    if !is_version_2 {
        all.push(amount(field(before, "(")?)?.times(seconds));
    }
    Some((seconds, all))
}

/// From `total=128,0,0,0 short=...`, or fio 2's `total=r=128/w=0/d=0, short=...`.
fn issued(text: &str) -> Option<[Option<f64>; 2]> {
    let counts = text.split_once("total=")?.1.split_once(' ')?.0.split([',', '/']);
    let mut counts = counts.map(|count| number(count.trim_start_matches(['r', 'w', '='])));
    Some([counts.next()?, counts.next()?])
}

fn microseconds(unit: &str) -> Option<f64> {
    match unit {
        "(nsec)" => Some(1e-3),
        "(usec)" => Some(1.0),
        "(msec)" => Some(1e3),
        _ => None,
    }
}
