//! The functions of a library that is loaded at run time.

use std::io;

/// # Safety
/// `T` is the type of that symbol.
pub(super) unsafe fn symbol<T: Copy>(library: &libloading::Library, name: &str) -> io::Result<T> {
    // SAFETY: the caller vouches for the type.
    unsafe { library.get::<T>(name.as_bytes()) }.map(|function| *function).map_err(io::Error::other)
}
