//! However `kv` ends, its files go, and no others.

use std::path::PathBuf;

use rustix::process::Signal;
use walkdir::WalkDir;

use crate::common::running::{Running, eventually};
use crate::common::{Sandbox, works};
use crate::kv::SMALL;

fn files(sandbox: &Sandbox) -> Vec<PathBuf> {
    let entries = WalkDir::new(sandbox.path()).sort_by_file_name().into_iter().flatten();
    entries.filter(|it| !it.file_type().is_dir()).map(|it| it.into_path()).collect()
}

/// Once it has begun its stated load, of ten minutes. Also gives a file of its prefixes.
fn start(sandbox: &Sandbox) -> (Running, PathBuf) {
    let flags = "--arrival-rate 0.1 --requests 60 --max-write 19M --log-dir logs";
    let running = Running::start(sandbox.command(&format!("kv {SMALL} {flags}")));
    let logs = || files(sandbox).into_iter().filter(|it| it.extension() == Some("txt".as_ref()));
    eventually("two logs", || (logs().count() == 2).then_some(()));
    sandbox.shell("rm -r logs").exits(0);
    let stored = files(sandbox).into_iter().find(|it| it.extension() == Some("bin".as_ref()));
    (running, stored.unwrap())
}

fn run_briefly(sandbox: &Sandbox) -> String {
    let flags = "--arrival-rate 100 --requests 2 --max-write 5M";
    sandbox.run(&format!("kv {SMALL} {flags}")).exits(0).stderr
}

#[test]
fn a_stopped_run_leaves_nothing_and_another_run_leaves_it_alone() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let (running, _) = start(&sandbox);
    run_briefly(&sandbox);
    assert!(files(&sandbox).len() > 12);
    running.signal(Signal::TERM);
    assert!(running.finish().exits(143).stdout.contains("s alone"));
    assert_eq!(sandbox.list("."), [""; 0]);
}

#[test]
fn a_stop_waits_for_a_slow_removal() {
    need!(works("strace -o /dev/null true"), "strace");
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let slowly = "strace -f -o /dev/null -e /^unlink -e inject=/^unlink:delay_enter=200ms";
    let flags = "--arrival-rate 0.1 --requests 60 --max-write 19M --timeout 3s";
    let ran = sandbox.shell(&format!("{slowly} \"$AIOBENCH\" kv {SMALL} {flags}")).exits(1);
    assert!(!ran.stderr.contains("dmesg") && ran.stdout.contains("a token"), "{ran:?}");
    assert_eq!(sandbox.list("."), [""; 0]);
}

#[test]
fn the_next_run_clears_a_killed_one() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    drop(start(&sandbox));
    assert!(files(&sandbox).len() > 12);
    run_briefly(&sandbox);
    assert_eq!(sandbox.list("."), [""; 0]);
}

#[test]
fn files_that_only_look_like_its_own_stay() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let (running, own) = start(&sandbox);
    drop(running);
    let name = own.file_name().unwrap().to_str().unwrap();
    let mut kept = [
        own.with_file_name(format!("{}.bin", "0".repeat(64))),
        sandbox.join(&format!(".aiobench-kv-{}/abc/de_g0/{name}", "0".repeat(32))),
        sandbox.join(&format!("elsewhere/de_g0/{name}")),
    ]
    .to_vec();
    kept.iter().for_each(|path| sandbox.write(path.to_str().unwrap(), "mine"));
    let folder = own.ancestors().nth(3).unwrap();
    let link = (0..).map(|it| folder.join(format!("{it:03x}"))).find(|it| !it.exists()).unwrap();
    std::os::unix::fs::symlink(sandbox.join("elsewhere"), &link).unwrap();
    kept.push(link);

    assert!(run_briefly(&sandbox).contains("holds something that aiobench did not make"));
    kept.sort();
    assert_eq!(files(&sandbox), kept);
}
