//! The tuples of `parse_aio_stats.py`, the meaning of `t` and `p`, and DeepSpeed's switches.

use serde_json::json;

use crate::common::Sandbox;
use crate::samples::*;

const ASSUMED: &str = "t in a name is assumed to be threads";
const OLD_ARGS: &str = "args = Namespace(threads=8, io_parallel=2, queue_depth=4)\n";
const NEW_ARGS: &str = "args = Namespace(multi_process=2, io_parallel=8, queue_depth=4)\n";
const SPEED: &str = "E2E Read Speed = 2 GB/sec\n";

#[test]
fn each_tuple_is_a_row() {
    let [shell, tune] = rows(TUPLES).try_into().unwrap();
    let expected = json!({
        "tool": "deepspeed", "op": "read", "submit": "block", "mode": "overlap", "threads": 4,
        "procs": 1, "queue_depth": 32, "block_size": 1 << 20, "read_speed": 3.1234567890123455,
    });
    assert_has(&shell, expected);
    let expected = json!({
        "submit": "single", "mode": "sequential", "threads": 4, "procs": 2, "queue_depth": 8,
        "block_size": 131072, "read_speed": 1.5,
    });
    assert_has(&tune, expected);
    let row = &rows("('read', 'gds', None, 'overlap', 4, 1, 32, None, 'libaio') = 2.0")[0];
    assert_has(row, json!({"threads": 4, "block_size": null, "labels": {"gds": ""}}));
}

#[test]
fn our_own_tuples_read_back() {
    let sandbox = Sandbox::new();
    sandbox.write(&format!("logs/{NAME}"), OURS);
    let tuples = "$AIOBENCH report logs --metric read_speed --format deepspeed";
    let row = sandbox.shell(&format!("{tuples} | $AIOBENCH report - --format json")).row();
    assert_has(&row, json!({"read_speed": 3.125, "threads": 4, "procs": 1, "queue_depth": 32}));
}

#[test]
fn a_tuple_that_gives_no_sure_speed_is_a_failed_row() {
    let key = "('read', 'block', 'overlap', 4, 1, 32, 1048576)";
    for (text, cause) in [
        (format!("{key} = None"), "did not finish"),
        (format!("{key} = 12,5"), "damaged"),
        (format!("{key} = 1"), "cut off"),
        (key.replace("32, ", "") + " = 2.5", "no known sweep"),
        (key.replace("read", "mixed") + " = 2.5", "which direction"),
        (format!("args = Namespace(metric='submit_latency')\n{key} = 2.5"), "not a speed"),
    ] {
        let [row] = rows(text).try_into().unwrap();
        assert_failed(&row, cause);
    }
}

/// The threads and procs of a log without an `args` line, and how often an assumption is stated.
fn beside(others: &[(&str, &str)]) -> (u64, u64, usize) {
    let sandbox = Sandbox::new();
    sandbox.write("logs/read_block_overlap_t4_p1_d32_bs1M.txt", SPEED);
    sandbox.write("logs/read_block_overlap_t4_p1_d64_bs1M.txt", SPEED);
    others.iter().for_each(|(name, args)| sandbox.write(name, [args, SPEED].concat()));
    let ran = sandbox.run("report . --format json --where queue_depth=32").exits(0);
    let count = |axis: &str| ran.row()[axis].as_u64().unwrap();
    (count("threads"), count("procs"), ran.stderr.matches(ASSUMED).count())
}

#[test]
fn the_logs_in_the_same_folder_tell_what_t_and_p_mean() {
    let name = "logs/read_block_overlap_t8_p2_d4_bs1M.txt";
    assert_eq!(beside(&[(name, OLD_ARGS)]), (1, 4, 0));
    assert_eq!(beside(&[(name, NEW_ARGS)]), (4, 1, 0));
    assert_eq!(beside(&[("logs/read_400MB_block_overlap_t8_p2_d4_bs1M.txt", "")]), (1, 4, 0));
    assert_eq!(beside(&[("logs/read_gpu_block_overlap_t8_p2_d4_bs1M.txt", "")]), (4, 1, 0));
}

#[test]
fn where_none_tells_the_assumption_is_said_once() {
    let name = |folder, submit| format!("{folder}/read_{submit}_overlap_t8_p2_d4_bs1M.txt");
    assert_eq!(beside(&[]), (4, 1, 1));
    assert_eq!(beside(&[(&name("other", "block"), OLD_ARGS)]), (4, 1, 1));
    let both = [(&*name("logs", "block"), OLD_ARGS), (&*name("logs", "single"), NEW_ARGS)];
    assert_eq!(beside(&both), (4, 1, 1));
    assert_eq!(beside(&[("logs/read_block_overlap_ftd2_d4_bs1M_p8.txt", NEW_ARGS)]), (4, 1, 1));
}

#[test]
fn the_size_in_the_first_sweeps_writes_settles_its_reads() {
    let sandbox = Sandbox::new();
    sandbox.write("reads", "('read', 'block', 'overlap', 8, 1, 32, 262144) = 3.5\n");
    assert_eq!(sandbox.run("report reads --format json").says(ASSUMED).row()["threads"], 8);
    sandbox.write("writes", "('write', '400MB', 'block', 'overlap', 8, 1, 32, 262144) = 2.5\n");
    let ran = sandbox.run("report reads writes --format json");
    assert_eq!((field(&ran.rows(), "procs"), ran.stderr.contains(ASSUMED)), (json!([8, 8]), false));
}

#[test]
fn the_tuples_that_we_print_keep_the_order_of_the_name() {
    let sandbox = Sandbox::new();
    sandbox.write("read_t8_p2_d4.txt", [OLD_ARGS, SPEED].concat());
    sandbox.write("read_t4_p1_d4.txt", SPEED);
    let ran = sandbox.run("report . --metric read_speed --format deepspeed");
    assert_eq!(ran.stdout, "('read', 4, 1, 4) = 2.0\n('read', 8, 2, 4) = 2.0\n");
}

#[test]
fn validation_and_fresh_files_are_kept_and_compare_names_them() {
    let sandbox = Sandbox::new();
    let with = |flags: &str| DEEPSPEED.replace("loops=1", &format!("loops=1, {flags}"));
    sandbox.write("old/log", with("validate=False, different_file_each_iteration=False"));
    let slower =
        with("validate=True, different_file_each_iteration=True, include_warmup_time=True");
    sandbox.write("new/log", slower.replace("6.25 GB", "1.0 GB"));
    let plain = json!({"verify": null, "fresh_file": null, "warnings": []});
    assert_has(&sandbox.run("report old --format json").row(), plain);
    let row = sandbox.run("report new --format json").says("includes validation").row();
    assert_has(&row, json!({"verify": 1, "fresh_file": 1}));
    assert_eq!(warnings(&row), ["includes-validation"]);
    let compared = sandbox.run("compare old new --format json").json();
    let differences = compared["differences"].as_array().unwrap();
    assert_eq!(field(differences, "what"), json!(["fresh_file", "verify", "labels"]));
}

#[test]
fn latency_is_per_timed_loop() {
    for flags in ["loops=5, warmup_loops=1", "loops=4, warmup_loops=1, include_warmup_time=True"] {
        let row = &rows(DEEPSPEED.replace("loops=1", flags))[0];
        assert_has(row, json!({"passes": 5, "read_e2e_latency": 0.025}));
    }
}

#[test]
fn a_report_of_another_metric_beside_the_logs_is_never_taken_for_speeds() {
    let sandbox = Sandbox::new();
    sandbox.write(&format!("logs/{NAME}"), OURS);
    sandbox.run("report logs --metric read_iops --format deepspeed -o logs/iops.out").exits(0);
    let ran = sandbox.run("report logs --format json").says("only from a file that you name");
    assert_eq!(ran.row()["read_speed"], 3.125);
    sandbox
        .run("report logs/iops.out")
        .exits(1)
        .says("too large for a speed")
        .says("read as speeds");
}
