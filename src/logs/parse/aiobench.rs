//! Our own logs, as `docs/log-format.md` describes them.

use std::borrow::Cow;
use std::collections::HashMap;

use itertools::Itertools;

use super::background::Background;
use super::{excerpt, failed, figure_in, lines, split_at_byte};
use crate::logs::write::{FORMAT_VERSION, FRESH_PREFIX, LAST_LINE};
use crate::model::axis::AXES;
use crate::model::axis::Axis;
use crate::model::engine::Engine;
use crate::model::fact::Fact;
use crate::model::measurement::Membership;
use crate::model::metric::Metric;
use crate::model::op::Direction;
use crate::model::point::Pages;
use crate::model::row::{Dir, Row};
use crate::model::size::Size;
use crate::model::text::unescape;
use crate::model::value::Value;
use crate::model::warning::Warning;

const UNKNOWN: &str = "unknown";

const TOOL: &str = "aiobench";
const CUT_OFF: &str = "the log is cut off: it lacks its last line, \"end = complete\"";

/// Takes one log, from its first line on.
pub fn parse(log: &str) -> Row {
    let first_line = log.split_once('\n').and_then(|(line, _)| line.split_once('='));
    let is_known = |version: u32| (1..=FORMAT_VERSION).contains(&version);
    let mut row = match first_line.map(|(_, version)| version.trim()) {
        Some(version) if version.parse().is_ok_and(is_known) => {
            let mut reader = Reader::default();
            let outcome = reader.read(log);
            let mut row = reader.finish(outcome);
            if row.dirs.len() > 1 {
                tell_drives_apart(&mut row.dirs, log);
            }
            row
        }
        Some(version) => failed(format!(
            "the log has format {:?} and this aiobench reads up to {FORMAT_VERSION}; upgrade it",
            excerpt(version)
        )),
        None => failed(CUT_OFF),
    };
    *row.fact_mut(Fact::Tool) = TOOL.into();
    row
}

pub fn wrote(row: &Row) -> bool {
    row.fact(Fact::Tool).as_text() == Some(TOOL)
}

pub fn is_cut_off(row: &Row) -> bool {
    row.error.as_deref() == Some(CUT_OFF)
}

fn tell_drives_apart(dirs: &mut [Dir], log: &str) {
    let about_drives = lines(log).map(str::trim).filter(|line| line.starts_with('d'));
    let said: HashMap<_, _> = about_drives.filter_map(key_and_value).collect();
    let get = |key: String| said.get(&*key).copied().filter(|value| *value != UNKNOWN);
    let numbers: HashMap<_, _> =
        (1..).map_while(|number| Some((get(format!("drive.{number}.name"))?, number))).collect();
    let names_of = |dir| get(format!("dir.{dir}.drives")).unwrap_or_default().split_whitespace();
    let users = (1..=dirs.len()).flat_map(names_of).counts();
    for (number, dir) in (1..).zip(dirs) {
        let names = names_of(number);
        dir.shares_a_drive = names.clone().any(|name| users[name] > 1);
        let own = |key| {
            let each =
                names.clone().filter_map(|it| get(format!("drive.{}.{key}", numbers.get(it)?)));
            Some(each.unique().map(unescape).join("; ")).filter(|all| !all.is_empty())
        };
        dir.drive = Some(Box::new([own("model"), own("firmware")]));
    }
}

fn key_and_value(line: &str) -> Option<(&str, &str)> {
    let mut signs = memchr::memchr_iter(b'=', line.as_bytes());
    let sign = signs.find(|at| line[..*at].ends_with(' '))?;
    let value = &line[sign + 1..];
    Some((&line[..sign - 1], value.strip_prefix(' ').unwrap_or(value)))
}

#[derive(Default)]
struct Reader {
    row: Row,
    engine_used: Option<Engine>,
    pages_used: Option<Pages>,
    is_file_size_chosen: Option<bool>,
    background: Background,
    /// Takes the lines of a leader that was measured afresh.
    fresh: Option<Box<Reader>>,
}

impl Reader {
    fn read(&mut self, log: &str) -> Result<(), String> {
        // A crash leaves zeros in place of the blocks that never reached the disk.
        if memchr::memchr(0, log.as_bytes()).is_some() {
            return Err("the log is damaged: zero bytes stand in place of a part of it".into());
        }
        let has_escapes = memchr::memchr(b'\\', log.as_bytes()).is_some();
        let plain = |text| if has_escapes { unescape(text) } else { Cow::Borrowed(text) };
        for line in lines(log).skip(1).map(str::trim_ascii_start) {
            if line == LAST_LINE {
                return Ok(());
            }
            // A last line without its line break may have lost digits.
            let Some(line) = line.strip_suffix('\n') else { continue };
            if let Some(pass) = line.strip_prefix("pass = ") {
                self.background.take_pass(pass);
            } else {
                let (reader, own) = match line.strip_prefix(FRESH_PREFIX) {
                    Some(own) => (&mut **self.fresh.get_or_insert_default(), own),
                    None => (&mut *self, line),
                };
                key_and_value(own)
                    .and_then(|(key, value)| reader.take(&plain(key), &plain(value)))
                    .ok_or_else(|| format!("the log has a damaged line: {}", excerpt(line)))?;
            }
        }
        Err(CUT_OFF.into())
    }

    /// `None` for a value that cannot be right. Unknown keys pass: later releases may add some.
    fn take(&mut self, key: &str, value: &str) -> Option<()> {
        let row = &mut self.row;
        // Spaces at the end are an editor's, except in the user's own text.
        let (verbatim, value) = (value, value.trim_matches([' ', '\t']));
        self.background.take(key.trim_ascii_end(), value);
        match (key.trim_ascii_end(), split_at_byte(key, b'.')) {
            ("error", _) => row.error = Some(verbatim.to_owned()),
            ("warning", _) => row.warnings.push(remark(value)?),
            ("fallback", _) => row.fallbacks.push(remark(value)?),
            ("engine_used", _) => self.engine_used = Some(value.parse().ok()?),
            ("pages_used", _) => self.pages_used = Some(value.parse().ok()?),
            ("file_size_chosen", _) => self.is_file_size_chosen = Some(value.parse().ok()?),
            ("planned_logs", _) => row.planned_logs = Some(value.parse().ok()?),
            (_, Some(("drive", key))) if key.ends_with(".request_size") => {
                let (largest, own) = (row.fact_mut(Fact::DriveRequestSize), value.parse().ok());
                if own.map(|Size(bytes)| bytes as f64) > largest.as_number() {
                    *largest = own.into();
                }
            }
            (_, Some(("label", key))) => row.label(key, verbatim),
            (_, Some(("dir", key))) => take_dir(&mut row.dirs, key, value)?,
            (_, Some(("cluster", key))) => {
                take_membership(row.membership.get_or_insert_default(), key, value)?
            }
            _ if value == UNKNOWN => {}
            _ => take_declared(row, key.trim_ascii_end(), value)?,
        }
        Some(())
    }

    fn finish(self, outcome: Result<(), String>) -> Row {
        let mut row = self.row;
        self.background.add_to(&mut row);
        if outcome.is_ok() {
            // A log from before an axis existed was measured at that axis's default.
            assume_unnamed_defaults(&mut row);
        }
        *row.setting_mut(Axis::Engine) =
            self.engine_used.filter(|used| *used != Engine::Auto).into();
        *row.setting_mut(Axis::Pages) = self.pages_used.into();
        // Where a log does not say, only a file larger than its tensor shows a choice.
        let is_larger = row.fact(Fact::FileSize).as_number() > row.fact(Fact::Size).as_number();
        row.is_file_size_chosen = self.is_file_size_chosen.unwrap_or(is_larger);
        row.dirs.shrink_to_fit();
        if row.fact(Fact::Loader).is_known() {
            scale_to_one_load(&mut row);
        }
        let is_file_size_chosen = row.is_file_size_chosen;
        row.fresh = self.fresh.map(|fresh| Box::new(Row { is_file_size_chosen, ..fresh.row }));
        let has_speed = !row.directions().is_empty()
            && row.directions().iter().all(|way| row.speed(*way).is_some());
        match outcome.err().or(row.error.take()) {
            Some(cause) => row.fail(cause),
            None if !has_speed => {
                row.fail("the log has neither a speed nor an error, so lines are missing from it")
            }
            None => {}
        }
        row
    }
}

/// Each pass of `load` is the whole model, and its users ask how long one takes.
fn scale_to_one_load(row: &mut Row) {
    let Value::Count(loads @ 1..) = *row.fact(Fact::Passes) else { return };
    for fact in [Fact::Bytes, Fact::Seconds, Fact::CpuSeconds] {
        match row.fact_mut(fact) {
            Value::Count(total) => *total /= loads,
            Value::Real(total) => *total /= loads as f64,
            _ => {}
        }
    }
}

fn assume_unnamed_defaults(row: &mut Row) {
    for (axis, value) in AXES.into_iter().zip(&mut row.settings) {
        if axis.is_optional() && *value == Value::Unknown {
            *value = axis.default_value();
        }
    }
}

fn take_declared(row: &mut Row, key: &str, value: &str) -> Option<()> {
    if let Some(axis) = Axis::named(key) {
        *row.setting_mut(axis) = axis.parse(value).ok()?;
    } else if let Some(fact) = Fact::named(key) {
        *row.fact_mut(fact) = (fact.parse)(value)?;
    } else if let Some((direction, name)) = directed(key)
        && let Some(metric) = Metric::named(name)
    {
        row.figures.set(direction, metric, figure_in(metric.unit, value)?);
    }
    Some(())
}

fn take_membership(member: &mut Membership, key: &str, value: &str) -> Option<()> {
    match key {
        "run" => member.run = value.to_owned(),
        "rank" => member.rank = value.parse().ok()?,
        "point" => member.point = value.parse().ok()?,
        "ranks" => member.ranks = value.parse().ok()?,
        "span_seconds" if value != UNKNOWN => {
            member.span_seconds =
                Some(value.parse().ok().filter(|span: &f64| span.is_finite() && *span > 0.0)?)
        }
        _ => {}
    }
    Some(())
}

/// Takes a key such as `2.device`. The folders are numbered from 1, without gaps.
fn take_dir(dirs: &mut Vec<Dir>, key: &str, value: &str) -> Option<()> {
    let (number, field) = split_at_byte(key, b'.')?;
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
        ("drives", _) if value != UNKNOWN => dir.drives = value.split(' ').count() as u32,
        (_, Some((direction, "speed"))) => {
            let speed = figure_in("GiB/s", value)?;
            dir.speeds[direction as usize] = speed.is_finite().then_some(speed);
        }
        (_, Some((direction, "margin"))) if value != UNKNOWN => {
            dir.margins[direction as usize] = Some(figure_in("%", value)?)
        }
        _ => {}
    }
    Some(())
}

/// Splits a key such as `read_iops`.
fn directed(key: &str) -> Option<(Direction, &str)> {
    let (word, name) = split_at_byte(key, b'_')?;
    Some((Direction::BOTH.into_iter().find(|direction| direction.word() == word)?, name))
}

fn remark(text: &str) -> Option<Warning> {
    let (code, message) = text.split_once(':')?;
    Some(Warning::new(code.to_owned(), message.trim_start()))
}
