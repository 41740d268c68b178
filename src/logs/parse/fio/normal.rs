//! What fio prints for people, when it is given no `--output-format`.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::amount::Amount;
use super::block::{Block, field};
use super::job::{ALL_CLIENTS, Disks, Format, Job, Report, number};
use super::settings::Settings;
use crate::logs::parse::excerpt;

pub const STATUS: &str = "Run status group ";
const CUT_OFF: &str = "fio's output is cut off, or lacks some of its jobs";

/// Takes the text line by line. A run has a head that lists its jobs, and one or more reports.
#[derive(Default)]
pub struct Reader {
    head: Head,
    blocks: Vec<Block>,
    /// By group.
    totals: BTreeMap<u64, Block>,
    disks: Vec<Disks>,
    place: Place,
}

#[derive(Default)]
struct Head {
    /// By group and name.
    sections: BTreeMap<(u64, String), Settings>,
    /// From the `Starting` line of each host.
    workers: Option<u64>,
    /// With `--client`, each host prints its own jobs and totals, and they make one report.
    has_hosts: bool,
    /// Those of its last report.
    pids: Option<BTreeSet<String>>,
}

#[derive(Clone, Copy, Default)]
enum Place {
    #[default]
    Elsewhere,
    Job,
    Total(u64),
}

impl Reader {
    /// Returns the previous report if this line starts a new one.
    pub fn take(&mut self, line: &str) -> Option<Report> {
        // `fio --client` puts `<host>` before the lines that a server sends as text.
        let of_server = line.strip_prefix('<').and_then(|rest| Some(rest.split_once("> ")?.1));
        let line = of_server.unwrap_or(line);
        let is_greeting = line.starts_with("hostname=") && line.contains(", fio=");
        let (section, workers) = (section(line), starting(line));
        if is_greeting || section.is_some() || workers.is_some() {
            let ended = self.finish();
            // A run that was killed, or that printed only JSON, has a head and no report.
            let has_started = self.head.workers.is_some() && !self.head.has_hosts;
            if has_started || self.head.pids.is_some() {
                self.head = Head::default();
            }
            self.head.add(section, workers, is_greeting || of_server.is_some());
            return ended;
        }
        if let Some(block) = Block::of_title(line) {
            let ended =
                if self.totals.is_empty() || self.head.has_hosts { None } else { self.finish() };
            self.place = if block.job.name == ALL_CLIENTS { Place::Elsewhere } else { Place::Job };
            self.blocks.extend((block.job.name != ALL_CLIENTS).then_some(block));
            return ended;
        }
        if let Some(group) =
            line.strip_prefix(STATUS).and_then(|rest| field(rest, "")?.parse().ok())
        {
            let is_new = !self.totals.contains_key(&group) || self.head.has_hosts;
            let ended = if is_new { None } else { self.finish() };
            self.totals.insert(group, Block::default());
            self.place = Place::Total(group);
            return ended;
        }
        match (self.place, disk(line)) {
            (Place::Total(_), Some(disk)) => self.disks.push(disk),
            (Place::Total(group), _) if line.starts_with(['R', 'W', 'M']) => {
                self.totals.entry(group).or_default().take(line);
            }
            (Place::Job, _) => self.blocks.last_mut()?.take(line),
            _ => {}
        }
        None
    }

    /// The jobs that it holds so far.
    pub fn held(&self) -> usize {
        (self.blocks.len().max(self.totals.len()))
            .max(self.head.sections.len())
            .max(self.disks.len())
    }

    pub fn finish(&mut self) -> Option<Report> {
        let Self { head, blocks, totals, disks, .. } = std::mem::take(self);
        self.head = head;
        if blocks.is_empty() && totals.is_empty() {
            return None;
        }
        let pids: BTreeSet<_> = blocks.iter().map(|block| block.pid.clone()).collect();
        // Another run, which was pasted without its head.
        if self.head.pids.as_ref().is_some_and(|earlier| earlier.is_disjoint(&pids)) {
            self.head = Head::default();
        }
        let is_repeated = self.head.pids.replace(pids).is_some();
        Some(Report {
            format: Format::Normal,
            error: self.head.lacks_a_part(&blocks, &totals).then(|| CUT_OFF.into()),
            jobs: if blocks.is_empty() {
                self.head.of_totals(totals)
            } else {
                self.head.jobs(blocks)
            },
            disks: Disks::total(&disks),
            follows_interim_reports: is_repeated,
            ..Report::default()
        })
    }
}

impl Head {
    fn add(&mut self, section: Option<Section>, workers: Option<u64>, is_remote: bool) {
        self.has_hosts |= is_remote;
        if let Some(workers) = workers {
            self.workers = Some(self.workers.unwrap_or_default().saturating_add(workers));
        }
        if let Some((key, settings)) = section {
            self.sections.entry(key).or_insert_with(|| settings.clone()).keep_shared(&settings);
        }
    }

    fn lacks_a_part(&self, blocks: &[Block], totals: &BTreeMap<u64, Block>) -> bool {
        let groups = blocks.iter().into_group_map_by(|block| block.job.group);
        let workers: f64 = blocks.iter().filter_map(|block| Some(block.job.workers? as f64)).sum();
        let has_all_workers = self.workers.is_none_or(|started| started as f64 == workers);
        let lacks_workers = |(group, blocks): (&u64, &Vec<&Block>)| match totals.get(group) {
            Some(total) if !self.has_hosts => !adds_up(blocks, total),
            _ => !has_all_workers || blocks.iter().any(|block| !block.is_whole),
        };
        // A job that moved nothing prints nothing, so the count tells only where no total does.
        groups.iter().any(lacks_workers) && !blocks.iter().any(|block| block.job.error.is_some())
    }

    fn jobs(&self, blocks: Vec<Block>) -> Vec<Job> {
        let key = |job: &Job| (job.group, job.name.clone());
        let printed: BTreeSet<_> = blocks.iter().map(|block| key(&block.job)).collect();
        // With `group_reporting`, a group's first section stands for them all.
        let unprinted = self.sections.iter().filter(|(key, _)| !printed.contains(key));
        let mut others = BTreeMap::new();
        for ((group, _), settings) in unprinted {
            others.entry(*group).or_insert_with(|| settings.clone()).keep_shared(settings);
        }
        let finish = |block: Block| {
            let mut settings = self.sections.get(&key(&block.job)).cloned().unwrap_or_default();
            let others = others.get(&block.job.group).filter(|_| block.job.workers > Some(1));
            others.inspect(|others| settings.keep_shared(others));
            Job { is_merged: others.is_some(), ..block.finish(settings) }
        };
        blocks.into_iter().map(finish).collect()
    }

    /// For a paste that has only the `Run status` lines.
    fn of_totals(&self, totals: BTreeMap<u64, Block>) -> Vec<Job> {
        let job = |(group, total): (u64, Block)| {
            let own = self.sections.range((group, String::new())..);
            let own = own.take_while(|((other, _), _)| *other == group);
            let settings = Settings::common(own.clone().map(|(_, settings)| settings));
            Job { group, is_merged: own.count() != 1, ..total.finish(settings) }
        };
        totals.into_iter().map(job).collect()
    }
}

/// Whether the jobs have the bytes that fio gives for their group.
fn adds_up(blocks: &[&Block], total: &Block) -> bool {
    (0..2).all(|way| {
        let stated = |block: &Block| Some(Amount::best_of(&block.bytes[way])?.value);
        let own: f64 = blocks.iter().filter_map(|block| stated(block)).sum();
        match stated(total) {
            Some(all) => (own - all).abs() <= all / 100.0 + total.bytes[way][0].step,
            None => blocks.iter().all(|block| block.is_whole),
        }
    })
}

type Section = ((u64, String), Settings);

/// Takes a line such as `seq: (g=0): rw=read, bs=(R) 4096B-4096B, ..., ioengine=sync, iodepth=1`.
fn section(line: &str) -> Option<Section> {
    let (name, rest) = line.rsplit_once(": (g=")?;
    let mut settings = Settings::default();
    settings.take_rw(field(rest, "rw=")?);
    field(rest, "ioengine=").inspect(|engine| settings.take_engine(engine));
    settings.depth = field(rest, "iodepth=").and_then(|depth| depth.parse().ok());
    let size = |range: Option<&str>, base| {
        let (least, most) = range?.split_once('-')?;
        Amount::parse(least, base).filter(|_| least == most)?.block_size()
    };
    // fio 2 has `bs=4K-4K/4K-4K/4K-4K`.
    let mut old = field(rest, "bs=").unwrap_or_default().split('/');
    let mut sizes =
        ["(R) ", "(W) "].map(|key| size(field(rest, key), 1e3).or(size(old.next(), 1024.0)));
    if rest.contains("bs_is_seq_rand") && sizes[0] != sizes[1] {
        sizes = [None; 2];
    }
    settings.take_block_sizes(sizes);
    Some(((field(rest, "")?.parse().ok()?, excerpt(name)), settings))
}

/// Takes a line such as `Starting 2 threads and 1 process`.
fn starting(line: &str) -> Option<u64> {
    let counts = line.strip_prefix("Starting ")?.split(" and ").map(|part| {
        let (count, kind) = part.split_once(' ')?;
        let is_worker = ["thread", "threads", "process", "processes"].contains(&kind);
        count.parse::<u32>().ok().filter(|_| is_worker).map(u64::from)
    });
    counts.sum()
}

/// Takes a line such as `md0: ios=8/0, sectors=64/0, merge=0/0, ..., aggrios=4/0, ...`.
fn disk(line: &str) -> Option<Disks> {
    let both = |key| {
        let (read, write) = field(line, key)?.split_once('/')?;
        Some([number(read)?, number(write)?])
    };
    let is_stacked = line.contains("aggrios=");
    Some(Disks::new(both(": ios=")?, both(" merge=")?, both(" sectors="), is_stacked))
}
