//! Which node a range of memory comes from.

use std::io;

pub fn prefer(address: usize, len: usize, node: u32) -> io::Result<()> {
    let (node, word_bits) = (node as usize, libc::c_ulong::BITS as usize);
    let mut mask: Vec<libc::c_ulong> = vec![0; node / word_bits + 1];
    mask[node / word_bits] = 1 << (node % word_bits);
    // The kernel reads one bit fewer than it is told.
    let bits = mask.len() * word_bits + 1;
    // SAFETY: the kernel reads only `mask`. A policy changes no byte of the memory that it covers.
    let result = unsafe {
        libc::syscall(libc::SYS_mbind, address, len, libc::MPOL_PREFERRED, mask.as_ptr(), bits, 0)
    };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
