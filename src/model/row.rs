//! What any log yields: settings that may be unknown, and figures or the reason for having none.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use super::axis::AXES;
use super::axis::Axis;
use super::fact::{FACTS, Fact, Role};
use super::flaw::{Flaw, disturbance};
use super::measurement::Membership;
use super::metric::{METRICS, Metric};
use super::op::{Direction, Op};
use super::point::Point;
use super::sparse::Sparse;
use super::value::Value;
use super::warning::Warning;

/// The version of the JSON that holds rows.
pub const SCHEMA: u32 = 1;
/// A few requests merge in any order of blocks. Larger by this much, the IOPS are not the drive's.
const MERGED_RATIO: f64 = 1.1;
/// The axes of which less may run than was asked for, and the facts that say how much did.
const EFFECTIVE: [(Axis, Fact); 3] = [
    (Axis::Threads, Fact::EffectiveThreads),
    (Axis::QueueDepth, Fact::EffectiveDepth),
    (Axis::BlockSize, Fact::EffectiveBlockSize),
];

/// A report holds every row at once, so a row stays small and leaves out the single passes.
#[derive(Clone, Debug, Default)]
pub struct Row {
    pub file: Option<PathBuf>,
    /// In the order of [`AXES`]. `engine` and `pages` are the ones really used.
    pub settings: [Value; AXES.len()],
    /// See [`Row::fact`]. Another tool's log has few of them.
    pub facts: Sparse<Value>,
    /// Whether the user gave `--file-size`.
    pub is_file_size_chosen: bool,
    /// Whether it is from the JSON of a report, which lacks serial numbers and some mount options.
    pub is_read_back: bool,
    /// How many logs its command set out to write.
    pub planned_logs: Option<u32>,
    pub figures: Figures,
    /// Of a sweep's leader: only the results of measuring it afresh. See [`Row::afresh`].
    pub fresh: Option<Box<Row>>,
    pub dirs: Vec<Dir>,
    /// Sorted by key. A bare word from a file's name has an empty value.
    pub labels: Vec<(String, String)>,
    /// Separated by spaces. Shared, as is the origin, since all the logs of a run say the same.
    pub features: Option<Arc<String>>,
    pub origin: Option<Arc<Origin>>,
    /// Only for a point that ran by the clock.
    pub timeline: Option<Box<Timeline>>,
    pub membership: Option<Box<Membership>>,
    pub fallbacks: Vec<Warning>,
    pub warnings: Vec<Warning>,
    /// Set by [`Row::fail`].
    pub error: Option<String>,
}

/// What a log of ours says about its machine and method, by [`ORIGIN_KEYS`].
pub type Origin = [String; ORIGIN_KEYS.len()];

/// Each as the log has it after `dir.N.` or `drive.N.`, and its name for people.
pub const ORIGIN_KEYS: [(&str, &str); 12] = [
    ("version", "aiobench version"),
    ("kernel", "kernel"),
    ("cpus", "CPUs"),
    ("numa_node", "NUMA node"),
    ("mount_options", "mount options"),
    ("model", "drive model"),
    ("serial", "drive serial"),
    ("firmware", "firmware"),
    ("loops", "loops"),
    ("warmup", "warmup"),
    ("steady", "steady"),
    ("command", "command"),
];
/// How many of those are about the machine.
pub const MACHINE_KEYS: usize = 8;

/// Seconds since the first timed pass, and the figure then.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    /// GiB/s, of both directions together.
    pub speeds: Vec<[f32; 2]>,
    pub temperatures: Vec<[f32; 2]>,
}

/// A folder that was under test.
#[derive(Clone, Debug, Default)]
pub struct Dir {
    pub path: Option<String>,
    pub device: Option<String>,
    pub file_system: Option<String>,
    /// How many it lies on; 0 is unknown.
    pub drives: u32,
    /// Their model and firmware, where the origin has those of several folders.
    pub drive: Option<Box<[Option<String>; 2]>>,
    /// Whether another folder of its log is known to lie on one of them too.
    pub shares_a_drive: bool,
    /// GiB/s, by direction.
    pub speeds: [Option<f64>; 2],
    /// Percent, by direction.
    pub margins: [Option<f64>; 2],
}

/// Each of [`METRICS`] in each direction.
#[derive(Clone, Debug, Default)]
pub struct Figures(Sparse<f64>);

const _: () = assert!(FACTS.len() <= 64 && 2 * METRICS.len() <= 64, "too many for `Sparse`");

impl Figures {
    pub fn get(&self, direction: Direction, metric: Metric) -> Option<f64> {
        self.0
            .get(2 * metric as usize + direction as usize)
            .copied()
            .filter(|figure| figure.is_finite())
    }

    pub fn set(&mut self, direction: Direction, metric: Metric, figure: f64) {
        *self.0.entry(2 * metric as usize + direction as usize) = figure;
    }
}

impl Row {
    /// With only its settings.
    pub fn of(point: &Point) -> Self {
        Self { settings: AXES.map(|axis| axis.of(point)), ..Self::default() }
    }

    pub fn setting(&self, axis: Axis) -> &Value {
        &self.settings[axis as usize]
    }

    /// Whether it has this axis at another value than the default.
    pub fn departs_in(&self, axis: Axis) -> bool {
        self.setting(axis).is_known() && *self.setting(axis) != axis.default_value()
    }

    pub fn setting_mut(&mut self, axis: Axis) -> &mut Value {
        &mut self.settings[axis as usize]
    }

    pub fn fact(&self, fact: Fact) -> &Value {
        self.facts.get(fact as usize).unwrap_or(&Value::Unknown)
    }

    pub fn fact_mut(&mut self, fact: Fact) -> &mut Value {
        self.facts.entry(fact as usize)
    }

    pub fn known_facts(&self) -> impl Iterator<Item = (Fact, &Value)> {
        FACTS.into_iter().map(|fact| (fact, self.fact(fact))).filter(|(_, it)| it.is_known())
    }

    pub fn figure(&self, direction: Direction, metric: Metric) -> Option<f64> {
        self.figures.get(direction, metric)
    }

    pub fn speed(&self, direction: Direction) -> Option<f64> {
        self.figure(direction, Metric::Speed)
    }

    /// The speed after its last fall, if it had any.
    pub fn lasting_speed(&self, direction: Direction) -> Option<f64> {
        let figure = |metric| self.figure(direction, metric);
        figure(Metric::FallAfter).and(figure(Metric::SteadySpeed)).or(self.speed(direction))
    }

    /// The same point, with the results of measuring it afresh.
    pub fn afresh(&self) -> Option<Self> {
        let Self { figures, dirs, warnings, .. } = *self.fresh.clone()?;
        let mut row = Self { figures, warnings, fresh: None, timeline: None, ..self.clone() };
        for (fact, value) in self.fresh.as_ref()?.known_facts() {
            *row.fact_mut(fact) = value.clone();
        }
        for (dir, own) in row.dirs.iter_mut().zip(dirs) {
            (dir.speeds, dir.margins) = (own.speeds, own.margins);
        }
        Some(row)
    }

    /// What its log says under one of [`ORIGIN_KEYS`].
    pub fn origin_of(&self, key: &str) -> Option<&str> {
        let place = ORIGIN_KEYS.iter().position(|(known, _)| *known == key)?;
        Some(self.origin.as_ref()?[place].as_str()).filter(|said| !said.is_empty())
    }

    /// The model and the firmware under one of its folders.
    pub fn drive_of(&self, dir: usize) -> [Option<String>; 2] {
        let own = self.dirs.get(dir).and_then(|dir| dir.drive.as_deref().cloned());
        own.unwrap_or_else(|| ["model", "firmware"].map(|key| self.origin_of(key).map(Into::into)))
    }

    pub fn dir_paths(&self) -> impl Iterator<Item = &str> {
        self.dirs.iter().filter_map(|dir| dir.path.as_deref())
    }

    /// Such as `read`, or `mixed:read` for one side of a run that went both ways at once.
    pub fn op_facing(&self, direction: Direction) -> Value {
        match self.directions() {
            [_, _] => format!("mixed:{direction}").into(),
            _ => direction.into(),
        }
    }

    /// Those of its operation; none if that is unknown.
    pub fn directions(&self) -> &'static [Direction] {
        let word = self.setting(Axis::Op).as_text();
        word.and_then(|word| word.parse().ok()).map_or(&[], Op::directions)
    }

    /// `None` also for `mixed`.
    pub fn op(&self) -> Option<Direction> {
        self.setting(Axis::Op).as_text()?.parse().ok()
    }

    /// Whether the run moved bytes this way, or was meant to.
    pub fn goes(&self, direction: Direction) -> bool {
        self.directions().contains(&direction) || self.speed(direction).is_some()
    }

    /// Whether `load` or `kv` measured it, whose settings are those of another program.
    pub fn is_of_inference(&self) -> bool {
        let name = self.fact(Fact::Workload).as_text().and_then(|it| it.split(' ').next());
        matches!(name, Some("load" | "kv"))
    }

    pub fn is_failed(&self) -> bool {
        self.error.is_some()
    }

    /// Why none of its figures stands for the drive, if so.
    pub fn flaw(&self) -> Option<Flaw> {
        Some(self.flaw_and_warning()?.0)
    }

    pub fn flaw_and_warning(&self) -> Option<(Flaw, &Warning)> {
        Flaw::among(&self.warnings, self.is_file_size_chosen)
    }

    /// A speed through an unseen cache or a rate limit is one, if named so: that may be all the
    /// storage there is.
    pub fn is_an_answer(&self) -> bool {
        let is_named = |flaw| matches!(flaw, Flaw::UnseenCache | Flaw::LimitCredit);
        !self.is_failed() && self.flaw().is_none_or(is_named)
    }

    /// Whether the drive may be faster than this, since something else held the run up.
    pub fn is_disturbed(&self) -> bool {
        disturbance(&self.warnings).is_some()
    }

    /// Whether the drive got larger requests than were sent.
    pub fn is_merged(&self) -> bool {
        let sent = self.as_run(Axis::BlockSize);
        (self.fact(Fact::DriveRequestSize).as_number().zip(sent.as_number()))
            .is_some_and(|(got, sent)| got > MERGED_RATIO * sent)
    }

    /// The value of this axis that ran, where that is less than was asked for.
    pub fn effective(&self, axis: Axis) -> Option<&Value> {
        let (axis, fact) = EFFECTIVE.iter().find(|(own, _)| *own == axis).copied()?;
        let ran = self.fact(fact);
        (ran.as_number()? < self.setting(axis).as_number()?).then_some(ran)
    }

    /// The value of this axis that ran, whether or not that was asked for.
    pub fn as_run(&self, axis: Axis) -> &Value {
        self.effective(axis).unwrap_or(self.setting(axis))
    }

    pub fn folder(&self) -> Option<&Path> {
        self.file.as_deref()?.parent()
    }

    /// Adds a label, or gives it a new value.
    pub fn label(&mut self, key: &str, value: &str) {
        match self.labels.binary_search_by(|(known, _)| known.as_str().cmp(key)) {
            Ok(place) => self.labels[place].1 = value.to_owned(),
            Err(place) => self.labels.insert(place, (key.to_owned(), value.to_owned())),
        }
    }

    /// Also drops every figure: none from a run that went wrong can be trusted.
    pub fn fail(&mut self, cause: impl Into<String>) {
        self.error = Some(cause.into());
        (self.figures, self.timeline, self.fresh) = Default::default();
        self.dirs.iter_mut().for_each(|dir| (dir.speeds, dir.margins) = Default::default());
        Fact::with_role(Role::Outcome).for_each(|fact| *self.fact_mut(fact) = Value::Unknown);
    }
}

/// Each once, in the order of their first appearance.
pub fn warning_codes<'a>(rows: impl IntoIterator<Item = &'a Row>) -> impl Iterator<Item = &'a str> {
    rows.into_iter().flat_map(|row| &row.warnings).map(|warning| &*warning.code).unique()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_small_enough_to_hold_a_hundred_thousand() {
        assert!(size_of::<Row>() <= 640, "{} bytes", size_of::<Row>());
    }
}
