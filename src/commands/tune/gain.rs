//! How much faster one point is than another.

use crate::model::stats::Moments;

/// A ratio of speeds, with its 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Gain {
    pub ratio: f64,
    pub low: f64,
    pub high: f64,
    /// Whether it is beyond the noise.
    pub is_real: bool,
}

impl Gain {
    /// From speeds that were measured side by side, so that drift cancels. It takes two pairs.
    pub fn of(pairs: &[(f64, f64)]) -> Option<Self> {
        let logs: Moments = pairs.iter().map(|(new, old)| (new / old).ln()).collect();
        let (mean, margin) = (logs.mean(), logs.margin()?);
        let (low, high) = ((mean - margin).exp(), (mean + margin).exp());
        Some(Self { ratio: mean.exp(), low, high, is_real: low > 1.0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drift_cancels_and_the_interval_is_students() {
        let gain = Gain::of(&[(1.1, 1.0), (12.0, 10.0), (130.0, 100.0)]).unwrap();
        assert_eq!(
            [gain.low, gain.ratio, gain.high].map(|ratio| (ratio * 1e3).round()),
            [973.0, 1197.0, 1473.0]
        );
        assert_eq!(Gain::of(&[(2.0, 1.0)]), None);
    }
}
