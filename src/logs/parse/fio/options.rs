//! The options in fio's JSON, which are the user's own words in the order given.

use std::collections::BTreeMap;

use super::job::number;
use super::settings::{Route, Settings};
use crate::logs::parse::excerpt;
use crate::model::axis::count;
use crate::model::size::Size;

/// Options that change what is measured and have no axis. They become labels.
const LABELLED: [&str; 13] = [
    "bsrange",
    "bssplit",
    "rwmixread",
    "rwmixwrite",
    "percentage_random",
    "read_iolog",
    "rate",
    "rate_iops",
    "thinktime",
    "sync",
    "fsync",
    "fdatasync",
    "verify_backlog",
];
/// The other options that decide a row's settings.
const WORKLOAD: [&str; 9] =
    ["rw", "bs", "iodepth", "ioengine", "direct", "size", "kb_base", "verify", "verify_pattern"];
const OTHER: [&str; 10] = [
    "name",
    "filename",
    "directory",
    "numjobs",
    "group_reporting",
    "stonewall",
    "new_group",
    "wait_for",
    "startdelay",
    "ramp_time",
];
/// How the paths start that are memory on any Linux machine.
const MEMORY: [&str; 6] =
    ["/dev/shm/", "/run/shm/", "/dev/zero", "/dev/null", "/dev/ram", "/dev/zram"];
/// Past so many candidate sets of global options, none is used.
const MOST_CANDIDATES: usize = 32;

/// The options that matter here, each with the value that is in force.
#[derive(Clone, Default, PartialEq)]
pub struct Options<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> Options<'a> {
    pub fn of(listed: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        Self(listed.filter_map(canonical).collect())
    }

    /// fio lists all `[global]` sections as one, so wherever an option changes, a job may have
    /// come before. Gives what was in force at each such place, and last at the end.
    ///
    /// Up to 3.38, the lists of several hosts follow each other too, and each starts afresh.
    pub fn candidates(
        listed: impl Iterator<Item = (&'a str, &'a str)>,
        of_hosts: bool,
    ) -> Vec<Self> {
        let (mut candidates, mut now, mut first_key) = (Vec::new(), Self::default(), None);
        for (key, value) in listed {
            let restarts = of_hosts && first_key == Some(key);
            first_key.get_or_insert(key);
            let option = canonical((key, value));
            let changes =
                option.is_some_and(|(key, new)| now.get(key).is_some_and(|old| old != new));
            if (restarts || changes) && !candidates.contains(&now) {
                candidates.push(now.clone());
            }
            if candidates.len() > MOST_CANDIDATES {
                return Vec::new();
            } else if restarts {
                now.0.clear();
            }
            now.0.extend(option);
        }
        candidates.push(now);
        candidates
    }

    pub fn over(&self, global: &Self) -> Self {
        Self(global.0.iter().chain(&self.0).map(|(key, value)| (*key, *value)).collect())
    }

    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.0.get(key).copied()
    }

    /// For a switch, which is on when it stands alone.
    pub fn is_on(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| integer(value) != Some(0))
    }

    pub fn count(&self, key: &str) -> Option<u32> {
        count(self.get(key).unwrap_or("1")).ok()
    }

    pub fn shapes_the_workload(&self) -> bool {
        self.0.keys().any(|key| !OTHER.contains(key))
    }

    /// The seconds before a job's clock starts. `None` for a range, from which each worker draws.
    pub fn delay(&self) -> Option<f64> {
        ["startdelay", "ramp_time"].iter().map(|key| self.get(key).map_or(Some(0.0), seconds)).sum()
    }

    /// Unless `are_all`, an option that is missing is unknown rather than at fio's default.
    pub fn settings(&self, are_all: bool) -> Settings {
        let get_or = |key, default| self.get(key).or(are_all.then_some(default));
        let mut settings = Settings {
            depth: get_or("iodepth", "1").and_then(|depth| count(depth).ok()),
            size: self.get("size").and_then(|text| self.size(text)),
            verifies: (self.get("verify").map(|how| !["0", "none"].contains(&how)))
                .unwrap_or(self.get("verify_pattern").is_some()),
            route: match get_or("direct", "0") {
                Some("1") => Route::Direct,
                Some("0") => Route::Buffered,
                _ => Route::Unknown,
            },
            ..Settings::default()
        };
        let labels = LABELLED.iter().filter_map(|key| Some((*key, excerpt(self.get(key)?))));
        settings.labels.extend(labels);
        get_or("rw", "read").inspect(|rw| settings.take_rw(rw));
        get_or("ioengine", "psync").inspect(|engine| settings.take_engine(engine));
        get_or("bs", "").inspect(|sizes| settings.take_block_sizes(self.block_sizes(sizes)));
        let is_replayed = self.get("read_iolog").is_some();
        if is_replayed || self.get("bsrange").or(self.get("bssplit")).is_some() {
            settings.block_size = None;
        }
        if is_replayed || self.get("percentage_random").is_some_and(|share| share != "100") {
            settings.pattern = None;
        }
        if let Some(path) = self.path_in_memory() {
            settings.route = Route::NoDrive(excerpt(path));
        }
        settings
    }

    fn path_in_memory(&self) -> Option<&'a str> {
        // fio puts the folder before any file name, also before one that starts with a slash.
        let mut paths = self.get("directory").or(self.get("filename"))?.split(':');
        paths.find(|path| MEMORY.iter().any(|start| format!("{path}/").starts_with(start)))
    }

    /// `bs=4k,8k` gives reads and writes their own size; an empty one is the default.
    fn block_sizes(&self, text: &str) -> [Option<Size>; 2] {
        let size = |text: &str| self.size(if text.is_empty() { "4096" } else { text });
        let mut sizes = text.split(',').map(size);
        let read = sizes.next().flatten();
        [read, sizes.next().unwrap_or(read)]
    }

    /// To fio `1M` is 2^20 and `1MiB` is 10^6, and `kb_base=1000` swaps the two.
    fn size(&self, text: &str) -> Option<Size> {
        if let Some(bytes) = integer(text) {
            return Some(Size(bytes));
        }
        let text = text.to_ascii_lowercase();
        let number = text.trim_end_matches(char::is_alphabetic);
        let unit = text[number.len()..].trim_end_matches('b');
        let power = ["", "k", "m", "g", "t"]
            .iter()
            .position(|known| *known == unit.trim_end_matches('i'))?;
        let is_decimal = unit.ends_with('i') != (self.get("kb_base") == Some("1000"));
        let base: u64 = if is_decimal { 1000 } else { 1024 };
        number.parse::<u64>().ok()?.checked_mul(base.pow(power as u32)).map(Size)
    }
}

/// `direct` and `buffered` set one flag, so the later of the two holds.
fn canonical<'a>((key, value): (&'a str, &'a str)) -> Option<(&'a str, &'a str)> {
    let direct = |when_on| match integer(value) {
        Some(number) if (number != 0) == when_on => "1",
        Some(_) => "0",
        None => "",
    };
    match key {
        "direct" => Some(("direct", direct(true))),
        "buffered" => Some(("direct", direct(false))),
        _ => [&LABELLED[..], &WORKLOAD, &OTHER]
            .iter()
            .any(|keys| keys.contains(&key))
            .then_some((key, value)),
    }
}

fn integer(text: &str) -> Option<u64> {
    match text.trim().to_ascii_lowercase().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.trim().parse().ok(),
    }
}

fn seconds(text: &str) -> Option<f64> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit = match &*text[digits.len()..].to_ascii_lowercase() {
        "us" | "usec" => 1e-6,
        "ms" | "msec" => 1e-3,
        "" | "s" | "sec" => 1.0,
        "m" => 60.0,
        "h" => 3600.0,
        "d" => 86400.0,
        _ => return None,
    };
    Some(number(digits)? * unit)
}
