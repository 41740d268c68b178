//! Writes every byte of the scratch files once, since a hole reads at the speed of memory.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, mpsc};

use super::data::Data;
use super::error::{RunError, gather};
use super::failure::with_lost_drive;
use super::setup::Setup;
use super::worker::Worker;
use crate::engine::{Buffer, explain};
use crate::model::point::Pages;

/// Each thread makes a piece while it is still in the CPU's cache, and writes it.
const PIECE: usize = 2 << 20;
/// Enough that the drive has work while others make data; few enough to stay within 32 MiB.
const FEWEST_THREADS: usize = 8;
const MOST_THREADS: usize = 16;

struct Unfilled {
    dir: PathBuf,
    file: Arc<File>,
    len: u64,
    data: Data,
}

struct Work {
    files: Vec<Unfilled>,
    longest: u64,
    /// Whole records, on ZFS.
    piece: usize,
    next_piece: AtomicU64,
    has_failed: AtomicBool,
    stop: Arc<AtomicBool>,
}

/// Runs in the background until `finish`.
pub struct Filling {
    work: Arc<Work>,
    answers: mpsc::Receiver<Result<(), RunError>>,
    threads: usize,
}

impl Filling {
    pub fn start(workers: &[&Worker], setup: &Setup) -> Result<Self, RunError> {
        let longest = workers.iter().map(|worker| worker.file_size).max().unwrap_or(0);
        let unfilled = |it: &&Worker| Unfilled {
            dir: it.path.clone(),
            file: it.file.clone(),
            len: it.file_size,
            data: it.data,
        };
        let files: Vec<_> = workers.iter().map(unfilled).collect();
        let piece = PIECE.next_multiple_of(setup.geometry.alignment.0 as usize);
        let pieces = longest.div_ceil(piece as u64) as usize * files.len();
        let wanted =
            (2 * rayon::current_num_threads()).clamp(FEWEST_THREADS, MOST_THREADS).min(pieces);
        let work = Arc::new(Work {
            files,
            longest,
            piece,
            next_piece: 0.into(),
            has_failed: false.into(),
            stop: Arc::clone(&setup.stop),
        });
        let (answer, answers) = mpsc::channel();
        for threads in 0..wanted {
            let (shared, answer) = (Arc::clone(&work), answer.clone());
            let fill = move || {
                drop(answer.send(
                    shared.run().inspect_err(|_| shared.has_failed.store(true, Ordering::Relaxed)),
                ))
            };
            match std::thread::Builder::new().name("fill".into()).spawn(fill) {
                Ok(_) => {}
                Err(_) if threads > 0 => return Ok(Self { work, answers, threads }),
                Err(cause) => {
                    return Err(RunError::no_thread(cause));
                }
            }
        }
        Ok(Self { work, answers, threads: wanted })
    }

    pub fn finish(self) -> Result<(), RunError> {
        gather(&self.answers, self.threads, &self.work.stop, || ())?.into_iter().collect()
    }
}

impl Work {
    fn run(&self) -> Result<(), RunError> {
        let mut buffer = Buffer::new(self.piece, Pages::Huge).map_err(|cause| {
            RunError::Failed(format!("no memory for filling the scratch file: {cause}"))
        })?;
        while !self.has_failed.load(Ordering::Relaxed) {
            if self.stop.load(Ordering::Relaxed) {
                return Err(RunError::Stopped);
            }
            // Files take turns, so that several drives work at once.
            let (piece, files) =
                (self.next_piece.fetch_add(1, Ordering::Relaxed), self.files.len() as u64);
            let (target, offset) =
                (&self.files[(piece % files) as usize], piece / files * self.piece as u64);
            if offset >= self.longest {
                break;
            } else if offset >= target.len {
                continue;
            }
            let bytes = &mut buffer.bytes()[..self.piece.min((target.len - offset) as usize)];
            Data { offset, ..target.data }.fill_piece(bytes);
            target.file.write_all_at(bytes, offset).map_err(|cause| {
                let (len, dir, cause) = (bytes.len(), &target.dir, explain(&cause));
                let failure = format!(
                    "write of {len} bytes at offset {offset} failed: {cause}, while filling the \
                     scratch file in {dir:?}"
                );
                RunError::Failed(with_lost_drive(failure, dir))
            })?;
        }
        Ok(())
    }
}
