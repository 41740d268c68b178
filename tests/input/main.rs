//! What `aiobench report` makes of logs as they really arrive.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;

mod fio;
mod messy;
mod runs;
mod samples;
mod sources;
