//! The two commands that a new user starts with.

use crate::checks::NONE;
use crate::common::{MIB, doubts};
use crate::harness::{Kernel, Machine};

lab_test!(the_default_sweep_is_reported_by_read_speed, core: [Linux6_12], extra: [Linux6_1]);
fn the_default_sweep_is_reported_by_read_speed(kernel: Kernel) {
    let mut guest = Machine::new(kernel).boot();
    guest.time_limit *= 3;
    let mut as_user = |arguments: &str| {
        guest.shell(&format!("su user -c 'cd /mnt && /bin/aiobench {arguments}'")).exits(0)
    };
    let sweep = as_user("sweep --size 4M");
    assert!(sweep.stdout.contains("best read") && sweep.stdout.contains("best write"), "{sweep:?}");
    let report = as_user("report --metric read_speed");
    assert!(report.stdout.contains("best read"), "{report:?}");

    let rows = as_user("report --format json").rows();
    let logs = guest.shell("ls /mnt/aiobench-logs/*/*.txt").exits(0).stdout;
    assert!(rows.len() >= 40 && rows.len() == logs.lines().count(), "{logs}");
    for row in &rows {
        let speed = &row[format!("{}_speed", row["op"].as_str().unwrap())];
        assert!(speed.as_f64().is_some_and(|speed| speed > 0.0) && row["size"] == 4 * MIB, "{row}");
        assert_eq!(doubts(row), NONE, "{row}");
    }
    assert_eq!(guest.shell("ls -A /mnt").stdout, "aiobench-logs\nlost+found\n");
}
