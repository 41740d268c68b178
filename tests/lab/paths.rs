//! Storage that is reached by several paths, or over a network.

use crate::checks::{
    assert_no_false_alarm, assert_rate, assert_runs_at, checkup, measure, messages, one_long_pass,
};
use crate::common::{codes, doubts};
use crate::harness::{Drive, Kernel, Machine, Stack};

lab_test!(two_paths_are_one_drive_and_one_is_enough, extra: [Linux6_1, Linux6_12]);
fn two_paths_are_one_drive_and_one_is_enough(kernel: Kernel) {
    let drives = vec![Drive { paths: 2, ..Drive::at(10) }];
    let mut guest = Machine { drives, ..Machine::new(kernel) }.boot();
    guest.shell("echo round-robin | tee /sys/class/nvme-subsystem/*/iopolicy").exits(0);
    let head = &checkup(&mut guest)["dirs"][0]["devices"][0];
    assert_eq!([&head["kind"], &head["serial"]], ["multipath", "drive0"]);
    assert_eq!([&head["devices"][0]["state"], &head["devices"][1]["state"]], ["live", "live"]);
    assert_runs_at(&mut guest, "read", 10.0, "");
    assert_runs_at(&mut guest, "write", 10.0, "");
    assert_no_false_alarm(&mut guest, "two paths");
    guest.unplug(0);
    assert_runs_at(&mut guest, "read", 10.0, "");
}

lab_test!(a_path_of_a_fabric_that_is_down_is_named, extra: [Linux6_1, Linux6_12]);
fn a_path_of_a_fabric_that_is_down_is_named(kernel: Kernel) {
    let drives = vec![Drive::at(10)];
    let mut guest = Machine { drives, stack: Stack::Fabrics, ..Machine::new(kernel) }.boot();
    let healthy = checkup(&mut guest);
    assert_eq!(codes(&healthy["findings"]), ["remote-cache"]);
    assert!(healthy["dirs"][0]["devices"][0]["temperature_celsius"].is_null(), "{healthy:#}");

    guest.shell("rm /sys/kernel/config/nvmet/ports/2/subsystems/lab").exits(0);
    guest.wait_until("grep -x connecting /sys/class/nvme/*/state");
    let down = messages(&checkup(&mut guest)["findings"], "path-down");
    assert!(down.lines().count() == 1 && down.contains("connecting"), "{down}");
    let row = measure(&mut guest, &format!("{} --file-size 60M", one_long_pass(10.0)));
    assert_rate(&row, "read_speed", 10.0, 3.0);
    assert_eq!(doubts(&row), ["remote-cache"]);
}

lab_test!(nfs_counts_as_a_drive_only_with_a_chosen_file_size, extra: [Linux6_1, Linux6_12]);
fn nfs_counts_as_a_drive_only_with_a_chosen_file_size(kernel: Kernel) {
    let mut guest = Machine { stack: Stack::Nfs, ..Machine::new(kernel) }.boot();
    let checkup = checkup(&mut guest);
    assert_eq!(checkup["dirs"][0]["file_system"], "nfs4");
    assert!(codes(&checkup["findings"]).contains(&"remote-cache"));
    let gated = "run /mnt --size 4M --loops 3 --min-read 1MiB/s";
    guest.run(gated).exits(3).says("[remote-cache]").says("--file-size");
    guest.run(&format!("{gated} --file-size 8M")).exits(0);
    for op in ["read", "write"] {
        let row = measure(&mut guest, &format!("--op {op} --size 4M --file-size 8M --verify"));
        assert_eq!(doubts(&row), ["remote-cache"]);
    }
    assert_eq!(guest.shell("ls -A /srv").stdout, "lost+found\n");
}
