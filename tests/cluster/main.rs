//! Jobs of several ranks: through a shared folder anywhere, and on real launchers where they are.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;

mod launchers;
mod shared_folder;
mod summaries;
