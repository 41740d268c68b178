//! Which files are read, and what rows they give.

use std::fs::File;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::scene::{FIXTURES, Scene, assert_has, field, our_text, stem};

/// The fixture is a log as the first release wrote it. Never change it.
#[test]
fn format_1_stays_readable() {
    let rows = Scene::new().rows(&[&format!("{FIXTURES}/format-1")]);
    let expected = json!({
        "op": "read", "submit": "block", "mode": "overlap", "threads": 4, "procs": 1,
        "queue_depth": 32, "block_size": 1048576, "engine": "uring", "pages": "huge",
        "pattern": "seq", "read_speed": 3.125, "write_speed": null, "read_iops": 3200.0,
        "read_latency_p99": 21000.5, "write_latency_p99": null, "size": 419430400,
        "host": "node1", "round": 1, "effective_depth": 32, "bytes": 2516582400u64,
        "seconds": 0.75, "cpu_seconds": 0.09, "labels": {"rack": "b7"},
        "features": ["registered_files", "single_issuer"],
        "fallbacks": [{"code": "unregistered_buffers", "message": "ulimit -l is 64 KiB"}],
        "error": null, "warnings": [],
    });
    assert_has(&rows[0], expected);
    assert_has(&rows[0]["dirs"][0], json!({"path": "/mnt/a", "read_speed": 1.953125}));
    assert_has(&rows[0]["dirs"][1], json!({"path": "/mnt/b", "device": null}));
}

#[test]
fn the_args_line_settles_threads_and_procs() {
    let rows = Scene::new().rows(&["--log_dir", &format!("{FIXTURES}/deepspeed")]);
    assert_eq!(field(&rows, "threads"), json!([4, 1, 2]));
    assert_eq!(field(&rows, "procs"), json!([2, 1, 8]));
    assert_eq!(field(&rows, "warnings"), json!([[], [], []]));
    assert_has(&rows[0], json!({"read_speed": 6.25, "engine": "libaio", "size": 419430400}));
    assert_has(&rows[1], json!({"error": "OSError: [Errno 28] No space left on device"}));
}

#[test]
fn rows_sort_by_number_and_the_other_operation_is_left_out() {
    let scene = Scene::new();
    for name in ["t16_p1_d8_bs1M", "t2_p1_d8_bs1M", "t2_p1_d8_bs128K"] {
        scene.deepspeed(&format!("read_block_overlap_{name}.txt"), &name.len().to_string());
    }
    scene.deepspeed("write_block_overlap_t1_p1_d8_bs1M.txt", "1.5");
    let ran = scene.report(&[".", "--metric", "read_speed"]);
    assert_eq!(ran.table(), ["2 128K 15.00 best", "2 1M 13.00", "16 1M 14.00"]);
    ran.ends(0, "t in a name is assumed");
    assert_eq!(ran.err.lines().count(), 1);
    assert_eq!(scene.report(&["."]).table()[3], "write 1 1M 1.50 best");
}

#[test]
fn contents_win_over_the_name_with_a_warning() {
    let scene = Scene::new();
    scene.write(stem(2) + ".txt", our_text(8, 1.0, ""));
    assert_eq!(scene.rows(&["."])[0]["threads"], 8);
    scene.report(&["."]).ends(0, "threads is 8, not 2 [name-mismatch]");
}

#[test]
fn a_bad_log_is_failed_and_hides_no_other() {
    let whole = our_text(1, 9.0, "");
    for (text, cause) in [
        (whole.replace("end = complete\n", ""), "cut off"),
        (whole.replace("format = 1", "format = 2"), "upgrade"),
        (whole.replace("9 GiB/s", "9 MB/s"), "damaged line"),
        (our_text(1, 9.0, "error = short read"), "short read"),
        ("E2E Read Speed = 9.1".to_owned(), "cut off"),
        ("E2E Read Speed = 9.1 MB/sec\n".to_owned(), "not in GB/sec"),
        ("E2E Read Speed = nan GB/sec\n".to_owned(), "nan"),
        (String::new(), "empty"),
    ] {
        let scene = Scene::new();
        scene.write(stem(1) + ".txt", text);
        scene.ours(2, 1, 1.5, "");
        let ran = scene.report(&["."]);
        let [bad, good] = ran.table().try_into().unwrap();
        assert!(bad.ends_with(" failed") && good.ends_with(" 1.50 best"), "{cause}: {}", ran.out);
        ran.ends(0, cause);
        assert_eq!(field(&scene.rows(&["."]), "read_speed"), json!([null, 1.5]));
    }
}

#[test]
fn when_every_log_failed_the_causes_are_counted_and_none_is_best() {
    let scene = Scene::new();
    for (threads, cause) in [(1, "disk full"), (2, "disk full"), (4, "I/O error")] {
        scene.ours(threads, 1, 1.0, &format!("error = {cause}"));
    }
    let ran = scene.report(&["."]);
    ran.ends(1, "failed: disk full (2 logs");
    ran.ends(1, "failed: I/O error (1 log");
    assert!(!ran.out.contains("best"));
}

#[test]
fn two_logs_with_one_key_are_both_kept_and_told_apart() {
    let scene = Scene::new();
    scene.deepspeed(&format!("new/{}.txt", stem(1)), "2.0");
    scene.deepspeed(&format!("old/{}.txt", stem(1)), "1.0");
    assert_eq!(scene.report(&["."]).table(), ["new 2.00 best", "old 1.00"]);
}

#[test]
fn a_log_reached_twice_counts_once() {
    let scene = Scene::new();
    scene.deepspeed(&format!("logs/{}.txt", stem(1)), "2.0");
    symlink("logs", scene.path("latest")).unwrap();
    symlink("..", scene.path("logs/loop")).unwrap();
    assert_eq!(scene.rows(&[".", "logs"]).len(), 1);
}

#[test]
fn strays_are_skipped_with_a_warning_and_bookkeeping_in_silence() {
    let scene = Scene::new();
    scene.ours(1, 1, 1.0, "");
    scene.write(format!(".aiobench/{}.txt", stem(2)), our_text(2, 1.0, ""));
    scene.write("notes.txt", b"\xff\xfe not a log");
    File::create(scene.path("tensor.pt")).unwrap().set_len(1 << 30).unwrap();
    assert_eq!(scene.rows(&["."]).len(), 1);
    let ran = scene.report(&["."]);
    ran.ends(0, "notes.txt\": it holds no result");
    ran.ends(0, "tensor.pt\": it holds more than 64M");
}

#[test]
fn without_a_path_the_newest_run_that_holds_logs_is_read() {
    let scene = Scene::new();
    scene.report(&[]).ends(1, "run `aiobench sweep` first");
    for (day, speed) in [(2, "2.0"), (1, "1.0")] {
        let run = format!("aiobench-logs/2026-01-0{day}T00-00-00.000Z");
        scene.deepspeed(&format!("{run}/{}.txt", stem(1)), speed);
    }
    scene.write("aiobench-logs/2026-01-03T00-00-00.000Z/.aiobench/draft", our_text(1, 3.0, ""));
    assert_eq!(field(&scene.rows(&[]), "read_speed"), json!([2.0]));
}

#[test]
fn mistakes_name_their_fix() {
    let scene = Scene::new();
    scene.report(&["missing"]).ends(2, "fix: name a log");
    scene.report(&[".", "--metric", "sped"]).ends(2, "read_speed and write_speed");
    scene.report(&["."]).ends(1, "found no logs");
    scene.ours(1, 1, 1.0, "");
    scene.report(&[".", "--metric", "write_speed"]).ends(1, "leave out --metric");
}
