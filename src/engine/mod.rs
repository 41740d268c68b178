//! Moves bytes between memory and files: one loop, over io_uring, native AIO or plain calls.

pub mod blocking;
mod buffer;
mod calls;
mod errors;
#[cfg(test)]
mod fake;
pub mod files;
pub mod io_loop;
mod io_thread;
mod latency;
mod libaio;
pub mod queue;
pub mod scratch;
mod source;
mod stats;
mod sync;
mod uring;

pub use self::buffer::{Buffer, Span};
pub use self::calls::Calls;
pub use self::errors::{Fault, explain, is_storage_failure};
pub use self::io_loop::QueueOptions;
pub use self::io_thread::IoThread;
pub use self::latency::Latencies;
pub use self::source::{Io, Next, Source};
pub use self::stats::{IoStats, now_ns};
pub use self::uring::REGISTERED_BUFFERS;
pub use crate::sys::huge_pages::size as huge_page_size;
pub use crate::sys::mapping::Mapping;
pub use crate::sys::page_cache::resident_share;
