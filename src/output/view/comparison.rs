//! What people are shown of a comparison.

use itertools::Itertools;

use super::figures::{most_decimals, text};
use super::{Field, NO_VALUE, Need, Paragraph, Sheet, View};
use crate::analysis::compare::{Comparison, Match, Verdict};
use crate::model::metric::Metric;
use crate::model::prose::counted;
use crate::model::row::{Row, warning_codes};
use crate::output::comparison::keys;

const MOST_UNMATCHED: usize = 10;

pub fn of<'a>(comparison: &'a Comparison, least: Option<f64>) -> View<'a> {
    let matches = &comparison.matches;
    let telling =
        keys(matches).into_iter().filter(|(name, all)| *name == "op" || !all.iter().all_equal());
    let key = |(name, values)| Field::of_key(name, values, matches.iter().map(|it| it.logs[1][0]));
    let mut fields: Vec<_> = telling.map(key).collect();
    let decimals =
        most_decimals(Metric::Speed, matches.iter().flat_map(|one| one.speeds).flatten());
    for (side, name) in ["old", "new"].into_iter().enumerate() {
        fields.push(Field::new(&[name, "GiB/s"], Need::Asked, move |place| {
            text(matches[place].speeds[side], decimals, || true)
        }));
    }
    fields.push(Field::new(&["ratio"], Need::Asked, |place| {
        text(matches[place].ratio(), 2, || false)
    }));
    fields.push(Field::new(&["95%", "interval"], Need::Attached, |place| {
        matches[place].interval.map_or(NO_VALUE.into(), |[low, high]| format!("{low:.2}-{high:.2}"))
    }));
    fields.push(Field {
        is_number: false,
        ..Field::new(&["note"], Need::Attached, move |place| note(&matches[place], least))
    });
    let sheets =
        (!matches.is_empty()).then(|| Sheet { title: None, fields, length: matches.len() });
    let has_repeats = matches.iter().flat_map(|one| &one.logs).any(|run| run.len() > 1);
    let below = [
        differences(comparison),
        unmatched(comparison, 0),
        unmatched(comparison, 1),
        outcome(comparison),
    ];
    View {
        above: Vec::from_iter(
            has_repeats.then(|| "Figures are geometric means over repeats".into()),
        ),
        sheets: sheets.into_iter().collect(),
        below: below.into_iter().flatten().collect(),
    }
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
        let [old, new] =
            difference.values.each_ref().map(|value| value.as_deref().unwrap_or("not stated"));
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
