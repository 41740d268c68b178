//! `ds_io` and `ds_nvme_tune`, as DeepSpeed's users and their scripts call them.

use serde_json::{Value as Json, json};

use crate::common::{MIB, Sandbox, codes};

#[test]
fn ds_io_has_deepspeeds_defaults_and_does_io_its_way() {
    let ran = Sandbox::ignoring_other_io().run("ds_io --folder . --io_size 2M").exits(0);
    let log = ran.log();
    let keys = [
        "op",
        "engine_used",
        "pages_used",
        "block_size",
        "queue_depth",
        "threads",
        "passes",
        "warmup",
    ];
    assert_eq!(keys.map(|key| log[key]), ["write", "libaio", "normal", "1M", "32", "1", "3", "1"]);
    assert!(
        log["E2E Write Speed"].ends_with(" GB/sec") && log["Task Write Latency"].ends_with(" sec")
    );
}

#[test]
fn each_flag_of_ds_io_has_its_effect() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.shell("mkdir a b");
    for (flags, key, value) in [
        ("--folder a --multi_process 3", "procs", "3"),
        ("--folder_to_device_mapping a:0 b:1 a:2", "bytes", "9437184"),
        ("--folder a --io_parallel 2", "threads", "2"),
        ("--folder a --io_parallel 2 --engine aio_basic", "threads", "1"),
        ("--folder a --single_submit --handle", "submit", "single"),
        ("--folder a --sequential", "mode", "sequential"),
        ("--folder a --block_size 4K --block_size 128K", "block_size", "128K"),
        ("--folder a --queue_depth 7", "queue_depth", "7"),
        ("--folder a --read --validate", "verify", "true"),
        ("--folder a --loops 2 --warmup_loops 3 --include_warmup_time", "passes", "5"),
        ("--folder a --read --different_file_each_iteration", "effective_file_size", "4M"),
        ("--folder a --different_file_each_iteration", "fresh_file", "true"),
    ] {
        assert_eq!(
            sandbox.run(&format!("ds_io --io_size 1M {flags}")).exits(0).log()[key],
            value,
            "{flags}"
        );
    }
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.write("uring.json", r#"{"engine": ["uring"]}"#);
    for (arguments, cause, fix) in [
        ("ds_io --folder . --io_size 1M --gpu", "--gpu cannot", "leave it out"),
        ("ds_io --folder . --io_size 1M --use_gds", "--use_gds cannot", "leave it out"),
        (
            "ds_io --folder . --io_size 1M --engine torch_io",
            "--engine torch_io cannot",
            "aio_handle",
        ),
        ("ds_io --folder . --io_size 1M --io_parallel 0", "--io_parallel: \"0\"", "--help"),
        ("ds_io --folder . --io_size 1M --io_parallel 5000", "x --io_parallel", "--multi_process"),
        ("ds_io --folder . --io_size 1M --block_size 1000", "not a multiple", "--block_size"),
        ("ds_io --folder . --io_size 500T", "of memory", "lower --io_size"),
        ("ds_io --io_size 1M", "no folder", "--folder"),
        ("ds_io --folder .", "--io_size is missing", "400M"),
        ("ds_io --io_size 1M --folder_to_device_mapping .:0 .:0", "given twice", "correct"),
        ("ds_nvme_tune --nvme_dir . --gds", "--gds cannot", "leave it out"),
        ("ds_nvme_tune --nvme_dir . --no_read --no_write", "nothing to measure", "leave out"),
        ("ds_nvme_tune --nvme_dir . --sweep_config uring.json", "engine in", "sweep --config"),
    ] {
        sandbox.run(arguments).refuses(cause, fix);
    }
    assert_eq!(sandbox.list("."), ["uring.json"]);
}

#[test]
fn the_tuner_leaves_its_logs_in_place_and_prints_a_block_that_works() {
    let sandbox = Sandbox::ignoring_other_io();
    let ran = sandbox
        .shell("ln -s \"$AIOBENCH\" ds_nvme_tune; ./ds_nvme_tune --nvme_dir . --io_size 1M")
        .exits(0);
    let reads = sandbox.list("_aio_bench_logs/_aio_bench_read_logs");
    assert!(
        reads.len() == 1 + 64
            && reads.contains(&"read_single_sequential_ftd1_d128_bs8M_p4.txt".into())
    );
    let rows = sandbox.run("report _aio_bench_logs --format json").exits(0).rows();
    assert!(rows.iter().all(|row| row["engine"] == "libaio"
        && row["bytes"] == MIB
        && !codes(&row["warnings"]).contains(&"name-mismatch")));

    let (reads, writes) = rows.split_at(64);
    let speeds = |(read, write): &(&Json, &Json)| {
        (read["read_speed"].as_f64().unwrap(), write["write_speed"].as_f64().unwrap())
    };
    let sum = |pair: &(&Json, &Json)| speeds(pair).0 + speeds(pair).1;
    let best =
        reads.iter().zip(writes).max_by(|left, right| sum(left).total_cmp(&sum(right))).unwrap();
    let ((read, write), row) = (speeds(&best), best.0);
    let (lines, block) = ran.stdout.split_at(ran.stdout.find('{').unwrap());
    assert_eq!(
        lines,
        format!(
            "Running DeepNVMe performance tuning on ['.']\nBest performance (GB/sec): read = \
             {read:5.2}, write = {write:5.2}\n"
        )
    );
    let aio = json!({
        "single_submit": row["submit"] == "single", "overlap_events": row["mode"] == "overlap",
        "intra_op_parallelism": row["threads"], "thread_count": row["threads"],
        "queue_depth": row["queue_depth"], "block_size": row["block_size"],
    });
    assert_eq!(serde_json::from_str::<Json>(block).unwrap(), json!({"aio": aio}));
}

#[test]
fn the_tuner_takes_a_config_and_a_second_run_loses_no_log() {
    let sandbox = Sandbox::ignoring_other_io();
    let log = "logs/_aio_bench_read_logs/read_block_overlap_ftd2_d32_bs128K_p2.txt";
    sandbox.write("sweep.json", r#"{"block_size": ["128K"], "io_parallel": [2]}"#);
    sandbox.write(log, "an old result");
    let tune = "ds_nvme_tune --nvme_dir . . --io_size 1M --loops 2 --sweep_config sweep.json \
                --no_write --log_dir logs";
    sandbox.run(tune).exits(0).says("earlier logs");
    assert!(
        sandbox.read(log).contains(&format!("\nbytes = {}\n", 4 * MIB))
            && sandbox.list("logs").len() == 1
    );
    assert_eq!(sandbox.shell("cat logs/*/.aiobench/replaced/*/*").stdout, "an old result");
    assert!(
        !codes(&sandbox.run("report logs --format json").row()["warnings"])
            .contains(&"name-mismatch")
    );
}

#[test]
fn a_script_that_sends_both_streams_of_a_linked_ds_io_into_a_log_gets_a_row() {
    let sandbox = Sandbox::ignoring_other_io();
    let flags =
        "--folder_to_device_mapping .:0 --multi_process 2 --io_size 1M --read --io_parallel 4";
    sandbox
        .shell(&format!(
            "mkdir logs; ln -s \"$AIOBENCH\" ds_io; ./ds_io {flags} \
             &>logs/read_cpu__overlap_t4_p1_d32_bs1M.txt"
        ))
        .exits(0);
    let row = sandbox.run("report logs --format json").exits(0).row();
    assert_eq!(
        (&row["threads"], &row["engine"], &row["bytes"]),
        (&4.into(), &"libaio".into(), &(3 * MIB).into())
    );
}

#[test]
fn the_tuners_flags_win_over_its_config_and_its_fixes_name_no_flag_that_it_lacks() {
    let sandbox = Sandbox::ignoring_other_io();
    let tune =
        "ds_nvme_tune --nvme_dir . --sweep_config grid.json --no_write --io_size 1M --verbose";
    sandbox.write("grid.json", r#"{"block_size": ["1M"], "io_size": "2M", "loops": 2}"#);
    let ran = sandbox.run(tune).exits(0);
    assert_eq!([ran.log()["size"], ran.log()["loops"]], ["1M", "2"]);
    sandbox.write("grid.json", r#"{"block_size": [1000]}"#);
    sandbox.run(tune).refuses("not a multiple", "set the config's block_size to");
}
