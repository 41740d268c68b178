//! A file in memory, whose I/O errors come back as errors. The kernel sends them as `SIGBUS`.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::sync::Once;
use std::sync::atomic::{Ordering, compiler_fence};
use std::{io, ptr};

use memmap2::{MmapOptions, MmapRaw};

thread_local! {
    /// The pages that this thread is copying to or from, until one of them fails.
    static COPYING: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
}

/// After an error, the pages of that copy are no longer the file's.
pub struct Mapping {
    pages: MmapRaw,
    is_writable: bool,
}

impl Mapping {
    pub fn of(file: &File, is_writable: bool) -> io::Result<Self> {
        static HANDLER: Once = Once::new();
        // SAFETY: all zeros are a valid action, and the handler is safe in a signal.
        HANDLER.call_once(|| unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_bus_error as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO;
            libc::sigaction(libc::SIGBUS, &action, ptr::null_mut());
        });
        let options = MmapOptions::new();
        let pages =
            if is_writable { options.map_raw(file) } else { options.map_raw_read_only(file) };
        Ok(Self { pages: pages?, is_writable })
    }

    pub fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
        // SAFETY: `guarded` gives that many mapped bytes, and no reference into them exists.
        self.guarded(offset, bytes.len(), |own, len| unsafe {
            own.copy_to(bytes.as_mut_ptr(), len)
        })
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        assert!(self.is_writable, "the file is only read");
        // SAFETY: as in `read_at`.
        self.guarded(offset, bytes.len(), |own, len| unsafe { own.copy_from(bytes.as_ptr(), len) })
    }

    /// As a system call does, it stops at the file's end.
    fn guarded(
        &self,
        offset: u64,
        len: usize,
        copy: impl FnOnce(*mut u8, usize),
    ) -> io::Result<usize> {
        let offset = (offset as usize).min(self.pages.len());
        let (start, len) =
            (self.pages.as_mut_ptr().wrapping_add(offset), len.min(self.pages.len() - offset));
        let into_page = start.addr() % rustix::param::page_size();
        COPYING.set(Some((start.addr() - into_page, into_page + len)));
        compiler_fence(Ordering::SeqCst);
        copy(start, len);
        compiler_fence(Ordering::SeqCst);
        COPYING.take().map(|_| len).ok_or_else(|| io::Error::from_raw_os_error(libc::EIO))
    }
}

/// Lets the copy finish on blank pages. Any other bus error comes again, and ends the process.
extern "C" fn on_bus_error(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel gives a valid `info`. The pages belong to this thread's own `Mapping`,
    // and both calls are plain system calls.
    unsafe {
        let address = (*info).si_addr().addr();
        let own = COPYING.take().filter(|(start, len)| (*start..start + len).contains(&address));
        let is_replaced = own.is_some_and(|(start, len)| {
            let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            let (start, access) =
                (ptr::without_provenance_mut(start), libc::PROT_READ | libc::PROT_WRITE);
            libc::mmap(start, len, access, flags, -1, 0) != libc::MAP_FAILED
        });
        if !is_replaced {
            libc::signal(libc::SIGBUS, libc::SIG_DFL);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_that_the_file_has_lost_is_an_error_and_no_crash() {
        let (file, mut bytes) = (tempfile::tempfile().unwrap(), vec![0; 100_000]);
        file.set_len(1 << 20).unwrap();
        let mapping = Mapping::of(&file, true).unwrap();
        assert_eq!(mapping.write_at(&[7; 10], 5).unwrap(), 10);
        assert_eq!(mapping.read_at(&mut bytes, (1 << 20) - 3).unwrap(), 3);
        file.set_len(128 << 10).unwrap();
        assert!(mapping.read_at(&mut bytes, 100_001).is_err());
        assert!(mapping.write_at(&bytes, 600_000).is_err());
        assert_eq!(mapping.read_at(&mut bytes[..6], 0).unwrap(), 6);
        assert_eq!(bytes[..6], [0, 0, 0, 0, 0, 7]);
    }
}
