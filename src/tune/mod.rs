//! The search for the best settings, over any way of trying them.

mod belief;
mod gain;
mod race;
#[cfg(test)]
mod simulated;
mod space;

pub use gain::Gain;
pub use race::{Course, Sample, search};
pub use space::candidates;
