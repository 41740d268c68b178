//! `load` and `kv`, on the real kernel and file system.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;

mod kv;
mod kv_files;
mod kv_sizes;
mod load;
mod load_input;
