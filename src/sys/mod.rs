//! Wrappers over the system calls that no crate covers.

pub mod aio;
pub mod numa;
pub mod page_cache;
pub mod signals;
