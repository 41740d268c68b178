//! The top of the page: the best settings, the machines, the runs and the warnings.

use itertools::Itertools;
use serde_json::{Map, Value as Json, json};

use crate::analysis::frequency::frequencies;
use crate::model::prose::counted;
use crate::model::text::printable;
use crate::output::Report;
use crate::output::block::Paragraph;
use crate::output::provenance::Provenance;
use crate::output::view;

const MOST_LISTED: usize = 20;

/// Without `has_verdicts` no point is called the best: the document has its own answer.
pub fn of(report: &Report, provenance: &Provenance, has_verdicts: bool) -> Map<String, Json> {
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
    let hidden = [codes.len(), causes.len()].map(|count| count.saturating_sub(MOST_LISTED));
    let more = Some(hidden[0] + hidden[1]).filter(|count| *count > 0).map(|count| {
        ["more".into(), counted(count, "other cause"), "the table's notes name the rest".into()]
    });
    let all = warnings.take(MOST_LISTED).chain(failures.take(MOST_LISTED)).chain(more);
    let machines = provenance.machine_facts().map(|it| json!([it.label, printable(&it.text)]));
    let runs = provenance.runs.iter().map(|run| {
        json!([&run.date, &run.name, &run.command].map(|text| text.as_deref().map(printable)))
    });
    Map::from_iter([
        ("shared".into(), shared.map(|line| printable(&line).into_owned()).into()),
        ("verdicts".into(), verdicts.iter().filter(|_| has_verdicts).map(verdict).collect()),
        ("machines".into(), machines.collect()),
        ("runs".into(), runs.collect()),
        ("warnings".into(), all.map(|cells| json!(cells)).collect()),
    ])
}
