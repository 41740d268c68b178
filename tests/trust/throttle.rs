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
    assert!(sandbox.run("report logs").stdout.contains("it fell from 0.0"));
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
