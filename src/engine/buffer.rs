//! Aligned memory that is either ours or lent to the kernel, never both.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{Advice, MmapOptions, MmapRaw};

use crate::model::point::Pages;
use crate::model::size::Size;
use crate::sys::{huge_pages, numa};

pub(super) const LARGEST_SECTOR: u64 = 64 << 10;

pub struct Buffer {
    /// Shared with every span, so the memory outlives them all.
    mapping: Arc<MmapRaw>,
    start: usize,
    len: usize,
    pages: Pages,
    id: u64,
}

/// The sole right to a range of a buffer. Leaking it keeps the memory mapped and out of use.
pub struct Span {
    mapping: Arc<MmapRaw>,
    range: Range<usize>,
    buffer_id: u64,
}

impl Buffer {
    /// The pages are not touched yet.
    pub fn new(len: usize, pages: Pages) -> io::Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let (mapped, alignment) = match Self::on_huge_pages(len, pages) {
            Some(whole_pages) => (whole_pages, huge_pages::size()),
            None => (len, rustix::param::page_size()),
        };
        let alignment = alignment.max(LARGEST_SECTOR as usize);
        let mapping = MmapRaw::from(MmapOptions::new().len(mapped + alignment).map_anon()?);
        let start = mapping.as_ptr().align_offset(alignment);
        // `Normal` gives no advice, as DeepSpeed's `posix_memalign` gives none.
        if pages == Pages::Huge {
            // A kernel without huge pages refuses it. The caller looks at what it got.
            let _ = mapping.advise_range(Advice::HugePage, start, mapped);
        }
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Ok(Self { mapping: Arc::new(mapping), start, len, pages, id })
    }

    /// The memory that one of this length takes once it is touched.
    pub fn memory_for(len: usize, pages: Pages) -> usize {
        Self::on_huge_pages(len, pages).unwrap_or(len)
    }

    /// As `memory_for`, if one of this length is laid out for huge pages.
    pub fn on_huge_pages(len: usize, pages: Pages) -> Option<usize> {
        let whole = pages.whole_huge_pages(Size(len as u64), Size(huge_pages::size() as u64));
        whole.map(|size| size.0 as usize)
    }

    /// Takes effect for the pages that are not touched yet. A full node spills to another.
    pub fn prefer_node(&self, node: u32) -> io::Result<()> {
        numa::prefer(self.address(), Self::memory_for(self.len, self.pages), node)
    }

    pub fn capacity(&self) -> usize {
        self.len
    }

    pub fn pages(&self) -> Pages {
        self.pages
    }

    pub fn address(&self) -> usize {
        self.mapping.as_ptr().addr() + self.start
    }

    /// # Panics
    /// If a span is still out.
    pub fn bytes(&mut self) -> &mut [u8] {
        let mapping = Arc::get_mut(&mut self.mapping).expect("the buffer is still lent out");
        // SAFETY: the range lies in the mapping, which starts zeroed. No span exists, so neither
        // another thread nor the kernel uses it, and `&mut self` prevents a new loan.
        unsafe { std::slice::from_raw_parts_mut(mapping.as_mut_ptr().add(self.start), self.len) }
    }

    /// # Panics
    /// If a span is still out, or the ranges are not in order and apart.
    pub fn lend(&mut self, ranges: &[Range<usize>]) -> Vec<Span> {
        let len = self.bytes().len();
        let bounds = ranges.iter().flat_map(|range| [range.start, range.end]);
        assert!(bounds.chain([len]).is_sorted(), "spans must not overlap or leave the buffer");
        let span = |range: &Range<usize>| Span {
            mapping: Arc::clone(&self.mapping),
            range: self.start + range.start..self.start + range.end,
            buffer_id: self.id,
        };
        ranges.iter().map(span).collect()
    }

    pub fn lend_whole(&mut self) -> Span {
        self.lend(std::slice::from_ref(&(0..self.len))).remove(0)
    }
}

impl Span {
    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the range lies in the mapping, and this span alone has the right to it. While
        // the kernel uses it, the loop owns the span.
        unsafe { std::slice::from_raw_parts_mut(self.memory(), self.len()) }
    }

    pub(super) fn len(&self) -> usize {
        self.range.len()
    }

    pub(super) fn memory(&self) -> *mut u8 {
        self.mapping.as_mut_ptr().wrapping_add(self.range.start)
    }

    /// An address would not do: a new buffer can take that of an old one.
    pub(super) fn identity(&self) -> (u64, Range<usize>) {
        (self.buffer_id, self.range.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_starts_on_a_huge_page_and_returns_with_its_spans() {
        let mut buffer = Buffer::new(huge_pages::size(), Pages::Huge).unwrap();
        assert!(buffer.address().is_multiple_of(huge_pages::size()));
        drop(buffer.lend(&[0..4096, 4096..5000]));
        assert_eq!(buffer.bytes().len(), huge_pages::size());
    }

    #[test]
    #[should_panic(expected = "still lent out")]
    fn lent_memory_cannot_be_touched() {
        let mut buffer = Buffer::new(4096, Pages::Normal).unwrap();
        let _span = buffer.lend_whole();
        buffer.bytes();
    }
}
