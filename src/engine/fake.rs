//! A seeded queue that moves real bytes, misbehaves as a kernel may, and polices its caller.

use std::io;
use std::time::Duration;

use super::queue::{Queue, Request, Slot};
use crate::model::op::Direction;

pub const SECTOR: usize = 512;

/// Chances in percent.
#[derive(Clone, Copy, Debug, Default)]
pub struct InjectedFaults {
    pub short: u8,
    pub try_again: u8,
    pub interrupted_wait: u8,
    /// The request that holds this offset completes with this result.
    pub failure: Option<(u64, i64)>,
    pub broken_wait: bool,
}

/// What one `enter` saw.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub submitted: usize,
    pub already_in_kernel: usize,
    pub waited: bool,
}

pub struct FakeQueue {
    pub disk: Vec<u8>,
    /// How often each sector was moved.
    pub moves: Vec<u32>,
    pub calls: Vec<Call>,
    depth: usize,
    faults: InjectedFaults,
    random: fastrand::Rng,
    pushed: Vec<(Slot, Request)>,
    in_kernel: Vec<(Slot, Request)>,
    done: Vec<(Slot, i64)>,
}

impl FakeQueue {
    pub fn new(sectors: usize, depth: u32, faults: InjectedFaults, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut disk = vec![0; sectors * SECTOR];
        random.fill(&mut disk);
        let (moves, depth) = (vec![0; sectors], depth as usize);
        Self {
            disk,
            moves,
            calls: vec![],
            depth,
            faults,
            random,
            pushed: vec![],
            in_kernel: vec![],
            done: vec![],
        }
    }

    pub fn unreaped(&self) -> usize {
        self.pushed.len() + self.in_kernel.len() + self.done.len()
    }

    fn happens(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }

    fn serve(&mut self, request: Request) -> i64 {
        let (start, mut len) = (request.offset as usize, request.len as usize);
        if let Some((offset, result)) = self.faults.failure
            && (start..start + len).contains(&(offset as usize))
        {
            return result;
        }
        if self.happens(self.faults.try_again) {
            return (-libc::EAGAIN).into();
        }
        if self.happens(self.faults.short) {
            len = self.random.usize(1..=len / SECTOR) * SECTOR;
        }
        // SAFETY: `push`'s caller keeps this memory mapped and untouched until it is reaped.
        let memory = unsafe { std::slice::from_raw_parts_mut(request.memory, len) };
        match request.direction {
            Direction::Read => memory.copy_from_slice(&self.disk[start..start + len]),
            Direction::Write => self.disk[start..start + len].copy_from_slice(memory),
        }
        self.moves[start / SECTOR..][..len / SECTOR].iter_mut().for_each(|moves| *moves += 1);
        len as i64
    }
}

// SAFETY: a slot is yielded after `serve` has finished with its memory.
unsafe impl Queue for FakeQueue {
    unsafe fn push(&mut self, slot: Slot, request: Request) {
        let parts = [request.offset as usize, request.len as usize, request.memory.addr()];
        assert!(parts.iter().all(|part| part.is_multiple_of(SECTOR)), "misaligned: {request:?}");
        assert!(request.len > 0 && (slot as usize) < self.depth && self.unreaped() < self.depth);
        for (other_slot, other) in self.pushed.iter().chain(&self.in_kernel) {
            let end = |request: &Request| request.offset + u64::from(request.len);
            let memory_end = |request: &Request| request.memory.wrapping_add(request.len as usize);
            let is_apart =
                memory_end(other) <= request.memory || memory_end(&request) <= other.memory;
            assert!(is_apart, "two requests share memory");
            assert_ne!(slot, *other_slot, "a slot was used twice");
            assert!(end(other) <= request.offset || end(&request) <= other.offset, "overlap");
        }
        self.pushed.push((slot, request));
    }

    fn enter(&mut self, wait_for: usize, _timeout: Option<Duration>) -> io::Result<()> {
        assert!(wait_for <= self.unreaped(), "this wait would never end");
        let (submitted, already_in_kernel) = (self.pushed.len(), self.in_kernel.len());
        self.calls.push(Call { submitted, already_in_kernel, waited: wait_for > 0 });
        self.in_kernel.append(&mut self.pushed);
        if wait_for == 0 {
            return Ok(());
        }
        if self.faults.broken_wait {
            return Err(io::Error::from_raw_os_error(libc::EBADF));
        }
        if self.happens(self.faults.interrupted_wait) {
            return Err(io::ErrorKind::Interrupted.into());
        }
        // A signal also ends a wait early without an error.
        let at_least = if self.happens(self.faults.interrupted_wait) { 0 } else { wait_for };
        for _ in 0..self.random.usize(at_least..=self.in_kernel.len()) {
            let (slot, request) =
                self.in_kernel.swap_remove(self.random.usize(..self.in_kernel.len()));
            let result = self.serve(request);
            self.done.push((slot, result));
        }
        Ok(())
    }

    fn reap(&mut self) -> Option<(Slot, i64)> {
        self.done.pop()
    }
}
