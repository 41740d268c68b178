//! A sweep's logs, messages and table.

use rustix::process::Signal;

use crate::common::running::{Running, eventually};
use crate::common::{Sandbox, works};

const QUICK: &str = "--size 1M --loops 2";
const TWO_POINTS: &str = "--threads 1 --queue-depth 8 --block-size 128K --size 1M --loops 2";

#[test]
fn a_sweep_and_then_a_report_need_no_other_arguments() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.run(&format!("sweep {TWO_POINTS}")).exits(0);
    let sweep = sandbox
        .run(&format!("sweep {QUICK}"))
        .exits(0)
        .says("storage: ")
        .says("writes:  109.0 MiB to 181.0 MiB")
        .says("%] write_");
    assert!(
        sweep.stderr.find("writes:") < sweep.stderr.find("%] ") && !sweep.stderr.contains('\x1b')
    );
    for op in ["read", "write"] {
        let unwrapped = sweep.stdout.replace(",\n  ", ", ");
        let best =
            unwrapped.lines().find(|line| line.starts_with(&format!("best {op}_speed"))).unwrap();
        assert!(best.contains("engine="), "{best}");
    }
    assert_eq!(
        (sandbox.list("."), sandbox.list("aiobench-logs").len()),
        (vec!["aiobench-logs".to_owned()], 2)
    );
    assert_eq!(sandbox.run("report --metric read_speed --format json").exits(0).rows().len(), 36);
    assert_eq!(sandbox.run("report").exits(0).stdout, sweep.stdout);
}

#[test]
fn logs_are_named_after_their_point_and_round() {
    let sandbox = Sandbox::ignoring_other_io();
    let grid = "--op write --threads 2 --queue_depth 4 --block_size 1024M --engine libaio \
                --pattern seq,random";
    sandbox.run(&format!("sweep {grid} {QUICK} --rounds 2 --log_dir logs")).exits(0);
    let named = |words| format!("write_block_overlap_t2_p1_d4_bs1024M_libaio{words}.txt");
    assert_eq!(sandbox.list("logs")[1..], ["", "_r2", "_random", "_random_r2"].map(named));
    assert!(sandbox.list("logs/.aiobench").iter().all(|name| !name.starts_with(".tmp")));
}

#[test]
fn logs_are_replaced_only_by_force_and_never_through_a_link() {
    let sandbox = Sandbox::ignoring_other_io();
    let log = "logs/write_block_overlap_t1_p1_d8_bs128K.txt";
    sandbox.shell(&format!("mkdir logs; echo mine >precious; ln -s ../precious {log}"));
    sandbox.run(&format!("sweep {TWO_POINTS} --log-dir logs")).refuses("already exists", "--force");
    sandbox.run(&format!("sweep {TWO_POINTS} --log-dir logs --force")).exits(0);
    assert!(sandbox.read(log).contains("E2E Write Speed") && sandbox.read("precious") == "mine\n");
}

#[test]
fn a_dry_run_tells_the_plan_and_leaves_nothing() {
    let sandbox = Sandbox::ignoring_other_io();
    let (ran, _, written) = sandbox.run_counted("sweep --dry-run");
    let plan = ran.exits(0).stdout;
    assert!(plan.contains("72 points") && plan.contains("42.6 GiB to 155.1 GiB"), "{plan}");
    assert!(written < 1 << 20 && sandbox.list(".") == ["io"]);
}

#[test]
fn a_config_is_read_as_editors_save_it_and_flags_win() {
    let sandbox = Sandbox::ignoring_other_io();
    let json = r#"{"block_size": ["128K"], "queue_depth": [4, 8],
        "io_parallel": [2], "single_submit": [true]}"#;
    let toml = "block_size = \"128K\" # für NVMe\r\nqueue-depth = [4, 8]\r\nthreads = 2\r\nsubmit \
                = \"single\"\r\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{json}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for config in [json.into(), format!("\u{feff}{toml}").into_bytes(), utf16] {
        sandbox.write("grid", config);
        let row = sandbox
            .run(&format!("sweep --config grid --op read --queue-depth 3 {QUICK} --format json"))
            .exits(0)
            .row();
        let settings =
            ["block_size", "queue_depth", "threads", "submit"].map(|axis| row[axis].to_string());
        assert_eq!(settings, ["131072", "3", "2", "\"single\""]);
    }
}

#[test]
fn a_label_stays_text() {
    let (sandbox, label) =
        (Sandbox::ignoring_other_io(), "a\nE2E Read Speed = 99 GB/sec\x1b[2J\\n");
    let mut command = sandbox.command(&format!("run {QUICK} --log-dir logs --label"));
    let ran =
        crate::common::Ran::from(command.arg(format!("note={label}")).output().unwrap()).exits(0);
    assert!(!ran.stdout.contains("\nE2E Read Speed = 99 ") && !ran.stdout.contains('\x1b'));
    assert_eq!(sandbox.run("report logs --format json").row()["labels"]["note"], label);
}

#[test]
fn an_interrupted_sweep_keeps_and_prints_what_is_done() {
    let sandbox = Sandbox::ignoring_other_io();
    let run =
        Running::start(sandbox.command("sweep --size 1M --time 0.2s --log-dir logs --format json"));
    eventually("a log", || {
        (sandbox.join("logs").exists() && sandbox.list("logs").len() > 1).then_some(())
    });
    run.signal(Signal::INT);
    let rows = run.finish().exits(130).says("interrupted after").rows();
    assert!(!rows.is_empty() && rows == sandbox.run("report logs --format json").exits(0).rows());
}

#[test]
fn a_terminal_gets_a_bar_with_the_time_left() {
    need!(works("script -qec true /dev/null"), "script, from util-linux");
    let flags = TWO_POINTS.replace("--loops 2", "--time 0.2s --rounds 2");
    let sweep = format!("stty cols 100 rows 30; $AIOBENCH sweep {flags}");
    let screen = Sandbox::ignoring_other_io()
        .shell(&format!("TERM=xterm script -qec '{sweep}' /dev/null"))
        .exits(0)
        .stdout;
    assert!(
        screen.contains("] 50% ") && screen.contains(" left") && !screen.contains("[50%]"),
        "{screen}"
    );
}

#[test]
fn memory_is_the_tensors_plus_fifty_mebibytes() {
    need!(works("/usr/bin/time -f %M true"), "GNU time");
    let sandbox = Sandbox::ignoring_other_io();
    let grid = "--threads 1,8 --queue-depth 128 --block-size 128K --pages huge,normal --size 64M \
                --loops 1";
    sandbox.shell(&format!("/usr/bin/time -o peak -f %M \"$AIOBENCH\" sweep {grid}")).exits(0);
    let peak_kib: u64 = sandbox.read("peak").trim().parse().unwrap();
    assert!(peak_kib < (64 + 50) << 10, "{peak_kib} KiB");
}

#[test]
fn force_leaves_no_old_round_to_be_taken_for_a_repeat() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.run(&format!("sweep {TWO_POINTS} --log-dir logs --rounds 3")).exits(0);
    sandbox
        .run(&format!("sweep {TWO_POINTS} --log-dir logs --force"))
        .exits(0)
        .says(".aiobench/replaced");
    assert_eq!(sandbox.run("report logs --format json").rows().len(), 2);
    let onto_a_log = "--output logs/read_block_overlap_t1_p1_d8_bs128K.txt";
    sandbox
        .run(&format!("sweep {TWO_POINTS} --log-dir logs --force {onto_a_log}"))
        .refuses("overwrite the log", "another file");
}

#[test]
fn the_stated_memory_covers_many_small_workers_and_deep_queues() {
    need!(works("/usr/bin/time -f %M true"), "GNU time");
    let sandbox = Sandbox::ignoring_other_io();
    for flags in ["--size 4K --procs 64", "--size 8M --threads 512 --queue-depth 100"] {
        let plan: serde_json::Value = serde_json::from_str(
            &sandbox.run(&format!("run {flags} --dry-run --format json")).stdout,
        )
        .unwrap();
        sandbox
            .shell(&format!("/usr/bin/time -o peak -f %M \"$AIOBENCH\" run {flags} --loops 1"))
            .exits(0);
        let peak = sandbox.read("peak").trim().parse::<u64>().unwrap() << 10;
        assert!(
            peak < plan["plan"]["memory_bytes"].as_u64().unwrap() + (50 << 20),
            "{flags}: {peak}"
        );
    }
}

#[test]
fn the_time_estimate_allows_for_latency_and_is_sampled_for_small_blocks() {
    let sandbox = Sandbox::ignoring_other_io();
    let plan = |flags: &str| sandbox.run(&format!("{flags} --dry-run")).exits(0).stdout;
    assert!(plan("sweep").contains("about 56 s at 2 GiB/s\n"), "{}", plan("sweep"));
    // A million requests of 50 us.
    let serial = plan("run --size 400M --block-size 4K --queue-depth 1 --loops 9");
    assert!(serial.contains("about 51 s at 2 GiB/s and 50 us for each request"), "{serial}");
    let small = "run --size 64M --block-size 32K --loops 1";
    sandbox.run(small).exits(0).says("going by a short sample").says("writes:  72.0 MiB");
    sandbox.run(&format!("{small} --max-write 64M")).exits(0).says("writes:  64.0 MiB");
}
