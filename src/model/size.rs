//! Byte counts, which are 1024-based in every spelling.

use std::fmt;
use std::str::FromStr;

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;
pub const TIB: u64 = 1 << 40;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct Size(pub u64);

impl Size {
    pub const fn kib(count: u64) -> Self {
        Self(count * KIB)
    }

    pub const fn mib(count: u64) -> Self {
        Self(count * MIB)
    }

    pub fn parse_with(units: parse_size::Config, text: &str) -> Option<Self> {
        // The parser skips spaces among digits, and would read "1 2M" as 12M.
        let number = text.trim().trim_end_matches(char::is_alphabetic).trim_end();
        let bytes = units.parse_size(text.trim()).ok();
        bytes.filter(|_| !number.contains(char::is_whitespace)).map(Self)
    }

    pub fn round_up(self, unit: Size) -> Size {
        Size(self.0.div_ceil(unit.0).saturating_mul(unit.0))
    }

    /// Exact, with `K` and `M` only: DeepSpeed's parser knows no other unit in a log name.
    pub fn in_log_name(self) -> String {
        self.exact(&[(MIB, "M"), (KIB, "K")])
    }

    /// Rounded for reading, such as `56.6 GiB`.
    pub fn rounded(self) -> String {
        [(TIB, "TiB"), (GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")]
            .iter()
            .find(|(unit, _)| self.0 >= *unit)
            .map_or_else(
                || format!("{} B", self.0),
                |(unit, name)| format!("{:.1} {name}", self.0 as f64 / *unit as f64),
            )
    }

    fn exact(self, units: &[(u64, &str)]) -> String {
        units.iter().find(|(unit, _)| self.0 > 0 && self.0.is_multiple_of(*unit)).map_or_else(
            || self.0.to_string(),
            |(unit, suffix)| format!("{}{suffix}", self.0 / unit),
        )
    }
}

/// Exact, and valid as a flag's value.
impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.exact(&[(TIB, "T"), (GIB, "G"), (MIB, "M"), (KIB, "K")]))
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse_with(parse_size::Config::new().with_binary(), text)
            .ok_or_else(|| format!("{text:?} is not a size such as 4096, 128K, 1M or 1.5G"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn every_usual_spelling_is_1024_based() {
        for text in ["1M", "1m", "1MiB", "1MB", "1mb", "1048576", "1024K", " 1 M "] {
            assert_eq!(text.parse(), Ok(Size(MIB)), "{text}");
        }
        assert_eq!("1.5G".parse(), Ok(Size(1536 * MIB)));
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", "M", "-1M", "1X", "1,5G", "1 2M", "99999999999T"] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
    }

    #[test]
    fn log_names_stop_at_mebibytes() {
        assert_eq!(Size(GIB).in_log_name(), "1024M");
        assert_eq!(Size(GIB).to_string(), "1G");
        assert_eq!(Size(1536).in_log_name(), "1536");
    }

    proptest! {
        #![proptest_config(crate::model::seeded_cases(256))]
        #[test]
        fn printed_sizes_read_back(count in 0..1u64 << 20, shift in 0..43u32) {
            let size = Size(count << shift);
            prop_assert_eq!(size.to_string().parse(), Ok(size));
            prop_assert_eq!(size.in_log_name().parse(), Ok(size));
        }
    }
}
