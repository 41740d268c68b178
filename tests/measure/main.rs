//! `aiobench run` and `aiobench sweep`, on the real kernel and file system.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;

mod ab;
mod big_servers;
mod bytes;
mod depth;
mod drop_in;
mod existing;
mod fallbacks;
mod fio_job;
mod loads;
mod pacing;
mod refusals;
mod scratch;
mod sweep;
mod system_calls;
mod turns;
