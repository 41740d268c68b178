//! What an axis is: one setting of a point, with all that flags, names and logs need to know.

use super::number::refuse_ambiguous;
use super::point::{AXES, Point};
use super::size::{Size, TIB};
use super::value::Value;

pub struct Axis {
    /// The flag, config key, log key and column.
    pub name: &'static str,
    pub role: Role,
    pub help: &'static str,
    /// The words that it takes; empty for a number.
    pub choices: &'static [&'static str],
    /// What `sweep` tries without a flag, where that is more than the default point's value.
    pub sweep_default: Option<&'static str>,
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
    pub fn names(role: Role) -> impl Iterator<Item = &'static str> {
        AXES.iter().filter(move |axis| axis.role == role).map(|axis| axis.name)
    }

    /// The place in [`AXES`] of the axis with this name.
    #[inline(always)]
    pub fn index_of(name: &str) -> Option<usize> {
        AXES.iter().position(|axis| axis.name == name)
    }

    pub fn is_optional(&self) -> bool {
        matches!(self.in_name, InName::UnlessDefault(_))
    }

    pub fn flag(&self) -> String {
        self.name.replace('_', "-")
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

/// A size as a user types it.
pub fn size(text: &str) -> Result<Size, String> {
    refuse_ambiguous(text, |other| other.parse().is_ok_and(|Size(bytes)| bytes < 1000 * TIB))?;
    text.parse()
}

pub fn positive_size(text: &str) -> Result<Size, String> {
    match size(text)? {
        Size(0) => Err(format!("{text:?} is no bytes at all; give a size such as 1M")),
        size => Ok(size),
    }
}
