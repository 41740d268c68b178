//! `swap` really moves the bytes that it reports.

use rustix::process::Signal;
use serde_json::Value as Json;

use crate::common::cgroups::{THROTTLING, Throttle, can_throttle};
use crate::common::mounts::Mount;
use crate::common::running::{Running, eventually};
use crate::common::{MIB, Sandbox, codes, engines, run};

/// Four tensors of 2^20 elements.
const SMALL: &str = "swap --params 4194304 --sub-group-size 1 --format json";

fn number(json: &Json) -> f64 {
    json.as_f64().unwrap_or_else(|| panic!("{json}"))
}

#[test]
fn the_kernel_counts_the_bytes_of_each_workload() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let config = r#"{"gradient_accumulation_steps": 2, "aio": {"intra_op_parallelism": 2},
        "zero_optimization": {"stage": 3, "stage3_max_reuse_distance": 0,
            "offload_optimizer": {"device": "nvme"},
            "offload_param": {"device": "nvme", "max_in_cpu": 0}}}"#;
    sandbox.write("ds.json", config);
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
        sandbox.run("swap --params 40T --ranks 2 --steps 1 --max-write 200M").exits(0).stdout;
    assert!(
        text.contains("an estimate")
            && text.contains("will not run")
            && text.contains("582.1 TiB read"),
        "{text}"
    );
}

#[test]
fn a_fault_or_a_signal_gives_no_figure() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let start = || {
        Running::start(
            sandbox.command(&format!("{SMALL} --workload inference --steps 10000000 --quiet")),
        )
    };
    let running = start();
    crate::common::running::eventually("a read", || {
        (running.bytes_read() > 16 * MIB).then_some(())
    });
    running.empty_its_file();
    assert_eq!(running.finish().exits(1).says("the file ends early").stdout, "");
    let running = start();
    running.wait_for_passes();
    running.signal(rustix::process::Signal::TERM);
    assert_eq!(running.finish().exits(143).stdout, "");
}

#[test]
fn accumulation_follows_from_the_batch_sizes_or_is_said_to_be_unknown() {
    let sandbox = Sandbox::ignoring_other_io();
    let answer = |batches: &str| {
        let offload = r#"{"stage": 3, "offload_param": {"device": "nvme", "max_in_cpu": 0}}"#;
        sandbox.write("ds.json", format!(r#"{{{batches}, "zero_optimization": {offload}}}"#));
        sandbox
            .run(&format!("{SMALL} --ds-config ds.json --world-size 2 --dry-run"))
            .exits(0)
            .json()
    };
    let given = answer(r#""gradient_accumulation_steps": 16"#);
    let implied = answer(r#""train_batch_size": 64, "train_micro_batch_size_per_gpu": 2"#);
    let unknown = answer(r#""gradient_accumulation_steps": "auto""#);
    assert!(given["step"] == implied["step"] && given["step"] != unknown["step"], "{implied}");
    assert!(codes(&unknown["warnings"]).contains(&"auto-config"), "{unknown}");
}

#[test]
fn a_sample_that_cannot_fill_the_queue_is_flagged() {
    let flags = "--workload checkpoint --steps 1 --format json";
    let answer = Sandbox::ignoring_other_io()
        .run(&format!("swap --params 7B --sample 8M {flags}"))
        .exits(0)
        .json();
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
    let text = run.finish().exits(1).says("replaying it again [paused]").stdout;
    assert!(text.starts_with("There is no step time"), "{text}");
    assert!(text.contains(&format!("engine={}", engines()[0])), "{text}");
}
