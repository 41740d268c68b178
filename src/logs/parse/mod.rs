//! The text of a log as rows, with a file for each program that writes logs.

mod aiobench;
mod deepspeed;
mod python_args;
#[cfg(test)]
mod tests;

use std::path::Path;

use super::name::row_of_name;
use crate::model::axis::AXES;
use crate::model::row::Row;
use crate::model::warning::Warning;

/// Empty where neither the text nor the file's name is that of a log.
pub fn rows_of_text(file: Option<&Path>, text: &str) -> Vec<Row> {
    let text = text.trim_start_matches('\u{feff}');
    let named = file.and_then(row_of_name);
    let row = match aiobench::version(text) {
        Some(version) => Some(aiobench::parse(version, text, named)),
        None => deepspeed::parse(text, named),
    };
    row.map(|row| Row { file: file.map(Path::to_owned), ..row }).into_iter().collect()
}

/// Takes from the name what the contents leave open, and warns where the two disagree.
fn merge_name(row: &mut Row, named: Row) {
    let axes = AXES.iter().map(|axis| axis.name).zip(&mut row.settings).zip(named.settings);
    let mut conflicts = Vec::new();
    for ((axis, value), in_name) in axes {
        if !value.is_known() {
            *value = in_name;
        } else if in_name.is_known() && in_name != *value {
            conflicts.push(format!("{axis} is {value}, not {in_name}"));
        }
    }
    for (value, in_name) in row.facts.iter_mut().zip(named.facts) {
        if !value.is_known() {
            *value = in_name;
        }
    }
    for (word, _) in named.labels {
        if row.labels.iter().all(|(key, _)| *key != word) {
            row.label(&word, "");
        }
    }
    if !conflicts.is_empty() {
        let message = format!("the log's contents overrule its name: {}", conflicts.join("; "));
        row.warnings.push(Warning::new("name-mismatch", message));
    }
}

fn several_runs() -> Warning {
    Warning::new("several-runs", "the file holds more than one run, and only one is read")
}

/// A figure and exactly this unit. A number that was cut off has lost its unit.
fn figure_in(unit: &str, text: &str) -> Option<f64> {
    let (number, found) = text.trim().split_once(' ')?;
    number.parse().ok().filter(|figure: &f64| found.trim() == unit && !figure.is_sign_negative())
}

/// Keeps a message short, however long the line that it quotes.
fn excerpt(line: &str) -> String {
    const MOST_CHARACTERS: usize = 300;
    match line.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.to_owned(),
    }
}
