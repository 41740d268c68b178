//! A figure that is not the drive's is never best, advice or passed by a gate, and one that was
//! paused or disturbed is measured again.

use std::process::Command;
use std::time::Duration;

use rustix::process::Signal;

use crate::common::mounts::{MOUNTING, Mount, can_mount};
use crate::common::running::{Running, eventually};
use crate::common::{Sandbox, doubts};

const SWEEP: &str = "sweep m --op read --size 2M --threads 1 --queue-depth 2 --loops 2";
const TUNE: &str = "tune m --size 2M --budget 0.3s --objective read";
const CONFIG: &str = r#"{"aio": {"queue_depth": 3}}"#;

/// Reads the mount's own loop device until it is dropped.
fn other_io(mount: &Mount) -> Running {
    let (device, mut reader) = (mount.device.as_ref().unwrap(), Command::new("bash"));
    let script = "while :; do dd if=$0 of=/dev/null bs=1M count=16 iflag=direct status=none; done";
    reader.args(["-c", script, device]);
    Running::start(reader)
}

/// With its standard error in the file `said`.
fn start_logged(sandbox: &Sandbox, arguments: &str) -> Running {
    let mut command = Command::new("bash");
    command.args(["-c", &format!("exec {} {arguments} 2>said", crate::common::BINARY)]);
    command.current_dir(sandbox.path());
    Running::start(command)
}

fn wait_until_said(sandbox: &Sandbox, text: &str) {
    let said = || std::fs::read_to_string(sandbox.join("said")).ok();
    eventually(text, || said().filter(|said| said.contains(text)));
}

fn pause(running: &Running) {
    running.wait_for_passes();
    let before = running.bytes_read();
    eventually("a timed pass", || (running.bytes_read() > before).then_some(()));
    running.signal(Signal::STOP);
    std::thread::sleep(Duration::from_millis(50));
    running.signal(Signal::CONT);
}

#[test]
fn memory_gets_its_rows_and_logs_but_no_best_point_advice_or_step_time() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::new();
    let _mount = Mount::new(&sandbox, "-t tmpfs -o size=128M none");
    need!(sandbox.takes_direct_io("m"), "a tmpfs that takes O_DIRECT");
    let table = sandbox.run(SWEEP).exits(1).says("no result shows a drive's speed").stdout;
    assert!(table.starts_with("These are not a drive's speeds: ") && !table.contains("best"));
    assert!(table.contains("measure a folder on a drive"), "{table}");
    let rows = sandbox.run("report --format json").exits(0).rows();
    assert!(rows.len() == 3 && rows.iter().all(|row| row["read_speed"].is_f64()));

    sandbox.write("good.csv", "good");
    sandbox.run(&format!("{SWEEP} -o good.csv")).exits(1).says("is left as it was");
    assert_eq!(sandbox.read("good.csv"), "good");

    sandbox.write("ds.json", CONFIG);
    let tuned = sandbox.run(&format!("{TUNE} --update ds.json")).exits(1).says("no advice, since");
    assert_eq!((tuned.stdout.as_str(), sandbox.read("ds.json").as_str()), ("", CONFIG));
    let tuned = sandbox.run("ds_nvme_tune --nvme_dir m --io_size 8M --no_write").exits(1);
    assert!(!tuned.stdout.contains("aio"), "{tuned:?}");
    sandbox.run("ds_io --folder m --io_size 1M").exits(1).says("no result shows a drive's speed");

    let swap = "swap m --params 2M --steps 1";
    let text = sandbox.run(swap).exits(1).stdout;
    assert!(crate::common::after_the_verdict(&text).starts_with("There is no step time: "));
    let step = sandbox.run(&format!("{swap} --format json")).exits(1).json()["step"].take();
    assert!(step["seconds"].is_null() && step["phases"][0]["io_seconds"].is_null(), "{step}");
}

#[test]
fn a_speed_through_an_unseen_cache_is_named_so_until_the_user_chooses_the_file_size() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::new();
    let mount = Mount::ext4(&sandbox, 512);
    sandbox.shell(&format!("losetup --direct-io=off {}", mount.device.as_ref().unwrap())).exits(0);
    let table = sandbox.run(SWEEP).exits(0).stdout;
    assert!(table.starts_with("These are speeds through a cache") && !table.contains("best"));
    assert!(table.contains("top read_speed through that cache: "), "{table}");
    sandbox.run(&format!("{SWEEP} --min-read 1kB/s")).exits(3).says("--file-size");
    sandbox.run(TUNE).exits(1).says("[loop-cache]");
    let time = sandbox.run("swap m --params 1M --steps 1").exits(0).stdout;
    assert!(time.contains("per step through a cache"), "{time}");

    for size in ["2M", "8M"] {
        let chosen = sandbox.run(&format!("{SWEEP} --file-size {size} --min-read 1kB/s"));
        assert!(chosen.exits(0).stdout.contains("best read_speed"));
        assert!(sandbox.run("report").stdout.contains("best read_speed"));
    }
    sandbox.run(&format!("{TUNE} --file-size 8M")).exits(0);
}

#[test]
fn a_paused_point_is_measured_again() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let running =
        Running::start(sandbox.command("run --size 4M --time 2s --warmup 0 --format json"));
    pause(&running);
    let row = running.finish().exits(0).says("again [paused]").row();
    assert!(doubts(&row).is_empty(), "{row}");
}

#[test]
fn a_paused_figure_is_kept_if_its_second_try_is_stopped_and_resume_replaces_it() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::new();
    let _mount = Mount::ext4(&sandbox, 512);
    let run = "run m --size 4M --time 2s --warmup 0 --log-dir logs --format json";
    let running = start_logged(&sandbox, run);
    pause(&running);
    wait_until_said(&sandbox, "again [paused]");
    running.signal(Signal::INT);
    assert_eq!(doubts(&running.finish().exits(130).row()), ["paused"]);
    let resumed = sandbox.run(&format!("{run} --resume")).exits(0).says("0 of 1 points are done");
    assert!(doubts(&resumed.row()).is_empty(), "{resumed:?}");
}

#[test]
fn other_io_that_passes_is_outwaited_by_tune_and_by_swap() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::new();
    let mount = Mount::ext4(&sandbox, 512);
    for command in [TUNE, "swap m --params 1M --steps 60"] {
        sandbox.write("said", "");
        let (other, running) =
            (other_io(&mount), start_logged(&sandbox, &format!("{command} --format json")));
        wait_until_said(&sandbox, "again [foreign-io]");
        drop(other);
        let ran = running.finish().exits(0);
        assert!(!ran.stdout.contains("foreign-io"), "{ran:?}");
    }
}

#[test]
fn other_io_that_lasts_leaves_a_sweep_its_answer_but_tune_no_advice() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::new();
    let mount = Mount::ext4(&sandbox, 512);
    let _other = other_io(&mount);
    let sweep =
        "sweep m --op read --size 2M --threads 1 --queue-depth 2 --block-size 1M --time 0.5s";
    let ran = sandbox.run(sweep).exits(0);
    assert_eq!(ran.stderr.matches("again [foreign-io]").count(), 2);
    assert!(ran.stdout.contains("it has a warning (foreign-io)"), "{ran:?}");
    sandbox.write("ds.json", CONFIG);
    let tune = format!("{TUNE} --confirm 0.5s --update ds.json");
    sandbox.run(&tune).exits(1).says("no advice, since something else moved");
    assert_eq!(sandbox.read("ds.json"), CONFIG);
}

#[test]
fn measuring_again_stays_within_max_write() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::new();
    let mount = Mount::ext4(&sandbox, 512);
    let _other = other_io(&mount);
    // Filling writes 4M, and each try 400M.
    let run = "run m --op write --size 4M --loops 100 --warmup 0 --max-write 1000M";
    let (ran, _, written) = sandbox.run_counted(run);
    assert_eq!(ran.exits(0).stderr.matches("again [foreign-io]").count(), 1);
    assert!((804..810).contains(&(written >> 20)), "{written}");
}
