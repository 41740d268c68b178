//! The search for the best settings, over any way of trying them.

mod gaussian_process;
mod optimizer;
#[cfg(test)]
mod simulated;
mod space;

pub use self::optimizer::{Objective, Sample, search};
pub use self::space::candidates;
