//! Reads while `--verify` keeps the I/O threads waiting, so that a volume saves up no credit.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::engine::Buffer;
use crate::model::point::Pages;

/// Reads the start of each file, `block` bytes at a time, until `work` is done. Also gives the
/// bytes read from each. An error only ends those reads, since the next pass will meet it too.
pub fn during<R>(files: &[Arc<File>], block: usize, work: impl FnOnce() -> R) -> (R, Vec<u64>) {
    let is_done = AtomicBool::new(false);
    let read = |file: &File| {
        let Ok(mut buffer) = Buffer::new(block, Pages::Normal) else { return 0 };
        let mut bytes = 0;
        while !is_done.load(Ordering::Relaxed)
            && file.read_exact_at(&mut buffer.bytes()[..block], 0).is_ok()
        {
            bytes += block as u64;
        }
        bytes
    };
    std::thread::scope(|scope| {
        let spawn = |file| std::thread::Builder::new().spawn_scoped(scope, move || read(file)).ok();
        let readers: Vec<_> = files.iter().map(|file| spawn(file)).collect();
        let result = work();
        is_done.store(true, Ordering::Relaxed);
        (
            result,
            readers.into_iter().map(|it| it.and_then(|it| it.join().ok()).unwrap_or(0)).collect(),
        )
    })
}
