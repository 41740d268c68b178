//! What the commands that measure have in common.

pub mod benchmark;
pub mod cluster;
pub mod flags;
pub mod flaws;
pub mod gate;
pub mod grid;
pub mod log_dir;
pub mod prepare;
pub mod preview;
pub mod results;
pub mod retries;
