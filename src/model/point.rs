//! The settings of one measurement.

use super::engine::Engine;
use super::op::{Direction, Op};
use super::size::{MIB, Size};
use super::words::words;

words!(Submit { Block = "block", Single = "single" });
words!(Mode { Overlap = "overlap", Sequential = "sequential" });
words!(Pages { Huge = "huge", Normal = "normal" });
words!(
    /// Past the page cache, through it with system calls, or through it with page faults.
    IoPath { Direct = "direct", Buffered = "buffered", Mmap = "mmap" }
);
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

/// Declares each axis once, and hands the list to the macro `$make`. [`Point`], `Axis` and `Grid`
/// are made from it. The order is that of a log's name, which is also the sort order.
///
/// The doc comment is the flag's help. `sweep` is what `aiobench sweep` tries without a flag, if
/// that is more than the default.
macro_rules! with_axes {
    ($make:ident) => {
        $make! {
            /// Operation; mixed reads one tensor while it writes another
            Op(op: Op) = Op::Read, sweep [Op::Read, Op::Write],
                parse str::parse::<Op>, words Op::WORDS, Shape, Always("");
            /// Many requests per system call (block), or one (single)
            Submit(submit: Submit) = Submit::Block, sweep [],
                parse str::parse::<Submit>, words Submit::WORDS, Shape, Always("");
            /// Refill the queue on each completion (overlap), or after each batch (sequential)
            Mode(mode: Mode) = Mode::Overlap, sweep [],
                parse str::parse::<Mode>, words Mode::WORDS, Shape, Always("");
            /// I/O threads that share one tensor, each with its own queue
            Threads(threads: u32) = 1, sweep [1, 2, 4, 8],
                parse count, words &[], Shape, Always("t");
            /// Independent workers per DIR, each with its own tensor and file
            Procs(procs: u32) = 1, sweep [],
                parse count, words &[], Shape, Always("p");
            /// Requests in flight per thread
            QueueDepth(queue_depth: u32) = 32, sweep [8, 32, 128],
                parse count, words &[], Shape, Always("d");
            /// Bytes per request
            BlockSize(block_size: Size) = Size::mib(1),
                sweep [Size::kib(128), Size::mib(1), Size::mib(8)],
                parse positive_size, words &[], Shape, Always("bs");
            /// Kernel interface; auto takes the first of the others that works
            Engine(engine: Engine) = Engine::Auto, sweep [],
                parse str::parse::<Engine>, words Engine::WORDS, Method, UnlessDefault("");
            /// Ask for huge pages behind the tensor, or take what malloc would get (normal)
            Pages(pages: Pages) = Pages::Huge, sweep [],
                parse str::parse::<Pages>, words Pages::WORDS, Method, UnlessDefault("");
            /// Order of the blocks; random spreads each pass over the whole file
            Pattern(pattern: Pattern) = Pattern::Seq, sweep [],
                parse str::parse::<Pattern>, words Pattern::WORDS, Shape, UnlessDefault("");
            /// io_uring's polling: of submissions by a kernel thread, of the device, or both
            Poll(poll: Poll) = Poll::None, sweep [],
                parse str::parse::<Poll>, words Poll::WORDS, Method, UnlessDefault("");
            /// Send this many bytes per second per worker, on schedule; 0 is no limit
            Rate(rate: Size) = Size(0), sweep [],
                parse size, words &[], Shape, UnlessDefault("rate");
            /// Write at this rate in the background while the reads are measured; 0 is --rate
            WriteRate(write_rate: Size) = Size(0), sweep [],
                parse size, words &[], Shape, UnlessDefault("wrate");
            /// Mix reads and writes in each queue, with this percentage of reads
            ReadPercent(read_percent: Option<u32>) = None, sweep [],
                parse percent, words &[], Shape, UnlessDefault("read");
            /// Bypass the page cache (direct), or go through it, starting each pass cold
            Io(io: IoPath) = IoPath::Direct, sweep [],
                parse str::parse::<IoPath>, words IoPath::WORDS, Shape, UnlessDefault("");
        }
    };
}

pub(crate) use with_axes;

macro_rules! point {
    ($(
        #[doc = $help:literal] $axis:ident($field:ident: $type:ty) = $default:expr,
        sweep $sweep:tt, parse $parse:expr, words $words:expr, $role:ident, $name:ident $prefix:tt;
    )+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct Point {
            $(#[doc = $help] pub $field: $type),+
        }

        /// What `aiobench run` measures without flags.
        impl Default for Point {
            fn default() -> Self {
                Self { $($field: $default),+ }
            }
        }
    };
}

with_axes!(point);

impl Point {
    /// For one tensor, if that is large enough.
    pub fn bytes_in_flight(&self) -> u64 {
        self.block_size.0.saturating_mul(u64::from(self.threads) * u64::from(self.queue_depth))
    }

    /// The tensors, each with its own file and threads, in one folder.
    pub fn workers(&self) -> u64 {
        let per_proc = if self.shares_queues() { 1 } else { self.op.directions().len() };
        u64::from(self.procs) * per_proc as u64
    }

    /// Whether each queue has both reads and writes.
    pub fn shares_queues(&self) -> bool {
        self.op == Op::Mixed && self.read_percent.is_some()
    }

    pub fn is_paced(&self) -> bool {
        self.rate.0 > 0 || self.write_rate.0 > 0
    }

    /// Of a worker that goes this way; 0 is no limit.
    pub fn rate_of(&self, direction: Direction) -> Size {
        let has_own = direction == Direction::Write && self.write_rate.0 > 0;
        if has_own { self.write_rate } else { self.rate }
    }

    pub fn is_direct(&self) -> bool {
        self.io == IoPath::Direct
    }

    /// Without the settings that its operation has no use for. All reads or none is no mix.
    pub fn normalised(self) -> Self {
        let (op, read_percent) = match (self.op, self.read_percent) {
            (Op::Mixed | Op::Read, all @ Some(100)) => (Op::Read, all),
            (Op::Mixed | Op::Write, none @ Some(0)) => (Op::Write, none),
            (Op::Mixed, percent) => (Op::Mixed, percent),
            (op, _) => (op, None),
        };
        let has_writer = op == Op::Mixed && read_percent.is_none();
        Self {
            op,
            read_percent,
            write_rate: if has_writer { self.write_rate } else { Size(0) },
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
}
