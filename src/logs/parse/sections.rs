//! Cuts a text into the parts that each program wrote, since `cat` may have joined any of them.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::failure::INTERLEAVED;
use super::{Runs, aiobench, deepspeed, failed, fio, tuples};
use crate::logs::limits::{LONGEST_LINE, TooMany, has_overlong_line};
use crate::logs::write::{FORMAT_KEY, LAST_LINE};
use crate::model::row::Row;

/// Text that starts a line unless a launcher has put something before it.
pub static MARKERS: LazyLock<[Finder; 5]> = LazyLock::new(|| {
    [FORMAT_KEY, fio::FIRST_KEY, deepspeed::ARGS, "E2E ", "Testing "].map(Finder::new)
});
/// The same for what is pasted, and not looked for in an ordinary log.
pub static MARKERS_OF_PASTES: LazyLock<[Finder; 4]> = LazyLock::new(|| {
    [fio::STATUS, fio::TERSE_VERSION, tuples::STARTS[0], tuples::STARTS[1]].map(Finder::new)
});
static OUR_END: LazyLock<Finder> = LazyLock::new(|| Finder::new(LAST_LINE));

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Writer {
    Aiobench,
    Fio,
}

/// Adds a row for each run.
pub fn parse(text: &str, runs: &mut Runs) -> Result<(), TooMany> {
    let starts = starts(text);
    let first_row = runs.rows.len();
    let mut reports = fio::Reports::new(runs.most - first_row);
    let mut between = &text[..starts.first().map_or(text.len(), |(start, _)| *start)];
    for (index, (start, writer)) in starts.iter().enumerate() {
        parse_other(between, runs, first_row, &mut reports)?;
        let end = starts.get(index + 1).map_or(text.len(), |(next, _)| *next);
        let section = &text[*start..end];
        between = match writer {
            Writer::Fio => reports.take_json(between, section)?,
            Writer::Aiobench => parse_ours(section, &mut runs.rows),
        };
    }
    parse_other(between, runs, first_row, &mut reports)?;
    runs.rows.extend(reports.into_rows()?);
    Ok(())
}

fn starts(text: &str) -> Vec<(usize, Writer)> {
    let [ours, fios, ..] = &*MARKERS;
    let is_key = |at: &usize| text[at + FORMAT_KEY.len()..].trim_start().starts_with('=');
    let mut searched = 0;
    let brace_before = |key: usize| {
        let from = std::mem::replace(&mut searched, key);
        opening_brace(&text[from..key]).map(|at| from + at)
    };
    let ours = ours.find_iter(text.as_bytes()).filter(is_key).map(|at| (at, Writer::Aiobench));
    let fios = fios.find_iter(text.as_bytes()).filter_map(brace_before).map(|at| (at, Writer::Fio));
    let mut starts: Vec<_> = ours.chain(fios).collect();
    starts.sort_unstable();
    starts
}

/// Right before fio's first key, or at the start of a line where `jq -S` has sorted the keys.
fn opening_brace(before: &str) -> Option<usize> {
    let adjacent = before.trim_end().strip_suffix('{').map(str::len);
    adjacent
        .or_else(|| before.rfind("\n{").map(|at| at + 1))
        .or(before.starts_with('{').then_some(0))
}

/// Returns the text after the log.
fn parse_ours<'a>(section: &'a str, rows: &mut Vec<Row>) -> &'a str {
    let end = end_of_ours(section).or_else(|| deepspeed::ARGS_FINDER.find(section.as_bytes()));
    let (log, rest) = section.split_at(end.unwrap_or(section.len()));
    rows.push(if has_overlong_line(log) { overlong() } else { aiobench::parse(log) });
    rest
}

fn end_of_ours(text: &str) -> Option<usize> {
    let starts_line = |at: &usize| text[..*at].trim_end_matches([' ', '\t']).ends_with('\n');
    OUR_END.find_iter(text.as_bytes()).find(starts_line).map(|at| at + LAST_LINE.len())
}

/// DeepSpeed's logs and what people paste have no fixed first line, so they may be anywhere else.
fn parse_other(
    mut text: &str,
    runs: &mut Runs,
    first_row: usize,
    reports: &mut fio::Reports,
) -> Result<(), TooMany> {
    // The end of a log of ours has DeepSpeed's lines, and must not pass for a run of its own.
    while let Some(end) = end_of_ours(text) {
        runs.check(0)?;
        let rows = &mut runs.rows;
        let earlier = &mut rows[first_row..];
        match earlier.iter().rposition(aiobench::is_cut_off) {
            Some(cut) => earlier[cut..].iter_mut().for_each(|row| row.fail(INTERLEAVED)),
            None if earlier.last().is_some_and(|row| row.error.as_deref() == Some(INTERLEAVED)) => {
            }
            None => rows.push(failed(format!("the log lacks its first line, \"{FORMAT_KEY}\""))),
        }
        text = &text[end..];
    }
    let before = runs.rows.len();
    deepspeed::parse(text, runs)?;
    if runs.rows.len() > before && has_overlong_line(text) {
        runs.rows.truncate(before);
        runs.rows.push(overlong());
    }
    tuples::parse(text, runs)?;
    reports.take_text(text)
}

fn overlong() -> Row {
    failed(format!("the log has a line of more than {LONGEST_LINE}, the limit; remove that line"))
}
