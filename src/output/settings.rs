//! Splits the settings into those that all lines share, said once, and those that need a column.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;

use super::{Report, effective};
use crate::analysis::catalog;
use crate::analysis::columns::{self, Column, Field, Kind, label_text, spaced};
use crate::analysis::line::Line;
use crate::analysis::order::{are_one_point, are_repeats, op, round};
use crate::analysis::pivot::{self, Grid};
use crate::analysis::query::Layout;
use crate::model::axis::{AXES, Axis};
use crate::model::fact::Fact;
use crate::model::row::Row;
use crate::model::value::Value;

pub struct Settings {
    /// Such as `engine=uring`.
    shared: Vec<String>,
    pub varying: Vec<Column>,
}

/// Worth saying when all lines agree, but too long for a column.
fn is_only_if_shared(kind: Kind) -> bool {
    matches!(kind, Kind::Field(Field::Device | Field::FileSystem | Field::Features))
}

impl Settings {
    pub fn of(report: &Report) -> Self {
        let lines = &report.selection.lines;
        let mut settings = Self { shared: Vec::new(), varying: Vec::new() };
        for column in columns::all().into_iter().filter(|column| is_worth_showing(column, report)) {
            let column = match column.kind {
                Kind::Axis(Axis::Op) => Self::op_column(),
                _ => column,
            };
            let ran = |line: &Line| effective::text(line, column.kind);
            let first_ran = lines.first().and_then(ran);
            let ran_alike = lines.par_iter().all(|line| ran(line) == first_ran);
            match common_value(&column, lines) {
                Some(_) if !ran_alike && report.query.pivot.is_none() => {
                    settings.varying.push(column)
                }
                Some(_) if ran_alike && first_ran.is_some() => {
                    settings.shared.extend(first_ran.map(|ran| format!("{}={ran}", column.name)))
                }
                None if column.kind == Kind::Field(Field::Device)
                    && has_drives_at_one_path(report) =>
                {
                    settings.varying.push(column)
                }
                None if is_only_if_shared(column.kind) => {}
                None => settings.varying.push(column),
                Some(value) if !value.is_known() || column.kind == Kind::Fact(Fact::Round) => {}
                Some(value) => settings.shared.push(format!("{}={value}", column.name)),
            }
        }
        settings.add_labels(report);
        settings.varying.extend(source_column(report));
        settings
    }

    pub fn op_column() -> Column {
        Column::plain(Axis::Op.name, Kind::Axis(Axis::Op), shown_op)
    }

    fn add_labels(&mut self, report: &Report) {
        let lines = &report.selection.lines;
        let labelled = || {
            let counted =
                lines.iter().filter(|line| is_counted(line, !line.first().labels.is_empty()));
            counted.map(|line| &line.first().labels)
        };
        let mut shared = labelled().next().cloned().unwrap_or_default();
        shared.retain(|label| labelled().all(|labels| labels.binary_search(label).is_ok()));
        self.shared.extend(shared.iter().map(label_text));
        if labelled().all(|labels| labels.len() == shared.len()) {
            return;
        }
        if report.query.pivot.is_some() {
            // Any one of them may be an axis of the grid.
            let each = catalog::per_label(report.selection.rows).into_iter();
            self.varying.extend(each.filter(|column| common_value(column, lines).is_none()));
        } else {
            self.varying.push(Column::plain(
                Field::Labels.name(),
                Kind::Field(Field::Labels),
                move |line| {
                    let own = line
                        .first()
                        .labels
                        .iter()
                        .filter(|label| shared.binary_search(label).is_err());
                    spaced(own.map(label_text))
                },
            ));
        }
    }

    pub fn shared_line(&self) -> Option<String> {
        (!self.shared.is_empty()).then(|| format!("All rows: {}", self.shared.join(", ")))
    }

    /// What a reader needs to find a line's point again, and to use it.
    pub fn describe(&self, line: &Line) -> String {
        let ran = |axis| {
            let asked = line.first().setting(axis).to_string();
            format!("{}={}", axis.name, effective::text(line, Kind::Axis(axis)).unwrap_or(asked))
        };
        self.named_axes(line).map(ran).chain(self.others(line)).join(", ")
    }

    /// The same as flags, one to an item. The engine is named only where it varies.
    pub fn as_flags(&self, line: &Line) -> Vec<String> {
        let flag = |axis: Axis| format!("--{} {}", axis.flag(), line.first().setting(axis));
        let axes = self.named_axes(line).filter(|axis| *axis != Axis::Engine || self.varies(*axis));
        axes.map(flag).chain(self.others(line).map(|other| format!("({other})"))).collect()
    }

    fn varies(&self, axis: Axis) -> bool {
        self.varying.iter().any(|column| column.kind == Kind::Axis(axis))
    }

    fn named_axes(&self, line: &Line) -> impl Iterator<Item = Axis> {
        AXES.into_iter().filter(move |&axis| match axis {
            Axis::Op => line.first().directions().len() > 1,
            Axis::Engine => true,
            _ if axis.is_rare() && line.first().departs_in(axis) => true,
            _ => line.first().setting(axis).is_known() && (axis.is_swept || self.varies(axis)),
        })
    }

    /// What varies besides the axes, such as `host=a`.
    fn others(&self, line: &Line) -> impl Iterator<Item = String> {
        (self.varying.iter())
            .filter(|column| !matches!(column.kind, Kind::Axis(_) | Kind::Fact(Fact::Round)))
            .filter(|column| !column.is_result())
            .map(|column| (&*column.name, column.flat(line)))
            .filter(|(_, value)| value.is_known())
            .map(|(name, value)| format!("{name}={value}"))
    }

    /// The columns that tell the grids apart, and the grids.
    pub fn into_grids(self, report: &Report, axes: &[Column; 2]) -> (Vec<Column>, Vec<Grid>) {
        let mut others = self.varying;
        others.retain(|column| axes.iter().all(|axis| axis.name != column.name));
        let grids = pivot::grids(report.selection.shown(), axes, &others, &report.query.figures);
        (others, grids)
    }
}

fn is_worth_showing(column: &Column, report: &Report) -> bool {
    let rows = report.selection.rows.par_iter();
    match column.kind {
        Kind::Fact(Fact::FileSize) => rows.any(|row| {
            row.fact(Fact::FileSize).is_known() && row.fact(Fact::FileSize) != row.fact(Fact::Size)
        }),
        Kind::Axis(Axis::Op) if report.query.layout == Layout::Joined => {
            rows.any(|row| op(row).is_known() && row.op().is_none())
        }
        Kind::Axis(axis) if axis.is_rare() => rows.any(|row| row.departs_in(axis)),
        Kind::Fact(fact @ Fact::FromCachePercent) => rows.any(|row| row.fact(fact).is_known()),
        Kind::Fact(switch @ (Fact::Fsync | Fact::FreshFile | Fact::Verify)) => {
            rows.any(|row| *row.fact(switch) == 1u32.into())
        }
        Kind::Fact(Fact::Time) => common_value(column, &report.selection.lines).is_none(),
        Kind::Fact(Fact::Round) => !report.query.summarises,
        Kind::Fact(Fact::Regime) | Kind::Field(Field::Dirs) | Kind::Axis(_) => true,
        Kind::Fact(fact) => fact.is_identity(),
        kind => is_only_if_shared(kind),
    }
}

/// Whether one path was on different drives, which only the device column would show.
fn has_drives_at_one_path(report: &Report) -> bool {
    let mut devices = HashMap::new();
    report.selection.rows.iter().any(|row| {
        let mut dirs = row.dirs.iter().filter(|dir| dir.device.is_some());
        dirs.any(|dir| {
            *devices.entry((row.fact(Fact::Host).as_text(), &dir.path)).or_insert(&dir.device)
                != &dir.device
        })
    })
}

/// One direction of a mixed run shows as `mixed:read`, so that it is not taken for a plain read.
fn shown_op(line: &Line) -> Value {
    match line.direction {
        Some(way) => line.first().op_facing(way),
        None => line.common(|row| op(row).clone()),
    }
}

/// A failed log may lack most values. Those gaps must not make a shared setting look varied.
fn is_counted(line: &Line, has_value: bool) -> bool {
    has_value || !line.is_failed()
}

/// `None` where the lines disagree.
fn common_value(column: &Column, lines: &[Line]) -> Option<Value> {
    let value_of =
        |line: &Line| Some(column.flat(line)).filter(|value| is_counted(line, value.is_known()));
    let Some(first) = lines.iter().find_map(value_of) else { return Some(Value::Unknown) };
    lines.par_iter().filter_map(value_of).all(|value| value == first).then_some(first)
}

/// The folder or the file, where nothing else tells two lines apart.
fn source_column(report: &Report) -> Option<Column> {
    let (rows, summarises) = (report.selection.rows, report.query.summarises);
    let lookalikes = || {
        let lookalikes = rows.par_windows(2).filter(|pair| are_one_point(&pair[0], &pair[1]));
        lookalikes.filter(move |pair| !(summarises && are_repeats(&pair[0], &pair[1])))
    };
    let share_folder = |pair: &[Row]| pair[0].folder() == pair[1].folder();
    let (field, path): (_, fn(&Row) -> Option<&Path>) = if lookalikes()
        .any(|pair| share_folder(pair) && (summarises || round(&pair[0]) == round(&pair[1])))
    {
        (Field::File, |row| row.file.as_deref())
    } else if lookalikes().any(|pair| !share_folder(pair)) {
        (Field::Folder, Row::folder)
    } else {
        return None;
    };
    let base = common_folder(rows);
    Some(Column::plain(field.name(), Kind::Field(field), move |line| {
        relative(path(line.first()), &base)
    }))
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
