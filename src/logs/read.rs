//! The bytes of one file, with few system calls.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use super::limits::Limits;

/// The path that stands for standard input.
pub const STDIN: &str = "-";
/// Nearly every log fits, and is then read without a look at its size.
const FIRST_READ: usize = 64 << 10;

/// Keeps its memory from file to file.
pub struct Reader {
    bytes: Vec<u8>,
    /// That of the last file, so that the kernel need not walk the whole path for the next.
    folder: Option<(PathBuf, OwnedFd)>,
    /// Whether a named pipe that nobody writes to yet is waited for, or taken as empty.
    waits_for_writer: bool,
}

impl Reader {
    pub fn new(waits_for_writer: bool) -> Self {
        Self { bytes: vec![0; FIRST_READ], folder: None, waits_for_writer }
    }

    pub fn read(&mut self, path: &Path) -> io::Result<&[u8]> {
        self.read_within(path, Limits::FULL)
    }

    pub(super) fn read_within(&mut self, path: &Path, limits: Limits) -> io::Result<&[u8]> {
        let mut file = self.open(path)?;
        self.bytes.truncate(FIRST_READ);
        let length = fill(&mut file, &mut self.bytes)?;
        if length < FIRST_READ {
            return Ok(&self.bytes[..length]);
        }
        limits.check_size(file.metadata()?.len())?;
        block(&file)?;
        // A pipe has no length to check beforehand.
        file.take(limits.bytes.0).read_to_end(&mut self.bytes)?;
        limits.check_size(self.bytes.len() as u64)?;
        Ok(&self.bytes)
    }

    fn open(&mut self, path: &Path) -> io::Result<File> {
        if path.as_os_str() == STDIN {
            return Ok(io::stdin().as_fd().try_clone_to_owned()?.into());
        }
        let blocking = if self.waits_for_writer { OFlags::empty() } else { OFlags::NONBLOCK };
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | blocking;
        let file = match path.parent().and_then(|folder| self.enter(folder)).zip(path.file_name()) {
            Some((folder, name)) => rustix::fs::openat(folder, name, flags, Mode::empty()),
            None => rustix::fs::open(path, flags, Mode::empty()),
        };
        Ok(file?.into())
    }

    fn enter(&mut self, folder: &Path) -> Option<&OwnedFd> {
        if self.folder.as_ref().is_none_or(|(last, _)| last.as_os_str() != folder.as_os_str()) {
            let opened = rustix::fs::open(folder, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
            self.folder = opened.ok().map(|opened| (folder.to_owned(), opened));
        }
        self.folder.as_ref().map(|(_, opened)| opened)
    }
}

/// Reads until the buffer is full or the file ends.
fn fill(file: &mut File, buffer: &mut [u8]) -> io::Result<usize> {
    let mut length = 0;
    while length < buffer.len() {
        match file.read(&mut buffer[length..]) {
            Ok(0) => break,
            Ok(count) => length += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock && block(file)? => {}
            Err(error) => return Err(error),
        }
    }
    Ok(length)
}

/// Makes reads wait for a pipe's writer. False if they did already.
fn block(file: &File) -> io::Result<bool> {
    let flags = rustix::fs::fcntl_getfl(file)?;
    rustix::fs::fcntl_setfl(file, flags - OFlags::NONBLOCK)?;
    Ok(flags.contains(OFlags::NONBLOCK))
}
