//! The timed passes of a point, in bounded memory.

use super::stats::Moments;

/// Past this many entries, neighbours are merged.
const MOST_ENTRIES: usize = 4096;

/// One pass, or in a very long run several consecutive ones.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pass {
    /// Seconds since the first timed pass began.
    pub start: f64,
    pub seconds: f64,
    pub bytes: u64,
}

impl Pass {
    fn followed_by(self, next: Pass) -> Pass {
        Pass {
            start: self.start,
            seconds: self.seconds + next.seconds,
            bytes: self.bytes + next.bytes,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Passes {
    entries: Vec<Pass>,
    /// Each full entry holds 2 to this power passes.
    merges: u32,
    lengths: Moments,
    seconds: f64,
    bytes: u64,
    end: f64,
}

impl Passes {
    pub fn add(&mut self, pass: Pass) {
        let last_has_room = !self.count().is_multiple_of(1 << self.merges);
        match self.entries.last_mut() {
            Some(last) if last_has_room => *last = last.followed_by(pass),
            _ => {
                if self.entries.len() == MOST_ENTRIES {
                    let pairs = self.entries.chunks_exact(2);
                    self.entries = pairs.map(|pair| pair[0].followed_by(pair[1])).collect();
                    self.merges += 1;
                }
                self.entries.push(pass);
            }
        }
        self.lengths.add(pass.seconds);
        self.seconds += pass.seconds;
        self.bytes += pass.bytes;
        self.end = pass.start + pass.seconds;
    }

    pub fn entries(&self) -> &[Pass] {
        &self.entries
    }

    pub fn lengths(&self) -> &Moments {
        &self.lengths
    }

    pub fn count(&self) -> u64 {
        self.lengths.count()
    }

    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    /// The passes' share of the time from the first one's start to the last one's end.
    pub fn busy_percent(&self) -> f64 {
        (100.0 * self.seconds / self.end).min(100.0)
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_is_merged_evenly_and_loses_nothing() {
        let mut passes = Passes::default();
        for index in 0..20_001 {
            passes.add(Pass { start: index as f64, seconds: 0.5, bytes: 3 });
        }
        let (last, full) = passes.entries().split_last().unwrap();
        assert_eq!(full.len(), 2500);
        assert!(full.iter().all(|pass| (pass.seconds, pass.bytes) == (4.0, 24)));
        assert_eq!(*last, Pass { start: 20_000.0, seconds: 0.5, bytes: 3 });
        assert_eq!((passes.count(), passes.bytes()), (20_001, 60_003));
    }
}
