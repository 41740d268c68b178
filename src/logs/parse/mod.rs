//! The contents of a file as rows, with a module for each program that writes logs.

mod aiobench;
mod background;
mod deepspeed;
mod deepspeed_args;
mod failure;
mod fio;
mod from_name;
mod python_args;
pub mod report_json;
mod sections;
#[cfg(test)]
mod tests;
mod tuples;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use super::clean::{self, Stream};
use super::letters::Hint;
use super::limits::{Limits, TooMany};
use super::name::row_of_name;
use crate::model::fact::Fact;
use crate::model::row::Row;

/// What one file holds.
#[derive(Default)]
pub struct Runs {
    pub rows: Vec<Row>,
    /// Each with the index of its row.
    pub hints: Vec<(usize, Hint)>,
    /// How many of the rows are tuples of `parse_aio_stats.py`.
    pub tuples: usize,
    /// Whether they are from the JSON of a report.
    pub is_report: bool,
    most: usize,
}

impl Runs {
    pub(super) fn of_report(rows: Vec<Row>) -> Self {
        Self { rows, is_report: true, ..Self::default() }
    }

    fn check(&self, coming: usize) -> Result<(), TooMany> {
        if self.rows.len() + coming > self.most { Err(TooMany) } else { Ok(()) }
    }
}

/// A row for each run. Empty where neither the contents nor the name is that of a log.
pub fn rows_of_bytes(file: &Path, bytes: &[u8]) -> io::Result<Vec<Row>> {
    Ok(rows_of_text(Some(file), &clean::decode(bytes, Limits::FULL)?))
}

/// As [`rows_of_bytes`], for what is text already.
pub fn rows_of_text(file: Option<&Path>, text: &str) -> Vec<Row> {
    let refused =
        |error: io::Error| Row { file: file.map(Path::to_owned), ..failed(error.to_string()) };
    runs_of_text(file, text, Limits::FULL)
        .map_or_else(|error| vec![refused(error)], |runs| runs.rows)
}

pub(super) fn runs_of_text(file: Option<&Path>, text: &str, limits: Limits) -> io::Result<Runs> {
    let named = file.and_then(|file| Some((file, row_of_name(file)?)));
    // Archives and tensors have a NUL in their first line. Under a log's name, it is damage.
    let is_binary = named.is_none() && lines(text).next().is_some_and(|line| line.contains('\0'));
    let text = clean::plain(if is_binary { "" } else { text });
    let mut runs =
        Runs { rows: Vec::with_capacity(1), most: limits.runs_in(&text), ..Runs::default() };
    let markers = [&sections::MARKERS[..], &sections::MARKERS_OF_PASTES[..]];
    clean::streams(&text, markers, runs.most)
        .and_then(|streams| take_streams(&streams, &mut runs))
        .map_err(|TooMany| limits.too_many_in(&text))?;
    let Runs { rows, hints, .. } = &mut runs;
    if let Some((file, named)) = named {
        if rows.is_empty() {
            rows.push(failed(failure::cause(&text)));
        }
        for (index, row) in rows.iter_mut().enumerate() {
            hints.extend(from_name::complete(row, &named, file).map(|hint| (index, hint)));
        }
    }
    if rows.len() > 1 {
        number_repeats(rows);
    }
    rows.iter_mut().for_each(|row| row.file = file.map(Path::to_owned));
    Ok(runs)
}

fn take_streams(streams: &[Stream], runs: &mut Runs) -> Result<(), TooMany> {
    let mut ends = Vec::new();
    for stream in streams {
        let before = runs.rows.len();
        sections::parse(&stream.text, runs)?;
        if runs.rows.len() == before && !stream.source.is_empty() {
            // A rank that died before its first line; one that printed no error is no run.
            runs.rows.extend(failure::error_line(&stream.text).map(failed));
        }
        runs.check(0)?;
        if runs.rows.len() > before && streams.len() > 1 {
            ends.push((&stream.source, before..runs.rows.len()));
        }
    }
    if ends.len() > 1 {
        for (source, own) in ends.into_iter().filter(|(source, _)| !source.is_empty()) {
            runs.rows[own].iter_mut().for_each(|row| row.label("source", source));
        }
    }
    Ok(())
}

/// Only our logs say which repeat they are. The others' are counted in the order of the file.
fn number_repeats(rows: &mut [Row]) {
    let mut counts = BTreeMap::new();
    for row in rows.iter_mut().filter(|row| !aiobench::wrote(row)) {
        let point = (row.settings.clone(), row.fact(Fact::Tool).clone(), row.labels.clone());
        let count = counts.entry((point, row.fact(Fact::Size).clone())).or_insert(0u32);
        *count += 1;
        *row.fact_mut(Fact::Round) = (*count).into();
    }
}

fn failed(cause: impl Into<String>) -> Row {
    Row { error: Some(cause.into()), ..Row::default() }
}

/// A figure and exactly this unit. A number that was cut off has lost its unit.
fn figure_in(unit: &str, text: &str) -> Option<f64> {
    let number = text.trim_end().strip_suffix(unit)?.strip_suffix(char::is_whitespace)?;
    number.trim().parse().ok().filter(|figure: &f64| !figure.is_sign_negative())
}

/// Keeps a message short, however long the line that it quotes.
fn excerpt(line: &str) -> String {
    const MOST_CHARACTERS: usize = 300;
    match line.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.to_owned(),
    }
}

/// As `str::split_once` with an ASCII character, but faster where that comes early.
fn split_at_byte(text: &str, separator: u8) -> Option<(&str, &str)> {
    let at = text.bytes().position(|byte| byte == separator)?;
    Some((&text[..at], &text[at + 1..]))
}

/// As `str::split_inclusive('\n')`, but faster.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1).chain([text.len()]);
    ends.map(move |end| &text[std::mem::replace(&mut start, end)..end])
        .filter(|line| !line.is_empty())
}
