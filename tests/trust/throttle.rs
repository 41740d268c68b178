//! Under a throttle the true speed is known, however fast or busy the machine is.

use crate::common::cgroups::{THROTTLING, Throttle, can_throttle};
use crate::common::mounts::Mount;
use crate::common::running::{Running, eventually};
use crate::common::{MIB, Sandbox, doubts, run};

const RATE: u64 = 20 * MIB;
const GIB: f64 = (1 << 30) as f64;

#[track_caller]
fn assert_near(figure: &serde_json::Value, bytes: u64, share: f64) {
    let ratio = figure.as_f64().unwrap() * GIB / bytes as f64;
    assert!((ratio - 1.0).abs() <= share, "{ratio}");
}

fn five_seconds_of(op: &str) {
    need!(can_throttle(), THROTTLING);
    let sandbox = Sandbox::new();
    let mount = Mount::ext4(&sandbox, 512);
    let throttle = Throttle::on(&mount);
    throttle.set(op, Some(RATE));
    let flags = format!("run m --op {op} --size 16M --block-size 128K --time 5s --format json");
    // Hidden from it, the limit cannot take any part in the figure.
    let mut unaware = throttle.command(&sandbox, &flags);
    unaware.env("AIOBENCH_SYSFS", sandbox.join("no-sysfs"));
    assert_near(&run(unaware).exits(0).row()[format!("{op}_speed")], RATE, 0.03);
    let row = run(throttle.command(&sandbox, &flags)).exits(0).says("at 20.0 MiB/s").row();
    assert_near(&row[format!("{op}_speed")], RATE, 0.03);
    assert_eq!((doubts(&row), &row["regime"]), (vec!["throttled"], &"burst".into()));
    assert!(row[format!("{op}_fall_after")].is_null());
}

#[test]
fn five_seconds_of_reads_are_within_3_percent_of_the_rate() {
    five_seconds_of("read");
}

#[test]
fn five_seconds_of_writes_are_within_3_percent_of_the_rate() {
    five_seconds_of("write");
}

#[test]
fn a_rate_that_is_halved_shows_as_the_fall_and_steady_waits_for_the_new_level() {
    need!(can_throttle(), THROTTLING);
    let sandbox = Sandbox::new();
    let mount = Mount::ext4(&sandbox, 512);
    let throttle = Throttle::on(&mount);
    throttle.set("read", Some(RATE));
    let flags = "run m --size 8M --block-size 128K --queue-depth 4 --steady --time 1m --log-dir \
                 logs --format json";
    let running = Running::start(throttle.command(&sandbox, flags));
    eventually("three seconds", || (running.bytes_read() >= 72 * MIB).then_some(()));
    throttle.set("read", Some(RATE / 2));
    let row = running.finish().exits(0).row();
    assert_near(&row["read_burst_speed"], RATE, 0.1);
    assert_near(&row["read_steady_speed"], RATE / 2, 0.1);
    assert_near(&row["read_fall_after"], 64 * MIB, 0.26);
    assert!(row["seconds"].as_f64().unwrap() < 60.0 && doubts(&row) == ["throttled"], "{row}");
    assert!(sandbox.run("report logs").stdout.contains("the speed fell from 0.0"));
}

#[test]
fn no_command_gains_from_what_a_limit_saves_up_while_the_drive_rests() {
    need!(can_throttle(), THROTTLING);
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    let mounts = [Mount::ext4(&sandbox, 512), Mount::ext4(&other, 512)];
    let throttle = Throttle::on(&mounts[0]);
    throttle.set("read", Some(RATE / 2));
    throttle.set("write", Some(RATE));
    throttle.set_on(&mounts[1], "read", Some(RATE));
    let answer = |command: &str| {
        run(throttle.command(&sandbox, &format!("{command} --format json"))).exits(0).json()
    };
    let grid = "--threads 1 --queue-depth 2,8 --block-size 128K";
    let (sweep, tune) = (
        answer(&format!("sweep m --size 1M {grid} --time 0.6s")),
        answer("tune m --size 1M --budget 2s"),
    );
    let runs = ["--op mixed", "--verify", "--op write --verify"]
        .map(|flags| answer(&format!("run m --size 512K --time 0.6s {flags}")));
    let lists = runs.iter().map(|run| &run["rows"]).chain([&sweep["rows"], &sweep["best"]]);
    for row in
        lists.flat_map(|rows| rows.as_array().unwrap()).chain([&tune["best"], &tune["ceiling"]])
    {
        for (figure, rate) in [("read_speed", RATE / 2), ("write_speed", RATE)] {
            if !row[figure].is_null() {
                assert_near(&row[figure], rate, 0.05);
            }
        }
    }
    let both = answer(&format!("run m {} --size 1M --time 0.6s", other.join("m").display()));
    assert_near(&both["rows"][0]["dirs"][1]["read_speed"], RATE, 0.05);
    let step = &answer("swap m --params 1M --steps 1")["step"];
    let figure = |name: &str| step[name].as_f64().unwrap();
    let least = (2.0 * figure("read_bytes") + figure("write_bytes")) / RATE as f64;
    assert!(figure("seconds") > 0.95 * least, "{step}");
}

#[test]
fn a_run_that_is_too_short_to_outlast_a_limits_credit_is_no_best_point_and_passes_no_gate() {
    need!(can_throttle(), THROTTLING);
    let sandbox = Sandbox::new();
    let mount = Mount::ext4(&sandbox, 512);
    let throttle = Throttle::on(&mount);
    throttle.set("read", Some(RATE / 4));
    let sweep =
        "sweep m --op read --size 256K --threads 1 --queue-depth 2,8 --block-size 128K --loops 1";
    let ran = run(throttle.command(&sandbox, sweep)).exits(0).says("[limit-credit]");
    assert!(ran.stdout.contains("is not ranked") && !ran.stdout.contains("best read"), "{ran:?}");
    let gated = format!("{sweep} --min-read 1MB/s --format json");
    let ran = run(throttle.command(&sandbox, &gated)).exits(3).says("too short to use up");
    assert_eq!(ran.json()["best"], serde_json::json!([]));
    let tune = "tune m --objective read --size 128K --budget 0.2s";
    run(throttle.command(&sandbox, tune)).exits(1).says("no advice").says("[limit-credit]");
}

#[test]
fn a_sweep_whose_rate_is_halved_ranks_by_what_came_after_and_states_both() {
    need!(can_throttle(), THROTTLING);
    let sandbox = Sandbox::new();
    let mount = Mount::ext4(&sandbox, 512);
    let throttle = Throttle::on(&mount);
    throttle.set("read", Some(RATE));
    let flags = "sweep m --op read --size 2M --threads 1 --queue-depth 2,4,8 --block-size 128K \
                 --loops 12 --log-dir logs --format json";
    let running = Running::start(throttle.command(&sandbox, flags));
    eventually("two rounds", || (running.bytes_read() >= 32 * MIB).then_some(()));
    throttle.set("read", Some(RATE / 2));
    let answer = running.finish().exits(0).json();
    for row in answer["rows"].as_array().unwrap().iter().chain([&answer["best"][0]]) {
        assert_near(&row["read_speed"], RATE / 2, 0.1);
        assert_near(&row["read_burst_speed"], RATE, 0.1);
        assert_eq!(row["passes"], 12);
    }
    assert!(sandbox.run("report logs").stdout.contains("the speed fell from 0.0"));
}

#[test]
fn a_limit_that_is_far_off_or_for_the_other_direction_is_no_warning() {
    need!(can_throttle(), THROTTLING);
    let sandbox = Sandbox::new();
    let mount = Mount::ext4(&sandbox, 512);
    let throttle = Throttle::on(&mount);
    throttle.set("read", Some(MIB << 20));
    throttle.set("write", Some(RATE));
    let row =
        run(throttle.command(&sandbox, "run m --size 2M --loops 3 --format json")).exits(0).row();
    assert_eq!(doubts(&row), [""; 0]);
}
