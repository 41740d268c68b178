//! `tune`'s advice, logs and config updates. How good its pick is, the unit tests say.

use std::os::unix::fs::{PermissionsExt, symlink};

use rustix::process::Signal;
use serde_json::{Value as Json, json};

use crate::common::running::{Running, eventually};
use crate::common::{MIB, Sandbox, codes, engines};
use crate::jobs::{answer, config, number};

const QUICK: &str = "tune --budget 0.7s --size 4M --log-dir logs";

#[test]
fn the_block_is_the_best_row_and_every_trial_is_a_log() {
    let sandbox = Sandbox::ignoring_other_io();
    let ran = sandbox.run(&format!("{QUICK} --ranks 2 --format json")).exits(0);
    let (answer, rows) = (ran.json(), ran.rows());
    let best = &answer["best"];
    let block = json!({
        "single_submit": best["submit"] == "single", "overlap_events": best["mode"] == "overlap",
        "intra_op_parallelism": best["threads"], "thread_count": best["threads"],
        "queue_depth": best["queue_depth"], "block_size": best["block_size"],
    });
    assert_eq!(answer["aio"], block);
    assert!(
        best["engine"] == "libaio" && best["pages"] == "normal" && best["procs"] == 2,
        "{best}"
    );
    assert!(
        best["read_speed"].is_f64()
            && best["write_margin"].is_f64()
            && answer["baseline"]["queue_depth"] == 8
    );
    assert!(rows.iter().any(|row| row["engine"] == engines()[0] && row["round"] == 2));
    for figure in ["read_speed", "write_speed"] {
        assert!(answer["ceiling"][figure].as_f64() >= best[figure].as_f64(), "{answer}");
    }
    let share = u64::from(rustix::thread::sched_getaffinity(None).unwrap().count() / 2).max(1);
    assert!(rows.iter().all(|row| row["threads"].as_u64().unwrap() <= share));
    let mut logged = sandbox.run("report logs --strict --format json").exits(0).rows();
    logged.retain(|row| rows.contains(row));
    assert_eq!((logged.len(), sandbox.list("logs").len() - 1), (rows.len(), rows.len()));
    sandbox.run(QUICK).refuses("already holds logs", "--force");
}

#[test]
fn each_objective_measures_only_what_it_needs_and_confirm_gives_the_figure() {
    for objective in ["read", "write", "mixed"] {
        let ran = Sandbox::ignoring_other_io()
            .run(&format!("{QUICK} --objective {objective} --confirm 0.3s --format json"))
            .exits(0);
        assert!(ran.rows().iter().all(|row| row["op"] == objective));
        let confirmed =
            ran.rows().into_iter().find(|row| row["file"] == ran.json()["best"]["file"]).unwrap();
        assert!(
            confirmed["seconds"].as_f64().unwrap() >= 0.3
                && confirmed["seconds"] == ran.json()["best"]["seconds"]
        );
    }
}

#[test]
fn with_a_model_the_figure_is_the_step_that_swap_gives_for_those_speeds() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.write("ds.json", config(json!({"gradient_accumulation_steps": 8})));
    let job = "--params 1B --ds-config ds.json --format json";
    let advice = sandbox.run(&format!("{QUICK} {job}")).exits(0).json();
    for (row, seconds) in [("best", "seconds"), ("baseline", "baseline_seconds")] {
        let flags = ["read_speed", "write_speed", "threads", "block_size"]
            .map(|key| format!("--{} {}", key.replace('_', "-"), advice[row][key]));
        let planned = answer(sandbox.run(&format!("swap {job} {}", flags.join(" "))));
        let ratio = number(&advice["step"][seconds]) / number(&planned["step"]["seconds"]);
        assert!((ratio - 1.0).abs() < 1e-3 && advice["objective"] == "step", "{ratio}");
    }
    let inference = sandbox.run(&format!("{QUICK} {job} --workload inference --force")).exits(0);
    assert!(inference.rows().iter().all(|row| row["op"] == "read"));
}

#[test]
fn a_block_that_deepspeed_refuses_is_warned_of_and_mended_by_update() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.write("ds.json", r#"{"aio": {"block_size": 1000, "single_submit": "false"}}"#);
    let update = format!("{QUICK} --objective read --update ds.json --force");
    sandbox.run(&update).exits(0).says("aio.block_size: 1000").says("[refused-config]");
    assert!(!sandbox.run(&update).exits(0).stderr.contains("refused-config"));
}

#[test]
fn update_changes_only_the_block_and_keeps_the_link_and_the_permissions() {
    let sandbox = Sandbox::ignoring_other_io();
    let (head, tail) = (
        "{\r\n  \"lr\": 1e-5, \"size\": \"auto\",\r\n  \"aio\": {",
        "\r\n  \"last\":   [1,2]\r\n}",
    );
    sandbox.write("real.json", format!("{head}\"thread_count\": 3, \"use_gds\": false}},{tail}"));
    sandbox.shell("chmod 640 real.json");
    symlink("real.json", sandbox.join("ds.json")).unwrap();
    let text = sandbox
        .run(&format!("{QUICK} --update ds.json"))
        .exits(0)
        .says("ignores aio.thread_count")
        .says("queue_depth unset -> ")
        .stdout;
    assert!(
        text.contains("gain over your config")
            && ["the drive's ceiling", "the drive can do no more"]
                .iter()
                .any(|it| text.contains(it)),
        "{text}"
    );
    let mut printed: Json = serde_json::from_str(&text[text.find('{').unwrap()..]).unwrap();
    printed["aio"]["use_gds"] = false.into();
    let updated = sandbox.read("real.json");
    assert!(
        updated.starts_with(head)
            && updated.ends_with(tail)
            && sandbox.join("ds.json").is_symlink()
    );
    assert_eq!(serde_json::from_str::<Json>(&updated).unwrap()["aio"], printed["aio"]);
    assert_eq!(sandbox.join("real.json").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn an_interrupted_search_gives_no_advice_and_changes_no_config() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.write("ds.json", "{}");
    let running = Running::start(
        sandbox.command("tune --budget 1m --size 4M --log-dir logs --update ds.json"),
    );
    eventually("a trial", || sandbox.shell("ls logs/*.txt").code.filter(|code| *code == 0));
    running.signal(Signal::INT);
    assert_eq!(
        (running.finish().exits(130).stdout.as_str(), sandbox.read("ds.json").as_str()),
        ("", "{}")
    );
}

#[test]
fn a_dry_run_writes_next_to_nothing_and_max_write_holds() {
    let sandbox = Sandbox::ignoring_other_io();
    let (ran, _, written) = sandbox.run_counted("tune --max-write 10G --dry-run");
    assert!(ran.exits(0).stdout.contains("writes:  at most 10.0 GiB"));
    assert!(written < MIB && sandbox.list(".") == ["io"]);
    sandbox.run("tune --max-write 20M").refuses("over --max-write 20M", "--objective read");
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    for more in ["", "--confirm 1m --objective write"] {
        let tune = format!("tune --budget 5m --size 2M --max-write 200M --format json {more}");
        let (ran, _, written) = sandbox.run_counted(&tune);
        assert!(ran.exits(0).json()["aio"].is_object());
        // The logs count too.
        assert!((100 * MIB..204 * MIB).contains(&written), "{written}");
    }
}

#[test]
fn several_drives_are_told_to_join_a_raid() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.shell("mkdir a b");
    sandbox.run(&format!("{QUICK} a b --objective read")).exits(0).says("RAID 0");
}

#[test]
fn ranks_are_rounded_up_so_that_each_folder_has_as_many() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.shell("mkdir a b");
    let tune = |ranks| {
        let flags = format!("a b --objective read --force --format json --ranks {ranks}");
        sandbox.run(&format!("{QUICK} {flags}")).exits(0)
    };
    let [odd, even] = [3, 4].map(tune);
    let odd = odd.says("4 ranks are measured").json();
    assert!(odd["best"]["procs"] == 2 && codes(&odd["warnings"]).contains(&"more-ranks"));
    assert!(!codes(&even.json()["warnings"]).contains(&"more-ranks"));
}

#[test]
fn a_tensor_that_cannot_fill_the_baselines_queue_is_warned_of() {
    let tune = |size| {
        Sandbox::ignoring_other_io()
            .run(&format!("tune --budget 0.2s --objective read --size {size}"))
            .exits(0)
    };
    tune("4M").says("give --size 8M or more [small-tensor]");
    assert!(!tune("8M").stderr.contains("small-tensor"));
}

#[test]
fn what_cannot_work_is_refused_before_the_search() {
    let sandbox = Sandbox::ignoring_other_io();
    sandbox.write("broken.json", "{\"aio\": ");
    sandbox.write("odd.json", r#"{"aio": {"block_size": 1000}}"#);
    for (flags, cause, fix) in [
        ("--update broken.json", "bad JSON", "DeepSpeed config"),
        ("--update missing.json", "No such file", "DeepSpeed config"),
        (
            "--params 1M --workload inference --sub-group-size 1 --world-size 64",
            "swaps nothing",
            "swap",
        ),
        ("--ds-config odd.json --output odd.json", "would overwrite", "--update"),
        ("--ranks 100000", "over the limit", "GPUs on this node"),
    ] {
        sandbox.run(&format!("{QUICK} {flags}")).refuses(cause, fix);
    }
    assert_eq!(sandbox.list("."), ["broken.json", "odd.json"]);
}

#[test]
fn the_trials_stay_within_a_file_of_any_size() {
    for sizes in ["--size 64M --file-size 127M", "--file-size 20M", "--file-size 8M"] {
        let tune = format!("tune {sizes} --objective read --budget 1s --format json");
        let rows = Sandbox::ignoring_other_io().run(&tune).exits(0).rows();
        assert!(rows.iter().all(|row| row["error"].is_null()), "{sizes}");
    }
}

#[test]
fn with_no_dir_the_configs_nvme_path_is_measured_and_nothing_in_its_place() {
    let sandbox = Sandbox::ignoring_other_io();
    let config = |path: &str| {
        let offload = json!({"offload_optimizer": {"nvme_path": path}, "offload_param": null});
        sandbox.write("ds.json", config(json!({"zero_optimization": offload})));
    };
    let update = format!("{QUICK} --objective read --force --update ds.json --format json");
    config("swap");
    sandbox.run(&update).refuses("nvme_path \"swap\" is not a folder", "give DIR");
    sandbox.run("swap --params 1M --ds-config ds.json").refuses("nvme_path", "give DIR");
    let dry_run = "swap --params 1M --ds-config ds.json --dry-run";
    assert!(sandbox.run(dry_run).exits(0).stdout.contains("the disk space was not checked"));
    assert_eq!(
        sandbox.run(&format!("{dry_run} --format json")).json()["needs"]["disk_judged"],
        false
    );
    sandbox.shell("mkdir swap");
    let measured = sandbox.run(&update).exits(0).json()["best"]["dirs"][0]["path"].take();
    assert_eq!(measured, json!(sandbox.join("swap").canonicalize().unwrap()));
    config("/proc");
    sandbox.run(&format!("{update} .")).refuses("is on another file system", "leave out DIR");
}
