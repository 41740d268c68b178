//! Which CPUs, memory nodes and GPUs workers run on.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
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

/// A folder to measure, and the GPU that the user gave it.
#[derive(Clone, Debug, PartialEq)]
pub struct MappedDir {
    pub path: PathBuf,
    pub gpu: Option<u32>,
}

impl MappedDir {
    /// From `DIR` or `DIR:ID`. A folder that is really named so is never taken for the second.
    pub fn of(given: &Path) -> Self {
        let parts = given.to_str().filter(|_| !given.exists()).and_then(|it| it.rsplit_once(':'));
        let mapped = parts
            .filter(|(path, _)| Path::new(path).is_dir())
            .and_then(|(path, gpu)| Some(Self { path: path.into(), gpu: Some(gpu.parse().ok()?) }));
        mapped.unwrap_or_else(|| given.to_owned().into())
    }
}

impl From<PathBuf> for MappedDir {
    fn from(path: PathBuf) -> Self {
        Self { path, gpu: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_after_a_colon_is_a_gpu_unless_a_folder_has_that_name() {
        let root = tempfile::tempdir().unwrap();
        ["a", "a:1"].iter().for_each(|it| std::fs::create_dir(root.path().join(it)).unwrap());
        for (given, path, gpu) in [
            ("a:0", "a", Some(0)),
            ("a:1", "a:1", None),
            ("a:1:2", "a:1", Some(2)),
            ("a:x", "a:x", None),
            ("b:0", "b:0", None),
        ] {
            let path = root.path().join(path);
            assert_eq!(MappedDir::of(&root.path().join(given)), MappedDir { path, gpu });
        }
    }

    #[test]
    fn lists_read_and_print_as_the_kernel_spells_them() {
        assert_eq!("16, 0-2,3,9".parse::<NumberSet>().unwrap().to_string(), "0-3,9,16");
        for text in ["", "3-1", "a", "1,", "0-4000000000"] {
            assert!(text.parse::<NumberSet>().is_err(), "{text}");
        }
    }
}
