//! The rows' warnings and failures, as lines for standard error.

use std::fmt::Display;

use itertools::Itertools;

use crate::analysis::frequency::{Frequency, frequencies};
use crate::model::prose::counted;
use crate::model::row::{Row, warning_codes};

/// Causes may each hold a path or a process number, and so all differ.
const MOST_CAUSES: usize = 20;

/// Gives each warning's code and each cause of failure once, with a count and an example.
pub fn remarks(rows: &[Row]) -> Vec<String> {
    let mut lines = Vec::new();
    for frequency in frequencies(rows, |row| warning_codes([row])) {
        if let Some(example) =
            frequency.first.warnings.iter().find(|warning| warning.code == frequency.item)
        {
            lines.push(format!(
                "warning: {} [{}] ({})",
                example.message,
                frequency.item,
                seen(&frequency)
            ));
        }
    }
    let causes = frequencies(rows, |row| &row.error);
    for frequency in causes.iter().take(MOST_CAUSES) {
        lines.push(format!("failed: {} ({})", frequency.item, seen(frequency)));
    }
    let rest: usize = causes.iter().skip(MOST_CAUSES).map(|frequency| frequency.count).sum();
    if rest > 0 {
        lines.push(format!("failed: {}; --format csv gives each cause", counted(rest, "more log")));
    }
    lines
}

/// For a summary, which has no room to explain them.
pub fn fallbacks(rows: &[Row]) -> impl Iterator<Item = String> {
    let each = rows.iter().flat_map(|row| &row.fallbacks).unique_by(|fallback| &fallback.code);
    each.map(|fallback| format!("note: {} [{}]", fallback.message, fallback.code))
}

fn seen<T>(frequency: &Frequency<T>) -> impl Display {
    let logs = counted(frequency.count, "log");
    match &frequency.first.file {
        Some(file) if frequency.count == 1 => format!("{logs}: {}", file.display()),
        Some(file) => format!("{logs}, such as {}", file.display()),
        None => logs,
    }
}
