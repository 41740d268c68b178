//! Speeds as users type them.

use super::number::refuse_ambiguous;
use super::size::{GIB, Size};

/// In GiB/s. A higher speed is taken for a mistake in the unit.
pub const BEYOND_ANY_NODE: f64 = 400.0;

/// From GiB/s to the decimal MB/s of a data sheet.
pub fn in_megabytes(speed: f64) -> f64 {
    speed * GIB as f64 / 1e6
}

/// In GiB/s. Unlike in a size, `GB` and `MB` are decimal here, as on a data sheet.
pub fn parse(text: &str) -> Result<f64, String> {
    refuse_ambiguous(text, |other| parse(other).is_ok_and(|speed| speed < BEYOND_ANY_NODE))?;
    let amount =
        text.trim().trim_end_matches("/s").trim_end_matches("/S").trim_end_matches("ps").trim_end();
    let unit = &amount[amount.trim_end_matches(char::is_alphabetic).len()..];
    // `Gb` is gigabits.
    let is_bits = unit.ends_with('b') && unit.starts_with(char::is_uppercase);
    let units = parse_size::Config::new().with_default_factor(GIB);
    let units = if unit.ends_with(['b', 'B']) { units.with_decimal() } else { units.with_binary() };
    let bytes = Size::parse_with(units, amount).filter(|bytes| bytes.0 > 0 && !is_bits);
    let speed = bytes.map(|bytes| bytes.0 as f64 / GIB as f64);
    speed.ok_or_else(|| {
        format!("{text:?} is not a speed in bytes, such as 6.5GB/s, 6500MB/s or 6GiB/s")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_data_sheets_speed_is_decimal() {
        for text in [
            "1.073741824GB/s",
            "1073.741824 MB/s",
            "1GiB/s",
            "1024mib/s",
            "1",
            "1G",
            "1073741824B/s",
            "1.073741824gb/s",
        ] {
            assert!((parse(text).unwrap() - 1.0).abs() < 1e-12, "{text}");
        }
        assert!(
            ["", "0", "-1GB/s", "8Gb/s", "8Gbps", "1,5GB/s", "1 2GB/s", "inf", "fast"]
                .iter()
                .all(|text| parse(text).is_err())
        );
    }
}
