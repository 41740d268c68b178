//! fio's options as our settings. Where the jobs of a group differ in one, it stays unknown.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use crate::logs::parse::excerpt;
use crate::model::axis::count;
use crate::model::engine::Engine;
use crate::model::op::Direction;
use crate::model::point::Pattern;
use crate::model::row::Row;
use crate::model::size::Size;
use crate::model::value::Value;
use crate::model::warning::Warning;

/// Options that change what is measured and have no axis. They become labels.
const LABELLED: [&str; 9] = [
    "bsrange",
    "bssplit",
    "rwmixread",
    "rwmixwrite",
    "rate",
    "rate_iops",
    "fsync",
    "fdatasync",
    "verify_backlog",
];

#[derive(Clone, Copy)]
struct Options<'a> {
    own: &'a Json,
    global: &'a Json,
}

pub fn take(row: &mut Row, global: &Json, jobs: &[&Json]) {
    let all: Vec<_> = jobs.iter().map(|job| Options { own: &job["job options"], global }).collect();
    let common = |of: &dyn Fn(Options) -> Value| {
        let first = of(all[0]);
        if all.iter().all(|job| of(*job) == first) { first } else { Value::Unknown }
    };
    *row.setting_mut("op") = common(&|job| job.direction().into());
    *row.setting_mut("pattern") = common(&|job| job.pattern().into());
    *row.setting_mut("engine") = common(&|job| job.engine());
    *row.setting_mut("block_size") = common(&|job| job.block_size().into());
    *row.setting_mut("queue_depth") = common(&|job| job.count("iodepth").into());
    *row.setting_mut("threads") = 1u32.into();
    *row.setting_mut("procs") = workers(jobs, &all).into();
    *row.fact_mut("size") = common(&|job| job.get("size").and_then(|text| job.size(text)).into());
    *row.fact_mut("verify") = common(&|job| job.verifies().then_some(1u32).into());
    let engine = row.setting("engine").as_text().and_then(|word| word.parse::<Engine>().ok());
    if engine.is_some_and(|engine| !engine.traits().has_queue) {
        *row.fact_mut("effective_depth") = 1u32.into();
    }
    *row.fact_mut("host") = distinct(jobs.iter().map(|job| job["hostname"].as_str())).into();
    take_labels(row, jobs, &all);
    if all.iter().any(|job| job.is_buffered()) {
        let message = "fio ran without direct=1, so the speed may be that of the page cache";
        row.warnings.push(Warning::new("buffered-io", message));
    }
}

fn take_labels(row: &mut Row, jobs: &[&Json], all: &[Options]) {
    let names = ("job", distinct(jobs.iter().map(|job| job["jobname"].as_str())));
    let options = LABELLED.map(|key| (key, distinct(all.iter().map(|job| job.get(key)))));
    let unusual_rw = distinct(all.iter().map(|job| job.get("rw"))).filter(|_| row.op().is_none());
    for (key, value) in options.into_iter().chain([names, ("rw", unusual_rw)]) {
        if let Some(value) = value {
            row.label(key, &value);
        }
    }
}

fn distinct<'a>(texts: impl Iterator<Item = Option<&'a str>>) -> Option<String> {
    let texts: Vec<_> = texts.flatten().collect::<BTreeSet<_>>().into_iter().collect();
    (!texts.is_empty()).then(|| excerpt(&texts.join(",")))
}

/// A host has an entry for each worker, or with `group_reporting` one for all of them.
fn workers(jobs: &[&Json], all: &[Options]) -> Option<u64> {
    let mut hosts = BTreeMap::<_, Vec<_>>::new();
    for (job, options) in jobs.iter().zip(all) {
        hosts.entry((job["hostname"].as_str(), job["port"].as_u64())).or_default().push(options);
    }
    let on_host = |entries: &Vec<&Options>| match entries[..] {
        [only] => only.count("numjobs").map(u64::from),
        _ => Some(entries.len() as u64),
    };
    hosts.values().map(on_host).sum()
}

impl<'a> Options<'a> {
    fn get(self, key: &str) -> Option<&'a str> {
        self.own[key].as_str().or(self.global[key].as_str())
    }

    /// fio's default holds only if the report lists options at all, which old versions do not.
    fn get_or(self, key: &str, default: &'a str) -> Option<&'a str> {
        self.get(key).or((self.own.is_object() || self.global.is_object()).then_some(default))
    }

    fn count(self, key: &str) -> Option<u32> {
        count(self.get_or(key, "1")?).ok()
    }

    fn rw(self) -> Option<&'a str> {
        self.get_or("rw", "read")?.split(':').next()
    }

    fn direction(self) -> Option<Direction> {
        self.rw()?.trim_start_matches("rand").parse().ok()
    }

    fn pattern(self) -> Option<Pattern> {
        Some(if self.rw()?.starts_with("rand") { Pattern::Random } else { Pattern::Seq })
    }

    fn engine(self) -> Value {
        let Some(name) = self.get_or("ioengine", "psync") else { return Value::Unknown };
        let ours = Engine::best_first().find(|engine| engine.traits().fio_names.contains(&name));
        ours.map_or_else(|| excerpt(name).into(), Value::from)
    }

    /// `bs=4k,8k` gives reads and writes their own size; an empty one is the default.
    fn block_size(self) -> Option<Size> {
        if self.get("bsrange").or(self.get("bssplit")).is_some() {
            return None;
        }
        let mut sizes = self.get_or("bs", "")?.split(',');
        let size = |text: &str| self.size(if text.is_empty() { "4096" } else { text });
        let read = size(sizes.next()?);
        let write = sizes.next().map_or(read, size);
        match self.direction() {
            Some(Direction::Read) => read,
            Some(Direction::Write) => write,
            None => read.filter(|_| read == write),
        }
    }

    /// To fio `1M` is 2^20 and `1MiB` is 10^6, and `kb_base=1000` swaps the two.
    fn size(self, text: &str) -> Option<Size> {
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

    fn verifies(self) -> bool {
        let asked = self.get("verify").map(|how| !["0", "none"].contains(&how));
        asked.unwrap_or(self.get("verify_pattern").is_some())
    }

    fn is_buffered(self) -> bool {
        self.get_or("direct", "0") == Some("0") && self.get("buffered") != Some("0")
    }
}
