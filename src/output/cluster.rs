//! Many nodes' summaries, for the formats that programs read.

use serde_json::{Value as Json, json};

use super::chosen_columns::MARK;
use super::keys::KeyColumn;
use super::records::Records;
use crate::analysis::cluster::{Node, Summary};
use crate::analysis::columns::{Column, Kind, spaced};
use crate::analysis::nodes::run_of;
use crate::model::axis::AXES;
use crate::model::fact::{Fact, Role};
use crate::model::op::Direction;
use crate::model::value::Value;

pub(super) fn keys(points: &[Summary]) -> Vec<KeyColumn> {
    let logs: Vec<_> = points.iter().map(|point| (point.example, point.direction)).collect();
    let run =
        Column::plain("run", Kind::Item, |line| run_of(line.first()).map(str::to_owned).into());
    (AXES.map(Column::of_axis).into_iter())
        .chain(Fact::with_role(Role::Workload).map(Column::of_fact))
        .chain([run])
        .map(|column| KeyColumn::of(column, &logs))
        .collect()
}

/// Its place and speed: by the total, or where no point has one by the median. A point that went
/// through a cache counts only if all did.
pub(super) fn fastest(points: &[Summary], direction: Direction) -> Option<(usize, f64)> {
    let has_figures = |point: &Summary| point.direction == direction && !point.speeds.is_empty();
    let measured = || points.iter().enumerate().filter(|(_, point)| has_figures(point));
    let is_through_a_cache = measured().all(|(_, point)| point.is_through_a_cache);
    let own = || measured().filter(|(_, point)| point.is_through_a_cache == is_through_a_cache);
    let has_total = own().any(|(_, point)| point.total.is_some());
    let speed = |point: &Summary| if has_total { point.total } else { point.median() };
    own()
        .filter_map(|(place, point)| Some((place, speed(point)?)))
        .max_by(|left, right| left.1.total_cmp(&right.1))
}

/// The places of the best points, of which none went through a cache.
pub(super) fn best(points: &[Summary]) -> Vec<usize> {
    let places = Direction::BOTH.into_iter().filter_map(|way| Some(fastest(points, way)?.0));
    places.filter(|place| !points[*place].is_through_a_cache).collect()
}

pub(super) fn records(points: &[Summary]) -> Records<'static> {
    let best = best(points);
    let marks = (0..points.len()).map(|place| best.contains(&place).then_some(MARK).into());
    let column = |name: &str, value: &dyn Fn(&Summary) -> Value| {
        (name.to_owned(), points.iter().map(value).collect())
    };
    let figures = [
        column("nodes", &|point| (point.speeds.len() as u64).into()),
        column("expected_nodes", &|point| (point.expected as u64).into()),
        column("total_speed", &|point| point.total.into()),
        column("median_speed", &|point| point.median().into()),
        column("slowest_speed", &|point| point.slowest().map(|node| node.speed).into()),
        column("slowest_node", &|point| point.slowest().map(|node| node.name.clone()).into()),
        column("outliers", &|point| spaced(point.outlying().iter().map(|node| &*node.name))),
        column("failed_nodes", &|point| spaced(point.failed.iter().map(String::as_str))),
        column("warnings", &|point| spaced(point.codes.iter().copied())),
        column("left_out_nodes", &|point| spaced(point.left_out.iter().map(|(name, _)| &**name))),
        (MARK.to_owned(), marks.collect()),
    ];
    let brief = ["nodes", "total_speed", "median_speed", "slowest_speed", "slowest_node"];
    Records::new(keys(points), figures, &[&brief[..], &["failed_nodes", MARK, "warnings"]].concat())
}

/// The records, with lists where CSV has words between spaces.
pub(super) fn json(points: &[Summary]) -> Vec<Json> {
    let object = |(mut object, point): (Json, &Summary)| {
        let outlier = |node: &Node| json!({"node": node.name, "speed": node.speed});
        object["outliers"] = point.outlying().iter().map(outlier).collect();
        (object["failed_nodes"], object["warnings"]) = (json!(point.failed), json!(point.codes));
        object["left_out_nodes"] = point.left_out.iter().map(|(name, _)| name.as_str()).collect();
        object
    };
    records(points).objects().zip(points).map(object).collect()
}
