//! `swap` for a node that is not at hand, and what to buy.

use serde_json::Value as Json;

use crate::common::{Sandbox, codes};
use crate::jobs::{answer, answer_without_writes, number, problems};

/// Its node reads 160 GB and writes as much, which takes the drive 20 s and 40 s.
const JOB: &str = "--params 10B --ranks 8 --read-speed 8GB/s --write-speed 4GB/s";

fn planned(flags: &str) -> Json {
    let sandbox = Sandbox::ignoring_other_io();
    answer_without_writes(&sandbox, &format!("swap {JOB} --format json {flags}"))
}

#[track_caller]
fn assert_near(figure: &Json, expected: f64) {
    assert!((number(figure) / expected - 1.0).abs() < 1e-3, "{figure} is not {expected}");
}

#[test]
fn a_step_is_its_bytes_over_the_speeds_and_pipelining_hides_only_the_computing() {
    let seconds = |flags| planned(flags)["step"]["seconds"].take();
    assert_near(&seconds(""), 60.0);
    assert_near(&seconds("--drives 4"), 15.0);
    assert_near(&seconds("--world-size 16"), 30.0);
    assert_near(&seconds("--pipeline both"), 60.0);
    let computing = "--sub-group-size 1e8 --compute-time 1s";
    let serial = planned(computing)["step"].take();
    assert_near(&serial["seconds"], 60.0 + number(&serial["compute_seconds"]));
    let pipelined = planned(&format!("{computing} --pipeline both"))["step"].take();
    assert!((59.9..62.0).contains(&number(&pipelined["seconds"])) && serial["estimate"] == true);
}

#[test]
fn the_verdict_is_for_the_described_node() {
    assert_eq!(problems(&planned("--disk-size 150GB --ram 1T")), ["disk-space"]);
    assert_eq!(problems(&planned("--disk-size 150GB --drives 2 --ram 64G")), ["locked-memory"]);
    let needs = &planned("")["needs"];
    assert!(needs["will_run"] == true && needs["disk_judged"] == false, "{needs}");
}

#[test]
fn the_drives_and_the_nodes_for_a_target_are_the_fewest_that_meet_it() {
    let target = planned("--target-step 14s")["target"].take();
    assert_near(&target["speed"], 320e9 / 14.0 / f64::from(1 << 30));
    assert_eq!([&target["drives"], &target["nodes"]], [5, 5]);
    // Speed alone would take one of each.
    let target = planned("--target-step 2m --disk-size 60GB")["target"].take();
    assert_eq!([&target["drives"], &target["nodes"]], [3, 3]);
    let target = planned("--target-step 1s --compute-time 2s")["target"].take();
    assert!(target["speed"].is_null() && target["drives"].is_null(), "{target}");
}

#[test]
fn a_drives_life_is_its_rating_over_its_share_of_the_writes() {
    let days = 7000e12 / 160e9 * 60.0 / 86_400.0;
    assert_near(&planned("--endurance 7000TBW")["life"]["days"], days);
    // Twice the drives take twice the steps, in half the time each.
    let life = planned("--endurance 7PBW --drives 2")["life"].take();
    assert_near(&life["days"], days);
    assert_near(&life["steps"], 2.0 * 7000e12 / 160e9);
    let life = planned("--endurance 1DWPD --disk-size 3.84TB")["life"].take();
    assert_near(&life["days"], days * 3.84 * 1825.0 / 7000.0);
}

#[test]
fn logs_give_the_speeds_of_the_jobs_own_settings_or_say_that_they_do_not() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let sweep = "sweep --size 16M --loops 2 --engine libaio --pages normal --threads 1 \
                 --block-size 1M";
    for depth in [2, 8] {
        sandbox.run(&format!("{sweep} --queue-depth {depth} --log-dir logs/{depth}")).exits(0);
    }
    let rows = sandbox.run("report logs --where queue_depth=8 --format json").exits(0).rows();
    let gib_per_second = |key| rows.iter().find_map(|row| row[key].as_f64()).unwrap();
    let seconds =
        ["read_speed", "write_speed"].map(|key| 160e9 / 2f64.powi(30) / gib_per_second(key));
    let swap = |flags| answer(sandbox.run(&format!("swap --params 10B --format json {flags}")));
    let own = swap("--from logs");
    assert_near(&own["step"]["seconds"], seconds[0] + seconds[1]);
    assert_eq!(codes(&own["warnings"]), [""; 0]);
    assert!(codes(&swap("--from logs --queue-depth 64")["warnings"]).contains(&"other-settings"));
    sandbox.run(&format!("{sweep} --queue-depth 8 --op read --log-dir reads")).exits(0);
    sandbox.run("swap --params 10B --from reads").refuses("no write speed", "sweep, tune or swap");
}

#[test]
fn a_replay_gives_the_drives_for_a_target_and_its_log_gives_its_time_again() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let swap = |flags| answer(sandbox.run(&format!("swap --params 8M --format json {flags}")));
    let replay = swap("--steps 1 --log-dir logs --target-step 1h --endurance 1TBW");
    assert_eq!(replay["target"]["drives"], 1);
    assert_near(&replay["life"]["days"], 1.0 / number(&replay["step"]["tb_written_per_day"]));
    // The log's speeds leave out the waits between the batches.
    assert!(number(&swap("--from logs")["step"]["seconds"]) <= number(&replay["step"]["seconds"]));
}

#[test]
fn figures_that_cannot_be_meant_are_refused() {
    let sandbox = Sandbox::ignoring_other_io();
    for (flags, hint) in [
        ("--read-speed 7GB/s", "--write-speed"),
        ("--read-speed 7000 --write-speed 4000", "name its unit"),
        ("--disk-size 3.84", "3.84TB"),
        ("--endurance 7000", "7000TBW"),
        ("--endurance 3DWPD --dry-run", "add --disk-size"),
        ("--ram 512", "512G"),
        (". --ram 1T", "cannot be used with"),
    ] {
        sandbox.run(&format!("swap --params 7B {flags}")).exits(2).says(hint);
    }
}
