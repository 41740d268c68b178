//! What the page's charts and table are drawn from: each direction of each line.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use serde_json::{Map, Value as Json, json};

use super::point::{CHARTED, ChartPoint};
use super::{history, paced};
use crate::analysis::columns::{Column, Field, Kind};
use crate::analysis::history::date_of;
use crate::analysis::line::Line;
use crate::analysis::nodes::{Nodes, run_of};
use crate::model::axis::Axis;
use crate::model::fact::Fact;
use crate::model::op::Direction;
use crate::model::text::printable;
use crate::output::Report;
use crate::output::settings::Settings;

const MOST_TIMELINES: usize = 200;

/// Without `has_verdicts` no point is marked as the best.
pub fn of(report: &Report, has_verdicts: bool) -> Map<String, Json> {
    let nodes = Nodes::of(report.selection.rows);
    let marks = if has_verdicts { report.marks() } else { Vec::new() };
    let varying = Settings::of(report).varying;
    let (of_the_run, mut settings): (Vec<_>, Vec<_>) = varying.into_iter().partition(is_of_the_run);
    settings.retain(|column| {
        let is_charted = |axis| axis == Axis::Op || CHARTED.contains(&axis);
        !column.kind.axis().is_some_and(is_charted) && !column.is_result()
    });
    let jobs = report.selection.rows.iter().filter_map(run_of).unique().count();
    let run_name = |columns: &[Column], line: &Line| match run_of(line.first()) {
        // As in the map of the nodes, whatever folder the rank's logs are in.
        Some(job) if jobs > 1 => printable(&format!("{}, {job}", nodes.name(line.first()))).into(),
        Some(_) => printable(&nodes.name(line.first())).into(),
        None => described(columns.iter(), line),
    };
    let mut entries = Vec::new();
    for line in report.selection.shown() {
        let is_shown = |way: &Direction| {
            line.direction.is_none_or(|direction| direction == *way)
                && line.logs_in(*way).next().is_some()
        };
        let ways: Vec<_> =
            report.query.directions().into_iter().filter(is_shown).map(Some).collect();
        for direction in if ways.is_empty() { vec![None] } else { ways } {
            let is_mixed = line.first().directions().len() > 1;
            entries.push(ChartPoint {
                line: *line,
                direction,
                op: direction.map_or("unknown".into(), |way| {
                    format!("{}{way}", if is_mixed { "mixed " } else { "" })
                }),
                run: run_name(&of_the_run, line),
                is_best: marks.iter().any(|(figure, marks)| {
                    Some(figure.direction) == direction && marks.get(&line.point) == Some(&"best")
                }),
                host: described(of_the_run.iter().filter(|column| is_of_the_host(column)), line),
                variant: described(settings.iter(), line),
                date: line.logs().filter_map(date_of).reduce(f64::min),
            });
        }
    }
    join_reads_and_writes(&mut entries);
    Map::from_iter([
        ("points".into(), entries.iter().map(ChartPoint::json).collect()),
        ("paced".into(), paced::of(&entries)),
        ("timelines".into(), timelines(&entries)),
        ("most_timelines".into(), MOST_TIMELINES.into()),
        ("histories".into(), history::of(&entries, report.selection.rows)),
    ])
}

/// DeepSpeed keeps the two in folders whose paths differ only in those words. They are one run,
/// unless they have an operation in common.
fn join_reads_and_writes(entries: &mut [ChartPoint]) {
    let mut ops = HashMap::<String, HashSet<String>>::new();
    for entry in entries.iter() {
        ops.entry(entry.run.clone()).or_default().insert(entry.op.clone());
    }
    let both = |run: &str| run.replace("write", "read").replace("read", "{read,write}");
    let runs = ops.iter().map(|(run, ops)| (both(run), ops)).into_group_map();
    for entry in entries {
        let name = both(&entry.run);
        if matches!(runs[&name][..], [one, other] if one.is_disjoint(other)) {
            entry.run = name;
        }
    }
}

/// Whether it says where or when a point ran, rather than how.
fn is_of_the_run(column: &Column) -> bool {
    use Field::{Device, File, Folder, Labels};
    is_of_the_host(column) || matches!(column.kind, Kind::Field(Device | Labels | Folder | File))
}

fn is_of_the_host(column: &Column) -> bool {
    matches!(column.kind, Kind::Fact(Fact::Host | Fact::Tool) | Kind::Field(Field::Dirs))
}

fn described<'a>(columns: impl Iterator<Item = &'a Column>, line: &Line) -> String {
    let mut words = columns
        .map(|column| (column, column.flat(line)))
        .filter(|(_, value)| value.is_known())
        .map(|(column, value)| {
            let needs_name =
                matches!(column.kind, Kind::Axis(_) | Kind::Fact(_)) && !is_of_the_run(column);
            if needs_name { format!("{}={value}", column.name) } else { value.to_string() }
        });
    printable(&words.join(", ")).into()
}

/// The speed over time of the longest runs.
fn timelines(entries: &[ChartPoint]) -> Json {
    let recorded = entries.iter().enumerate().filter_map(|(point, entry)| {
        let row = entry.line.logs_in(entry.direction?).find(|row| row.timeline.is_some())?;
        // A mixed run has one line for both directions.
        let is_first =
            row.directions().first() == entry.direction.as_ref() || row.directions().len() < 2;
        Some((
            row.fact(Fact::Seconds).as_number().unwrap_or(0.0),
            point,
            row.timeline.as_ref().filter(|_| is_first)?,
        ))
    });
    let mut recorded: Vec<_> = recorded.collect();
    recorded.sort_by(|left, right| right.0.total_cmp(&left.0));
    let longest = recorded.into_iter().take(MOST_TIMELINES);
    longest
        .map(|(_, point, timeline)| {
            json!({
                "point": point,
                "speeds": timeline.speeds,
                "temperatures": timeline.temperatures,
            })
        })
        .collect()
}
