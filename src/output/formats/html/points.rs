//! What the page's charts and table are drawn from: each direction of each line.

use itertools::Itertools;
use serde_json::{Map, Value as Json, json};

use super::history;
use crate::analysis::columns::{Column, Kind};
use crate::analysis::figure::Figure;
use crate::analysis::history::date_of;
use crate::analysis::line::Line;
use crate::model::axis::Axis;
use crate::model::fact::Fact;
use crate::model::metric::Metric;
use crate::model::op::Direction;
use crate::model::row::{Row, warning_codes};
use crate::model::text::printable;
use crate::output::context::Context;
use crate::output::json_text::of_value;
use crate::output::{Report, effective};

/// The charts lay these out; whatever else varies makes another set of charts.
pub const CHARTED: [Axis; 3] = [Axis::Threads, Axis::QueueDepth, Axis::BlockSize];
const FIGURES: [Metric; 5] =
    [Metric::Speed, Metric::Margin, Metric::Iops, Metric::LatencyP99, Metric::CpuPerGib];
/// Columns that say where or when a point ran, rather than how.
const OF_THE_RUN: [&str; 7] = ["host", "tool", "dirs", "device", "labels", "folder", "file"];
const MOST_TIMELINES: usize = 200;

pub struct Entry<'a> {
    pub line: Line<'a>,
    direction: Option<Direction>,
    pub op: String,
    /// All that varies among the runs, and only that of it which lasts from night to night.
    run: String,
    pub host: String,
    pub variant: String,
    pub date: Option<f64>,
}

pub fn of(report: &Report) -> Map<String, Json> {
    let varying = Context::of(report).varying;
    let (of_the_run, mut settings): (Vec<_>, Vec<_>) =
        varying.into_iter().partition(|column| OF_THE_RUN.contains(&&*column.name));
    settings.retain(|column| {
        column.name != "op"
            && CHARTED.iter().all(|axis| axis.name != column.name)
            && !column.is_result()
    });
    let mut entries = Vec::new();
    for line in report.answer.shown() {
        let is_shown = |way: &Direction| {
            line.facing.is_none_or(|facing| facing == *way) && line.going(*way).next().is_some()
        };
        let ways: Vec<_> =
            report.query.directions().into_iter().filter(is_shown).map(Some).collect();
        for direction in if ways.is_empty() { vec![None] } else { ways } {
            let is_mixed = line.first().directions().len() > 1;
            entries.push(Entry {
                line: *line,
                direction,
                op: direction.map_or("unknown".into(), |way| {
                    format!("{}{way}", if is_mixed { "mixed " } else { "" })
                }),
                run: described(of_the_run.iter(), line),
                host: described(
                    of_the_run
                        .iter()
                        .filter(|column| ["host", "tool", "dirs"].contains(&&*column.name)),
                    line,
                ),
                variant: described(settings.iter(), line),
                date: line.logs().filter_map(date_of).reduce(f64::min),
            });
        }
    }
    Map::from_iter([
        ("points".into(), entries.iter().map(Entry::json).collect()),
        ("timelines".into(), timelines(&entries)),
        ("histories".into(), history::of(&entries, report.answer.rows)),
    ])
}

fn described<'a>(columns: impl Iterator<Item = &'a Column>, line: &Line) -> String {
    let mut words = columns
        .map(|column| (column, column.flat(line)))
        .filter(|(_, value)| value.is_known())
        .map(|(column, value)| {
            let needs_name = matches!(column.kind, Kind::Axis(_) | Kind::Fact(_))
                && !OF_THE_RUN.contains(&&*column.name);
            if needs_name { format!("{}={value}", column.name) } else { value.to_string() }
        });
    printable(&words.join(", ")).into()
}

impl Entry<'_> {
    pub fn figure(&self, metric: Metric) -> Option<f64> {
        self.line.figure(Figure { direction: self.direction?, metric })
    }

    pub fn is_flawed(&self) -> bool {
        let speed = self.direction.map(|direction| Figure { direction, metric: Metric::Speed });
        speed.and_then(|speed| self.line.flaw(speed)).is_some()
    }

    fn json(&self) -> Json {
        let logs = || self.line.logs().filter(|row| self.direction.is_none_or(|way| row.goes(way)));
        let codes = warning_codes(logs());
        let notes: Vec<_> = codes
            .map(str::to_owned)
            .chain(effective::notes(&self.line))
            .chain(logs().any(Row::is_merged).then(|| "merged".into()))
            .chain(logs().find_map(|row| Some(format!("failed: {}", row.error.as_ref()?))))
            .collect();
        let mut point = json!({
            "run": self.run,
            "variant": self.variant,
            "op": self.op,
            "date": self.date,
            "notes": printable(&notes.join(" ")),
        });
        CHARTED
            .into_iter()
            .for_each(|axis| point[axis.name] = of_value(self.line.first().setting(axis).clone()));
        // More digits would only make the file larger.
        let rounded = |figure: f64| match figure < 1e4 {
            true => format!("{figure:.4e}").parse().ok(),
            false => Some(figure.round()),
        };
        FIGURES
            .into_iter()
            .for_each(|metric| point[metric.name] = self.figure(metric).and_then(rounded).into());
        point
    }
}

/// Those of the longest runs.
fn timelines(entries: &[Entry]) -> Json {
    let recorded = entries.iter().enumerate().filter_map(|(point, entry)| {
        let row = entry.line.going(entry.direction?).find(|row| row.timeline.is_some())?;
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
