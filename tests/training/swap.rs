//! `swap` really moves the bytes that it reports.

use std::fs::File;
use std::os::unix::fs::FileExt;

use rustix::process::Signal;
use serde_json::json;

use crate::common::cgroups::{THROTTLING, Throttle, can_throttle};
use crate::common::mounts::Mount;
use crate::common::running::{Running, eventually};
use crate::common::{MIB, Sandbox, after_the_verdict, codes, engines, run};
use crate::jobs::{answer, config, number};

/// Four tensors of 2^20 elements.
const SMALL: &str = "swap --params 4194304 --sub-group-size 1 --format json";

#[test]
fn the_kernel_counts_the_bytes_of_each_workload() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let patch = json!({"gradient_accumulation_steps": 2, "aio": {"intra_op_parallelism": 2},
        "zero_optimization": {"stage3_prefetch_bucket_size": 0,
            "offload_param": {"buffer_size": 2e6},
            "offload_optimizer": {"buffer_count": 8}}});
    sandbox.write("ds.json", config(patch));
    let cases = [
        ("", [64, 64, 64]),
        ("--ranks 2 --world-size 4 --threads 4 --pipeline both", [32, 32, 32]),
        ("--ds-config ds.json --pipeline read", [96, 72, 72]),
        ("--workload inference", [8, 0, 8]),
        ("--workload checkpoint", [56, 56, 0]),
    ];
    for ((flags, [read, written, filled]), engine) in
        cases.into_iter().zip(engines().into_iter().cycle())
    {
        let (ran, counted_read, counted_written) =
            sandbox.run_counted(&format!("{SMALL} --steps 2 --engine {engine} {flags}"));
        let step = &ran.exits(0).json()["step"];
        assert_eq!(
            (&step["read_bytes"], &step["write_bytes"]),
            (&(read * MIB).into(), &(written * MIB).into()),
            "{flags}"
        );
        for (counted, expected) in
            [(counted_read, 2 * read), (counted_written, 2 * written + filled)]
        {
            assert!((expected..expected + 6).contains(&(counted / MIB)), "{flags}: {counted}");
        }
        let phases = step["phases"].as_array().unwrap();
        assert_eq!(
            phases.iter().map(|phase| phase["bytes"].as_u64().unwrap()).sum::<u64>(),
            (read + written) * MIB
        );
        assert!(
            step["estimate"] == false
                && phases.iter().all(|phase| number(&phase["io_seconds"]) > 0.0)
        );
        assert_eq!(sandbox.list("."), ["ds.json", "io"]);
    }
}

#[test]
fn on_a_known_drive_the_step_and_its_estimate_take_the_known_time_and_pipelining_hides_compute() {
    need!(can_throttle(), THROTTLING);
    let sandbox = Sandbox::ignoring_other_io();
    let mount = Mount::on_loop(&sandbox, "200M", 512, "mkfs.ext4 -q -b 4096 -O ^has_journal", "rw");
    let throttle = Throttle::on(&mount);
    ["read", "write"].into_iter().for_each(|op| throttle.set(op, Some(64 * MIB)));
    let swap = |flags: &str| {
        let flags =
            format!("swap m --params 8388608 --block-size 256K --steps 1 --format json {flags}");
        run(throttle.command(&sandbox, &flags)).exits(0).json()
    };
    // 128 MiB each way. The throttle gives each phase up to a tenth of a second for free.
    let (full, sampled) = (swap(""), swap("--sample 192M"));
    assert!(
        [&full, &sampled]
            .iter()
            .all(|result| (3.4..4.6).contains(&number(&result["step"]["seconds"]))),
        "{full} {sampled}"
    );
    assert!(sampled["step"]["estimate"] == true && sampled["step"]["read_bytes"] == 128 * MIB);
    let per_day = 134.217_728e-6 * 86_400.0 / number(&full["step"]["seconds"]);
    assert!((number(&full["step"]["tb_written_per_day"]) - per_day).abs() < 1e-9);
    let seconds = |pipeline| {
        number(
            &swap(&format!("--sub-group-size 2M --compute-time 0.5s --pipeline {pipeline}"))["step"]
                ["seconds"],
        )
    };
    assert!(seconds("none") > seconds("both") + 1.0);
}

#[test]
fn a_model_too_big_for_the_disk_is_sampled_and_says_so() {
    let sandbox = Sandbox::ignoring_other_io();
    let text =
        sandbox.run("swap --params 40T --ranks 2 --steps 1 --max-write 200M").exits(3).stdout;
    assert!(
        text.contains("an estimate")
            && text.contains("will not run")
            && text.contains("582.1 TiB read"),
        "{text}"
    );
}

#[test]
fn a_fault_gives_no_figure_and_a_stop_gives_those_of_the_steps_that_were_done() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let endless = format!("{SMALL} --workload inference --steps 10000000 --quiet");
    let start = || {
        let running = Running::start(sandbox.command(&endless));
        eventually("two steps", || (running.bytes_read() > 24 * MIB).then_some(()));
        running
    };
    let running = start();
    running.empty_its_file();
    let failed = running.finish().exits(1).says("the file ends early").json();
    assert!(failed["step"]["seconds"].is_null() && failed["rows"][0]["read_speed"].is_null());

    let running = start();
    running.signal(Signal::TERM);
    let timed_out = sandbox.run(&format!("{endless} --timeout 3s")).exits(1);
    for stopped in [running.finish().exits(143), timed_out] {
        let result = stopped.says("of 10000000 steps").json();
        let (step, row) = (&result["step"], &result["rows"][0]);
        assert!(number(&step["seconds"]) > 0.0 && step["steps"] == row["passes"], "{result}");
        let whole_steps = number(&step["steps"]) * 8.0 * MIB as f64;
        assert!((0.0..=8.0 * MIB as f64).contains(&(number(&row["bytes"]) - whole_steps)));
        assert!(codes(&result["warnings"]).contains(&"cut-short"), "{result}");
    }
}

#[test]
fn its_log_has_what_was_counted_in_each_folder_and_report_and_compare_read_it() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.shell("mkdir a b");
    let swap = |flags: &str| {
        let job = "a b --ranks 3 --world-size 4 --steps 2 --engine auto";
        sandbox.run(&format!("{SMALL} {job} {flags}")).exits(0).json()
    };
    let (result, _) = (swap("--log-dir old --label rack=7"), swap("--log-dir new --verify"));
    let row = sandbox.run("report old --format json").exits(0).row();
    assert_eq!((&row, &row["labels"]["rack"]), (&result["rows"][0], &"7".into()));
    assert_eq!((&row["step_seconds"], &row["passes"]), (&result["step"]["seconds"], &2.into()));
    assert!(number(&row["write_latency_p99"]) > 0.0 && number(&row["cpu_seconds"]) > 0.0, "{row}");
    let is_registered = row["features"].as_array().unwrap().contains(&"registered-buffers".into());
    assert!(is_registered || !row["fallbacks"].as_array().unwrap().is_empty(), "{row}");
    // Two of the three ranks are in the first folder, and each moves 16M each way in a step.
    let log = sandbox.read(&format!("old/{}", sandbox.list("old")[1]));
    for (key, mib) in [("dir.1.read_bytes", 64), ("dir.2.write_bytes", 32), ("bytes", 192)] {
        assert!(log.contains(&format!("\n{key} = {}\n", mib * MIB)), "{key} in {log}");
    }
    let compared = sandbox.run("compare old new --format json").exits(0).rows();
    assert_eq!(compared[2]["metric"], "step_seconds");
    assert!(compared.len() == 3 && compared.iter().all(|row| number(&row["ratio"]) > 0.0));
    // A tensor pass with the same settings is another workload.
    let settings = "--op mixed --procs 2 --queue-depth 8 --pages normal --size 1M --loops 1";
    sandbox.run(&format!("run a b {settings} --log-dir passes")).exits(0);
    assert_eq!(sandbox.list("passes"), sandbox.list("old"));
    sandbox.run("compare old passes").exits(1).says("no point has a figure in both");
}

#[test]
fn max_write_counts_the_filling_of_every_ranks_file() {
    let sandbox = Sandbox::ignoring_other_io();
    let swap = |cap| format!("swap --params 7B --ranks 16 --sample 16M --max-write {cap}M");
    sandbox.run(&swap(32)).refuses("over --max-write", "raise it");
    let (ran, _, written) = sandbox.run_counted(&swap(80));
    let status = if ran.stdout.starts_with("Will not run: ") { 3 } else { 0 };
    assert!(ran.exits(status).stdout.contains("an estimate") && written <= 80 * MIB, "{written}");
}

#[test]
fn verify_passes_every_workload_and_names_a_damaged_block() {
    let sandbox = Sandbox::ignoring_other_io();
    for flags in [
        "--pipeline both --threads 3 --block-size 192K",
        "--workload parameters --micro-batches 2 --ranks 2",
        "--workload checkpoint",
        "--sample 24M",
    ] {
        let row = sandbox.run(&format!("{SMALL} --steps 2 --verify {flags}")).exits(0).row();
        assert_eq!(row["verify"], 1);
    }
    let endless = format!("{SMALL} --workload inference --steps 10000000 --quiet --verify");
    let running = Running::start(sandbox.command(&endless));
    eventually("a step", || (running.bytes_read() > 16 * MIB).then_some(()));
    let file = File::options().write(true).open(&running.scratch_files()[0]).unwrap();
    file.write_all_at(&[7; 512], 5 * MIB).unwrap();
    let result = running.finish().exits(1).says("wrong data at offset 5242880").json();
    assert!(result["step"]["seconds"].is_null(), "{result}");
}

#[test]
fn a_sample_that_cannot_fill_the_queue_is_flagged() {
    let flags = "--workload checkpoint --steps 1 --format json";
    let answer =
        answer(Sandbox::ignoring_other_io().run(&format!("swap --params 7B --sample 8M {flags}")));
    assert!(codes(&answer["warnings"]).contains(&"small-sample"), "{answer}");
}

#[test]
fn a_replay_names_its_real_engine_and_gives_no_time_if_every_try_was_suspended() {
    let sandbox = Sandbox::ignoring_other_io();
    let mut run =
        Running::start(sandbox.command("swap --params 4M --engine auto --compute-time 0.2s"));
    run.wait_for_passes();
    eventually("the end", || {
        run.signal(Signal::CONT);
        run.has_ended().then_some(())
    });
    let text = run.finish().exits(1).says(" again [paused]").stdout;
    assert!(after_the_verdict(&text).starts_with("There is no step time"), "{text}");
    assert!(text.contains(&format!("engine={}", engines()[0])), "{text}");
}
