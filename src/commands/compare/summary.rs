//! The document of a comparison.

use std::collections::HashMap;

use itertools::Itertools;

use super::comparison::{Comparison, DEFAULT_LEAST, Match, Verdict};
use crate::analysis::columns::{self, Column, Field, Kind, spaced};
use crate::analysis::line::Line;
use crate::model::axis::Axis;
use crate::model::metric::Metric;
use crate::model::op::Direction;
use crate::model::prose::{counted, first_few};
use crate::model::row::{Row, warning_codes};
use crate::model::value::Value;
use crate::output::block::{Paragraph, Priority, Table, TableColumn};
use crate::output::formats::json::of_line;
use crate::output::keys::KeyColumn;
use crate::output::view::{NO_VALUE, figure_text, key_column, most_decimals};
use crate::output::{Document, Format, Records};

const MOST_UNMATCHED: usize = 10;
const ROWS_ON_A_SCREEN: usize = 6;

pub fn document(comparison: &Comparison, format: Format) -> Document {
    let mut document = Document::default().with_figure(!comparison.matches.is_empty());
    document.is_from_logs = true;
    let document = document.records(records(&comparison.matches, comparison.fail_below.is_some()));
    match format {
        Format::Summary => on_one_screen(document, comparison),
        Format::Json => with_sections(document, comparison),
        Format::Csv => document,
        _ => for_people(document, comparison),
    }
}

/// It has the columns of any comparison.
pub fn empty() -> Document {
    Document::default().records(records(&[], false))
}

/// The verdict, and the figures that matter most: those that fail the gate, then the other changes.
fn on_one_screen(document: Document, comparison: &Comparison) -> Document {
    let matches = &comparison.matches;
    let mut document = document.text(outcome(comparison).into_iter().chain(gaps(comparison)));
    let weight = |one: &Match| {
        let change = one.ratio.map_or(f64::INFINITY, |ratio| ratio.ln().abs());
        ((one.fails_gate, one.verdict == Verdict::Slower, one.verdict != Verdict::Same), change)
    };
    let mut rows = (0..matches.len()).collect_vec();
    rows.sort_by(|left, right| {
        let [left, right] = [left, right].map(|place| weight(&matches[*place]));
        right.0.cmp(&left.0).then(right.1.total_cmp(&left.1))
    });
    rows.truncate(ROWS_ON_A_SCREEN);
    rows.sort_unstable();
    if !matches.is_empty() {
        let mut table = table(matches, false).with_rows(&rows);
        // The ratio and the verdict must not move to a second block.
        let figures = table.columns.iter_mut().skip_while(|column| column.is_key());
        figures.take(2).for_each(|column| column.priority = Priority::Extra);
        document = document.table(table);
    }
    let differences = comparison.differences.iter().map(|difference| &difference.what);
    let differences = Some(first_few(differences, 6, ", ")).filter(|names| !names.is_empty());
    let unmatched = comparison.unmatched.iter().map(Vec::len).sum::<usize>();
    let sentences = [
        Some(match comparison.is_paired {
            true => "Old is the first folder and new the second; a ratio is new over old.".into(),
            false => "A ratio is new over old.".into(),
        }),
        differences.map(|names| format!("The two differ in {names}.")),
        (unmatched > 0).then(|| {
            format!("It leaves out {} that only one of them has.", counted(unmatched, "point"))
        }),
        Some(match rows.len() < matches.len() {
            true => {
                format!("These are the largest changes; --format table has all {}.", matches.len())
            }
            false => "--format table has the details.".into(),
        }),
    ];
    document.text([sentences.into_iter().flatten().join(" ")])
}

fn for_people(document: Document, comparison: &Comparison) -> Document {
    let matches = &comparison.matches;
    let most_runs = matches.iter().map(|one| one.old_runs).max().unwrap_or(0);
    let has_repeats = matches.iter().flat_map(|one| &one.logs).any(|run| run.len() > 1);
    let mut document = document.text(match most_runs {
        2.. => {
            Some(format!("Figures are geometric means, and the old ones cover {most_runs} runs"))
        }
        _ => has_repeats.then(|| "Figures are geometric means over repeats".to_owned()),
    });
    if !matches.is_empty() {
        document = document.table(table(matches, true));
    }
    let [old, new] = [0, 1].map(|side| unmatched(comparison, side));
    let paragraphs = [differences(comparison), old, new, gaps(comparison), outcome(comparison)];
    document.text(paragraphs.into_iter().flatten())
}

fn with_sections(document: Document, comparison: &Comparison) -> Document {
    let [only_old, only_new] = comparison
        .unmatched
        .each_ref()
        .map(|rows| rows.iter().map(|row| of_line(&Line::of_log(row))).collect_vec());
    document
        .section("overall_ratio", &comparison.overall().map(|(_, ratio)| ratio))
        .section("declining", &comparison.has_decline)
        .section("incomplete", &comparison.gaps)
        .section("only_old", &only_old)
        .section("only_new", &only_new)
        .section("differences", &comparison.differences)
}

fn table(matches: &[Match], has_codes: bool) -> Table<'static> {
    let mut columns: Vec<_> =
        keys(matches).iter().filter(|key| key.is_needed()).map(key_column).collect();
    let column = |heading: &[&str], priority, cell: &dyn Fn(&Match) -> String| {
        TableColumn::of_cells(heading, priority, matches.iter().map(cell))
    };
    if matches.iter().any(|one| one.rank().is_some()) {
        let rank = |one: &Match| one.rank().map_or(NO_VALUE.into(), |rank| rank.to_string());
        columns.push(column(&["rank"], Priority::Key, &rank));
    }
    let name = |one: &Match| one.quantity.name();
    if matches.iter().any(|one| name(one) != Metric::Speed.name) {
        columns.push(column(&["metric"], Priority::Key, &|one| name(one).into()).of_text());
    }
    let unit = |one: &Match| one.quantity.like().unit;
    let has_one_unit = matches.iter().map(unit).all_equal();
    let mut decimals = HashMap::<_, usize>::new();
    for one in matches {
        let most = decimals.entry(name(one)).or_default();
        *most = most_decimals(one.quantity.like(), one.values.into_iter().flatten()).max(*most);
    }
    for (side, word) in ["old", "new"].into_iter().enumerate() {
        let heading = [word, unit(&matches[0])];
        let cell = |one: &Match| {
            let has_failed = || one.logs[side].iter().any(|row| row.is_failed());
            let text = figure_text(one.values[side], decimals[name(one)], has_failed);
            let is_bare = has_one_unit || one.values[side].is_none();
            if is_bare { text } else { format!("{text} {}", unit(one)) }
        };
        columns.push(column(&heading[..1 + usize::from(has_one_unit)], Priority::Normal, &cell));
    }
    columns.extend([
        column(&["ratio"], Priority::Normal, &|one| figure_text(one.ratio, 2, || false)),
        column(&["95%", "interval"], Priority::Attached, &|one| {
            one.interval.map_or(NO_VALUE.into(), |[low, high]| format!("{low:.2}-{high:.2}"))
        }),
        column(&["note"], Priority::Attached, &|one| note(one, has_codes)).of_text(),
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
        let log = *logs.find(|row| !row.is_failed()).unwrap_or(&one.logs[1][0]);
        (log, one.quantity.direction().unwrap_or(Direction::Read))
    });
    let logs = logs.collect_vec();
    let key = |column| {
        let mut key = KeyColumn::of(column, &logs);
        if key.kind == Kind::Axis(Axis::Op) {
            // A step goes both ways.
            for (op, one) in key.values.iter_mut().zip(matches) {
                if one.quantity.direction().is_none() {
                    *op = one.new_log().setting(Axis::Op).clone();
                }
            }
        }
        key
    };
    columns::all().into_iter().filter(is_key).map(key).collect()
}

fn records(matches: &[Match], is_gated: bool) -> Records<'static> {
    let column = |name: &str, value: &dyn Fn(&Match) -> Value| {
        (name.to_owned(), matches.iter().map(value).collect())
    };
    let speed = |one: &Match, side: usize| {
        one.values[side].filter(|_| one.quantity.like() == Metric::Speed).into()
    };
    let figures = [
        column("old_speed", &|one| speed(one, 0)),
        column("new_speed", &|one| speed(one, 1)),
        column("ratio", &|one| one.ratio.into()),
        column("ratio_low", &|one| one.interval.map(|[low, _]| low).into()),
        column("ratio_high", &|one| one.interval.map(|[_, high]| high).into()),
        column("verdict", &|one| one.verdict.word().into()),
        column("fails_gate", &|one| is_gated.then_some(u32::from(one.fails_gate)).into()),
        column("old_logs", &|one| (one.logs[0].len() as u64).into()),
        column("new_logs", &|one| (one.logs[1].len() as u64).into()),
        column("warning_codes", &|one| spaced(warning_codes(one.logs.iter().flatten().copied()))),
        column("metric", &|one| one.quantity.to_string().into()),
        column("unit", &|one| one.quantity.like().unit.into()),
        column("old_value", &|one| one.values[0].into()),
        column("new_value", &|one| one.values[1].into()),
        column("old_runs", &|one| (one.old_runs as u64).into()),
        column("rank", &|one| one.rank().into()),
    ];
    let brief =
        ["metric", "unit", "old_value", "new_value", "ratio", "ratio_low", "ratio_high", "verdict"];
    let rank = matches.iter().any(|one| one.rank().is_some()).then_some("rank");
    Records::new(keys(matches), figures, &rank.into_iter().chain(brief).collect_vec())
}

fn note(one: &Match, has_codes: bool) -> String {
    let verdict = (one.verdict != Verdict::Same).then(|| one.verdict.word());
    let gate = one.fails_gate.then_some("(gate failed)");
    let codes = warning_codes(one.logs.iter().flatten().copied());
    let codes = codes.filter(|code| has_codes && Some(*code) != verdict && verdict.is_some());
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

fn gaps(comparison: &Comparison) -> Option<Paragraph> {
    let details = Some(comparison.gaps.clone()).filter(|gaps| !gaps.is_empty())?;
    Some(Paragraph { lead: "The new run is incomplete:".into(), details })
}

fn outcome(comparison: &Comparison) -> Option<Paragraph> {
    let matches = &comparison.matches;
    let count = |verdict| matches.iter().filter(|one| one.verdict == verdict).count();
    let (name, ratio) = comparison.overall()?;
    let is_one_metric = matches.iter().all(|one| one.quantity.name() == name);
    let lead = format!(
        "Of {}, {} got slower and {} faster beyond the noise; overall the ratio{} is {ratio:.2}.",
        counted(matches.len(), "figure"),
        count(Verdict::Slower),
        count(Verdict::Faster),
        if is_one_metric { String::new() } else { format!(" of {name}") },
    );
    let mut details = Vec::new();
    for (verdict, cause) in [
        (Verdict::Failed, "the new run could not measure"),
        (Verdict::NotDevice, "a cache may have answered in"),
    ] {
        let figures = Some(count(verdict)).filter(|it| *it > 0).map(|it| counted(it, "figure"));
        details.extend(figures.map(|figures| format!("{}: {cause} {figures}", verdict.word())));
    }
    if comparison.has_decline {
        details.push("the runs got steadily worse, so only the oldest are the baseline".to_owned());
    }
    if count(Verdict::Unsure) > 0 {
        details.push(format!(
            "unsure: for {}, the noise could hide a drop below a ratio of {}; measure for longer",
            counted(count(Verdict::Unsure), "figure"),
            comparison.fail_below.unwrap_or(DEFAULT_LEAST)
        ));
    }
    if count(Verdict::Disturbed) > 0 {
        details.push(
            "disturbed: a run was paused or met other I/O there, so measure that point again"
                .to_owned(),
        );
    }
    let is_doubtful =
        |one: &Match| one.old_runs == 1 && matches!(one.verdict, Verdict::Slower | Verdict::Faster);
    if !comparison.is_paired && !comparison.has_decline && matches.iter().any(is_doubtful) {
        details.push(
            "a single old run does not show how much this drive varies between runs; give a \
             folder with several as OLD"
                .into(),
        );
    }
    Some(Paragraph { lead, details })
}
