//! The timed passes of a point, in bounded memory.

use super::size::GIB;
use super::stats::Moments;

/// Past this many entries, neighbours are merged.
const MOST_ENTRIES: usize = 4096;
/// A long run is cut into this many parts, which are far closer to independent than its passes.
const BATCHES: usize = 10;

/// One pass, or in a very long run several consecutive ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Pass {
    /// Seconds since the first timed pass began.
    pub start: f64,
    pub seconds: f64,
    pub bytes: u64,
}

impl Pass {
    /// In GiB/s.
    pub fn speed(self) -> f64 {
        self.bytes as f64 / GIB as f64 / self.seconds
    }

    pub fn followed_by(self, next: Pass) -> Pass {
        Pass {
            start: self.start,
            seconds: self.seconds + next.seconds,
            bytes: self.bytes + next.bytes,
        }
    }
}

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Passes {
    entries: Vec<Pass>,
    /// Each full entry holds 2 to this power passes.
    merges: u32,
    /// Each scaled to the first pass's bytes.
    lengths: Moments,
    first_bytes: Option<u64>,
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
                    self.halve();
                }
                self.entries.push(pass);
            }
        }
        // Paced passes differ in their bytes.
        let first_bytes = *self.first_bytes.get_or_insert(pass.bytes.max(1));
        self.lengths.add(pass.seconds * (first_bytes as f64 / pass.bytes.max(1) as f64));
        self.add_to_totals(pass);
    }

    /// For a last pass that was not finished. It lengthens the entry before it.
    pub fn add_partial(&mut self, pass: Pass) {
        let last = self.entries.pop();
        self.entries.push(last.map_or(pass, |last| last.followed_by(pass)));
        self.add_to_totals(pass);
    }

    /// Puts another turn's passes right after these. No single pass is added afterwards.
    pub fn append(&mut self, turn: &Self) {
        let shifted = |pass: &Pass| Pass { start: self.end + pass.start, ..*pass };
        self.entries.extend(Vec::from_iter(turn.entries.iter().map(shifted)));
        if self.entries.len() > MOST_ENTRIES {
            self.halve();
        }
        self.first_bytes = self.first_bytes.or(turn.first_bytes);
        let scale = self.first_bytes.zip(turn.first_bytes);
        self.lengths.merge(turn.lengths.scaled(scale.map_or(1.0, |(a, b)| a as f64 / b as f64)));
        (self.seconds, self.bytes) = (self.seconds + turn.seconds, self.bytes + turn.bytes);
        self.end += turn.end;
    }

    /// Makes each pass so many times as long. The longer ones take up the pauses after them.
    pub fn scale(&mut self, factor: f64) {
        let mut end = 0.0;
        for pass in &mut self.entries {
            (pass.start, pass.seconds) = (pass.start.max(end), pass.seconds * factor);
            end = pass.start + pass.seconds;
        }
        (self.lengths, self.seconds) = (self.lengths.scaled(factor), self.seconds * factor);
        self.end = self.end.max(end);
    }

    fn halve(&mut self) {
        let joined = |pair: &[Pass]| pair.iter().copied().reduce(Pass::followed_by);
        self.entries = self.entries.chunks(2).filter_map(joined).collect();
        self.merges += 1;
    }

    fn add_to_totals(&mut self, pass: Pass) {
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

    /// Half the width of the speed's 95% confidence interval, over the speed.
    pub fn margin_percent(&self) -> Option<f64> {
        let entries = &self.entries;
        let batch = |index: usize| {
            let own =
                &entries[index * entries.len() / BATCHES..(index + 1) * entries.len() / BATCHES];
            1.0 / own.iter().copied().fold(Pass::default(), Pass::followed_by).speed()
        };
        let batches =
            (entries.len() >= 2 * BATCHES).then(|| (0..BATCHES).map(batch).collect::<Moments>());
        let of_batches = batches.and_then(|batches| batches.margin_percent()).unwrap_or(0.0);
        Some(self.lengths.margin_percent()?.max(of_batches))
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
    fn drift_widens_the_margin_of_a_long_run() {
        let mut passes = Passes::default();
        for seconds in [[1.0; 500], [1.2; 500]].concat() {
            passes.add(Pass { start: passes.seconds(), seconds, bytes: GIB });
        }
        assert!(passes.lengths().margin_percent().unwrap() < 1.0);
        assert!((6.0..8.0).contains(&passes.margin_percent().unwrap()));
    }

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
