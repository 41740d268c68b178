//! The depth that a thread really reaches where the file system takes one request at a time.
//!
//! The loop cannot see this: requests that wait their turn in the kernel look to it like requests
//! that wait in a busy drive. So each kind of request is tried once, off the clock.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::mpsc;

use super::error::{RunError, gather};
use super::setup::Setup;
use crate::engine::blocking::{BATCH, BATCHES, BlockingProbe, uring_reads_inline};
use crate::engine::{Buffer, scratch};
use crate::model::engine::Engine;
use crate::model::op::Direction;
use crate::model::point::{Pages, Point};
use crate::model::size::{KIB, MIB};
use crate::model::target::Target;
use crate::model::warning::Warning;

/// Network file systems give their transfer size as their block.
const LARGEST_BLOCK: u64 = 64 * KIB;
/// Large records are tried in a few places only.
const LARGEST_FILE: u64 = MIB;

/// The kinds of request that file systems treat differently.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Access {
    Read,
    Overwrite,
    /// Of a part of a file system block.
    PartialWrite,
    Append,
}

/// For each kind that was tried, where it blocks.
#[derive(Default)]
pub struct SerialIo(HashMap<Access, Option<Serial>>);

/// Requests of a point that block.
#[derive(Clone)]
pub struct Serial {
    access: Access,
    dir: PathBuf,
    /// Whether io_uring's workers serve them side by side. They take a file's writes one at a time.
    is_shared_out: bool,
}

impl SerialIo {
    /// `appends` is whether each of its writes makes the file longer.
    pub fn find(
        &mut self,
        point: &Point,
        appends: bool,
        setup: &Setup,
    ) -> Result<Option<Serial>, RunError> {
        // The trial is direct, and writes a file.
        let has_queue = setup.storage.resolve(point).reachable_depth(point.queue_depth) > 1
            && point.is_direct()
            && setup.options.existing.is_none();
        let is_partial = !point.block_size.0.is_multiple_of(4 * KIB);
        let kinds = [
            (Access::Overwrite, point.op.writes()),
            (Access::Append, point.op.writes() && appends),
            (Access::PartialWrite, point.op.writes() && is_partial),
            (Access::Read, point.op.directions().contains(&Direction::Read)),
        ];
        for (access, _) in kinds.into_iter().filter(|(_, is_sent)| has_queue && *is_sent) {
            if let Some(serial) = self.try_once(access, setup)? {
                return Ok(Some(serial));
            }
        }
        Ok(None)
    }

    fn try_once(&mut self, access: Access, setup: &Setup) -> Result<Option<Serial>, RunError> {
        if let Entry::Vacant(untried) = self.0.entry(access) {
            let (answer, answers) = mpsc::channel();
            let (targets, unit) = (setup.storage.targets.clone(), setup.geometry.alignment.0);
            // On a thread that nobody waits for, since closing an AIO context takes 30 ms.
            let tries = move || {
                let probe = BlockingProbe::new();
                // An error here will also meet the point, which names it.
                let serial_in =
                    |target| try_in(probe.as_ref().ok()?, access, target, unit).ok().flatten();
                let _ = answer.send(targets.iter().find_map(serial_in));
            };
            std::thread::Builder::new().spawn(tries).map_err(RunError::no_thread)?;
            untried.insert(gather(&answers, 1, &setup.stop, || ())?.remove(0));
        }
        Ok(self.0[&access].clone())
    }
}

fn try_in(
    probe: &BlockingProbe,
    access: Access,
    target: &Target,
    unit: u64,
) -> io::Result<Option<Serial>> {
    let file = scratch::create(&target.path)?;
    let block = scratch::block_size(&file)?.min(LARGEST_BLOCK).next_multiple_of(unit);
    let batch = BATCH as u64 * block;
    let size = (BATCHES as u64 * batch).min(LARGEST_FILE.next_multiple_of(batch));
    let mut data = Buffer::new(size as usize, Pages::Normal)?;
    fastrand::fill(data.bytes());
    file.write_all_at(data.bytes(), 0)?;
    let (direction, len) = match access {
        Access::Read => (Direction::Read, block),
        Access::Overwrite | Access::Append => (Direction::Write, block),
        Access::PartialWrite => (Direction::Write, target.alignment.0),
    };
    let blocks = probe.blocks(&file, direction, len as u32, |number| match access {
        Access::Append => size + number * block,
        _ => number * block % size,
    })?;
    Ok(blocks.then(|| Serial {
        access,
        dir: target.path.clone(),
        is_shared_out: access == Access::Read
            && !uring_reads_inline(&file, len as u32).unwrap_or(false),
    }))
}

impl Serial {
    /// The depth that is reached and why, if it is below the queue's `depth`. `workers` is as
    /// `Features::kernel_workers`.
    pub fn limit(
        &self,
        engine: Engine,
        depth: u32,
        workers: Option<u32>,
    ) -> Option<(u32, Warning)> {
        let reached = if engine == Engine::Uring && self.is_shared_out { workers? } else { 1 };
        let (what, fix) = match self.access {
            Access::Read => ("reads", "use more --threads"),
            Access::Overwrite => ("writes", "use more --threads"),
            Access::Append => ("writes that extend a file", "use more --threads or --procs"),
            Access::PartialWrite => {
                ("writes into part of a block", "use a --block-size that is a multiple of 4K")
            }
        };
        let message = format!(
            "the file system of {:?} finishes {what} inside the call that submits them, so a \
             thread reaches a depth of about {reached}; {fix}",
            self.dir
        );
        (reached < depth).then(|| (reached, Warning::new("serial-io", message)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_workers_of_io_uring_take_blocking_requests_side_by_side() {
        let reached = |is_shared_out, engine, depth| {
            let serial = Serial { access: Access::Read, dir: "/tank".into(), is_shared_out };
            serial.limit(engine, depth, Some(8)).map(|(reached, _)| reached)
        };
        assert_eq!(reached(true, Engine::Uring, 32), Some(8));
        assert_eq!(reached(true, Engine::Uring, 8), None);
        assert_eq!(reached(true, Engine::Libaio, 32), Some(1));
        assert_eq!(reached(false, Engine::Uring, 32), Some(1));
        assert_eq!(reached(false, Engine::Libaio, 1), None);
    }
}
