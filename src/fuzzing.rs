//! What the targets in `fuzz/` call. No other build has this module.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::commands::measuring::scheduler::journal::{Record, line_of, records_in};
use crate::logs::name::row_of_name;
use crate::logs::parse::rows_of_bytes;
use crate::model::op::Direction;

/// Every row has a speed or an error, and never both.
pub fn log_contents(bytes: &[u8]) {
    let name = if bytes.len() % 2 == 0 { "-" } else { "read_block_overlap_ftd1_d32_bs1M_p4.txt" };
    for row in rows_of_bytes(Path::new(name), bytes).unwrap_or_default() {
        let speeds: Vec<_> = Direction::BOTH.iter().filter_map(|way| row.speed(*way)).collect();
        assert_eq!(row.is_failed(), speeds.is_empty(), "{row:?}");
    }
}

/// A name that is taken for a log's has an operation, and means the same in upper case.
pub fn log_name(bytes: &[u8]) {
    let read = |name: &[u8]| row_of_name(Path::new(OsStr::from_bytes(name)));
    let (row, upper) = (read(bytes), read(&bytes.to_ascii_uppercase()));
    assert!(row.as_ref().is_none_or(|row| !row.directions().is_empty()));
    assert_eq!(row.map(|row| row.settings), upper.map(|row| row.settings));
}

/// A config is read, or refused with a cause.
pub fn config(bytes: &[u8]) {
    if let Err(cause) = crate::plan::config::parse(&String::from_utf8_lossy(bytes), Path::new("")) {
        assert!(!cause.to_string().is_empty());
    }
}

/// Whatever lies between two lines of a journal, both are read. Any line with a right checksum is
/// a record or is left out.
pub fn journal(bytes: &[u8]) {
    let damaged = [&line_of(b"1")[..], b"\n", bytes, &line_of(b"2")].concat();
    let numbers: Vec<u8> = records_in(&damaged[..]);
    assert_eq!((numbers.first(), numbers.last()), (Some(&1), Some(&2)));
    let line = line_of(bytes.split(|byte| *byte == b'\n').next().unwrap_or_default());
    assert!(records_in::<Record>(&line[..]).len() <= 1);
}
