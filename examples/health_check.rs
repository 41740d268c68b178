//! A node's health check as a program of its own: `cargo run --example health_check -- /nvme 2GB/s`

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    let [program, dir, least] = arguments.as_slice() else {
        eprintln!("usage: health_check DIR SPEED");
        return ExitCode::from(2);
    };
    let flags =
        ["run", "--threads=4", "--format=table", "--timeout=1m", "--min-read"].map(Into::into);
    aiobench::run([program.clone()].into_iter().chain(flags).chain([least.clone(), dir.clone()]))
}
