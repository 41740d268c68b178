//! `{"schema": 1, "rows": [...]}`, streamed with one row on each line, and then the sections.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::LazyLock;

use itertools::Itertools;
use serde::{Serialize, Serializer};
use serde_json::{Value as Json, json};

use crate::analysis::columns::{self, Cell, Column, DIR_FIELDS};
use crate::analysis::line::Line;
use crate::analysis::pivot::{Grid, GridRow};
use crate::analysis::query::Layout;
use crate::model::redact::harmless_origin;
use crate::model::row::{ORIGIN_KEYS, Row, SCHEMA};
use crate::model::size::Size;
use crate::model::text::printable;
use crate::model::value::Value;
use crate::output::provenance::Provenance;
use crate::output::settings::Settings;
use crate::output::{Document, Records, Report, chosen_columns, chunks, cluster};

/// Rises when a field goes or changes its meaning, not when one is added.
/// Summarised rows have their logs only up to these counts. More could not be read back.
const MOST_LOGS: usize = 10_000;
const MOST_LOGS_IN_A_ROW: usize = 250;

pub fn write(document: &Document, out: &mut dyn Write) -> io::Result<()> {
    match document.report() {
        Some(report) if document.columns.is_empty() => write_report(report, None, out)?,
        // A grid's or a sum's columns are not those of the rows.
        Some(report) if report.query.lists_lines() && document.records.is_none() => {
            write_report(report, chosen_columns::of(report, &document.columns).ok(), out)?
        }
        _ => {
            let has_rows = document.records.is_some() || !document.columns.is_empty();
            let table = has_rows.then(|| document.flat_table());
            write!(out, "{{\n  \"schema\": {SCHEMA}")?;
            write_section("rows", &table.iter().flat_map(Records::objects).collect(), out)?;
        }
    }
    document.sections.iter().try_for_each(|(name, json)| write_section(name, json, out))?;
    let provenance = document.provenance.as_ref();
    let has_no_best = document.shows_report && !document.sections.contains_key("best");
    let common = [
        ("best", document.report().filter(|_| has_no_best).map(best_rows)),
        ("machine", provenance.map(Provenance::machine_json)),
        ("runs", provenance.map(|provenance| json!(provenance.runs))),
        ("command", document.command.as_ref().map(|command| json!(command))),
    ];
    for (name, json) in common {
        json.iter().try_for_each(|json| write_section(name, json, out))?;
    }
    writeln!(out, "\n}}")
}

/// For each direction; of a cluster, the best of its sums.
fn best_rows(report: &Report) -> Json {
    if report.query.sums_nodes {
        let points = report.summaries();
        let all = cluster::json(&points);
        return cluster::best(&points).into_iter().map(|place| all[place].clone()).collect();
    }
    let rankings = report.rankings();
    let sound = rankings.iter().filter(|ranking| ranking.is_sound());
    sound.map(|ranking| of_line(&Line::of(&ranking.judged_logs(&ranking.best)))).collect()
}

fn write_section(name: &str, json: &Json, out: &mut dyn Write) -> io::Result<()> {
    let text = format!("{json:#}");
    let lines = text.split('\n').map(|line| safe_on_a_terminal(line.to_owned()));
    write!(out, ",\n  \"{name}\": {}", lines.format("\n  "))
}

fn write_report(
    report: &Report,
    chosen: Option<Vec<Column>>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (is_whole, lines) = (chosen.is_none(), report.selection.shown());
    let columns = chosen.unwrap_or_else(|| report.columns());
    let (columns, of_a_log) = (keyed(columns), keyed(columns::all()));
    let are_logs = !report.query.summarises && report.query.layout == Layout::AsLogged;
    let counts = || lines.iter().map(|line| line.logs().count());
    let has_room =
        counts().sum::<usize>() <= MOST_LOGS && counts().all(|it| it <= MOST_LOGS_IN_A_ROW);
    write!(out, "{{\"schema\": {SCHEMA}, \"rows\": [")?;
    chunks::write(lines.len(), out, |mut places, text| {
        places.try_for_each(|place| {
            let line = &lines[place];
            text.extend(if place == 0 { "\n" } else { ",\n" }.as_bytes());
            write_row(&columns, line, text)?;
            if !is_whole || !(are_logs || has_room) {
                return Ok(());
            } else if are_logs {
                return append_rest_of_log(line.first(), text);
            }
            // The row cannot tell which of its logs failed or has a warning.
            text.pop();
            text.extend(b",\"logs\":");
            enclose(*b"[]", line.logs(), text, |log, text| {
                write_row(&of_a_log, &Line::of_log(log), text)?;
                append_rest_of_log(log, text)
            })?;
            text.write_all(b"}")
        })
    })?;
    if let Some(axes) = &report.query.pivot {
        let (others, grids) = Settings::of(report).into_grids(report, axes);
        write_next_list(
            "grids",
            grids.iter().map(|grid| of_grid(grid, axes, &others, lines)),
            out,
        )?;
    }
    if report.query.sums_nodes {
        write_next_list("cluster", cluster::json(&report.summaries()), out)?;
    }
    write!(out, "\n]")
}

fn keyed(columns: Vec<Column>) -> Vec<(String, Column)> {
    columns.into_iter().map(|column| (format!("{}:", json!(column.name)), column)).collect()
}

fn write_row(columns: &[(String, Column)], line: &Line, out: &mut Vec<u8>) -> io::Result<()> {
    enclose(*b"{}", columns, out, |(key, column), out| {
        out.extend_from_slice(key.as_bytes());
        write_cell(column.cell(line), out)
    })
}

/// What has no column, but is needed to judge the row once it is read back. `out` ends in the row.
fn append_rest_of_log(log: &Row, out: &mut Vec<u8>) -> io::Result<()> {
    if log.origin.is_none() {
        return Ok(());
    }
    let cluster = log.membership.iter().flat_map(|member| {
        [
            ("cluster.run", member.run.clone().into()),
            ("cluster.ranks", member.ranks.into()),
            ("cluster.point", member.point.into()),
            ("cluster.span_seconds", member.span_seconds.into()),
        ]
    });
    let own = [
        ("file_size_chosen", u32::from(log.is_file_size_chosen).into()),
        ("planned_logs", log.planned_logs.into()),
    ];
    let origin = ORIGIN_KEYS.iter().map(|(key, _)| (*key, harmless_origin(key, log).into()));
    let all = own.into_iter().chain(origin).chain(cluster);
    out.pop();
    out.extend(b",\"log\":");
    write_object(all.filter(|(_, value): &(_, Value)| value.is_known()), out)?;
    if let Some(fresh) = log.afresh() {
        let fresh = safe_on_a_terminal(of_line(&Line::of_log(&fresh)).to_string());
        write!(out, ",\"fresh\":{fresh}")?;
    }
    out.write_all(b"}")
}

/// Closes the list before it, and leaves its own open.
fn write_next_list(
    key: &str,
    items: impl IntoIterator<Item = Json>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let lines = items.into_iter().map(|item| format!("\n{}", safe_on_a_terminal(item.to_string())));
    write!(out, "\n], \"{key}\": [{}", lines.format(","))
}

fn write_cell(cell: Cell, out: &mut Vec<u8>) -> io::Result<()> {
    match cell {
        Cell::One(value) => write_value(value, out),
        Cell::Words(words) => enclose(*b"[]", words, out, |word, out| write_text(&word, out)),
        Cell::Labels(labels) => {
            write_object(labels.iter().map(|(key, value)| (&**key, value.clone().into())), out)
        }
        Cell::Remarks(remarks) => enclose(*b"[]", remarks, out, |remark, out| {
            write_object(
                [
                    ("code", Value::Text(remark.code.clone())),
                    ("message", remark.message.clone().into()),
                ],
                out,
            )
        }),
        Cell::Dirs(line) => enclose(*b"[]", 0..line.first().dirs.len(), out, |index, out| {
            write_object(DIR_FIELDS.iter().map(|(name, _, get)| (*name, get(&line, index))), out)
        }),
    }
}

fn write_object<'a>(
    fields: impl IntoIterator<Item = (&'a str, Value)>,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    enclose(*b"{}", fields, out, |(key, value), out| {
        write_text(key, out)?;
        out.push(b':');
        write_value(value, out)
    })
}

/// Writes a list or an object directly: a `Json` tree for each row is several times as slow.
fn enclose<T>(
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    write: impl Fn(T, &mut Vec<u8>) -> io::Result<()>,
) -> io::Result<()> {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(item, out)?;
    }
    out.push(close);
    Ok(())
}

fn write_value(value: Value, out: &mut Vec<u8>) -> io::Result<()> {
    match value {
        Value::Text(text) => write_text(&text, out),
        Value::Unknown => out.write_all(b"null"),
        other => Ok(serde_json::to_writer(out, &other)?),
    }
}

fn write_text(text: &str, out: &mut Vec<u8>) -> io::Result<()> {
    if let Cow::Borrowed(_) = printable(text) {
        return Ok(serde_json::to_writer(out, text)?);
    }
    out.write_all(safe_on_a_terminal(json!(text).to_string()).as_bytes())
}

/// JSON itself escapes only the first 32 control characters.
fn safe_on_a_terminal(json: String) -> String {
    if printable(&json) == json {
        return json;
    }
    let escape = |character: char| match character.to_string() {
        plain if printable(&plain) == plain => plain,
        _ => format!("\\u{:04x}", u32::from(character)),
    };
    json.chars().map(escape).collect()
}

fn of_grid(grid: &Grid, axes: &[Column; 2], others: &[Column], lines: &[Line]) -> Json {
    let table = |cell: &dyn Fn(usize) -> Json| -> Json {
        let row = |row: &GridRow| -> Json {
            grid.across.iter().map(|value| row.cells.get(value).map(|place| cell(*place))).collect()
        };
        grid.rows.iter().map(row).collect()
    };
    let names = others.iter().map(|column| &*column.name);
    json!({
        "metric": grid.figure.to_string(),
        "where": names.zip(grid.others.iter().map(|value| json!(value))).collect::<Json>(),
        "down": {
            "name": axes[0].name,
            "values": grid.rows.iter().map(|row| &row.down).collect_vec(),
        },
        "across": {"name": axes[1].name, "values": grid.across},
        "cells": table(&|place| lines[place].figure(grid.figure).into()),
        "row_indexes": table(&Json::from),
    })
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Count(count) | Self::Bytes(Size(count)) => serializer.serialize_u64(*count),
            Self::Real(real) => serializer.serialize_f64(*real),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Unknown => serializer.serialize_none(),
        }
    }
}

/// A row, for use in a section.
pub fn of_line(line: &Line) -> Json {
    static COLUMNS: LazyLock<Vec<Column>> = LazyLock::new(columns::all);
    let cell = |column: &Column| {
        let mut text = Vec::new();
        write_cell(column.cell(line), &mut text)
            .ok()
            .and_then(|()| serde_json::from_slice::<Json>(&text).ok())
    };
    COLUMNS.iter().map(|column| (column.name.as_str(), cell(column))).collect()
}
