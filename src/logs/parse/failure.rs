//! Why a run has no result, from what it printed instead.

use super::excerpt;
use crate::logs::limits::{LONGEST_LINE, has_overlong_line};

pub const INTERLEAVED: &str = "the lines of several runs are mixed, with nothing to tell them \
                               apart; give each its own file, or use srun --label or mpirun \
                               --tag-output";

pub fn cause(text: &str) -> String {
    if has_overlong_line(text) {
        return format!("the log has a line of more than {LONGEST_LINE}, the limit, and no speed");
    }
    if let Some(line) = text.lines().find(|line| line.contains("E2E ") && line.contains("Speed ="))
    {
        return format!(
            "the speed follows a prefix that is not known; remove it: {}",
            excerpt(line)
        );
    }
    error_line(text).unwrap_or_else(|| match text.trim() {
        "" => "the log is empty".to_owned(),
        _ => "the log has no \"E2E ... Speed\" line; the run did not finish".to_owned(),
    })
}

/// The exception that ends a traceback, or else the last line that has an error word.
pub fn error_line(text: &str) -> Option<String> {
    let from_the_end = || text.lines().rev().map(str::trim);
    let exception = from_the_end().find(|line| is_exception(line));
    exception.or_else(|| from_the_end().find(|line| has_error_word(line))).map(excerpt)
}

fn is_exception(line: &str) -> bool {
    let name = line.split(':').next().unwrap_or_default();
    !name.contains(' ') && ["Error", "Exception", "Interrupt"].iter().any(|end| name.ends_with(end))
}

fn has_error_word(line: &str) -> bool {
    const WORDS: [&str; 10] = [
        "error",
        "failed",
        "failure",
        "killed",
        "abort",
        "segmentation",
        "not found",
        "invalid",
        "cancelled",
        "no space",
    ];
    let lower = line.to_lowercase();
    !line.starts_with("args = ") && WORDS.iter().any(|word| lower.contains(word))
}
