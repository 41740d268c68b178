//! A comparison of two runs, in each format.

use std::io::{self, Write};
use std::slice;

use serde_json::{Value as Json, json};

use super::json::{of_line, of_value, safe_document};
use super::{Format, Style, markdown, table, view};
use crate::analysis::columns::{self, Kind, once_each, spaced};
use crate::analysis::compare::{Comparison, Match};
use crate::analysis::line::Line;
use crate::model::fact::Role;
use crate::model::row::Row;
use crate::model::value::Value;

type Cells = Vec<(&'static str, Value)>;

pub fn write(
    style: &Style,
    comparison: &Comparison,
    least: Option<f64>,
    out: &mut dyn Write,
) -> io::Result<()> {
    match style.format {
        Format::Json => out.write_all(safe_document(&document(comparison, least)).as_bytes()),
        Format::Csv => {
            let records = records(comparison, least);
            let header = records
                .first()
                .map(|cells| cells.iter().map(|(name, _)| Value::from(*name)).collect());
            let body = records
                .into_iter()
                .map(|cells| cells.into_iter().map(|(_, value)| value).collect::<Vec<_>>());
            style.dialect.write(header.into_iter().chain(body), out)
        }
        Format::Markdown => markdown::write(&view::comparison::of(comparison, least), out),
        _ => table::write(&view::comparison::of(comparison, least), style.screen, out),
    }
}

/// The columns that say which point a match is, with the new run's values.
pub(super) fn keys(matches: &[Match]) -> Vec<(&'static str, Vec<Value>)> {
    let name_of = |column: &columns::Column| match column.kind {
        Kind::Axis(axis) => Some(axis.name),
        Kind::Fact(fact) if fact.role == Role::Identity => Some(fact.name),
        _ => ["dirs", "labels"].into_iter().find(|name| *name == column.name),
    };
    let key = |column: &columns::Column| {
        let cell = |one: &Match| {
            let logs = one.logs[1].iter().chain(&one.logs[0]);
            let row = logs.clone().find(|row| !row.is_failed()).unwrap_or(&one.logs[1][0]);
            match column.name == "op" && row.directions().len() > 1 {
                true => format!("mixed:{}", one.direction).into(),
                false => column.flat(&Line::of(slice::from_ref(row))),
            }
        };
        Some((name_of(column)?, matches.iter().map(cell).collect()))
    };
    columns::all().iter().filter_map(key).collect()
}

fn records(comparison: &Comparison, least: Option<f64>) -> Vec<Cells> {
    let keys = keys(&comparison.matches);
    let record = |(place, one): (usize, &Match)| {
        let codes = one.logs.iter().flatten().flat_map(|row| &row.warnings).map(|it| &*it.code);
        let figures = [
            ("old_speed", one.speeds[0].into()),
            ("new_speed", one.speeds[1].into()),
            ("ratio", one.ratio().into()),
            ("ratio_low", one.interval.map(|it| it[0]).into()),
            ("ratio_high", one.interval.map(|it| it[1]).into()),
            ("verdict", one.verdict.word().into()),
            ("fails_gate", least.map(|least| u32::from(one.fails_below(least))).into()),
            ("old_logs", (one.logs[0].len() as u64).into()),
            ("new_logs", (one.logs[1].len() as u64).into()),
            ("warning_codes", spaced(once_each(codes))),
        ];
        keys.iter().map(|(name, values)| (*name, values[place].clone())).chain(figures).collect()
    };
    comparison.matches.iter().enumerate().map(record).collect()
}

fn document(comparison: &Comparison, least: Option<f64>) -> Json {
    let object = |cells: Cells| {
        cells.into_iter().map(|(name, value)| (name, of_value(value))).collect::<Json>()
    };
    let logs = |rows: &Vec<&Row>| {
        rows.iter().map(|row| of_line(&Line::of(slice::from_ref(row)))).collect::<Json>()
    };
    let differences = comparison
        .differences
        .iter()
        .map(|it| json!({"what": it.what, "old": it.values[0], "new": it.values[1]}));
    json!({
        "schema": 1,
        "rows": records(comparison, least).into_iter().map(object).collect::<Json>(),
        "overall_ratio": comparison.overall(),
        "only_old": logs(&comparison.unmatched[0]),
        "only_new": logs(&comparison.unmatched[1]),
        "differences": differences.collect::<Json>(),
    })
}
