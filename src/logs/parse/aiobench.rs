//! Our own logs, as `docs/log-format.md` describes them.

use super::{excerpt, figure_in, merge_name, several_runs};
use crate::logs::write::{FORMAT_KEY, FORMAT_VERSION, LAST_LINE};
use crate::model::axis::{AXES, Axis, InName};
use crate::model::fact::{FACTS, Fact};
use crate::model::metric::{METRICS, Metric};
use crate::model::point::{Direction, Engine, Pages};
use crate::model::row::{Dir, Row};
use crate::model::text::unescape;
use crate::model::value::Value;
use crate::model::warning::Warning;

const UNKNOWN: &str = "unknown";

/// The format's version as the first line gives it, if the log is ours.
pub fn version(text: &str) -> Option<&str> {
    let (key, version) = key_and_value(text.lines().next()?)?;
    (key == FORMAT_KEY).then_some(version.trim())
}

pub fn parse(version: &str, text: &str, named: Option<Row>) -> Row {
    if !version.parse().is_ok_and(|version: u32| (1..=FORMAT_VERSION).contains(&version)) {
        let mut row = named.unwrap_or_default();
        row.fail(format!(
            "the log has format {:?} and this aiobench reads up to {FORMAT_VERSION}; upgrade it",
            excerpt(version)
        ));
        return row;
    }
    let mut reader = Reader::default();
    let outcome = reader.read(text);
    reader.finish(outcome, named)
}

fn key_and_value(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(" =")?;
    Some((key, value.strip_prefix(' ').unwrap_or(value)))
}

#[derive(Default)]
struct Reader {
    row: Row,
    engine_used: Option<Engine>,
    pages_used: Option<Pages>,
}

impl Reader {
    fn read(&mut self, text: &str) -> Result<(), String> {
        let first_line = text.lines().next().unwrap_or_default();
        // A last line without its line break may have lost digits.
        let whole = |line: &&str| line.ends_with('\n') || *line == LAST_LINE;
        let mut lines = (text.split_inclusive('\n').skip(1).filter(whole))
            .map(|line| line.trim_end_matches(['\r', '\n']))
            .filter(|line| !line.is_empty());
        while let Some(line) = lines.next() {
            if line == LAST_LINE {
                if lines.any(|line| line.starts_with(FORMAT_KEY)) {
                    self.row.warnings.push(several_runs());
                }
                return Ok(());
            }
            if line.ends_with(first_line) {
                break; // Another log was appended to one that is not whole.
            }
            key_and_value(line)
                .and_then(|(key, value)| self.take(&unescape(key), &unescape(value)))
                .ok_or_else(|| format!("the log has a damaged line: {}", excerpt(line)))?;
        }
        Err(format!("the log is cut off: it lacks its last line, \"{LAST_LINE}\""))
    }

    /// `None` for a value that cannot be right. Unknown keys pass: later releases may add some.
    fn take(&mut self, key: &str, value: &str) -> Option<()> {
        let row = &mut self.row;
        match (key, key.split_once('.')) {
            ("pass", _) => {}
            ("error", _) => row.error = Some(value.to_owned()),
            ("warning", _) => row.warnings.push(remark(value)?),
            ("fallback", _) => row.fallbacks.push(remark(value)?),
            ("features", _) => row.features = Some(if value == "none" { "" } else { value }.into()),
            ("engine_used", _) => self.engine_used = Some(value.parse().ok()?),
            ("pages_used", _) => self.pages_used = Some(value.parse().ok()?),
            (_, Some(("label", key))) => row.label(key, value),
            (_, Some(("dir", key))) => take_dir(&mut row.dirs, key, value)?,
            _ if value == UNKNOWN => {}
            _ => take_declared(row, key, value)?,
        }
        Some(())
    }

    fn finish(self, outcome: Result<(), String>, named: Option<Row>) -> Row {
        let mut row = self.row;
        if let Some(mut named) = named {
            assume_unnamed_defaults(&mut named);
            merge_name(&mut row, named);
        }
        if outcome.is_ok() {
            // A log from before an axis existed was measured at that axis's default.
            assume_unnamed_defaults(&mut row);
        }
        *row.setting_mut("engine") = self.engine_used.filter(|used| *used != Engine::Auto).into();
        *row.setting_mut("pages") = self.pages_used.into();
        row.dirs.shrink_to_fit();
        let has_speed = row.op().is_some_and(|op| row.speed(op).is_some());
        match outcome.err().or(row.error.take()) {
            Some(cause) => row.fail(cause),
            None if !has_speed => row.fail("the log has neither a speed nor an error"),
            None => {}
        }
        row
    }
}

fn assume_unnamed_defaults(row: &mut Row) {
    for (axis, value) in AXES.iter().zip(&mut row.settings) {
        if axis.in_name == InName::UnlessDefault && *value == Value::Unknown {
            *value = axis.default_value();
        }
    }
}

fn take_declared(row: &mut Row, key: &str, value: &str) -> Option<()> {
    if let Some(axis) = Axis::index_of(key) {
        row.settings[axis] = AXES[axis].parse(value).ok()?;
    } else if let Some(fact) = Fact::index_of(key) {
        row.facts[fact] = (FACTS[fact].parse)(value)?;
    } else if let Some((direction, name)) = directed(key)
        && let Some(metric) = Metric::index_of(name)
    {
        row.figures.set(direction, metric, figure_in(METRICS[metric].unit, value)?);
    }
    Some(())
}

/// Takes a key such as `2.device`. The folders are numbered from 1, without gaps.
fn take_dir(dirs: &mut Vec<Dir>, key: &str, value: &str) -> Option<()> {
    let (number, field) = key.split_once('.')?;
    let index = number.parse::<usize>().ok()?.checked_sub(1)?;
    if index == dirs.len() {
        dirs.push(Dir::default());
    }
    let dir = dirs.get_mut(index)?;
    let known = || (value != UNKNOWN).then(|| value.to_owned());
    match (field, directed(field)) {
        ("path", _) => dir.path = Some(value.to_owned()),
        ("device", _) => dir.device = known(),
        ("file_system", _) => dir.file_system = known(),
        (_, Some((direction, "speed"))) => {
            let speed = figure_in("GiB/s", value)?;
            dir.speeds[direction as usize] = speed.is_finite().then_some(speed);
        }
        _ => {}
    }
    Some(())
}

/// Splits a key such as `read_iops`.
fn directed(key: &str) -> Option<(Direction, &str)> {
    let (word, name) = key.split_once('_')?;
    Some((Direction::BOTH.into_iter().find(|direction| direction.word() == word)?, name))
}

fn remark(text: &str) -> Option<Warning> {
    let (code, message) = text.split_once(':')?;
    Some(Warning::new(code.to_owned(), message.trim_start()))
}
