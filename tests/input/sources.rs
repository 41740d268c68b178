//! Standard input, strays, and `--strict`.

use std::process::Stdio;

use serde_json::json;

use crate::common::{Ran, Sandbox};
use crate::samples::*;

fn with_an_earlier_run() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(&format!("aiobench-logs/earlier/{NAME}"), OURS);
    sandbox.write("log", DEEPSPEED);
    sandbox
}

#[test]
fn standard_input_is_read_and_the_args_line_gives_the_settings() {
    let sandbox = with_an_earlier_run();
    for script in [
        "$AIOBENCH report - --format json <log",
        "$AIOBENCH report --format json <log",
        "gzip <log | $AIOBENCH report --format json",
        "(sleep 1.5; cat log) | $AIOBENCH report --format json",
        "$AIOBENCH report <(sleep 0.2; cat log) <(true) --format json",
    ] {
        let expected = json!({"read_speed": 6.25, "threads": 4, "procs": 2, "queue_depth": 32});
        assert_has(&sandbox.shell(script).exits(0).row(), expected);
    }
}

#[test]
fn an_empty_or_silent_standard_input_means_the_newest_run() {
    let sandbox = with_an_earlier_run();
    assert_eq!(sandbox.shell("true | $AIOBENCH report --format json").row()["read_speed"], 3.125);
    // As under ssh: the parent holds the pipe open, and sends nothing.
    let (silent, _open_end) = std::io::pipe().unwrap();
    let output = sandbox.command("report --format json").stdin(Stdio::from(silent)).output();
    assert_eq!(Ran::from(output.unwrap()).says("so it is ignored").row()["read_speed"], 3.125);
}

#[test]
fn the_newest_run_never_stands_in_for_a_pipe_that_had_no_log() {
    let sandbox = with_an_earlier_run();
    sandbox.shell("echo hello | $AIOBENCH report").exits(1).says("no logs in standard input");
    sandbox.run("report -").exits(1).says("no logs in standard input");
}

#[test]
fn strays_are_named_hide_nothing_and_fail_only_under_strict() {
    let sandbox = Sandbox::new();
    sandbox.write(&format!("logs/{NAME}"), OURS);
    sandbox.run("report logs --strict").exits(0);
    sandbox.write("logs/.DS_Store", b"\0\0\0\x01Bud1");
    sandbox.write(&format!("logs/._{NAME}"), b"\0\x05\x16\x07");
    let strays = "truncate -s 40G big.pt; truncate -s 9M small.pt; mkfifo pipe";
    sandbox.shell(&format!("cd logs; {strays}; ln -s /dev/zero zero; ln -s . loop")).exits(0);
    for paths in ["logs", "logs/* logs/.D*"] {
        let mut ran = sandbox.shell(&format!("timeout 60 $AIOBENCH report {paths} --format json"));
        let small = "small.pt\": it holds no result";
        for name in [".DS_Store", "big.pt", small, "pipe", "zero", "loop"] {
            ran = ran.says(name);
        }
        assert_eq!(ran.exits(0).row()["read_speed"], 3.125);
    }
    let strict = sandbox.run("report logs --strict --format json").exits(1).says("skipped files");
    assert_eq!(strict.row()["read_speed"], 3.125);
}

#[test]
fn an_archive_is_not_a_log_even_if_it_holds_logs() {
    let sandbox = with_an_earlier_run();
    sandbox.shell("tar -cf logs.tar log && tar -czf logs.tar.gz log").exits(0);
    for archive in ["logs.tar", "logs.tar.gz"] {
        sandbox.run(&format!("report {archive}")).exits(1).says("not a log");
    }
}

#[test]
fn strict_counts_a_failed_run() {
    let sandbox = Sandbox::new();
    sandbox.write("log", [DEEPSPEED, CRASHED].concat());
    sandbox.run("report log").exits(0);
    assert!(
        sandbox.run("report log --strict").exits(1).says("1 failed run").stdout.contains("6.25")
    );
}
