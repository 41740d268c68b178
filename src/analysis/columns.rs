//! The one table of columns that feeds every format, and every flag that names a column.

use std::path::Path;

use itertools::Itertools;

use super::figure::Figure;
use super::line::Line;
use crate::model::axis::{AXES, Axis};
use crate::model::fact::{FACTS, Fact, Role};
use crate::model::metric::{Better, Metric};
use crate::model::op::Direction;
use crate::model::row::{Dir, Row};
use crate::model::speed;
use crate::model::value::Value;
use crate::model::warning::Warning;

/// After the name of a speed, it asks for MB/s in place of GiB/s.
pub const MEGABYTES: &str = "_mb";

pub struct Column {
    pub name: String,
    pub kind: Kind,
    /// Those that it may stand for; none unless it is a metric.
    pub figures: Vec<Figure>,
    cell: Box<dyn for<'a> Fn(&Line<'a>) -> Cell<'a> + Send + Sync>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Axis(Axis),
    Fact(Fact),
    Field(Field),
    /// A number that is worked out from all of a line's logs.
    Measured(Better),
    /// One item of a list, such as a label or a DIR's path.
    Item,
}

/// What a line has besides its axes, facts and figures.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Dirs,
    Device,
    FileSystem,
    Labels,
    Features,
    Fallbacks,
    File,
    Error,
    Warnings,
    Rank,
    DriveModel,
    DriveFirmware,
    Kernel,
    Folder,
    Files,
}

impl Field {
    pub fn name(self) -> &'static str {
        match self {
            Self::Dirs => "dirs",
            Self::Device => "device",
            Self::FileSystem => "file_system",
            Self::Labels => "labels",
            Self::Features => "features",
            Self::Fallbacks => "fallbacks",
            Self::File => "file",
            Self::Error => "error",
            Self::Warnings => "warnings",
            Self::Rank => "rank",
            Self::DriveModel => "drive_model",
            Self::DriveFirmware => "drive_firmware",
            Self::Kernel => "kernel",
            Self::Folder => "folder",
            Self::Files => "files",
        }
    }

    fn cell<'a>(self, line: &Line<'a>) -> Cell<'a> {
        let common = |value: fn(&Row) -> Value| Cell::One(line.common(value));
        match self {
            Self::Dirs => Cell::Dirs(*line),
            Self::Device => common(|row| distinct(row, |dir| &dir.device)),
            Self::FileSystem => common(|row| distinct(row, |dir| &dir.file_system)),
            Self::Labels => Cell::Labels(&line.first().labels),
            Self::Features => features(line),
            Self::Fallbacks => remarks(line, |row| &row.fallbacks),
            Self::File => Cell::One(path_text(line.first().file.as_deref())),
            Self::Error => Cell::One(errors(line)),
            Self::Warnings => remarks(line, |row| &row.warnings),
            Self::Rank => common(|row| row.membership.as_ref().map(|member| member.rank).into()),
            Self::DriveModel => common(|row| row.origin_of("model").map(str::to_owned).into()),
            Self::DriveFirmware => {
                common(|row| row.origin_of("firmware").map(str::to_owned).into())
            }
            Self::Kernel => common(|row| row.origin_of("kernel").map(str::to_owned).into()),
            Self::Folder => Cell::One(path_text(line.first().folder())),
            Self::Files => {
                let files = line.logs().filter_map(|row| row.file.as_deref());
                Cell::Words(files.map(|file| file.display().to_string()).collect())
            }
        }
    }
}

impl Kind {
    pub fn axis(self) -> Option<Axis> {
        if let Self::Axis(axis) = self { Some(axis) } else { None }
    }

    pub fn is_list(self) -> bool {
        use Field::{Dirs, Fallbacks, Features, Files, Labels, Warnings};
        matches!(self, Self::Field(Dirs | Labels | Features | Fallbacks | Warnings | Files))
    }
}

/// JSON keeps a cell's structure; the other formats flatten it.
pub enum Cell<'a> {
    One(Value),
    Words(Vec<String>),
    Labels(&'a [(String, String)]),
    Remarks(Vec<&'a Warning>),
    Dirs(Line<'a>),
}

type DirField = (&'static str, Kind, fn(&Line, usize) -> Value);

const DIR_SPEED: Kind = Kind::Measured(Better::Higher);
const DIR_MARGIN: Kind = Kind::Measured(Better::Lower);
pub const DIR_FIELDS: &[DirField] = &[
    ("path", Kind::Item, |line, index| dir_text(line, index, |dir| &dir.path)),
    ("device", Kind::Item, |line, index| dir_text(line, index, |dir| &dir.device)),
    ("file_system", Kind::Item, |line, index| dir_text(line, index, |dir| &dir.file_system)),
    ("read_speed", DIR_SPEED, |line, index| dir_speed(line, index, Direction::Read).into()),
    ("write_speed", DIR_SPEED, |line, index| dir_speed(line, index, Direction::Write).into()),
    ("read_margin", DIR_MARGIN, |line, index| dir_margin(line, index, Direction::Read)),
    ("write_margin", DIR_MARGIN, |line, index| dir_margin(line, index, Direction::Write)),
    ("drives", Kind::Item, |line, index| {
        line.common(|row| row.dirs.get(index).map(|dir| dir.drives).filter(|it| *it > 0).into())
    }),
];

/// The columns that every line has.
pub fn all() -> Vec<Column> {
    use Field::*;
    let fields =
        [Dirs, Device, FileSystem, Labels, Features, Fallbacks, File, Error, Warnings, Rank];
    (AXES.map(Column::of_axis).into_iter())
        .chain(Figure::all().map(Column::of_figure))
        .chain(FACTS.map(Column::of_fact))
        .chain(fields.into_iter().chain([DriveModel, DriveFirmware, Kernel]).map(Column::of_field))
        .collect()
}

/// The further columns of a line that has several logs.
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
    repeats.into_iter().chain(spreads).chain([failed, Column::of_field(Field::Files)]).collect()
}

impl Column {
    pub fn plain(
        name: impl Into<String>,
        kind: Kind,
        value: impl Fn(&Line) -> Value + Send + Sync + 'static,
    ) -> Self {
        let name = name.into();
        Self { name, kind, figures: Vec::new(), cell: Box::new(move |line| Cell::One(value(line))) }
    }

    pub fn of_axis(axis: Axis) -> Self {
        let value = move |row: &Row| row.setting(axis).clone();
        Self::plain(axis.name, Kind::Axis(axis), move |line| line.common(value))
    }

    pub fn of_fact(fact: Fact) -> Self {
        let value = move |row: &Row| row.fact(fact).clone();
        Self::plain(fact.name, Kind::Fact(fact), move |line| line.common(value))
    }

    pub fn of_field(field: Field) -> Self {
        let (name, kind) = (field.name().into(), Kind::Field(field));
        Self { name, kind, figures: Vec::new(), cell: Box::new(move |line| field.cell(line)) }
    }

    fn of_figure(figure: Figure) -> Self {
        let kind = Kind::Measured(figure.metric.better);
        let column = Self::plain(figure.to_string(), kind, move |line| line.figure(figure).into());
        Self { figures: vec![figure], ..column }
    }

    /// A metric in the first of these directions that a line has.
    pub fn of_metric(metric: Metric, directions: Vec<Direction>) -> Self {
        let column = Self::plain(metric.name, Kind::Measured(metric.better), move |line| {
            let figure = |&direction| line.figure(Figure { direction, metric });
            directions.iter().find_map(figure).into()
        });
        Self { figures: Figure::both(metric).into(), ..column }
    }

    pub fn of_label(key: &str) -> Self {
        let key = key.to_owned();
        Self::plain(format!("label_{key}"), Kind::Item, move |line| {
            let labels = &line.first().labels;
            let place = labels.binary_search_by(|(known, _)| known.cmp(&key));
            place.ok().map(|place| label_value(&labels[place].1)).into()
        })
    }

    /// Of a column in GiB/s.
    pub fn in_megabytes(self) -> Self {
        let (name, figures) = (format!("{}{MEGABYTES}", self.name), self.figures.clone());
        let kind = self.kind;
        let value = move |line: &Line| self.flat(line).as_number().map(speed::in_megabytes).into();
        Self { figures, ..Self::plain(name, kind, value) }
    }

    /// Whether its value says how a run went, rather than which run it was.
    pub fn is_result(&self) -> bool {
        match self.kind {
            Kind::Fact(fact) => fact.role == Role::Outcome,
            kind => matches!(kind, Kind::Measured(_)),
        }
    }

    pub fn of_log(&self, log: &Row) -> Value {
        self.flat(&Line::of_log(log))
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

/// Such as `read_speed` for `read_speed_mb`.
pub fn speed_behind(name: &str) -> Option<&str> {
    name.strip_suffix(MEGABYTES).filter(|name| name.ends_with("speed"))
}

pub fn label_text((key, value): &(String, String)) -> String {
    if value.is_empty() { key.clone() } else { format!("{key}={value}") }
}

/// A label becomes a number only if it prints the same, so `007` and `1.10` stay text.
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

fn path_text(path: Option<&Path>) -> Value {
    path.map(|path| path.to_string_lossy().into_owned()).into()
}

pub fn dir_speed(line: &Line, index: usize, direction: Direction) -> Option<f64> {
    line.median(direction, |row| row.dirs.get(index)?.speeds[direction as usize])
}

/// Only for a single log: the margin of repeats is not the median of their margins.
fn dir_margin(line: &Line, index: usize, direction: Direction) -> Value {
    let mut logs = line.logs_in(direction);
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
