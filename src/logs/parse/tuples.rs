//! The lines that DeepSpeed's `parse_aio_stats.py` prints, each a log's name and its speed:
//!
//! ```text
//! ('read', 'block', 'overlap', 4, 1, 32, 1048576) = 12.323337169333062
//! ```

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::python_args::PythonArgs;
use super::{Runs, excerpt, failed, lines};
use crate::logs::letters::{Hint, hint_in_name, swap};
use crate::logs::limits::TooMany;
use crate::logs::name::row_of_words;
use crate::model::fact::Fact;
use crate::model::metric::Metric;
use crate::model::row::Row;
use crate::model::speed::BEYOND_ANY_NODE;

pub const STARTS: [&str; 3] = ["('read', ", "('write', ", "('mixed', "];
/// A file's name has at most 255 bytes.
const LONGEST_TUPLE: usize = 1024;
const NO_SPEED: &str = "parse_aio_stats.py found no speed in this log; the run did not finish";

static SIGN: LazyLock<Finder> = LazyLock::new(|| Finder::new(") = "));

pub fn parse(text: &str, runs: &mut Runs) -> Result<(), TooMany> {
    if SIGN.find(text.as_bytes()).is_none() {
        return Ok(());
    }
    let (mut found, mut metric) = (Vec::new(), None);
    for line in lines(text).map(str::trim) {
        if let Some(args) = PythonArgs::of_line(line) {
            metric = args.get("metric");
        } else if let Some((mut row, hint)) = row_of_line(line) {
            if let Some(other) = metric.filter(|metric| !metric.ends_with("_speed")) {
                row.fail(format!("the tuples are of {}, which is not a speed", excerpt(other)));
            }
            found.push((row, hint));
            runs.check(found.len())?;
        }
    }
    // Asked for the read speed, it also lists the folder's writes, each with `None`.
    let ops: Vec<_> =
        found.iter().filter(|(row, _)| !row.is_failed()).map(|(row, _)| row.op()).collect();
    let only_op = ops.first().filter(|first| ops.iter().all(|op| op == *first));
    for (row, hint) in found {
        if row.error.as_deref() != Some(NO_SPEED) || only_op.is_none_or(|op| *op == row.op()) {
            runs.hints.extend(hint.map(|hint| (runs.rows.len(), hint)));
            runs.rows.push(row);
            runs.tuples += 1;
        }
    }
    Ok(())
}

fn row_of_line(line: &str) -> Option<(Row, Option<Hint>)> {
    STARTS.iter().find(|start| line.starts_with(*start))?;
    let damaged =
        || format!("the tuple is cut off, damaged or of no known sweep: {}", excerpt(line));
    let parts = line[1..].rsplit_once(") =").filter(|_| line.len() <= LONGEST_TUPLE);
    let named = parts.and_then(|(key, _)| row_of_key(key));
    let (mut row, hint) = named.unwrap_or_else(|| (failed(damaged()), None));
    *row.fact_mut(Fact::Tool) = "deepspeed".into();
    match (parts.map_or("", |(_, value)| value.trim()), row.op()) {
        _ if row.is_failed() => {}
        ("None", _) => row.fail(NO_SPEED),
        (_, None) => row.fail("the tuple of a mixed run does not say which direction it is of"),
        (value, Some(direction)) => match speed(value) {
            Some(BEYOND_ANY_NODE..) => {
                row.fail(format!("{value} is too large for a speed in GiB/s"))
            }
            Some(speed) => {
                row.figures.set(direction, Metric::Speed, speed);
            }
            None => row.fail(damaged()),
        },
    }
    Some((row, hint))
}

/// Python prints a point or an exponent in every float, so one without has lost its end.
fn speed(text: &str) -> Option<f64> {
    let is_whole = text.contains(['.', 'e']) && text.ends_with(|last: char| last.is_ascii_digit());
    text.parse().ok().filter(|speed: &f64| is_whole && speed.is_finite() && *speed > 0.0)
}

/// The numbers have lost their letters, which their order gives back.
fn row_of_key(key: &str) -> Option<(Row, Option<Hint>)> {
    let items: Vec<_> = key.split(',').map(str::trim).collect();
    let is_number = |item: &&str| item.parse::<u64>().is_ok();
    let first = items.iter().position(is_number)?;
    let counts_folders = items[..first].iter().any(|item| item.starts_with("'ftd"));
    let letters = if counts_folders { &["d", "bs", "p"][..] } else { &["t", "p", "d", "bs"] };
    let (numbers, after) = items[first..].split_at_checked(letters.len())?;
    // `None` stands for a word that Python could not read, such as `bs1G`.
    if after.iter().any(is_number) || !numbers.iter().all(|item| is_number(item) || *item == "None")
    {
        return None;
    }
    let numbers = letters.iter().zip(numbers).filter(|(_, number)| is_number(number));
    let numbers: Vec<_> = numbers.map(|(letter, number)| format!("{letter}{number}")).collect();
    let words = items.iter().filter_map(|item| item.strip_prefix('\'')?.strip_suffix('\''));
    let mut row = row_of_words(words.chain(numbers.iter().map(String::as_str)))?;
    let hint = if counts_folders { None } else { hint_in_name(&row) };
    if hint == Some(Hint::TIsProcs) {
        swap(&mut row);
    }
    Some((row, hint))
}
