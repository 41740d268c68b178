//! Many nodes' summaries, for the formats that programs read.

use serde_json::{Value as Json, json};

use super::json_text::of_value;
use crate::analysis::cluster::{Summary, run_of};
use crate::analysis::columns::spaced;
use crate::model::axis::AXES;
use crate::model::axis::Axis;
use crate::model::fact::{Fact, Role};
use crate::model::value::Value;

/// The columns that say which point a summary is.
pub(super) fn keys(points: &[Summary]) -> Vec<(&'static str, Vec<Value>)> {
    let column = |name, cell: &dyn Fn(&Summary) -> Value| (name, points.iter().map(cell).collect());
    let op = |point: &Summary| point.example.op_facing(point.direction);
    let axes = AXES
        .into_iter()
        .filter(|axis| *axis != Axis::Op)
        .map(|axis| column(axis.name, &|point| point.example.setting(axis).clone()));
    let facts = Fact::with_role(Role::Workload)
        .map(|fact| column(fact.name, &|point| point.example.fact(fact).clone()));
    let run = column("run", &|point| run_of(point.example).map(str::to_owned).into());
    [column("op", &op)].into_iter().chain(axes).chain(facts).chain([run]).collect()
}

/// The header, and a record for each.
pub(super) fn records(points: &[Summary]) -> Vec<Vec<Value>> {
    let keys = keys(points);
    let names = keys.iter().map(|(name, _)| *name).chain([
        "nodes",
        "expected_nodes",
        "total_speed",
        "median_speed",
        "slowest_speed",
        "slowest_node",
        "outliers",
        "failed_nodes",
        "warnings",
        "left_out_nodes",
    ]);
    let record = |(place, point): (usize, &Summary)| {
        let figures = [
            (point.speeds.len() as u64).into(),
            (point.expected as u64).into(),
            point.total.into(),
            point.median().into(),
            point.slowest().map(|node| node.speed).into(),
            point.slowest().map(|node| node.name.clone()).into(),
            spaced(point.outlying().iter().map(|node| node.name.as_str())),
            spaced(point.failed.iter().map(String::as_str)),
            spaced(point.codes.iter().copied()),
            spaced(point.left_out.iter().map(|(name, _)| name.as_str())),
        ];
        keys.iter().map(|(_, values)| values[place].clone()).chain(figures).collect()
    };
    [names.map(Value::from).collect()]
        .into_iter()
        .chain(points.iter().enumerate().map(record))
        .collect()
}

pub(super) fn json(points: &[Summary]) -> Vec<Json> {
    let records = records(points);
    let object = |(record, point): (&Vec<Value>, &Summary)| {
        let mut object: Json = records[0]
            .iter()
            .map(Value::to_string)
            .zip(record.iter().cloned().map(of_value))
            .collect();
        object["outliers"] = point
            .outlying()
            .iter()
            .map(|node| json!({"node": node.name, "speed": node.speed}))
            .collect();
        (object["failed_nodes"], object["warnings"]) = (json!(point.failed), json!(point.codes));
        object["left_out_nodes"] = point.left_out.iter().map(|(name, _)| name.as_str()).collect();
        object
    };
    records[1..].iter().zip(points).map(object).collect()
}
