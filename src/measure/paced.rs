//! Open-loop pacing: each request is due at a fixed time, however long the earlier ones took.

use crate::engine::{Io, Next, Source};

/// A source that has fallen behind may take this much longer than its schedule to catch up.
const OVERTIME: f64 = 1.1;

/// One thread's share of a rate.
#[derive(Clone, Copy)]
pub struct Schedule {
    pub ns_per_byte: f64,
    /// By what share of its own time each request is early, so that threads take turns.
    pub lead: f64,
    /// It sends this many bytes, up to a whole request.
    pub bytes: u64,
    /// Once it has sent this many, it gives up when its time is over.
    pub least_bytes: u64,
}

pub struct Paced<'a, S> {
    source: &'a mut S,
    schedule: Schedule,
    /// After the start, when it gives up.
    overtime_ns: u64,
    start_ns: Option<u64>,
    sent: u64,
}

impl<'a, S> Paced<'a, S> {
    pub fn new(source: &'a mut S, schedule: Schedule) -> Self {
        let overtime_ns = (OVERTIME * schedule.bytes as f64 * schedule.ns_per_byte) as u64;
        Self { source, schedule, overtime_ns, start_ns: None, sent: 0 }
    }
}

impl<S: Source> Source for Paced<'_, S> {
    /// A request is due when its bytes have accrued, so the run never gets ahead of the rate.
    #[inline]
    fn next(&mut self, now_ns: u64) -> Next {
        let Schedule { ns_per_byte, lead, bytes, least_bytes } = self.schedule;
        let is_late = |start_ns| now_ns - start_ns > self.overtime_ns;
        if self.sent >= bytes || (self.sent >= least_bytes && self.start_ns.is_some_and(is_late)) {
            return Next::Done;
        }
        match self.source.next(now_ns) {
            Next::Io(io) => {
                self.sent += u64::from(io.len);
                let after_ns = (self.sent as f64 - lead * f64::from(io.len)) * ns_per_byte;
                let due_ns = self.start_ns.get_or_insert(now_ns).saturating_add(after_ns as u64);
                Next::Io(Io { due_ns: Some(due_ns), ..io })
            }
            other => other,
        }
    }

    #[inline]
    fn fill(&mut self, io: &Io, bytes: &mut [u8]) {
        self.source.fill(io, bytes);
    }

    #[inline]
    fn completed(&mut self, bytes: u64, now_ns: u64) {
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
            let schedule = Schedule { ns_per_byte: 2.0, lead: 0.25, bytes: 400, least_bytes: 200 };
            let mut source = Endless;
            let mut paced = Paced::new(&mut source, schedule);
            let due = |now_ns| if let Next::Io(io) = paced.next(now_ns) { io.due_ns } else { None };
            Vec::from_iter(asked_at.into_iter().filter_map(due))
        };
        assert_eq!(due_times([1000, 1150, 1350, 1550, 1750]), [1150, 1350, 1550, 1750]);
        assert_eq!(due_times([1000, 1800, 1800, 1800, 1800]), [1150, 1350, 1550, 1750]);
        assert_eq!(due_times([1000, 9000, 9000, 9000, 9000]), [1150, 1350]);
    }
}
