//! How much of a file the page cache holds.

use std::fs::File;

use memmap2::MmapOptions;

/// Spread evenly over the range, since asking for every page would take milliseconds.
const SAMPLES: usize = 32;
const PAGES_PER_SAMPLE: usize = 16;

/// From 0 to 1. `None` where the file cannot be mapped.
pub fn resident_share(file: &File, offset: u64, len: usize) -> Option<f64> {
    let page = rustix::param::page_size();
    let start = offset - offset % page as u64;
    let mapping = MmapOptions::new().offset(start).len(len).map_raw_read_only(file).ok()?;
    let pages = len.div_ceil(page);
    let (mut asked, mut resident) = (0, 0);
    for first in (0..pages).step_by(PAGES_PER_SAMPLE.max(pages / SAMPLES)) {
        let (count, mut flags) = (PAGES_PER_SAMPLE.min(pages - first), [0u8; PAGES_PER_SAMPLE]);
        let address = mapping.as_mut_ptr().wrapping_add(first * page);
        // SAFETY: the pages lie in the mapping, and the kernel writes one byte for each to `flags`.
        if unsafe { libc::mincore(address.cast(), count * page, flags.as_mut_ptr()) } != 0 {
            return None;
        }
        asked += count;
        resident += flags.iter().filter(|flag| **flag & 1 == 1).count();
    }
    Some(resident as f64 / asked as f64)
}
