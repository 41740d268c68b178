//! Summaries of repeated measurements.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// Mean and variance in constant memory (Welford's method).
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Moments {
    count: u64,
    mean: f64,
    squared_deviations: f64,
}

impl Moments {
    pub fn add(&mut self, sample: f64) {
        self.count += 1;
        let step = sample - self.mean;
        self.mean += step / self.count as f64;
        self.squared_deviations += step * (sample - self.mean);
    }

    /// Takes in the samples of `other`.
    pub fn merge(&mut self, other: Self) {
        let (count, step) = (self.count + other.count, other.mean - self.mean);
        let share = other.count as f64 / count.max(1) as f64;
        self.squared_deviations +=
            other.squared_deviations + step * step * self.count as f64 * share;
        (self.count, self.mean) = (count, self.mean + step * share);
    }

    /// As if each sample were so many times as large.
    pub fn scaled(self, factor: f64) -> Self {
        let squared_deviations = self.squared_deviations * factor * factor;
        Self { count: self.count, mean: self.mean * factor, squared_deviations }
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// The standard deviation; unknown for fewer than two samples.
    pub fn deviation(&self) -> Option<f64> {
        (self.count > 1).then(|| (self.squared_deviations / (self.count - 1) as f64).sqrt())
    }

    /// Half the width of the mean's 95% confidence interval.
    pub fn margin(&self) -> Option<f64> {
        let deviation = self.deviation()?;
        Some(student((self.count - 1) as f64, 0.975)? * deviation / (self.count as f64).sqrt())
    }

    pub fn spread_percent(&self) -> Option<f64> {
        self.percent_of_mean(self.deviation()?)
    }

    pub fn margin_percent(&self) -> Option<f64> {
        self.percent_of_mean(self.margin()?)
    }

    fn percent_of_mean(&self, amount: f64) -> Option<f64> {
        (self.mean > 0.0).then(|| 100.0 * amount / self.mean)
    }
}

/// The value of Student's t that this share of its distribution lies below.
pub fn student(freedom: f64, share: f64) -> Option<f64> {
    // The quantile has settled long before, and its search is slow for huge counts.
    Some(StudentsT::new(0.0, 1.0, freedom.min(10_000.0)).ok()?.inverse_cdf(share))
}

impl FromIterator<f64> for Moments {
    fn from_iter<I: IntoIterator<Item = f64>>(samples: I) -> Self {
        let mut moments = Self::default();
        samples.into_iter().for_each(|sample| moments.add(sample));
        moments
    }
}

/// The value that this share of the samples lies below, between neighbours if need be.
pub fn quantile(samples: impl IntoIterator<Item = f64>, share: f64) -> Option<f64> {
    let mut sorted: Vec<_> = samples.into_iter().collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let place = share * sorted.len().checked_sub(1)? as f64;
    let (low, high) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    Some(low + (high - low) * place.fract())
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> Option<f64> {
    quantile(samples, 0.5)
}

/// The standard deviation, from the differences between neighbours. A few real changes among them
/// do not move it.
pub fn noise_of_steps(steps: impl IntoIterator<Item = f64>) -> Option<f64> {
    // For normal noise, the median step is 0.95 standard deviations.
    median(steps.into_iter().map(f64::abs)).map(|step| step / 0.95)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spread_and_margin_match_the_textbook() {
        let moments: Moments = [9.0, 10.0, 11.0].into_iter().collect();
        assert!((moments.spread_percent().unwrap() - 10.0).abs() < 1e-9);
        // t(0.975, 2) = 4.3027
        assert!((moments.margin_percent().unwrap() - 43.027 / 3f64.sqrt()).abs() < 1e-2);
    }

    #[test]
    fn merged_parts_are_the_whole() {
        let (mut parts, whole) = (Moments::default(), Moments::from_iter([1.0, 4.0, 6.0, 18.0]));
        parts.merge([1.0, 4.0].into_iter().collect());
        parts.merge(Moments::from_iter([3.0, 9.0]).scaled(2.0));
        assert_eq!((parts.count(), parts.mean()), (4, whole.mean()));
        assert!((parts.deviation().unwrap() - whole.deviation().unwrap()).abs() < 1e-12);
    }

    #[test]
    fn one_sample_has_no_spread_and_equal_samples_have_zero() {
        assert_eq!(Moments::from_iter([1.0]).margin_percent(), None);
        assert_eq!(Moments::from_iter([2.0, 2.0]).margin_percent(), Some(0.0));
    }
}
