//! Splits the settings into those that all lines share, said once, and those that need a column.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;

use super::{Report, effective};
use crate::analysis::catalog;
use crate::analysis::columns::{self, Column, Kind, label_text, spaced};
use crate::analysis::line::Line;
use crate::analysis::order::{are_one_point, are_repeats, op, round};
use crate::analysis::pivot::{self, Grid};
use crate::analysis::query::Layout;
use crate::model::axis::AXES;
use crate::model::axis::Axis;
use crate::model::fact::Fact;
use crate::model::row::Row;
use crate::model::value::Value;

pub struct Context {
    /// Such as `engine=uring`.
    shared: Vec<String>,
    pub varying: Vec<Column>,
}

/// Worth saying when all lines agree, but too long for a column.
const ONLY_IF_SHARED: [&str; 3] = ["device", "file_system", "features"];

impl Context {
    pub fn of(report: &Report) -> Self {
        let lines = &report.answer.lines;
        let mut context = Self { shared: Vec::new(), varying: Vec::new() };
        for column in columns::all().into_iter().filter(|column| is_worth_showing(column, report)) {
            let is_op = column.name == "op";
            let column = if is_op { Column::plain("op", column.kind, shown_op) } else { column };
            let ran = |line: &Line| effective::text(line, &column.name);
            let first_ran = lines.first().and_then(ran);
            let ran_alike = lines.par_iter().all(|line| ran(line) == first_ran);
            match common_value(&column, lines) {
                Some(_) if !ran_alike && report.query.pivot.is_none() => {
                    context.varying.push(column)
                }
                Some(_) if ran_alike && first_ran.is_some() => {
                    context.shared.extend(first_ran.map(|ran| format!("{}={ran}", column.name)))
                }
                None if column.name == "device" && has_drives_at_one_path(report) => {
                    context.varying.push(column)
                }
                None if ONLY_IF_SHARED.contains(&&*column.name) => {}
                None => context.varying.push(column),
                Some(value) if !value.is_known() || column.name == "round" => {}
                Some(value) => context.shared.push(format!("{}={value}", column.name)),
            }
        }
        context.add_labels(report);
        context.varying.extend(origin(report));
        context
    }

    fn add_labels(&mut self, report: &Report) {
        let lines = &report.answer.lines;
        let labelled = || {
            let speaking =
                lines.iter().filter(|line| speaks(line, !line.first().labels.is_empty()));
            speaking.map(|line| &line.first().labels)
        };
        let mut shared = labelled().next().cloned().unwrap_or_default();
        shared.retain(|label| labelled().all(|labels| labels.binary_search(label).is_ok()));
        self.shared.extend(shared.iter().map(label_text));
        if labelled().all(|labels| labels.len() == shared.len()) {
            return;
        }
        if report.query.pivot.is_some() {
            // Any one of them may be an axis of the grid.
            let each = catalog::per_label(report.answer.rows).into_iter();
            self.varying.extend(each.filter(|column| common_value(column, lines).is_none()));
        } else {
            self.varying.push(Column::plain("labels", Kind::List, move |line| {
                let own =
                    line.first().labels.iter().filter(|label| shared.binary_search(label).is_err());
                spaced(own.map(label_text))
            }));
        }
    }

    pub fn shared_line(&self) -> Option<String> {
        (!self.shared.is_empty()).then(|| format!("All rows: {}", self.shared.join(", ")))
    }

    /// What a reader needs to find a line's point again, and to use it.
    pub fn describe(&self, line: &Line) -> String {
        let varies = |name: &str| self.varying.iter().any(|column| column.name == name);
        let axes =
            AXES.into_iter().zip(&line.first().settings).filter(|(axis, value)| match axis.name {
                "op" => line.first().directions().len() > 1,
                "engine" => true,
                name => value.is_known() && (axis.sweep_default.is_some() || varies(name)),
            });
        let others = (self.varying.iter())
            .filter(|column| {
                Axis::named(&column.name).is_none() && column.name != "round" && !column.is_result()
            })
            .map(|column| (&*column.name, column.flat(line)))
            .filter(|(_, value)| value.is_known());
        let ran =
            |axis, asked: &Value| effective::text(line, axis).map_or(asked.clone(), Value::from);
        let all = axes.map(|(axis, asked)| (axis.name, ran(axis.name, asked))).chain(others);
        all.map(|(name, value)| format!("{name}={value}")).join(", ")
    }

    /// The columns that tell the grids apart, and the grids.
    pub fn into_grids(self, report: &Report, axes: &[Column; 2]) -> (Vec<Column>, Vec<Grid>) {
        let mut others = self.varying;
        others.retain(|column| axes.iter().all(|axis| axis.name != column.name));
        let grids = pivot::grids(report.answer.shown(), axes, &others, &report.query.figures);
        (others, grids)
    }
}

fn is_worth_showing(column: &Column, report: &Report) -> bool {
    let rows = report.answer.rows.par_iter();
    match (column.name.as_str(), column.kind) {
        ("file_size", _) => rows.any(|row| {
            row.fact(Fact::FileSize).is_known() && row.fact(Fact::FileSize) != row.fact(Fact::Size)
        }),
        ("op", _) if report.query.layout == Layout::Joined => {
            rows.any(|row| op(row).is_known() && row.op().is_none())
        }
        ("fsync" | "fresh_file" | "verify", _) => {
            rows.any(|row| Fact::named(&column.name).is_some_and(|it| *row.fact(it) == 1u32.into()))
        }
        ("time", _) => common_value(column, &report.answer.lines).is_none(),
        ("regime", _) => true,
        ("round", _) => !report.query.summarises,
        ("dirs", _) | (_, Kind::Axis(_)) => true,
        (_, Kind::Fact(fact)) => fact.is_identity(),
        (name, _) => ONLY_IF_SHARED.contains(&name),
    }
}

/// Then nothing but the device tells that the rows are not of one drive.
fn has_drives_at_one_path(report: &Report) -> bool {
    let mut devices = HashMap::new();
    report.answer.rows.iter().any(|row| {
        let mut dirs = row.dirs.iter().filter(|dir| dir.device.is_some());
        dirs.any(|dir| {
            *devices.entry((row.fact(Fact::Host).as_text(), &dir.path)).or_insert(&dir.device)
                != &dir.device
        })
    })
}

/// One side of a run that went both ways at once must not pass for a plain read or write.
fn shown_op(line: &Line) -> Value {
    match line.facing {
        Some(way) => line.first().op_facing(way),
        None => line.common(|row| op(row).clone()),
    }
}

/// A log that was cut off must not bring in a column for all that it no longer says.
fn speaks(line: &Line, has_value: bool) -> bool {
    has_value || !line.is_failed()
}

/// `None` where the lines disagree.
fn common_value(column: &Column, lines: &[Line]) -> Option<Value> {
    let said = |line: &Line| Some(column.flat(line)).filter(|value| speaks(line, value.is_known()));
    let Some(first) = lines.iter().find_map(said) else { return Some(Value::Unknown) };
    lines.par_iter().filter_map(said).all(|value| value == first).then_some(first)
}

/// The folder or the file, where nothing else tells two lines apart.
fn origin(report: &Report) -> Option<Column> {
    let (rows, summarises) = (report.answer.rows, report.query.summarises);
    let twins = || {
        let twins = rows.par_windows(2).filter(|pair| are_one_point(&pair[0], &pair[1]));
        twins.filter(move |pair| !(summarises && are_repeats(&pair[0], &pair[1])))
    };
    let share_folder = |pair: &[Row]| pair[0].folder() == pair[1].folder();
    let (name, path): (_, fn(&Row) -> Option<&Path>) = if twins()
        .any(|pair| share_folder(pair) && (summarises || round(&pair[0]) == round(&pair[1])))
    {
        ("file", |row| row.file.as_deref())
    } else if twins().any(|pair| !share_folder(pair)) {
        ("folder", Row::folder)
    } else {
        return None;
    };
    let base = common_folder(rows);
    Some(Column::plain(name, Kind::Text, move |line| relative(path(line.first()), &base)))
}

fn common_folder(rows: &[Row]) -> PathBuf {
    let folders = || rows.par_iter().filter_map(Row::folder);
    let mut candidates = rows.iter().find_map(Row::folder).into_iter().flat_map(Path::ancestors);
    let common = candidates.find(|base| folders().all(|folder| folder.starts_with(base)));
    common.map(Path::to_owned).unwrap_or_default()
}

fn relative(path: Option<&Path>, base: &Path) -> Value {
    let text = path.map(|path| path.strip_prefix(base).unwrap_or(path).to_string_lossy());
    text.map(|text| if text.is_empty() { ".".to_owned() } else { text.into_owned() }).into()
}
