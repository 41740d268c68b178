//! The kernel's tree of devices. Its root is a parameter, so that tests can bring their own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::read_value;
use crate::model::placement::NumberSet;

pub struct Sysfs(PathBuf);

impl Sysfs {
    /// `/sys`, unless `AIOBENCH_SYSFS` names another tree.
    pub fn live() -> Self {
        Self::at(std::env::var_os("AIOBENCH_SYSFS").map_or("/sys".into(), PathBuf::from))
    }

    pub fn at(root: PathBuf) -> Self {
        Self(root)
    }

    pub fn join(&self, path: impl AsRef<Path>) -> PathBuf {
        self.0.join(path)
    }

    /// The CPUs of each NUMA node that has any.
    pub fn nodes(&self) -> BTreeMap<u32, NumberSet> {
        let node = |folder: PathBuf| {
            let number = name_of(&folder).strip_prefix("node")?.parse().ok()?;
            Some((number, read_value(folder.join("cpulist"))?))
        };
        entries(&self.join("devices/system/node")).into_iter().filter_map(node).collect()
    }
}

/// Sorted, and empty for a folder that is missing.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The word in brackets in a list such as `none [mq-deadline] kyber`, or the only word.
pub fn chosen(choices: &str) -> Option<String> {
    choices
        .split_once('[')
        .map_or(choices, |(_, rest)| rest)
        .split([']', ' '])
        .next()
        .map(str::to_owned)
}
