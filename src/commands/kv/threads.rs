//! What the tier's threads do: take a job, and move its files one after the other.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::folder::Names;
use crate::engine::{Calls, Fault, Span, now_ns};
use crate::measure::data::{DEDUPLICATION_UNIT, Data};
use crate::model::op::Direction;

/// One request's load, or its store.
#[derive(Clone)]
pub struct Transfer {
    pub direction: Direction,
    /// By their numbers in the folder.
    pub files: Range<u64>,
    /// When it was planned to arrive. Without that, its latency counts from its start.
    pub due_ns: Option<u64>,
}

/// What the threads of one DIR share for a turn.
pub struct Shared {
    names: Names,
    state: Mutex<State>,
    changed: Condvar,
    /// The one that was used longest ago comes first, as in a large RAM tier.
    blocks: Mutex<VecDeque<Span>>,
    seed: u64,
    /// No file is begun after this.
    deadline_ns: AtomicU64,
    is_cut_off: AtomicBool,
}

#[derive(Default)]
struct State {
    queues: [VecDeque<Transfer>; 2],
    is_closed: bool,
}

impl Shared {
    /// `blocks` are each as large as a file, and at least as many as the threads.
    pub fn new(names: Names, mut blocks: Vec<Span>) -> Self {
        // Or each pass would begin with the same memory, and find it in the CPU's cache.
        fastrand::shuffle(&mut blocks);
        Self {
            names,
            state: Mutex::default(),
            changed: Condvar::new(),
            blocks: Mutex::new(blocks.into()),
            seed: fastrand::u64(..),
            deadline_ns: u64::MAX.into(),
            is_cut_off: false.into(),
        }
    }

    pub fn submit(&self, queue: Direction, transfer: Transfer) {
        lock(&self.state).queues[queue as usize].push_back(transfer);
        self.changed.notify_one();
    }

    /// Nothing more is submitted, and the threads end when all is done or at the deadline.
    pub fn close(&self, deadline_ns: u64) {
        self.deadline_ns.fetch_min(deadline_ns, Ordering::Relaxed);
        lock(&self.state).is_closed = true;
        self.changed.notify_all();
    }

    /// Whether the deadline or a fault has left work undone.
    pub fn is_cut_off(&self) -> bool {
        self.is_cut_off.load(Ordering::Relaxed)
    }

    /// One thread's work. It takes from the other queue only while `preferred` is empty.
    pub fn serve(&self, preferred: Direction, calls: &mut Calls) -> Result<(), Fault> {
        let mut block = None;
        while let Some(Transfer { direction, files, due_ns }) = self.next(preferred) {
            let since_ns = due_ns.unwrap_or_else(now_ns);
            let paths = Vec::from_iter(files.clone().map(|number| self.names.file(number)));
            if direction == Direction::Read {
                // vLLM asks for every file before it loads any. A miss shows in the read.
                paths.iter().for_each(|it| _ = rustix::fs::access(it, rustix::fs::Access::EXISTS));
            }
            for (number, path) in files.zip(&paths) {
                if now_ns() > self.deadline_ns.load(Ordering::Relaxed) {
                    self.is_cut_off.store(true, Ordering::Relaxed);
                    // It took at least this long, and to leave it out would flatter the disk.
                    due_ns.into_iter().for_each(|due_ns| calls.end_request(direction, due_ns));
                    return Ok(());
                }
                let mut blocks = lock(&self.blocks);
                blocks.extend(block.take());
                let bytes = block.insert(blocks.pop_front().expect("each thread has one")).bytes();
                drop(blocks);
                let data = Data { seed: self.seed, file: 0, offset: 0, generation: number };
                let moved = calls.transfer(direction, path, || match direction {
                    Direction::Read => load(path, bytes),
                    Direction::Write => store(path, bytes, data),
                });
                moved.inspect_err(|_| {
                    self.is_cut_off.store(true, Ordering::Relaxed);
                    self.close(0);
                })?;
            }
            calls.end_request(direction, since_ns);
        }
        Ok(())
    }

    fn next(&self, preferred: Direction) -> Option<Transfer> {
        let is_idle = |it: &mut State| !it.is_closed && it.queues.iter().all(VecDeque::is_empty);
        let waited = self.changed.wait_while(lock(&self.state), is_idle);
        let (queues, own) = (&mut waited.unwrap_or_else(PoisonError::into_inner).queues, preferred);
        queues[own as usize].pop_front().or_else(|| queues[1 - own as usize].pop_front())
    }
}

fn load(path: &Path, bytes: &mut [u8]) -> io::Result<usize> {
    let file = File::options().read(true).custom_flags(libc::O_DIRECT).open(path)?;
    file.read_exact_at(bytes, 0).map(|()| bytes.len())
}

/// Like vLLM, it never flushes.
fn store(path: &Path, bytes: &mut [u8], data: Data) -> io::Result<usize> {
    if path.try_exists()? {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    path.parent().map(fs::create_dir_all).transpose()?;
    data.restamp(bytes, DEDUPLICATION_UNIT);
    let (temporary, mut options) = (Names::temporary(path), File::options());
    options.write(true).create_new(true).custom_flags(libc::O_DIRECT);
    options.open(&temporary)?.write_all_at(bytes, 0)?;
    fs::rename(temporary, path).map(|()| bytes.len())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
