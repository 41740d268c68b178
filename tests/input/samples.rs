//! Clean logs, and the rows of a text.

use serde_json::Value as Json;

use crate::common::Sandbox;

pub const NAME: &str = "read_block_overlap_t4_p1_d32_bs1M.txt";
pub const OURS: &str =
    include_str!("../../fixtures/logs/format-1/read_block_overlap_t4_p1_d32_bs1M.txt");
pub const DEEPSPEED: &str =
    include_str!("../../fixtures/logs/deepspeed/tune/read_block_overlap_ftd2_d32_bs1M_p4.txt");
pub const CRASHED: &str =
    include_str!("../../fixtures/logs/deepspeed/tune/write_block_overlap_ftd1_d32_bs1M_p1.txt");
pub const FIO: &str = include_str!("../../fixtures/logs/fio/clients.json");

pub fn rows_named(name: &str, contents: impl AsRef<[u8]>) -> Vec<Json> {
    let sandbox = Sandbox::new();
    sandbox.write(name, contents);
    sandbox.run("report . --format json").rows()
}

pub fn rows(contents: impl AsRef<[u8]>) -> Vec<Json> {
    rows_named("out", contents)
}

pub fn prefixed(prefix: &str, text: &str) -> String {
    text.lines().flat_map(|line| [prefix, line, "\n"]).collect()
}

/// One field of each row.
pub fn field(rows: &[Json], name: &str) -> Json {
    rows.iter().map(|row| row[name].clone()).collect()
}

#[track_caller]
pub fn assert_has(row: &Json, expected: Json) {
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(row.get(name), Some(value), "{name} in {row}");
    }
}

#[track_caller]
pub fn assert_failed(row: &Json, cause: &str) {
    assert!(row["error"].as_str().is_some_and(|error| error.contains(cause)), "{cause}: {row}");
    assert!(row["read_speed"].is_null() && row["write_speed"].is_null(), "{row}");
}
