//! Writes messages to standard error, with control characters escaped.

use std::fmt::Display;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use rustix::fs::{FileType, fstat};
use rustix::termios::tcgetwinsize;

use crate::cluster;
use crate::commands::failure::Failure;
use crate::model::text::printable;
use crate::model::warning::Warning;
use crate::output::formats::table::wrap;

const READER_TIMEOUT: Duration = Duration::from_secs(1);

pub fn say(message: impl Display) {
    let mut line = printable(&message.to_string()).into_owned();
    // Elsewhere it stays one line, so that grep finds all of it.
    let size = tcgetwinsize(io::stderr()).ok().filter(|_| !cluster::is_launched());
    if let Some(width @ 1..) = size.map(|size| size.ws_col.into()) {
        line = wrap(&line, "", "  ", width);
    }
    line.push('\n');
    // A closed standard error must not end a measurement.
    let _ = io::stderr().write_all(line.as_bytes());
}

pub fn failure(failure: &Failure) {
    say(format_args!("error: {}", failure.cause));
    say(format_args!("fix: {}", failure.fix));
}

/// On standard output. A reader that has gone, such as `head`, is no failure.
pub fn print(text: &str) -> Result<(), Failure> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Failure::failed(
            format!("cannot write the results: {error}"),
            "send standard output somewhere with room",
        )),
        _ => Ok(()),
    }
}

pub fn warn(warnings: &[Warning]) {
    for Warning { code, message } in warnings {
        say(format_args!("warning: {message} [{code}]"));
    }
}

/// A launcher that is told to end the job drops what it has not yet read from this rank's pipes.
pub fn wait_until_read() {
    let is_unread = |stream: BorrowedFd| {
        fstat(stream).is_ok_and(|it| FileType::from_raw_mode(it.st_mode) == FileType::Fifo)
            && rustix::io::ioctl_fionread(stream).is_ok_and(|bytes| bytes > 0)
    };
    let start = Instant::now();
    while (is_unread(io::stdout().as_fd()) || is_unread(io::stderr().as_fd()))
        && start.elapsed() < READER_TIMEOUT
    {
        std::thread::sleep(Duration::from_millis(5));
    }
}
