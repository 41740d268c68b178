//! What the commands that measure have in common.

pub mod cluster;
pub mod existing;
pub mod flags;
pub mod flaws;
pub mod gate;
pub mod grid;
pub mod grid_turns;
mod leaders;
pub mod log_dir;
pub mod prepare;
pub mod preview;
pub mod results;
mod sampled_time;
pub mod scheduler;
pub mod turn_length;
