//! What the tests of several topics ask of a guest.

use serde_json::Value as Json;

use crate::common::{codes, doubts};
use crate::harness::Guest;

pub const NONE: [&str; 0] = [];

/// The row of `aiobench run /mnt`.
#[track_caller]
pub fn measure(guest: &mut Guest, flags: &str) -> Json {
    guest.run(&format!("run /mnt {flags} --format json")).exits(0).row()
}

#[track_caller]
pub fn checkup(guest: &mut Guest) -> Json {
    checkup_by(guest, "aiobench doctor /mnt --format json")
}

/// On a busy machine an emulated CPU can miss `doctor`'s deadline, so it gets several tries.
#[track_caller]
pub fn checkup_by(guest: &mut Guest, script: &str) -> Json {
    let mut tries = (0..10).map(|_| guest.shell(script).exits(0).json());
    let answered = tries.find(|checkup| !codes(&checkup["findings"]).contains(&"no-answer"));
    answered.expect("doctor should get an answer from a healthy drive")
}

/// The messages with this code among a row's `warnings` or a checkup's `findings`.
pub fn messages(remarks: &Json, code: &str) -> String {
    let found = remarks.as_array().unwrap().iter().filter(|remark| remark["code"] == code);
    found.map(|remark| remark["message"].as_str().unwrap()).collect::<Vec<_>>().join("\n")
}

/// `rate` is in MiB/s. The error is printed, for `--nocapture`.
#[track_caller]
pub fn assert_rate(row: &Json, figure: &str, rate: f64, percent: f64) {
    let speed = row[figure].as_f64().unwrap_or_else(|| panic!("no {figure} in {row}"));
    let error = 100.0 * (speed * 1024.0 / rate - 1.0);
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    println!("{test}: {figure} is {error:+.2}% from {rate} MiB/s");
    assert!(error.abs() <= percent, "{figure} is {error:+.2}% from {rate} MiB/s in {row}");
}

/// An emulated drive saves up 0.1 s of its rate in each pause, and lets one command through early.
/// Over one pass of six seconds, at 10 MiB/s or more, that is at most 2.5%.
pub fn one_long_pass(rate: f64) -> String {
    format!("--size {}M --block-size 128K --loops 1 --warmup 0", 6.0 * rate)
}

/// The speed is within 3% of the rate, and raises no doubt.
#[track_caller]
pub fn assert_runs_at(guest: &mut Guest, op: &str, rate: f64, flags: &str) {
    let row = measure(guest, &format!("--op {op} {} {flags}", one_long_pass(rate)));
    assert_rate(&row, &format!("{op}_speed"), rate, 3.0);
    assert_eq!(doubts(&row), NONE, "{row}");
}

/// Each operation moves the right bytes, and the self-check finds no fault. The files are larger
/// than what it lets pass as a little background I/O.
#[track_caller]
pub fn assert_no_false_alarm(guest: &mut Guest, what: &str) {
    for op in ["read", "write --verify", "write --fsync --fresh-file", "mixed"] {
        let row = measure(guest, &format!("--op {op} --size 6M --loops 3"));
        // Some file systems do take a new file's writes one at a time, and newer btrfs all writes.
        let may_be_serial = op.contains("--fresh-file") || (what == "Btrfs" && op != "read");
        let mut doubts = doubts(&row);
        doubts.retain(|code| !(*code == "serial-io" && may_be_serial));
        assert_eq!(doubts, NONE, "{what}, {op}: {row}");
    }
}
