//! aiobench measures how fast storage swaps tensors with `O_DIRECT`, and which settings to use.
//!
//! [`run`] is the command line, to build into a program of your own as `examples/health_check.rs`
//! does. [`read_logs`] gives the results in logs as typed rows; see `examples/fastest_read.rs`.

#![warn(missing_docs)]

#[cfg(not(target_os = "linux"))]
compile_error!("aiobench measures Linux's O_DIRECT, io_uring and native AIO; build it on Linux");

mod analysis;
mod api;
mod cli;
mod cluster;
mod commands;
mod deepspeed;
#[allow(unsafe_code)]
mod engine;
#[cfg(fuzzing)]
pub mod fuzzing;
mod host;
mod logs;
mod measure;
mod model;
mod output;
mod plan;
#[allow(unsafe_code)]
mod sys;
mod weights;

pub use self::api::{Row, read_logs};
pub use self::cli::run;

/// Says that a test cannot run here, past the harness's capture of its output.
#[cfg(test)]
fn skip(reason: &str) {
    use std::io::Write;
    let _ = writeln!(
        std::io::stderr(),
        "SKIPPED {}: {reason}",
        std::thread::current().name().unwrap_or("a test")
    );
}
