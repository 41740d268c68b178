//! What the loop needs from a workload: its requests, one at a time.

use crate::model::op::Direction;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Io {
    /// Its place among the thread's files.
    pub file: u32,
    pub offset: u64,
    /// At most the block size.
    pub len: u32,
    pub direction: Direction,
    /// Which block of the thread's span holds the data. The request waits while another has it.
    pub buffer: u32,
    /// On the clock of `now_ns`. The request is not sent sooner, and its latency counts from here.
    pub due_ns: Option<u64>,
}

pub enum Next {
    Io(Io),
    /// Ask again after the next completion, or after `Source::wait` if nothing is in flight.
    Wait,
    /// Also the answer to every later call.
    Done,
}

/// One thread's requests. These calls are on the clock, and are compiled into the loop.
pub trait Source {
    /// Is called whenever the queue has room.
    fn next(&mut self, now_ns: u64) -> Next;

    /// Gets a write's memory just before it is sent.
    fn fill(&mut self, _io: &Io, _bytes: &mut [u8]) {}

    /// Gets the bytes that have completed so far in each direction, after each wait for them.
    fn completed(&mut self, _bytes: [u64; 2], _now_ns: u64) {}

    /// Blocks until `next` may have another answer than `Next::Wait`.
    fn wait(&mut self) {}

    /// The kernel holds a call's requests back until it has seen all, so as to merge neighbours.
    /// Requests that have no neighbours should go in small batches, or the drive only waits.
    fn largest_batch(&self) -> u32 {
        u32::MAX
    }
}

/// A single request.
impl Source for Option<Io> {
    fn next(&mut self, _now_ns: u64) -> Next {
        self.take().map_or(Next::Done, Next::Io)
    }
}
