//! A comparison of two runs, in each format.

use std::io::{self, Write};
use std::slice;

use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::formats::json::of_line;
use super::formats::{Style, markdown, table};
use super::json_text::{self, of_value};
use super::view;
use crate::analysis::columns::{self, Kind, spaced};
use crate::analysis::compare::{Comparison, Match};
use crate::analysis::line::Line;
use crate::model::row::{Row, warning_codes};
use crate::model::value::Value;

type Cells = Vec<(&'static str, Value)>;

pub struct Gated<'a> {
    pub comparison: &'a Comparison<'a>,
    /// `--fail-below`.
    pub least: Option<f64>,
}

pub fn table(gated: &Gated, style: &Style, out: &mut dyn Write) -> io::Result<()> {
    table::write_view(&view::comparison::of(gated.comparison, gated.least), style.screen, out)
}

pub fn markdown(gated: &Gated, _: &Style, out: &mut dyn Write) -> io::Result<()> {
    markdown::write_view(&view::comparison::of(gated.comparison, gated.least), out)
}

pub fn json(gated: &Gated, _: &Style, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(json_text::text(body(gated.comparison, gated.least)).as_bytes())
}

pub fn csv(gated: &Gated, style: &Style, out: &mut dyn Write) -> io::Result<()> {
    let (records, dialect) = (records(gated.comparison, gated.least), style.dialect);
    let names = |cells: &Cells| cells.iter().map(|(name, _)| Value::from(*name)).collect_vec();
    let values = |cells: Cells| cells.into_iter().map(|(_, value)| value).collect_vec();
    let header = records.first().map(names);
    dialect.write_mark(out)?;
    dialect.write(header.into_iter().chain(records.into_iter().map(values)), out)
}

/// The columns that say which point a match is, with the new run's values.
pub(super) fn keys(matches: &[Match]) -> Vec<(&'static str, Vec<Value>)> {
    let name_of = |column: &columns::Column| match column.kind {
        Kind::Axis(axis) => Some(axis.name),
        Kind::Fact(fact) if fact.is_identity() => Some(fact.name),
        _ => ["dirs", "labels"].into_iter().find(|name| *name == column.name),
    };
    let key = |column: &columns::Column| {
        let cell = |one: &Match| {
            let logs = one.logs[1].iter().chain(&one.logs[0]);
            let row = logs.clone().find(|row| !row.is_failed()).unwrap_or(&one.logs[1][0]);
            match column.name == "op" {
                true => row.op_facing(one.direction),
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
        let figures = [
            ("old_speed", one.speeds[0].into()),
            ("new_speed", one.speeds[1].into()),
            ("ratio", one.ratio().into()),
            ("ratio_low", one.interval.map(|[low, _]| low).into()),
            ("ratio_high", one.interval.map(|[_, high]| high).into()),
            ("verdict", one.verdict.word().into()),
            ("fails_gate", least.map(|least| u32::from(one.fails_below(least))).into()),
            ("old_logs", (one.logs[0].len() as u64).into()),
            ("new_logs", (one.logs[1].len() as u64).into()),
            ("warning_codes", spaced(warning_codes(one.logs.iter().flatten().copied()))),
        ];
        keys.iter().map(|(name, values)| (*name, values[place].clone())).chain(figures).collect()
    };
    comparison.matches.iter().enumerate().map(record).collect()
}

fn body(comparison: &Comparison, least: Option<f64>) -> Json {
    let object = |cells: Cells| {
        cells.into_iter().map(|(name, value)| (name, of_value(value))).collect::<Json>()
    };
    let logs = |rows: &Vec<&Row>| {
        rows.iter().map(|row| of_line(&Line::of(slice::from_ref(row)))).collect::<Json>()
    };
    let differences = comparison.differences.iter().map(|difference| {
        json!({
            "what": difference.what,
            "old": difference.values[0],
            "new": difference.values[1],
        })
    });
    json!({
        "rows": records(comparison, least).into_iter().map(object).collect::<Json>(),
        "overall_ratio": comparison.overall(),
        "only_old": logs(&comparison.unmatched[0]),
        "only_new": logs(&comparison.unmatched[1]),
        "differences": differences.collect::<Json>(),
    })
}
