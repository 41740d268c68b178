//! Which figures may win, and how a point's repeats make one.

use serde_json::json;

use crate::scene::{Scene, field, our_text, stem};

#[test]
fn a_figure_that_is_not_a_drives_never_wins() {
    for code in
        "not-device over-link buffered-io maybe-buffered paused remote-cache loop-cache".split(' ')
    {
        let scene = Scene::new();
        scene.ours(1, 1, 20.0, &format!("warning = {code}: why"));
        let alone = scene.report(&["."]);
        assert!(alone.out.starts_with("These ") && !alone.out.contains("best"), "{}", alone.out);
        scene.ours(2, 1, 2.0, "");
        let ran = scene.report(&["."]);
        ran.prints("best read_speed: 2.00 GiB/s at threads=2");
        ran.prints("this leaves out 1 point in which ");
        assert_eq!(field(&scene.rows(&[".", "--top", "1"]), "threads"), json!([2]), "{code}");
        assert_eq!(scene.rows(&["."]).len(), 2);
    }
}

#[test]
fn a_disturbed_repeat_does_not_pull_its_point_down() {
    let scene = Scene::new();
    scene.ours(1, 1, 0.5, "warning = paused: why");
    scene.ours(1, 2, 1.0, "warning = foreign-io: why");
    scene.ours(1, 3, 3.0, "");
    scene.ours(2, 1, 2.0, "warning = foreign-io: why");
    let ran = scene.report(&["."]);
    ran.prints("best read_speed: 3.00 GiB/s at threads=1");
    ran.prints("1 other point shared the drive with other I/O");
}

#[test]
fn latency_is_ranked_per_pass_and_deepspeeds_lines_keep_their_sum() {
    let scene = Scene::new();
    let latencies = |passes, sum| {
        format!("passes = {passes}\nread_e2e_latency = {sum} s\nread_task_latency = {sum} s")
    };
    scene.ours(1, 1, 1.0, &latencies(1, 0.39));
    scene.ours(2, 1, 2.7, &latencies(3, 0.45));
    for metric in ["read_e2e_latency", "read_task_latency"] {
        let report = |format| scene.report(&[".", "--metric", metric, "--format", format]);
        report("table").prints(&format!("best {metric}: 0.150 s at threads=2"));
        assert_eq!(field(&scene.rows(&["."]), metric), json!([0.39, 0.15]));
        report("deepspeed").prints("2, 1, 32, 1048576, 'r1') = 0.45\n");
    }
    // Four workers take longer for a pass, but move four tensors in it.
    scene.ours(4, 1, 5.2, &format!("procs = 4\n{}", latencies(1, 0.3)));
    let ran = scene.report(&[".", "--metric", "read_e2e_latency"]);
    ran.prints("best read_e2e_latency: 0.300 s at threads=4");
    ran.prints("the least time per byte");
    assert_eq!(scene.rows(&[".", "--metric", "e2e_latency", "--top", "1"])[0]["procs"], 4);
}

#[test]
fn the_longest_latency_of_repeats_is_the_longest_of_all() {
    let scene = Scene::new();
    for (round, longest) in [(1, 2105), (2, 1419), (3, 1661)] {
        let more = format!("read_latency_max = {longest} us\nread_latency_p99 = {longest} us");
        scene.ours(1, round, 1.0, &more);
    }
    let row = &scene.rows(&[".", "--repeats", "summarise"])[0];
    assert_eq!([&row["read_latency_max"], &row["read_latency_p99"]], [2105.0, 1661.0]);
    scene.report(&[".", "--metric", "read_latency_max"]).prints("the largest of 3 repeats");
}

#[test]
fn merged_requests_never_win_by_iops_and_show_the_size_that_the_drive_got() {
    let scene = Scene::new();
    let log = |pattern, iops, got| {
        let more = format!(
            "block_size = 4K\npattern = {pattern}\nread_iops = {iops} 1/s\n\
             drive.1.request_size = 4096\ndrive.2.request_size = {got}"
        );
        scene.write(format!("{pattern}.log"), our_text(1, f64::from(iops) / 262_144.0, &more));
    };
    log("seq", 385_607, 146_432);
    let alone = scene.report(&[".", "--metric", "read_iops"]);
    alone.prints("read_iops is not ranked, since the kernel merged");
    log("random", 121_002, 4_100);
    let ran = scene.report(&[".", "--metric", "read_iops"]);
    ran.prints("best read_iops: 121002 ");
    ran.prints("385607 (merged to 143K)");
    for how in ["--pivot=pattern,block_size", "--format=prometheus", "--format=pkb"] {
        let out = scene.report(&[".", "--metric", "read_iops", how]).out;
        assert!(out.lines().any(|line| line.contains("seq") && line.contains("merged")), "{out}");
    }
    let top = scene.rows(&[".", "--metric", "read_iops", "--top", "1"]);
    assert_eq!(field(&top, "drive_request_size"), json!([4100]));
    scene.report(&["."]).prints("best read_speed: 1.47 GiB/s");
}

#[test]
fn top_goes_by_a_points_median_and_not_by_its_luckiest_repeat() {
    let scene = Scene::new();
    for (round, (lucky, steady)) in (1..).zip([(9.0, 3.1), (1.0, 3.0), (1.1, 2.9)]) {
        scene.ours(1, round, lucky, "");
        scene.ours(2, round, steady, "");
    }
    let top =
        |more: &[&str]| field(&scene.rows(&[&[".", "--top", "1"], more].concat()), "read_speed");
    assert_eq!([top(&[]), top(&["--sort", "speed"])], [json!([3.0]), json!([3.0])]);
    assert_eq!(top(&["--repeats", "list"]), json!([9.0]));
    scene.report(&[".", "--top", "1", "--format", "deepspeed"]).prints(") = 3.0\n");
}

#[test]
fn tables_and_the_best_point_show_the_depth_that_ran() {
    let scene = Scene::new();
    scene.ours(1, 1, 1.0, "effective_depth = 32");
    scene.ours(8, 1, 2.0, "effective_depth = 7");
    let ran = scene.report(&["."]);
    assert_eq!(ran.table(), ["1 32 1.00", "8 7 of 32 2.00 best"]);
    ran.prints("at threads=8, queue_depth=7 of 32");
    scene.report(&[".", "--pivot", "threads,queue_depth"]).prints("best queue_depth=7");
    scene.report(&[&format!("{}_r1.txt", stem(8))]).prints("queue_depth=7 of 32, block_size");
    let nodes = scene.report(&[".", "--nodes", "summarise"]);
    assert!(nodes.table()[1].starts_with("read 8 7 of 32 "), "{}", nodes.out);
    nodes.prints("threads=8, queue_depth=7 of 32");
}

#[test]
fn two_drives_at_one_path_get_a_column() {
    let scene = Scene::new();
    scene.ours(1, 1, 1.0, "dir.1.path = /nvme\ndir.1.device = nvme0n1");
    scene.ours(2, 1, 2.0, "dir.1.path = /nvme\ndir.1.device = sda");
    assert_eq!(scene.report(&["."]).table(), ["1 nvme0n1 1.00", "2 sda 2.00 best"]);
}

#[test]
fn a_run_dated_in_the_future_is_never_the_newest() {
    let scene = Scene::new();
    for (year, speed) in [(2025, 1.0), (2026, 2.0), (2199, 9.0)] {
        let text = our_text(1, speed, &format!("started = {year}-01-01T00:00:00Z"));
        scene.write(format!("aiobench-logs/{year}-01-01T00-00-00.000Z/{}.txt", stem(1)), text);
    }
    assert_eq!(field(&scene.rows(&[]), "read_speed"), json!([2.0]));
    scene.report(&["aiobench-logs", "--format", "prometheus"]).prints("} 2147483648\n");
}
