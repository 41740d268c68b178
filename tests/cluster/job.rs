//! Starts the ranks of a job that meets in the log folder.

use crate::common::running::Running;
use crate::common::{Ran, Sandbox};

pub const SMALL: &str = "sweep --op read --size 2M --threads 1 --queue-depth 1,4 --block-size 1M \
                         --loops 3 --format json";

pub fn start(sandbox: &Sandbox, rank: u32, size: u32, arguments: &str) -> Running {
    let mut command = sandbox.command(&format!("{arguments} --rank {rank} --world-size {size}"));
    command.env("AIOBENCH_HOST", format!("n{rank}"));
    Running::start(command)
}

pub fn job<const N: usize>(sandbox: &Sandbox, arguments: impl Fn(u32) -> String) -> [Ran; N] {
    let ranks: [_; N] =
        std::array::from_fn(|rank| start(sandbox, rank as u32, N as u32, &arguments(rank as u32)));
    ranks.map(Running::finish)
}

pub fn logs(sandbox: &Sandbox) -> usize {
    sandbox.shell("ls aiobench-logs/*/rank-*/*.txt").stdout.lines().count()
}

/// Waits until a path matches the shell's pattern.
pub fn wait_for(sandbox: &Sandbox, pattern: &str) {
    crate::common::running::eventually(pattern, || {
        (sandbox.shell(&format!("ls -d {pattern}")).code == Some(0)).then_some(())
    });
}
