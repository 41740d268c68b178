//! DeepSpeed's own conventions: its config, its tuner's logs, and what its swapper does on disk.

pub mod aio_block;
pub mod config;
pub mod forecast;
pub mod needs;
pub mod swapper;
pub mod tuner;
pub mod weights;
