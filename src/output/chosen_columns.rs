//! The columns of a report that `--columns` names.

use itertools::Itertools;

use super::Report;
use super::records::BRIEF;
use super::settings::Settings;
use crate::analysis::columns::{Column, Kind, spaced};
use crate::analysis::line::Line;
use crate::analysis::query::Layout;
use crate::analysis::{QueryError, catalog};
use crate::model::axis::Axis;
use crate::model::fact::Fact;
use crate::model::op::Direction;

/// Says `best` or `tie`.
pub const MARK: &str = "best";
const BRIEF_SETTINGS: [&str; 4] = ["op", "threads", "queue_depth", "block_size"];
const BRIEF_FIGURES: [&str; 6] =
    ["speed", "speed_mb", "margin", "iops", "latency_p99", "cpu_per_gib"];

pub fn of(report: &Report, names: &[String]) -> Result<Vec<Column>, QueryError> {
    let each: Vec<_> = names.iter().map(|name| named(report, name)).try_collect()?;
    Ok(each.into_iter().flatten().unique_by(|column| column.name.clone()).collect())
}

fn named(report: &Report, name: &str) -> Result<Vec<Column>, QueryError> {
    let (rows, ways) = (report.selection.rows, report.query.directions());
    let column = match name {
        BRIEF => return brief(report),
        MARK => mark(report),
        _ => catalog::find(name, rows, &ways)?,
    };
    let goes_both_ways = |line: &Line| {
        line.direction.is_none() && Direction::BOTH.iter().all(|it| line.logs_in(*it).count() > 0)
    };
    // One cell would show the reads and hide the writes.
    if column.figures.len() > 1 && report.selection.shown().iter().any(goes_both_ways) {
        let directed = |way| catalog::find(&format!("{way}_{}", column.name), rows, &ways);
        return ways.iter().map(directed).collect();
    }
    Ok(vec![if column.kind == Kind::Axis(Axis::Op) { Settings::op_column() } else { column }])
}

/// With whatever else tells the rows apart, and the figures that were asked for.
fn brief(report: &Report) -> Result<Vec<Column>, QueryError> {
    let (query, rows) = (report.query, report.selection.rows);
    let all = |names: &[&str]| of(report, &names.iter().map(|it| (*it).to_owned()).collect_vec());
    let is_joined = query.layout == Layout::Joined;
    let mut columns = all(&BRIEF_SETTINGS[usize::from(is_joined)..])?;
    let varying = Settings::of(report).varying.into_iter();
    columns.extend(varying.filter(|column| column.kind != Kind::Fact(Fact::Regime)));
    let asked = query.figures.iter().map(|figure| figure.metric.name);
    let error = rows.iter().any(|row| row.is_failed()).then_some("error");
    let has_loader = rows.iter().any(|row| row.fact(Fact::Loader).is_known());
    let own = ["loader", "seconds"].into_iter().filter(|_| has_loader);
    let rest = own.chain(BRIEF_FIGURES).chain(asked).chain([MARK, "warnings"]).chain(error);
    columns.extend(all(&rest.collect_vec())?);
    Ok(columns)
}

fn mark(report: &Report) -> Column {
    let marks = report.marks();
    Column::plain(MARK, Kind::Item, move |line| {
        let own = marks.iter().filter(|(figure, _)| line.figure(*figure).is_some()).collect_vec();
        spaced(own.iter().filter_map(|(figure, marks)| {
            let mark = marks.get(&line.point)?;
            Some(if own.len() > 1 {
                format!("{mark}:{}", figure.direction)
            } else {
                (*mark).into()
            })
        }))
    })
}
