//! The top of the page: the best settings, the machines and the warnings.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde_json::{Map, Value as Json, json};

use crate::analysis::frequency::frequencies;
use crate::model::fact::Fact;
use crate::model::prose::{counted, first_few};
use crate::model::row::{MACHINE_KEYS, ORIGIN_KEYS, Row};
use crate::model::text::printable;
use crate::output::Report;
use crate::output::block::Paragraph;
use crate::output::view;

const MOST_LISTED: usize = 20;
const MOST_VALUES: usize = 6;

/// Without `has_verdicts` no point is called the best: the document has its own answer.
pub fn of(report: &Report, has_verdicts: bool) -> Map<String, Json> {
    let rows = report.selection.rows;
    let (shared, verdicts) = view::headlines(report);
    let verdict = |paragraph: &Paragraph| {
        json!({
            "lead": printable(&paragraph.lead),
            "details": paragraph.details.iter().map(|detail| printable(detail)).collect::<Json>(),
        })
    };
    let codes = frequencies(rows, |row| {
        row.warnings.iter().chain(&row.fallbacks).map(|remark| &*remark.code).unique()
    });
    let warnings = codes.iter().filter_map(|frequency| {
        let example = frequency
            .first
            .warnings
            .iter()
            .chain(&frequency.first.fallbacks)
            .find(|remark| remark.code == frequency.item)?;
        Some(
            [frequency.item, &counted(frequency.count, "log"), &example.message]
                .map(|text| printable(text).into_owned()),
        )
    });
    let causes = frequencies(rows, |row| &row.error);
    let failures = causes.iter().map(|cause| {
        ["failed".into(), counted(cause.count, "log"), printable(cause.item).into_owned()]
    });
    let all = warnings.take(MOST_LISTED).chain(failures.take(MOST_LISTED));
    Map::from_iter([
        ("shared".into(), shared.map(|line| printable(&line).into_owned()).into()),
        ("verdicts".into(), verdicts.iter().filter(|_| has_verdicts).map(verdict).collect()),
        ("machines".into(), machines(rows)),
        ("warnings".into(), all.map(|cells| json!(cells)).collect()),
    ])
}

/// Each thing that the logs say about their machines, with its first few values.
fn machines(rows: &[Row]) -> Json {
    let mut said = BTreeMap::<(usize, &str), BTreeSet<&str>>::new();
    for row in rows {
        let own =
            [("host", row.fact(Fact::Host).as_text()), ("tool", row.fact(Fact::Tool).as_text())];
        let of_dirs = row.dirs.iter().flat_map(|dir| {
            [
                (2, "folder", &dir.path),
                (3, "device", &dir.device),
                (4, "file system", &dir.file_system),
            ]
        });
        let of_origin = row
            .origin
            .iter()
            .flat_map(|origin| ORIGIN_KEYS[..MACHINE_KEYS].iter().zip(origin.iter()).enumerate());
        let all = (own.into_iter().enumerate().map(|(at, (name, value))| (at, name, value)))
            .chain(of_dirs.map(|(at, name, value)| (at, name, value.as_deref())))
            .chain(of_origin.map(|(at, (key, value))| (at + 5, key.1, Some(value.as_str()))));
        for (at, name, value) in all {
            value
                .filter(|value| !value.is_empty())
                .into_iter()
                .for_each(|value| _ = said.entry((at, name)).or_default().insert(value));
        }
    }
    let line = |((_, name), values): (&(usize, &str), &BTreeSet<&str>)| {
        json!([name, printable(&first_few(values, MOST_VALUES, ", "))])
    };
    said.iter().map(line).collect()
}
