//! PerfKit Benchmarker's samples, one JSON object on each line.

use std::io::{self, Write};

use serde_json::json;

use super::{Report, tags};
use crate::analysis::columns::{once_each, spaced};
use crate::analysis::history::date_of;
use crate::analysis::line::Line;

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let owner = std::env::var("USER").unwrap_or_else(|_| "unknown".into());
    let now = jiff::Timestamp::now().as_millisecond() as f64 / 1e3;
    for line in report.answer.shown() {
        for figure in &report.query.figures {
            let Some((value, row)) =
                line.figure(*figure).zip(line.going(figure.direction).find(|it| !it.is_failed()))
            else {
                continue;
            };
            let run = row.folder().unwrap_or("".as_ref()).as_os_str().as_encoded_bytes();
            let sample = json!({
                "metric": figure.to_string(),
                "value": value,
                "unit": figure.metric().unit,
                "timestamp": date_of(row).unwrap_or(now),
                "test": "aiobench",
                "product_name": "aiobench",
                "official": false,
                "owner": owner,
                "run_uri": format!("{:08x}", twox_hash::XxHash64::oneshot(0, run) >> 32),
                "sample_uri": random_uuid(),
                "labels": labels(tags::of(row), line),
            });
            writeln!(out, "{sample}")?;
        }
    }
    Ok(())
}

/// PerfKit splits them at `|,|` and knows no escape, so a value's bars become broken ones.
fn labels(mut tags: std::collections::BTreeMap<String, String>, line: &Line) -> String {
    let codes = spaced(once_each(line.logs().flat_map(|row| &row.warnings).map(|it| &*it.code)));
    tags.insert(
        "warnings".into(),
        crate::model::text::printable(codes.as_text().unwrap_or("none")).into(),
    );
    tags.iter()
        .map(|(key, value)| format!("|{key}:{}|", value.replace('|', "¦")))
        .collect::<Vec<_>>()
        .join(",")
}

fn random_uuid() -> String {
    let hex = format!("{:032x}", fastrand::u128(..));
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}
