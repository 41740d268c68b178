//! The order of a thread's blocks within a pass.

/// Yields each of `0..count` once, without a table: a table for 4K blocks would cost a cache miss
/// per request.
pub struct Order {
    count: u64,
    position: u64,
    shuffle: Option<Shuffle>,
}

/// A seeded permutation of the numbers of `bits` bits.
struct Shuffle {
    keys: [u64; 3],
    bits: u32,
}

impl Order {
    /// Ascending without a seed. It yields nothing until `start`.
    pub fn new(count: u64, shuffle_seed: Option<u64>) -> Self {
        let shuffle = shuffle_seed.map(|seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            Shuffle {
                keys: [(); 3].map(|()| random.u64(..)),
                bits: count.next_power_of_two().ilog2(),
            }
        });
        Self { count, position: count, shuffle }
    }

    /// Each pass has the same order, so that the next block is the one that completed longest ago.
    pub fn start(&mut self) -> &mut Self {
        self.position = 0;
        self
    }

    #[inline]
    pub fn left(&self) -> u64 {
        self.count - self.position
    }
}

impl Shuffle {
    /// Adding, multiplying by an odd number and folding the high bits down can each be undone.
    fn apply(&self, number: u64) -> u64 {
        self.keys.iter().fold(number, |number, key| {
            let mixed =
                number.wrapping_add(*key).wrapping_mul(key >> 24 | 1) & ((1 << self.bits) - 1);
            mixed ^ mixed >> (self.bits / 2 + 1)
        })
    }
}

impl Iterator for Order {
    type Item = u64;

    #[inline]
    fn next(&mut self) -> Option<u64> {
        if self.position == self.count {
            return None;
        }
        let mut block = self.position;
        self.position += 1;
        if let Some(shuffle) = &self.shuffle {
            // Following a cycle until it is back in range keeps the mapping one to one.
            block = shuffle.apply(block);
            while block >= self.count {
                block = shuffle.apply(block);
            }
        }
        Some(block)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded_cases(128))]
        #[test]
        fn a_shuffle_has_every_block_once(count in prop_oneof![0..9u64, 0..3000u64], seed: u64) {
            let mut blocks: Vec<_> = Order::new(count, Some(seed)).start().collect();
            blocks.sort_unstable();
            prop_assert!(blocks.into_iter().eq(0..count));
        }

        #[test]
        fn a_shuffle_leaves_the_kernel_no_neighbours_to_merge(seed: u64) {
            let blocks: Vec<_> = Order::new(10_000, Some(seed)).start().collect();
            let neighbours = blocks.windows(2).filter(|pair| pair[0].abs_diff(pair[1]) == 1);
            prop_assert!(neighbours.count() < 50);
        }
    }
}
