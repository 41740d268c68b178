//! `--rate` sends requests on schedule, and hides no stall.

use serde_json::Value as Json;

use crate::common::cgroups::{THROTTLING, Throttle, can_throttle};
use crate::common::mounts::Mount;
use crate::common::running::{Running, eventually};
use crate::common::{MIB, Sandbox, codes, engines, run};

fn mib_per_second(speed: &Json) -> f64 {
    speed.as_f64().unwrap() * 1024.0
}

#[test]
fn each_engine_holds_a_rate_for_every_worker_in_both_directions() {
    let sandbox = Sandbox::ignoring_other_io();
    std::thread::scope(|scope| {
        for engine in engines() {
            let flags = "--op mixed --procs 2 --threads 3 --size 5M --block-size 64K --time 6s";
            let command = format!("run {flags} --rate 2M --engine {engine} --format json");
            let sandbox = &sandbox;
            scope.spawn(move || {
                let row = sandbox.run(&command).exits(0).row();
                for speed in [&row["read_speed"], &row["write_speed"]].map(mib_per_second) {
                    assert!((3.92..=4.08).contains(&speed), "{row}");
                }
                assert!(
                    row["rate"] == 2 * MIB && !codes(&row["warnings"]).contains(&"behind-rate")
                );
            });
        }
    });
}

#[test]
fn a_sweep_takes_a_list_of_rates_and_a_count_of_passes_stays_whole_tensors() {
    let sandbox = Sandbox::ignoring_other_io();
    let grid = "--op read --threads 1 --queue-depth 8 --block-size 128K --size 1M --loops 3";
    sandbox.run(&format!("sweep {grid} --rate 0,10M --log-dir logs")).exits(0);
    let name = |word| format!("read_block_overlap_t1_p1_d8_bs128K{word}.txt");
    assert_eq!(sandbox.list("logs"), [".aiobench".into(), name(""), name("_rate10M")]);
    let [free, paced] =
        sandbox.run("report logs --format json").exits(0).rows().try_into().unwrap();
    assert!(free["rate"] == 0 && paced["rate"] == 10 * MIB, "{free} {paced}");
    assert!(paced["bytes"] == 3 * MIB && paced["passes"] == 3, "{paced}");
    assert!(paced["seconds"].as_f64().unwrap() >= 0.3, "{paced}");
}

#[test]
fn a_low_rate_does_not_wait_for_a_whole_tensor_or_write_more_than_was_planned() {
    let sandbox = Sandbox::ignoring_other_io();
    let row =
        sandbox.run("run --size 64M --block-size 4K --rate 100K --format json").exits(0).row();
    assert_eq!(row["bytes"], 200 << 10);
    let capped = "run --op write --size 1M --rate 50M --time 1h --max-write 6M --format json";
    let row = sandbox.run(capped).exits(0).row();
    assert!(row["bytes"] == 4 * MIB && codes(&row["warnings"]).contains(&"write-capped"), "{row}");
}

#[test]
fn a_rate_far_beyond_the_drive_or_below_a_block_for_each_thread_keeps_to_its_time() {
    let sandbox = Sandbox::ignoring_other_io();
    let bytes = |flags: &str| {
        let row = sandbox.run(&format!("run --size 8M {flags} --format json")).exits(0).row();
        (row["bytes"].as_u64().unwrap(), codes(&row["warnings"]).contains(&"behind-rate"))
    };
    let (moved, is_behind) = bytes("--block-size 4K --queue-depth 1 --rate 400G --time 0.2s");
    assert!(moved < 4096 * MIB && is_behind);
    assert_eq!(bytes("--threads 4 --rate 1M --time 1s").0, MIB);
    sandbox.run("run --rate 1M --verify").refuses("combined with --verify", "leave out");
}

#[test]
fn a_fault_in_one_folder_ends_the_point_in_all() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.shell("mkdir a b");
    let running =
        Running::start(sandbox.command("run a b --size 1M --block-size 4K --rate 1M --time 1h"));
    running.wait_for_passes();
    running.empty_its_file();
    running.finish().exits(1).says("the file ends early");
}

#[test]
fn steady_waits_for_the_whole_file_and_then_ends_without_a_warning() {
    let flags = "--size 16M --block-size 64K --rate 2M --steady --time 5m --format json";
    let row = Sandbox::ignoring_other_io().run(&format!("run {flags}")).exits(0).row();
    assert!((16 * MIB..500 * MIB).contains(&row["bytes"].as_u64().unwrap()), "{row}");
    assert!(!codes(&row["warnings"]).contains(&"not-steady"), "{row}");
}

#[test]
fn above_the_drives_limit_the_row_says_so_and_latency_includes_the_backlog() {
    need!(can_throttle(), THROTTLING);
    let sandbox = Sandbox::ignoring_other_io();
    let mount = Mount::ext4(&sandbox, 512);
    let throttle = Throttle::on(&mount);
    throttle.set("read", Some(4 * MIB));
    let flags = "--size 8M --block-size 64K --queue-depth 1 --warmup 0 --time 3s --format json";
    let ran = run(throttle.command(&sandbox, &format!("run m {flags} --rate 16M")));
    let row = ran.exits(0).says("the drive reached only 2").row();
    assert!(codes(&row["warnings"]).contains(&"behind-rate"), "{row}");
    // The last request was due after a quarter of the run.
    assert!(row["read_latency_max"].as_f64().unwrap() > 2e6, "{row}");
    assert!(row["bytes"].as_u64().unwrap() < 16 * MIB, "{row}");
}

#[test]
fn a_stall_counts_for_every_request_that_was_due_during_it() {
    need!(can_throttle(), THROTTLING);
    let sandbox = Sandbox::ignoring_other_io();
    let mount = Mount::ext4(&sandbox, 512);
    let throttle = Throttle::on(&mount);
    let flags = "--size 8M --block-size 4K --queue-depth 1 --warmup 0 --time 5s --format json";
    let running = Running::start(throttle.command(&sandbox, &format!("run m {flags} --rate 2M")));
    eventually("some reads", || (running.bytes_read() >= MIB).then_some(()));
    throttle.set("read", Some(4096));
    std::thread::sleep(std::time::Duration::from_secs(1));
    throttle.lift();
    // Only one or two of the 2560 requests were in flight then, but 512 were due.
    let row = running.finish().exits(0).row();
    assert!(row["read_latency_p99"].as_f64().unwrap() > 5e5, "{row}");
}
