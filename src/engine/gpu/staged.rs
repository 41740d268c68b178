//! A queue whose requests end in GPU memory. Each is a request to the disk and a copy, through the
//! host's buffer. The copies of some blocks run while the disk works on others.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use crate::engine::io_loop::QueueOptions;
use crate::engine::queue::{Queue, Request, Slot};
use crate::engine::stats::now_ns;
use crate::model::op::Direction;
use crate::model::point::Mode;

/// Copies are waited for in groups of about this size. A smaller one would leave the link idle
/// more often, and a larger one would keep the disk waiting for the first writes.
const GROUP: usize = 8 << 20;

/// Copies between the host's buffer and the same place on the GPU.
///
/// # Safety
/// Once `finish` has succeeded, no copy uses the host's memory any more.
pub unsafe trait Copier {
    /// A read's bytes go to the GPU, and a write's come from it.
    ///
    /// # Safety
    /// The memory stays mapped and untouched until `finish` has succeeded.
    unsafe fn start(&mut self, way: Direction, memory: *mut u8, len: usize) -> io::Result<()>;

    fn finish(&mut self) -> io::Result<()>;
}

/// A request on its way, with as many bytes as the next stage is to move.
#[derive(Clone, Copy)]
struct Block {
    slot: Slot,
    request: Request,
    /// Since when it has waited for room at the disk.
    ready_ns: Option<u64>,
}

pub struct Staged<'a, C> {
    disk: &'a mut dyn Queue,
    copier: C,
    group: usize,
    largest_batch: u32,
    /// The stages. A read goes through them in this order, and a write takes the copy first.
    unsent: VecDeque<Block>,
    /// By the disk's own slots, of which there are as many as the depth.
    at_disk: Vec<Option<Block>>,
    uncopied: VecDeque<Block>,
    copying: Vec<Block>,
    done: VecDeque<(Slot, i64)>,
    free_disk_slots: Vec<Slot>,
    unsubmitted: u32,
    /// Those that are unsent or at the disk.
    reads: usize,
    /// By slot.
    held_ns: Vec<u64>,
}

impl<'a, C: Copier> Staged<'a, C> {
    /// Also gives the loop's options. In overlap, it has as many requests again as the disk, so
    /// that the disk keeps its depth during the copies.
    pub fn new(
        disk: &'a mut dyn Queue,
        copier: C,
        options: QueueOptions,
        largest_batch: u32,
    ) -> (Self, QueueOptions) {
        let (depth, overlaps) = (options.depth, options.mode == Mode::Overlap);
        let slots = if overlaps { 2 * depth } else { depth } as usize;
        let staged = Self {
            disk,
            copier,
            group: if overlaps { GROUP } else { usize::MAX },
            largest_batch,
            unsent: VecDeque::with_capacity(slots),
            at_disk: vec![None; depth as usize],
            uncopied: VecDeque::with_capacity(slots),
            copying: Vec::with_capacity(slots),
            done: VecDeque::with_capacity(slots),
            free_disk_slots: (0..depth).rev().collect(),
            unsubmitted: 0,
            reads: 0,
            held_ns: vec![0; slots],
        };
        (staged, QueueOptions { depth: slots as u32, ..options })
    }

    /// Starts the next group, unless one is under way. Neighbours go as one copy.
    fn start_copies(&mut self) -> io::Result<()> {
        if !self.copying.is_empty() {
            return Ok(());
        }
        let mut bytes = 0;
        while bytes < self.group
            && let Some(block) = self.uncopied.pop_front()
        {
            bytes += block.request.len as usize;
            self.copying.push(block);
        }
        let are_neighbours = |Block { request: one, .. }: &_, Block { request: next, .. }: &_| {
            one.memory.wrapping_add(one.len as usize) == next.memory
                && one.direction == next.direction
        };
        for run in self.copying.chunk_by(are_neighbours) {
            let len = run.iter().map(|block| block.request.len as usize).sum();
            // SAFETY: `push`'s caller keeps the memory valid until its slot is reaped, which comes
            // only after `finish_copies`.
            unsafe { self.copier.start(run[0].request.direction, run[0].request.memory, len) }?;
        }
        Ok(())
    }

    fn finish_copies(&mut self) -> io::Result<()> {
        self.copier.finish()?;
        let ready_ns = Some(now_ns());
        for block in self.copying.drain(..) {
            match block.request.direction {
                Direction::Read => self.done.push_back((block.slot, block.request.len.into())),
                Direction::Write => self.unsent.push_back(Block { ready_ns, ..block }),
            }
        }
        Ok(())
    }

    fn send(&mut self) -> io::Result<()> {
        let now_ns = now_ns();
        while !self.unsent.is_empty() && !self.free_disk_slots.is_empty() {
            if self.unsubmitted == self.largest_batch {
                self.enter_disk(0, None)?;
            }
            let taken = self.unsent.pop_front().zip(self.free_disk_slots.pop());
            let (block, disk_slot) = taken.expect("neither was empty");
            self.held_ns[block.slot as usize] = now_ns - block.ready_ns.unwrap_or(now_ns);
            // SAFETY: as in `start_copies`; the slot is reaped only after the disk has yielded it.
            unsafe { self.disk.push(disk_slot, block.request) };
            self.at_disk[disk_slot as usize] = Some(block);
            self.unsubmitted += 1;
        }
        // Reads that came last, and found the disk's queue full of writes.
        let unmarked = self.unsent.iter_mut().filter(|block| block.ready_ns.is_none());
        unmarked.for_each(|block| block.ready_ns = Some(now_ns));
        Ok(())
    }

    fn enter_disk(&mut self, wait_for: usize, timeout: Option<Duration>) -> io::Result<()> {
        self.disk.enter(wait_for, timeout)?;
        self.unsubmitted = 0;
        while let Some((disk_slot, result)) = self.disk.reap() {
            let mut block = self.at_disk[disk_slot as usize].take().expect("it was sent");
            self.free_disk_slots.push(disk_slot);
            let is_read = block.request.direction == Direction::Read;
            self.reads -= usize::from(is_read);
            if is_read && (1..=block.request.len.into()).contains(&result) {
                block.request.len = result as u32;
                self.uncopied.push_back(block);
            } else {
                self.done.push_back((block.slot, result));
            }
        }
        Ok(())
    }
}

// SAFETY: a slot is yielded only after the disk has yielded it, and its copy has finished.
unsafe impl<C: Copier> Queue for Staged<'_, C> {
    unsafe fn push(&mut self, slot: Slot, request: Request) {
        let (block, is_read) =
            (Block { slot, request, ready_ns: None }, request.direction == Direction::Read);
        self.reads += usize::from(is_read);
        if is_read { &mut self.unsent } else { &mut self.uncopied }.push_back(block);
    }

    /// Waits for the copies if there are any, since those end much sooner, and else for the disk.
    fn enter(&mut self, wait_for: usize, timeout: Option<Duration>) -> io::Result<()> {
        self.start_copies()?;
        self.send()?;
        let at_disk = self.at_disk.len() - self.free_disk_slots.len();
        let waits_for_disk = self.copying.is_empty() && self.done.is_empty();
        if waits_for_disk && wait_for.min(at_disk) > 0 {
            self.enter_disk(wait_for.min(at_disk), timeout)?;
        } else if self.unsubmitted > 0 {
            self.enter_disk(0, None)?;
        }
        if wait_for > 0 && !self.copying.is_empty() {
            self.finish_copies()?;
        }
        // They run while the loop makes its next requests.
        self.start_copies()
    }

    fn reap(&mut self) -> Option<(Slot, i64)> {
        self.done.pop_front()
    }

    fn has_room(&self) -> bool {
        self.reads < self.at_disk.len()
    }

    fn held_ns(&self, slot: Slot) -> u64 {
        self.held_ns[slot as usize]
    }
}

#[cfg(test)]
mod tests;
