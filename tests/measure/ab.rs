//! `ab` measures two folders in turns, and answers as `compare` does.

use crate::common::cgroups::{THROTTLING, Throttle, can_throttle};
use crate::common::mounts::Mount;
use crate::common::{MIB, Sandbox, run};

#[test]
fn it_has_the_rows_of_compare_and_a_log_for_each_side_and_point() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.shell("mkdir x y");
    let ab = "ab x y --size 2M --block-size 128K,1M --loops 8 --log-dir logs --format json";
    let rows = sandbox.run(ab).exits(0).rows();
    let compared = sandbox.run("compare logs/a logs/b --format json").exits(0).rows();
    assert_eq!((rows.len(), compared.len()), (4, 4));
    for (row, compared) in rows.iter().zip(compared) {
        assert!(row.as_object().unwrap().keys().eq(compared.as_object().unwrap().keys()));
        assert_eq!(
            [&row["old_speed"], &row["new_speed"]],
            [&compared["old_speed"], &compared["new_speed"]]
        );
        assert!(
            ["ratio_low", "ratio", "ratio_high"].map(|it| row[it].as_f64().unwrap()).is_sorted()
        );
    }
    for row in sandbox.run("report logs/b --format json").exits(0).rows() {
        assert!(row["passes"] == 8 && row["dirs"][0]["path"].as_str().unwrap().ends_with("/y"));
    }
    sandbox.run(ab).refuses("already exists", "--force");
}

#[test]
fn a_side_that_is_15_percent_slower_is_found_early_and_fails_the_gate() {
    need!(can_throttle(), THROTTLING);
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    let mounts = [Mount::ext4(&sandbox, 512), Mount::ext4(&other, 512)];
    let throttle = Throttle::on(&mounts[0]);
    throttle.set("read", Some(20 * MIB));
    throttle.set_on(&mounts[1], "read", Some(17 * MIB));
    let flags = "--op read --size 2M --block-size 128K --fail-below 0.9 --format json";
    let ab = format!("ab m {} {flags}", other.join("m").display());
    let row = run(throttle.command(&sandbox, &ab)).exits(3).row();
    // A stall of the machine moves the ratio, and must then widen the interval.
    let [low, high] = ["ratio_low", "ratio_high"].map(|end| row[end].as_f64().unwrap());
    assert!(row["verdict"] == "slower" && low < 0.87 && high > 0.83, "{row}");
}

#[test]
fn what_cannot_work_is_refused_and_writes_stay_within_the_cap() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.run("ab . . --steady").refuses("--steady", "--time");
    sandbox.run("ab . . --op read --metric write_speed").refuses("--metric", "--op");
    sandbox.run("ab . missing").refuses("missing", "");
    assert!(sandbox.run("ab . . --dry-run").exits(0).stdout.contains("2 points"));
    assert_eq!(sandbox.list("."), [""; 0]);
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let (ran, _, written) = sandbox.run_counted("ab . . --op write --size 2M --max-write 100M");
    assert!(ran.code == Some(0) && (60 * MIB..102 * MIB).contains(&written), "{written} {ran:?}");
}
