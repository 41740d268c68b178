//! Whether standard input is meant to be read when no path is given.
//!
//! Under cron, ssh and many job runners it is a pipe that stays open and silent. In
//! `aiobench run | aiobench report` it is silent too, until the measurement ends.

use std::{fs, io};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::FileType;

use crate::commands::Context;
use crate::commands::failure::Failure;

/// Long enough for a parent that writes at once, as `ssh host aiobench report <log` does.
const FIRST_DATA_TIMEOUT: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stdin {
    HasData,
    /// A terminal, `/dev/null`, or a file or pipe with nothing in it.
    Empty,
    /// Open, with nothing sent so far.
    Silent,
}

pub fn has_logs(context: &dyn Context) -> Result<bool, Failure> {
    match peek() {
        Stdin::Silent if is_fed_by_a_program() => {
            context.info("waiting for logs on standard input; name a PATH to read that instead");
            // The newest run must not pass for the result of a program that died.
            let fix = "see why the program before the pipe printed nothing, or name a PATH";
            (wait() == Stdin::HasData)
                .then_some(true)
                .ok_or_else(|| Failure::failed("standard input was empty", fix))
        }
        Stdin::Silent => {
            context.info(
                "nothing has arrived on standard input, so it is ignored; give - as PATH to wait \
                 for it",
            );
            Ok(false)
        }
        state => Ok(state == Stdin::HasData),
    }
}

/// Takes at most a second.
fn peek() -> Stdin {
    let Ok(status) = rustix::fs::fstat(io::stdin()) else { return Stdin::Empty };
    match FileType::from_raw_mode(status.st_mode) {
        FileType::RegularFile if status.st_size > 0 => Stdin::HasData,
        FileType::Fifo | FileType::Socket => await_data(Some(&FIRST_DATA_TIMEOUT)),
        _ => Stdin::Empty,
    }
}

/// Until something is sent, or the pipe is closed.
fn wait() -> Stdin {
    await_data(None)
}

/// Whether the pipe is another program's standard output, as it is in a shell's pipeline.
fn is_fed_by_a_program() -> bool {
    let Ok(pipe) = fs::read_link("/proc/self/fd/0") else { return false };
    let mut processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let own_output = fs::read_link("/proc/self/fd/1").ok();
    // A socket may be both the input and the output of this program and its parents.
    own_output.as_ref() != Some(&pipe)
        && processes
            .any(|process| fs::read_link(process.path().join("fd/1")).is_ok_and(|out| out == pipe))
}

fn await_data(timeout: Option<&Timespec>) -> Stdin {
    let stdin = io::stdin();
    let mut watched = [PollFd::new(&stdin, PollFlags::IN)];
    match rustix::io::retry_on_intr(|| poll(&mut watched, timeout)) {
        Ok(0) => Stdin::Silent,
        _ if rustix::io::ioctl_fionread(&stdin).is_ok_and(|bytes| bytes > 0) => Stdin::HasData,
        _ => Stdin::Empty,
    }
}
