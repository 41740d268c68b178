//! The file name of a point's log, written and read.

use std::borrow::Cow;
use std::path::Path;

use itertools::Itertools;

use crate::model::axis::{AXES, Axis, count, positive_size};
use crate::model::fact::Fact;
use crate::model::point::Point;
use crate::model::row::Row;
use crate::model::size::Size;
use crate::model::value::Value;

/// DeepSpeed's words for where the tensor lies.
pub(super) const MEMORIES: [&str; 3] = ["cpu", "gpu", "gds"];

/// Such as `read_block_overlap_t4_p1_d32_bs1M_libaio_r2.txt`.
pub fn log_name(point: &Point, round: u32) -> String {
    let axis_words = AXES.into_iter().filter_map(|axis| word_for(axis, point));
    let repeat = (round > 1).then(|| format!("r{round}"));
    axis_words.chain(repeat).join("_") + ".txt"
}

fn word_for(axis: Axis, point: &Point) -> Option<String> {
    let prefix = axis.in_name.prefix();
    match (axis.get)(point) {
        value if axis.is_optional() && value == axis.default_value() => None,
        Value::Bytes(size) => Some(format!("{prefix}{}", size.in_log_name())),
        value => Some(format!("{prefix}{value}")),
    }
}

/// What a name says, ours or DeepSpeed's. `None` where it lacks an operation or has no number
/// such as `d32`, and so is not the name of a log.
pub fn row_of_name(file: &Path) -> Option<Row> {
    row_of_words(words(&stem(file)?))
}

pub(super) fn row_of_words<'a>(words: impl Iterator<Item = &'a str>) -> Option<Row> {
    let mut row = Row::default();
    let mut folders = None;
    for word in words {
        if let Some(count) = count_after("ftd", word) {
            folders = Some(count);
        } else if !take_setting(&mut row, word) && !take_fact(&mut row, word) {
            let memory = MEMORIES.into_iter().find(|known| known.eq_ignore_ascii_case(word));
            row.label(memory.unwrap_or(word), "");
        }
    }
    if let Some(folders) = folders {
        // `ds_nvme_tune` starts one process per folder, and its `p` is `io_parallel`.
        let io_parallel = std::mem::replace(row.setting_mut(Axis::Procs), folders.into());
        if io_parallel.is_known() {
            *row.setting_mut(Axis::Threads) = io_parallel;
        }
    }
    if !row.fact(Fact::Round).is_known() {
        *row.fact_mut(Fact::Round) = 1u32.into();
    }
    let has_number = row.settings.iter().any(|value| value.as_number().is_some());
    (!row.directions().is_empty() && has_number).then_some(row)
}

/// Whether the name has `ftd`, as those of `ds_nvme_tune` do.
pub fn counts_folders(file: &Path) -> bool {
    stem(file).is_some_and(|stem| words(&stem).any(|word| count_after("ftd", word).is_some()))
}

/// The name without its extensions, such as `.txt.gz`; the dot in `bs1.5M` starts none. `None`
/// for a hidden file: macOS and editors keep theirs beside a log, under nearly the same name.
fn stem(file: &Path) -> Option<Cow<'_, str>> {
    let name = file.file_name()?.as_encoded_bytes();
    let extension = memchr::memchr_iter(b'.', name)
        .find(|dot| name.get(dot + 1).is_some_and(u8::is_ascii_alphabetic));
    let stem = &name[..extension.unwrap_or(name.len())];
    (!name.starts_with(b"."))
        .then(|| str::from_utf8(stem).map_or_else(|_| String::from_utf8_lossy(stem), Cow::Borrowed))
}

fn words(stem: &str) -> impl Iterator<Item = &str> {
    stem.split(['_', ' ']).filter(|word| !word.is_empty())
}

fn take_setting(row: &mut Row, word: &str) -> bool {
    let mut open = AXES.into_iter().zip(&mut row.settings).filter(|(_, value)| !value.is_known());
    open.find_map(|(axis, value)| setting(axis, word).map(|found| *value = found)).is_some()
}

fn setting(axis: Axis, word: &str) -> Option<Value> {
    match axis.choices {
        [] => axis.parse(number_after(axis.in_name.prefix(), word)?).ok(),
        choices => choices
            .iter()
            .find(|choice| choice.eq_ignore_ascii_case(word))
            .map(|&choice| choice.into()),
    }
}

/// A repeat (`r2`), or the size in DeepSpeed's first sweep (`400MB`).
fn take_fact(row: &mut Row, word: &str) -> bool {
    if let Some(round) = count_after("r", word) {
        *row.fact_mut(Fact::Round) = round.into();
    } else if let Some(size) = megabytes(word) {
        *row.fact_mut(Fact::Size) = size.into();
    } else {
        return false;
    }
    true
}

fn megabytes(word: &str) -> Option<Size> {
    let (_, unit) = word.split_at_checked(word.len().checked_sub(2)?)?;
    unit.eq_ignore_ascii_case("MB").then(|| positive_size(word).ok())?
}

fn count_after(prefix: &str, word: &str) -> Option<u32> {
    count(number_after(prefix, word)?).ok()
}

fn number_after<'a>(prefix: &str, word: &'a str) -> Option<&'a str> {
    let (start, number) = word.split_at_checked(prefix.len())?;
    let has_digit = number.starts_with(|first: char| first.is_ascii_digit());
    (has_digit && start.eq_ignore_ascii_case(prefix)).then_some(number)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::engine::Engine;
    use crate::model::point::Pattern;

    #[test]
    fn only_what_differs_from_the_default_adds_a_word() {
        let mut point = Point::default();
        assert_eq!(log_name(&point, 1), "read_block_overlap_t1_p1_d32_bs1M.txt");
        (point.engine, point.pattern) = (Engine::Libaio, Pattern::Random);
        assert_eq!(log_name(&point, 2), "read_block_overlap_t1_p1_d32_bs1M_libaio_random_r2.txt");
    }

    #[test]
    fn beside_ftd_p_counts_threads() {
        let row = row_of_name(Path::new("read_block_overlap_ftd2_d32_bs1M_p4.txt")).unwrap();
        assert_eq!(
            (row.setting(Axis::Threads), row.setting(Axis::Procs)),
            (&4u32.into(), &2u32.into())
        );
    }

    #[test]
    fn other_files_have_no_row() {
        for name in ["notes.txt", "read_speed.csv", "t4_d32.txt", ".txt", "_", ""] {
            assert!(row_of_name(Path::new(name)).is_none(), "{name}");
        }
    }
}
