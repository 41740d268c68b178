//! A table of up to 64 places that takes memory only for those that are set.

#[derive(Clone, Debug)]
pub struct Sparse<T> {
    /// A bit for each place.
    present: u64,
    /// In the order of their places.
    values: Vec<T>,
}

impl<T> Default for Sparse<T> {
    fn default() -> Self {
        Self { present: 0, values: Vec::new() }
    }
}

impl<T: Default> Sparse<T> {
    #[inline]
    pub fn get(&self, place: usize) -> Option<&T> {
        (self.present & 1 << place != 0).then(|| &self.values[self.index(place)])
    }

    /// Sets the place to the default first, unless it is set.
    pub fn entry(&mut self, place: usize) -> &mut T {
        let index = self.index(place);
        if self.present & 1 << place == 0 {
            self.present |= 1 << place;
            self.values.insert(index, T::default());
        }
        &mut self.values[index]
    }

    #[inline]
    fn index(&self, place: usize) -> usize {
        (self.present & ((1 << place) - 1)).count_ones() as usize
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded_cases(128))]
        #[test]
        fn it_holds_what_an_array_would(
            writes in prop::collection::vec((0..64usize, 1..9u8), 0..99),
        ) {
            let (mut sparse, mut array) = (Sparse::default(), [None; 64]);
            for (place, value) in writes {
                prop_assert_eq!(*sparse.entry(place), array[place].unwrap_or(0));
                (*sparse.entry(place), array[place]) = (value, Some(value));
            }
            prop_assert!((0..64).map(|place| sparse.get(place).copied()).eq(array));
        }
    }
}
