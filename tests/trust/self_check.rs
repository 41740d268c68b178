//! Each doubt is raised when its cause is there, and only then.

use std::fs;

use crate::common::cgroups::{THROTTLING, Throttle, can_throttle};
use crate::common::mounts::{MOUNTING, Mount, can_mount};
use crate::common::running::{Running, eventually};
use crate::common::{MIB, Sandbox, codes, doubts, run, works};

#[test]
fn the_log_has_the_requests_as_the_drive_got_them() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::new();
    let mount = Mount::ext4(&sandbox, 512);
    let queue = format!("/sys/block/{}/queue/max_sectors_kb", &mount.device.as_ref().unwrap()[5..]);
    let largest = fs::read_to_string(&queue).unwrap();
    fs::write(&queue, "64").unwrap();
    let ran = sandbox.run("run m --size 8M --block-size 1M --loops 5");
    fs::write(&queue, largest).unwrap();
    let (ran, number) = (ran.exits(0), |text: &str| text.parse::<f64>().unwrap());
    let log = ran.log();
    assert_eq!((log["drive.1.request_size"], log["drive.1.share_percent"]), ("65536", "100.0"));
    assert_eq!(
        (number(log["process_bytes"]), log["foreign_bytes"], log["cached_percent"]),
        ((40 * MIB) as f64, "0", "0.0")
    );
    assert!(number(log["drive.1.depth"]) > 0.0 && log["dir.1.read_margin"] == log["read_margin"]);
}

#[test]
fn two_runs_on_one_folder_keep_their_data_and_notice_each_other() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::new();
    let _mount = Mount::ext4(&sandbox, 512);
    let mut other =
        Running::start(sandbox.command("run m --op write --size 8M --time 10m --verify"));
    other.wait_for_passes();
    let row =
        sandbox.run("run m --op write --size 8M --time 0.5s --verify --format json").exits(0).row();
    assert_eq!(doubts(&row), ["foreign-io"]);
    assert!(!other.has_ended());
}

#[test]
fn a_speed_that_the_link_cannot_carry_is_flagged_and_the_heat_is_kept() {
    let sandbox = Sandbox::new();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let measure = || run(sandbox.command_on("nvme", "nvme0n1p1", "run --size 8M --time 0.1s"));
    sandbox.command_on("nvme", "nvme0n1p1", "");
    let link_speed = "sys/devices/pci0000:00/0000:00:01.0/0000:01:00.0/current_link_speed";
    sandbox.write(link_speed, "0.001 GT/s PCIe\n");
    let ran = measure().exits(1).says("[over-link]").says("[hot-drive]");
    let log = ran.log();
    assert!(log["temperature"].ends_with(" 71.8") && log["drive.1.model"] == "Example NVMe 3.84TB");
    assert_eq!((log["foreign_bytes"], log["drive.1.depth"]), ("unknown", "unknown"));
    for speed in ["6400.0 GT/s PCIe\n", "Unknown\n"] {
        sandbox.write(link_speed, speed);
        assert!(!measure().exits(0).stdout.contains("over-link"));
    }
}

#[test]
fn multipath_counters_that_stand_still_raise_no_false_alarm() {
    let sandbox = Sandbox::new();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let row = run(sandbox.command_on(
        "multipath",
        "nvme0n1",
        "run --size 8M --block-size 64K --queue-depth 1 --loops 2 --format json",
    ))
    .exits(0)
    .row();
    assert_eq!(doubts(&row), [""; 0]);
}

#[test]
fn a_pinned_rank_is_told_to_ask_for_cpus() {
    need!(works("test $(nproc) -gt 1 && taskset -c 0 true"), "several CPUs, and CPU 0");
    let launcher = "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1 taskset -c 0";
    let ran = Sandbox::new()
        .shell(&format!("{launcher} \"$AIOBENCH\" run --size 4M --threads 3 --loops 1"))
        .says("srun -c 3")
        .says("[pinned]");
    // Inside an allocation that flag means --exact, and leaves a rank one CPU.
    assert!(!ran.stderr.contains("--exclusive"));
}

#[test]
fn unstable_follows_its_stated_bound() {
    need!(can_throttle(), THROTTLING);
    let sandbox = Sandbox::new();
    let mount = Mount::ext4(&sandbox, 512);
    let throttle = Throttle::on(&mount);
    let flags = "run m --size 8M --block-size 128K --queue-depth 4 --loops 3 --format json";
    for (later_rate, is_unstable) in [(4 * MIB, false), (40 * MIB, true)] {
        throttle.set("read", Some(4 * MIB));
        let running = Running::start(throttle.command(&sandbox, flags));
        eventually("the second timed pass", || (running.bytes_read() > 17 * MIB).then_some(()));
        throttle.set("read", Some(later_rate));
        let row = running.finish().exits(0).row();
        let over_the_bound = row["read_spread"].as_f64().unwrap() > 10.0;
        let is_flagged = codes(&row["warnings"]).contains(&"unstable");
        assert_eq!([over_the_bound, is_flagged], [is_unstable; 2], "{row}");
        assert!(!codes(&row["warnings"]).contains(&"cpu-bound"), "{row}");
    }
}

#[test]
fn a_thread_that_others_keep_from_its_cpu_is_cpu_bound() {
    let sandbox = Sandbox::new();
    // In memory, since a thread that waits for a busy disk is rightly not CPU-bound.
    need!(sandbox.takes_direct_io("/dev/shm"), "O_DIRECT in /dev/shm");
    need!(
        works("test -r /proc/thread-self/schedstat && taskset -c 0 true"),
        "scheduler statistics, and CPU 0"
    );
    let mut hog = std::process::Command::new("taskset");
    hog.args(["-c", "0", "sh", "-c", "while :; do :; done"]);
    let _hog = Running::start(hog);
    let run = "run /dev/shm --engine sync --size 4M --warmup 0 --time 0.5s";
    let crowded = format!("taskset -c 0 nice -n 10 \"$AIOBENCH\" {run}");
    sandbox.shell(&crowded).exits(1).says("waited for a CPU").says("[cpu-bound]");
}
