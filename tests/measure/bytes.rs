//! The figures agree with each other, and with the kernel's own count.

use std::collections::HashSet;

use crate::common::running::{Running, eventually};
use crate::common::{MIB, Sandbox, engines};

/// For the file system's bookkeeping, and the program's own pages.
const SLACK: u64 = MIB;

#[track_caller]
fn assert_about(counted: u64, expected: u64) {
    assert!((expected..expected + SLACK).contains(&counted), "{counted} for {expected}");
}

#[test]
fn every_engine_moves_the_bytes_that_it_reports() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on ext4, XFS or btrfs");
    sandbox.run_counted("run --size 1M --loops 1");
    for engine in engines() {
        for (op, reads, writes) in [("read", 4, 1), ("write", 0, 5)] {
            let flags = "--size 12M --threads 3 --block-size 256K --loops 3 --format json";
            let (ran, read, written) =
                sandbox.run_counted(&format!("run --op {op} --engine {engine} {flags}"));
            let row = ran.exits(0).row();
            assert_eq!((&row["engine"], &row["bytes"]), (&engine.into(), &(3 * 12 * MIB).into()));
            assert_about(read, reads * 12 * MIB);
            assert_about(written, writes * 12 * MIB);
        }
    }
}

#[test]
fn several_folders_and_workers_each_move_a_tensor_and_get_a_figure() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on ext4, XFS or btrfs");
    sandbox.shell("mkdir a b");
    let (ran, read, written) = sandbox.run_counted(
        "run a b --procs 2 --size 4M --file-size 8M --loops 2 --warmup 0 --format json",
    );
    let row = ran.exits(0).row();
    assert_eq!(row["bytes"], 2 * 4 * 4 * MIB);
    assert_about(read, 2 * 4 * 4 * MIB);
    assert_about(written, 4 * 8 * MIB);
    let speeds: Vec<_> = row["dirs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|dir| dir["read_speed"].as_f64().unwrap())
        .collect();
    let total = row["read_speed"].as_f64().unwrap();
    assert!(
        speeds.len() == 2 && speeds.iter().all(|speed| 2.0 * speed >= total * 0.999_999),
        "{row}"
    );
}

#[test]
fn a_logs_figures_follow_from_its_passes() {
    let ran = Sandbox::ignoring_other_io()
        .run("run --op write --size 8M --block-size 64K --threads 2 --loops 4")
        .exits(0);
    let log = ran.log();
    let number = |key: &str| log[key].split(' ').next().unwrap().parse::<f64>().unwrap();
    let close =
        |left: f64, right: f64| assert!((left / right - 1.0).abs() < 1e-4, "{left} and {right}");
    let passes = ran.stdout.lines().filter_map(|line| line.strip_prefix("pass = "));
    let lengths: Vec<f64> =
        passes.map(|pass| pass.split(' ').nth(1).unwrap().parse().unwrap()).collect();
    let seconds: f64 = lengths.iter().sum();
    assert_eq!((lengths.len(), log["requests"]), (4, "512"));
    close(number("E2E Write Latency"), seconds);
    close(number("E2E Write Speed"), 32.0 / 1024.0 / seconds);
    close(number("write_iops"), 512.0 / seconds);
    close(number("write_cpu_per_gib"), number("cpu_seconds") * 32.0);
    let variance = lengths.iter().map(|length| (length - seconds / 4.0).powi(2)).sum::<f64>() / 3.0;
    close(number("write_spread"), 100.0 * variance.sqrt() / (seconds / 4.0));
    let latencies =
        ["p50", "p99", "p999", "max"].map(|name| number(&format!("write_latency_{name}")));
    assert!(
        latencies[0] > 0.0 && latencies.is_sorted() && latencies[3] <= seconds * 1e6,
        "{latencies:?}"
    );
    assert_eq!(log["busy_percent"], "100.0");
    assert!(number("Task Write Latency") <= number("E2E Write Latency"));
}

#[test]
fn a_tensor_of_any_size_arrives_whole_and_its_padding_is_stated() {
    let (sandbox, mut random) = (Sandbox::ignoring_other_io(), fastrand::Rng::with_seed(2));
    let random_cases: Vec<_> =
        (0..4).map(|_| (random.u64(1..3 * MIB), random.u32(1..12))).collect();
    for (size, threads) in [(28_824_000, 3), (1, 8), (4097, 2)].into_iter().chain(random_cases) {
        let (engines, shape) =
            (engines().join(","), "--queue-depth 5 --block-size 192K --pattern seq,random");
        let flags = format!("--size {size} --threads {threads} --engine {engines} {shape}");
        for row in
            sandbox.run(&format!("sweep {flags} --verify --loops 1 --format json")).exits(0).rows()
        {
            let padding = row["padding"].as_u64().unwrap();
            assert!(
                padding < 4096 && (size + padding) % 512 == 0 && row["bytes"] == size + padding,
                "{row}"
            );
        }
    }
}

#[test]
fn verification_follows_the_data_through_shuffled_reads_and_writes_of_a_larger_file() {
    let grid = "--threads 1,3 --queue-depth 4 --block-size 64K,96K --pattern seq,random --rounds 2";
    let ran = Sandbox::ignoring_other_io()
        .run(&format!("sweep {grid} --size 1M --file-size 5M --loops 1 --verify --format json"));
    assert_eq!(ran.exits(0).rows().len(), 32);
    Sandbox::ignoring_other_io()
        .run("run --op mixed --procs 2 --size 17M --file-size 51M --loops 4 --verify")
        .exits(0);
}

#[test]
fn no_4k_of_data_is_written_twice_from_pass_to_pass() {
    for sizes in ["--size 1M --file-size 4M", "--size 64K --file-size 4M"] {
        let sandbox = Sandbox::ignoring_other_io();
        let run = Running::start(
            sandbox.command(&format!("run --op write {sizes} --time 1m --max-write 2G")),
        );
        run.wait_for_passes();
        let written = || {
            std::fs::read_to_string(run.in_proc("io")).ok().filter(|io| {
                io.lines().any(|line| {
                    line.strip_prefix("write_bytes: ").is_some_and(|count| count.len() > 7)
                })
            })
        };
        eventually("the passes to go round the file", written);
        let data = std::fs::read(&run.scratch_files()[0]).unwrap();
        let distinct: HashSet<_> = data.chunks(4096).collect();
        assert_eq!((distinct.len(), data.len() as u64), (1024, 4 * MIB), "{sizes}");
    }
}

#[test]
fn time_and_max_write_bound_a_point() {
    let sandbox = Sandbox::ignoring_other_io();
    assert!(
        sandbox.run("run --size 1M --time 50ms --format json").row()["seconds"].as_f64().unwrap()
            >= 0.05
    );
    need!(sandbox.is_on_a_disk(), "a build folder on ext4, XFS or btrfs");
    let (ran, _, written) =
        sandbox.run_counted("run --op write --size 4M --time 1h --max-write 30M --format json");
    let row = ran.exits(0).says("writes:  12.0 MiB to 28.0 MiB").row();
    assert_about(written, 28 * MIB);
    assert!(crate::common::codes(&row["warnings"]).contains(&"write-capped"));
}
