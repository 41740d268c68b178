//! What DeepSpeed does: how it reads its config, what it swaps, what it needs, and how it tunes.

pub mod aio_block;
pub mod config;
pub mod needs;
pub mod problem;
pub mod swapper;
pub mod traffic;
pub mod tuner;

/// The release that `scripts/real_job.sh` has held all of this against.
pub const VERSION: &str = "0.20.3";
