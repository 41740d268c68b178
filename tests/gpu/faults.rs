//! A GPU that is missing, too small or failing.

use rustix::process::Signal;

use crate::common::running::Running;
use crate::common::{Sandbox, run, works};
use crate::node::Node;

on_both!(what_cannot_work_is_refused, an_interrupted_run_ends_with_its_signal);

const ASKING: [&str; 7] = [
    "run --memory gpu",
    "run --gds",
    "sweep .:0",
    "tune --gpu",
    "ab . . --memory gpu",
    "ds_io --folder . --io_size 1M --gpu",
    "ds_nvme_tune --nvme_dir . --gds",
];

#[test]
fn without_a_driver_only_those_who_ask_for_a_gpu_hear_of_it() {
    need!(!works("/sbin/ldconfig -p | grep -q libcuda"), "a machine without NVIDIA's driver");
    let sandbox = Sandbox::new();
    for arguments in ASKING {
        sandbox.run(arguments).refuses("(libcuda.so.1) is not installed", "--gpus all");
    }
    assert!(sandbox.list(".").is_empty());
    let found = sandbox.run("doctor --format json").exits(0).json();
    assert!(found["gpus"] == serde_json::json!([]) && found["dirs"][0]["gds"].is_null());
}

fn what_cannot_work_is_refused(node: Node) {
    node.run("run .:99").refuses("there is no GPU 99", "CUDA_VISIBLE_DEVICES");
    node.run("run --gds --engine libaio").refuses("combined with --engine libaio", "leave out");
    node.run("run --gds --sqpoll").refuses("combined with --poll sqpoll", "leave out");
    node.run("run --gds --io mmap").refuses("combined with --io mmap", "leave out");
    node.run("run --gds --block-size 6K").refuses("not a multiple of 4096", "--block-size 8K");
    let mapped = "ds_io --io_size 1M --gpu --folder_to_device_mapping .:first";
    node.run(mapped).refuses("\"first\" is not a whole number", "correct");
    let mut hidden = node.command("run --gpu");
    hidden.envs([("CUDA_VISIBLE_DEVICES", ""), ("SIMULATED_GPUS", "0")]);
    run(hidden).refuses("(CUDA error 100)", "nvidia-smi");
}

fn an_interrupted_run_ends_with_its_signal(node: Node) {
    for memory in ["gpu", "gds"] {
        let flags = "--op mixed --size 8M --threads 2 --time 100s";
        let running = Running::start(node.command(&format!("run --memory {memory} {flags}")));
        running.wait_for_passes();
        running.signal(Signal::INT);
        running.finish().exits(130);
    }
}

#[test]
fn a_full_or_failing_gpu_gives_no_figure() {
    let flags = "--size 2M --block-size 64K --queue-depth 1 --loops 1";
    let ran = |fault, memory| {
        Node::simulated(&format!("FAULT={fault}")).run(&format!("run --memory {memory} {flags}"))
    };
    ran("small-gpu", "gpu").refuses("GPU 0 cannot take a tensor of 2M", "nvidia-smi");
    for (ran, cause) in [
        (ran("failed-copy", "gpu"), "(CUDA error 719)"),
        (ran("failed-io", "gds"), "a call to NVIDIA's driver failed (cuFile error 5011)"),
    ] {
        assert!(!ran.exits(1).says(cause).stdout.contains("read_speed"));
    }
}
