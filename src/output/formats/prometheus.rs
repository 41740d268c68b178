//! A file for the node exporter's textfile collector.

use std::collections::BTreeMap;
use std::io::{self, Write};

use crate::analysis::history::date_of;
use crate::analysis::line::Line;
use crate::analysis::nodes::Nodes;
use crate::model::axis::Axis;
use crate::model::metric::Combine;
use crate::model::size::GIB;
use crate::model::text::printable;
use crate::output::{Report, tags};

/// Our unit, Prometheus's base unit, and the factor between them.
const UNITS: [(&str, &str, f64); 7] = [
    ("GiB/s", "bytes_per_second", GIB as f64),
    ("GiB", "bytes", GIB as f64),
    ("s", "seconds", 1.0),
    ("us", "seconds", 1e-6),
    ("s/GiB", "seconds", 1.0),
    ("1/s", "per_second", 1.0),
    ("%", "ratio", 0.01),
];

/// From a point's labels, each sample's labels and value.
type Samples<'a> = &'a dyn Fn(&str, &Line) -> Vec<(String, f64)>;

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let points = newest_of_each(report);
    let mut gauge = |name: &str, help: &str, samples: Samples| {
        let mut all = points.iter().flat_map(|(labels, line)| samples(labels, line)).peekable();
        if all.peek().is_some() {
            writeln!(out, "# HELP aiobench_{name} {help}\n# TYPE aiobench_{name} gauge")?;
        }
        all.try_for_each(|(labels, value)| {
            writeln!(out, "aiobench_{name}{{{}}} {value}", labels.trim_start_matches(','))
        })
    };
    let one = |labels: &str, value: Option<f64>| {
        Vec::from_iter(value.map(|value| (labels.to_owned(), value)))
    };
    for figure in &report.query.figures {
        let (_, unit, factor) = UNITS
            .iter()
            .find(|(ours, ..)| *ours == figure.metric.unit)
            .expect("every unit is listed");
        let how = if figure.metric.combine == Combine::Largest { "largest" } else { "median" };
        let help = format!("The {how} {figure} of a point's repeats.");
        gauge(&format!("{figure}_{unit}"), &help, &|labels, line| {
            one(labels, line.figure(*figure).map(|value| value * factor))
        })?;
    }
    gauge("failed_logs", "How many of a point's repeats failed.", &|labels, line| {
        one(labels, Some(line.logs().filter(|row| row.is_failed()).count() as f64))
    })?;
    gauge("started_timestamp_seconds", "When a point was measured.", &|labels, line| {
        one(labels, date_of(line.first()))
    })?;
    gauge("warning", "1 for each reason to doubt a point's figures.", &|labels, line| {
        let codes = line.codes(&report.query.figures);
        codes
            .map(|code| (format!("{labels},code=\"{}\"", escaped(&printable(code))), 1.0))
            .collect()
    })
}

/// The collector refuses two samples with the same labels.
fn newest_of_each<'a>(report: &Report<'a>) -> BTreeMap<String, Line<'a>> {
    let mut lines: Vec<_> =
        report.selection.shown().iter().map(|line| report.selection.points[line.point]).collect();
    lines.sort_by(|left, right| {
        date_of(left.first()).unwrap_or(0.0).total_cmp(&date_of(right.first()).unwrap_or(0.0))
    });
    let nodes = Nodes::of(report.selection.rows);
    let labelled = |line: Line<'a>| {
        let mut tags = tags::of(line.first(), &nodes);
        // The reads and writes of a joined line have no one operation.
        tags.retain(|key, _| {
            key != "op" || line.common(|row| row.setting(Axis::Op).clone()).is_known()
        });
        (tags.iter().map(|(key, value)| format!(",{key}=\"{}\"", escaped(value))).collect(), line)
    };
    lines.into_iter().map(labelled).collect()
}

fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"")
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_unit_has_its_counterpart() {
        for metric in crate::model::metric::METRICS {
            assert!(super::UNITS.iter().any(|(ours, ..)| *ours == metric.unit), "{}", metric.unit);
        }
    }
}
