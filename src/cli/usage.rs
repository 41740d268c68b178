//! Help, the version, and mistakes in the flags.

use std::error::Error;

use clap::Command;
use clap::error::{ContextKind, ContextValue};

use super::console;
use crate::commands::failure::Status;
use crate::model::refusal::Refusal;
use crate::model::text::printable;

/// What fio, DeepSpeed and launchers call our flags. By spelling alone, clap suggests wrong ones.
const OTHER_NAMES: &[(&str, &[&str])] = &[
    ("block-size", &["bs"]),
    ("engine", &["ioengine"]),
    ("op", &["rw", "read", "write"]),
    ("procs", &["numjobs", "multi-process"]),
    ("queue-depth", &["iodepth", "depth"]),
    ("ranks", &["gpus", "num-gpus", "nproc-per-node"]),
    ("size", &["io-size"]),
    ("threads", &["io-parallel"]),
    ("time", &["runtime"]),
];

/// `command` is the one that was named, if any.
pub fn print(mut usage: clap::Error, command: Option<&Command>) -> Status {
    if let Some(refusal) = bad_value(&usage) {
        console::failure(&refusal.into());
        return Status::Refused;
    }
    if let Some(meant) = command.and_then(|command| meant_flag(&usage, command)) {
        usage.insert(ContextKind::SuggestedArg, ContextValue::String(format!("--{meant}")));
        // These would still have clap's own guess.
        usage.remove(ContextKind::Usage);
        usage.remove(ContextKind::Suggested);
    }
    for kind in [ContextKind::InvalidValue, ContextKind::InvalidArg, ContextKind::InvalidSubcommand]
    {
        if let Some(ContextValue::String(typed)) = usage.get(kind) {
            let shown = printable(typed).into_owned();
            if shown != *typed {
                usage.insert(kind, ContextValue::String(shown));
                // A tip would repeat the text as it was typed.
                usage.remove(ContextKind::Suggested);
            }
        }
    }
    let _ = usage.print();
    if usage.use_stderr() { Status::Refused } else { Status::Done }
}

/// A value that a flag's own parser turned down is reported like one from a config file.
fn bad_value(usage: &clap::Error) -> Option<Refusal> {
    let origin = usage.get(ContextKind::InvalidArg)?.to_string().split(' ').next()?.to_owned();
    Some(Refusal::BadValue { origin, cause: usage.source()?.to_string() })
}

fn meant_flag(usage: &clap::Error, command: &Command) -> Option<&'static str> {
    let typed =
        usage.get(ContextKind::InvalidArg)?.to_string().strip_prefix("--")?.replace('_', "-");
    let (ours, _) = OTHER_NAMES.iter().find(|(_, theirs)| theirs.contains(&typed.as_str()))?;
    command.get_arguments().any(|arg| arg.get_long() == Some(ours)).then_some(ours)
}
