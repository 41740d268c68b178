//! Speeds against a drive whose rate is known.

use crate::checks::{assert_no_false_alarm, assert_rate, assert_runs_at, checkup, measure};
use crate::common::codes;
use crate::harness::{Drive, FileSystem, Kernel, Machine, Stack};

lab_test!(a_known_rate_is_measured_within_3_percent, core: [Linux6_12], extra: [Linux6_1]);
fn a_known_rate_is_measured_within_3_percent(kernel: Kernel) {
    let mut guest = Machine { drives: vec![Drive::at(20)], ..Machine::new(kernel) }.boot();
    assert_runs_at(&mut guest, "read", 20.0, "");
    guest.set_rate(0, Some(15));
    assert_runs_at(&mut guest, "write", 15.0, "");
}

lab_test!(short_passes_and_paced_requests_get_the_true_rate, extra: [Linux6_1, Linux6_12]);
fn short_passes_and_paced_requests_get_the_true_rate(kernel: Kernel) {
    let mut guest = Machine { drives: vec![Drive::at(20)], ..Machine::new(kernel) }.boot();
    let flags = "--size 2M --block-size 128K --threads 2 --time 6s";
    assert_rate(&measure(&mut guest, &format!("--op write {flags}")), "write_speed", 20.0, 3.0);
    for engine in ["uring", "libaio"] {
        for (rate, reached, is_behind) in [(15, 15.0, false), (30, 20.0, true)] {
            let row = measure(&mut guest, &format!("{flags} --engine {engine} --rate {rate}M"));
            assert_rate(&row, "read_speed", reached, if is_behind { 3.0 } else { 2.0 });
            assert_eq!(codes(&row["warnings"]).contains(&"behind-rate"), is_behind, "{row}");
        }
    }
}

lab_test!(sectors_of_4k_work_with_each_engine_and_file_system, extra: [Linux6_1, Linux6_12]);
fn sectors_of_4k_work_with_each_engine_and_file_system(kernel: Kernel) {
    let drives = vec![Drive { sector_size: 4096, ..Drive::at(20) }];
    let mut guest = Machine { drives, ..Machine::new(kernel) }.boot();
    for (file_system, engine) in
        [(FileSystem::Ext4, "sync"), (FileSystem::Xfs, "libaio"), (FileSystem::Btrfs, "uring")]
    {
        guest.mount(Stack::Plain, file_system);
        let dir = &checkup(&mut guest)["dirs"][0];
        assert_eq!([&dir["alignment"], &dir["devices"][0]["logical_sector"]], [4096, 4096]);
        guest.run("run /mnt --size 1M --block-size 512").exits(2).says("4K");
        assert_runs_at(&mut guest, "read", 20.0, &format!("--engine {engine} --threads 4"));
        assert_no_false_alarm(&mut guest, &format!("{file_system:?}"));
    }
}

lab_test!(a_burst_that_falls_gives_both_speeds, extra: [Linux6_1, Linux6_12]);
fn a_burst_that_falls_gives_both_speeds(kernel: Kernel) {
    // It may run 160 MiB ahead of its rate, which at 30 MiB/s more takes 5.3 s and 213 MiB.
    let drives = vec![Drive { burst: Some((40, 4)), ..Drive::at(10) }];
    let mut guest = Machine { drives, ..Machine::new(kernel) }.boot();
    let row = measure(&mut guest, "--size 16M --time 20s");
    assert_rate(&row, "read_burst_speed", 40.0, 5.0);
    assert_rate(&row, "read_steady_speed", 10.0, 3.0);
    let fall_mib = row["read_fall_after"].as_f64().unwrap() * 1030.0;
    assert!((170.0..235.0).contains(&fall_mib), "{row}");
}
