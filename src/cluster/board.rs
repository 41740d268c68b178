//! An exchange over a launcher's own store of keys and its barrier.

use std::ffi::CString;
use std::io;

use super::link::Channel;
use crate::sys::pmix::Pmix;

pub(super) trait Board {
    fn post(&mut self, turn: u64, bytes: &[u8]) -> io::Result<()>;

    /// Afterwards every rank can read what all have posted.
    fn fence(&mut self) -> io::Result<()>;

    fn read(&mut self, turn: u64, rank: u32) -> io::Result<Vec<u8>>;

    fn finalize(&mut self);
}

pub(super) struct OnBoard<B> {
    board: B,
    size: u32,
    turn: u64,
}

impl<B: Board> OnBoard<B> {
    pub fn new(board: B, size: u32) -> Self {
        Self { board, size, turn: 0 }
    }

    /// Each value starts with its turn, so that a stale one cannot pass.
    fn take_turn(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.turn += 1;
        self.board.post(self.turn, &[&self.turn.to_le_bytes(), bytes].concat())?;
        self.board.fence()
    }

    fn read(&mut self, rank: u32) -> io::Result<Vec<u8>> {
        let value = self.board.read(self.turn, rank)?;
        value.strip_prefix(&self.turn.to_le_bytes()).map(<[u8]>::to_vec).ok_or_else(|| {
            io::Error::other(format!("the launcher gave an old message of rank {rank}"))
        })
    }
}

impl<B: Board> Channel for OnBoard<B> {
    fn send(&mut self, message: &[u8]) -> io::Result<()> {
        self.take_turn(message)
    }

    fn gather(&mut self) -> io::Result<Vec<Vec<u8>>> {
        (0..self.size).map(|rank| self.read(rank)).collect()
    }

    fn spread(&mut self, answer: &[u8]) -> io::Result<Vec<u8>> {
        self.take_turn(answer)?;
        self.read(0)
    }

    fn leave(&mut self) {
        self.board.finalize();
    }
}

/// Every fence carries all keys so far. But a key that is used again can give its old value, even
/// with `pmix.get.refresh`, and can hide the rank's other keys.
fn pmix_key(turn: u64) -> CString {
    CString::new(format!("aiobench.{turn:010}")).expect("digits hold no NUL")
}

impl Board for Pmix {
    fn post(&mut self, turn: u64, bytes: &[u8]) -> io::Result<()> {
        self.put(&pmix_key(turn), bytes)
    }

    fn fence(&mut self) -> io::Result<()> {
        Pmix::fence(self)
    }

    fn read(&mut self, turn: u64, rank: u32) -> io::Result<Vec<u8>> {
        self.get(rank, &pmix_key(turn))
    }

    fn finalize(&mut self) {
        Pmix::finalize(self);
    }
}
