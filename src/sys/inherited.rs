//! A socket that the parent process left open for this one.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

/// A copy, so that the number itself is never closed.
pub fn socket(number: RawFd) -> io::Result<UnixStream> {
    // SAFETY: the call touches no memory, and fails for a number that is not open.
    let copy = unsafe { libc::fcntl(number, libc::F_DUPFD_CLOEXEC, 0) };
    if copy < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the copy is open, and nothing else owns it.
    let copy = unsafe { OwnedFd::from_raw_fd(copy) };
    // The number may be stale, and stand for somebody's file by now.
    match rustix::fs::FileType::from_raw_mode(rustix::fs::fstat(&copy)?.st_mode) {
        rustix::fs::FileType::Socket => Ok(copy.into()),
        _ => Err(io::Error::other("it is not a socket")),
    }
}
