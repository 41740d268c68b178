//! PerfKit Benchmarker's samples, one JSON object on each line.

use std::io::{self, Write};

use itertools::Itertools;
use serde_json::json;

use crate::analysis::columns::spaced;
use crate::analysis::figure::Figure;
use crate::analysis::history::date_of;
use crate::analysis::line::Line;
use crate::analysis::nodes::Nodes;
use crate::model::text::printable;
use crate::output::{Report, tags};

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let owner = std::env::var("USER").unwrap_or_else(|_| "unknown".into());
    let now = jiff::Timestamp::now().as_millisecond() as f64 / 1e3;
    let nodes = Nodes::of(report.selection.rows);
    for line in report.selection.shown() {
        for figure in &report.query.figures {
            let Some((value, row)) = line
                .figure(*figure)
                .zip(line.logs_in(figure.direction).find(|row| !row.is_failed()))
            else {
                continue;
            };
            let run = row.folder().unwrap_or("".as_ref()).as_os_str().as_encoded_bytes();
            let sample = json!({
                "metric": figure.to_string(),
                "value": value,
                "unit": figure.metric.unit,
                "timestamp": date_of(row).unwrap_or(now),
                "test": "aiobench",
                "product_name": "aiobench",
                "official": false,
                "owner": owner,
                "run_uri": format!("{:08x}", twox_hash::XxHash64::oneshot(0, run) >> 32),
                "sample_uri": random_uuid(),
                "labels": labels(tags::of(row, &nodes), line, *figure),
            });
            writeln!(out, "{sample}")?;
        }
    }
    Ok(())
}

/// PerfKit splits them at `|,|` and knows no escape, so a value's bars become broken ones.
fn labels(
    mut tags: std::collections::BTreeMap<String, String>,
    line: &Line,
    figure: Figure,
) -> String {
    let codes = spaced(line.codes(&[figure]));
    tags.insert("warnings".into(), printable(codes.as_text().unwrap_or("none")).into());
    tags.iter().map(|(key, value)| format!("|{key}:{}|", value.replace('|', "¦"))).join(",")
}

fn random_uuid() -> String {
    uuid::Builder::from_random_bytes(fastrand::u128(..).to_le_bytes()).into_uuid().to_string()
}
