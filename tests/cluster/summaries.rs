//! The total, the median and the outliers, from logs with known figures.

use serde_json::json;

use crate::common::Sandbox;

/// Each node moves its speed for a second, of a span that `span` gives.
fn job(sandbox: &Sandbox, speeds: &[f64], span: impl Fn(usize) -> f64) {
    for (rank, speed) in speeds.iter().enumerate() {
        let engine = if rank == 1 { "libaio" } else { "uring" };
        let figures = if *speed > 0.0 {
            format!("bytes = {}\nread_speed = {speed} GiB/s", (speed * 1024f64.powi(3)) as u64)
        } else {
            "error = no".into()
        };
        let log = format!(
            "aiobench_log_format = 1\nhost = node{rank}\ncluster.run = r\ncluster.rank = {rank}\n\
             cluster.ranks = {}\ncluster.point = 0\ncluster.span_seconds = {}\n\
             engine_used = {engine}\n{figures}\nop = read\nend = complete\n",
            speeds.len(),
            span(rank)
        );
        sandbox.write(&format!("job/rank-{rank}/read_block_overlap_t1_p1_d8_bs1M.txt"), log);
    }
}

#[test]
fn the_total_is_no_sum_of_speeds_and_a_copied_log_counts_once() {
    let sandbox = Sandbox::new();
    job(&sandbox, &[4.0, 4.0, 1.0, 3.5, 0.0], |rank| if rank == 2 { 2.0 } else { 1.0 });
    sandbox.shell("cp -r job/rank-0 job/copy");
    let points = sandbox.run("report job --format json").json()["cluster"].take();
    let expected = json!({
        "total_speed": 6.25,
        "median_speed": 3.75,
        "slowest_node": "node2",
        "nodes": 4,
        "expected_nodes": 5,
        "outliers": [{"node": "node2", "speed": 1.0}],
        "failed_nodes": ["node4"],
    });
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(&points[0][key], value, "{points}"));
    assert_eq!(sandbox.run("report job --nodes summarise --format csv").stdout.lines().count(), 2);
    assert!(sandbox.run("report job --nodes list").stdout.contains("libaio"));
}

fn warn(sandbox: &Sandbox, ranks: &str, code: &str) {
    sandbox
        .shell(&format!("sed -i 's/^op = /warning = {code}: x\\n&/' job/rank-{ranks}/*"))
        .exits(0);
}

#[test]
fn a_figure_that_is_no_drives_is_named_and_moves_no_total_median_or_outlier() {
    for (code, speed) in
        [("not-device", 40.0), ("over-link", 40.0), ("remote-cache", 40.0), ("paused", 0.5)]
    {
        let sandbox = Sandbox::new();
        job(&sandbox, &[4.0, 3.5, speed, speed, speed], |_| 1.0);
        warn(&sandbox, "[234]", code);
        let point = sandbox.run("report job --format json").json()["cluster"][0].take();
        let keys = ["total_speed", "median_speed", "nodes", "outliers", "left_out_nodes"];
        assert_eq!(
            json!(keys.map(|key| &point[key])),
            json!([7.5, 3.75, 2, [], ["node2", "node3", "node4"]]),
            "{code}"
        );
        let table = sandbox.run("report job").stdout;
        assert!(
            table.contains("best total read_speed: 7.50")
                && table.contains("node3: left out of 1 of 1 point, since "),
            "{table}"
        );
    }
}

#[test]
fn flawed_nodes_leave_the_figures_of_the_others_as_they_were() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..10 {
        let (sandbox, sound) = (Sandbox::new(), random.usize(2..8));
        let speeds: Vec<_> = (0..10).map(|_| f64::from(random.u32(1..40))).collect();
        job(&sandbox, &speeds, |_| 1.0);
        warn(&sandbox, &format!("[{sound}-9]"), "not-device");
        let figures = || {
            let point = sandbox.run("report job --format json").json()["cluster"][0].take();
            ["total_speed", "median_speed", "slowest_node", "outliers"]
                .map(|key| point[key].clone())
        };
        let with_them = figures();
        sandbox.shell(&format!("rm -r job/rank-[{sound}-9]")).exits(0);
        assert_eq!(with_them, figures());
        assert_eq!(with_them[0], speeds[..sound].iter().sum::<f64>());
    }
}

#[test]
fn without_a_figure_of_a_drive_nothing_is_best() {
    let table = |code| {
        let sandbox = Sandbox::new();
        job(&sandbox, &[4.0, 3.5], |_| 1.0);
        warn(&sandbox, "*", code);
        sandbox.run("report job").stdout
    };
    let (memory, remote) = (table("not-device"), table("remote-cache"));
    assert!(!memory.contains("best") && !memory.contains("7.50"), "{memory}");
    assert!(memory.contains("0/2") && !memory.contains("failed"), "{memory}");
    assert!(!remote.contains("best") && remote.contains("through a cache: 7.50"), "{remote}");
}

#[test]
fn a_slow_node_that_shared_its_drive_is_named_with_that_cause() {
    let sandbox = Sandbox::new();
    job(&sandbox, &[4.0, 4.0, 1.0], |_| 1.0);
    warn(&sandbox, "2", "foreign-io");
    let table = sandbox.run("report job").stdout;
    assert!(table.contains("25% of the median node's speed; in 1 it shared its drive"), "{table}");
}

#[test]
fn a_run_that_is_dated_in_the_future_does_not_hide_a_slow_node() {
    let sandbox = Sandbox::new();
    for (host, year) in itertools::iproduct!(0..17, [2020, 2021, 2999]) {
        let speed = if (host, year) == (5, 2021) { 1 } else { 4 };
        let log = format!(
            "aiobench_log_format = 1\nstarted = {year}-01-01T00:00:00Z\nhost = n{host}\n\
             op = read\nread_speed = {speed} GiB/s\nend = complete\n"
        );
        sandbox.write(&format!("all/n{host}-{year}/read_t1_d8_bs1M.txt"), log);
    }
    let point = sandbox.run("report all --format json").json()["cluster"][0].take();
    assert_eq!(point["outliers"], json!([{"node": "n5", "speed": 1.0}]), "{point}");
}

#[test]
fn a_thousand_nodes_fit_a_screen_and_the_slow_ones_are_named() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    let speeds: Vec<_> =
        (0..1000).map(|rank| if rank % 100 == 7 { 2.0 } else { 5.0 + random.f64() }).collect();
    job(&sandbox, &speeds, |_| 1.0);
    let table = sandbox.run("report job").exits(0).stdout;
    assert!(table.lines().count() < 24 && table.lines().all(|line| line.len() <= 100), "{table}");
    assert!(
        table.contains("10 slow nodes:") && table.contains("node907: an outlier in 1 of 1 point"),
        "{table}"
    );
}

#[test]
fn a_condition_on_any_figure_lists_the_nodes_and_is_never_ignored() {
    let sandbox = Sandbox::new();
    job(&sandbox, &[4.0, 1.0], |_| 1.0);
    sandbox.shell("sed -i 's/^op = read/read_iops = 9 1\\/s\\n&/' job/rank-1/*").exits(0);
    let table = sandbox.run("report job --where iops<10").exits(0).stdout;
    assert!(table.contains("node1") && !table.contains("node0") && !table.contains("total"));
    sandbox.run("report job --where iops<10 --nodes summarise").refuses("figure", "--nodes list");
    sandbox.run("report job --format pkb --nodes summarise").refuses("no place", "--nodes");
}

#[test]
fn prometheus_has_every_rank_of_a_host_once() {
    let sandbox = Sandbox::new();
    job(&sandbox, &[4.0, 4.0, 1.0], |_| 1.0);
    sandbox.shell("sed -i 's/^host = .*/host = one/' job/*/*").exits(0);
    let renumbered = "s/run = r/run = s/; s/rank = /rank = 1/";
    sandbox.shell(&format!("cp -r job next; sed -i '{renumbered}' next/*/*")).exits(0);
    let file = sandbox.run("report job next --format prometheus").exits(0).stdout;
    assert_eq!(file.lines().filter(|line| line.starts_with("aiobench_read_speed")).count(), 3);
}

#[test]
fn neither_earlier_nights_nor_a_hosts_other_drive_hide_a_slow_one() {
    for (key, name) in [("dir.1.path", "n5:a"), ("label.drive", "n5:drive=a")] {
        let sandbox = Sandbox::new();
        for (host, night, drive) in itertools::iproduct!(0..17, 1..=3, ["a", "b"]) {
            let speed = if (host, night, drive) == (5, 3, "a") { 1 } else { 4 };
            let log = format!(
                "aiobench_log_format = 1\nstarted = 2026-01-0{night}T00:00:00Z\nhost = n{host}\n\
                 {key} = {drive}\nop = read\nread_speed = {speed} GiB/s\nend = complete\n"
            );
            sandbox.write(&format!("all/n{host}-{night}{drive}/read_t1_d8_bs1M.txt"), log);
        }
        let point = sandbox.run("report all --format json").json()["cluster"][0].take();
        assert_eq!(point["outliers"], json!([{"node": name, "speed": 1.0}]), "{point}");
        assert!(sandbox.run("report all").stdout.contains("only each node's newest run"));
    }
}

#[test]
fn the_total_of_a_mixed_point_follows_the_bytes_of_each_direction() {
    let sandbox = Sandbox::new();
    for rank in 0..2 {
        let log = format!(
            "aiobench_log_format = 1\nhost = node{rank}\ncluster.run = r\ncluster.rank = {rank}\n\
             cluster.ranks = 2\ncluster.point = 0\ncluster.span_seconds = 1\nop = mixed\n\
             bytes = {}\nread_speed = 3 GiB/s\nwrite_speed = 1 GiB/s\nread_e2e_latency = 1 s\n\
             write_e2e_latency = 1 s\nend = complete\n",
            4u64 << 30
        );
        sandbox.write(&format!("job/rank-{rank}/mixed_block_overlap_t1_p1_d8_bs1M.txt"), log);
    }
    let points = &sandbox.run("report job --format json").exits(0).json()["cluster"];
    assert_eq!([0, 1].map(|way| points[way]["total_speed"].as_f64()), [Some(6.0), Some(2.0)]);
}
