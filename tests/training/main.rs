//! `tune`, `swap` and `--op mixed`, on the real kernel and file system.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;

mod configs;
mod jobs;
mod mixed;
mod models;
mod planning;
mod real_job;
mod swap;
mod tune;
mod will_it_run;
