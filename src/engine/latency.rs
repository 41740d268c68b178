//! How long requests took, in fixed memory.

use hdrhistogram::Histogram;

use crate::model::measurement::Latency;

const HOUR_NS: u64 = 3_600_000_000_000;

#[derive(Clone)]
pub struct Latencies {
    /// Two digits keep each percentile within 1%, in 37 KiB per thread.
    histogram: Histogram<u64>,
    longest_ns: u64,
}

impl Default for Latencies {
    fn default() -> Self {
        let histogram = Histogram::new_with_bounds(1, HOUR_NS, 2).expect("the bounds are valid");
        Self { histogram, longest_ns: 0 }
    }
}

impl Latencies {
    #[inline]
    pub(super) fn record(&mut self, nanoseconds: u64, requests: u64) {
        self.histogram.saturating_record_n(nanoseconds, requests);
        self.longest_ns = self.longest_ns.max(nanoseconds);
    }

    pub fn add(&mut self, other: &Self) {
        self.histogram.add(&other.histogram).expect("all have the same bounds");
        self.longest_ns = self.longest_ns.max(other.longest_ns);
    }

    #[cfg(test)]
    pub fn requests(&self) -> u64 {
        self.histogram.len()
    }

    pub fn summary(&self) -> Latency {
        let microseconds =
            |quantile| self.histogram.value_at_quantile(quantile).min(self.longest_ns) as f64 / 1e3;
        Latency {
            p50_us: microseconds(0.5),
            p99_us: microseconds(0.99),
            p999_us: microseconds(0.999),
            max_us: self.longest_ns as f64 / 1e3,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_over_two_threads_are_within_one_percent() {
        let (mut fast, mut slow) = (Latencies::default(), Latencies::default());
        (1..=5000).for_each(|us| fast.record(us * 1000, 2));
        (5001..=10_000).for_each(|us| slow.record(us * 1000, 2));
        fast.add(&slow);
        let summary = fast.summary();
        for (got, exact) in
            [(summary.p50_us, 5000.0), (summary.p99_us, 9900.0), (summary.p999_us, 9990.0)]
        {
            assert!((got / exact - 1.0).abs() < 0.01, "{got} for {exact}");
        }
        assert_eq!(summary.max_us, 10_000.0);
    }
}
