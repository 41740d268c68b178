//! A clear error, no figure for that point, the other logs intact, and no scratch left.

use std::fs;
use std::os::unix::fs::symlink;

use rustix::process::{Pid, Resource, Rlimit, Signal, prlimit};

use crate::common::mounts::{MOUNTING, Mount, can_mount};
use crate::common::running::{Running, eventually};
use crate::common::{MIB, Ran, Sandbox, engines, has_io_uring, works};

/// As two rounds of one point, which follow each other and do not take turns.
const TWO_POINTS: &str =
    "--threads 1 --queue-depth 2 --rounds 2 --block-size 1M --time 1s --log-dir logs --format json";

/// Does the harm once the first point has its log.
fn harmed(sandbox: &Sandbox, arguments: &str, harm: impl FnOnce(&Running)) -> Ran {
    let running = Running::start(sandbox.command(arguments));
    let has_log = || fs::read_dir(sandbox.join("logs")).is_ok_and(|entries| entries.count() > 1);
    eventually("the first log", || has_log().then_some(()));
    harm(&running);
    running.finish()
}

#[track_caller]
fn assert_only_the_last_failed(sandbox: &Sandbox, ran: Ran, cause: &str) {
    let rows = ran.exits(1).says(cause).rows();
    let has_figure =
        |row: &serde_json::Value| row["read_speed"].is_f64() || row["write_speed"].is_f64();
    let last = rows.last().unwrap();
    assert!(
        has_figure(&rows[0])
            && !has_figure(last)
            && last["error"].as_str().unwrap().contains(cause),
        "{rows:?}"
    );
    assert_eq!(sandbox.run("report logs --format json").exits(0).rows()[0], rows[0]);
}

#[test]
fn an_io_error_fails_its_point_on_every_engine() {
    need!(can_mount(), MOUNTING);
    for (engine, op) in engines().into_iter().zip(["read", "write", "read"]) {
        let sandbox = Sandbox::new();
        let mount = Mount::ext4(&sandbox, 512);
        let ran = harmed(
            &sandbox,
            &format!("sweep m --engine {engine} --op {op} --size 32M {TWO_POINTS}"),
            |running| {
                // A write between the two commands would make the image large again.
                running.signal(Signal::STOP);
                let device = mount.device.as_ref().unwrap();
                let shrink = format!(
                    "truncate -s 16M image && losetup -c {device} && blockdev --getsize64 {device}"
                );
                eventually("the device to shrink", || {
                    (sandbox.shell(&shrink).stdout.trim().parse() == Ok(16 * MIB)).then_some(())
                });
                running.signal(Signal::CONT);
            },
        );
        assert_only_the_last_failed(&sandbox, ran, "Input/output error");
        assert_eq!(sandbox.list("m"), ["lost+found"]);
    }
}

#[test]
fn a_disk_that_fills_up_fails_its_point() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::new();
    let _mount = Mount::ext4(&sandbox, 512);
    let ran = harmed(
        &sandbox,
        &format!("sweep m --op write --fresh-file --size 16M {TWO_POINTS}"),
        |_| {
            // It takes each block as soon as a pass has given it back.
            let filler = fs::File::create(sandbox.join("m/filler")).unwrap();
            while filler.metadata().unwrap().len() < 52 * MIB
                && !sandbox.list("logs").iter().any(|name| name.contains("_r2"))
            {
                let _ = rustix::fs::fallocate(
                    &filler,
                    rustix::fs::FallocateFlags::empty(),
                    0,
                    52 * MIB,
                );
            }
        },
    );
    assert_only_the_last_failed(&sandbox, ran, "No space left");
    assert_eq!(sandbox.list("m"), ["filler", "lost+found"]);
}

#[test]
fn a_file_size_limit_that_comes_late_fails_its_point() {
    let sandbox = Sandbox::new();
    let ran = harmed(&sandbox, &format!("sweep --op write --size 4M {TWO_POINTS}"), |running| {
        let limit = Rlimit { current: Some(MIB), maximum: Some(MIB) };
        prlimit(Pid::from_raw(running.id() as i32), Resource::Fsize, limit).unwrap();
    });
    assert_only_the_last_failed(&sandbox, ran, "File too large");
    assert_eq!(sandbox.list("."), ["logs"]);
}

#[test]
fn a_fault_in_a_later_turn_leaves_no_figure_of_the_earlier_ones() {
    let sandbox = Sandbox::ignoring_other_io();
    let flags = TWO_POINTS.replace("2 --rounds 2", "1,2");
    let ran = harmed(&sandbox, &format!("sweep --op write --size 4M {flags}"), |running| {
        let limit = Rlimit { current: Some(MIB), maximum: Some(MIB) };
        prlimit(Pid::from_raw(running.id() as i32), Resource::Fsize, limit).unwrap();
    });
    let rows = ran.exits(1).says("File too large").rows();
    assert!(rows.len() == 2 && rows.iter().all(|row| row["write_speed"].is_null()), "{rows:?}");
    assert_eq!(sandbox.run("report logs --format json").rows(), rows);
}

#[test]
fn a_point_whose_log_cannot_be_saved_is_still_printed() {
    let sandbox = Sandbox::new();
    let ran = harmed(&sandbox, &format!("sweep --op read --size 4M {TWO_POINTS}"), |_| {
        fs::rename(sandbox.join("logs/.aiobench"), sandbox.join("gone")).unwrap();
    });
    let rows = ran.exits(1).says("cannot save the log").rows();
    assert!(rows.len() == 2 && rows.iter().all(|row| row["read_speed"].is_f64()), "{rows:?}");
    let first = rows.iter().find(|row| row["round"] == 1);
    assert_eq!(sandbox.run("report logs --format json").exits(0).row(), *first.unwrap());
}

#[test]
fn queues_that_cannot_be_had_in_mid_run_fail_their_point() {
    // Tracing one's own child takes less right than tracing its sibling.
    let can_attach = works("sleep 1 & strace -o /dev/null -p $!");
    need!(has_io_uring() && can_attach, "io_uring, strace and the right to attach it");
    for (engine, call, errno, cause) in [
        ("uring", "io_uring_setup", "EMFILE", "Too many open files"),
        ("libaio", "io_setup", "EAGAIN", "temporarily unavailable"),
    ] {
        let sandbox = Sandbox::new();
        let flags = "--op read,mixed --size 4M --threads 1 --queue-depth 2 --block-size 1M \
                     --time 2s --log-dir logs --format json";
        let running = Running::start(sandbox.command(&format!("sweep --engine {engine} {flags}")));
        running.wait_for_passes();
        eventually("the first read", || (running.bytes_read() > 4 * MIB).then_some(()));
        let trace = format!(
            "strace -f -o /dev/null -e trace={call} -e inject={call}:error={errno} -p {}",
            running.id()
        );
        sandbox.shell(&trace).exits(0);
        let rows = running.finish().exits(1).says(cause).rows();
        let of = |op: &str| rows.iter().find(|row| row["op"] == op).unwrap();
        assert!(of("read")["read_speed"].is_f64() && of("mixed")["read_speed"].is_null());
    }
}

#[test]
fn files_that_are_not_ours_are_never_written_or_deleted_even_through_links() {
    let sandbox = Sandbox::new();
    let name = "logs/read_block_overlap_t1_p1_d32_bs1M.txt";
    sandbox.write("precious", "mine");
    sandbox.write("logs/write_block_overlap_t1_p1_d32_bs1M.txt", "my notes");
    symlink(sandbox.join("precious"), sandbox.join(name)).unwrap();
    let sweep =
        "sweep --size 1M --threads 1 --queue-depth 32 --block-size 1M --loops 1 --log-dir logs";
    sandbox.run(sweep).refuses("already exists", "--force");
    sandbox.run(&format!("{sweep} --resume")).refuses("different plan", "--force");
    sandbox.run(&format!("{sweep} --force")).exits(0).says(".aiobench/replaced");
    assert_eq!(
        sandbox.shell("cat precious logs/.aiobench/replaced/*/*").stdout,
        "mineminemy notes"
    );
    sandbox.run("run precious").refuses("not a folder", "never writes");
}

#[test]
fn a_raw_device_is_refused_also_through_a_link() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::new();
    let mount = Mount::ext4(&sandbox, 512);
    symlink(mount.device.as_ref().unwrap(), sandbox.join("link")).unwrap();
    sandbox.run("run link --op write").refuses("not a folder", "never writes to a device");
    sandbox.run("run --size 1M --output link").refuses("block device", "--output");
}
