//! Moves bytes between memory and a file: one loop, over io_uring, native AIO or plain calls.

pub mod blocking;
mod driver;
mod errors;
#[cfg(test)]
mod fake;
pub mod flight;
mod job;
mod latency;
mod libaio;
mod order;
pub mod queue;
pub mod scratch;
mod station;
mod sync;
mod tensor;
mod uring;

use std::fs::File;
use std::io;
use std::sync::Arc;

use self::driver::Driver;
pub use self::errors::{explain, is_storage_failure};
pub use self::job::{Fault, Job, Tally};
pub use self::latency::Latencies;
pub use self::station::Station;
pub use self::tensor::Tensor;
pub use self::uring::REGISTERED_BUFFERS;
use crate::model::engine::Engine;
use crate::model::point::Poll;
pub use crate::sys::huge_pages::size as huge_page_size;
pub use crate::sys::page_cache::resident_share;

fn open(engine: Engine, file: Arc<File>, depth: u32, poll: Poll) -> io::Result<Box<dyn Driver>> {
    Ok(match engine {
        Engine::Auto => unreachable!("auto is resolved before any queue is opened"),
        Engine::Uring => Box::new(uring::Ring::new(file, depth, poll)?),
        Engine::Libaio => Box::new(libaio::AioQueue::new(file, depth)?),
        Engine::Sync => Box::new(sync::SyncQueue::new(file)),
    })
}
