//! The JSON that `report`, `sweep` and `run` write, read back as rows.

use std::io;
use std::path::{Component, Path};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::excerpt;
use crate::logs::limits::{LONGEST_LINE, Limits};
use crate::model::axis::AXES;
use crate::model::fact::{FACTS, Fact};
use crate::model::measurement::Membership;
use crate::model::metric::{Combine, METRICS};
use crate::model::op::Direction;
use crate::model::row::{Dir, ORIGIN_KEYS, Row, SCHEMA};
use crate::model::value::Value;
use crate::model::warning::Warning;

/// Without these, a row could be taken for another point, or a flawed figure for a sound one.
const NEEDED: [&str; 8] =
    ["read_speed", "write_speed", "size", "tool", "dirs", "file", "error", "warnings"];

#[derive(Deserialize)]
struct Head {
    schema: u32,
}

#[derive(Deserialize)]
struct Report {
    rows: Vec<Rows>,
}

/// The logs of one row. Each is read as it comes, so that no tree of the whole file is held.
#[derive(Deserialize)]
#[serde(try_from = "Box<RawValue>")]
struct Rows(Vec<Row>);

pub fn is_one(text: &str) -> bool {
    let has = |key| memchr::memmem::find(text.as_bytes(), key).is_some();
    text.trim_start().starts_with('{') && has(b"\"schema\"".as_slice()) && has(b"\"rows\"")
}

/// A row's file is its log's path below `file`, so that two reports never pass for repeats.
pub fn rows(file: &Path, text: &str, limits: Limits) -> io::Result<Vec<Row>> {
    let refusal = |cause: &dyn std::fmt::Display| {
        let fix = "give the logs, or the whole JSON of report, sweep or run";
        io::Error::other(format!("{}; {fix}", excerpt(&cause.to_string())))
    };
    let Head { schema } = serde_json::from_str(text).map_err(|error| refusal(&error))?;
    if schema != SCHEMA {
        let cause = format!("it has schema {schema} and this aiobench reads {SCHEMA}; upgrade it");
        return Err(io::Error::other(cause));
    }
    let report: Report = serde_json::from_str(text).map_err(|error| refusal(&error))?;
    let mut rows = Vec::from_iter(report.rows.into_iter().flat_map(|rows| rows.0));
    if rows.len() > limits.runs_in(text) {
        return Err(limits.too_many_in(text));
    }
    for row in &mut rows {
        let log = row.file.take().unwrap_or_default();
        let names = log.components().filter(|part| matches!(part, Component::Normal(_)));
        row.file = Some(names.fold(file.to_owned(), |path, name| path.join(name)));
    }
    Ok(rows)
}

impl TryFrom<Box<RawValue>> for Rows {
    type Error = String;

    fn try_from(text: Box<RawValue>) -> Result<Self, String> {
        if text.get().len() as u64 > LONGEST_LINE.0 {
            return Err(format!("a row has more than {LONGEST_LINE}, the limit"));
        }
        let json: Json = serde_json::from_str(text.get()).map_err(|error| error.to_string())?;
        Ok(Self(match json["logs"].as_array() {
            Some(logs) => logs.iter().map(row).collect::<Result<_, _>>()?,
            None if json.get("failed_logs").is_some() => {
                return Err("a row is joined or summarised, and lacks its logs".into());
            }
            None => vec![row(&json)?],
        }))
    }
}

fn row(json: &Json) -> Result<Row, String> {
    let axes = AXES.into_iter().filter(|axis| !axis.is_optional()).map(|axis| axis.name);
    if let Some(lacking) = axes.chain(NEEDED).find(|name| json.get(name).is_none()) {
        return Err(format!("a row lacks the field {lacking}"));
    }
    let wrong = |name: &str| format!("a row has a wrong {name}: {}", json[name]);
    let mut row = Row { is_read_back: true, ..Row::default() };
    for axis in AXES {
        *row.setting_mut(axis) = match (json.get(axis.name), text(&json[axis.name])) {
            (None, _) => axis.default_value(),
            (_, None) => Value::Unknown,
            // Other tools have other words.
            (_, Some(word)) if !axis.choices.is_empty() => word.into(),
            (_, Some(number)) => axis.parse(&number).map_err(|_| wrong(axis.name))?,
        };
    }
    for fact in FACTS {
        let value =
            text(&json[fact.name]).map(|it| (fact.parse)(&it).ok_or_else(|| wrong(fact.name)));
        *row.fact_mut(fact) = value.transpose()?.into();
    }
    let passes = row.fact(Fact::Passes).as_number().unwrap_or(1.0).max(1.0);
    for (way, metric) in itertools::iproduct!(Direction::BOTH, METRICS) {
        let name = format!("{way}_{}", metric.name);
        if !json[&name].is_null() {
            let figure =
                json[&name].as_f64().filter(|it| *it >= 0.0).ok_or_else(|| wrong(&name))?;
            let count = if metric.combine == Combine::MedianPerPass { passes } else { 1.0 };
            row.figures.set(way, metric, figure * count);
        }
    }
    let list = |name: &str| json[name].as_array().into_iter().flatten();
    let remarks = |name: &str| {
        let remark = |it: &Json| Some(Warning::new(text(&it["code"])?, text(&it["message"])?));
        let all = json[name].as_array().and_then(|all| all.iter().map(remark).collect());
        all.ok_or_else(|| wrong(name))
    };
    (row.warnings, row.fallbacks) =
        (remarks("warnings")?, remarks("fallbacks").unwrap_or_default());
    row.dirs = list("dirs").map(dir).collect();
    for (key, value) in json["labels"].as_object().into_iter().flatten() {
        row.label(key, &text(value).unwrap_or_default());
    }
    let features = Vec::from_iter(list("features").filter_map(text)).join(" ");
    row.features = json["features"].is_array().then(|| Arc::new(features));
    row.file = text(&json["file"]).map(Into::into);
    add_rest_of_log(&mut row, json);
    if json["fresh"].is_object() && json["fresh"].get("fresh").is_none() {
        let is_file_size_chosen = row.is_file_size_chosen;
        row.fresh = Some(Box::new(Row { is_file_size_chosen, ..self::row(&json["fresh"])? }));
    }
    let has_speed = Direction::BOTH.iter().any(|way| row.speed(*way).is_some());
    match text(&json["error"]) {
        Some(cause) => row.fail(cause),
        None if !has_speed => row.fail("the row has neither a speed nor an error"),
        None => {}
    }
    Ok(row)
}

fn add_rest_of_log(row: &mut Row, json: &Json) {
    let log = &json["log"];
    let is_larger = row.fact(Fact::FileSize).as_number() > row.fact(Fact::Size).as_number();
    row.is_file_size_chosen = count(&log["file_size_chosen"]).map_or(is_larger, |it| it == 1);
    row.planned_logs = count(&log["planned_logs"]);
    let origin = ORIGIN_KEYS.map(|(key, _)| {
        let column = if key == "kernel" { key.into() } else { format!("drive_{key}") };
        text(&log[key]).or_else(|| text(&json[column])).unwrap_or_default()
    });
    let has_origin = log.is_object() || origin.iter().any(|said| !said.is_empty());
    row.origin = has_origin.then(|| Arc::new(origin));
    row.membership = membership(json).map(Box::new);
}

fn membership(json: &Json) -> Option<Membership> {
    let log = &json["log"];
    Some(Membership {
        run: text(&log["cluster.run"])?,
        rank: count(&json["rank"])?,
        ranks: count(&log["cluster.ranks"])?,
        point: count(&log["cluster.point"])?,
        span_seconds: log["cluster.span_seconds"].as_f64().filter(|span| *span > 0.0),
    })
}

fn count(json: &Json) -> Option<u32> {
    json.as_u64()?.try_into().ok()
}

fn dir(json: &Json) -> Dir {
    let both = |name| Direction::BOTH.map(|way| json[format!("{way}_{name}")].as_f64());
    let [path, device, file_system] = ["path", "device", "file_system"].map(|it| text(&json[it]));
    let (drives, speeds, margins) =
        (count(&json["drives"]).unwrap_or(0), both("speed"), both("margin"));
    Dir { path, device, file_system, drives, speeds, margins, ..Dir::default() }
}

/// As a log would spell it.
fn text(json: &Json) -> Option<String> {
    match json {
        Json::String(text) => Some(text.clone()),
        Json::Null => None,
        other => Some(other.to_string()),
    }
}
