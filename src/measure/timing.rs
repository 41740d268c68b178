//! Adds the threads' clock readings up to a point's timing.

use std::time::{Duration, Instant};

use crate::engine::{Latencies, Tally};
use crate::model::audit::Audit;
use crate::model::measurement::Timing;
use crate::model::passes::{Pass, Passes};
use crate::model::stats::Moments;

/// Lane `n` is on target `n % targets`.
pub struct Stopwatch {
    passes: Passes,
    /// Not the latencies' count, which also has those of a pass that was stopped.
    requests: u64,
    first_start: Option<Instant>,
    lane_seconds: Vec<f64>,
    target_seconds: Vec<Moments>,
    thread_cpu: Vec<Duration>,
    cpu: Duration,
}

/// From the first thread's start until the last one's end.
pub fn span_of(tallies: &[Tally]) -> (Instant, Instant) {
    let first = (tallies[0].start, tallies[0].end);
    tallies.iter().fold(first, |(start, end), tally| (start.min(tally.start), end.max(tally.end)))
}

impl Stopwatch {
    pub fn new(lanes: usize, targets: usize) -> Self {
        let (lane_seconds, target_seconds) = (vec![0.0; lanes], vec![Moments::default(); targets]);
        Self {
            passes: Passes::default(),
            requests: 0,
            first_start: None,
            lane_seconds,
            target_seconds,
            thread_cpu: Vec::new(),
            cpu: Duration::ZERO,
        }
    }

    pub fn passes(&self) -> &Passes {
        &self.passes
    }

    /// One tally per thread, lane after lane.
    pub fn add(&mut self, tallies: &[Tally]) {
        let (start, end) = span_of(tallies);
        self.passes.add(Pass {
            start: (start - *self.first_start.get_or_insert(start)).as_secs_f64(),
            seconds: (end - start).as_secs_f64(),
            bytes: tallies.iter().map(|tally| tally.bytes).sum(),
        });
        self.requests += tallies.iter().map(|tally| tally.requests).sum::<u64>();
        let lanes: Vec<_> =
            tallies.chunks(tallies.len() / self.lane_seconds.len()).map(span_of).collect();
        for (seconds, (lane_start, lane_end)) in self.lane_seconds.iter_mut().zip(&lanes) {
            *seconds += (*lane_end - *lane_start).as_secs_f64();
        }
        let targets = self.target_seconds.len();
        for (target, seconds) in self.target_seconds.iter_mut().enumerate() {
            let ends = lanes.iter().skip(target).step_by(targets).map(|(_, lane_end)| *lane_end);
            seconds.add((ends.fold(start, Instant::max) - start).as_secs_f64());
        }
        self.thread_cpu.resize(tallies.len(), Duration::ZERO);
        self.thread_cpu.iter_mut().zip(tallies).for_each(|(cpu, tally)| *cpu += tally.thread_cpu);
        let cpu_at_start =
            tallies.iter().map(|tally| tally.cpu_at_start).fold(Duration::MAX, Duration::min);
        let cpu_at_end =
            tallies.iter().map(|tally| tally.cpu_at_end).fold(Duration::ZERO, Duration::max);
        self.cpu += cpu_at_end.saturating_sub(cpu_at_start);
    }

    pub fn finish(self, latencies: &Latencies) -> Timing {
        let busiest = self.thread_cpu.iter().max().map_or(0.0, Duration::as_secs_f64);
        let busiest_thread_percent = (100.0 * busiest / self.passes.seconds()).min(100.0);
        Timing {
            steady_state: None,
            sides: Vec::new(),
            audit: Audit { busiest_thread_percent, ..Audit::default() },
            passes: self.passes,
            warmup_seconds: 0.0,
            span_seconds: 0.0,
            task_seconds: self.lane_seconds.into_iter().fold(0.0, f64::max),
            target_seconds: self.target_seconds,
            requests: self.requests,
            cpu_seconds: Some(self.cpu.as_secs_f64()),
            latency: latencies.summary(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_total_is_all_bytes_over_the_common_span_without_the_gaps() {
        let zero = Instant::now();
        let tally = |from: u64, to: u64| {
            let (from, to) = (Duration::from_secs(from), Duration::from_secs(to));
            Tally {
                thread_cpu: Duration::ZERO,
                start: zero + from,
                end: zero + to,
                cpu_at_start: from / 2,
                cpu_at_end: to / 2,
                bytes: 1 << 30,
                requests: 1024,
            }
        };
        let mut stopwatch = Stopwatch::new(2, 2);
        stopwatch.add(&[tally(0, 1), tally(1, 4)]);
        stopwatch.add(&[tally(10, 11), tally(11, 14)]);
        let timing = stopwatch.finish(&Latencies::default());
        assert_eq!(
            (timing.speed(), timing.task_seconds, timing.cpu_seconds),
            (0.5, 6.0, Some(4.0))
        );
        assert_eq!(timing.target_speeds().collect::<Vec<_>>(), [1.0, 0.25]);
        assert_eq!(timing.passes.entries()[1].start, 10.0);
    }
}
