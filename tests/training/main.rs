//! `tune`, `swap` and `--op mixed`, on the real kernel and file system.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;

mod mixed;
mod swap;
mod tune;
mod will_it_run;
