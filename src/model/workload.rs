//! What every point of a command has in common.

use std::time::Duration;

use super::size::Size;

#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    /// The tensor per worker, as asked for.
    pub size: Size,
    /// The file per worker, as asked for.
    pub file_size: Size,
    pub effort: Effort,
    pub warmup: u32,
    pub verify: bool,
    pub labels: Vec<(String, String)>,
}

/// How many passes are timed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effort {
    Loops(u32),
    Time(Duration),
    /// Fixed from the warm-up's speed. Stopping once the figure looks stable would bias it.
    Auto,
}
