//! How much one file may hold. Each limit is far above any real log.

use std::io;

use crate::model::size::{MIB, Size};

/// Also after decompression. Far below a tensor file left beside the logs.
pub const LARGEST_LOG: Size = Size(64 * MIB);
pub const LONGEST_LINE: Size = Size(MIB);
/// Bounds the memory that one file of tiny runs can take.
pub const MOST_RUNS: usize = 100_000;

pub fn refuse_oversized(bytes: u64) -> io::Result<()> {
    if bytes > LARGEST_LOG.0 {
        let cause = format!("it holds more than {LARGEST_LOG}, the limit for a log");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
    }
    Ok(())
}

pub fn has_overlong_line(text: &str) -> bool {
    let is_overlong = |text: &str| text.len() as u64 > LONGEST_LINE.0;
    is_overlong(text) && text.lines().any(is_overlong)
}
