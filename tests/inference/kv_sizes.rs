//! The sizes that `kv` takes from a model's config.

use serde_json::{Value as Json, json};

use crate::common::{Sandbox, codes, models};

fn sizes(sandbox: &Sandbox, flags: &str) -> Json {
    let command = format!("kv --model config.json --dry-run --format json {flags}");
    sandbox.run(&command).exits(0).json()["kv"].take()
}

fn changed(changes: Json) -> String {
    let mut config = models::config();
    config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    config.to_string()
}

/// `scripts/compare_kv.sh` has taken them from vLLM's running engine.
#[test]
fn each_model_has_the_files_that_vllm_makes() {
    let sandbox = Sandbox::new();
    let cases: Vec<Json> =
        serde_json::from_str(include_str!("../../fixtures/kv/vllm-0.36.0.json")).unwrap();
    assert!(cases.len() > 30);
    for case in cases {
        sandbox.write("config.json", case["config"].to_string());
        let flags = format!(
            "--prompt-tokens 8192 --ranks {} --block-tokens {} --kv-cache-dtype {}",
            case["ranks"],
            case["block_tokens"],
            case["kv_cache_dtype"].as_str().unwrap()
        );
        let [miss, hit] = [0, 75].map(|it| sizes(&sandbox, &format!("{flags} --hit-rate {it}%")));
        let bytes =
            |files: &str| case[files].as_u64().unwrap() * hit["file_bytes"].as_u64().unwrap();
        let ours = json!([
            hit["bytes_per_token"],
            hit["file_bytes"],
            miss["stored_bytes_per_request"],
            hit["loaded_bytes_per_request"],
            hit["stored_bytes_per_request"],
        ]);
        let files = ["stored_files", "loaded_files", "stored_files_after_hit"].map(bytes);
        let real =
            json!([case["bytes_per_token"], case["file_bytes"], files[0], files[1], files[2]]);
        assert_eq!(ours, real, "{}", case["name"]);
    }
}

#[test]
fn a_dry_run_needs_no_folder_and_gives_the_wear_and_the_settings() {
    let sandbox = Sandbox::new();
    let flags = "no'where --bytes-per-token 1M --prompt-tokens 1280 --hit-rate 0.5 --dry-run";
    let ran =
        sandbox.run(&format!("kv {flags} --arrival-rate 10 --prefill-rate 320 --format json"));
    let kv = &ran.exits(0).json()["kv"];
    assert_eq!((&kv["recompute_seconds"], &kv["load_p50_seconds"]), (&json!(2.0), &Json::Null));
    assert_eq!(kv["tb_written_per_day"].as_f64().unwrap().round(), 580.0);

    let text = sandbox.run(&format!("kv {flags}")).exits(0).stdout;
    let pasted = shlex::split(text.lines().find(|line| line.starts_with("--kv")).unwrap()).unwrap();
    let config: Json = serde_json::from_str(&pasted[1]).unwrap();
    let tier = &config["kv_connector_extra_config"]["secondary_tiers"][0];
    assert_eq!(tier["root_dir"], sandbox.join("no'where").to_str().unwrap());
    assert!(sandbox.list(".").is_empty());
}

#[test]
fn a_config_that_is_damaged_or_not_understood_is_refused_with_its_place() {
    let sandbox = Sandbox::new();
    for (text, flags, cause) in [
        ("{\n\"a\": }".into(), "", "line 2 column 6"),
        ("[]".into(), "", "it lacks num_hidden_layers"),
        (changed(json!({"num_key_value_heads": "four"})), "", "num_key_value_heads is \"four\""),
        (changed(json!({"num_attention_heads": 0})), "", "num_attention_heads is 0"),
        (changed(json!({"mamba_d_state": 16})), "", "it has mamba_d_state"),
        (changed(json!({"layer_types": vec!["linear_attention"; 4]})), "", "layer 0 is \"linear"),
        (changed(json!({"layer_types": ["full_attention"]})), "", "1 of its 4 layers"),
        (changed(json!({"model_type": "minicpm3"})), "", "a \"minicpm3\" model is not known"),
        (changed(json!({"indexer_types": ["full", "shared"]})), "", "shared indexer_types"),
        (changed(json!({})), "--ranks 3", "3 ranks cannot share"),
        (changed(json!({})), "--kv-cache-dtype fp8_ds_mla", "sparse latent attention"),
    ] {
        sandbox.write("config.json", text);
        let ran = sandbox.run(&format!("kv --model config.json --dry-run {flags}"));
        ran.says("\"config.json\"").refuses(cause, "--bytes-per-token");
    }
}

#[test]
fn a_checkpoint_can_ask_for_fp8_in_a_file_beside_its_config() {
    let sandbox = Sandbox::new();
    sandbox.write("config.json", models::config().to_string());
    sandbox.write("hf_quant_config.json", r#"{"quantization": {"kv_cache_quant_algo": "FP8"}}"#);
    assert_eq!(sizes(&sandbox, "")["bytes_per_token"], 2048);
    sandbox.run("load config.json --dry-run").refuses("it is quantised", "");
}

#[test]
fn a_window_of_an_unknown_family_is_left_out_with_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("config.json", changed(json!({"model_type": "new", "sliding_window": 128})));
    let json = sandbox.run("kv --model . --hit-rate 0.5 --dry-run --format json").exits(0).json();
    assert_eq!(codes(&json["warnings"]), ["unchecked-family", "not-modelled"]);
    assert_eq!(json["kv"]["loaded_bytes_per_request"], 2048 * 4096);
}
