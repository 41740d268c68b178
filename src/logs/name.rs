//! The file name of a point's log, written and read.

use std::path::Path;

use crate::model::axis::{AXES, InName, count, positive_size};
use crate::model::point::Point;
use crate::model::row::Row;
use crate::model::value::Value;

/// Such as `read_block_overlap_t4_p1_d32_bs1M_libaio_r2.txt`.
pub fn log_name(point: &Point, round: u32) -> String {
    let axis_words = AXES.iter().filter_map(|axis| match (axis.in_name, (axis.get)(point)) {
        (InName::Always(prefix), Value::Bytes(size)) => {
            Some(format!("{prefix}{}", size.in_log_name()))
        }
        (InName::Always(prefix), value) => Some(format!("{prefix}{value}")),
        (InName::UnlessDefault, value) => {
            (value != axis.default_value()).then(|| value.to_string())
        }
    });
    let repeat = (round > 1).then(|| format!("r{round}"));
    axis_words.chain(repeat).collect::<Vec<_>>().join("_") + ".txt"
}

/// What a name says, ours or DeepSpeed's. `None` where it lacks an operation or has no number
/// such as `d32`, and so is not the name of a log.
pub fn row_of_name(file: &Path) -> Option<Row> {
    let stem = file.file_stem()?.to_string_lossy();
    let mut row = Row::default();
    let mut folders = None;
    for word in stem.split('_').filter(|word| !word.is_empty()) {
        if let Some(count) = count_after("ftd", word) {
            folders = Some(count);
        } else if !take_setting(&mut row, word) && !take_fact(&mut row, word) {
            row.label(word, "");
        }
    }
    if let Some(folders) = folders {
        // `ds_nvme_tune` starts one process per folder, and its `p` is `io_parallel`.
        let io_parallel = std::mem::replace(row.setting_mut("procs"), folders.into());
        if io_parallel.is_known() {
            *row.setting_mut("threads") = io_parallel;
        }
    }
    if !row.fact("round").is_known() {
        *row.fact_mut("round") = 1u32.into();
    }
    let has_number = row.settings.iter().any(|value| value.as_number().is_some());
    (row.op().is_some() && has_number).then_some(row)
}

fn take_setting(row: &mut Row, word: &str) -> bool {
    let open = AXES.iter().zip(&mut row.settings).filter(|(_, value)| !value.is_known());
    for (axis, value) in open {
        let prefix = match axis.in_name {
            InName::Always(prefix) => prefix,
            InName::UnlessDefault => "",
        };
        if let Some(parsed) = word.strip_prefix(prefix).and_then(|text| axis.parse(text).ok()) {
            *value = parsed;
            return true;
        }
    }
    false
}

/// A repeat (`r2`), or the size in DeepSpeed's first sweep (`400MB`).
fn take_fact(row: &mut Row, word: &str) -> bool {
    if let Some(round) = count_after("r", word) {
        *row.fact_mut("round") = round.into();
    } else if let Some(size) = word.ends_with("MB").then(|| positive_size(word).ok()).flatten() {
        *row.fact_mut("size") = size.into();
    } else {
        return false;
    }
    true
}

fn count_after(prefix: &str, word: &str) -> Option<u32> {
    count(word.strip_prefix(prefix)?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::point::{Engine, Pattern};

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
        assert_eq!((row.setting("threads"), row.setting("procs")), (&4u32.into(), &2u32.into()));
    }

    #[test]
    fn other_files_have_no_row() {
        for name in ["notes.txt", "read_speed.csv", "t4_d32.txt", ".txt", "_", ""] {
            assert!(row_of_name(Path::new(name)).is_none(), "{name}");
        }
    }
}
