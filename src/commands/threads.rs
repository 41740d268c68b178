//! The threads that parse logs and make data.

use std::error::Error;

use super::failure::Failure;

/// Starts rayon's pool, which would otherwise panic at its first use if it cannot start.
pub fn start_helpers() -> Result<(), Failure> {
    match rayon::ThreadPoolBuilder::new().build_global() {
        // An error without a source says that they are running already.
        Err(error) if error.source().is_some() => Err(Failure::refused(
            format!("cannot start a thread for each CPU: {error}"),
            "raise ulimit -u or the cgroup's pids.max, or set RAYON_NUM_THREADS=1",
        )),
        _ => Ok(()),
    }
}
