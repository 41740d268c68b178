//! The search for the best settings, over any way of trying them.

mod elimination;
#[cfg(test)]
mod simulated;
mod space;

pub use self::elimination::{Objective, Standing, search};
pub use self::space::candidates;
