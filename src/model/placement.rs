//! Which CPUs and memory nodes workers run on.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

/// Above the CPUs of any machine.
const HIGHEST: u32 = 8191;

/// CPUs or nodes, spelled as the kernel spells them: `0-7,16`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NumberSet(pub BTreeSet<u32>);

impl NumberSet {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn within(&self, other: &Self) -> Self {
        Self(&self.0 & &other.0)
    }
}

impl FromStr for NumberSet {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let (first, last) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
            (first <= last && last <= HIGHEST).then_some(first..=last)
        };
        let ranges: Option<Vec<_>> = text.split(',').map(range).collect();
        let ranges = ranges.ok_or_else(|| format!("{text:?} is not a list such as 0-7,16"))?;
        Ok(Self(ranges.into_iter().flatten().collect()))
    }
}

impl fmt::Display for NumberSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers: Vec<_> = self.0.iter().collect();
        let spell = |run: &[&u32]| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        };
        f.write_str(&numbers.chunk_by(|left, right| *left + 1 == **right).map(spell).join(","))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Numa {
    /// The node of each folder's drives.
    Auto,
    Off,
    /// In a `Request`, one for each folder.
    Nodes(Vec<u32>),
}

impl FromStr for Numa {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text.trim(), text.split(',').map(|node| node.trim().parse()).try_collect()) {
            ("auto", _) => Ok(Self::Auto),
            ("off", _) => Ok(Self::Off),
            (_, Ok(nodes)) => Ok(Self::Nodes(nodes)),
            _ => Err(format!("{text:?} is not auto, off, one node's number, or one for each DIR")),
        }
    }
}

impl fmt::Display for Numa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Off => f.write_str("off"),
            Self::Nodes(nodes) => f.write_str(&nodes.iter().map(u32::to_string).join(",")),
        }
    }
}

/// Where one folder's workers and tensors are kept; by default, anywhere.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    pub node: Option<u32>,
    pub cpus: Option<NumberSet>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_read_and_print_as_the_kernel_spells_them() {
        assert_eq!("16, 0-2,3,9".parse::<NumberSet>().unwrap().to_string(), "0-3,9,16");
        for text in ["", "3-1", "a", "1,", "0-4000000000"] {
            assert!(text.parse::<NumberSet>().is_err(), "{text}");
        }
    }
}
