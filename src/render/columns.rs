//! The one table of columns that feeds every format.

use crate::model::axis::AXES;
use crate::model::fact::FACTS;
use crate::model::metric::METRICS;
use crate::model::point::Direction;
use crate::model::row::{Dir, Row};
use crate::model::value::Value;
use crate::model::warning::Warning;

pub struct Column {
    pub name: String,
    cell: Box<dyn Fn(&Row) -> Cell<'_>>,
}

/// JSON keeps a cell's structure; the other formats flatten it.
pub enum Cell<'a> {
    One(Value),
    Words(&'a str),
    Labels(&'a [(String, String)]),
    Remarks(&'a [Warning]),
    Dirs(&'a [Dir]),
}

type DirField = (&'static str, fn(&Dir) -> Value);

pub const DIR_FIELDS: &[DirField] = &[
    ("path", |dir| dir.path.clone().into()),
    ("device", |dir| dir.device.clone().into()),
    ("file_system", |dir| dir.file_system.clone().into()),
    ("read_speed", |dir| dir.speeds[Direction::Read as usize].into()),
    ("write_speed", |dir| dir.speeds[Direction::Write as usize].into()),
];

/// The columns that every row has.
pub fn all() -> Vec<Column> {
    let axes = (AXES.iter().enumerate())
        .map(|(index, axis)| Column::plain(axis.name, move |row| row.settings[index].clone()));
    let figures = METRICS.iter().enumerate().flat_map(|(index, metric)| {
        Direction::BOTH.map(|direction| {
            let name = format!("{direction}_{}", metric.name);
            Column::plain(name, move |row| row.figures.get(direction, index).into())
        })
    });
    let facts = (FACTS.iter().enumerate())
        .map(|(index, fact)| Column::plain(fact.name, move |row| row.facts[index].clone()));
    let others = [
        Column::new("dirs", |row| Cell::Dirs(&row.dirs)),
        Column::plain("device", |row| distinct(row.dirs.iter().map(|dir| &dir.device))),
        Column::plain("file_system", |row| distinct(row.dirs.iter().map(|dir| &dir.file_system))),
        Column::new("labels", |row| Cell::Labels(&row.labels)),
        Column::new("features", |row| {
            row.features.as_deref().map_or(Cell::One(Value::Unknown), Cell::Words)
        }),
        Column::new("fallbacks", |row| Cell::Remarks(&row.fallbacks)),
        Column::plain("file", |row| row.file.as_ref().map(|it| it.display().to_string()).into()),
        Column::plain("error", |row| row.error.clone().into()),
        Column::new("warnings", |row| Cell::Remarks(&row.warnings)),
    ];
    axes.chain(figures).chain(facts).chain(others).collect()
}

/// How many DIRs need figures of their own: none, unless some log has several.
pub fn dirs_to_list(rows: &[Row]) -> usize {
    rows.iter().map(|row| row.dirs.len()).filter(|count| *count > 1).max().unwrap_or(0)
}

/// `dirs` spread out, as in `dir_2_read_speed`, for formats that have no lists.
pub fn per_dir(rows: &[Row]) -> impl Iterator<Item = Column> {
    (0..dirs_to_list(rows)).flat_map(|index| {
        DIR_FIELDS.iter().map(move |(field, get)| {
            let name = format!("dir_{}_{field}", index + 1);
            Column::plain(name, move |row| row.dirs.get(index).map(get).into())
        })
    })
}

impl Column {
    fn new(name: impl Into<String>, cell: impl Fn(&Row) -> Cell<'_> + 'static) -> Self {
        Self { name: name.into(), cell: Box::new(cell) }
    }

    pub fn plain(name: impl Into<String>, value: impl Fn(&Row) -> Value + 'static) -> Self {
        Self::new(name, move |row| Cell::One(value(row)))
    }

    pub fn cell<'a>(&self, row: &'a Row) -> Cell<'a> {
        (self.cell)(row)
    }

    /// The cell as one value, with spaces between the items of a list.
    pub fn flat(&self, row: &Row) -> Value {
        match self.cell(row) {
            Cell::One(value) => value,
            Cell::Words(words) => spaced(words.split_whitespace()),
            Cell::Labels(labels) => spaced(labels.iter().map(label_text)),
            Cell::Remarks(remarks) => spaced(remarks.iter().map(|remark| &*remark.code)),
            Cell::Dirs(dirs) => spaced(dirs.iter().filter_map(|dir| dir.path.as_deref())),
        }
    }
}

pub fn label_text((key, value): &(String, String)) -> String {
    if value.is_empty() { key.clone() } else { format!("{key}={value}") }
}

/// Unknown for no items.
pub fn spaced<T: std::borrow::Borrow<str>>(items: impl Iterator<Item = T>) -> Value {
    let items: Vec<_> = items.collect();
    (!items.is_empty()).then(|| items.join(" ")).into()
}

fn distinct<'a>(names: impl Iterator<Item = &'a Option<String>>) -> Value {
    let mut seen = std::collections::BTreeSet::new();
    spaced(names.flatten().map(String::as_str).filter(|name| seen.insert(*name)))
}
