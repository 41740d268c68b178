//! The document of a comparison.

use itertools::Itertools;

use super::comparison::{Comparison, Match, Verdict};
use crate::analysis::columns::{self, Column, Field, Kind, spaced};
use crate::analysis::line::Line;
use crate::model::metric::Metric;
use crate::model::prose::counted;
use crate::model::row::{Row, warning_codes};
use crate::model::value::Value;
use crate::output::block::{Paragraph, Priority, Table, TableColumn};
use crate::output::formats::json::of_line;
use crate::output::keys::KeyColumn;
use crate::output::view::{NO_VALUE, figure_text, key_column, most_decimals};
use crate::output::{Document, Format, Records};

const MOST_UNMATCHED: usize = 10;

/// `least` is `--fail-below`. Runs can be large, so only the parts that `format` shows are made.
pub fn document(comparison: &Comparison, least: Option<f64>, format: Format) -> Document {
    let mut document = Document::default().with_figure(!comparison.matches.is_empty());
    document.is_from_logs = true;
    if format.is_for_people() {
        return for_people(document, comparison, least);
    }
    let document = document.records(records(comparison, least));
    if format == Format::Json { with_sections(document, comparison) } else { document }
}

fn for_people(document: Document, comparison: &Comparison, least: Option<f64>) -> Document {
    let matches = &comparison.matches;
    let has_repeats = matches.iter().flat_map(|one| &one.logs).any(|run| run.len() > 1);
    let mut document =
        document.text(has_repeats.then_some("Figures are geometric means over repeats"));
    if !matches.is_empty() {
        document = document.table(table(matches, least));
    }
    let [old, new] = [0, 1].map(|side| unmatched(comparison, side));
    document.text([differences(comparison), old, new, outcome(comparison)].into_iter().flatten())
}

fn with_sections(document: Document, comparison: &Comparison) -> Document {
    let [only_old, only_new] = comparison
        .unmatched
        .each_ref()
        .map(|rows| rows.iter().map(|row| of_line(&Line::of_log(row))).collect_vec());
    document
        .section("overall_ratio", &comparison.overall())
        .section("only_old", &only_old)
        .section("only_new", &only_new)
        .section("differences", &comparison.differences)
}

fn table(matches: &[Match], least: Option<f64>) -> Table<'static> {
    let mut columns: Vec<_> =
        keys(matches).iter().filter(|key| key.is_needed()).map(key_column).collect();
    let column = |heading: &[&str], priority, cell: &dyn Fn(&Match) -> String| {
        TableColumn::of_cells(heading, priority, matches.iter().map(cell))
    };
    let decimals =
        most_decimals(Metric::Speed, matches.iter().flat_map(|one| one.speeds).flatten());
    let speed = |speed| figure_text(speed, decimals, || true);
    columns.extend([
        column(&["old", "GiB/s"], Priority::Normal, &|one| speed(one.speeds[0])),
        column(&["new", "GiB/s"], Priority::Normal, &|one| speed(one.speeds[1])),
        column(&["ratio"], Priority::Normal, &|one| figure_text(one.ratio(), 2, || false)),
        column(&["95%", "interval"], Priority::Attached, &|one| {
            one.interval.map_or(NO_VALUE.into(), |[low, high]| format!("{low:.2}-{high:.2}"))
        }),
        column(&["note"], Priority::Attached, &|one| note(one, least)).of_text(),
    ]);
    Table { title: None, columns, length: matches.len() }
}

/// The columns that say which point a match is, with the new run's values.
fn keys(matches: &[Match]) -> Vec<KeyColumn> {
    let is_key = |column: &Column| match column.kind {
        Kind::Axis(_) | Kind::Field(Field::Dirs | Field::Labels) => true,
        Kind::Fact(fact) => fact.is_identity(),
        _ => false,
    };
    let logs = matches.iter().map(|one| {
        let mut logs = one.logs[1].iter().chain(&one.logs[0]);
        (*logs.find(|row| !row.is_failed()).unwrap_or(&one.logs[1][0]), one.direction)
    });
    let logs = logs.collect_vec();
    columns::all().into_iter().filter(is_key).map(|column| KeyColumn::of(column, &logs)).collect()
}

fn records(comparison: &Comparison, least: Option<f64>) -> Records {
    let (keys, matches) = (keys(&comparison.matches), &comparison.matches);
    let column = |name: &str, value: &dyn Fn(&Match) -> Value| {
        (name.to_owned(), matches.iter().map(value).collect())
    };
    let figures = [
        column("old_speed", &|one| one.speeds[0].into()),
        column("new_speed", &|one| one.speeds[1].into()),
        column("ratio", &|one| one.ratio().into()),
        column("ratio_low", &|one| one.interval.map(|[low, _]| low).into()),
        column("ratio_high", &|one| one.interval.map(|[_, high]| high).into()),
        column("verdict", &|one| one.verdict.word().into()),
        column("fails_gate", &|one| least.map(|least| u32::from(one.fails_below(least))).into()),
        column("old_logs", &|one| (one.logs[0].len() as u64).into()),
        column("new_logs", &|one| (one.logs[1].len() as u64).into()),
        column("warning_codes", &|one| spaced(warning_codes(one.logs.iter().flatten().copied()))),
    ];
    Records::new(keys, figures)
}

fn note(one: &Match, least: Option<f64>) -> String {
    let verdict = (one.verdict != Verdict::Same).then(|| one.verdict.word());
    let gate = least.filter(|least| one.fails_below(*least)).map(|_| "(gate failed)");
    let codes = warning_codes(one.logs.iter().flatten().copied());
    let codes = codes.filter(|code| Some(*code) != verdict && verdict.is_some());
    verdict.into_iter().chain(gate).chain(codes).join(" ")
}

fn differences(comparison: &Comparison) -> Option<Paragraph> {
    let details = comparison.differences.iter().map(|difference| {
        let [old, new] = [&difference.old, &difference.new]
            .map(|value| value.as_deref().unwrap_or("not stated"));
        format!("{}: {old} -> {new}", difference.what)
    });
    let lead = if comparison.differences.is_empty() {
        "Their logs show no difference in machine or method."
    } else {
        "The runs differ in:"
    };
    (!comparison.matches.is_empty())
        .then(|| Paragraph { lead: lead.into(), details: details.collect() })
}

fn unmatched(comparison: &Comparison, side: usize) -> Option<Paragraph> {
    let rows = Some(&comparison.unmatched[side]).filter(|rows| !rows.is_empty())?;
    let name =
        |row: &&Row| row.file.as_ref().map_or("a log".into(), |file| file.display().to_string());
    let more = (rows.len() > MOST_UNMATCHED).then(|| "... (--format json lists all)".to_owned());
    Some(Paragraph {
        lead: format!(
            "Only in the {} run, {}:",
            ["old", "new"][side],
            counted(rows.len(), "point")
        ),
        details: rows.iter().take(MOST_UNMATCHED).map(name).chain(more).collect(),
    })
}

fn outcome(comparison: &Comparison) -> Option<Paragraph> {
    let matches = &comparison.matches;
    let count = |verdict| matches.iter().filter(|one| one.verdict == verdict).count();
    let lead = format!(
        "Of {}, {} got slower and {} faster beyond the noise; overall the ratio is {:.2}.",
        counted(matches.len(), "figure"),
        count(Verdict::Slower),
        count(Verdict::Faster),
        comparison.overall()?
    );
    let mut details = Vec::new();
    if count(Verdict::Unsure) > 0 {
        details.push(
            "unsure: nothing in these logs tells their noise, so a gate goes by the ratio alone"
                .to_owned(),
        );
    }
    if count(Verdict::Disturbed) > 0 {
        details.push(
            "disturbed: a run was paused or met other I/O there, so measure that point again"
                .to_owned(),
        );
    }
    if count(Verdict::Slower) + count(Verdict::Faster) > 0
        && matches.iter().any(|one| one.logs.iter().any(|run| run.len() == 1))
    {
        details.push(
            "one round cannot tell a slow minute from a slow drive; --rounds 3 can".to_owned(),
        );
    }
    Some(Paragraph { lead, details })
}
