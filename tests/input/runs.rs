//! Several runs in one file.

use serde_json::json;

use crate::samples::*;

fn interleaved(left: &str, right: &str) -> String {
    left.lines().zip(right.lines()).flat_map(|(left, right)| [left, "\n", right, "\n"]).collect()
}

fn another(text: &str) -> String {
    let deeper = text.replace("depth=32", "depth=64").replace("depth = 32", "depth = 64");
    deeper.replace("= 6.25 G", "= 1.5 G").replace("= 3.125 G", "= 1.5 G")
}

#[test]
fn appended_runs_are_numbered_and_a_crash_takes_no_later_figure() {
    let rows = rows([DEEPSPEED, CRASHED, &DEEPSPEED.replace("6.25", "5.5")].concat());
    assert_eq!(field(&rows, "read_speed"), json!([6.25, 5.5, null]));
    assert_eq!(field(&rows, "round"), json!([1, 2, 1]));
    assert_failed(&rows[2], "No space left");
}

#[test]
fn the_logs_of_all_tools_may_be_joined() {
    let mut rows = rows([OURS, DEEPSPEED, FIO, &OURS.replace("T09:30", "T09:31")].concat());
    rows.sort_by_key(|row| row["tool"].to_string());
    assert_eq!(field(&rows, "tool"), json!(["aiobench", "aiobench", "deepspeed", "fio"]));
    assert_eq!(field(&rows, "read_speed"), json!([3.125, 3.125, 6.25, 2.0]));
}

#[test]
fn interleaved_hosts_keep_their_own_figures() {
    for (text, speed) in [(OURS, 3.125), (DEEPSPEED, 6.25)] {
        let both = interleaved(&prefixed("node9: ", text), &prefixed("node10: ", &another(text)));
        let rows = rows(both + "node11: ImportError: no torch\nnode12: hello\n");
        assert_eq!(field(&rows, "queue_depth"), json!([32, 64, null]));
        assert_eq!(field(&rows, "read_speed"), json!([speed, 1.5, null]));
        assert_eq!(rows[1]["labels"]["source"], "node10");
        assert_failed(&rows[2], "no torch");
    }
}

#[test]
fn interleaved_runs_without_prefixes_give_no_figure() {
    for text in [OURS, DEEPSPEED] {
        let rows = rows(interleaved(text, &another(text)));
        assert!(!rows.is_empty());
        rows.iter().for_each(|row| assert_failed(row, "several runs are mixed"));
    }
}

#[test]
fn one_old_run_may_read_and_then_write() {
    let args = "args = Namespace(io_parallel=2, read_file='a', write_file='b', write_size='1G')";
    let rows = rows(format!("{args}\nE2E Read Speed = 2 GB/sec\nE2E Write Speed = 1 GB/sec\n"));
    assert_has(&rows[0], json!({"read_speed": 2.0, "threads": 2, "size": null}));
    assert_has(&rows[1], json!({"write_speed": 1.0, "threads": 2, "size": 1 << 30}));
}
