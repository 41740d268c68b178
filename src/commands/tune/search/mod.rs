//! The search for the best settings, over any way of trying them.

mod advice;
mod belief;
mod gain;
mod race;
#[cfg(test)]
mod simulated;
mod space;

pub use self::advice::{Advice, Finals};
pub use self::gain::Gain;
pub use self::race::{Objective, Sample, search};
pub use self::space::candidates;
