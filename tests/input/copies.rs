//! A file, a folder and a run each count once, however they are reached.

use serde_json::json;

use crate::common::Sandbox;
use crate::samples::*;

#[test]
fn a_file_counts_once_under_its_own_name() {
    let sandbox = Sandbox::new();
    // Nothing in this text would show that two files hold one run.
    sandbox.write(&format!("logs/{NAME}"), "E2E Read Speed = 2 GB/sec\n");
    let links = format!("ln -s {NAME} best.txt; ln {NAME} a.txt; ln -s {NAME} read_d32_r2.txt");
    sandbox.shell(&format!("(cd logs; {links}); ln -s logs latest")).exits(0);
    for paths in ["logs", ".", "logs/*", "logs logs ./logs/", &format!("logs/a.txt logs/{NAME}")] {
        let row = sandbox
            .shell(&format!("$AIOBENCH report {paths} --format json --strict"))
            .exits(0)
            .row();
        assert!(row["file"].as_str().unwrap().ends_with(&format!("logs/{NAME}")), "{paths}: {row}");
    }
}

#[test]
fn a_copy_or_a_gzip_of_a_run_is_not_a_repeat() {
    for text in [OURS, DEEPSPEED, FIO_ALL_FORMATS, FIO_NORMAL, FIO_TERSE] {
        let sandbox = Sandbox::new();
        sandbox.write("a", text);
        let alone = sandbox.run("report . --format json").row();
        sandbox.write("a.gz", gzip(text.as_bytes()));
        sandbox.write("backup/a", text.replace('\n', "\r\n"));
        let ran = sandbox.run("report . --format json --strict").exits(0);
        assert_eq!(ran.says("left out (2 runs, such as in \"./a.gz\")").row(), alone);
    }
}

#[test]
fn logs_count_once_beside_their_joined_text_and_their_tuples() {
    let sandbox = Sandbox::new();
    let name = "read_block_overlap_ftd2_d32_bs1M_p4.txt";
    sandbox.write(name, DEEPSPEED.replace("6.25 GB", "6.251234567890123 GB"));
    sandbox.write(NAME, OURS.replace("= 3.125 G", "= 3.1251234567890123 G"));
    let tuples = "$AIOBENCH report *.txt --metric read_speed --format deepspeed >a.out";
    sandbox
        .shell(&format!("{tuples}; cat *.txt *.txt >all; cp {NAME} 'read_d32 copy.txt'"))
        .exits(0);
    let rows = sandbox.run("report . --format json").rows();
    assert_eq!(field(&rows, "file"), json!([format!("./{NAME}"), format!("./{name}")]));
}

#[test]
fn repeats_that_agree_are_still_repeats() {
    let later = OURS.replace("T09:30", "T09:31");
    let round_figure = "args = Namespace(queue_depth=4)\nE2E Read Speed = 2.5 GB/sec\n";
    for (one, other) in [
        (OURS, &*later),
        (OURS, &OURS.replace("node1", "node2")),
        (OURS, &OURS.replace("/mnt/a", "/mnt/c")),
        (DEEPSPEED, &DEEPSPEED.replace("0.12 sec", "0.121 sec")),
        (round_figure, round_figure),
    ] {
        assert_eq!(rows([one, other].concat()).len(), 2, "{other}");
    }
}

#[test]
fn each_folder_is_entered_once() {
    let sandbox = Sandbox::new();
    for run in 1..=60 {
        sandbox.write(&format!("runs/{run}/{NAME}"), format!("E2E Read Speed = {run} GB/sec\n"));
    }
    let link = "ln -s ../$((run - 1)) runs/$run/$name";
    sandbox.shell(&format!("for run in $(seq 2 60); do for name in a b; do {link}; done; done"));
    // From the last run, the first lies behind more links than the kernel follows in one path.
    for path in ["runs", "runs/60"] {
        let ran =
            sandbox.shell(&format!("timeout 60 $AIOBENCH report {path} --format json --strict"));
        assert_eq!(ran.exits(0).rows().len(), 60);
    }
}
