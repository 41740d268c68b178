//! `--fsync`, `--fresh-file`, and the label on a short run.

use crate::common::{MIB, Sandbox, works};

fn trace(flags: &str, calls: &str) -> String {
    let sandbox = Sandbox::ignoring_other_io();
    let run = format!("run --op write --size 2M --warmup 1 --loops 3 --threads 2 --verify {flags}");
    sandbox.shell(&format!("strace -f -o trace -e trace={calls} \"$AIOBENCH\" {run}")).exits(0);
    sandbox.read("trace")
}

#[test]
fn fsync_flushes_each_file_once_per_pass_and_on_the_clock() {
    need!(works("strace -f -o /dev/null true"), "strace, and the right to trace");
    assert_eq!(trace("--fsync --procs 2", "fsync").matches("fsync(").count(), 8);
    assert_eq!(trace("", "fsync").matches("fsync(").count(), 0);
    let tampered = |how: &str| {
        let run =
            "\"$AIOBENCH\" run --op write --size 1M --warmup 0 --loops 2 --fsync --format json";
        Sandbox::ignoring_other_io()
            .shell(&format!("strace -f -o /dev/null -e trace=fsync -e inject=fsync:{how} {run}"))
    };
    assert!(tampered("delay_enter=150000").exits(0).row()["seconds"].as_f64().unwrap() >= 0.3);
    assert!(tampered("error=EIO").exits(1).says("fsync failed").row()["write_speed"].is_null());
}

#[test]
fn fresh_file_frees_the_blocks_before_each_pass() {
    need!(works("strace -f -o /dev/null true"), "strace, and the right to trace");
    assert_eq!(trace("--fresh-file", "ftruncate").matches("ftruncate(").count(), 4);
    assert_eq!(trace("--fresh-file --file-size 6M", "fallocate").matches("PUNCH_HOLE").count(), 4);
}

#[test]
fn fresh_writes_leave_the_drives_cache_alone_until_they_start() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let (ran, _, written) = sandbox
        .run_counted("run --op write --fresh-file --size 4M --file-size 64M --warmup 0 --loops 2");
    ran.exits(0).says("writes:  8.0 MiB");
    assert!((8 * MIB..10 * MIB).contains(&written), "{written}");
}

#[test]
fn a_short_write_is_a_burst_and_one_with_a_flush_is_another_point() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.write("durable.toml", "fsync = true\n");
    sandbox.run("run --op write --size 1M --loops 2 --log-dir logs/plain").exits(0);
    sandbox
        .run("run --op write --size 1M --loops 2 --log-dir logs/flushed --config durable.toml")
        .exits(0);
    let table = sandbox.run("report logs").stdout;
    assert!(
        table.contains("regime=burst")
            && table.contains("it may last only until")
            && table.contains("fsync"),
        "{table}"
    );
    assert_eq!(sandbox.run("report logs --where fsync=1 --format json").row()["fresh_file"], 0);
    sandbox.run("run --steady --loops 3").refuses("loops or steady", "--help");
    sandbox.run("run --size 1M --steady --time 0.1s").exits(0).says("[not-steady]");
}
