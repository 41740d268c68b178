//! Splits the settings into those that all rows share, said once, and those that need a column.

use std::path::{Path, PathBuf};

use super::{Entry, Field, shown};
use crate::analysis::order::by_point;
use crate::model::axis::{AXES, Axis};
use crate::model::fact::{FACTS, Fact, Role};
use crate::model::row::Row;
use crate::model::value::Value;
use crate::render::columns::{self, Column, label_text, spaced};

pub struct Context {
    /// Such as `engine=uring`.
    shared: Vec<String>,
    varying: Vec<Column>,
}

/// Worth saying when all rows agree, but too long for a column.
const ONLY_IF_SHARED: [&str; 3] = ["device", "file_system", "features"];

impl Context {
    pub fn of(entries: &[Entry]) -> Self {
        let mut context = Self { shared: Vec::new(), varying: Vec::new() };
        for column in columns::all().into_iter().filter(|it| is_worth_showing(&it.name, entries)) {
            match common_value(&column, entries) {
                None if ONLY_IF_SHARED.contains(&&*column.name) => {}
                None => context.varying.push(column),
                Some(value) if !value.is_known() || column.name == "round" => {}
                Some(value) => context.shared.push(format!("{}={value}", column.name)),
            }
        }
        context.add_labels(entries);
        context.varying.extend(origin(entries));
        context
    }

    fn add_labels(&mut self, entries: &[Entry]) {
        let labelled = || {
            entries.iter().map(|entry| entry.row).filter(|row| speaks(row, !row.labels.is_empty()))
        };
        let mut shared = labelled().next().map(|row| row.labels.clone()).unwrap_or_default();
        shared.retain(|label| labelled().all(|row| row.labels.binary_search(label).is_ok()));
        self.shared.extend(shared.iter().map(label_text));
        if labelled().any(|row| row.labels.len() > shared.len()) {
            self.varying.push(Column::plain("labels", move |row| {
                let own = row.labels.iter().filter(|label| shared.binary_search(label).is_err());
                spaced(own.map(label_text))
            }));
        }
    }

    pub fn shared_line(&self) -> Option<String> {
        (!self.shared.is_empty()).then(|| format!("All rows: {}", self.shared.join(", ")))
    }

    /// What a reader needs to find a row's point again, and to use it.
    pub fn describe(&self, row: &Row) -> String {
        let varies = |name: &str| self.varying.iter().any(|column| column.name == name);
        let axes = AXES.iter().zip(&row.settings).filter(|(axis, value)| match axis.name {
            "op" => false,
            "engine" => true,
            name => value.is_known() && (axis.sweep_default.is_some() || varies(name)),
        });
        let others = (self.varying.iter())
            .filter(|column| Axis::index_of(&column.name).is_none() && column.name != "round")
            .map(|column| (&*column.name, column.flat(row)))
            .filter(|(_, value)| value.is_known());
        let all = axes.map(|(axis, value)| (axis.name, value.clone())).chain(others);
        all.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(", ")
    }

    pub fn into_fields<'a>(self, entries: &[Entry]) -> Vec<Field<'a>> {
        let field = |column: Column| {
            let name = column.name.clone();
            let is_number = entries.iter().all(|it| value(&column, *it).as_text().is_none());
            let heading: Vec<_> = name.split('_').collect();
            Field::new(&heading, is_number, move |entry| shown(value(&column, entry)))
        };
        self.varying.into_iter().map(field).collect()
    }
}

fn is_worth_showing(column: &str, entries: &[Entry]) -> bool {
    match column {
        "file_size" => (entries.iter().map(|entry| entry.row))
            .any(|row| row.fact(column).is_known() && row.fact(column) != row.fact("size")),
        "round" | "dirs" => true,
        _ => {
            Axis::index_of(column).is_some()
                || Fact::index_of(column).is_some_and(|fact| FACTS[fact].role == Role::Identity)
                || ONLY_IF_SHARED.contains(&column)
        }
    }
}

fn value(column: &Column, entry: Entry) -> Value {
    if column.name == "op" { entry.direction.into() } else { column.flat(entry.row) }
}

/// A log that was cut off must not bring in a column for all that it no longer says.
fn speaks(row: &Row, has_value: bool) -> bool {
    has_value || !row.is_failed()
}

/// `None` where the rows disagree.
fn common_value(column: &Column, entries: &[Entry]) -> Option<Value> {
    let mut values = entries.iter().filter_map(|entry| {
        Some(value(column, *entry)).filter(|value| speaks(entry.row, value.is_known()))
    });
    let first = values.next().unwrap_or_default();
    values.all(|value| value == first).then_some(first)
}

/// The folder or the file, where nothing else tells two rows apart.
fn origin(entries: &[Entry]) -> Option<Column> {
    let neighbours = entries.windows(2).filter(|pair| pair[0].direction == pair[1].direction);
    let twins = neighbours.map(|pair| (pair[0].row, pair[1].row));
    let twins = twins.filter(|(left, right)| by_point(left, right).is_eq());
    let only_the_name_differs = |(left, right): (&Row, &Row)| {
        left.folder() == right.folder() && left.fact("round") == right.fact("round")
    };
    let base = common_folder(entries);
    if twins.clone().any(only_the_name_differs) {
        Some(Column::plain("file", move |row| relative(row.file.as_deref(), &base)))
    } else if twins.clone().any(|(left, right)| left.folder() != right.folder()) {
        Some(Column::plain("folder", move |row| relative(row.folder(), &base)))
    } else {
        None
    }
}

fn common_folder(entries: &[Entry]) -> PathBuf {
    let folders = || entries.iter().filter_map(|entry| entry.row.folder());
    let mut candidates = folders().next().into_iter().flat_map(Path::ancestors);
    let common = candidates.find(|base| folders().all(|folder| folder.starts_with(base)));
    common.map(Path::to_owned).unwrap_or_default()
}

fn relative(path: Option<&Path>, base: &Path) -> Value {
    let text = path.map(|path| path.strip_prefix(base).unwrap_or(path).display().to_string());
    text.map(|text| if text.is_empty() { ".".to_owned() } else { text }).into()
}
