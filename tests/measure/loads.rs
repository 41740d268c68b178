//! Mixed queues, background writes, and I/O through the page cache.

use serde_json::Value as Json;

use crate::common::cgroups::{THROTTLING, Throttle, can_throttle};
use crate::common::mounts::Mount;
use crate::common::running::Running;
use crate::common::{MIB, Sandbox, codes, engines, works};

const DISK: &str = "a build folder on ext4, XFS or btrfs";

fn number(row: &Json, name: &str) -> f64 {
    row[name].as_f64().unwrap_or_else(|| panic!("no {name} in {row}"))
}

#[test]
fn a_mixed_queue_has_its_share_by_the_kernels_count() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), DISK);
    let run = "run --read-percent 70 --size 10M --block-size 64K --threads 3 --loops 10 --warmup 0";
    let (ran, read, written) = sandbox.run_counted(&format!("{run} --format json"));
    let row = ran.exits(0).row();
    // The file is filled once, and a few requests try the folder.
    assert!((70 * MIB..73 * MIB).contains(&read), "{read}");
    assert!((40 * MIB..43 * MIB).contains(&written), "{written}");
    let [reads, writes] = ["read_speed", "write_speed"].map(|name| number(&row, name));
    assert!((reads / (reads + writes) - 0.7).abs() < 1e-6, "{row}");
    assert_eq!((&row["op"], &row["read_percent"]), (&"mixed".into(), &70.into()));
    for way in ["read", "write"] {
        let [mean, tail, longest] =
            ["mean", "p9999", "max"].map(|name| number(&row, &format!("{way}_latency_{name}")));
        assert!(0.0 < mean && mean <= longest && tail <= longest, "{row}");
    }
}

#[test]
fn reads_and_writes_alternate_within_one_queue() {
    need!(works("strace -V"), "strace");
    let sandbox = Sandbox::ignoring_other_io();
    let run = "run --read-percent 50 --engine sync --size 4M --block-size 32K --loops 1 --warmup 0";
    sandbox
        .shell(&format!("strace -ff -o calls -e pread64,pwrite64 -s0 \"$AIOBENCH\" {run}"))
        .exits(0);
    let ways = |file: &String| {
        let calls = sandbox.read(file);
        Vec::from_iter(
            calls.lines().filter(|it| it.ends_with("= 32768")).map(|it| it.starts_with("pread")),
        )
    };
    let ways = sandbox.list(".").iter().map(ways).max_by_key(Vec::len).unwrap();
    assert_eq!((ways.len(), ways.iter().filter(|is_read| **is_read).count()), (128, 64));
    assert!(ways.chunk_by(|left, right| left == right).count() > 30, "{ways:?}");
}

#[test]
fn every_mix_and_path_verifies_whatever_came_before() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), DISK);
    let shape = "--size 2M --file-size 6M --block-size 12K --threads 3 --queue-depth 4 --loops 4";
    let sweep = format!("sweep {shape} --verify --pattern seq,random --format json");
    let rows = sandbox
        .run(&format!("{sweep} --read-percent 0,30,90,100 --io direct,buffered,mmap"))
        .exits(0)
        .rows();
    assert_eq!(rows.len(), 24);
    assert_eq!(rows.iter().filter(|row| row["op"] == "mixed").count(), 12);
    let rows = sandbox
        .run(&format!("{sweep} --read-percent 50 --engine {}", engines().join(",")))
        .exits(0)
        .rows();
    assert!(rows.iter().all(|row| row["verify"] == 1 && row["error"].is_null()));
}

#[test]
fn each_pass_through_the_page_cache_reaches_the_drive() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), DISK);
    for (io, op) in itertools::iproduct!(["buffered", "mmap"], ["read", "write"]) {
        let run = format!("run --io {io} --op {op} --size 16M --threads 2 --loops 5 --warmup 0");
        let (ran, read, written) = sandbox.run_counted(&format!("{run} --format json"));
        let row = ran.exits(0).row();
        let moved = if op == "read" { read } else { written - 16 * MIB };
        assert!((80 * MIB..100 * MIB).contains(&moved), "{moved} with {run}");
        assert_eq!((number(&row, "from_cache_percent"), &row["engine"]), (0.0, &"sync".into()));
    }
    let both = "sweep --io direct,buffered --threads 1 --queue-depth 1 --block-size 1M --size 8M";
    let rows = sandbox.run(&format!("{both} --loops 6 --format json")).exits(0).rows();
    assert!(rows.iter().all(|row| !codes(&row["warnings"]).contains(&"not-device")), "{rows:?}");
    assert!(rows.iter().all(|row| row["from_cache_percent"].is_null() == (row["io"] == "direct")));
}

#[test]
fn a_write_into_the_page_cache_is_flushed_on_the_clock() {
    need!(can_throttle(), THROTTLING);
    let sandbox = Sandbox::ignoring_other_io();
    let mount = Mount::ext4(&sandbox, 512);
    let throttle = Throttle::on(&mount);
    throttle.set("write", Some(16 * MIB));
    for io in ["buffered", "mmap"] {
        let run =
            format!("run m --op write --io {io} --size 8M --loops 2 --warmup 0 --format json");
        let row = crate::common::run(throttle.command(&sandbox, &run)).exits(0).row();
        assert!(number(&row, "write_speed") * 1024.0 < 20.0, "{row}");
    }
}

#[test]
fn a_limit_on_reads_holds_back_the_writes_of_the_same_queue() {
    need!(can_throttle(), THROTTLING);
    let sandbox = Sandbox::ignoring_other_io();
    let mount = Mount::ext4(&sandbox, 512);
    let throttle = Throttle::on(&mount);
    throttle.set("read", Some(16 * MIB));
    let run = "run m --read-percent 50 --size 4M --block-size 64K --loops 2 --format json";
    let row = crate::common::run(throttle.command(&sandbox, run)).row();
    let [reads, writes] = ["read_speed", "write_speed"].map(|name| number(&row, name) * 1024.0);
    assert!(reads < 17.0 && (writes / reads - 1.0).abs() < 1e-6, "{row}");
}

#[test]
fn a_mapped_file_that_loses_its_pages_fails_its_point_and_not_the_process() {
    let sandbox = Sandbox::ignoring_other_io();
    let running = Running::start(sandbox.command("run --io mmap --size 32M --time 100s"));
    running.wait_for_passes();
    running.empty_its_file();
    running.finish().exits(1).says("failed: read of ");
}

#[test]
fn reads_go_on_for_as_long_as_a_background_write_keeps_its_rate() {
    let sandbox = Sandbox::ignoring_other_io();
    for (flags, read_rate) in [("--time 0.5s", None), ("--loops 1 --rate 40M", Some(40.0))] {
        let run = format!("run --write-rate 8M --size 4M --block-size 64K --queue-depth 2 {flags}");
        let ran = sandbox.run(&run).exits(0);
        let mib =
            |way| ran.log()[&*format!("dir.1.{way}_bytes")].parse::<f64>().unwrap() / MIB as f64;
        let is_behind = ran.stdout.contains("behind-rate");
        assert!(mib("write") == 4.0 || is_behind, "{}", ran.stdout);
        assert!(
            mib("read") > read_rate.map_or(4.0, |rate| 0.4 * rate) || is_behind,
            "{}",
            ran.stdout
        );
        assert_eq!((ran.log()["op"], ran.log()["write_rate"]), ("mixed", "8M"));
    }
}

#[test]
fn the_rare_direction_of_a_paced_mix_is_timed_over_the_whole_run() {
    let sandbox = Sandbox::ignoring_other_io();
    let ran = sandbox.run("run --size 50M --read-percent 98 --rate 100M --time 0.6s").exits(0);
    let figure = |key: &str| ran.log()[key].split(' ').next().unwrap().parse::<f64>().unwrap();
    let speed = figure("dir.1.write_bytes") / figure("seconds") / f64::from(1 << 30);
    assert!((figure("write_speed") / speed - 1.0).abs() < 1e-6, "{}", ran.stdout);
    let one_request = "run --size 8M --read-percent 50 --block-size 64K --rate 1M --time 10ms";
    sandbox.run(one_request).exits(1).says("got no request");
}

#[test]
fn small_random_writes_through_the_page_cache_keep_to_the_cap() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), DISK);
    for io in ["buffered", "mmap"] {
        let flags = "--size 4M --file-size 32M --block-size 4608 --pattern random --loops 2";
        let (ran, _, written) =
            sandbox.run_counted(&format!("run --op write --io {io} {flags} --max-write 44M"));
        assert!(ran.code == Some(0) || ran.stderr.contains("sector size"), "{ran:?}");
        assert!(written < 46 * MIB, "{written} with {io}");
    }
}

#[test]
fn what_does_not_go_together_is_refused() {
    let sandbox = Sandbox::new();
    for (flags, cause) in [
        ("--read-percent 70 --op read", "share of reads in --op mixed"),
        ("--read-percent 70 --fresh-file", "empty file"),
        ("--read-percent 70 --write-rate 1M", "separate writer"),
        ("--write-rate 1M --verify", "interrupt the schedule"),
        ("--io buffered --rate 1M", "interrupt the schedule"),
        ("--io buffered --engine libaio", "only direct requests"),
        ("--io mmap --engine uring", "has no queue"),
        ("--io mmap --op write --fresh-file", "make a file longer"),
    ] {
        sandbox.run(&format!("run {flags}")).refuses(cause, "leave out");
    }
    sandbox.run("run --read-percent 70 --size 2M").refuses("too few blocks", "--size");
    sandbox.run("run --write-rate 100M --rate 1M").refuses("under 10 reads", "raise --rate");
    sandbox.run("run --read-percent 101").exits(2).says("from 0 to 100");
}
