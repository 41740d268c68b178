//! Measures a workload: its files, buffers and threads, the clock, and the self-check.

mod command_limits;
pub mod data;
mod error;
mod examination;
mod failure;
mod fill;
pub mod paced;
pub mod pool;
mod probe;
mod queue_setup;
pub mod recorder;
mod runner;
mod self_check;
mod serial_io;
mod setup;
mod storage;
pub mod tensor_pass;
pub mod worker;
pub mod workload;

pub use self::error::{POLL_INTERVAL, RunError};
pub use self::examination::{Examination, examine};
pub use self::failure::refusal;
pub use self::fill::Filling;
pub use self::self_check::judge_passes;
pub use self::setup::Setup;
pub use self::storage::inspect_storage;

pub type Runner<W = tensor_pass::TensorPass> = runner::Runner<W>;
