//! DeepSpeed's own conventions: its config, its tuner's logs, and model files.

pub mod aio_block;
pub mod config;
pub mod tuner;
pub mod weights;
