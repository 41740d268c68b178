//! Speeds as users type them.

use super::number::refuse_ambiguous;
use super::size::{GIB, KIB, MIB, TIB};

/// In GiB/s.
pub const BEYOND_ANY_NODE: f64 = 400.0;

/// In GiB/s. Unlike in a size, `GB` and `MB` are decimal here, as on a data sheet.
pub fn parse(text: &str) -> Result<f64, String> {
    refuse_ambiguous(text, |other| parse(other).is_ok_and(|speed| speed < BEYOND_ANY_NODE))?;
    let amount =
        text.trim().trim_end_matches("/s").trim_end_matches("/S").trim_end_matches("ps").trim_end();
    let number = amount.trim_end_matches(char::is_alphabetic);
    let unit = &amount[number.len()..];
    let units = [
        ("", GIB as f64),
        ("g", GIB as f64),
        ("gib", GIB as f64),
        ("m", MIB as f64),
        ("mib", MIB as f64),
        ("kib", KIB as f64),
        ("tib", TIB as f64),
        ("tb", 1e12),
        ("gb", 1e9),
        ("mb", 1e6),
        ("kb", 1e3),
    ];
    // `Gb` is gigabits.
    let is_bits = unit.ends_with('b') && unit.starts_with(char::is_uppercase);
    let bytes = units
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(unit) && !is_bits)
        .map(|(_, bytes)| bytes);
    let number =
        number.trim().parse().ok().filter(|number: &f64| number.is_finite() && *number > 0.0);
    let speed = number.zip(bytes).map(|(number, bytes)| number * bytes / GIB as f64);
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
            "1.073741824gb/s",
        ] {
            assert!((parse(text).unwrap() - 1.0).abs() < 1e-12, "{text}");
        }
        assert!(
            ["", "0", "-1GB/s", "8Gb/s", "8Gbps", "1,5GB/s", "inf", "fast"]
                .iter()
                .all(|text| parse(text).is_err())
        );
    }
}
