//! `--resume` finishes what `kill -9` left, and only the same plan.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::common::Sandbox;
use crate::common::mounts::{MOUNTING, Mount, can_mount};
use crate::common::running::{Running, eventually};

const SWEEP: &str = "sweep --size 2M --threads 1,2 --queue-depth 2,8 --block-size 256K --rounds 2 \
                     --time 20ms --format json";

fn logs(sandbox: &Sandbox) -> BTreeMap<String, String> {
    let paths = sandbox.shell("ls aiobench-logs/*/*.txt").stdout;
    paths.lines().map(|path| (path.to_owned(), sandbox.read(path))).collect()
}

#[test]
fn after_a_kill_at_any_moment_the_rest_is_measured_and_nothing_twice() {
    let mut random = fastrand::Rng::with_seed(5);
    for longest_ms in [1, 4, 8, 16, 60, 250] {
        let sandbox = Sandbox::ignoring_other_io();
        for flag in ["", "--resume"] {
            let _killed_when_dropped = Running::start(sandbox.command(&format!("{SWEEP} {flag}")));
            std::thread::sleep(Duration::from_micros(random.u64(..longest_ms * 1000)));
        }
        let before = logs(&sandbox);
        let rows = sandbox.run(&format!("{SWEEP} --resume")).exits(0).rows();
        let after = logs(&sandbox);
        // A kill before the plan was saved leaves an empty folder, which is no run.
        let runs = sandbox.shell("ls aiobench-logs/*/.aiobench/plan-*").stdout.lines().count();
        assert_eq!((rows.len(), after.len(), runs), (16, 16, 1));
        for (path, text) in before {
            let passes = |log: &str| {
                Vec::from_iter(
                    log.lines().filter(|it| it.starts_with("pass = ")).map(str::to_owned),
                )
            };
            assert!(passes(&after[&path]).starts_with(&passes(&text)), "{path}");
        }
        assert!(after.values().all(|text| !text.contains("cut-short")));
        assert_eq!(rows, sandbox.run("report --format json --strict").exits(0).rows());
    }
}

#[test]
fn a_sweep_without_a_length_keeps_its_turns_through_a_kill_and_passes_no_gate_until_it_ends() {
    let sandbox = Sandbox::ignoring_other_io();
    let sweep = "sweep --op read --size 8M --threads 1 --queue-depth 1,2,4 --block-size 16K \
                 --log-dir logs --format json";
    let turns = |row: &serde_json::Value| row["turns"].as_u64().unwrap();
    let report = || sandbox.run("report logs --format json");
    let running = Running::start(sandbox.command(sweep));
    eventually("two turns", || {
        sandbox.shell("grep -q '^turns = 2' logs/*").code.filter(|it| *it == 0)
    });
    drop(running);
    let before = report().exits(0).says("[cut-short]").rows();
    sandbox.run("compare logs logs --fail-below 0.5").exits(3);

    let damage = r#"printf '\n{"name": 1}\n\377\n{"name": "read_' | tee -a logs/.aiobench/turns-*"#;
    sandbox.shell(&format!("{damage} >/dev/null")).exits(0);
    let resumed = sandbox.run(&format!("{sweep} --resume")).exits(0).says("going on after");
    for (old, new) in before.iter().zip(resumed.rows()) {
        assert!(
            old["started"] == new["started"] && turns(&new) >= turns(old).max(3),
            "{old} {new}"
        );
    }
    assert_eq!(resumed.json()["best"].as_array().unwrap().len(), 1);
    assert!(sandbox.list("logs/.aiobench").iter().all(|name| !name.starts_with("turns")));
    let again = sandbox.run(&format!("{sweep} --resume")).exits(0).says("3 of 3 points are done");
    assert_eq!(again.stdout, resumed.stdout);
}

#[test]
fn a_different_plan_is_refused_with_the_difference() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.run(SWEEP).exits(0);
    let resume =
        |from: &str, to: &str| sandbox.run(&format!("{} --resume", SWEEP.replace(from, to)));
    resume("--size 2M", "--size 4M").refuses("it had --size 2M, and this has --size 4M", "repeat");
    resume("2,8", "4").refuses("it had --queue-depth 2,8", "repeat");
    resume("sweep", "sweep --fsync").refuses("it did not have --fsync", "repeat");
    resume("256K", "262144").exits(0).says("16 of 16 points are done");
    sandbox.run("run --size 1M --resume").refuses("--resume needs", "--log-dir");
}

#[test]
fn a_failed_point_is_measured_again() {
    let sandbox = Sandbox::ignoring_other_io();
    let run = "run --size 4M --time 1s --log-dir logs";
    let running = Running::start(sandbox.command(run));
    running.empty_its_file();
    running.finish().exits(1);
    assert!(
        sandbox
            .run(&format!("{run} --resume"))
            .exits(0)
            .says("0 of 1")
            .stdout
            .contains("E2E Read Speed")
    );
}

#[test]
fn a_plan_that_is_still_running_is_not_joined() {
    let sandbox = Sandbox::ignoring_other_io();
    let run = "run --size 1M --time 1h --log-dir logs";
    let first = Running::start(sandbox.command(run));
    first.wait_for_passes();
    for flag in ["", "--resume", "--force"] {
        sandbox.run(&format!("{run} {flag}")).refuses("another aiobench", "another --log-dir");
    }
    sandbox.run("run --size 1M --loops 1 --threads 2 --log-dir logs").exits(0);
}

#[test]
fn a_later_tune_is_not_the_run_to_resume() {
    let (sandbox, sweep) =
        (Sandbox::ignoring_other_io(), "sweep --op read --size 1M --threads 1 --loops 1");
    sandbox.run(sweep).exits(0);
    sandbox.run("tune --size 1M --budget 0.3s --objective read").exits(0);
    sandbox.run(&format!("{sweep} --resume")).exits(0).says("9 of 9 points are done already");
}

#[test]
fn another_drive_at_the_same_path_is_refused() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::new();
    let sweep = "sweep m --op read --size 1M --threads 1 --loops 1 --resume";
    let first = Mount::ext4(&sandbox, 512);
    sandbox.run(sweep).exits(0);
    let device = first.device.as_ref().unwrap();
    sandbox.shell(&format!("umount m && mount {device} m")).exits(0);
    sandbox.run(sweep).exits(0).says("9 of 9 points are done");
    // A file system's time of making is kept in whole seconds.
    sandbox
        .shell(&format!("umount m && sleep 1 && mkfs.ext4 -qF {device} && mount {device} m"))
        .exits(0);
    sandbox.run(sweep).refuses("it had the drive /dev/loop", "start a new run");
}
