//! Messages for people: on standard error one line each, with no terminal code from anybody's text.

use std::fmt::Display;
use std::io::{self, Write};

use clap::error::{ContextKind, ContextValue};

use super::failure::{Failure, Status};
use crate::model::text::printable;

pub fn say(message: impl Display) {
    let line = format!("{}\n", printable(&message.to_string()));
    // A closed standard error must not end a measurement.
    let _ = io::stderr().write_all(line.as_bytes());
}

pub fn failure(failure: &Failure) {
    say(format_args!("error: {}", failure.cause));
    say(format_args!("fix: {}", failure.fix));
}

/// Prints help, the version or a mistake in the flags.
pub fn usage(mut usage: clap::Error) -> Status {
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

/// On standard output, for a command that has no `--output`.
pub fn print(text: &str) -> Result<(), Failure> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Failure::failed(
            format!("cannot write the results: {error}"),
            "send standard output somewhere with room",
        )),
        _ => Ok(()),
    }
}
