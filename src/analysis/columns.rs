//! The one table of columns that feeds every format, `--where`, `--sort` and `--pivot`.

use std::path::Path;

use itertools::Itertools;

use super::figure::Figure;
use super::line::Line;
use crate::model::axis::AXES;
use crate::model::axis::Axis;
use crate::model::fact::{FACTS, Fact, Role};
use crate::model::metric::Better;
use crate::model::metric::Metric;
use crate::model::op::Direction;
use crate::model::row::{Dir, Row};
use crate::model::value::Value;
use crate::model::warning::Warning;

pub struct Column {
    pub name: String,
    pub kind: Kind,
    cell: Box<dyn for<'a> Fn(&Line<'a>) -> Cell<'a> + Send + Sync>,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Axis(Axis),
    Fact(Fact),
    /// A number that is worked out from all of a line's logs.
    Measured(Better),
    Text,
    List,
}

/// JSON keeps a cell's structure; the other formats flatten it.
pub enum Cell<'a> {
    One(Value),
    Words(Vec<String>),
    Labels(&'a [(String, String)]),
    Remarks(Vec<&'a Warning>),
    Dirs(Line<'a>),
}

type DirField = (&'static str, fn(&Line, usize) -> Value);

pub const DIR_FIELDS: &[DirField] = &[
    ("path", |line, index| dir_text(line, index, |dir| &dir.path)),
    ("device", |line, index| dir_text(line, index, |dir| &dir.device)),
    ("file_system", |line, index| dir_text(line, index, |dir| &dir.file_system)),
    ("read_speed", |line, index| dir_speed(line, index, Direction::Read).into()),
    ("write_speed", |line, index| dir_speed(line, index, Direction::Write).into()),
    ("read_margin", |line, index| dir_margin(line, index, Direction::Read)),
    ("write_margin", |line, index| dir_margin(line, index, Direction::Write)),
];

/// The columns that every line has.
pub fn all() -> Vec<Column> {
    let axes = AXES.into_iter().map(|axis| {
        Column::agreed(axis.name, Kind::Axis(axis), move |row| row.setting(axis).clone())
    });
    let facts = FACTS
        .into_iter()
        .map(|fact| Column::agreed(fact.name, Kind::Fact(fact), move |row| row.fact(fact).clone()));
    let others = [
        Column::list("dirs", |line| Cell::Dirs(*line)),
        Column::agreed("device", Kind::Text, |row| distinct(row, |dir| &dir.device)),
        Column::agreed("file_system", Kind::Text, |row| distinct(row, |dir| &dir.file_system)),
        Column::list("labels", |line| Cell::Labels(&line.first().labels)),
        Column::list("features", features),
        Column::list("fallbacks", |line| remarks(line, |row| &row.fallbacks)),
        Column::plain("file", Kind::Text, |line| path_text(line.first().file.as_deref())),
        Column::plain("error", Kind::Text, errors),
        Column::list("warnings", |line| remarks(line, |row| &row.warnings)),
        Column::agreed("rank", Kind::Text, |row| {
            row.membership.as_ref().map(|member| member.rank).into()
        }),
    ];
    axes.chain(Figure::all().map(Column::of_figure)).chain(facts).chain(others).collect()
}

/// What a line of several logs has besides.
pub fn of_merged_lines(figures: &[Figure]) -> Vec<Column> {
    let repeats = Figure::both(Metric::Speed).map(|speed| {
        let (name, kind) = (format!("{}_repeats", speed.direction), Kind::Measured(Better::Higher));
        Column::plain(name, kind, move |line| (line.count(speed) as u64).into())
    });
    let lower = Kind::Measured(Better::Lower);
    let spreads = figures.iter().map(|&figure| {
        Column::plain(format!("{figure}_spread"), lower, move |line| line.spread(figure).into())
    });
    let failed = Column::plain("failed_logs", lower, |line| {
        (line.logs().filter(|row| row.is_failed()).count() as u64).into()
    });
    let files = Column::list("files", |line| {
        let files = line.logs().filter_map(|row| row.file.as_deref());
        Cell::Words(files.map(|file| file.display().to_string()).collect())
    });
    repeats.into_iter().chain(spreads).chain([failed, files]).collect()
}

impl Column {
    fn list(name: &str, cell: for<'a> fn(&Line<'a>) -> Cell<'a>) -> Self {
        Self { name: name.into(), kind: Kind::List, cell: Box::new(cell) }
    }

    pub fn plain(
        name: impl Into<String>,
        kind: Kind,
        value: impl Fn(&Line) -> Value + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), kind, cell: Box::new(move |line| Cell::One(value(line))) }
    }

    fn agreed(
        name: &str,
        kind: Kind,
        value: impl Fn(&Row) -> Value + Send + Sync + 'static,
    ) -> Self {
        Self::plain(name, kind, move |line| line.common(&value))
    }

    fn of_figure(figure: Figure) -> Self {
        let kind = Kind::Measured(figure.metric.better);
        Self::plain(figure.to_string(), kind, move |line| line.figure(figure).into())
    }

    /// A metric in the first of these directions that a line has.
    pub fn of_metric(metric: Metric, directions: Vec<Direction>) -> Self {
        Self::plain(metric.name, Kind::Measured(metric.better), move |line| {
            directions
                .iter()
                .find_map(|&direction| line.figure(Figure { direction, metric }))
                .into()
        })
    }

    pub fn of_label(key: &str) -> Self {
        let key = key.to_owned();
        Self::plain(format!("label_{key}"), Kind::Text, move |line| {
            let labels = &line.first().labels;
            let place = labels.binary_search_by(|(known, _)| known.cmp(&key));
            place.ok().map(|place| label_value(&labels[place].1)).into()
        })
    }

    /// Whether its value says how a run went, rather than which run it was.
    pub fn is_result(&self) -> bool {
        match self.kind {
            Kind::Fact(fact) => fact.role == Role::Outcome,
            kind => matches!(kind, Kind::Measured(_)),
        }
    }

    pub fn cell<'a>(&self, line: &Line<'a>) -> Cell<'a> {
        (self.cell)(line)
    }

    /// The cell as one value, with spaces between the items of a list.
    pub fn flat(&self, line: &Line) -> Value {
        match self.cell(line) {
            Cell::One(value) => value,
            Cell::Words(words) => spaced(words.into_iter()),
            Cell::Labels(labels) => spaced(labels.iter().map(label_text)),
            Cell::Remarks(remarks) => spaced(remarks.iter().map(|remark| &*remark.code).unique()),
            Cell::Dirs(line) => spaced(line.first().dir_paths()),
        }
    }
}

pub fn label_text((key, value): &(String, String)) -> String {
    if value.is_empty() { key.clone() } else { format!("{key}={value}") }
}

/// A number only where that loses nothing, so that `007` and `1.10` stay as they are.
fn label_value(text: &str) -> Value {
    match text.parse::<f64>() {
        Ok(number) if number.is_finite() && number.to_string() == text => number.into(),
        _ if text.is_empty() => "yes".into(),
        _ => text.to_owned().into(),
    }
}

/// Unknown for no items.
pub fn spaced<T: std::borrow::Borrow<str>>(items: impl Iterator<Item = T>) -> Value {
    let items: Vec<_> = items.collect();
    (!items.is_empty()).then(|| items.join(" ")).into()
}

pub fn path_text(path: Option<&Path>) -> Value {
    path.map(|path| path.to_string_lossy().into_owned()).into()
}

pub fn dir_speed(line: &Line, index: usize, direction: Direction) -> Option<f64> {
    line.median(direction, |row| row.dirs.get(index)?.speeds[direction as usize])
}

/// Only a single log has one: that of repeats is not the median of theirs.
fn dir_margin(line: &Line, index: usize, direction: Direction) -> Value {
    let mut logs = line.going(direction);
    let only = logs.next().filter(|_| logs.next().is_none());
    only.and_then(|row| row.dirs.get(index)?.margins[direction as usize]).into()
}

fn dir_text(line: &Line, index: usize, text: fn(&Dir) -> &Option<String>) -> Value {
    line.common(|row| row.dirs.get(index).and_then(|dir| text(dir).clone()).into())
}

fn distinct(row: &Row, text: fn(&Dir) -> &Option<String>) -> Value {
    spaced(row.dirs.iter().filter_map(|dir| text(dir).as_deref()).unique())
}

fn features<'a>(line: &Line<'a>) -> Cell<'a> {
    match line.common(|row| row.features.as_deref().cloned().into()).as_text() {
        Some(words) => Cell::Words(words.split_whitespace().map(str::to_owned).collect()),
        None => Cell::One(Value::Unknown),
    }
}

fn remarks<'a>(line: &Line<'a>, of_row: fn(&Row) -> &[Warning]) -> Cell<'a> {
    Cell::Remarks(line.logs().flat_map(of_row).unique().collect())
}

fn errors(line: &Line) -> Value {
    let causes: Vec<_> = line.logs().filter_map(|row| row.error.as_deref()).unique().collect();
    (!causes.is_empty()).then(|| causes.join("; ")).into()
}
