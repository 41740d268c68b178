//! The lines of a data sheet, and the loads that they stand for.

use itertools::Itertools;

use crate::model::axis::Axis;
use crate::model::number::refuse_ambiguous;
use crate::model::op::Direction;
use crate::model::point::Pattern;
use crate::model::prose::two_digits;
use crate::model::row::Row;
use crate::model::size::{GIB, Size};
use crate::model::speed;
use crate::model::value::Value;

/// Of the random requests that every data sheet counts.
pub const SMALL_BLOCK: Size = Size::kib(4);

#[derive(Clone, Copy, PartialEq)]
pub struct Item(pub Load, pub Direction);

#[derive(Clone, Copy, PartialEq)]
pub enum Load {
    Sequential,
    Random,
    /// Random, one request at a time.
    Latency,
}

pub const ITEMS: [Item; 6] = [
    Item(Load::Sequential, Direction::Read),
    Item(Load::Sequential, Direction::Write),
    Item(Load::Random, Direction::Read),
    Item(Load::Random, Direction::Write),
    Item(Load::Latency, Direction::Read),
    Item(Load::Latency, Direction::Write),
];

impl Item {
    pub fn key(self) -> String {
        format!("{}{}", self.1, ["", "_iops", "_latency"][self.0 as usize])
    }

    pub fn title(self) -> String {
        match self {
            Self(Load::Sequential, way) => format!("sequential {way}"),
            Self(Load::Random, way) => format!("random 4K {way}"),
            Self(Load::Latency, way) => format!("4K {way} latency"),
        }
    }

    pub fn unit(self) -> &'static str {
        ["MB/s", "IOPS", "us"][self.0 as usize]
    }

    pub fn spelled(self, figure: f64) -> String {
        let number = if figure >= 100.0 { format!("{figure:.0}") } else { two_digits(figure) };
        format!("{number} {}", self.unit())
    }

    /// Whether this is its load, with nothing added that would slow the drive down.
    pub fn is_shown_by(self, row: &Row) -> bool {
        let is = |axis, value: Value| *row.setting(axis) == value;
        let is_plain = row.op() == Some(self.1)
            && ![Axis::Rate, Axis::Io].into_iter().any(|axis| row.departs_in(axis));
        let is_small_and_random =
            is(Axis::Pattern, Pattern::Random.into()) && is(Axis::BlockSize, SMALL_BLOCK.into());
        let is_alone = total_depth(row) == Some(1.0);
        is_plain
            && match self.0 {
                Load::Sequential => !row.departs_in(Axis::Pattern),
                Load::Random => is_small_and_random && !is_alone,
                Load::Latency => is_small_and_random && is_alone,
            }
    }

    /// In its unit, from GiB/s. At depth 1, the mean latency is the time per request.
    pub fn figure_at(self, speed: f64) -> f64 {
        let requests = speed * GIB as f64 / SMALL_BLOCK.0 as f64;
        [speed::in_megabytes(speed), requests, 1e6 / requests][self.0 as usize]
    }

    /// Above 1 is better than promised.
    pub fn share(self, measured: f64, promised: f64) -> f64 {
        if self.0 == Load::Latency { promised / measured } else { measured / promised }
    }
}

/// The requests that a folder had in flight.
pub fn total_depth(row: &Row) -> Option<f64> {
    let ran = |axis| row.as_run(axis).as_number();
    let workers = [Axis::Threads, Axis::Procs].map(|axis| ran(axis).unwrap_or(1.0));
    Some(ran(Axis::QueueDepth)? * workers[0] * workers[1])
}

/// From such as `read_iops=1000K`, in the item's unit.
pub fn promise(text: &str) -> Result<(Item, f64), String> {
    let (key, figure) = text.split_once('=').unwrap_or((text, ""));
    let is_meant = |item: &Item| item.key() == key.trim().to_lowercase().replace('-', "_");
    let item = ITEMS.into_iter().find(is_meant).ok_or_else(|| {
        let keys = ITEMS.map(Item::key).iter().join(", ");
        format!("{key:?} is not one of {keys}; a comma starts the next figure, so write 7000MB/s")
    })?;
    let figure = match item.0 {
        // A bare number is GiB/s everywhere else, and MB/s on a data sheet.
        Load::Sequential if figure.trim().parse::<f64>().is_ok() => {
            Err(format!("{figure:?} has no unit; write it as in 7000MB/s"))
        }
        Load::Sequential => speed::parse(figure).map(speed::in_megabytes),
        Load::Random => scaled(figure, &[("k", 1e3), ("m", 1e6), ("", 1.0)], "800K or 1.5M"),
        Load::Latency => scaled(figure, &[("us", 1.0), ("µs", 1.0), ("ms", 1e3)], "80us"),
    };
    Ok((item, figure?))
}

fn scaled(text: &str, units: &[(&str, f64)], example: &str) -> Result<f64, String> {
    refuse_ambiguous(text, |_| true)?;
    let lower = text.to_lowercase();
    let amount = lower.trim().trim_end_matches("iops").trim_end();
    let read = |(unit, factor): &(&str, f64)| {
        Some(amount.strip_suffix(unit)?.trim().parse::<f64>().ok()? * factor)
    };
    (units.iter().find_map(read).filter(|figure| figure.is_normal() && *figure > 0.0))
        .ok_or_else(|| format!("{text:?} is not a figure such as {example}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_promise_is_read_as_a_data_sheet_spells_it() {
        for (text, figure) in [
            ("read=7000MB/s", 7000.0),
            ("write = 5.1 GB/s", 5100.0),
            ("read-iops=1000K", 1e6),
            ("write_iops=1.5M IOPS", 1.5e6),
            ("read_iops=250000", 2.5e5),
            ("read_latency=80 µs", 80.0),
            ("write_latency=0.02ms", 20.0),
        ] {
            assert!((promise(text).unwrap().1 / figure - 1.0).abs() < 1e-9, "{text}");
        }
        let wrong = ["read=7000", "read_latency=80", "read_iops=1.500K", "read_iops=0", "000MB/s"];
        assert!(wrong.iter().all(|text| promise(text).is_err()));
    }
}
