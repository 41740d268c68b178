//! The rounded numbers in fio's normal output, such as `1620MiB/s`, `1907k` or `64.0KiB`.

use super::job::number;
use crate::model::size::Size;

const PAGE: f64 = 4096.0;

#[derive(Clone, Copy)]
pub struct Amount {
    /// Bytes, where the unit is bytes or bits.
    pub value: f64,
    /// What the last digit is worth.
    pub step: f64,
}

impl Amount {
    /// fio 2 writes `MB` and `M` for 2^20, so the caller says what a prefix without `i` means.
    pub fn parse(text: &str, plain_base: f64) -> Option<Self> {
        let text = text.trim().trim_end_matches("/s").trim_end();
        let digits = text.trim_end_matches(|sign: char| sign.is_ascii_alphabetic());
        let unit = &text[digits.len()..];
        let (prefix, bytes) = match unit.strip_suffix("bit") {
            Some(prefix) => (prefix, 0.125),
            None => (unit.trim_end_matches('B'), 1.0),
        };
        let base = if prefix.ends_with('i') { 1024.0 } else { plain_base };
        let is_it = |known: &&str| known.eq_ignore_ascii_case(prefix.trim_end_matches('i'));
        let power = ["", "k", "m", "g", "t", "p"].iter().position(is_it)?;
        let scale = bytes * base.powi(power as i32);
        let decimals = digits.trim().split_once('.').map_or(0, |(_, decimals)| decimals.len());
        let step = scale / 10f64.powi(decimals.min(20) as i32);
        Some(Self { value: number(digits)? * scale, step }).filter(|amount| amount.value < 1e19)
    }

    pub fn times(self, factor: f64) -> Self {
        Self { value: self.value * factor, step: self.step * factor }
    }

    /// The exact number, if this may have been rounded from it.
    pub fn or_exactly(self, exact: Option<f64>) -> f64 {
        exact
            .filter(|value| self.agrees_with(Self { value: *value, step: 0.0 }))
            .unwrap_or(self.value)
    }

    fn agrees_with(self, other: Self) -> bool {
        (self.value - other.value).abs() <= self.step + other.step
    }

    /// Of several statements of one quantity, the finest that another confirms. Some versions
    /// print 11.0 for 11.96, and a pasted text may be damaged.
    pub fn best_of(all: &[Self]) -> Option<Self> {
        let is_confirmed =
            |one: &&Self| all.iter().filter(|other| one.agrees_with(**other)).nth(1).is_some();
        all.iter().filter(is_confirmed).min_by(|a, b| a.step.total_cmp(&b.step)).copied()
    }

    /// As a block size, if the rounding leaves no doubt. A large one is taken to be whole pages.
    pub fn block_size(self) -> Option<Size> {
        let pages = (self.value / PAGE).round() * PAGE;
        let exact = match self.step {
            ..=1.0 => self.value,
            step if step <= PAGE && (pages - self.value).abs() <= step / 2.0 => pages,
            _ if self.value % (1 << 20) as f64 == 0.0 => self.value,
            _ => return None,
        };
        (exact >= 1.0).then_some(Size(exact as u64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_becomes_bytes() {
        for (text, base, bytes) in [
            ("1620MiB/s", 1e3, 1620.0 * 1048576.0),
            ("1699MB/s", 1e3, 1699e6),
            ("1024.0MB", 1024.0, 1073741824.0),
            ("16.0Gbit/s", 1e3, 2e9),
            ("1907k", 1e3, 1907e3),
            ("512B ", 1e3, 512.0),
        ] {
            assert_eq!(Amount::parse(text, base).unwrap().value, bytes, "{text}");
        }
        assert!(
            ["", "MiB", "1,5MiB", "-1B", "nan"].map(|t| Amount::parse(t, 1e3).is_none())
                == [true; 5]
        );
    }

    #[test]
    fn a_rounded_block_size_is_exact_or_unknown() {
        let size = |text| Amount::parse(text, 1e3).unwrap().block_size().map(|size| size.0);
        let known = ["100B", "64.0KiB", "1024KiB", "1049kB", "16.0MiB"].map(size);
        assert_eq!(known, [100, 1 << 16, 1 << 20, 1 << 20, 1 << 24].map(Some));
        assert_eq!(["977KiB", "12.3MiB", "0B"].map(size), [None; 3]);
    }
}
