//! Clean logs, and the rows of a text.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value as Json;

use crate::common::{Sandbox, codes};

pub const NAME: &str = "read_block_overlap_t4_p1_d32_bs1M.txt";
pub const OURS: &str =
    include_str!("../../fixtures/logs/format-1/read_block_overlap_t4_p1_d32_bs1M.txt");
pub const DEEPSPEED: &str =
    include_str!("../../fixtures/logs/deepspeed/tune/read_block_overlap_ftd2_d32_bs1M_p4.txt");
pub const CRASHED: &str =
    include_str!("../../fixtures/logs/deepspeed/tune/write_block_overlap_ftd1_d32_bs1M_p1.txt");
pub const FIO: &str = include_str!("../../fixtures/logs/fio/clients.json");
pub const FIO_NORMAL: &str = include_str!("../../fixtures/logs/fio/3.41/direct.txt");
pub const FIO_TERSE: &str = include_str!("../../fixtures/logs/fio/3.41/two-workers.terse");
pub const FIO_ALL_FORMATS: &str = include_str!("../../fixtures/logs/fio/3.41/all-formats.txt");
pub const TUPLES: &str = include_str!("../../fixtures/logs/tuples.txt");
pub const ALL: [&str; 8] =
    [OURS, DEEPSPEED, CRASHED, FIO, FIO_NORMAL, FIO_TERSE, FIO_ALL_FORMATS, TUPLES];

pub fn fio_fixture(name: &str) -> String {
    let path = format!("{}/fixtures/logs/fio/{name}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).unwrap()
}

/// What fio prints for these arguments, with `job_file` saved as `jobs.fio`.
pub fn fio_prints(arguments: &str, job_file: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("jobs.fio", job_file);
    sandbox.shell(&format!("timeout -s KILL 120 fio --eta=never {arguments} 2>&1")).stdout
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// The row of this fio job.
#[track_caller]
pub fn job<'a>(rows: &'a [Json], name: &str) -> &'a Json {
    rows.iter().find(|row| row["labels"]["job"] == name).unwrap_or_else(|| panic!("{rows:?}"))
}

pub fn warnings(row: &Json) -> Vec<&str> {
    codes(&row["warnings"])
}

#[track_caller]
pub fn assert_within(ours: &Json, expected: f64, share: f64) {
    let found = ours.as_f64().unwrap_or(f64::NAN);
    assert!((found / expected - 1.0).abs() <= share, "{ours} is not {expected}");
}

pub fn rows_named(name: &str, contents: impl AsRef<[u8]>) -> Vec<Json> {
    let sandbox = Sandbox::new();
    sandbox.write(name, contents);
    sandbox.run("report . --format json").rows()
}

pub fn rows(contents: impl AsRef<[u8]>) -> Vec<Json> {
    let sandbox = Sandbox::new();
    sandbox.write("out", contents);
    sandbox.run("report ./out --format json").rows()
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
