//! The rows' warnings and failures, as lines for standard error.

use std::fmt::Display;

use crate::analysis::tally::{Tally, tally};
use crate::model::prose::counted;
use crate::model::row::{Row, warning_codes};

/// Causes may each hold a path or a process number, and so all differ.
const MOST_CAUSES: usize = 20;

/// Gives each warning's code and each cause of failure once, with a count and an example.
pub fn remarks(rows: &[Row]) -> Vec<String> {
    let mut lines = Vec::new();
    for tally in tally(rows, |row| warning_codes([row])) {
        if let Some(example) =
            tally.first.warnings.iter().find(|warning| warning.code == tally.item)
        {
            lines.push(format!("warning: {} [{}] ({})", example.message, tally.item, seen(&tally)));
        }
    }
    let causes = tally(rows, |row| &row.error);
    for tally in causes.iter().take(MOST_CAUSES) {
        lines.push(format!("failed: {} ({})", tally.item, seen(tally)));
    }
    let rest: usize = causes.iter().skip(MOST_CAUSES).map(|tally| tally.count).sum();
    if rest > 0 {
        lines.push(format!("failed: {}; --format csv gives each cause", counted(rest, "more log")));
    }
    lines
}

fn seen<T>(tally: &Tally<T>) -> impl Display {
    let logs = counted(tally.count, "log");
    match &tally.first.file {
        Some(file) if tally.count == 1 => format!("{logs}: {}", file.display()),
        Some(file) => format!("{logs}, such as {}", file.display()),
        None => logs,
    }
}
