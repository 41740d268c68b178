//! How long requests took: from submission, or from the due time, until the completion was seen.

use std::collections::BTreeMap;

/// A histogram, so that the percentiles of several turns can be those of all their requests.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Latency {
    /// Requests, by the longest time in nanoseconds that their bucket holds.
    pub counts: BTreeMap<u64, u64>,
    pub longest_ns: u64,
    pub sum_ns: f64,
}

impl Latency {
    pub fn add(&mut self, other: &Self) {
        for (bucket, count) in &other.counts {
            *self.counts.entry(*bucket).or_default() += count;
        }
        self.longest_ns = self.longest_ns.max(other.longest_ns);
        self.sum_ns += other.sum_ns;
    }

    pub fn mean_us(&self) -> Option<f64> {
        let requests = self.counts.values().sum::<u64>();
        (requests > 0).then(|| self.sum_ns / requests as f64 / 1e3)
    }

    /// The microseconds that this share of the requests stayed within.
    pub fn quantile_us(&self, share: f64) -> f64 {
        let (wanted, mut seen) = (share * self.counts.values().sum::<u64>() as f64, 0);
        let bucket = self.counts.iter().find(|(_, count)| {
            seen += **count;
            seen as f64 >= wanted
        });
        bucket.map_or(0, |(ns, _)| self.longest_ns.min(*ns)) as f64 / 1e3
    }
}
