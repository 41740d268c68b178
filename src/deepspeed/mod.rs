//! DeepSpeed's own conventions: its config block and what its tuner leaves behind.

pub mod aio_block;
pub mod tuner;
