//! The user's own files, which `--file` reads in place of scratch files.

use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq)]
pub struct ExistingFile {
    pub path: PathBuf,
    /// The part that is read. It is whole blocks of every size, so that none spans two files.
    pub len: u64,
}

/// The files of one file system are read as if they were one, and each worker has a part of that.
#[derive(Clone, Debug)]
pub struct Extents {
    /// Where each of the worker's files starts, and where its part does.
    starts: Vec<u64>,
    base: u64,
}

impl Extents {
    /// The files that hold `len` bytes from `base` on.
    pub fn of(all: &[ExistingFile], base: u64, len: u64) -> (Vec<&ExistingFile>, Self) {
        let placed = all.iter().scan(0, |end, file| {
            *end += file.len;
            Some((file, *end - file.len))
        });
        let own = placed.filter(|(file, start)| start + file.len > base && *start < base + len);
        let (files, starts) = own.unzip();
        (files, Self { starts, base })
    }

    /// The place among those files, and the offset there.
    #[inline]
    pub fn locate(&self, offset: u64) -> (u32, u64) {
        let file = self.starts.partition_point(|start| *start <= self.base + offset) - 1;
        (file as u32, self.base + offset - self.starts[file])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded_cases(64))]
        #[test]
        fn the_workers_read_each_byte_once(
            lens in prop::collection::vec(1..20u64, 1..9),
            workers in 1..5u64,
        ) {
            let file = |(name, &len)| ExistingFile { path: format!("{name}").into(), len };
            let all = Vec::from_iter((0..).zip(&lens).map(file));
            let (part, mut read) = (lens.iter().sum::<u64>() / workers, Vec::new());
            for worker in 0..workers {
                let (own, extents) = Extents::of(&all, worker * part, part);
                let places = (0..part).map(|offset| extents.locate(offset));
                read.extend(places.map(|(file, offset)| (&own[file as usize].path, offset)));
            }
            let bytes = all.iter().flat_map(|it| (0..it.len).map(|offset| (&it.path, offset)));
            prop_assert_eq!(read, Vec::from_iter(bytes.take((part * workers) as usize)));
        }
    }
}
