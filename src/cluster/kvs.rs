//! A channel over a launcher's key-value store and its barrier.

use std::io;

use super::channel::Channel;

pub trait KeyValueStore {
    /// Returns once every rank can read what all have put.
    fn put_and_fence(&mut self, round: u64, bytes: &[u8]) -> io::Result<()>;

    fn get(&mut self, round: u64, rank: u32) -> io::Result<Vec<u8>>;

    fn finalize(&mut self);
}

pub struct KvsChannel<S> {
    store: S,
    size: u32,
    round: u64,
}

impl<S: KeyValueStore> KvsChannel<S> {
    pub fn new(store: S, size: u32) -> Self {
        Self { store, size, round: 0 }
    }

    /// Each value starts with its round, so that a stale one is noticed.
    fn put_and_fence(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.round += 1;
        self.store.put_and_fence(self.round, &[&self.round.to_le_bytes(), bytes].concat())
    }

    fn get(&mut self, rank: u32) -> io::Result<Vec<u8>> {
        let value = self.store.get(self.round, rank)?;
        value.strip_prefix(&self.round.to_le_bytes()).map(<[u8]>::to_vec).ok_or_else(|| {
            io::Error::other(format!("the launcher gave an old message of rank {rank}"))
        })
    }
}

impl<S: KeyValueStore> Channel for KvsChannel<S> {
    fn send(&mut self, message: &[u8]) -> io::Result<()> {
        self.put_and_fence(message)
    }

    fn gather(&mut self) -> io::Result<Vec<Vec<u8>>> {
        (0..self.size).map(|rank| self.get(rank)).collect()
    }

    fn broadcast(&mut self, reply: &[u8]) -> io::Result<Vec<u8>> {
        self.put_and_fence(reply)?;
        self.get(0)
    }

    fn finalize(&mut self) {
        self.store.finalize();
    }
}
