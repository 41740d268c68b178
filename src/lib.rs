//! aiobench measures how fast storage swaps tensors with `O_DIRECT`, and which settings to use.
//!
//! The stable interface is the command line and its output; [`run`] is that command line.

#[cfg(not(target_os = "linux"))]
compile_error!("aiobench measures Linux's O_DIRECT, io_uring and native AIO; build it on Linux");

mod analysis;
mod cli;
mod logs;
mod model;
mod render;

pub use cli::run;
