//! Jobs of several ranks: through a shared folder anywhere, and on real launchers where they are.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;

mod disturbed;
mod job;
mod launchers;
mod logs;
mod nightly;
mod shared_folder;
mod summaries;
mod two_jobs;
