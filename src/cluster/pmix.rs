//! PMIx, which Open MPI and `srun --mpi=pmix` offer through a library.

use std::ffi::CString;
use std::io;

use super::kvs::KeyValueStore;
use crate::sys::pmix::Pmix;

/// Every fence carries all keys so far. But a key that is used again can give its old value, even
/// with `pmix.get.refresh`, and can hide the rank's other keys.
fn key(round: u64) -> CString {
    CString::new(format!("aiobench.{round:010}")).expect("digits hold no NUL")
}

impl KeyValueStore for Pmix {
    fn put_and_fence(&mut self, round: u64, bytes: &[u8]) -> io::Result<()> {
        self.put(&key(round), bytes)?;
        self.fence()
    }

    fn get(&mut self, round: u64, rank: u32) -> io::Result<Vec<u8>> {
        Pmix::get(self, rank, &key(round))
    }

    fn finalize(&mut self) {
        Pmix::finalize(self);
    }
}
