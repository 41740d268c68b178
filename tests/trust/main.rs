//! The self-check, `doctor`, and runs that meet faults, on the real kernel.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;

mod doctor;
mod durable;
mod faults;
mod file_systems;
mod flawed_figures;
mod outputs;
mod resume;
mod self_check;
mod stopping;
mod throttle;
