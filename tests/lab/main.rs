//! The real binary on real kernels, with emulated NVMe drives of known speed. See `docs/lab.md`.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;
#[macro_use]
mod harness;

mod arrays;
mod cgroups;
mod checks;
mod failures;
mod first_use;
mod large_pages;
mod lasting;
mod paths;
mod rates;
mod requests;
mod zfs;
