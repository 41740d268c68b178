//! The bytes really go to the GPU, and come from there.

use std::collections::HashSet;

use crate::common::running::{Running, eventually};
use crate::common::{MIB, engines};
use crate::node::Node;

on_both!(
    every_shape_of_request_arrives_whole,
    every_engine_and_kind_of_pages_reaches_the_gpu,
    mixed_queues_and_the_page_cache_reach_the_gpu,
    existing_files_are_only_read,
    no_run_of_4k_is_written_twice,
    the_kernel_sees_the_bytes_that_are_reported,
);

fn all_pass(node: &Node, grid: &str, count: usize) {
    let flags = "--op read,write,mixed --verify --loops 2 --warmup 0 --format json";
    let rows = node.run(&format!("sweep {grid} {flags}")).exits(0).rows();
    assert_eq!(rows.len(), 3 * count);
    assert!(rows.iter().all(|row| row["error"].is_null() && row["verify"] == 1), "{rows:?}");
}

fn every_shape_of_request_arrives_whole(node: Node) {
    let grid = "--memory gpu,gds --size 1001K --file-size 3M --threads 3 --queue-depth 1,5 \
                --block-size 12K --mode overlap,sequential --pattern seq,random";
    all_pass(&node, grid, 16);
}

fn every_engine_and_kind_of_pages_reaches_the_gpu(node: Node) {
    let engines = engines();
    let grid = format!(
        "--memory cpu,gpu --size 3M --procs 2 --threads 2 --queue-depth 4 --block-size 128K \
         --pages huge,normal --engine {}",
        engines.join(",")
    );
    all_pass(&node, &grid, 4 * engines.len());
}

fn mixed_queues_and_the_page_cache_reach_the_gpu(node: Node) {
    let shape = "--size 3M --threads 2 --queue-depth 4 --block-size 64K";
    all_pass(&node, &format!("--memory gpu,gds --read-percent 70 {shape}"), 2);
    all_pass(&node, &format!("--memory gpu --io buffered,mmap {shape}"), 2);
}

fn existing_files_are_only_read(node: Node) {
    node.sandbox
        .shell("mkdir m; for n in 1 2; do head -c 3000000 /dev/urandom > m/$n; done")
        .exits(0);
    let files = || node.sandbox.shell("stat -c '%y %z' m m/*; cksum m/*").exits(0).stdout;
    let (before, shape) = (files(), "--threads 2 --queue-depth 4 --block-size 64K --loops 2");
    let sweep = format!("sweep --file m/1 m/2 --memory gpu,gds {shape} --format json");
    let rows = node.run(&sweep).exits(0).rows();
    assert!(rows.len() == 2 && rows.iter().all(|row| row["read_speed"].is_number()), "{rows:?}");
    assert_eq!(files(), before);
}

/// Storage that finds duplicates would otherwise skip the work.
fn no_run_of_4k_is_written_twice(node: Node) {
    for memory in ["gpu", "gds"] {
        let flags = "--op write --size 1M --file-size 4M --block-size 64K --threads 2 --time 100s";
        let running = Running::start(node.command(&format!("run --memory {memory} {flags}")));
        running.wait_for_passes();
        let file = eventually("the scratch file", || {
            let is_whole = |path: &_| std::fs::metadata(path).is_ok_and(|it| it.len() == 4 * MIB);
            running.scratch_files().into_iter().find(is_whole)
        });
        // Once the regions share their bodies, all of them were written from the one tensor.
        let bytes = eventually("a pass over each region", || {
            let bytes = std::fs::read(&file).ok()?;
            let bodies: HashSet<_> = bytes.chunks(4096).map(|run| &run[512..]).collect();
            (bodies.len() == 256).then_some(bytes)
        });
        assert_eq!(bytes.chunks(4096).collect::<HashSet<_>>().len(), 1024, "{memory}");
    }
}

fn the_kernel_sees_the_bytes_that_are_reported(node: Node) {
    need!(node.sandbox.is_on_a_disk(), "a build folder on ext4, XFS or btrfs");
    for (memory, op) in itertools::iproduct!(["gpu", "gds"], ["read", "write"]) {
        let ran = node.run(&format!("run --memory {memory} --op {op} --size 16M --loops 3"));
        let ran = ran.exits(0);
        let (log, counted) = (ran.log(), ran.log()["process_bytes"].parse::<u64>().unwrap());
        assert_eq!((log["bytes"], log["cached_percent"]), (&*(48 * MIB).to_string(), "0.0"));
        assert!((48 * MIB..49 * MIB).contains(&counted), "{counted} with {memory}");
        assert_eq!(log[&*format!("{op}_copy_speed")].ends_with("GiB/s"), memory == "gpu");
    }
}

#[test]
fn verify_checks_the_gpus_bytes_and_not_the_hosts() {
    let node = Node::simulated("FAULT=lost-copy");
    for (memory, op) in itertools::iproduct!(["gpu", "gds"], ["read", "write"]) {
        let flags = "--size 2M --block-size 64K --queue-depth 1 --loops 1 --warmup 0";
        let run = format!("run --memory {memory} --op {op} {flags}");
        node.run(&run).exits(i32::from(memory == "gds"));
        node.run(&format!("{run} --verify")).exits(1).says("verification found");
    }
}
