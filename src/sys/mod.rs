//! Wrappers over the system calls and libraries that no crate covers safely.

pub mod aio;
pub mod atomic_file;
pub mod cuda;
pub mod cufile;
pub mod huge_pages;
pub mod inherited;
mod library;
pub mod mapping;
pub mod numa;
pub mod page_cache;
pub mod pmix;
pub mod signals;
pub mod sleeps;
