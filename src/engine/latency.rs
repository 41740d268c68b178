//! How long requests took, in fixed memory.

use hdrhistogram::Histogram;

use crate::model::latency::Latency;

const HOUR_NS: u64 = 3_600_000_000_000;

#[derive(Clone)]
pub struct Latencies {
    /// Two digits keep each percentile within 1%, in 37 KiB per thread.
    histogram: Histogram<u64>,
    longest_ns: u64,
    sum_ns: u128,
}

impl Default for Latencies {
    fn default() -> Self {
        let histogram = Histogram::new_with_bounds(1, HOUR_NS, 2).expect("the bounds are valid");
        Self { histogram, longest_ns: 0, sum_ns: 0 }
    }
}

impl Latencies {
    #[inline]
    pub(super) fn record(&mut self, nanoseconds: u64, requests: u64) {
        self.histogram.saturating_record_n(nanoseconds, requests);
        self.longest_ns = self.longest_ns.max(nanoseconds);
        self.sum_ns += u128::from(nanoseconds) * u128::from(requests);
    }

    #[cfg(test)]
    pub fn requests(&self) -> u64 {
        self.histogram.len()
    }

    pub fn summary(&self) -> Latency {
        let buckets = self.histogram.iter_recorded();
        let counts = buckets.map(|it| (it.value_iterated_to(), it.count_at_value())).collect();
        Latency { counts, longest_ns: self.longest_ns, sum_ns: self.sum_ns as f64 }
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
        let mut summary = fast.summary();
        summary.add(&slow.summary());
        for (share, exact) in [(0.5, 5000.0), (0.99, 9900.0), (0.999, 9990.0), (0.9999, 9999.0)] {
            let got = summary.quantile_us(share);
            assert!((got / exact - 1.0).abs() < 0.01, "{got} for {exact}");
        }
        assert_eq!((summary.mean_us(), summary.quantile_us(1.0)), (Some(5000.5), 10_000.0));
    }
}
