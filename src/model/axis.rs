//! The settings of a point, declared once. Flags, config files, grids, log names, logs and columns
//! all walk [`AXES`].

use super::declare::declare;
use super::engine::Engine;
use super::number::refuse_ambiguous;
use super::op::Op;
use super::point::{Mode, Pages, Pattern, Point, Poll, Submit};
use super::size::{Size, TIB};
use super::value::Value;

declare!(
    /// In the order of a log's name, which is also the sort order.
    Axis: AxisSpec in AXES {
        Op => AxisSpec {
            name: "op",
            role: Role::Shape,
            help: "Operation; mixed reads one tensor while it writes another",
            choices: Op::WORDS,
            sweep_default: Some("read,write"),
            in_name: InName::Always(""),
            get: |point| point.op.into(),
            set: |point, text| text.parse().map(|op| point.op = op),
        },
        Submit => AxisSpec {
            name: "submit",
            role: Role::Shape,
            help: "Many requests per system call (block), or one (single)",
            choices: Submit::WORDS,
            sweep_default: None,
            in_name: InName::Always(""),
            get: |point| point.submit.into(),
            set: |point, text| text.parse().map(|submit| point.submit = submit),
        },
        Mode => AxisSpec {
            name: "mode",
            role: Role::Shape,
            help: "Refill the queue on each completion (overlap), or after each batch (sequential)",
            choices: Mode::WORDS,
            sweep_default: None,
            in_name: InName::Always(""),
            get: |point| point.mode.into(),
            set: |point, text| text.parse().map(|mode| point.mode = mode),
        },
        Threads => AxisSpec {
            name: "threads",
            role: Role::Shape,
            help: "I/O threads that share one tensor, each with its own queue",
            choices: &[],
            sweep_default: Some("1,2,4,8"),
            in_name: InName::Always("t"),
            get: |point| point.threads.into(),
            set: |point, text| count(text).map(|threads| point.threads = threads),
        },
        Procs => AxisSpec {
            name: "procs",
            role: Role::Shape,
            help: "Independent workers per DIR, each with its own tensor and file",
            choices: &[],
            sweep_default: None,
            in_name: InName::Always("p"),
            get: |point| point.procs.into(),
            set: |point, text| count(text).map(|procs| point.procs = procs),
        },
        QueueDepth => AxisSpec {
            name: "queue_depth",
            role: Role::Shape,
            help: "Requests in flight per thread",
            choices: &[],
            sweep_default: Some("8,32,128"),
            in_name: InName::Always("d"),
            get: |point| point.queue_depth.into(),
            set: |point, text| count(text).map(|depth| point.queue_depth = depth),
        },
        BlockSize => AxisSpec {
            name: "block_size",
            role: Role::Shape,
            help: "Bytes per request",
            choices: &[],
            sweep_default: Some("128K,1M,8M"),
            in_name: InName::Always("bs"),
            get: |point| point.block_size.into(),
            set: |point, text| positive_size(text).map(|size| point.block_size = size),
        },
        Engine => AxisSpec {
            name: "engine",
            role: Role::Method,
            help: "Kernel interface; auto takes the first of the others that works",
            choices: Engine::WORDS,
            sweep_default: None,
            in_name: InName::UnlessDefault(""),
            get: |point| point.engine.into(),
            set: |point, text| text.parse().map(|engine| point.engine = engine),
        },
        Pages => AxisSpec {
            name: "pages",
            role: Role::Method,
            help: "Ask for huge pages behind the tensor, or take what malloc would get (normal)",
            choices: Pages::WORDS,
            sweep_default: None,
            in_name: InName::UnlessDefault(""),
            get: |point| point.pages.into(),
            set: |point, text| text.parse().map(|pages| point.pages = pages),
        },
        Pattern => AxisSpec {
            name: "pattern",
            role: Role::Shape,
            help: "Order of the blocks; random still moves each once per pass",
            choices: Pattern::WORDS,
            sweep_default: None,
            in_name: InName::UnlessDefault(""),
            get: |point| point.pattern.into(),
            set: |point, text| text.parse().map(|pattern| point.pattern = pattern),
        },
        Poll => AxisSpec {
            name: "poll",
            role: Role::Method,
            help: "io_uring's polling: of submissions by a kernel thread, of the device, or both",
            choices: Poll::WORDS,
            sweep_default: None,
            in_name: InName::UnlessDefault(""),
            get: |point| point.poll.into(),
            set: |point, text| text.parse().map(|poll| point.poll = poll),
        },
        Rate => AxisSpec {
            name: "rate",
            role: Role::Shape,
            help: "Send this many bytes per second per worker, on schedule; 0 is no limit",
            choices: &[],
            sweep_default: None,
            in_name: InName::UnlessDefault("rate"),
            get: |point| point.rate.into(),
            set: |point, text| size(text).map(|rate| point.rate = rate),
        },
    }
);

pub struct AxisSpec {
    /// The flag, config key, log key and column.
    pub name: &'static str,
    pub role: Role,
    pub help: &'static str,
    /// The words that it takes; empty for a number.
    pub choices: &'static [&'static str],
    /// What `sweep` tries without a flag, where that is more than the default point's value.
    pub sweep_default: Option<&'static str>,
    pub in_name: InName,
    pub get: fn(&Point) -> Value,
    pub set: fn(&mut Point, &str) -> Result<(), String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// What requests the drive gets.
    Shape,
    /// How they reach the kernel. It may fall back, and so differ between two runs of one point.
    Method,
}

/// How an axis appears in a log's name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InName {
    /// Always, after this prefix.
    Always(&'static str),
    /// After this prefix, which a number needs. The word must not start with `t`, `d`, `p` or `bs`:
    /// DeepSpeed's parser would take it for one of its own.
    UnlessDefault(&'static str),
}

impl InName {
    pub fn prefix(self) -> &'static str {
        let (Self::Always(prefix) | Self::UnlessDefault(prefix)) = self;
        prefix
    }
}

impl Axis {
    pub fn with_role(role: Role) -> impl Iterator<Item = Self> {
        AXES.into_iter().filter(move |axis| axis.role == role)
    }

    pub fn is_optional(&self) -> bool {
        matches!(self.in_name, InName::UnlessDefault(_))
    }

    pub fn flag(&self) -> String {
        self.name.replace('_', "-")
    }

    pub fn of(self, point: &Point) -> Value {
        (self.get)(point)
    }

    pub fn default_value(&self) -> Value {
        (self.get)(&Point::default())
    }

    pub fn parse(&self, text: &str) -> Result<Value, String> {
        let mut point = Point::default();
        (self.set)(&mut point, text)?;
        Ok((self.get)(&point))
    }
}

pub fn count(text: &str) -> Result<u32, String> {
    (text.trim().parse().ok())
        .filter(|count| *count > 0)
        .ok_or_else(|| format!("{text:?} is not a whole number from 1 to {}", u32::MAX))
}

/// A size as a user types it.
pub fn size(text: &str) -> Result<Size, String> {
    refuse_ambiguous(text, |other| other.parse().is_ok_and(|Size(bytes)| bytes < 1000 * TIB))?;
    text.parse()
}

pub fn positive_size(text: &str) -> Result<Size, String> {
    match size(text)? {
        Size(0) => Err(format!("{text:?} is no bytes at all; give a size such as 1M")),
        size => Ok(size),
    }
}
