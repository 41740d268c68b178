//! The models that `load` finds, and those that it refuses.

use crate::common::{Sandbox, models, run};
use crate::load::write_shards;

#[test]
fn a_model_is_found_by_its_files_folder_and_id_and_a_set_by_its_first_gguf() {
    let (sandbox, cached) = (Sandbox::ignoring_other_io(), "hf/hub/models--a--b");
    let (bytes, gguf) = (write_shards(&sandbox, "m"), models::gguf(&[("a", 9)]));
    sandbox.write(&format!("{cached}/refs/main"), "c0ffee");
    sandbox.shell(&format!("mkdir {cached}/snapshots && cp -rs $PWD/m {cached}/snapshots/c0ffee"));
    sandbox.write("m/consolidated.safetensors", models::safetensors(&[("copy", 99, 99)]));
    (1..=2).for_each(|part| sandbox.write(&format!("g/q8-0000{part}-of-00002.gguf"), &gguf));
    let files = (1..=3).map(|it| format!("m/model-0000{it}-of-00003.safetensors "));
    let (files, twice) = (files.collect::<String>(), 2 * gguf.len() as u64);
    for (model, bytes) in [
        ("m", bytes),
        ("a/b", bytes),
        (&files, bytes),
        ("g", twice),
        ("g/q8-00001-of-00002.gguf", twice),
    ] {
        let mut command = sandbox.command(&format!("load {model} --dry-run --format json"));
        command.env_clear().env("HF_HOME", "hf");
        assert_eq!(run(command).exits(0).json()["plan"]["bytes"], bytes, "{model}");
    }
}

#[test]
fn a_damaged_file_is_named_with_the_place_and_the_cause() {
    let sandbox = Sandbox::ignoring_other_io();
    let (tensors, gguf) = (models::safetensors(&[("w", 50, 10)]), models::gguf(&[("w", 9)]));
    let with =
        |bytes: &[u8], at: usize, byte: u8| [&bytes[..at], &[byte], &bytes[at + 1..]].concat();
    for (name, bytes, cause) in [
        ("a.safetensors", &tensors[..900], "cut off at byte 900, and \"w\" ends at"),
        ("a.safetensors", &tensors[..20], "its header is cut off"),
        ("a.safetensors", &with(&tensors, 12, b';'), "line 1 column 5"),
        ("a.safetensors", &with(&tensors, 7, 1), "its first 8 bytes claim"),
        ("a.safetensors", b"version https://git-lfs", "git lfs pull"),
        ("a.gguf", &gguf[..gguf.len() - 1], "and \"w\" ends at"),
        ("a.gguf", &gguf[..60], "in \"tokens\", its header goes past the end"),
        ("a.gguf", &with(&gguf, 4, 9), "at byte 8, its version is 9"),
        ("a.gguf", &with(&gguf, 15, 1), "tensors, over the limit"),
    ] {
        sandbox.write(name, bytes);
        sandbox.run(&format!("load {name}")).says(&format!("{name:?}")).refuses(cause, "whole");
    }
}

#[test]
fn what_would_give_a_wrong_time_is_refused() {
    let sandbox = Sandbox::ignoring_other_io();
    write_shards(&sandbox, "m");
    sandbox.write("a.gguf", models::gguf(&[("w", 9)]));
    sandbox.run("load a.gguf --ranks 2").refuses("one process", "--ranks");
    sandbox.run("load a.gguf --loader runai").refuses("this model's format", "llama-mmap");
    let first = "m/model-00001-of-00003.safetensors";
    sandbox.run(&format!("load {first}")).refuses("shard 2 of 3 is missing", "");
    let holes =
        format!("size=$(stat -c %s {first}); truncate -s 4K {first}; truncate -s $size {first}");
    sandbox.shell(&holes).exits(0);
    sandbox.run("load m").refuses("never written", "download");
}
