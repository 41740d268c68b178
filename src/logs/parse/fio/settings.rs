//! What a fio job was asked to do, as our settings. Where jobs differ in one, it stays unknown.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::logs::parse::excerpt;
use crate::model::axis::{Axis, percent};
use crate::model::engine::Engine;
use crate::model::fact::Fact;
use crate::model::op::Direction;
use crate::model::point::{IoPath, Pattern};
use crate::model::row::Row;
use crate::model::size::Size;
use crate::model::value::Value;

/// Engines that read and write no storage.
const WITHOUT_DRIVE: [&str; 17] = [
    "null",
    "cpp_null",
    "cpuio",
    "exec",
    "net",
    "netsplice",
    "rdma",
    "page_fault",
    "falloc",
    "ftruncate",
    "e4defrag",
    "filecreate",
    "filestat",
    "filedelete",
    "dircreate",
    "dirstat",
    "dirdelete",
];
/// Engines that go past the page cache whatever `direct` says.
const WITHOUT_CACHE: [&str; 9] =
    ["io_uring_cmd", "sg", "libzbc", "dev-dax", "libpmem", "libiscsi", "nbd", "spdk", "spdk_bdev"];

#[derive(Clone, Default)]
pub struct Settings {
    pub op: Option<Direction>,
    pub pattern: Option<Pattern>,
    pub engine: Value,
    pub block_size: Option<Size>,
    pub depth: Option<u32>,
    pub size: Option<Size>,
    pub verifies: bool,
    pub route: Route,
    /// Options that change what is measured and have no axis.
    pub labels: BTreeSet<(&'static str, String)>,
}

/// How the requests reached storage. Of several jobs, the variant listed last counts.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    Direct,
    #[default]
    Unknown,
    /// The report has `direct=1` and its opposite, and does not say for which jobs.
    DirectOrBuffered,
    Buffered,
    /// Through this engine or path.
    NoDrive(String),
}

impl Settings {
    /// Takes the value of `rw`.
    pub fn take_rw(&mut self, rw: &str) {
        // After a colon comes a stride, or a count of sequential requests after each random one.
        let (word, stride) = rw.split_once(':').unwrap_or((rw, ""));
        self.op = word.trim_start_matches("rand").parse().ok();
        let pattern = if word.starts_with("rand") { Pattern::Random } else { Pattern::Seq };
        self.pattern = stride.is_empty().then_some(pattern);
        if self.op.is_none() || self.pattern.is_none() {
            // The JSON has the user's spelling, and the other formats fio's.
            self.labels.insert(("rw", excerpt(&rw.replace("readwrite", "rw"))));
        }
    }

    /// Takes the value of `ioengine`, which may decide the I/O path.
    pub fn take_engine(&mut self, name: &str) {
        let name = if ["aio", "linuxaio"].contains(&name) { "libaio" } else { name };
        let ours = Engine::best_first().find(|engine| engine.traits().fio_names.contains(&name));
        self.engine = ours.map_or_else(|| excerpt(name).into(), Value::from);
        match name {
            "mmap" => self.route = Route::Buffered,
            _ if WITHOUT_CACHE.contains(&name) => self.route = Route::Direct,
            _ if WITHOUT_DRIVE.contains(&name) => {
                self.route = Route::NoDrive(format!("ioengine={name}"));
            }
            _ => {}
        }
    }

    /// Reads and writes may each have their own.
    pub fn take_block_sizes(&mut self, sizes: [Option<Size>; 2]) {
        self.block_size = match self.op {
            Some(direction) => sizes[direction as usize],
            None => both(sizes[0], sizes[1]),
        };
    }

    /// What they all agree on.
    pub fn common<'a>(all: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut all = all.into_iter();
        let mut common = all.next().cloned().unwrap_or_default();
        all.for_each(|other| common.keep_shared(other));
        common
    }

    pub fn keep_shared(&mut self, other: &Self) {
        self.op = both(self.op, other.op);
        self.pattern = both(self.pattern, other.pattern);
        self.block_size = both(self.block_size, other.block_size);
        self.depth = both(self.depth, other.depth);
        self.size = both(self.size, other.size);
        self.verifies &= other.verifies;
        if self.engine != other.engine {
            self.engine = Value::Unknown;
        }
        self.route = self.route.clone().max(other.route.clone());
        self.labels.extend(other.labels.iter().cloned());
    }

    pub fn add_to(&self, row: &mut Row) {
        *row.setting_mut(Axis::Op) = self.op.into();
        *row.setting_mut(Axis::Pattern) = self.pattern.into();
        *row.setting_mut(Axis::Engine) = self.engine.clone();
        *row.setting_mut(Axis::BlockSize) = self.block_size.into();
        *row.setting_mut(Axis::QueueDepth) = self.depth.into();
        *row.setting_mut(Axis::Threads) = 1u32.into();
        *row.fact_mut(Fact::Size) = self.size.into();
        *row.fact_mut(Fact::Verify) = self.verifies.then_some(1u32).into();
        let engine = self.engine.as_text().and_then(|word| word.parse::<Engine>().ok());
        if engine.is_some_and(|engine| !engine.traits().has_queue) {
            *row.fact_mut(Fact::EffectiveDepth) = 1u32.into();
        }
        let mut percents =
            self.labels.iter().filter_map(|(key, value)| match (*key, percent(value)) {
                ("rwmixread", Ok(reads)) => reads,
                ("rwmixwrite", Ok(writes)) => writes.map(|writes| 100 - writes),
                _ => None,
            });
        let reads = percents.all_equal_value().ok().filter(|_| self.op.is_none());
        *row.setting_mut(Axis::ReadPercent) = reads.into();
        let path = if self.engine == "mmap".into() { IoPath::Mmap } else { IoPath::Buffered };
        *row.setting_mut(Axis::Io) = (self.route == Route::Buffered).then_some(path).into();
        let labels: Vec<_> = self.labels.iter().collect();
        for same_key in labels.chunk_by(|left, right| left.0 == right.0) {
            row.label(same_key[0].0, &distinct(same_key.iter().map(|(_, value)| &**value)));
        }
    }
}

fn both<T: PartialEq>(left: Option<T>, right: Option<T>) -> Option<T> {
    if left == right { left } else { None }
}

/// Sorted, with commas between them.
pub fn distinct<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    excerpt(&texts.collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(","))
}
