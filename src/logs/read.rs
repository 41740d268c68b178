//! The bytes of one file, with few system calls.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::buffer::spare_capacity;
use rustix::fs::{Mode, OFlags, fcntl_getfl, fcntl_setfl};
use rustix::io::Errno;

use super::limits::Limits;

/// The path that stands for standard input.
pub const STDIN: &str = "-";
/// Nearly every log fits, and is then read without a look at its size.
const FIRST_READ: usize = 64 << 10;

/// Reuses one buffer for all files.
pub struct Reader {
    bytes: Vec<u8>,
    /// That of the last file, so that the kernel need not walk the whole path for the next.
    folder: Option<(PathBuf, OwnedFd)>,
    /// Whether a named pipe that nobody writes to yet is waited for, or taken as empty.
    waits_for_writer: bool,
}

impl Reader {
    pub fn new(waits_for_writer: bool) -> Self {
        Self { bytes: Vec::with_capacity(FIRST_READ), folder: None, waits_for_writer }
    }

    pub fn read(&mut self, path: &Path) -> io::Result<&[u8]> {
        self.read_within(path, Limits::FULL)
    }

    pub(super) fn read_within(&mut self, path: &Path, limits: Limits) -> io::Result<&[u8]> {
        let file = self.open(path)?;
        self.bytes.clear();
        self.bytes.shrink_to(FIRST_READ);
        // `read_to_end` would start with reads of 8 KiB.
        while self.bytes.len() < FIRST_READ {
            match rustix::io::read(&file, spare_capacity(&mut self.bytes)) {
                Ok(0) => return Ok(&self.bytes),
                Ok(_) | Err(Errno::INTR) => {}
                Err(Errno::AGAIN) => break,
                Err(error) => return Err(error.into()),
            }
        }
        limits.check_size(file.metadata()?.len())?;
        // A pipe that has a writer is waited for. It has no length to check beforehand.
        fcntl_setfl(&file, fcntl_getfl(&file)? - OFlags::NONBLOCK)?;
        file.take(limits.bytes.0 + 1).read_to_end(&mut self.bytes)?;
        limits.check_size(self.bytes.len() as u64)?;
        Ok(&self.bytes)
    }

    fn open(&mut self, path: &Path) -> io::Result<File> {
        if path.as_os_str() == STDIN {
            return Ok(io::stdin().as_fd().try_clone_to_owned()?.into());
        }
        let blocking = if self.waits_for_writer { OFlags::empty() } else { OFlags::NONBLOCK };
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | blocking;
        let file =
            match path.parent().and_then(|folder| self.open_folder(folder)).zip(path.file_name()) {
                Some((folder, name)) => rustix::fs::openat(folder, name, flags, Mode::empty()),
                None => rustix::fs::open(path, flags, Mode::empty()),
            };
        Ok(file?.into())
    }

    fn open_folder(&mut self, folder: &Path) -> Option<&OwnedFd> {
        if self.folder.as_ref().is_none_or(|(last, _)| last.as_os_str() != folder.as_os_str()) {
            let opened = rustix::fs::open(folder, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
            self.folder = opened.ok().map(|opened| (folder.to_owned(), opened));
        }
        self.folder.as_ref().map(|(_, opened)| opened)
    }
}
