//! `compare`. Its error rates are in its unit tests.

use crate::common::{Sandbox, works};
use crate::logs;

const GATED: &str = "compare old new --fail-below 0.9 --format json";

#[test]
fn a_drop_fails_the_gate_and_the_difference_behind_it_is_shown() {
    let sandbox = Sandbox::new();
    logs::sweep(
        &sandbox,
        "old",
        |_, _| 1.0,
        "kernel = 6.8\ndrive.1.firmware = 1.0\ndir.1.mount_options = rw",
    );
    logs::sweep(
        &sandbox,
        "new",
        |op, threads| if (op, threads) == ("write", 4) { 0.8 } else { 1.0 },
        "kernel = 6.8\ndrive.1.firmware = 2.0\ndir.1.mount_options = rw,sync\nengine_used = libaio",
    );
    logs::write(&sandbox, "old", ("read", 2, 2, "4K"), 1.0, "");
    let ran = sandbox.run(GATED).exits(3).says("6 figures fell below 0.9");
    let (rows, answer) = (ran.rows(), ran.json());
    let slower: Vec<_> = rows.iter().filter(|row| row["verdict"] == "slower").collect();
    assert!(
        rows.len() == 24
            && slower.len() == 6
            && slower.iter().all(|row| row["op"] == "write" && row["threads"] == 4)
    );
    let figure = |name: &str| slower[0][name].as_f64().unwrap();
    assert!(
        (figure("ratio") - 0.8).abs() < 1e-9
            && figure("ratio_low") < 0.8
            && (0.8..0.95).contains(&figure("ratio_high"))
    );
    let differences: Vec<_> = answer["differences"]
        .as_array()
        .unwrap()
        .iter()
        .map(|difference| difference["what"].as_str().unwrap())
        .collect();
    assert_eq!(
        (differences, &answer["only_old"][0]["block_size"]),
        (vec!["engine", "mount options", "firmware"], &4096.into())
    );
    let table = sandbox.run("compare old new").exits(0).stdout;
    assert!(
        table.contains("firmware: 1.0 -> 2.0") && table.contains("Only in the old run, 1 point"),
        "{table}"
    );
    sandbox.run("compare old new --fail-below 0.7").exits(0);
    sandbox.run("compare old new --fail-below 0.9 --metric read_speed").exits(0);
    assert_eq!(
        sandbox
            .run("compare new old --fail-below 0.9 --format csv")
            .exits(0)
            .stdout
            .matches(",faster,")
            .count(),
        6
    );
}

#[test]
fn a_drive_that_is_slower_everywhere_fails() {
    let sandbox = Sandbox::new();
    logs::sweep(&sandbox, "old", |_, _| 1.0, "");
    logs::sweep(&sandbox, "new", |_, _| 0.85, "");
    sandbox.run(GATED).exits(3).says("24 figures");
}

#[test]
fn a_failed_or_cached_figure_never_passes_and_an_unknown_noise_is_said() {
    let (sandbox, point) = (Sandbox::new(), ("read", 1, 8, "1M"));
    logs::write(&sandbox, "old", point, 1.0, "");
    for (more, verdict) in
        [("error = no space", "failed"), ("warning = not-device: tmpfs", "not-device")]
    {
        logs::write(&sandbox, "new", point, 9.0, more);
        assert_eq!(sandbox.run(GATED).exits(3).row()["verdict"], verdict);
    }
    for (run, speed) in [("old", 2), ("new", 1)] {
        sandbox.write(
            &format!("{run}/read_block_overlap_t1_p1_d8_bs1M.txt"),
            format!("E2E Read Speed = {speed}.0 GB/sec\n"),
        );
    }
    let row = sandbox.run(GATED).exits(3).row();
    assert!(row["verdict"] == "unsure" && row["ratio_low"].is_null());
}

#[test]
fn engines_and_hosts_within_a_run_are_kept_apart() {
    let sandbox = Sandbox::new();
    for (folder, speed, more) in
        [("a", 1.0, "engine_used = libaio"), ("b", 2.0, ""), ("c", 4.0, "host = node2")]
    {
        ["old", "new"].iter().for_each(|run| {
            logs::write(&sandbox, &format!("{run}/{folder}"), ("read", 1, 8, "1M"), speed, more)
        });
    }
    let rows = sandbox.run(GATED).exits(0).rows();
    assert!(rows.len() == 3 && rows.iter().all(|row| row["ratio"] == 1.0 && row["old_logs"] == 1));
}

#[test]
fn our_run_meets_fios() {
    need!(works("fio --version"), "fio");
    let sandbox = Sandbox::new();
    sandbox.run("run --size 4M --loops 3 --queue-depth 4 --log-dir new").exits(0);
    sandbox
        .shell(
            "fio --name=j --size=4M --bs=1M --iodepth=4 --ioengine=libaio --direct=1 --rw=read \
             --output-format=json --output=old",
        )
        .exits(0);
    let ran = sandbox.run("compare old new --format json").exits(0);
    assert!(ran.row()["ratio"].is_f64() && ran.json()["differences"][0]["old"] == "fio");
}

#[test]
fn runs_with_nothing_in_common_are_no_pass() {
    let sandbox = Sandbox::new();
    logs::write(&sandbox, "old", ("read", 1, 8, "1M"), 1.0, "");
    logs::write(&sandbox, "new", ("write", 1, 8, "1M"), 1.0, "");
    sandbox.run(GATED).exits(1).says("no point has a figure in both");
    sandbox.run("compare old missing").refuses("cannot read", "folder");
    sandbox.run("compare old new --fail-below 90").exits(2).says("0.9 or 90%");
}

#[test]
fn the_nightly_script_keeps_the_last_good_run_and_brings_logs_back_from_another_host() {
    let sandbox = Sandbox::new();
    sandbox.write("bin/ssh", "#!/bin/sh\necho Welcome; shift 4; exec \"$@\"\n");
    let night_with = |dir: &str, flags: &str| {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/nightly/measure.sh");
        sandbox.shell(&format!(
            "chmod +x bin/ssh; mkdir -p \"a 'b\"; PATH=$PWD/bin:$PATH FAIL_BELOW=0.001 bash \
             '{script}' out far \"{dir}\" --op read --size 1M --threads 1 --loops 2 {flags}"
        ))
    };
    let night_in = |dir: &str| night_with(dir, "-q");
    night_with("a 'b", "--dry-run").exits(0);
    assert_eq!(sandbox.shell("find out -name last-good").stdout, "");
    let night = || night_in("a 'b");
    night().exits(0).says("no earlier run");
    assert!(night().exits(0).stdout.contains("overall the ratio is"));
    sandbox
        .shell("sed -i -E 's/^(read_speed = [0-9.]+)/\\1e30/' out/far/*/.aiobench/last-good/read*")
        .exits(0);
    night().exits(3);
    night_in("./bin/../a 'b//").exits(3);
    sandbox.shell("mv out/far/* \"out/far/a 'b\"").exits(0);
    night().exits(3);
    night_in("missing").exits(2);
    assert_eq!(sandbox.shell("ls -A out/far/*missing").stdout, ".aiobench\n");
    // Each of the three bad nights measured twice.
    assert_eq!(sandbox.run("report out --format json --strict").exits(0).rows().len(), 8 * 9);
}

#[test]
fn a_table_of_repeats_says_how_they_were_averaged() {
    let sandbox = Sandbox::new();
    for (folder, speed) in [("old/a", 1.0), ("old/b", 4.0), ("new", 2.0)] {
        logs::write(&sandbox, folder, ("read", 1, 8, "1M"), speed, "");
    }
    let table = |old| sandbox.run(&format!("compare {old} new")).exits(0).stdout;
    assert!(
        table("old").starts_with("Figures are geometric means") && table("old").contains("1.00")
    );
    assert!(!table("old/a").contains("geometric"));
}

#[test]
fn verifying_and_a_time_are_differences_of_method_and_make_no_repeats() {
    let sandbox = Sandbox::new();
    sandbox.run("run --size 1M --loops 3 --log-dir a").exits(0);
    sandbox.run("run --size 1M --time 0.1s --verify --steady --warmup 0 --log-dir b").exits(0);
    let differences = sandbox.run("compare a b --format json").json()["differences"].take();
    let named = |what| differences.as_array().unwrap().iter().any(|one| one["what"] == what);
    assert!(
        ["verify", "time", "loops", "steady", "warmup"].into_iter().all(named),
        "{differences}"
    );
    sandbox.shell("cp b/*.txt a/read_block_overlap_t1_p1_d32_bs1M_r2.txt").exits(0);
    assert_eq!(sandbox.run("report a --repeats summarise --format json").rows().len(), 2);
}

#[test]
fn a_cached_figure_passes_no_gate_and_a_disturbed_one_is_no_baseline() {
    let gated = |old: (f64, &str), new: (f64, &str)| {
        let sandbox = Sandbox::new();
        for (run, (speed, code)) in [("old", old), ("new", new)] {
            let warning = format!("warning = {code}: why");
            logs::write(&sandbox, run, ("read", 1, 8, "1M"), speed, &warning);
        }
        let ran = sandbox.run(GATED);
        (ran.code.unwrap(), ran.row()["verdict"].as_str().unwrap().to_owned())
    };
    let clean = (1.0, "unstable");
    for code in ["not-device", "buffered-io", "maybe-buffered", "remote-cache", "loop-cache"] {
        assert_eq!(gated(clean, (10.0, code)), (3, "not-device".into()), "{code}");
    }
    for code in ["paused", "foreign-io"] {
        assert_eq!(gated((0.2, code), clean), (1, "disturbed".into()), "{code}");
    }
    assert_eq!(gated(clean, (0.2, "foreign-io")), (3, "disturbed".into()));
    assert_eq!(gated(clean, (1.0, "foreign-io")), (0, "disturbed".into()));
}

#[test]
fn a_paused_night_does_not_lower_the_baseline() {
    let (sandbox, point) = (Sandbox::new(), ("read", 1, 8, "1M"));
    logs::write(&sandbox, "old/a", point, 3.3, "");
    logs::write(&sandbox, "old/b", point, 0.6, "warning = paused: why");
    logs::write(&sandbox, "new", point, 2.0, "");
    let row = sandbox.run(GATED).exits(3).row();
    assert!(row["verdict"] == "slower" && (row["old_speed"].as_f64().unwrap() - 3.3).abs() < 1e-9);
}

#[test]
fn points_of_different_workloads_never_match() {
    let sandbox = Sandbox::new();
    logs::write(&sandbox, "old", ("read", 1, 8, "1M"), 2.0, "");
    logs::write(&sandbox, "new", ("read", 1, 8, "1M"), 1.0, "workload = swap");
    sandbox.run("compare old new").exits(1).says("no point has a figure in both runs");
    sandbox.run("compare new new").exits(0);
}

#[test]
fn half_the_speed_fails_however_wide_its_margin_and_a_wide_interval_is_never_same() {
    let (sandbox, point) = (Sandbox::new(), ("read", 1, 8, "1M"));
    logs::write(&sandbox, "old", point, 1.0, "");
    for (speed, margin, status, verdict) in
        [(0.48, 150, 3, "unsure"), (1.0, 150, 0, "unsure"), (1.0, 2, 0, "same")]
    {
        logs::write(&sandbox, "new", point, speed, &format!("read_margin = {margin} %"));
        assert_eq!(sandbox.run(GATED).exits(status).row()["verdict"], verdict);
    }
    let wide = "read_margin = 150 %\nwrite_margin = 150 %";
    logs::sweep(&sandbox, "old", |_, _| 1.0, wide);
    logs::sweep(&sandbox, "new", |_, _| 0.48, wide);
    sandbox.run(GATED).exits(3).says("24 figures");
    logs::sweep(&sandbox, "new", |_, _| 1.0, wide);
    logs::write(&sandbox, "new", point, 1.0, wide);
    sandbox.run(GATED).exits(3).says("1 figure fell");
}

#[test]
fn a_margin_between_turns_has_their_degrees_of_freedom() {
    let high = |more| {
        let sandbox = Sandbox::new();
        for run in ["old", "new"] {
            logs::write(&sandbox, run, ("read", 1, 8, "1M"), 1.0, more);
        }
        sandbox.run(GATED).exits(0).row()["ratio_high"].as_f64().unwrap().ln()
    };
    // With 12 from the other points: 0.2 / t(14) for each run, times the root of two, times t(28).
    assert!((high("read_margin = 20 %\npasses = 30\nturns = 3") - 0.2701).abs() < 1e-3);
}

#[test]
fn a_metric_in_which_lower_is_better_fails_when_it_rises() {
    let (sandbox, point) = (Sandbox::new(), ("read", 1, 8, "1M"));
    for (run, p99) in [("old", 1000), ("new", 2000)] {
        logs::write(&sandbox, run, point, 1.0, &format!("read_latency_p99 = {p99} us"));
    }
    sandbox.run(GATED).exits(0);
    let ran = sandbox.run(&format!("{GATED} --metric speed,latency_p99"));
    let [speed, p99] = ran.exits(3).says("(latency_p99) got worse").rows().try_into().unwrap();
    assert!(speed["fails_gate"] == 0 && speed["new_speed"] == speed["new_value"]);
    assert!(p99["metric"] == "read_latency_p99" && p99["new_speed"].is_null());
    assert!((p99["ratio"].as_f64().unwrap() - 2.0).abs() < 1e-9 && p99["fails_gate"] == 1);
    sandbox.run("compare new old --fail-below 0.9 --metric read_latency_p99").exits(0);
    sandbox.run(&format!("{GATED} --metric speed,cpu_per_gib")).exits(1).says("for cpu_per_gib");
    sandbox.run("compare old new --metric p99").exits(2).says("step_seconds");
}

#[test]
fn a_longer_step_fails_by_default() {
    let sandbox = Sandbox::new();
    for (run, seconds) in [("old", 10), ("new", 13)] {
        let more = format!("workload = swap\nstep_seconds = {seconds}");
        logs::write(&sandbox, run, ("read", 1, 8, "1M"), 1.0, &more);
    }
    let step = sandbox.run(GATED).exits(3).says("step_seconds").rows().remove(1);
    assert!(step["metric"] == "step_seconds" && step["verdict"] == "slower");
    assert!(sandbox.run("compare old new").exits(0).stdout.contains("13.000 s"));
    sandbox.run(&format!("{GATED} --metric speed")).exits(0);
}

#[test]
fn a_run_that_lacks_points_of_its_own_plan_fails_and_a_smaller_plan_does_not() {
    let (sandbox, point) = (Sandbox::new(), ("read", 1, 8, "1M"));
    let speed = 1.5 * 8f64.ln();
    logs::sweep(&sandbox, "old", |_, _| 1.0, "planned_logs = 24");
    logs::write(&sandbox, "new", point, speed, "planned_logs = 1");
    sandbox.run(GATED).exits(0);
    logs::write(&sandbox, "new", point, speed, "planned_logs = 1\nwarning = cut-short: why");
    sandbox.run(GATED).exits(3).says("1 point cut short (read_block_overlap_t1_p1_d8_bs1M.txt)");
    logs::write(&sandbox, "new", point, speed, "planned_logs = 24");
    sandbox.run(GATED).exits(3).says("lacks 23 of the 24 logs");
    assert!(sandbox.run("compare old new").exits(0).stdout.contains("is incomplete"));
    sandbox.run("compare old new/read_block_overlap_t1_p1_d8_bs1M.txt --fail-below 0.9").exits(0);
    // The logs of version 0.1 do not say, but their folder does.
    logs::write(&sandbox, "new", point, speed, "");
    let plan = "--op read\n--threads 1,2,4\n--rounds 2\n--cpus 0,1\n--label a=b,c\n";
    sandbox.write("new/.aiobench/plan-0", plan);
    sandbox.run(GATED).exits(3).says("lacks 5 of the 6 logs");
}

#[test]
fn a_clusters_gate_names_the_rank_and_host_that_failed_it() {
    let sandbox = Sandbox::new();
    for (run, rank) in itertools::iproduct!(["old", "new"], 0..4) {
        let more = format!(
            "host = node{}\ncluster.run = {run}\ncluster.rank = {rank}\ncluster.ranks = 4",
            rank / 2
        );
        let speed = if (run, rank) == ("new", 3) { 0.8 } else { 1.0 };
        logs::write(&sandbox, &format!("{run}/rank-{rank}"), ("read", 1, 8, "1M"), speed, &more);
    }
    let rows = sandbox.run(GATED).exits(3).says("cache: rank 3 on node1\n").rows();
    assert!(
        rows.len() == 4 && rows.iter().all(|row| (row["rank"] == 3) == (row["fails_gate"] == 1))
    );
    sandbox.shell("rm -r new/rank-3").exits(0);
    sandbox.run(GATED).exits(3).says("1 of 4 ranks left no log (rank 3)");
    sandbox.run("compare old/rank-0 new/rank-0 --fail-below 0.9").exits(0);
}

#[test]
fn earlier_runs_show_the_noise_whether_named_one_by_one_or_as_a_folder() {
    let sandbox = Sandbox::new();
    for (night, scale) in [1.0, 0.9, 1.1, 0.93, 1.08].into_iter().enumerate() {
        let label = format!("label.night = {night}");
        logs::sweep(&sandbox, &format!("old/{night}"), |_, _| scale, &label);
    }
    logs::sweep(&sandbox, "new", |_, _| 0.88, "label.night = 5");
    sandbox.run("compare old/0 new --fail-below 0.9").exits(3);
    let rows = sandbox.run(GATED).exits(0).rows();
    assert!(rows.iter().all(|row| row["old_runs"] == 5 && row["verdict"] == "unsure"));
    sandbox.run(&format!("{GATED} --confirming")).exits(3);
    let named = GATED.replace("old", "old/0 old/1 old/2 old/3 old/4");
    assert_eq!(sandbox.run(&named).exits(0).rows(), rows);
    logs::sweep(&sandbox, "new", |_, _| 0.75, "");
    sandbox.run(GATED).exits(3);
}
