//! What the commands that measure have in common.

pub mod benchmark;
pub mod cluster;
pub mod ending;
pub mod flags;
pub mod flaws;
pub mod gate;
pub mod grid;
pub mod log_dir;
pub mod prepare;
pub mod preview;
pub mod ready;
pub mod results;
pub mod retries;
pub mod watchdog;
