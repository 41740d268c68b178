//! The settings of one measurement. Each is declared here alone: flags, config files, grids, log
//! names, logs and columns all walk [`AXES`].

use super::axis::{Axis, InName, Role, count, positive_size};
use super::engine::Engine;
use super::op::Op;
use super::size::{MIB, Size};
use super::value::Value;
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

/// Each field is an axis, declared in [`AXES`].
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
}

impl Point {
    /// The name is written in the code, so an undeclared one is a bug.
    pub fn setting(&self, axis: &str) -> Value {
        (AXES[Axis::index_of(axis).expect("a declared axis")].get)(self)
    }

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
        }
    }
}

/// In the order of a log's name, which is also the sort order.
pub const AXES: &[Axis] = &[
    Axis {
        name: "op",
        role: Role::Shape,
        help: "Operation; mixed reads one tensor while it writes another",
        choices: Op::WORDS,
        sweep_default: Some("read,write"),
        in_name: InName::Always(""),
        get: |point| point.op.into(),
        set: |point, text| text.parse().map(|op| point.op = op),
    },
    Axis {
        name: "submit",
        role: Role::Shape,
        help: "Many requests per system call (block), or one (single)",
        choices: Submit::WORDS,
        sweep_default: None,
        in_name: InName::Always(""),
        get: |point| point.submit.into(),
        set: |point, text| text.parse().map(|submit| point.submit = submit),
    },
    Axis {
        name: "mode",
        role: Role::Shape,
        help: "Refill the queue on each completion (overlap), or after each batch (sequential)",
        choices: Mode::WORDS,
        sweep_default: None,
        in_name: InName::Always(""),
        get: |point| point.mode.into(),
        set: |point, text| text.parse().map(|mode| point.mode = mode),
    },
    Axis {
        name: "threads",
        role: Role::Shape,
        help: "I/O threads that share one tensor, each with its own queue",
        choices: &[],
        sweep_default: Some("1,2,4,8"),
        in_name: InName::Always("t"),
        get: |point| point.threads.into(),
        set: |point, text| count(text).map(|threads| point.threads = threads),
    },
    Axis {
        name: "procs",
        role: Role::Shape,
        help: "Independent workers per DIR, each with its own tensor and file",
        choices: &[],
        sweep_default: None,
        in_name: InName::Always("p"),
        get: |point| point.procs.into(),
        set: |point, text| count(text).map(|procs| point.procs = procs),
    },
    Axis {
        name: "queue_depth",
        role: Role::Shape,
        help: "Requests in flight per thread",
        choices: &[],
        sweep_default: Some("8,32,128"),
        in_name: InName::Always("d"),
        get: |point| point.queue_depth.into(),
        set: |point, text| count(text).map(|depth| point.queue_depth = depth),
    },
    Axis {
        name: "block_size",
        role: Role::Shape,
        help: "Bytes per request",
        choices: &[],
        sweep_default: Some("128K,1M,8M"),
        in_name: InName::Always("bs"),
        get: |point| point.block_size.into(),
        set: |point, text| positive_size(text).map(|size| point.block_size = size),
    },
    Axis {
        name: "engine",
        role: Role::Method,
        help: "Kernel interface; auto takes the first of the others that works",
        choices: Engine::WORDS,
        sweep_default: None,
        in_name: InName::UnlessDefault(""),
        get: |point| point.engine.into(),
        set: |point, text| text.parse().map(|engine| point.engine = engine),
    },
    Axis {
        name: "pages",
        role: Role::Method,
        help: "Ask for huge pages behind the tensor, or take what malloc would get (normal)",
        choices: Pages::WORDS,
        sweep_default: None,
        in_name: InName::UnlessDefault(""),
        get: |point| point.pages.into(),
        set: |point, text| text.parse().map(|pages| point.pages = pages),
    },
    Axis {
        name: "pattern",
        role: Role::Shape,
        help: "Order of the blocks; random still moves each once per pass",
        choices: Pattern::WORDS,
        sweep_default: None,
        in_name: InName::UnlessDefault(""),
        get: |point| point.pattern.into(),
        set: |point, text| text.parse().map(|pattern| point.pattern = pattern),
    },
    Axis {
        name: "poll",
        role: Role::Method,
        help: "io_uring's polling: of submissions by a kernel thread, of the device, or of both",
        choices: Poll::WORDS,
        sweep_default: None,
        in_name: InName::UnlessDefault(""),
        get: |point| point.poll.into(),
        set: |point, text| text.parse().map(|poll| point.poll = poll),
    },
];

#[cfg(test)]
mod tests {
    use super::*;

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
        let optional = AXES.iter().filter(|axis| axis.is_optional());
        for word in optional.flat_map(|axis| axis.choices) {
            assert!(!word.starts_with(['t', 'd', 'p']) && !word.starts_with("bs"));
            assert!(!word.is_empty() && !word.contains(['_', '.']));
        }
    }
}
