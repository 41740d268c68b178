//! What `swap` tells the user about a config. `real_job` has the verdicts themselves.

use serde_json::{Value as Json, json};

use crate::common::{Sandbox, codes};
use crate::jobs::{LARGE_NODE, config, on_a_large_node, problems, zero};

const JOB: &str = "--params 100M --ds-config ds.json";
const ACCELERATE: &str = "compute_environment: LOCAL_MACHINE\ndistributed_type: DEEPSPEED\n";
const BOTH_OFFLOADS: &str = "mixed_precision: bf16\ndeepspeed_config:\n  zero_stage: 3\n  \
    offload_optimizer_device: nvme\n  offload_optimizer_nvme_path: .\n  \
    offload_param_device: nvme\n  offload_param_nvme_path: .\n";

fn answer_for(text: impl AsRef<[u8]>) -> Json {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.write("ds.json", text);
    on_a_large_node(&sandbox, JOB)
}

fn tenths_of_a_gigabyte(answer: &Json) -> [u64; 2] {
    let tenths = |key: &str| (answer["step"][key].as_f64().unwrap() / 1e8).round() as u64;
    ["read_bytes", "write_bytes"].map(tenths)
}

#[test]
fn will_not_run_is_the_first_line_names_the_key_and_its_fix_and_the_results_follow() {
    let sandbox = Sandbox::ignoring_other_io();
    let weights = |patch| zero(json!({"offload_param": patch}));
    for (patch, key, fix) in [
        (zero(json!({"aio": {"queue_depth": 4}})), "\"aio\"", "move it to the top level"),
        (weights(json!({"fast_mode": true})), "\"fast_mode\"", "a version after 0."),
        (weights(json!({"device": "NVMe"})), "\"NVMe\"", "write \"nvme\""),
        (weights(json!({"device": "nvem"})), "\"nvem\"", "write \"nvme\""),
        (json!({"train_micro_batch_size_per_gpu": null}), "no batch size", "set train_micro"),
        (
            json!({"train_batch_size": 3, "gradient_accumulation_steps": 2,
                "tensor_parallel": {"autotp_size": 1}}),
            "train_batch_size",
            "set it to 2",
        ),
        (weights(json!({"nvme_path": null})), "nvme_path", "set nvme_path"),
        (weights(json!({"buffer_count": 0})), "buffer_count", "buffer_count to 5"),
        (zero(json!({"Stage": 3, "stage": null})), "\"Stage\"", "write \"stage\""),
        (
            zero(json!({"offload_param": null, "offload_params": {"device": "cpu"}})),
            "\"offload_params\"",
            "write \"offload_param\"",
        ),
    ] {
        sandbox.write("ds.json", config(patch));
        let text = sandbox.run(&format!("swap {JOB} {LARGE_NODE}")).exits(3).says(fix).stdout;
        let first = text.lines().next().unwrap();
        assert!(first.starts_with("Will not run: ") && first.contains(key), "{text}");
        assert!(text.contains(" read and ") && text.contains("DeepSpeed 0."), "{text}");
    }
}

#[test]
fn a_key_that_deepspeed_ignores_is_named() {
    for (patch, named) in [
        (
            json!({"zero_optimization": {"offload_param": null}, "offload_param": {}}),
            "offload_param",
        ),
        (json!({"bf16": null, "BF16": {"enabled": true}}), "write \"bf16\""),
        (json!({"aio": {"queue_dept": 4}}), "write \"queue_depth\""),
        (json!({"optimizer": {"Type": "Adagrad"}}), "write \"type\""),
        (zero(json!({"stage": 2})), "stage is not 3"),
    ] {
        let answer = answer_for(config(patch));
        assert_eq!((problems(&answer), codes(&answer["warnings"])[0]), (vec![], "ignored-config"));
        assert!(answer["warnings"][0]["message"].as_str().unwrap().contains(named), "{answer}");
    }
}

#[test]
fn one_weight_buffer_runs_on_a_condition() {
    let answer = answer_for(config(zero(json!({"offload_param": {"buffer_count": 1}}))));
    let conditions = codes(&answer["needs"]["conditions"]);
    assert!(problems(&answer).is_empty() && conditions.contains(&"few-buffers"), "{answer}");
}

#[test]
fn a_weight_has_four_bytes_without_bf16_and_stage_2_swaps_nothing() {
    let moved = |patch: Json| {
        let no_prefetch = zero(json!({"stage3_prefetch_bucket_size": 0}));
        tenths_of_a_gigabyte(&answer_for(config(crate::jobs::patched(&no_prefetch, &patch))))
    };
    assert_eq!(moved(json!({})), [20, 18]);
    assert_eq!(moved(json!({"bf16": {"enabled": false}})), [24, 20]);
    assert_eq!(moved(zero(json!({"stage": 2}))), [0, 0]);
}

#[test]
fn a_config_reads_the_same_however_it_is_spelt_and_saved() {
    let clean = config(json!({}));
    let hjson = "# Hjson\ntrain_micro_batch_size_per_gpu: 1\nbf16: {enabled: true}\n\
        zero_optimization: {\n stage: 3\n max_reuse_distance: 0 // short\n\
        offload_optimizer: {\n device: nvme\n nvme_path: .\n }\n\
        offload_param: {\n device: nvme\n nvme_path: '.',\n max_in_cpu: 0e0,\n }\n}";
    let utf_16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let expected = answer_for(&clean);
    for text in [hjson.into(), hjson.replace('\n', "\r\n").into_bytes(), utf_16] {
        let answer = answer_for(text);
        assert_eq!((&answer["step"], &answer["needs"]), (&expected["step"], &expected["needs"]));
    }
}

#[test]
fn accelerates_config_gives_both_offloads_and_the_ranks_or_is_followed() {
    let yaml = format!("{ACCELERATE}num_machines: 2\nnum_processes: 16\n{BOTH_OFFLOADS}");
    let answer = answer_for(yaml);
    assert!(answer["warnings"].to_string().contains("swaps to ./none"), "{answer}");
    let job = &answer["job"];
    assert_eq!(
        [&job["workload"], &job["ranks"], &job["world_size"]],
        [&json!("parameter and optimizer offload"), &json!(8), &json!(16)]
    );
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.write(
        "a/a.yaml",
        format!("{ACCELERATE}deepspeed_config:\n  deepspeed_config_file: z.json"),
    );
    let flags = "--params 100M --ds-config a/a.yaml";
    sandbox.run(&format!("swap --dry-run {flags}")).refuses("\"z.json\"", "Accelerate");
    sandbox.write("a/z.json", config(json!({})));
    sandbox.write(
        "b.yaml",
        format!("{ACCELERATE}num_machines: 4\nnum_processes: 32\n{BOTH_OFFLOADS}"),
    );
    let job = &on_a_large_node(&sandbox, "--params 1B --ds-config b.yaml --ranks 8")["job"];
    assert_eq!(job["world_size"], 32);
    assert_eq!(on_a_large_node(&sandbox, flags)["step"], answer_for(config(json!({})))["step"]);
    sandbox.run("tune --update a/a.yaml").refuses("has no aio block", "DeepSpeed config");
}

#[test]
fn accumulation_follows_from_the_batch_sizes_or_is_said_to_be_unknown() {
    let [given, implied, unknown] = [
        json!({"gradient_accumulation_steps": 16}),
        json!({"train_batch_size": 32, "train_micro_batch_size_per_gpu": 2}),
        json!({"gradient_accumulation_steps": "auto"}),
    ]
    .map(|patch| answer_for(config(patch)));
    assert!(given["step"] == implied["step"] && given["step"] != unknown["step"], "{implied}");
    assert!(codes(&unknown["needs"]["conditions"]).contains(&"auto-config"), "{unknown}");
}

#[test]
fn what_is_no_config_is_refused_with_its_cause() {
    let sandbox = Sandbox::ignoring_other_io();
    for (text, cause) in [
        ("{\"aio\": ".into(), "bad JSON"),
        ("{\"aio\"\u{ff1a} {}}".into(), "line 1"),
        ("{\"a\": [".repeat(100_000), "more than 1000"),
        ("distributed_type: MULTI_GPU".into(), "not DEEPSPEED"),
        (format!("{ACCELERATE}a: [}}"), "bad YAML"),
    ] {
        sandbox.write("ds.json", text);
        sandbox.run(&format!("swap --dry-run {JOB}")).refuses(cause, "correct it");
    }
}
