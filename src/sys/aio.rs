//! Linux native AIO by its system calls, so that no libaio is needed.

use std::os::fd::RawFd;
use std::time::Duration;
use std::{io, ptr};

pub const READ: u16 = 0;
pub const WRITE: u16 = 1;

/// The kernel's `struct iocb`. The two fields that swap places with the byte order stay zero.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ControlBlock {
    pub tag: u64,
    key_and_flags: u64,
    opcode: u16,
    priority: i16,
    file: u32,
    memory: u64,
    len: u64,
    offset: u64,
    reserved: u64,
    flags_and_eventfd: u64,
}

const _: () = assert!(size_of::<ControlBlock>() == 64);

impl ControlBlock {
    pub fn new(tag: u64, opcode: u16, file: RawFd, memory: *mut u8, len: u32, offset: u64) -> Self {
        let (file, memory, len) = (file as u32, memory as u64, len.into());
        Self { tag, opcode, file, memory, len, offset, ..Self::default() }
    }
}

/// The kernel's `struct io_event`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Event {
    pub tag: u64,
    control_block: u64,
    /// The bytes moved, or a negated errno.
    pub result: i64,
    second_result: i64,
}

impl Event {
    pub fn failed(tag: u64, errno: i32) -> Self {
        Self { tag, result: (-errno).into(), ..Self::default() }
    }
}

/// Dropping one waits for its requests, and takes tens of milliseconds even with none.
pub struct Context(libc::c_ulong);

impl Context {
    pub fn new(depth: u32) -> io::Result<Self> {
        let mut id: libc::c_ulong = 0;
        // SAFETY: the kernel writes one context id to `id`, which outlives the call.
        checked(unsafe { libc::syscall(libc::SYS_io_setup, depth as libc::c_long, &raw mut id) })?;
        Ok(Self(id))
    }

    /// Returns how many were taken. An error belongs to the first.
    ///
    /// # Safety
    /// Each pointer is valid during the call. The memory that a block names stays mapped and
    /// untouched until its event has been fetched.
    pub unsafe fn submit(&self, blocks: &[*const ControlBlock]) -> io::Result<usize> {
        // SAFETY: the slice is valid for its length; the rest is the caller's duty.
        checked(unsafe {
            libc::syscall(libc::SYS_io_submit, self.0, blocks.len(), blocks.as_ptr())
        })
    }

    /// Waits for `at_least` events or the timeout, and returns how many were put into `events`.
    pub fn wait(
        &self,
        at_least: usize,
        events: &mut [Event],
        timeout: Option<Duration>,
    ) -> io::Result<usize> {
        let timeout = timeout.map(|time| libc::timespec {
            tv_sec: time.as_secs() as _,
            tv_nsec: time.subsec_nanos().into(),
        });
        let (most, timeout) = (events.len(), timeout.as_ref().map_or(ptr::null(), ptr::from_ref));
        // SAFETY: the kernel writes at most `most` events, and the slice holds that many. The
        // timeout is null or outlives the call.
        checked(unsafe {
            libc::syscall(
                libc::SYS_io_getevents,
                self.0,
                at_least,
                most,
                events.as_mut_ptr(),
                timeout,
            )
        })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the id came from `io_setup`, and is not used again.
        unsafe { libc::syscall(libc::SYS_io_destroy, self.0) };
    }
}

fn checked(result: libc::c_long) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}
