//! A file past a limit is refused alone, in bounded memory.

use crate::common::{Ran, Sandbox};
use crate::samples::*;

/// In under 1 GiB of address space, which also has to hold each thread's stack and heap.
fn report_beside_a_log(files: impl IntoIterator<Item = Vec<u8>>) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write(NAME, OURS);
    files
        .into_iter()
        .enumerate()
        .for_each(|(place, bytes)| sandbox.write(&format!("{place:03}"), bytes));
    let command = "RAYON_NUM_THREADS=2 timeout 120 $AIOBENCH report . --format json";
    sandbox.shell(&format!("ulimit -v 1000000; {command} --top 100")).exits(0)
}

#[test]
fn tiny_files_that_unpack_to_too_much_are_refused_alone() {
    let jobs = |count| {
        gzip(format!("{{\"fio version\": \"3\", \"jobs\": [{}0]}}", "0,".repeat(count)).as_bytes())
    };
    let lines = |line: &str, count| gzip(line.repeat(count).as_bytes());
    let hosts: String = (0..20_000).map(|host| format!("n{host}: x\n")).collect();
    for (bytes, copies, cause) in [
        (jobs(16_000_000), 2, "more than 2000000 values"),
        (jobs(50_000), 2, "more than 10000 runs or fio jobs"),
        (lines("E2E Read Speed = 1 GB/sec\n", 99_000), 60, "more than 10000 runs"),
        (
            lines("('read', 'block', 'overlap', 4, 1, 32, 4096) = 1.5\n", 99_000),
            2,
            "more than 10000 runs",
        ),
        (lines("3;fio-3\n", 500_000), 2, "more than 10000 runs"),
        (lines("a: (groupid=0, jobs=1): err= 0\n", 99_000), 2, "more than 10000 runs"),
        (format!("n0: E2E Read Speed = 1 GB/sec\n{hosts}").into(), 2, "more than 10000 runs"),
        (format!("{{\"fio version\": {}", "[".repeat(99_000)).into(), 2, "nested more than 32"),
    ] {
        let rows = report_beside_a_log(vec![bytes; copies]).rows();
        assert_eq!((rows.len(), &rows[0]["read_speed"]), (copies + 1, &3.125.into()), "{cause}");
        rows[1..].iter().for_each(|row| assert_failed(row, cause));
    }
}

#[test]
fn large_files_share_one_limit_and_small_ones_are_always_read() {
    let runs = gzip("E2E Read Speed = 1 GB/sec\n".repeat(10_000).as_bytes());
    let ran =
        report_beside_a_log(vec![runs; 100]).says("more than 250000 together").says("(75 logs");
    assert_eq!(ran.rows()[0]["read_speed"], 3.125);
}

#[test]
fn a_file_may_hold_more_runs_if_they_are_of_a_real_size() {
    let run = |depth| {
        DEEPSPEED.replace("depth=32", &format!("depth={depth}")) + &"tid 0: waiting\n".repeat(9)
    };
    let sandbox = Sandbox::new();
    sandbox.write("all", (1..=12_000).map(run).collect::<String>());
    let table = sandbox.run("report all --format csv --strict").exits(0).stdout;
    assert_eq!(table.lines().count(), 12_001);
}
