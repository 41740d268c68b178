//! Wrappers over the system calls that no crate covers.

pub mod aio;
pub mod atomic_file;
pub mod huge_pages;
pub mod inherited;
pub mod mapping;
pub mod numa;
pub mod page_cache;
pub mod pmix;
pub mod signals;
pub mod sleeps;
