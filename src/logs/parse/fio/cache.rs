//! Whether a drive answered fio's requests: by the options, or else by the disks' counters.

use super::job::{Disks, Job, Report};
use super::settings::Route;
use crate::model::warning::{NOT_DEVICE, Warning};

/// The counters lag by up to 250 ms, so those of a shorter run prove no absence.
const LEAST_SECONDS: f64 = 2.0;

/// What the disks counted in a report, against what all its jobs moved.
pub struct Counters {
    disks: Option<Disks>,
    asked: Moved,
}

/// By direction.
#[derive(Default)]
struct Moved {
    bytes: [f64; 2],
    requests: [f64; 2],
    seconds: f64,
}

impl Moved {
    fn by<'a>(jobs: impl Iterator<Item = &'a Job>) -> Self {
        let mut moved = Self::default();
        for job in jobs {
            for (way, traffic) in job.traffic.iter().enumerate() {
                let Some(traffic) = traffic else { continue };
                moved.bytes[way] += traffic.bytes as f64;
                moved.requests[way] += traffic.requests.unwrap_or_default();
            }
            moved.seconds = moved.seconds.max(job.seconds());
        }
        moved
    }
}

impl Counters {
    pub fn of(report: &Report) -> Self {
        Self { disks: report.disks, asked: Moved::by(report.jobs.iter()) }
    }

    pub fn warning<'a>(
        &self,
        route: &Route,
        jobs: impl Iterator<Item = &'a Job>,
    ) -> Option<Warning> {
        let own = Moved::by(jobs);
        let (code, message) = match route {
            Route::Direct => return None,
            Route::NoDrive(what) => {
                let message = format!("fio ran with {what}, which reads and writes no drive");
                return Some(Warning::new(NOT_DEVICE, message));
            }
            Route::Buffered => (
                "buffered-io",
                "fio used the page cache, so the speed may be that of memory; run it with \
                 direct=1, and not with ioengine=mmap",
            ),
            _ if self.prove_drive(&own) => return None,
            Route::DirectOrBuffered => (
                "buffered-io",
                "fio's options turn direct I/O both on and off, so the speed may be that of the \
                 page cache; give each job its own direct=1",
            ),
            Route::Unknown if self.prove_cache(&own) => (
                "buffered-io",
                "the disks got under half of what fio asked for, so it used the page cache; run \
                 it with direct=1",
            ),
            Route::Unknown => (
                "maybe-buffered",
                "fio's output does not show whether this job had direct=1, so memory may have \
                 answered in place of a drive; its JSON without group_reporting shows it",
            ),
        };
        Some(Warning::new(code, message))
    }

    /// Even if all that the disks lack was of these jobs, nine tenths of theirs arrived.
    fn prove_drive(&self, own: &Moved) -> bool {
        let arrived = |counted: [f64; 2], way: usize| {
            own.bytes[way] == 0.0 || self.asked.bytes[way] - counted[way] <= own.bytes[way] / 10.0
        };
        (self.disks.and_then(|disks| disks.bytes))
            .is_some_and(|all| arrived(all, 0) && arrived(all, 1))
    }

    /// With direct I/O, each request and each byte reaches a disk.
    fn prove_cache(&self, own: &Moved) -> bool {
        let lacks =
            |counted: [f64; 2], asked: [f64; 2]| (0..2).any(|way| counted[way] < asked[way] / 2.0);
        self.disks.filter(|_| own.seconds >= LEAST_SECONDS).is_some_and(|disks| match disks.bytes {
            Some(bytes) => lacks(bytes, own.bytes),
            None => lacks(disks.requests, own.requests),
        })
    }
}
