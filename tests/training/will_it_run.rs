//! `swap --dry-run`, and the models and configs that it reads.

use serde_json::{Value as Json, json};

use crate::common::mounts::{MOUNTING, Mount, can_mount};
use crate::common::{Sandbox, codes, works};

fn safetensors(tensors: &Json) -> Vec<u8> {
    let header = tensors.to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes()].concat()
}

fn dry_run(sandbox: &Sandbox, flags: &str) -> Json {
    let (ran, _, written) = sandbox.run_counted(&format!("swap --dry-run --format json {flags}"));
    assert_eq!(written, 0);
    ran.exits(0).json()
}

fn config(sandbox: &Sandbox, zero: Json) {
    let mut zero = zero;
    zero["stage"] = 3.into();
    sandbox.write("ds.json", json!({"zero_optimization": zero}).to_string());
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
        let answer = dry_run(&sandbox, &format!("--model {model}"));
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
fn a_partition_larger_than_its_buffer_would_abort() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.write(
        "m.safetensors",
        safetensors(&json!({"embedding": {"dtype": "BF16", "shape": [128_103, 4096]}})),
    );
    config(&sandbox, json!({"offload_param": {"device": "nvme", "max_in_cpu": 0}}));
    let needs = &dry_run(&sandbox, "--model m.safetensors --ds-config ds.json")["needs"];
    assert_eq!((&needs["will_run"], &needs["buffer_size"]), (&false.into(), &524_709_888.into()));
    assert!(needs["problems"][0]["message"].as_str().unwrap().contains("would abort"));
    let shared = dry_run(&sandbox, "--model m.safetensors --ds-config ds.json --world-size 8");
    assert!(!codes(&shared["needs"]["problems"]).contains(&"buffer-size"));
}

#[test]
fn huge_sub_groups_lock_too_much_and_the_size_that_is_offered_does_not() {
    let free = "awk '/MemAvailable/ { exit $2 < 6e6 }' /proc/meminfo";
    need!(works(free), "6 GB of free memory, for this model's smallest buffers");
    let sandbox = Sandbox::ignoring_other_io();
    config(
        &sandbox,
        json!({
            "sub_group_size": 1e12,
            "offload_optimizer": {"device": "nvme", "pipeline_read": true},
        }),
    );
    let needs =
        dry_run(&sandbox, "--params 400B --ranks 8 --world-size 16 --ds-config ds.json")["needs"]
            .clone();
    assert_eq!(
        (&needs["locked_memory_bytes"], &needs["buffer_count"]),
        (&3_200_000_000_000u64.into(), &8.into())
    );
    assert!(
        ["buffer-count", "locked-memory"]
            .iter()
            .all(|code| codes(&needs["problems"]).contains(code))
    );
    assert!(needs["sub_group_size"].is_u64(), "{needs}");
    let flags = format!(
        "--params 400B --ranks 8 --world-size 16 --ds-config ds.json --sub-group-size {}",
        needs["sub_group_size"]
    );
    assert!(!codes(&dry_run(&sandbox, &flags)["needs"]["problems"]).contains(&"locked-memory"));
}

#[test]
fn seven_billion_on_eight_ranks_keep_their_weights_in_memory() {
    let sandbox = Sandbox::ignoring_other_io();
    config(
        &sandbox,
        json!({"sub_group_size": "auto", "offload_param": {"device": "nvme"}, "aio": {}}),
    );
    let ran = sandbox
        .run("swap --params 7B --ranks 8 --ds-config ds.json")
        .exits(0)
        .says("ignores the aio block");
    assert!(ran.stdout.contains("Nothing is swapped"), "{ran:?}");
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
fn a_config_that_swaps_to_another_disk_is_warned_of() {
    let sandbox = Sandbox::ignoring_other_io();
    let warning = |folder: &str| {
        config(&sandbox, json!({"offload_optimizer": {"device": "nvme", "nvme_path": folder}}));
        let warnings = &dry_run(&sandbox, ". --params 1B --ds-config ds.json")["warnings"];
        warnings[0]["message"].as_str().unwrap_or("none").to_owned()
    };
    assert_eq!([warning("."), warning("yet/to/be/made")], ["none"; 2]);
    assert!(warning("/proc").contains("is on another file system"));
    for missing in ["/no-such-nvme", "/usr/no-such-nvme", "/proc/no-such-nvme"] {
        assert!(warning(missing).contains("does not exist on this node"), "{missing}");
    }
    sandbox.run("tune . --budget 0.2s --size 8M --ds-config ds.json").exits(0).says("[other-disk]");
}

#[test]
fn a_tensors_name_counts_once_in_each_folder() {
    let sandbox = Sandbox::ignoring_other_io();
    let model = |side: u32| safetensors(&json!({"w": {"dtype": "F16", "shape": [side, 1000]}}));
    for (file, side) in [("a/m", 2000), ("a/m.fp16", 2000), ("b/m", 3000)] {
        sandbox.write(&format!("{file}.safetensors"), model(side));
    }
    assert_eq!(dry_run(&sandbox, "--model a ./a/ b")["job"]["parameters"], 5_000_000);
    sandbox.write("a/other.safetensors", model(1));
    sandbox.run("swap --dry-run --model a").refuses("a different tensor \"w\"", "files");
}

#[test]
fn a_rank_has_only_the_room_of_its_own_file_system() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::ignoring_other_io();
    let _small = Mount::ext4(&sandbox, 512);
    // At 16 bytes each, their files take one and a half times the room in `m`.
    let space = rustix::fs::statvfs(sandbox.join("m")).unwrap();
    let parameters = space.f_bavail * space.f_frsize * 3 / 2 / 16;
    let lacks_room = |flags: &str| {
        let needs = dry_run(&sandbox, &format!("--params {parameters} {flags}"))["needs"].take();
        codes(&needs["problems"]).contains(&"disk-space")
    };
    assert_eq!(
        ["m . --ranks 1", ". m --ranks 1", "m . --ranks 2"].map(lacks_room),
        [true, false, false]
    );
    config(&sandbox, json!({"offload_optimizer": {"device": "nvme", "nvme_path": "m"}}));
    assert!(lacks_room("--ds-config ds.json"), "with no DIR, nvme_path is judged");
}

#[test]
fn flags_for_an_optimizer_that_is_not_swapped_are_warned_of() {
    let answer = dry_run(
        &Sandbox::ignoring_other_io(),
        "--params 1B --workload inference --compute-time 1s",
    );
    assert_eq!(codes(&answer["warnings"]), ["no-optimizer"]);
}
