//! Each command's way to ask for a GPU, and what it then says.

use std::collections::BTreeSet;

use serde_json::json;

use crate::common::codes;
use crate::common::running::Running;
use crate::node::Node;

on_both!(
    a_sweep_tells_the_memories_apart_in_names_rows_and_its_answer,
    deepspeeds_flags_and_mappings_choose_the_memory,
    tune_says_whether_to_use_gds,
    doctor_and_a_measurement_agree_about_gds,
    a_paced_load_keeps_its_rate_and_bytes,
);

const SMALL: &str = "--size 2M --loops 2";
const ONE_SHAPE: &str = "--threads 2 --queue-depth 4 --block-size 256K";

fn a_sweep_tells_the_memories_apart_in_names_rows_and_its_answer(node: Node) {
    let sweep = format!("sweep --op read --memory cpu,gpu,gds {SMALL} {ONE_SHAPE} --log-dir logs");
    let answer = node.run(&format!("{sweep} --format summary")).exits(0).stdout.replace('\n', " ");
    let answer = Vec::from_iter(answer.split_whitespace()).join(" ");
    for words in ["cpu reached", "gpu reached", "gds reached", "copy to the GPU alone does"] {
        assert!(answer.contains(words), "no {words:?} in {answer}");
    }
    let name = |end| format!("read_block_overlap_t2_p1_d4_bs256K{end}.txt");
    assert_eq!(node.sandbox.list("logs")[1..], ["", "_gds", "_gpu"].map(name));
    assert_eq!(node.sandbox.list("."), ["logs"]);

    let report = node.sandbox.run("report logs --metric read_speed --format json").exits(0);
    for row in report.rows() {
        let (memory, is_gds) = (&row["memory"], row["memory"] == "gds");
        assert_eq!(row["gpu_model"].is_string(), memory != "cpu", "{row}");
        assert_eq!(row["read_copy_speed"].is_number(), memory == "gpu", "{row}");
        assert_eq!(row["effective_depth"], if is_gds { 1 } else { 4 });
        assert!(row["labels"] == json!({}) && !codes(&row["warnings"]).contains(&"name-mismatch"));
    }
    node.sandbox.write("saved.json", &report.stdout);
    let again = node.sandbox.run("report saved.json --metric read_speed --format json");
    for (new, old) in again.exits(0).rows().iter().zip(report.rows()) {
        assert!(["memory", "gpu_model", "read_copy_speed"].iter().all(|it| new[it] == old[it]));
    }
}

fn deepspeeds_flags_and_mappings_choose_the_memory(node: Node) {
    for (arguments, memory) in [
        (format!("run --gpu {SMALL}"), "gpu"),
        (format!("run --gpu --use_gds {SMALL}"), "gds"),
        (format!("run .:0 {SMALL}"), "gpu"),
        (format!("run .:0 --gds {SMALL}"), "gds"),
        ("ds_io --io_size 2M --folder . --gpu --validate".into(), "gpu"),
        ("ds_io --io_size 2M --folder_to_device_mapping .:0 --gpu --use_gds --read".into(), "gds"),
        ("ds_io --io_size 2M --folder_to_device_mapping .:99".into(), "cpu"),
    ] {
        assert_eq!(node.run(&arguments).exits(0).log()["memory"], memory, "{arguments}");
    }
    let whole = node.run("ds_io --io_size 8M --folder . --use_gds --io_parallel 4 --validate");
    let whole = whole.exits(0).says("in one call");
    assert_eq!(["effective_threads", "requests"].map(|key| whole.log()[key]), ["1", "3"]);
    node.sandbox.write("grid.json", r#"{"block_size": ["1M"], "io_parallel": [1, 2]}"#);
    for (flags, uses_gds) in [("--gpu", false), ("--gpu --gds", true)] {
        let tuner = "ds_nvme_tune --nvme_dir . --io_size 2M --sweep_config grid.json";
        let advice = node.run(&format!("{tuner} {flags}")).exits(0).stdout;
        assert!(advice.contains(&format!("\"use_gds\": {uses_gds}")), "{advice}");
    }
}

fn tune_says_whether_to_use_gds(node: Node) {
    node.sandbox.write("gds.json", r#"{"train_batch_size": 1, "aio": {"use_gds": true}}"#);
    for (flags, tried) in [
        ("--gpu", &["gpu"][..]),
        ("--memory gpu,gds", &["gds", "gpu"]),
        (".:0 --ds-config gds.json", &["gds", "gpu"]),
    ] {
        let ran = node.run(&format!("tune {flags} --budget 1s --size 16M --format json")).exits(0);
        let (answer, rows) = (ran.json(), ran.rows());
        assert_eq!(answer["aio"]["use_gds"], answer["best"]["memory"] == "gds");
        assert_eq!(answer["baseline"]["memory"] == "gds", flags.contains("gds.json"));
        let memories = BTreeSet::from_iter(rows.iter().filter_map(|row| row["memory"].as_str()));
        assert_eq!(Vec::from_iter(memories), tried);
        let mut with_gds = rows.iter().filter(|row| row["memory"] == "gds");
        assert!(with_gds.all(|row| row["effective_block_size"] == 16 << 20));
    }
    node.run("tune --memory gpu,cpu").refuses("no aio block can", "aiobench sweep");
    node.run("tune --gpu --params 1B").refuses("optimizer's state", "leave out the model");
}

fn doctor_and_a_measurement_agree_about_gds(node: Node) {
    let found = node.run("doctor --format json").exits(0).json();
    let row = node.run(&format!("run --gds {SMALL} --format json")).exits(0).row();
    assert_eq!(found["gpus"][0]["model"], row["gpu_model"]);
    assert!(row["gpu_model"].is_string());
    let is_compatible = found["dirs"][0]["gds"].as_str().unwrap().starts_with("usable only in");
    assert_eq!(codes(&row["warnings"]).contains(&"gds-compatibility"), is_compatible);
    assert!(node.sandbox.list(".").is_empty(), "cuFile has left a log");
}

fn a_paced_load_keeps_its_rate_and_bytes(node: Node) {
    let sweep = "sweep --memory gpu,gds --rate 20M --size 512K --file-size 2M --loops 4";
    let rows = node.run(&format!("{sweep} {ONE_SHAPE} --format json")).exits(0).rows();
    assert_eq!(rows.len(), 4);
    // No schedule of 2M at that rate can end sooner.
    assert!(rows.iter().all(|row| row["bytes"] == 2 << 20 && row["seconds"].as_f64() > Some(0.08)));
}

#[test]
fn workers_take_the_gpus_in_turn_unless_their_folder_has_one() {
    let node = Node::simulated("GPUS=3");
    node.sandbox.shell("mkdir a b").exits(0);
    for (dirs, expected) in [("a b --gpu", ["0 2", "1 0"]), ("a:2 b", ["2", "1 0"])] {
        let ran = node.run(&format!("run {dirs} --procs 2 --verify {SMALL}")).exits(0);
        let numbers = |key| ran.log()[key].replace("0000:a", "").replace(":00.0", "");
        assert_eq!(["dir.1.gpus", "dir.2.gpus"].map(numbers), expected);
    }
    node.run(&format!("ab a:1 b:2 --op read {SMALL} --log-dir logs")).exits(0);
    for (side, gpu) in [("a", "0000:a1"), ("b", "0000:a2")] {
        node.sandbox.shell(&format!("grep -q 'gpus = {gpu}' logs/{side}/*.txt")).exits(0);
    }
}

#[test]
fn the_ranks_of_a_node_take_different_gpus_and_a_mixed_pair_takes_one() {
    let node = Node::simulated("GPUS=8");
    let ran = node.run(&format!("run --gpu --op mixed {SMALL}")).exits(0);
    assert_eq!(ran.log()["dir.1.gpus"], "0000:a0:00.0");
    let start = |(rank, local_rank)| {
        let mut command = node.command(&format!("run --gpu --procs 2 {SMALL} --log-dir logs"));
        command.envs([("WORLD_SIZE", "2"), ("RANK", rank), ("LOCAL_RANK", local_rank)]);
        Running::start(command)
    };
    for rank in [("0", "3"), ("1", "1")].map(start) {
        rank.finish().exits(0);
    }
    let found = node.sandbox.shell("grep -rh 'dir.1.gpus' logs | sort | tr -cd 'a1-7'").stdout;
    assert_eq!(found, "1a2a31a6a7");
}

#[test]
fn a_data_sheet_is_not_judged_by_the_way_to_a_gpu() {
    let node = Node::simulated("");
    node.run("sweep .:0 --preset datasheet").refuses("without a GPU", "without :ID");
    node.run(&format!("run --gpu {SMALL} --log-dir logs")).exits(0);
    let judged = node.run("report logs --promised read=1MB/s");
    assert!(judged.code != Some(0) && !judged.stdout.contains("pass"), "{}", judged.stdout);
}

#[test]
fn deepspeeds_stand_ins_copy_each_tensor_in_one_piece() {
    let node = Node::simulated("UPLOADS=uploads");
    for command in [
        "ds_io --io_size 16M --folder . --gpu --read",
        "tune --gpu --objective read --budget 1s --size 16M",
    ] {
        node.sandbox.write("uploads", "");
        node.run(command).exits(0);
        let lengths = node.sandbox.read("uploads");
        // Each of at most 16 threads has its slice.
        let least = if command.starts_with("tune") { 1 << 20 } else { 16 << 20 };
        assert!(lengths.lines().all(|it| it.parse::<u64>().unwrap() >= least), "{command}");
        assert!(lengths.lines().count() > 6);
    }
}

#[test]
fn only_a_direct_path_goes_without_a_warning() {
    for (gds, warning, words) in [
        ("", Some("gds-compatibility"), "driver is not loaded"),
        ("unserved", Some("gds-compatibility"), "does not serve this drive"),
        ("peer-to-peer", Some("gds-unconfirmed"), "perhaps only in compatibility mode"),
        ("direct", None, "Storage is usable."),
    ] {
        let node = Node::simulated(&format!("GDS={gds}"));
        let sweep = format!("sweep --op read --memory gpu,gds {SMALL} {ONE_SHAPE} --format json");
        for row in node.run(&sweep).exits(0).rows() {
            let found = codes(&row["warnings"]).into_iter().find(|code| code.starts_with("gds"));
            assert_eq!(found, warning.filter(|_| row["memory"] == "gds"));
        }
        let answer = node.run("doctor --format summary").exits(0).stdout.replace('\n', " ");
        assert!(answer.contains(words) && answer.contains("1 GPU (Simulated GPU)"), "{answer}");
    }
}
