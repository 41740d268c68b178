//! The models that `swap` reads: safetensors files, a `config.json`, an id or a count.

use serde_json::{Map, Value as Json, json};

use crate::common::{Sandbox, codes, run};
use crate::jobs::{LARGE_NODE, answer, config, on_a_large_node, problems, safetensors};

fn of_shapes<N: ToString>(shapes: impl IntoIterator<Item = (N, Json)>) -> Vec<u8> {
    let entry =
        |(name, shape): (N, _)| (name.to_string(), json!({"dtype": "BF16", "shape": shape}));
    safetensors(&Map::from_iter(shapes.into_iter().map(entry)).into())
}

fn llama_3_8b() -> String {
    let config = json!({
        "model_type": "llama", "vocab_size": 128_256, "hidden_size": 4096, "num_hidden_layers": 32,
        "intermediate_size": 14336, "num_attention_heads": 32, "num_key_value_heads": 8,
    });
    config.to_string()
}

fn parameters(sandbox: &Sandbox, model: &str) -> Json {
    on_a_large_node(sandbox, &format!("--model {model}"))["job"]["parameters"].take()
}

#[test]
fn a_config_stands_for_its_model_as_a_file_a_folder_and_an_id() {
    let (sandbox, cached) = (Sandbox::ignoring_other_io(), "hf/hub/models--meta--llama");
    sandbox.write("m/config.json", llama_3_8b());
    sandbox.write(&format!("{cached}/refs/main"), "c0ffee");
    sandbox.write(&format!("{cached}/snapshots/c0ffee/config.json"), llama_3_8b());
    let swap = |model: &str| {
        let mut command =
            sandbox.command(&format!("swap --format json {LARGE_NODE} --model {model}"));
        command.env_clear().env("HF_HOME", "hf");
        run(command)
    };
    for model in ["m", "m/config.json", "meta/llama"] {
        assert_eq!(answer(swap(model))["job"]["parameters"], 8_030_261_248u64);
    }
    swap("meta/other").refuses("hf download meta/other config.json", "--params");
    sandbox.write("m/config.json", r#"{"model_type": "mamba"}"#);
    swap("m").refuses("a \"mamba\" model are not known", ".safetensors files");
}

#[test]
fn the_real_embedding_would_abort_where_a_count_says_that_it_guesses() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.write("config.json", llama_3_8b());
    let swap =
        |model| on_a_large_node(&sandbox, &format!("{model} --ranks 4 --workload inference"));
    let [real, guessed] = ["--model config.json", "--params 8.03B"].map(swap);
    assert_eq!(
        (problems(&real), &real["needs"]["buffer_size"]),
        (vec!["buffer-size"], &json!(131_334_144))
    );
    assert_eq!(codes(&guessed["needs"]["conditions"]), ["guessed-shape"]);
    assert!(problems(&swap("--model config.json --world-size 8")).is_empty());
}

#[test]
fn experts_are_apart_as_in_their_files_unless_transformers_5_wrote_the_config() {
    let sandbox = Sandbox::ignoring_other_io();
    let mixtral = llama_3_8b().replace("llama\"", "mixtral\",\"num_local_experts\":8");
    sandbox.write("config.json", mixtral.replace("128256", "32000"));
    let answer = on_a_large_node(&sandbox, "--model . --workload inference");
    assert_eq!(answer["job"]["parameters"], 46_702_792_704u64);
    assert_eq!(answer["job"]["largest_tensor"], 131_072_000);
    assert!(answer["needs"]["conditions"].to_string().contains("buffer_size of 939524096"));
    // DeepSpeed fetches the three tensors of all eight experts at once.
    assert_eq!(answer["needs"]["parameter_buffer_count"], 24);
}

#[test]
fn the_verdict_says_where_it_rests_on_no_checkpointing_and_no_quantisation() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.write("config.json", llama_3_8b().replacen('{', r#"{"quantization_config": {},"#, 1));
    let swap = |flags| {
        on_a_large_node(&sandbox, &format!("--model . --ranks 8 --workload parameters {flags}"))
    };
    let [plain, recomputing] = ["", "--gradient-checkpointing"].map(swap);
    assert_eq!(problems(&plain), [""; 0]);
    assert_eq!(codes(&plain["needs"]["conditions"]), ["not-modelled", "few-buffers"]);
    assert_eq!(problems(&recomputing), ["weight-buffers"]);
}

#[test]
fn a_missing_shard_is_refused_and_a_second_copy_counts_once() {
    let sandbox = Sandbox::ignoring_other_io();
    let layer = |prefix, number| (format!("{prefix}.{number}.w"), json!([1000, 1000]));
    let shard = |number| {
        let name = format!("m/model-0000{number}-of-00003.safetensors");
        sandbox.write(&name, of_shapes([layer("model.layers", number)]));
    };
    [1, 3].into_iter().for_each(shard);
    sandbox.run("swap --dry-run --model m").refuses("shard 2 of 3 is missing", "files");
    shard(2);
    for copy in ["consolidated", "other"] {
        sandbox.write(&format!("m/{copy}.safetensors"), of_shapes((1..4).map(|it| layer("h", it))));
        assert_eq!(parameters(&sandbox, "m"), 3_000_000);
    }
}

#[test]
fn a_mask_is_no_parameter_but_a_bias_is() {
    let sandbox = Sandbox::ignoring_other_io();
    let tensors =
        [("h.0.attn.bias", json!([1, 1, 1024, 1024])), ("h.0.attn.c_attn.bias", json!([2304]))];
    sandbox.write("m.safetensors", of_shapes(tensors));
    assert_eq!(parameters(&sandbox, "m.safetensors"), 2304);
}

#[test]
fn only_an_adapter_has_optimizer_traffic_whether_it_is_a_file_or_a_rank() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.write("ds.json", config(json!({"zero_optimization": {"offload_param": null}})));
    sandbox.write("base/model.safetensors", of_shapes([("h.0.q.weight", json!([8192, 8192]))]));
    let sides =
        [("h.0.q.lora_A.weight", json!([64, 8192])), ("h.0.q.lora_B.weight", json!([8192, 64]))];
    sandbox.write("lora/adapter_model.safetensors", of_shapes(sides));
    sandbox.run("swap --dry-run --model lora").refuses("name its base model too", "files");
    sandbox.write("lora/adapter_config.json", r#"{"base_model_name_or_path": "base"}"#);
    for model in ["base --lora 64", "base lora", "lora"] {
        let answer = on_a_large_node(&sandbox, &format!("--ds-config ds.json --model {model}"));
        assert_eq!(answer["job"]["trained_parameters"], 2 * 64 * 8192, "{model}");
        assert_eq!(answer["step"]["write_bytes"], 16 * 2 * 64 * 8192, "{model}");
    }
}

#[test]
fn a_model_is_the_same_from_its_files_its_index_and_its_folder() {
    let sandbox = Sandbox::ignoring_other_io();
    let tensor =
        |dtype, shape: Json| json!({"dtype": dtype, "shape": shape, "data_offsets": [0, 0]});
    sandbox.write(
        "m/a.safetensors",
        safetensors(&json!({
            "__metadata__": {"format": "pt"},
            "h.0.w": tensor("BF16", json!([1024, 1024])),
            "ids": tensor("I64", json!([512])),
        })),
    );
    sandbox.write(
        "m/b.safetensors",
        safetensors(&json!({
            "h.1.w": tensor("F32", json!([2048, 1024])),
            "h.1.scale": tensor("F16", json!([])),
        })),
    );
    sandbox.write(
        "m/consolidated.safetensors",
        safetensors(&json!({"again": tensor("F16", json!([3_145_729]))})),
    );
    let index = json!({
        "weight_map": {
            "h.0.w": "a.safetensors",
            "h.1.w": "b.safetensors",
            "h.1.scale": "b.safetensors",
        },
    });
    sandbox.write("m/model.safetensors.index.json", format!("\u{feff}{index}"));
    for model in
        ["m", "m/model.safetensors.index.json", "m/a.safetensors m/b.safetensors m/a.safetensors"]
    {
        let answer = on_a_large_node(&sandbox, &format!("--model {model}"));
        assert_eq!(
            (&answer["job"]["parameters"], codes(&answer["warnings"])),
            (&3_145_729.into(), vec!["integer-tensors"])
        );
        // Three padded states, and the two gradients that are large enough.
        assert_eq!(answer["step"]["read_bytes"], 3 * (4 * 3_145_728 + 1024) + 4 * 3_145_728);
        assert!(answer["step"]["seconds"].is_null());
    }
}

#[test]
fn what_is_no_model_is_refused_with_its_cause() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.write("pointer", "version https://git-lfs.github.com/spec/v1\n");
    sandbox.write("pickle", [0x80; 64]);
    sandbox.write("cut", &safetensors(&json!({"w": {"dtype": "F16", "shape": [8]}}))[..20]);
    sandbox.write(
        "vast",
        safetensors(&json!({"w": {"dtype": "F16", "shape": [1u64 << 40, 1u64 << 40]}})),
    );
    sandbox.write("index.json", r#"{"weight_map": {"w": "gone.safetensors"}}"#);
    sandbox.shell("mkdir piped && mkfifo piped/model.safetensors").exits(0);
    for (flags, cause, fix) in [
        ("--model piped", "not a regular file", "--params"),
        ("--model pointer", "git lfs pull", "--params"),
        ("--model pickle", "not a safetensors file", "--params"),
        ("--model cut", "cut off", "--params"),
        ("--model vast", "impossible shape", "--params"),
        ("--model index.json", "gone.safetensors", "--params"),
        ("--model .", "no .safetensors file", "--params"),
        ("", "no model", "--params 7B"),
        ("--params 7B --ranks 8 --world-size 4", "more than --world-size", "all nodes"),
        ("missing --params 7B", "not a folder", "existing folder"),
    ] {
        sandbox.run(&format!("swap --dry-run {flags}")).refuses(cause, fix);
    }
}

#[test]
fn a_tensors_name_counts_once_in_each_folder() {
    let sandbox = Sandbox::ignoring_other_io();
    let model = |side: u32| safetensors(&json!({"w": {"dtype": "F16", "shape": [side, 1000]}}));
    for (file, side) in [("a/m", 2000), ("a/m.fp16", 2000), ("b/m", 3000)] {
        sandbox.write(&format!("{file}.safetensors"), model(side));
    }
    assert_eq!(on_a_large_node(&sandbox, "--model a ./a/ b")["job"]["parameters"], 5_000_000);
    sandbox.write("a/other.safetensors", model(1));
    sandbox.run("swap --dry-run --model a").refuses("a different tensor \"w\"", "files");
}
