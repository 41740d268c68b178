//! What becomes of requests in the NVMe driver: polling, splitting and errors.

use crate::common::{Ran, codes};
use crate::harness::{Drive, FileSystem, Guest, Kernel, Machine, Stack};

/// `--timeout` turns a hang into a failure.
const POLLED: &str = "run /mnt --iopoll --size 4M --loops 2 --verify --timeout 25s";

fn with_poll_queues(kernel: Kernel) -> Guest {
    Machine { kernel_arguments: "nvme.poll_queues=2", ..Machine::new(kernel) }.boot()
}

/// The driver finds a polled request that nobody polls for only at its timeout, after 30 s.
#[track_caller]
fn assert_none_timed_out(guest: &mut Guest) {
    let messages = guest.shell("dmesg").exits(0).stdout;
    assert!(!messages.contains("completion polled"), "{messages}");
}

fn figure(ran: &Ran, key: &str) -> f64 {
    ran.log()[key].parse().unwrap()
}

lab_test!(doctor_finds_a_drive_with_poll_queues_healthy, core: [Linux6_1], extra: [Linux6_12]);
fn doctor_finds_a_drive_with_poll_queues_healthy(kernel: Kernel) {
    let mut guest = with_poll_queues(kernel);
    // doctor gives up after 1.5 s, which an emulator on a busy machine can need for anything.
    let mut reports = (0..5).map(|_| guest.run("doctor /mnt").exits(0).stdout);
    let report = reports.find(|report| !report.contains("no-answer")).expect("an answer");
    assert!(report.contains("iopoll"), "{report}");
    assert_none_timed_out(&mut guest);
}

lab_test!(polling_that_would_hang_is_refused_with_a_size_that_works, core: [Linux6_1]);
fn polling_that_would_hang_is_refused_with_a_size_that_works(kernel: Kernel) {
    let mut guest = with_poll_queues(kernel);
    for file_system in [FileSystem::Ext4, FileSystem::Xfs] {
        guest.mount(Stack::Plain, file_system);
        for flags in ["", "--block-size 512K", "--op write --sqpoll"] {
            guest.run(&format!("{POLLED} {flags}")).refuses("one command", "--block-size 256K");
        }
        guest
            .run(&format!("{POLLED} --op write --block-size 1K"))
            .refuses("whole file system blocks", "--block-size 4K");
        for flags in [
            "--block-size 256K",
            "--block-size 504K --op write --pages normal",
            "--block-size 64K --op write --fresh-file --threads 2",
        ] {
            let ran = guest.run(&format!("{POLLED} {flags}")).exits(0);
            assert_eq!(ran.log()["poll"], "iopoll");
        }
        // Reads may be smaller than a block, and a tensor is padded to whole ones.
        let odd = POLLED.replace("4M", "10000");
        guest.run(&format!("{odd} --block-size 512")).exits(0);
        let ran = guest.run(&format!("{odd} --op write --block-size 4K")).exits(0);
        assert_eq!(ran.log()["padding"], "2288");
    }
    assert_none_timed_out(&mut guest);
}

lab_test!(a_split_request_is_said_to_be_unpolled, core: [Linux6_12]);
fn a_split_request_is_said_to_be_unpolled(kernel: Kernel) {
    let mut guest = with_poll_queues(kernel);
    let interrupts = |guest: &mut Guest| -> u64 {
        let sum = "awk '/nvme0q[1-9]/ { all += $2 + $3 } END { print all }' /proc/interrupts";
        guest.shell(sum).exits(0).stdout.trim().parse().unwrap()
    };
    let [whole, split] = ["256K", "1M"].map(|block| {
        let before = interrupts(&mut guest);
        let run = "run /mnt --iopoll --size 4M --queue-depth 1 --loops 25 --format json";
        let row = guest.run(&format!("{run} --block-size {block}")).exits(0).row();
        let is_said = codes(&row["fallbacks"]).contains(&"unpolled-requests");
        (is_said, interrupts(&mut guest) - before)
    });
    // Making and filling the file takes some interrupts too.
    assert!(!whole.0 && whole.1 < 100 && split.0 && split.1 >= 100, "{whole:?} {split:?}");
    guest.run(&format!("{} --op write --block-size 1K", POLLED.replace("4M", "64K"))).exits(0);
    assert_none_timed_out(&mut guest);
}

lab_test!(registering_adds_no_commands, extra: [Linux6_1, Linux6_12]);
fn registering_adds_no_commands(kernel: Kernel) {
    let mut guest = Machine::new(kernel).boot();
    for (block, bytes, is_registered) in [
        ("256K", 256 << 10, true),
        ("512K", 512 << 10, kernel == Kernel::Linux6_12),
        ("1M", 512 << 10, kernel == Kernel::Linux6_12),
    ] {
        // One at a time, so that the kernel has no neighbours to merge.
        let run = format!("run /mnt --size 16M --loops 3 --queue-depth 1 --block-size {block}");
        let ran = guest.run(&run).exits(0);
        assert_eq!(figure(&ran, "drive.1.request_size"), f64::from(bytes), "{}", ran.stdout);
        assert_eq!(ran.log()["features"].contains("registered-buffers"), is_registered);
    }
}

lab_test!(normal_pages_are_what_the_kernel_gives_unasked, extra: [Linux6_1, Linux6_12]);
fn normal_pages_are_what_the_kernel_gives_unasked(kernel: Kernel) {
    let mut guest = Machine::new(kernel).boot();
    for (mode, pages, share, used) in [
        // The two ends of a buffer that is not aligned stay on small pages.
        ("always", "normal", 90.0..=100.0, "normal"),
        ("madvise", "normal", 0.0..=0.0, "normal"),
        ("madvise", "huge", 100.0..=100.0, "huge"),
        ("never", "huge", 0.0..=0.0, "normal"),
    ] {
        guest.shell(&format!("echo {mode} >/sys/kernel/mm/transparent_hugepage/enabled")).exits(0);
        let ran = guest.run(&format!("run /mnt --size 32M --loops 1 --pages {pages}")).exits(0);
        assert!(share.contains(&figure(&ran, "huge_page_percent")), "{mode}: {}", ran.stdout);
        assert_eq!(ran.log()["pages_used"], used);
        assert_eq!(ran.log()["features"].contains("transparent-huge-pages"), mode == "always");
    }
}

lab_test!(a_drive_that_is_gone_is_called_gone, extra: [Linux6_1, Linux6_12]);
fn a_drive_that_is_gone_is_called_gone(kernel: Kernel) {
    for file_system in [FileSystem::Ext4, FileSystem::Xfs, FileSystem::Btrfs] {
        let mut guest = Machine { file_system, ..Machine::new(kernel) }.boot();
        let gone = format!("is gone: the kernel no longer has /dev/{}", guest.drives[0]);
        let first = guest.spawn("aiobench run /mnt --size 8M --time 2m");
        guest.wait_until("grep -qs ^io- /proc/[0-9]*/task/*/comm");
        // Requests already fail while the kernel is still taking the drive away.
        guest.shell("kill -STOP $(pidof aiobench) && sleep 1").exits(0);
        guest.unplug(0);
        guest.shell("kill -CONT $(pidof aiobench)").exits(0);
        guest.wait(first).exits(1).says(&gone);
        for _ in 0..2 {
            guest.run("run /mnt --size 8M").refuses(&gone, "dmesg");
        }
        let doctor = guest.run("doctor /mnt --format json");
        let said = doctor.stdout + &doctor.stderr;
        assert!(said.contains(&gone) && !said.contains("read-write"), "{file_system:?}: {said}");
    }
}

lab_test!(a_bad_sector_is_a_medium_error, extra: [Linux6_1, Linux6_12]);
fn a_bad_sector_is_a_medium_error(kernel: Kernel) {
    let drives = vec![Drive { has_bad_sectors: true, ..Drive::PLAIN }];
    let mut guest = Machine { drives, ..Machine::new(kernel) }.boot();
    for engine in ["uring", "libaio", "sync"] {
        let ran = guest.run(&format!("run /mnt --size 32M --engine {engine}")).exits(1);
        let error = ran.log()["error"];
        assert!(error.contains("failed: medium error") && !error.contains("No data"), "{error}");
    }
}

lab_test!(the_effective_depth_is_the_one_that_the_drive_sees, extra: [Linux6_1, Linux6_12]);
fn the_effective_depth_is_the_one_that_the_drive_sees(kernel: Kernel) {
    let mut guest = Machine { drives: vec![Drive::at(10)], ..Machine::new(kernel) }.boot();
    for engine in ["uring", "libaio"] {
        // Shuffled requests are not merged, so the drive counts each.
        for (flags, depth) in [
            ("--op read --pattern random", 16.0),
            ("--op write --pattern random", 16.0),
            ("--op write --fresh-file", 1.0),
        ] {
            let shape = "--size 16M --block-size 128K --queue-depth 16 --loops 1 --warmup 0";
            let ran = guest.run(&format!("run /mnt {shape} --engine {engine} {flags}")).exits(0);
            let seen = figure(&ran, "drive.1.depth");
            println!("{engine} {flags}: the drive had {seen} in flight");
            assert_eq!(figure(&ran, "effective_depth"), depth, "{}", ran.stdout);
            assert_eq!(ran.stdout.contains("serial-io"), depth == 1.0, "{}", ran.stdout);
            // An append that io_uring's workers let overtake another leaves that one a plain write.
            let most = if engine == "uring" && depth == 1.0 { 3.0 } else { 1.5 * depth };
            assert!((0.5 * depth..most).contains(&seen), "{}", ran.stdout);
        }
    }
}
