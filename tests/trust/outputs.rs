//! No output destroys a log, a good result or a file's ownership, and no figure is lost with it.

use std::os::unix::fs::MetadataExt;

use crate::common::mounts::{MOUNTING, Mount, can_mount};
use crate::common::running::Running;
use crate::common::{Sandbox, is_root};

const RUN: &str = "run --size 1M --loops 2";
const LOG: &str = "logs/read_block_overlap_t1_p1_d32_bs1M.txt";
const TUNE: &str = "tune --size 1M --budget 0.2s --objective read --update ds.json";

#[test]
fn no_command_writes_its_output_over_a_log() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.run(&format!("{RUN} --log-dir logs")).exits(0);
    sandbox.run(&format!("{RUN} --threads 2 --log-dir other")).exits(0);
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/logs");
    sandbox.shell(&format!("cp {LOG} renamed; cp {fixtures}/fio/version-2.json fio.json")).exits(0);
    sandbox.write("theirs.txt", "E2E Read Speed = 2.0 GB/sec\n");
    for log in [LOG, "renamed", "fio.json", "theirs.txt"] {
        let before = sandbox.read(log);
        for command in ["report other", "compare other other", RUN, "doctor", "swap --params 1M"] {
            sandbox.run(&format!("{command} -o {log}")).refuses("overwrite the log", "another");
        }
        let piped = sandbox.shell(&format!("$AIOBENCH report - -o {log} <{log}"));
        piped.refuses("overwrite the log", "another");
        assert_eq!(sandbox.read(log), before);
    }
    for format in ["table", "csv", "json", "markdown", "deepspeed", "html", "pkb", "prometheus"] {
        let twice = format!("$AIOBENCH report logs --format {format} -o {format}.out");
        sandbox.shell(&format!("{twice} && {twice}")).exits(0);
    }
    sandbox.run("report other -o deepspeed.out").refuses("overwrite the log", "another");
    let piped =
        sandbox.shell("$AIOBENCH report - --format deepspeed -o deepspeed.out <deepspeed.out");
    piped.refuses("overwrite the log", "another");
    sandbox.write("grid.toml", "threads = 1");
    sandbox.run("sweep --config grid.toml -o grid.toml").refuses("the config", "another");
}

#[test]
fn a_result_with_no_figure_replaces_no_file() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.run(&format!("{RUN} --log-dir logs -o good.csv")).exits(0);
    sandbox.run("report logs -o good.json").exits(0);
    sandbox.write("far/read_d8.txt", "E2E Read Speed = 2.0 GB/sec\n");
    for (file, command, status) in [
        ("good.csv", "sweep --size 1M --time 5s --timeout 0.3s", 1),
        ("good.csv", "report logs --where threads=9", 1),
        ("good.csv", "compare logs far", 1),
        ("good.json", "tune --size 1M --timeout 0.3s", 1),
        ("good.json", "sweep --size 1M --dry-run", 0),
    ] {
        let before = sandbox.read(file);
        sandbox.run(&format!("{command} -o {file}")).exits(status).says("is left as it was");
        assert_eq!(sandbox.read(file), before, "{command}");
    }
    for size in ["1M", "2M"] {
        sandbox.run(&format!("run --size {size} --dry-run -o plan.json")).exits(0);
    }
    assert!(sandbox.read("plan.json").contains("\"disk_bytes_per_dir\": 2097152"));
    sandbox.write("failed/read_d8.txt", "Traceback (most recent call last):\nOSError: no\n");
    sandbox.shell("$AIOBENCH report far -o x.prom; $AIOBENCH report failed -o x.prom").exits(1);
    assert!(!sandbox.read("x.prom").contains("read_speed"), "a monitor must see the failure");
}

#[test]
fn a_full_disk_is_refused_first_and_a_result_that_cannot_be_saved_is_printed() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::ignoring_other_io();
    let _mount = Mount::new(&sandbox, "-t tmpfs -o size=256K none");
    let fill = "cat /dev/zero >m/filler";
    sandbox.shell(fill).exits(1);
    for command in [RUN, "swap --params 1M"] {
        sandbox.run(&format!("{command} -o m/out")).refuses("No space left", "free some space");
    }
    sandbox.run("man m/pages").exits(1).says("No space left").says("free some space");
    assert_eq!(sandbox.list("m/pages"), [""; 0]);

    let swap = "swap --params 4M --sub-group-size 2M --compute-time 0.5s";
    for (command, figure) in [
        ("run --size 1M --time 2s -o m/out", "E2E Read Speed = "),
        ("run --size 1M --time 2s --log-dir m/logs", "E2E Read Speed = "),
        (&format!("{swap} -o m/out"), "time: "),
    ] {
        sandbox.shell("rm m/filler").exits(0);
        let running = Running::start(sandbox.command(command));
        running.wait_for_passes();
        sandbox.shell(fill).exits(1);
        let ran = running.finish().exits(1).says("No space left").says("free some space");
        assert!(ran.stdout.contains(figure), "{ran:?}");
    }
}

#[test]
fn a_log_that_cannot_be_saved_keeps_its_figure_and_names_the_true_cause() {
    let sandbox = Sandbox::ignoring_other_io();
    let sweep = "sweep --op read --size 1M --threads 1,2 --queue-depth 2 --block-size 1M --time 1s";
    let running = Running::start(sandbox.command(&format!("{sweep} --log-dir logs --format json")));
    running.wait_for_passes();
    sandbox.shell("rm -r logs").exits(0);
    let rows = running.finish().exits(1).says("No such file").says("fix: make the folder").rows();
    assert!(rows.len() == 2 && rows.iter().all(|row| row["read_speed"].is_f64()), "{rows:?}");
}

#[test]
fn a_colleagues_config_keeps_its_owner_group_mode_and_links() {
    need!(is_root(), "root, to play two users");
    let sandbox = Sandbox::public();
    sandbox.write("ds.json", "{}");
    sandbox.shell("chown 61301:61302 ds.json && chmod 660 ds.json").exits(0);
    let update = || {
        let user = "setpriv --reuid=61303 --regid=61303 --groups=61302";
        sandbox.shell(&format!("AIOBENCH_SYSFS=/nowhere {user} ./aiobench {TUNE}")).exits(0);
        let file = sandbox.join("ds.json").metadata().unwrap();
        assert_eq!((file.uid(), file.gid(), file.mode() & 0o7777), (61301, 61302, 0o660));
    };
    update();
    assert!(sandbox.read("ds.json").contains("\"aio\""));
    sandbox.shell("echo {} >ds.json && ln ds.json twin.json").exits(0);
    update();
    assert!(sandbox.read("twin.json").contains("\"aio\""));
}

#[test]
fn a_file_that_is_mounted_into_a_container_is_written() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.write("outside.json", "{}");
    sandbox.write("outside.csv", "old ".repeat(10_000));
    let script = format!(
        "touch ds.json out.csv && mount --bind outside.json ds.json && mount --bind outside.csv \
         out.csv && $AIOBENCH {TUNE} && $AIOBENCH {RUN} -o out.csv"
    );
    sandbox.shell(&format!("unshare -m bash -c '{script}'")).exits(0);
    assert!(sandbox.read("outside.json").contains("\"aio\""));
    assert!(sandbox.read("outside.csv").starts_with("op,"));
    assert_eq!(sandbox.read("outside.csv").lines().count(), 2);
}

#[test]
fn nothing_replaces_the_logs_of_a_run_that_still_lives() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.run(&format!("{RUN} --log-dir logs")).exits(0);
    let before = sandbox.read(LOG);
    let live =
        Running::start(sandbox.command("run --size 1M --threads 3 --time 1h --log-dir logs"));
    live.wait_for_passes();
    for command in [RUN, "tune --size 1M --budget 0.2s"] {
        let forced = sandbox.run(&format!("{command} --log-dir logs --force"));
        forced.refuses("another aiobench is writing logs", "wait for it");
    }
    assert_eq!(sandbox.read(LOG), before);
    drop(live);
    sandbox.run(&format!("{RUN} --log-dir logs --force")).exits(0);
}
