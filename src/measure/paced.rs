//! Open-loop pacing: each request is due at a fixed time, however long the earlier ones took.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::engine::{Io, Next, Source};

/// A source that has fallen behind may take this much longer than its schedule to catch up.
const OVERTIME: f64 = 1.1;

/// One thread's share of a rate. The threads take turns, so that their requests are evenly spaced.
#[derive(Clone, Copy)]
pub struct Schedule {
    /// 0 for a source that has no rate, and only ends with the others.
    pub ns_per_byte: f64,
    pub thread: u32,
    pub threads: u32,
    /// It ends after this many bytes or this time, whichever comes first.
    pub bytes: u64,
    pub length_ns: f64,
}

pub struct Paced<'a, S> {
    source: &'a mut S,
    schedule: Schedule,
    /// Ends it early.
    is_over: &'a AtomicBool,
    /// Where its turn begins and ends within a request's time, in nanoseconds per byte.
    turn: [f64; 2],
    start_ns: Option<u64>,
    sent: u64,
}

impl<'a, S> Paced<'a, S> {
    pub fn new(source: &'a mut S, schedule: Schedule, is_over: &'a AtomicBool) -> Self {
        let Schedule { ns_per_byte, thread, threads, .. } = schedule;
        let turn = [thread, thread + 1].map(|at| ns_per_byte * f64::from(at) / f64::from(threads));
        Self { source, schedule, is_over, turn, start_ns: None, sent: 0 }
    }
}

impl<S: Source> Source for Paced<'_, S> {
    /// A request is due when its bytes have accrued, so even a short run has the rate.
    #[inline(always)]
    fn next(&mut self, now_ns: u64) -> Next {
        let Schedule { ns_per_byte, bytes, length_ns, .. } = self.schedule;
        if self.sent >= bytes || (self.sent > 0 && self.is_over.load(Ordering::Relaxed)) {
            return Next::Done;
        }
        let io = match self.source.next(now_ns) {
            Next::Io(io) => io,
            other => return other,
        };
        let start_ns = *self.start_ns.get_or_insert(now_ns);
        let [from_ns, due_ns] =
            self.turn.map(|at| self.sent as f64 * ns_per_byte + at * f64::from(io.len));
        if from_ns >= length_ns || (now_ns - start_ns) as f64 > OVERTIME * length_ns {
            self.schedule.bytes = 0;
            return Next::Done;
        }
        self.sent += u64::from(io.len);
        let due_ns = (ns_per_byte > 0.0).then(|| start_ns.saturating_add(due_ns as u64));
        Next::Io(Io { due_ns, ..io })
    }

    #[inline]
    fn fill(&mut self, io: &Io, bytes: &mut [u8]) {
        self.source.fill(io, bytes);
    }

    #[inline]
    fn completed(&mut self, bytes: [u64; 2], now_ns: u64) {
        self.source.completed(bytes, now_ns);
    }

    fn wait(&mut self) {
        self.source.wait();
    }

    fn largest_batch(&self) -> u32 {
        self.source.largest_batch()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::op::Direction;

    struct Endless;

    impl Source for Endless {
        fn next(&mut self, _now_ns: u64) -> Next {
            let direction = Direction::Read;
            Next::Io(Io { file: 0, offset: 0, len: 100, direction, buffer: 0, due_ns: None })
        }
    }

    #[test]
    fn a_stall_moves_no_due_time_and_a_source_that_stays_behind_gives_up() {
        let due_times = |asked_at: [u64; 5]| {
            let schedule =
                Schedule { ns_per_byte: 2.0, thread: 2, threads: 4, bytes: 9000, length_ns: 850.0 };
            let (mut source, is_over) = (Endless, false.into());
            let mut paced = Paced::new(&mut source, schedule, &is_over);
            let due = |now_ns| if let Next::Io(io) = paced.next(now_ns) { io.due_ns } else { None };
            Vec::from_iter(asked_at.into_iter().filter_map(due))
        };
        assert_eq!(due_times([1000, 1150, 1350, 1550, 1750]), [1150, 1350, 1550, 1750]);
        assert_eq!(due_times([1000, 1800, 1800, 1800, 1800]), [1150, 1350, 1550, 1750]);
        assert_eq!(due_times([1000, 1150, 9000, 9000, 9000]), [1150, 1350]);
    }
}
