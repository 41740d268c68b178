//! Models and configs for the tests, and `swap`'s answer about them.

use serde_json::{Value as Json, json};

use crate::common::{Ran, Sandbox, codes};

/// Described by flags, so that the verdict depends on neither this machine nor this user.
pub const LARGE_NODE: &str = "--ram 64T --disk-size 10000TB";

pub fn safetensors(tensors: &Json) -> Vec<u8> {
    let header = tensors.to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes()].concat()
}

/// As a JSON merge patch (RFC 7386) has it.
pub fn patched(config: &Json, patch: &Json) -> Json {
    let Some(changes) = patch.as_object() else { return patch.clone() };
    let mut section = config.as_object().cloned().unwrap_or_default();
    for (key, change) in changes {
        section.insert(key.clone(), patched(&config[key], change));
    }
    section.retain(|_, value| !value.is_null());
    section.into()
}

/// One that runs, with the optimizer and all weights on NVMe, and then with `patch`.
pub fn config(patch: Json) -> String {
    let nvme = json!({"device": "nvme", "nvme_path": "."});
    let both = json!({
        "train_micro_batch_size_per_gpu": 1,
        "bf16": {"enabled": true},
        "zero_optimization": {
            "stage": 3,
            "stage3_max_reuse_distance": 0,
            "offload_optimizer": nvme,
            "offload_param": patched(&nvme, &json!({"max_in_cpu": 0})),
        },
    });
    patched(&both, &patch).to_string()
}

pub fn zero(patch: Json) -> Json {
    json!({"zero_optimization": patch})
}

/// The status must agree with the verdict.
#[track_caller]
pub fn answer(ran: Ran) -> Json {
    let answer = ran.json();
    let status = if problems(&answer).is_empty() { 0 } else { 3 };
    assert_eq!((ran.code, answer["needs"]["will_run"] == true), (Some(status), status == 0));
    answer
}

/// The answer of a `swap` that must make no file and write no data.
#[track_caller]
pub fn answer_without_writes(sandbox: &Sandbox, arguments: &str) -> Json {
    let files = || sandbox.list(".").into_iter().filter(|name| name != "io").collect::<Vec<_>>();
    let before = files();
    let (ran, _, written) = sandbox.run_counted(arguments);
    // The kernel charges a reader one block for each access time that it updates.
    assert!(written < 64 << 10, "{written}");
    assert_eq!(files(), before);
    answer(ran)
}

#[track_caller]
pub fn on_a_large_node(sandbox: &Sandbox, flags: &str) -> Json {
    answer(sandbox.run(&format!("swap --format json {LARGE_NODE} {flags}")))
}

pub fn problems(answer: &Json) -> Vec<&str> {
    codes(&answer["needs"]["problems"])
}

#[track_caller]
pub fn number(json: &Json) -> f64 {
    json.as_f64().unwrap_or_else(|| panic!("{json}"))
}
