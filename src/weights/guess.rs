//! A model that is made up from a count of parameters.

use std::str::FromStr;

use super::{MOST_PARAMETERS, Tensor, Weights};
use crate::model::number::refuse_ambiguous;

const VOCABULARY: u64 = 32_000;
const MOST_EXPERTS: u64 = 1024;
/// Of a dense model's parameters, each further expert repeats this many fifths.
const EXPERT_FIFTHS: u64 = 4;

/// Such as `7B`, or `8x7B` for eight experts in a model of that size.
#[derive(Clone, Copy)]
pub struct Parameters {
    dense: u64,
    experts: u64,
}

/// Reads `7B`, `1.3b`, `350M`, `1T` or `1e9`. These count in thousands, unlike sizes.
pub fn count(text: &str) -> Result<u64, String> {
    // Nobody counts thousands of billions, so 1.235B has one meaning.
    refuse_ambiguous(text, |other| count(other).is_ok_and(|count| count < 1_000_000_000_000))?;
    let digits = text.trim().replace('_', "").to_lowercase();
    let units = [("k", 1e3), ("m", 1e6), ("b", 1e9), ("g", 1e9), ("t", 1e12), ("", 1.0)];
    let number = units.iter().find_map(|(unit, factor)| {
        Some(digits.strip_suffix(unit)?.trim_end().parse::<f64>().ok()? * factor)
    });
    (number
        .filter(|count| (1.0..=MOST_PARAMETERS as f64).contains(count))
        .map(|count| count.round() as u64))
    .ok_or_else(|| format!("{text:?} is not a count such as 350M, 7B or 1e9 (at most 100T)"))
}

impl FromStr for Parameters {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (experts, dense) = text.split_once(['x', 'X']).unwrap_or(("1", text));
        let experts = experts.trim().parse().ok().filter(|it| (1..=MOST_EXPERTS).contains(it));
        let dense = count(dense)?;
        (experts.map(|experts| Self { dense, experts }))
            .filter(|parameters| parameters.total() <= MOST_PARAMETERS)
            .ok_or_else(|| format!("{text:?} is not a count such as 7B or 8x7B (at most 100T)"))
    }
}

impl Parameters {
    fn total(self) -> u64 {
        self.dense + (self.experts - 1) * self.dense * EXPERT_FIFTHS / 5
    }
}

impl Weights {
    /// A transformer of the usual proportions, with exactly this many parameters.
    pub fn guessed(parameters: Parameters) -> Self {
        let Parameters { dense, experts } = parameters;
        // A layer has 12 times the width squared, and there is one for each 128 of the width.
        let width = ((dense as f64 * 128.0 / 12.0).cbrt() as u64).next_multiple_of(128).max(1024);
        let (square, wide) = (Tensor::linear(width, width), Tensor::linear(width, 4 * width));
        let wide = Tensor { is_in_block: experts > 1, ..wide };
        let layer = [vec![square; 4], vec![wide; 2 * experts as usize]].concat();
        let embedding = Tensor::of((VOCABULARY * width).min(dense / 4).max(square.elements));
        let (mut tensors, mut left) = (Vec::new(), parameters.total());
        let numbered = |number| layer.iter().map(move |it| Tensor { layer: Some(number), ..*it });
        for tensor in [embedding].into_iter().chain((0..).flat_map(numbered)) {
            // A small remainder would stay in memory, and the step would lack its bytes.
            if left < tensor.elements + square.elements {
                tensors.push(Tensor::of(left));
                break;
            }
            tensors.push(tensor);
            left -= tensor.elements;
        }
        Self { tensors, is_guessed: true, ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn counts_go_by_thousands() {
        for text in ["1.5B", "1500m", "1.5e9", "1_500_000_000", " 0.0015 T"] {
            assert_eq!(count(text), Ok(1_500_000_000), "{text}");
        }
        assert!(
            ["", "0", "-1B", "7X", "nan", "1e30", "1,5B"].iter().all(|text| count(text).is_err())
        );
    }

    #[test]
    fn experts_share_their_attention_as_mixtrals_do() {
        for (text, published) in [("8x7B", 46.7e9), ("8X22b", 140.6e9), ("1x7B", 7e9)] {
            let guessed = Weights::guessed(text.parse().unwrap()).parameters() as f64;
            assert!((guessed / published - 1.0).abs() < 0.04, "{text}: {guessed}");
        }
        for text in ["x7B", "0x7B", "8x", "2x2x2B", "1000x1T"] {
            assert!(text.parse::<Parameters>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded_cases(200))]

        #[test]
        fn a_made_up_model_has_exactly_its_parameters(digits in 0.0..14.0f64) {
            let parameters = 10f64.powf(digits) as u64;
            let model = Weights::guessed(Parameters { dense: parameters, experts: 1 });
            prop_assert!(model.parameters() == parameters && model.tensors.len() < 10_000);
        }
    }
}
