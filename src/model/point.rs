//! The settings of one measurement.

use super::size::{MIB, Size};
use super::value::Value;

/// Declares an enum whose values are words in flags, names and logs.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal),+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $($variant),+ }

        impl $name {
            pub const WORDS: &'static [&'static str] = &[$($word),+];

            pub fn word(self) -> &'static str {
                Self::WORDS[self as usize]
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                $(if text.trim().eq_ignore_ascii_case($word) {
                    return Ok(Self::$variant);
                })+
                Err(format!("{text:?} is not one of {}", Self::WORDS.join(", ")))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.word())
            }
        }

        impl From<$name> for Value {
            fn from(value: $name) -> Self {
                value.word().into()
            }
        }
    };
}

words!(
    /// The way that bytes move.
    Direction { Read = "read", Write = "write" }
);
words!(
/// What a point does. `Mixed` reads one tensor while it writes another.
Op { Read = "read", Write = "write", Mixed = "mixed" }
);
words!(Submit { Block = "block", Single = "single" });
words!(Mode { Overlap = "overlap", Sequential = "sequential" });
words!(Engine { Auto = "auto", Uring = "uring", Libaio = "libaio", Sync = "sync" });
words!(Pages { Huge = "huge", Normal = "normal" });
words!(Pattern { Seq = "seq", Random = "random" });

words!(
    /// io_uring's polling: of its submission ring by a kernel thread, of the device, or of both.
    Poll { None = "none", Submissions = "sqpoll", Device = "iopoll", Both = "sqiopoll" }
);

impl Poll {
    pub fn of_submissions(self) -> bool {
        matches!(self, Self::Submissions | Self::Both)
    }

    pub fn of_device(self) -> bool {
        matches!(self, Self::Device | Self::Both)
    }
}

impl Op {
    pub fn directions(self) -> &'static [Direction] {
        match self {
            Self::Read => &[Direction::Read],
            Self::Write => &[Direction::Write],
            Self::Mixed => &Direction::BOTH,
        }
    }

    pub fn writes(self) -> bool {
        self != Self::Read
    }
}

impl From<Direction> for Op {
    fn from(direction: Direction) -> Self {
        match direction {
            Direction::Read => Self::Read,
            Direction::Write => Self::Write,
        }
    }
}

impl Direction {
    pub const BOTH: [Self; 2] = [Self::Read, Self::Write];

    /// As DeepSpeed's result lines spell it.
    pub fn title(self) -> &'static str {
        match self {
            Self::Read => "Read",
            Self::Write => "Write",
        }
    }
}

/// Each field is an axis, declared in [`super::axis::AXES`].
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
