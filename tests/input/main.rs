//! What `aiobench report` makes of logs as they really arrive.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;

mod api;
mod copies;
mod deepspeed;
mod fio;
mod fio_jobs;
mod fio_text;
mod limits;
mod messy;
mod runs;
mod samples;
mod sources;
