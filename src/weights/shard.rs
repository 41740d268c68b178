//! Where the tensors lie in one file of a model.

use std::ops::Range;

use itertools::Itertools;

#[derive(Clone, Debug)]
pub struct Shard {
    /// Its header ends here.
    pub data_start: u64,
    pub len: u64,
    /// In the order in which they are loaded.
    pub tensors: Vec<StoredTensor>,
}

#[derive(Clone, Debug)]
pub struct StoredTensor {
    pub name: String,
    /// Of the file.
    pub bytes: Range<u64>,
    pub split: Split,
}

/// What each rank takes of a tensor under tensor parallelism.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Split {
    /// All of it.
    None,
    /// An equal part of each of so many equal runs of bytes. A split of the outermost dimension
    /// has one run, and a split of a matrix's columns has one for each row.
    Runs(u64),
}

impl Shard {
    /// Refuses tensors that overlap or leave the file.
    pub fn new(data_start: u64, len: u64, tensors: Vec<StoredTensor>) -> Result<Self, String> {
        let mut end = data_start;
        let in_file = tensors.iter().sorted_by_key(|it| (it.bytes.start, it.bytes.end));
        for StoredTensor { name, bytes, .. } in in_file {
            if bytes.end > len {
                let end = bytes.end;
                return Err(format!("it is cut off at byte {len}, and {name:?} ends at {end}"));
            } else if bytes.start < end {
                return Err(format!("{name:?} starts at byte {}, in another tensor", bytes.start));
            }
            end = bytes.end;
        }
        match end > data_start {
            true => Ok(Self { data_start, len, tensors }),
            false => Err("it holds no tensor".into()),
        }
    }
}

impl StoredTensor {
    /// The bytes of the file that one rank needs, in ascending order.
    pub fn slice(&self, rank: u32, ranks: u32) -> impl Iterator<Item = Range<u64>> + use<> {
        let (runs, rank, ranks) = match self.split {
            Split::Runs(runs) if ranks > 1 => (runs, u128::from(rank), u128::from(ranks)),
            _ => (1, 0, 1),
        };
        let (start, run) = (self.bytes.start, (self.bytes.end - self.bytes.start) / runs.max(1));
        let [from, to] = [rank, rank + 1].map(|cut| (u128::from(run) * cut / ranks) as u64);
        let runs = if from < to { runs } else { 0 };
        (0..runs).map(move |number| start + number * run + from..start + number * run + to)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded_cases(256))]
        #[test]
        fn the_ranks_take_each_byte_once(runs in 1..9u64, run in 0..40u64, ranks in 1..9u32) {
            let (name, bytes) = (String::new(), 7..7 + runs * run);
            let tensor = StoredTensor { name, bytes: bytes.clone(), split: Split::Runs(runs) };
            let taken = (0..ranks).flat_map(|rank| tensor.slice(rank, ranks)).flatten();
            prop_assert!(taken.sorted().eq(bytes));
        }
    }
}
