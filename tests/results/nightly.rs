//! The nightly script's gate, with made-up logs in place of its sweeps.

use crate::common::{Ran, Sandbox};
use crate::logs;

/// Each sweep takes the next folder of `queue/`.
const STAND_IN: &str = r#"#!/bin/bash
[[ $1 == sweep ]] || exec "$REAL" "$@"
next=$(ls -d queue/* | head -n 1) && cp "$next"/* "${@: -1}" && rm -r "$next"
"#;

/// Fails unless the night measures exactly these speeds.
fn night(sandbox: &Sandbox, speeds: &[f64]) -> Ran {
    for (place, speed) in speeds.iter().enumerate() {
        logs::write(sandbox, &format!("queue/{place}"), ("read", 1, 8, "1M"), *speed, "");
    }
    sandbox.write("stand-in", STAND_IN);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/nightly/measure.sh");
    let ran = sandbox.shell(&format!(
        "chmod +x stand-in; REAL=$AIOBENCH AIOBENCH=./stand-in bash '{script}' out localhost ."
    ));
    assert!(sandbox.list("queue").is_empty(), "{ran:?}");
    ran
}

#[test]
fn a_drop_fails_only_if_a_second_run_confirms_it_and_until_it_is_accepted() {
    let sandbox = Sandbox::new();
    for speed in [1.0, 1.02, 0.99] {
        night(&sandbox, &[speed]).exits(0);
    }
    let ran = night(&sandbox, &[0.7, 1.01]).exits(0).says("did not confirm");
    assert!(ran.stdout.contains("over 3 runs"));
    assert!(night(&sandbox, &[0.7, 0.71]).exits(3).stdout.contains("over 4 runs"));
    assert!(night(&sandbox, &[0.7, 0.71]).exits(3).stdout.contains("over 4 runs"));
    sandbox.shell("rm out/*/*/.aiobench/last-good").exits(0);
    night(&sandbox, &[0.7]).exits(0).says("no earlier run");
    assert!(!night(&sandbox, &[0.71]).exits(0).stdout.contains("runs"));
}

#[test]
fn a_drive_that_loses_8_percent_a_night_fails_on_the_third() {
    let sandbox = Sandbox::new();
    night(&sandbox, &[1.0]).exits(0);
    night(&sandbox, &[0.92]).exits(0);
    assert!(night(&sandbox, &[0.8464; 2]).exits(3).stdout.contains("steadily worse"));
}

#[test]
fn a_series_with_only_the_link_carries_on_and_runs_may_be_deleted() {
    let sandbox = Sandbox::new();
    night(&sandbox, &[1.0]).exits(0);
    sandbox.shell("rm out/*/*/.aiobench/good-runs").exits(0);
    assert!(night(&sandbox, &[1.01]).exits(0).stdout.contains("ratio is 1.01"));
    sandbox.shell("rm -r \"$(ls -d out/*/*/2* | head -n 1)\"").exits(0);
    assert!(night(&sandbox, &[1.01]).exits(0).stdout.contains("ratio is 1.00"));
}
