//! Moves bytes between memory and a file: one loop, over io_uring, native AIO or plain calls.

#[cfg(test)]
mod fake;
pub mod flight;
mod latency;
mod libaio;
mod order;
pub mod queue;
pub mod scratch;
mod station;
mod sync;
mod tensor;
mod uring;

pub use crate::sys::page_cache::resident_share;
pub use flight::{Fault, Job, Tally};
pub use latency::Latencies;
pub use station::Station;
pub use tensor::{HUGE_PAGE, Tensor};
pub use uring::{DEFERRED_TASK_WORK, REGISTERED_BUFFERS};
