//! One cell of a row.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;

use super::size::Size;

/// Numbers sort by value and before text; unknown sorts last.
#[derive(Clone, Debug, Default)]
pub enum Value {
    Count(u64),
    Bytes(Size),
    Real(f64),
    Text(Cow<'static, str>),
    #[default]
    Unknown,
}

impl Value {
    pub fn is_known(&self) -> bool {
        !matches!(self, Self::Unknown)
    }

    pub fn as_number(&self) -> Option<f64> {
        match self {
            Self::Count(count) | Self::Bytes(Size(count)) => Some(*count as f64),
            Self::Real(real) => Some(*real),
            Self::Text(_) | Self::Unknown => None,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |value: &Self| (!value.is_known(), value.as_text().is_some());
        match (self.as_number(), other.as_number()) {
            (Some(left), Some(right)) => left.total_cmp(&right),
            _ => (rank(self), self.as_text()).cmp(&(rank(other), other.as_text())),
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Text(left), Self::Text(right)) => left == right,
            (Self::Unknown, _) | (_, Self::Unknown) => self.is_known() == other.is_known(),
            _ => self.cmp(other).is_eq(),
        }
    }
}

impl Eq for Value {}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => count.fmt(f),
            Self::Bytes(size) => size.fmt(f),
            Self::Real(real) => real.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::Unknown => f.pad("unknown"),
        }
    }
}

impl From<u32> for Value {
    fn from(count: u32) -> Self {
        Self::Count(count.into())
    }
}

impl From<u64> for Value {
    fn from(count: u64) -> Self {
        Self::Count(count)
    }
}

impl From<Size> for Value {
    fn from(size: Size) -> Self {
        Self::Bytes(size)
    }
}

impl From<f64> for Value {
    fn from(real: f64) -> Self {
        Self::Real(real)
    }
}

impl From<&'static str> for Value {
    fn from(word: &'static str) -> Self {
        Self::Text(word.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Unknown, Into::into)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_sort_by_value_then_text_then_unknown() {
        let sorted: [Value; 6] = [
            2u32.into(),
            16u32.into(),
            Size(128 << 10).into(),
            Size(1 << 20).into(),
            "1".into(),
            Value::Unknown,
        ];
        assert!(sorted.is_sorted_by(|left, right| left < right));
    }
}
