//! Made-up logs of ours.

use crate::common::Sandbox;

/// `point` is the operation, threads, depth and block size. `more` may overrule any line.
pub fn write(
    sandbox: &Sandbox,
    folder: &str,
    point: (&str, u32, u32, &str),
    speed: f64,
    more: &str,
) {
    let (op, threads, depth, block) = point;
    let text = format!(
        "aiobench_log_format = 1\nhost = node1\nop = {op}\nsubmit = block\nmode = overlap\n\
         threads = {threads}\nprocs = 1\nqueue_depth = {depth}\nblock_size = {block}\n\
         engine_used = uring\npages_used = huge\npasses = 5\n{op}_speed = {speed} GiB/s\n\
         {op}_margin = 2 %\n{op}_latency_p99 = {} us\n{more}\nend = complete\n",
        100 * depth
    );
    sandbox
        .write(&format!("{folder}/{op}_block_overlap_t{threads}_p1_d{depth}_bs{block}.txt"), text);
}

/// 24 points, whose speeds rise with each setting.
pub fn sweep(sandbox: &Sandbox, folder: &str, scale: impl Fn(&str, u32) -> f64, more: &str) {
    for op in ["read", "write"] {
        for threads in [1, 4] {
            for depth in [8, 32, 128] {
                for (block, factor) in [("128K", 1.0), ("1M", 1.5)] {
                    let speed = factor * f64::from(threads * depth).ln() * scale(op, threads);
                    write(sandbox, folder, (op, threads, depth, block), speed, more);
                }
            }
        }
    }
}
