//! A document as one table with a value in each cell.

use std::collections::BTreeSet;
use std::fmt::Display;

use itertools::Itertools;
use serde_json::{Map, Value as Json};

use super::settings::Settings;
use super::{Records, Report, chosen_columns, cluster};
use crate::analysis::columns::{Column, Field, Kind, spaced};
use crate::analysis::line::Line;
use crate::analysis::{QueryError, catalog};
use crate::model::value::Value;

/// The first of these that a document has: its records, its report, or its sections' fields. No
/// `names` means all columns.
pub fn of<'a>(
    (records, report, sections): (Option<&Records<'a>>, Option<&'a Report>, &Map<String, Json>),
    names: &[String],
) -> Result<Records<'a>, QueryError> {
    let whole = match (records, report) {
        (Some(records), _) => records.clone(),
        (None, Some(report)) if report.query.asks_to_sum_nodes => {
            cluster::records(&report.summaries())
        }
        (None, Some(report)) => match &report.query.pivot {
            Some(axes) => of_grids(report, axes),
            None => {
                let columns = match names {
                    [] => single_valued(report),
                    _ => chosen_columns::of(report, names)?,
                };
                return Ok(Records::of_lines(columns, report.selection.shown()));
            }
        },
        (None, None) => {
            let mut rows = Vec::new();
            for (name, section) in sections {
                flatten(name.clone(), section, &mut rows);
            }
            Records::of_rows(vec!["field".into(), "value".into()], rows)
        }
    };
    whole.chosen(names)
}

/// A record for each value, named by its path, such as `dirs.0.alignment`.
fn flatten(path: String, json: &Json, records: &mut Vec<Vec<Value>>) {
    let mut nested = |key: &dyn Display, json| flatten(format!("{path}.{key}"), json, records);
    let value = match json {
        Json::Object(fields) => return fields.iter().for_each(|(key, json)| nested(key, json)),
        Json::Array(items) => return (0..).zip(items).for_each(|(key, json)| nested(&key, json)),
        Json::Number(number) => number.as_u64().map_or(number.as_f64().into(), Value::from),
        Json::Bool(is_so) => u32::from(*is_so).into(),
        other => other.as_str().map(str::to_owned).into(),
    };
    records.push(vec![path.into(), value]);
}

/// Each list gives way to a column per item, and those come last so that the others keep their
/// places. Only `warnings` stays a list.
pub fn single_valued(report: &Report) -> Vec<Column> {
    let is_single = |column: &Column| match column.kind {
        Kind::Field(Field::Warnings) => true,
        Kind::Field(Field::Device | Field::FileSystem) => false,
        kind => !kind.is_list(),
    };
    let rows = report.selection.rows;
    (report.columns().into_iter().filter(is_single))
        .chain(catalog::per_dir(rows))
        .chain(catalog::per_label(rows))
        .chain(catalog::per_feature(rows))
        .chain(catalog::per_fallback(rows))
        .collect()
}

/// The grids lie one below the other under one header, with columns in front to tell them apart.
fn of_grids(report: &Report, axes: &[Column; 2]) -> Records<'static> {
    let (others, grids) = Settings::of(report).into_grids(report, axes);
    let (lines, fallbacks) =
        (report.selection.shown(), catalog::per_fallback(report.selection.rows));
    let across: BTreeSet<_> = grids.iter().flat_map(|grid| &grid.across).collect();
    let header = (others.iter().map(|column| column.name.clone()))
        .chain(["metric".to_owned(), axes[0].name.clone()])
        .chain(across.iter().map(|value| format!("{}={value}", axes[1].name)))
        .chain(["failed_logs".to_owned(), "warnings".to_owned()])
        .chain(fallbacks.iter().map(|column| column.name.clone()));
    let rows = grids.iter().flat_map(|grid| grid.rows.iter().map(move |row| (grid, row)));
    let records = rows.map(|(grid, row)| {
        let own = || row.cells.values().map(|place| &lines[*place]);
        let logs = || own().flat_map(Line::logs);
        let figure = |value: &&Value| lines[*row.cells.get(*value)?].figure(grid.figure);
        let mut record = grid.others.clone();
        record.extend([grid.figure.to_string().into(), row.down.clone()]);
        record.extend(across.iter().map(figure).map(Value::from));
        record.push((logs().filter(|row| row.is_failed()).count() as u64).into());
        record.push(spaced(own().flat_map(|line| line.codes(&[grid.figure])).unique()));
        record.extend(
            fallbacks.iter().map(|column| own().map(|line| column.flat(line)).max().into()),
        );
        record
    });
    Records::of_rows(header.collect(), records.collect())
}
