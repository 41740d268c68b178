//! Measures points: the files, tensors and threads, the clock, and the check of the data.

mod audit;
mod binding;
mod commands;
mod crew;
mod data;
mod depth;
mod examination;
mod failure;
mod fill;
mod lane;
mod pass;
mod probe;
pub mod replay;
mod runner;
mod supervise;
mod survey;
mod timing;
mod trial;

pub use self::examination::{Examination, examine};
pub use self::runner::{Runner, Setup};
pub use self::supervise::RunError;
pub use self::survey::survey;
