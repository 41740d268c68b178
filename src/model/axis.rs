//! Each setting of a point, declared once. Flags, config files, grids, log names, logs and
//! columns all walk [`AXES`].

use super::point::{Engine, Mode, Op, Pages, Pattern, Point, Poll, Submit};
use super::size::Size;
use super::value::Value;

pub struct Axis {
    /// The flag, config key, log key and column.
    pub name: &'static str,
    pub help: &'static str,
    /// The words that it takes; empty for a number.
    pub choices: &'static [&'static str],
    /// What `sweep` tries without a flag, where that is more than the default point's value.
    pub sweep_default: Option<&'static str>,
    pub in_name: InName,
    pub get: fn(&Point) -> Value,
    pub set: fn(&mut Point, &str) -> Result<(), String>,
}

/// How an axis appears in a log's name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InName {
    /// Always, after this prefix.
    Always(&'static str),
    /// As a word at the end, which must not start with `t`, `d`, `p` or `bs`: DeepSpeed's parser
    /// would take it for a number.
    UnlessDefault,
}

/// In the order of a log's name, which is also the sort order.
pub const AXES: &[Axis] = &[
    Axis {
        name: "op",
        help: "Operation; mixed reads one tensor while it writes another",
        choices: Op::WORDS,
        sweep_default: Some("read,write"),
        in_name: InName::Always(""),
        get: |point| point.op.into(),
        set: |point, text| text.parse().map(|op| point.op = op),
    },
    Axis {
        name: "submit",
        help: "Many requests per system call (block), or one (single)",
        choices: Submit::WORDS,
        sweep_default: None,
        in_name: InName::Always(""),
        get: |point| point.submit.into(),
        set: |point, text| text.parse().map(|submit| point.submit = submit),
    },
    Axis {
        name: "mode",
        help: "Refill the queue on each completion (overlap), or after each batch (sequential)",
        choices: Mode::WORDS,
        sweep_default: None,
        in_name: InName::Always(""),
        get: |point| point.mode.into(),
        set: |point, text| text.parse().map(|mode| point.mode = mode),
    },
    Axis {
        name: "threads",
        help: "I/O threads that share one tensor, each with its own queue",
        choices: &[],
        sweep_default: Some("1,2,4,8"),
        in_name: InName::Always("t"),
        get: |point| point.threads.into(),
        set: |point, text| count(text).map(|threads| point.threads = threads),
    },
    Axis {
        name: "procs",
        help: "Independent workers per DIR, each with its own tensor and file",
        choices: &[],
        sweep_default: None,
        in_name: InName::Always("p"),
        get: |point| point.procs.into(),
        set: |point, text| count(text).map(|procs| point.procs = procs),
    },
    Axis {
        name: "queue_depth",
        help: "Requests in flight per thread",
        choices: &[],
        sweep_default: Some("8,32,128"),
        in_name: InName::Always("d"),
        get: |point| point.queue_depth.into(),
        set: |point, text| count(text).map(|depth| point.queue_depth = depth),
    },
    Axis {
        name: "block_size",
        help: "Bytes per request",
        choices: &[],
        sweep_default: Some("128K,1M,8M"),
        in_name: InName::Always("bs"),
        get: |point| point.block_size.into(),
        set: |point, text| positive_size(text).map(|size| point.block_size = size),
    },
    Axis {
        name: "engine",
        help: "Kernel interface; auto takes the first of uring, libaio and sync that works",
        choices: Engine::WORDS,
        sweep_default: None,
        in_name: InName::UnlessDefault,
        get: |point| point.engine.into(),
        set: |point, text| text.parse().map(|engine| point.engine = engine),
    },
    Axis {
        name: "pages",
        help: "Memory pages behind the tensor",
        choices: Pages::WORDS,
        sweep_default: None,
        in_name: InName::UnlessDefault,
        get: |point| point.pages.into(),
        set: |point, text| text.parse().map(|pages| point.pages = pages),
    },
    Axis {
        name: "pattern",
        help: "Order of the blocks; random still moves each once per pass",
        choices: Pattern::WORDS,
        sweep_default: None,
        in_name: InName::UnlessDefault,
        get: |point| point.pattern.into(),
        set: |point, text| text.parse().map(|pattern| point.pattern = pattern),
    },
    Axis {
        name: "poll",
        help: "io_uring's polling: of submissions by a kernel thread, of the device, or of both",
        choices: Poll::WORDS,
        sweep_default: None,
        in_name: InName::UnlessDefault,
        get: |point| point.poll.into(),
        set: |point, text| text.parse().map(|poll| point.poll = poll),
    },
];

impl Axis {
    /// The place in [`AXES`] of the axis with this name.
    #[inline(always)]
    pub fn index_of(name: &str) -> Option<usize> {
        AXES.iter().position(|axis| axis.name == name)
    }

    pub fn flag(&self) -> String {
        self.name.replace('_', "-")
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

pub fn positive_size(text: &str) -> Result<Size, String> {
    match text.parse()? {
        Size(0) => Err(format!("{text:?} is no bytes at all; give a size such as 1M")),
        size => Ok(size),
    }
}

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
    fn added_words_are_text_to_deepspeeds_parser() {
        let optional = AXES.iter().filter(|a| a.in_name == InName::UnlessDefault);
        for word in optional.flat_map(|axis| axis.choices) {
            assert!(!word.starts_with(['t', 'd', 'p']) && !word.starts_with("bs"));
            assert!(!word.is_empty() && !word.contains(['_', '.']));
        }
    }
}
