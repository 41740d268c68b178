//! What every transport implements: a gather at rank 0, then a broadcast from it.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

pub trait Channel {
    /// On rank 0, it returns once all ranks have sent theirs.
    fn send(&mut self, message: &[u8]) -> io::Result<()>;

    /// For rank 0 only: the messages that were just sent, in the order of the ranks.
    fn gather(&mut self) -> io::Result<Vec<Vec<u8>>>;

    /// Gives every rank the `reply` of rank 0. No rank returns before all have sent.
    fn broadcast(&mut self, reply: &[u8]) -> io::Result<Vec<u8>>;

    fn finalize(&mut self);

    /// Called about once a second between exchanges.
    fn idle(&mut self) {}
}

/// What the channel's thread and the main thread both see.
#[derive(Default)]
pub struct SharedState {
    pub stop: Arc<AtomicBool>,
    /// The ranks that rank 0 is waiting for, where the transport can tell.
    pub awaited: Mutex<Vec<u32>>,
    /// Why another rank aborted the job.
    pub abort_cause: OnceLock<String>,
    /// Ends every rank with the given cause, even while an exchange hangs.
    pub abort: OnceLock<AbortFn>,
}

type AbortFn = Box<dyn Fn(&str) + Send + Sync>;

impl SharedState {
    pub fn on_abort(&self, abort: impl Fn(&str) + Send + Sync + 'static) {
        let _ = self.abort.set(Box::new(abort));
    }
}

/// Another job uses the same rendezvous folder. It travels inside an [`io::Error`].
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct JobConflict(pub String);
