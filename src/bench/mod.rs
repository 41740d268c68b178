//! Measures points: the files, tensors and threads, the clock, and the check of the data.

mod audit;
mod binding;
mod crew;
mod data;
mod fill;
mod lane;
mod pass;
mod probe;
pub mod replay;
mod rig;
mod supervise;
mod survey;
mod timing;
mod trial;

pub use rig::{Rig, Setup};
pub use supervise::Halt;
pub use survey::{Examination, examine, survey};
