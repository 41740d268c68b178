//! The settings of one measurement.

use super::engine::Engine;
use super::op::Op;
use super::size::{MIB, Size};
use super::words::words;

words!(Submit { Block = "block", Single = "single" });
words!(Mode { Overlap = "overlap", Sequential = "sequential" });
words!(Pages { Huge = "huge", Normal = "normal" });
words!(Pattern { Seq = "seq", Random = "random" });

words!(
    /// io_uring's polling: of its submission ring by a kernel thread, of the device, or of both.
    Poll { None = "none", Submissions = "sqpoll", Device = "iopoll", Both = "sqiopoll" }
);

impl Pages {
    /// The memory that a buffer takes if it is given whole huge pages. One far smaller than a huge
    /// page gets none, since with pages of 512M a few small buffers would fill the memory.
    pub fn whole_huge_pages(self, buffer: Size, huge_page: Size) -> Option<Size> {
        let is_worth_one = huge_page.0 <= buffer.0.saturating_mul(4).max(2 * MIB);
        (self == Self::Huge && is_worth_one).then(|| buffer.round_up(huge_page))
    }
}

impl Poll {
    pub fn of_submissions(self) -> bool {
        matches!(self, Self::Submissions | Self::Both)
    }

    pub fn of_device(self) -> bool {
        matches!(self, Self::Device | Self::Both)
    }
}

/// Each field is an axis, declared in `axis.rs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Point {
    pub op: Op,
    pub submit: Submit,
    pub mode: Mode,
    pub threads: u32,
    pub procs: u32,
    pub queue_depth: u32,
    pub block_size: Size,
    pub engine: Engine,
    pub pages: Pages,
    pub pattern: Pattern,
    pub poll: Poll,
    /// Bytes per second for each worker; 0 is as fast as the drive goes.
    pub rate: Size,
}

impl Point {
    /// For one tensor, if that is large enough.
    pub fn bytes_in_flight(&self) -> u64 {
        self.block_size.0.saturating_mul(u64::from(self.threads) * u64::from(self.queue_depth))
    }

    /// The tensors, each with its own file and threads, in one folder.
    pub fn lanes(&self) -> u64 {
        u64::from(self.procs) * self.op.directions().len() as u64
    }
}

/// What `aiobench run` measures without flags.
impl Default for Point {
    fn default() -> Self {
        Self {
            op: Op::Read,
            submit: Submit::Block,
            mode: Mode::Overlap,
            threads: 1,
            procs: 1,
            queue_depth: 32,
            block_size: Size(MIB),
            engine: Engine::Auto,
            pages: Pages::Huge,
            pattern: Pattern::Seq,
            poll: Poll::None,
            rate: Size(0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::axis::AXES;

    #[test]
    fn every_default_and_choice_reads_back() {
        for axis in AXES {
            let default = axis.default_value().to_string();
            let swept = axis.sweep_default.unwrap_or(&default).split(',');
            for text in swept.chain(axis.choices.iter().copied()) {
                assert_eq!(axis.parse(text).unwrap().to_string(), text);
            }
        }
    }

    #[test]
    fn a_buffer_is_rounded_up_to_huge_pages_unless_it_is_far_smaller_than_one() {
        let rounded = |pages: Pages, mib: u64, huge_mib: u64| {
            pages.whole_huge_pages(Size(mib * MIB), Size(huge_mib * MIB)).map(|size| size.0 / MIB)
        };
        assert_eq!([1, 400, 401].map(|mib| rounded(Pages::Huge, mib, 2)), [2, 400, 402].map(Some));
        assert_eq!(
            [127, 128, 400, 513].map(|mib| rounded(Pages::Huge, mib, 512)),
            [None, Some(512), Some(512), Some(1024)]
        );
        assert_eq!(rounded(Pages::Normal, 400, 512), None);
    }

    #[test]
    fn added_words_are_text_to_deepspeeds_parser() {
        let optional = AXES.into_iter().filter(|axis| axis.is_optional());
        for word in optional.flat_map(|axis| axis.choices) {
            assert!(!word.starts_with(['t', 'd', 'p']) && !word.starts_with("bs"));
            assert!(!word.is_empty() && !word.contains(['_', '.']));
        }
    }
}
