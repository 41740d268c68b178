//! Ctrl-C, SIGTERM and `--timeout` print what is done, even while a request hangs.

use rustix::process::Signal;

use crate::common::cgroups::{THROTTLING, Throttle, can_throttle};
use crate::common::mounts::Mount;
use crate::common::running::{Running, eventually};
use crate::common::{Ran, Sandbox, engines};

const SWEEP: &str = "sweep m --threads 1 --queue-depth 1,2,4,8 --block-size 1M --size 8M --time \
                     0.5s --log-dir logs --format json";

/// The output must end while the request still hangs.
fn stopped_while_hung(flags: &str, signal: Option<Signal>) -> Ran {
    let sandbox = Sandbox::new();
    let mount = Mount::ext4(&sandbox, 512);
    let throttle = Throttle::on(&mount);
    let running = Running::start(throttle.command(&sandbox, &format!("{SWEEP} {flags}")));
    eventually("the first log", || {
        std::fs::read_dir(sandbox.join("logs")).ok().filter(|_| sandbox.list("logs").len() > 1)
    });
    ["read", "write"].into_iter().for_each(|op| throttle.set(op, Some(2)));
    // Long enough for the next request to have met the throttle.
    std::thread::sleep(std::time::Duration::from_millis(300));
    signal.into_iter().for_each(|signal| running.signal(signal));
    let ran = running.finish_once_silent(|| throttle.lift()).says("may stay until it has");
    assert!(
        !ran.rows().is_empty() && ran.rows() == sandbox.run("report logs --format json").rows()
    );
    ran
}

#[test]
fn a_signal_ends_a_hung_request_on_every_engine() {
    need!(can_throttle(), THROTTLING);
    for engine in engines() {
        stopped_while_hung(&format!("--op read --engine {engine}"), Some(Signal::INT))
            .exits(130)
            .says("interrupted after");
    }
    stopped_while_hung("--op write --fresh-file --fsync", Some(Signal::TERM)).exits(143);
}

#[test]
fn the_timeout_ends_a_hung_request() {
    need!(can_throttle(), THROTTLING);
    stopped_while_hung("--op write --engine libaio --timeout 5s", None)
        .exits(1)
        .says("--timeout 5s ran out after");
}

#[test]
fn the_timeout_ends_a_hang_before_the_first_point() {
    need!(can_throttle(), THROTTLING);
    let sandbox = Sandbox::new();
    let mount = Mount::ext4(&sandbox, 512);
    let throttle = Throttle::on(&mount);
    throttle.set("write", Some(2));
    let running = Running::start(throttle.command(&sandbox, "run m --size 8M --timeout 0.2s"));
    running
        .finish_once_silent(|| throttle.lift())
        .exits(1)
        .says("--timeout 200ms ran out")
        .says("may stay until it has");
}

#[test]
fn the_timeout_ends_a_healthy_run_and_spares_a_short_one() {
    let sandbox = Sandbox::new();
    let ran = sandbox
        .run("run --size 1M --time 1h --timeout 0.3s")
        .exits(1)
        .says("ran out after 0 of 1 points");
    assert!(!ran.stdout.contains("Speed"));
    sandbox.run("run --size 1M --loops 1 --timeout 1h").exits(0);
}

#[test]
fn a_signal_is_heard_while_the_main_thread_hangs_on_the_log_folder() {
    need!(can_throttle(), THROTTLING);
    let sandbox = Sandbox::new();
    let _mount = Mount::ext4(&sandbox, 512);
    let running = Running::start(
        sandbox.command("sweep --op read --size 1M --time 0.1s --log-dir m/logs --format json"),
    );
    eventually("the first log", || sandbox.shell("ls m/logs/*.txt").code.filter(|code| *code == 0));
    sandbox.shell("fsfreeze -f m && sleep 0.5");
    running.signal(Signal::TERM);
    let ran = running.finish_once_silent(|| drop(sandbox.shell("fsfreeze -u m")));
    assert!(!ran.exits(143).rows().is_empty());
}

#[test]
fn output_that_nobody_takes_does_not_outlast_the_timeout() {
    let sandbox = Sandbox::new();
    sandbox.shell("mkfifo pipe").exits(0);
    let running =
        Running::start(sandbox.command("run --size 1M --loops 1 --timeout 2s --output pipe"));
    running.finish_once_silent(|| ()).exits(1).says("did not take the results");
}

#[test]
fn a_long_point_keeps_its_passes_and_its_self_check_when_it_is_stopped() {
    let (sandbox, run) = (Sandbox::new(), "run --size 8M --block-size 4K --queue-depth 1");
    let ran = sandbox.run(&format!("{run} --time 1h --timeout 14s")).exits(1).says("[cut-short]");
    let log = ran.log();
    let [seconds, requests, bytes] =
        ["seconds", "requests", "bytes"].map(|key| log[key].parse::<f64>().unwrap());
    assert!(seconds >= 10.0 && requests == bytes / 4096.0, "{log:?}");
    let whole = sandbox.run(&format!("{run} --loops 1")).exits(0);
    assert_eq!(log["foreign_bytes"] == "unknown", whole.log()["foreign_bytes"] == "unknown");
}
