//! md, LVM and dm-crypt between the file system and the drives.

use crate::checks::{NONE, assert_no_false_alarm, assert_runs_at, checkup, measure, messages};
use crate::common::{codes, doubts};
use crate::harness::{Drive, FileSystem, Kernel, Machine, Stack};

lab_test!(each_stack_has_the_speed_of_its_drives, extra: [Linux6_1, Linux6_12]);
fn each_stack_has_the_speed_of_its_drives(kernel: Kernel) {
    let mut guest = Machine { drives: vec![Drive::at(10); 3], ..Machine::new(kernel) }.boot();
    // A mirror's reads go to one drive or to several, and the cost of parity varies.
    for (stack, reads, writes, findings) in [
        (Stack::Raid(0), Some(30.0), Some(30.0), &[][..]),
        (Stack::Raid(1), None, Some(10.0), &[]),
        (Stack::Raid(5), Some(30.0), None, &["parity-raid"]),
        (Stack::LvmStripe, Some(30.0), Some(30.0), &[]),
        (Stack::LvmRaid5, Some(30.0), None, &["parity-raid"]),
        (Stack::Crypt, Some(10.0), Some(10.0), &["encrypted"]),
    ] {
        println!("{stack:?}");
        guest.mount(stack, FileSystem::Ext4);
        let checkup = checkup(&mut guest);
        let mut found = codes(&checkup["findings"]);
        found.retain(|code| *code != "virtual-disk");
        assert_eq!(found, findings);
        reads.into_iter().for_each(|rate| assert_runs_at(&mut guest, "read", rate, ""));
        writes.into_iter().for_each(|rate| assert_runs_at(&mut guest, "write", rate, ""));
        assert_no_false_alarm(&mut guest, &format!("{stack:?}"));
    }
}

lab_test!(a_slow_member_is_named_at_every_depth, extra: [Linux6_1, Linux6_12]);
fn a_slow_member_is_named_at_every_depth(kernel: Kernel) {
    let drives = vec![Drive::at(20); 3];
    let mut guest = Machine { drives, stack: Stack::Raid(0), ..Machine::new(kernel) }.boot();
    for depth in [4, 32, 128] {
        let flags = format!("--size 96M --queue-depth {depth} --time 4s");
        guest.set_rate(2, Some(20));
        let row = measure(&mut guest, &flags);
        assert_eq!(doubts(&row), NONE, "{row}");
        guest.set_rate(2, Some(14));
        let row = measure(&mut guest, &flags);
        assert!(messages(&row["warnings"], "slow-member").starts_with(&guest.drives[2]), "{row}");
    }
}

lab_test!(a_resync_and_a_lost_member_are_named, core: [Linux6_1], extra: [Linux6_12]);
fn a_resync_and_a_lost_member_are_named(kernel: Kernel) {
    let mut guest = Machine { drives: vec![Drive::PLAIN; 3], ..Machine::new(kernel) }.boot();
    let small = "--size 6M --loops 3";
    for level in [1, 5] {
        guest.mount(Stack::Raid(level), FileSystem::Ext4);
        let md = "cd /sys/block/md0/md";
        let resync = "echo frozen >sync_action && echo 0 >resync_start && echo idle >sync_action";
        guest.shell(&format!("{md} && echo 2000 | tee sync_speed_m* && {resync}")).exits(0);
        guest.wait_until("grep -x resync /sys/block/md0/md/sync_action");
        let row = measure(&mut guest, small);
        assert!(messages(&row["warnings"], "raid-busy").contains("md0 was busy with a resync"));
        assert!(codes(&checkup(&mut guest)["findings"]).contains(&"raid-busy"));
        guest
            .shell(&format!("{md} && echo frozen >sync_action && echo none >resync_start"))
            .exits(0);
        assert!(!doubts(&measure(&mut guest, small)).contains(&"raid-busy"));
    }
    guest.unplug(1);
    // The array notices at its next request.
    measure(&mut guest, "--size 6M --loops 1 --verify");
    assert!(messages(&checkup(&mut guest)["findings"], "raid-degraded").contains("md0 lacks 1"));
}

lab_test!(an_lvm_array_is_known_and_counted_once, core: [Linux6_12], extra: [Linux6_1]);
fn an_lvm_array_is_known_and_counted_once(kernel: Kernel) {
    let drives = vec![Drive::PLAIN; 3];
    let mut guest = Machine { drives, stack: Stack::LvmRaid5, ..Machine::new(kernel) }.boot();
    let healthy = checkup(&mut guest);
    assert_eq!(healthy["dirs"][0]["devices"][0]["raid_level"], "raid5");
    assert!(codes(&healthy["findings"]).contains(&"parity-raid"));
    for op in ["read", "write"] {
        let ran = guest.run(&format!("run /mnt --op {op} --size 6M --loops 3")).exits(0);
        let log = ran.log();
        assert!(log["foreign_bytes"].parse::<u64>().unwrap() < 1 << 20, "{ran:?}");
        assert!(log.contains_key("drive.3.name") && !log.contains_key("drive.4.name"));
    }

    guest.lvm("lvchange --minrecoveryrate 1M --maxrecoveryrate 1M lab/data");
    guest.lvm("lvchange --syncaction check lab/data");
    assert!(doubts(&measure(&mut guest, "--size 6M --loops 3")).contains(&"raid-busy"));
    guest.unplug(1);
    assert!(messages(&checkup(&mut guest)["findings"], "raid-degraded").contains("lacks 1"));
}

lab_test!(only_much_io_of_others_is_foreign, extra: [Linux6_1, Linux6_12]);
fn only_much_io_of_others_is_foreign(kernel: Kernel) {
    let mut guest = Machine { drives: vec![Drive::at(10); 3], ..Machine::new(kernel) }.boot();
    for stack in [Stack::Plain, Stack::Raid(1), Stack::LvmRaid5] {
        guest.mount(stack, FileSystem::Ext4);
        // As a desktop's logs and databases do, and then as a backup does.
        for (size, pause, expected) in [("64K", "0.2", false), ("2M", "0", true)] {
            let write = format!("dd if=/dev/zero of=/mnt/other bs={size} count=1 conv=fsync");
            let other =
                guest.spawn(&format!("until rm stop; do {write}; sleep {pause}; done 2>/dev/null"));
            let row = measure(&mut guest, "--size 6M --time 3s");
            assert_eq!(doubts(&row).contains(&"foreign-io"), expected, "{stack:?}: {row}");
            guest.shell("touch stop");
            guest.wait(other).exits(0);
        }
    }
}

lab_test!(the_journal_of_dm_integrity_is_not_foreign, extra: [Linux6_1, Linux6_12]);
fn the_journal_of_dm_integrity_is_not_foreign(kernel: Kernel) {
    let mut guest = Machine { stack: Stack::Integrity, ..Machine::new(kernel) }.boot();
    assert_no_false_alarm(&mut guest, "dm-integrity");
}
