//! Which options held for each entry of fio's JSON. fio often lists them wrongly:
//!
//! - All `[global]` sections appear as one, and of several job files only the last one's.
//! - With `group_reporting`, an entry has its first job's name and its last job's options.
//! - Up to 3.38, an option without a value is left out, as `group_reporting` mostly is.
//! - With `--client`, the entries after one that sums several workers have no options.
//!
//! So a setting counts only if all candidate option sets that fit the figures agree on it.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::job::{Job, Start};
use super::options::Options;
use super::settings::{Route, Settings};
use super::tree::Node;
use crate::model::op::Direction;

/// Jobs that fio releases together start within so many seconds of each other.
const START_JITTER: f64 = 0.25;
const IN_TURN: &str = "fio added up jobs that did not run at the same time, so its speed is too \
                       high; leave out group_reporting, or separate the jobs with stonewall";

pub struct Host<'a> {
    /// Each set of global options that may have held. `None` where the report lists none.
    pub globals: Option<&'a [Options<'a>]>,
    /// False where those of several hosts are in one list.
    pub has_own_globals: bool,
    pub is_remote: bool,
    /// In Unix seconds.
    pub printed: Option<f64>,
}

pub struct Entry<'a> {
    node: Node<'a>,
    own: Option<Options<'a>>,
    /// Whether options without a value are listed.
    shows_switches: bool,
    job: Job,
    /// Each set of options that may have held.
    candidates: Vec<Options<'a>>,
    /// Whether an option that they lack was at fio's default.
    has_all_options: bool,
}

impl Host<'_> {
    pub fn jobs<'a>(&'a self, mut entries: Vec<Entry<'a>>) -> Vec<Job> {
        let sizes = entries.iter().counts_by(|entry| entry.job.group);
        let last = entries.last().map(|entry| (entry.job.group, entry.job.name.clone()));
        let last_file = self.start_of_last_job_file(&entries);
        let mut has_lost_options = false;
        for (place, entry) in entries.iter_mut().enumerate() {
            let is_last = last.as_ref().map(|(group, name)| (*group, name))
                == Some((entry.job.group, &entry.job.name));
            if !(has_lost_options && entry.own.is_none()) {
                let globals = if place < last_file { Some(&[][..]) } else { self.globals };
                entry.read(globals, is_last && self.has_own_globals);
            }
            entry.resolve(sizes[&entry.job.group] == 1);
            has_lost_options |= self.is_remote && entry.job.workers != Some(1);
        }
        if let [only] = &mut entries[..]
            && (only.job.is_merged && !self.is_remote)
            && self.printed.is_some_and(|printed| only.ended_long_before(printed))
        {
            only.job.error.get_or_insert_with(|| IN_TURN.into());
        }
        take_starts(&mut entries);
        entries.into_iter().map(|entry| entry.job).collect()
    }

    /// A group that begins with no option to say so begins a job file.
    fn start_of_last_job_file(&self, entries: &[Entry]) -> usize {
        let splits = |options: &Options| options.is_on("stonewall") || options.is_on("new_group");
        if self.is_remote || self.globals.unwrap_or_default().iter().any(splits) {
            return 0;
        }
        let last_global = self.globals.and_then(<[_]>::last).cloned().unwrap_or_default();
        let starts_file = |pair: &[Entry]| {
            let own = pair[1].own.clone().unwrap_or_default();
            pair[0].job.group != pair[1].job.group
                && (pair[1].shows_switches || pair[1].own.is_none())
                && !splits(&own)
                && !pair[1].sums_sections(&own.over(&last_global))
        };
        entries.windows(2).rposition(starts_file).map_or(0, |place| place + 1)
    }
}

impl<'a> Entry<'a> {
    pub fn new(node: Node<'a>, job: Job, version: &str) -> Self {
        let listed = node.get("job options");
        let own = listed.is_object().then(|| Options::of(listed.texts()));
        let numbers = version.split(['-', '.']).filter_map(|number| number.parse::<u32>().ok());
        let shows_switches = numbers.ge([3, 39]);
        Self { node, own, shows_switches, job, candidates: Vec::new(), has_all_options: false }
    }

    /// The last job came after every `[global]` section.
    fn read(&mut self, globals: Option<&[Options<'a>]>, is_last: bool) {
        let own = self.own.clone().unwrap_or_default();
        match globals {
            Some([.., last]) if is_last => self.candidates.push(own.over(last)),
            Some(globals) => {
                let all = globals.iter().map(|global| own.over(global));
                self.candidates = all.filter(|all| self.may_have_run(all)).collect();
            }
            // Old versions list no options at all.
            None => self.candidates.extend(self.own.clone()),
        }
        self.has_all_options = !self.candidates.is_empty();
        if self.candidates.is_empty() {
            self.candidates.push(own);
        }
    }

    fn may_have_run(&self, options: &Options) -> bool {
        let settings = options.settings(true);
        self.had_depth(&settings) && (self.had_block_size(&settings) || self.sums_sections(options))
    }

    /// `latency_depth` is the last job's `iodepth`, unless fio was told to search for one.
    fn had_depth(&self, settings: &Settings) -> bool {
        let searched = self.node.get("latency_target").number().is_some_and(|time| time > 0.0);
        let ran = self.node.get("latency_depth").integer::<u64>().filter(|_| !searched);
        // Older versions round io_uring's depth up.
        (ran.zip(settings.depth.map(u64::from)))
            .is_none_or(|(ran, asked)| [asked, asked.next_power_of_two()].contains(&ran))
    }

    fn had_block_size(&self, settings: &Settings) -> bool {
        let fits = |direction: &Direction| {
            let count = |key| self.node.get(direction.word()).get(key).number();
            let bytes = self.job.traffic[*direction as usize].as_ref()?.bytes as f64;
            let missing = (bytes / settings.block_size?.0 as f64 - count("total_ios")?).abs();
            // Requests in flight at the end of a ramp or at a report are counted in only one.
            let in_flight = f64::from(settings.depth.unwrap_or(1)) * self.busy_workers().ceil();
            Some(missing <= in_flight.min(count("total_ios")? / 2.0) + count("short_ios")?)
        };
        let asked = settings.op.map_or(&Direction::BOTH[..], |way| {
            std::slice::from_ref(&Direction::BOTH[way as usize])
        });
        asked.iter().filter_map(fits).all(|fits| fits)
    }

    /// The mean number of workers that ran. `job_runtime` is the sum of their times.
    fn busy_workers(&self) -> f64 {
        let busy = self.node.get("job_runtime").number().unwrap_or_default() / 1e3;
        (busy / self.job.seconds().max(1e-3)).max(1.0)
    }

    fn may_be_a_sum(&self, options: &Options) -> bool {
        let is_hidden = !self.shows_switches && options.get("group_reporting").is_none();
        options.is_on("group_reporting") || is_hidden
    }

    /// Whether the entry holds more than the job whose options it lists.
    fn sums_sections(&self, options: &Options) -> bool {
        let settings = options.settings(true);
        // A job that verifies reads after it has written.
        let phases = if settings.verifies { 2.0 } else { 1.0 };
        let most = options.count("numjobs").map_or(f64::INFINITY, f64::from) * phases;
        let own = |key| self.own.as_ref()?.get(key);
        self.may_be_a_sum(options)
            // fio cuts a long name short.
            && (own("name").is_some_and(|name| name != self.job.name && name.len() < 127)
                || own("wait_for") == Some(&self.job.name)
                || self.busy_workers() > most * 1.1 + 0.005 / self.job.seconds())
    }

    fn resolve(&mut self, is_alone_in_group: bool) {
        let each: Vec<_> =
            self.candidates.iter().map(|options| options.settings(self.has_all_options)).collect();
        let mut settings = Settings::common(&each);
        if settings.route == Route::Buffered && each.iter().any(|one| one.route == Route::Direct) {
            settings.route = Route::DirectOrBuffered;
        }
        let numjobs = self.agreed(|options| options.count("numjobs")).flatten();
        let is_listed = |options: &Options| options.get("numjobs").is_some();
        let is_known = self.has_all_options || self.candidates.iter().any(is_listed);
        let is_merged = |options: &Options| {
            let may_be = self.may_be_a_sum(options) || !self.has_all_options;
            self.sums_sections(options) || (may_be && !self.had_block_size(&settings))
        };
        self.job.is_merged = is_alone_in_group && self.candidates.first().is_some_and(is_merged);
        self.job.workers = match is_alone_in_group {
            true => numjobs.filter(|_| is_known && !self.job.is_merged).map(u64::from),
            false => Some(1),
        };
        let is_staggered = |options: &Options| match self.job.is_merged {
            true => self.own.as_ref().is_some_and(waits) || options.delay().is_none(),
            false => self.job.workers > Some(1) && options.delay().is_none(),
        };
        if self.candidates.iter().any(is_staggered) {
            self.job.error.get_or_insert_with(|| IN_TURN.into());
        }
        self.job.settings = if self.job.is_merged { self.of_all(settings) } else { settings };
    }

    /// What holds for all the merged jobs, given the settings of the last. They are taken to
    /// share the global options if the last one changes none, and the figures fit.
    fn of_all(&self, last: Settings) -> Settings {
        let had_block_size = self.had_block_size(&last);
        let is_changed = self.own.as_ref().is_some_and(Options::shapes_the_workload);
        if (had_block_size && self.has_all_options && !is_changed) && self.mostly_had_depth(&last) {
            return last;
        }
        Settings {
            block_size: last.block_size.filter(|_| had_block_size),
            route: last.route.max(Route::Unknown),
            ..Settings::default()
        }
    }

    /// By fio's histogram, whose bars are powers of two. It lacks the first requests of a run.
    fn mostly_had_depth(&self, settings: &Settings) -> bool {
        let bar = match settings.depth {
            Some(64..) => ">=64".to_owned(),
            depth => (1u32 << depth.unwrap_or(1).ilog2()).to_string(),
        };
        self.node.get("iodepth_level").get(&bar).number().is_some_and(|percent| percent >= 90.0)
    }

    fn agreed<T: PartialEq>(&self, of: impl Fn(&Options<'a>) -> T) -> Option<T> {
        self.candidates.iter().map(of).all_equal_value().ok()
    }

    /// In Unix seconds, from 3.36 on.
    fn began(&self) -> Option<f64> {
        Some(self.node.get("job_start").number().filter(|time| *time > 0.0)? / 1e3)
    }

    fn ended_long_before(&self, printed: f64) -> bool {
        let all_phases: f64 = self.job.traffic.iter().flatten().map(|way| way.seconds).sum();
        // `job_start_clock_id` may name a clock that does not count from 1970.
        let took = self.began().filter(|began| *began > 1e9).map(|began| printed - began);
        took.is_some_and(|took| took > 1.5 * all_phases + 1.0)
    }
}

fn waits(options: &Options) -> bool {
    options.get("wait_for").is_some() || options.is_on("startdelay")
}

/// By the clock where that shows a delay, else by the options.
fn take_starts(entries: &mut [Entry]) {
    // A section starts with its first worker, unless each worker has a random delay.
    let (mut groups, mut sections) = (BTreeMap::new(), BTreeMap::new());
    for entry in &*entries {
        let earliest =
            |first: &mut f64, time: Option<f64>| *first = first.min(time.unwrap_or(*first));
        let [began, delay] = groups.entry(entry.job.group).or_insert([f64::INFINITY; 2]);
        earliest(began, entry.began());
        earliest(delay, entry.agreed(Options::delay).flatten());
        let section = (entry.job.group, entry.job.name.clone());
        earliest(sections.entry(section).or_insert(f64::INFINITY), entry.began());
    }
    for entry in entries {
        let [first_began, least_delay] = groups[&entry.job.group];
        let asked = entry.agreed(Options::delay).flatten().map(|delay| delay - least_delay);
        let section = sections[&(entry.job.group, entry.job.name.clone())];
        let began = entry.began().map(|own| if asked.is_some() { section } else { own });
        let seen = began.map(|began| began - first_began);
        let after = entry.agreed(|options| options.get("wait_for")).flatten().map(str::to_owned);
        entry.job.start = match seen.filter(|seen| *seen > START_JITTER).or(asked).or(seen) {
            Some(delay) => Start::Known { after, delay },
            None if entry.candidates.is_empty() => Start::Known { after, delay: 0.0 },
            None => Start::Unknown,
        };
    }
}
