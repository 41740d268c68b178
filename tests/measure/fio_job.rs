//! `--print-fio`, on real fio.

use serde_json::Value as Json;

use crate::common::{MIB, Sandbox, engines, works};

/// For each point: the bytes and requests that fio moved.
fn moved_by_fio(sandbox: &Sandbox, arguments: &str) -> Vec<(u64, u64)> {
    sandbox.shell(&format!("\"$AIOBENCH\" {arguments} --print-fio >job.fio")).exits(0);
    sandbox.shell("fio --output-format=json --output=result.json job.fio").exits(0);
    let result: Json = serde_json::from_str(&sandbox.read("result.json")).unwrap();
    let total = |job: &Json, field| {
        job["read"][field].as_u64().unwrap() + job["write"][field].as_u64().unwrap()
    };
    result["jobs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|job| (total(job, "io_bytes"), total(job, "total_ios")))
        .collect()
}

#[test]
fn fio_moves_the_same_bytes_in_the_same_requests() {
    need!(works("fio --version"), "fio");
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.shell("mkdir 'a b' c");
    let grid = "--threads 2 --procs 2 --queue-depth 4 --block-size 64K --size 2M --loops 3";
    let engines = engines();
    let sweep = format!("sweep 'a b' c {grid} --engine {}", engines.join(","));
    assert_eq!(moved_by_fio(&sandbox, &sweep), vec![(24 * MIB, 384); 2 * engines.len()]);
    let run = format!("run 'a b' c {grid} --pattern random --submit single --mode sequential");
    assert_eq!(moved_by_fio(&sandbox, &run), [(24 * MIB, 384)]);
    assert_eq!(
        moved_by_fio(&sandbox, "run --size 1M --threads 3 --block-size 4K --loops 1"),
        [(MIB, 256)]
    );
}

#[test]
fn fio_gets_the_same_rate() {
    need!(works("fio --version"), "fio");
    let sandbox = Sandbox::ignoring_other_io();
    let moved = moved_by_fio(
        &sandbox,
        "run --size 4M --threads 2 --block-size 4K --queue-depth 1 --rate 1M --time 2s",
    );
    assert!((MIB..=2 * MIB + MIB / 10).contains(&moved[0].0), "{moved:?}");
}

#[test]
fn printing_measures_nothing_and_a_path_cannot_become_an_option() {
    let sandbox = Sandbox::ignoring_other_io();
    let job = sandbox
        .run("run --engine libaio --queue-depth 7 --mode sequential --time 2s --print-fio")
        .exits(0)
        .stdout;
    for line in [
        "ioengine=libaio",
        "iodepth=7",
        "iodepth_batch_complete_min=7",
        "runtime=2000ms",
        "direct=1",
    ] {
        assert!(job.lines().any(|printed| printed == line), "{line} in {job}");
    }
    assert_eq!(sandbox.list("."), [""; 0]);
    sandbox
        .shell("d=$'x\\nloops=9'; mkdir \"$d\"; \"$AIOBENCH\" run \"$d\" --print-fio")
        .refuses("cannot name", "without");
}

#[test]
fn what_a_job_leaves_out_is_said_and_no_plan_replaces_results() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.write("results.csv", "kept");
    for only_printing in ["--dry-run", "--print-fio"] {
        let ran = sandbox.run(&format!("run --size 1M {only_printing} --output results.csv"));
        assert!(!ran.exits(0).stdout.is_empty() && sandbox.read("results.csv") == "kept");
    }
    let ran =
        sandbox.run("run --size 1M --max-write 1G --print-fio").says("leaves out --max-write");
    assert!(ran.stdout.starts_with("; This job leaves out --max-write."));
}

#[test]
fn fio_runs_the_mixed_buffered_and_mapped_loads_too() {
    need!(works("fio --version"), "fio");
    let sandbox = Sandbox::ignoring_other_io();
    let run = "run --size 16M --block-size 16K --threads 2 --loops 1";
    assert_eq!(
        moved_by_fio(&sandbox, &format!("{run} --read-percent 70 --pattern random")),
        [(16 * MIB, 1024)]
    );
    let row = sandbox.run("report result.json --format json").row();
    let [reads, writes] = ["read_speed", "write_speed"].map(|name| row[name].as_f64().unwrap());
    assert!(row["read_percent"] == 70 && (0.6..0.8).contains(&(reads / (reads + writes))), "{row}");
    assert!(row["read_latency_mean"].as_f64() < row["read_latency_max"].as_f64());
    for (io, op) in itertools::iproduct!(["buffered", "mmap"], ["read", "write"]) {
        assert_eq!(
            moved_by_fio(&sandbox, &format!("{run} --io {io} --op {op}")),
            [(16 * MIB, 1024)]
        );
    }
}

#[test]
fn fio_leaves_existing_files_alone_even_without_its_readonly_flag() {
    need!(works("fio --version"), "fio");
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.shell("for f in a b; do head -c 4200001 /dev/urandom >$f; done; cksum a b >sums");
    assert_eq!(
        moved_by_fio(&sandbox, "run --file a b --threads 2 --procs 2 --loops 1"),
        [(8 * MIB, 8)]
    );
    assert_eq!(moved_by_fio(&sandbox, "run --file a b --threads 3 --loops 1"), [(7 * MIB, 7)]);
    assert!(!sandbox.read("job.fio").contains("delete"));
    sandbox.shell("cksum a b | cmp - sums").exits(0);
}
