//! Formats many lines on all cores, holding only a few thousand of them at a time.

use std::io::{self, Write};
use std::ops::Range;

use rayon::prelude::*;

const LINES_PER_CHUNK: usize = 256;
const CHUNKS_AT_ONCE: usize = 16;

pub fn write(
    lines: usize,
    out: &mut dyn Write,
    format: impl Fn(Range<usize>, &mut Vec<u8>) -> io::Result<()> + Sync,
) -> io::Result<()> {
    // A command with so few may not have started the threads.
    if lines <= LINES_PER_CHUNK {
        let mut text = Vec::new();
        return format(0..lines, &mut text).and_then(|()| out.write_all(&text));
    }
    let mut texts = vec![Vec::new(); CHUNKS_AT_ONCE];
    for first in (0..lines).step_by(LINES_PER_CHUNK * CHUNKS_AT_ONCE) {
        let edge = |chunk| lines.min(first + chunk * LINES_PER_CHUNK);
        texts.par_iter_mut().enumerate().try_for_each(|(chunk, text)| {
            text.clear();
            format(edge(chunk)..edge(chunk + 1), text)
        })?;
        texts.iter().try_for_each(|text| out.write_all(text))?;
    }
    Ok(())
}
