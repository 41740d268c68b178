//! Files without a name, which the kernel removes however the process ends.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::{AtFlags, FallocateFlags, OFlags, StatxFlags};
use rustix::io::Errno;

use super::buffer::{Buffer, LARGEST_SECTOR};
use super::files;
use crate::model::point::Pages;

const SMALLEST_SECTOR: u64 = 512;

/// An empty file that bypasses the cache. `InvalidInput` means that the file system refuses that.
///
/// Uses `O_TMPFILE`. Where that is missing, a new random name is unlinked before any data exists.
pub fn create(folder: &Path) -> io::Result<File> {
    let open = |path: &Path, how: OFlags| {
        // GPFS ignores an `O_DIRECT` that is set later.
        files::open(path, how | OFlags::DIRECT | OFlags::EXCL | OFlags::RDWR)
    };
    let named = |path: &Path| {
        let opened = open(path, OFlags::CREATE);
        // The kernel makes the file first, and only then refuses `O_DIRECT`.
        if let Err(Errno::INVAL) = opened {
            let _ = std::fs::remove_file(path);
        }
        Ok(opened?)
    };
    match open(folder, OFlags::TMPFILE) {
        Err(Errno::OPNOTSUPP | Errno::ISDIR | Errno::NOENT) => {
            Ok(tempfile::Builder::new().make_in(folder, named)?.into_file())
        }
        opened => Ok(opened?),
    }
}

/// One that has its space.
pub fn open(folder: &Path, len: u64) -> io::Result<File> {
    let file = create(folder)?;
    reserve(&file, len).map(|()| file)
}

/// Takes the space now, so that a full disk or quota shows before any work.
fn reserve(file: &File, len: u64) -> io::Result<()> {
    match rustix::io::retry_on_intr(|| rustix::fs::fallocate(file, FallocateFlags::empty(), 0, len))
    {
        Err(Errno::OPNOTSUPP | Errno::NOSYS | Errno::INVAL) => file.set_len(len),
        reserved => Ok(reserved?),
    }
}

/// Trades all its blocks for new ones, which have yet to be written.
pub fn reallocate(file: &File, len: u64) -> io::Result<()> {
    file.set_len(0).and_then(|()| reserve(file, len))
}

/// Gives back the blocks of a range, so that the next write there has to allocate them.
pub fn release(file: &File, offset: u64, len: u64) -> io::Result<()> {
    if offset == 0 && len >= file.metadata()?.len() {
        return file.set_len(0);
    }
    let punch = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
    Ok(rustix::io::retry_on_intr(|| rustix::fs::fallocate(file, punch, offset, len))?)
}

/// What the file system says that O_DIRECT needs (Linux 6.1). Zero means that it accepts
/// O_DIRECT but uses the page cache anyway.
pub fn stated_alignment(file: &File) -> Option<u64> {
    let status = rustix::fs::statx(file, "", AtFlags::EMPTY_PATH, StatxFlags::DIOALIGN).ok()?;
    let is_stated = StatxFlags::from_bits_retain(status.stx_mask).contains(StatxFlags::DIOALIGN);
    is_stated.then(|| status.stx_dio_offset_align.max(status.stx_dio_mem_align).into())
}

/// The file system's block. On ZFS that is the dataset's `recordsize`.
pub fn block_size(file: &File) -> io::Result<u64> {
    Ok((rustix::fs::fstatfs(file)?.f_bsize as u64).max(SMALLEST_SECTOR))
}

/// The smallest write that the file takes, or the smallest read if it is only read.
pub fn tried_alignment(file: &File) -> io::Result<u64> {
    let status = rustix::fs::fstatfs(file)?;
    // btrfs takes smaller requests too, and silently sends them through the page cache.
    let is_btrfs = status.f_type as u32 == libc::BTRFS_SUPER_MAGIC as u32;
    let mut len = if is_btrfs { status.f_bsize as u64 } else { SMALLEST_SECTOR };
    loop {
        let mut buffer = Buffer::new(len as usize, Pages::Normal)?;
        let tried = match files::is_writable(file) {
            true => file.write_at(buffer.bytes(), len),
            false => file.read_at(buffer.bytes(), 0),
        };
        match tried {
            Err(error) if error.kind() == io::ErrorKind::InvalidInput && len < LARGEST_SECTOR => {
                len *= 2
            }
            tried => return tried.map(|_| len),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trying_finds_the_alignment_that_the_kernel_states() {
        let program = std::env::current_exe().unwrap();
        let status =
            rustix::fs::statx(rustix::fs::CWD, &program, AtFlags::empty(), StatxFlags::DIOALIGN);
        let expected = status.map_or(0, |status| status.stx_dio_offset_align.into());
        if !(SMALLEST_SECTOR..=LARGEST_SECTOR).contains(&expected) {
            return crate::skip("the build folder's file system states no O_DIRECT alignment");
        }
        let file = create(program.parent().unwrap()).unwrap();
        assert_eq!(stated_alignment(&file), Some(expected));
        assert_eq!(tried_alignment(&file).unwrap(), expected);
    }
}
