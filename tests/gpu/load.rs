//! `load` with the weights on a GPU.

use itertools::Itertools;

use crate::common::models::{self, write_shards};
use crate::node::Node;

on_both!(each_memory_has_its_loaders_and_the_advice_is_the_gpus, scratch_files_reach_the_gpu_too);

fn each_memory_has_its_loaders_and_the_advice_is_the_gpus(node: Node) {
    need!(node.sandbox.is_on_a_disk(), "a build folder on a disk");
    let bytes = write_shards(&node.sandbox, "m");
    let files = || node.sandbox.shell("stat -c '%y %z' m m/*; cksum m/*").exits(0).stdout;
    let (before, load) = (files(), "load m --memory cpu,gpu,gds --ranks 2 --rounds 1");
    let ran = node.run(&format!("{load} --log-dir logs --format json")).exits(0);
    let rows = ran.rows();
    let counts = rows.iter().counts_by(|row| row["memory"].as_str().unwrap());
    assert_eq!(["cpu", "gpu", "gds"].map(|memory| counts[memory]), [6, 6, 1]);
    assert!(rows.iter().all(|row| row["bytes"] == bytes && row["error"].is_null()), "{rows:?}");
    assert_eq!(node.sandbox.run("report logs --format json").exits(0).rows().len(), 13);
    assert_eq!(files(), before);
    let answer = node.run(&format!("{load} --format summary")).exits(0).stdout;
    assert!(answer.contains("load into GPU memory in"), "{answer}");
}

fn scratch_files_reach_the_gpu_too(node: Node) {
    node.sandbox.write("config.json", models::config().to_string());
    for (flags, memory) in [(".:0", "gpu"), (". --gds", "gds")] {
        let load = format!("load config.json {flags} --loader ceiling --rounds 1 --format json");
        assert_eq!(node.run(&load).exits(0).row()["memory"], memory);
    }
    assert_eq!(node.sandbox.list("."), ["config.json"]);
}

#[test]
fn each_load_sends_the_models_bytes_to_the_gpus() {
    let node = Node::simulated("GPUS=3 UPLOADS=uploads");
    let bytes = write_shards(&node.sandbox, "m");
    let loaders = ["safetensors", "eager", "prefetch", "runai", "fastsafetensors", "ceiling"];
    for (loader, ranks) in loaders.into_iter().cartesian_product([1, 3]) {
        let [one, two] = [1, 2].map(|rounds| {
            node.sandbox.write("uploads", "");
            node.run(&format!("load m --gpu --loader {loader} --ranks {ranks} --rounds {rounds}"));
            node.sandbox.read("uploads").lines().map(|it| it.parse::<u64>().unwrap()).sum::<u64>()
        });
        // Some leave out the headers, and each rank takes all of a tensor that is not split.
        assert!((two - one).abs_diff(bytes) < 1000, "{loader} by {ranks}: {}", two - one);
    }
}

#[test]
fn a_loader_that_was_never_run_with_a_memory_is_not_imitated_there() {
    let node = Node::simulated("");
    write_shards(&node.sandbox, "m");
    node.sandbox.write("blob", models::gguf(&[("a", 99_999)]));
    node.run("load m --gds --loader runai").refuses("does not imitate runai", "--memory");
    node.run("load m --memory gpu,gds --loader runai").refuses("only the ceiling", "--loader");
    let ran =
        node.run("load blob --gpu --rounds 1 --format json").exits(0).says("only the ceiling");
    assert!(ran.row()["loader"] == "ceiling" && ran.json()["load"]["flags"].is_null());
    node.run("load m --gpu --ranks 2 --loader eager --rounds 1").says("2 ranks share 1 GPU");
}
