//! The axes of a [`Point`] as a list, for code that treats them all alike: log names, logs and
//! columns. They are declared in `point.rs`.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::declare::declare;
use super::engine::Engine;
use super::number::refuse_ambiguous;
use super::op::Op;
use super::point::{IoPath, Mode, Pages, Pattern, Point, Poll, Submit, with_axes};
use super::size::{Size, TIB};
use super::value::Value;

macro_rules! axis {
    ($(
        #[doc = $help:literal] $axis:ident($field:ident: $type:ty) = $default:expr,
        sweep $sweep:tt, parse $parse:expr, words $words:expr, $role:ident, $name:ident $prefix:tt;
    )+) => {
        declare!(Axis: AxisSpec in AXES {
            $($axis => AxisSpec {
                name: stringify!($field),
                role: Role::$role,
                help: $help.trim_ascii(),
                choices: $words,
                is_swept: !<[$type]>::is_empty(&$sweep),
                in_name: InName::$name $prefix,
                get: |point| point.$field.into(),
                set: |point, text| $parse(text).map(|value| point.$field = value),
            }),+
        });
    };
}

with_axes!(axis);

pub struct AxisSpec {
    /// The flag, config key, log key and column.
    pub name: &'static str,
    pub role: Role,
    pub help: &'static str,
    /// The words that it takes; empty for a number.
    pub choices: &'static [&'static str],
    /// Whether `sweep` tries several values without a flag.
    pub is_swept: bool,
    pub in_name: InName,
    pub get: fn(&Point) -> Value,
    pub set: fn(&mut Point, &str) -> Result<(), String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// What requests the drive gets.
    Shape,
    /// How they reach the kernel. It may fall back, and so differ between two runs of one point.
    Method,
}

/// How an axis appears in a log's name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InName {
    /// Always, after this prefix.
    Always(&'static str),
    /// After this prefix, which a number needs. The word must not start with `t`, `d`, `p` or `bs`:
    /// DeepSpeed's parser would take it for one of its own.
    UnlessDefault(&'static str),
}

impl InName {
    pub fn prefix(self) -> &'static str {
        let (Self::Always(prefix) | Self::UnlessDefault(prefix)) = self;
        prefix
    }
}

impl Axis {
    pub fn with_role(role: Role) -> impl Iterator<Item = Self> {
        AXES.into_iter().filter(move |axis| axis.role == role)
    }

    pub fn is_optional(&self) -> bool {
        matches!(self.in_name, InName::UnlessDefault(_))
    }

    /// Whether tables and a monitor's labels leave it out at its default. A label that every point
    /// gained would end each series that a monitor already has.
    pub fn is_rare(self) -> bool {
        self as usize >= Self::Rate as usize
    }

    pub fn flag(&self) -> String {
        self.name.replace('_', "-")
    }

    pub fn of(self, point: &Point) -> Value {
        (self.get)(point)
    }

    /// Its distinct values among these points, such as `1,2,4`.
    pub fn list_in(self, points: &[Point]) -> String {
        BTreeSet::from_iter(points.iter().map(self.get).filter(Value::is_known)).iter().join(",")
    }

    pub fn default_value(&self) -> Value {
        (self.get)(&Point::default())
    }

    pub fn parse(&self, text: &str) -> Result<Value, String> {
        let mut point = Point::default();
        (self.set)(&mut point, text)?;
        Ok((self.get)(&point))
    }
}

pub fn count(text: &str) -> Result<u32, String> {
    (text.trim().parse().ok())
        .filter(|count| *count > 0)
        .ok_or_else(|| format!("{text:?} is not a whole number from 1 to {}", u32::MAX))
}

pub fn percent(text: &str) -> Result<Option<u32>, String> {
    let number = text.trim().trim_end_matches('%').parse().ok().filter(|number| *number <= 100);
    number.map(Some).ok_or_else(|| format!("{text:?} is not a whole number from 0 to 100"))
}

/// A size as a user types it.
pub fn size(text: &str) -> Result<Size, String> {
    refuse_ambiguous(text, |other| other.parse().is_ok_and(|Size(bytes)| bytes < 1000 * TIB))?;
    text.parse()
}

pub fn positive_size(text: &str) -> Result<Size, String> {
    match size(text)? {
        Size(0) => Err(format!("{text:?} is zero bytes; give a size such as 1M")),
        size => Ok(size),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_and_choice_reads_back() {
        for axis in AXES.into_iter().filter(|axis| axis.default_value().is_known()) {
            let default = axis.default_value().to_string();
            for text in axis.choices.iter().copied().chain([default.as_str()]) {
                assert_eq!(axis.parse(text).unwrap().to_string(), text);
            }
        }
    }

    #[test]
    fn added_words_are_text_to_deepspeeds_parser() {
        let optional = AXES.into_iter().filter(|axis| axis.is_optional());
        for word in optional.flat_map(|axis| axis.choices.iter().skip(1)) {
            assert!(!word.starts_with(['t', 'd', 'p']) && !word.starts_with("bs"));
            assert!(!word.is_empty() && !word.contains(['_', '.']));
        }
    }
}
