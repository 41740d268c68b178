//! The verdict of `swap --dry-run` on a node's memory and disk.

use serde_json::{Value as Json, json};

use crate::common::mounts::{MOUNTING, Mount, can_mount};
use crate::common::{Sandbox, codes};
use crate::jobs::{LARGE_NODE, answer, answer_without_writes, config, patched, problems, zero};

fn dry_run(sandbox: &Sandbox, flags: &str) -> Json {
    answer_without_writes(sandbox, &format!("swap --dry-run --format json {flags}"))
}

fn optimizer_in(folder: &str) -> String {
    config(zero(json!({"offload_optimizer": {"nvme_path": folder}, "offload_param": null})))
}

#[test]
fn huge_sub_groups_lock_too_much_and_the_fixes_that_are_offered_do_not() {
    let sandbox = Sandbox::ignoring_other_io();
    let huge = json!({"sub_group_size": 1e12, "offload_optimizer": {"buffer_count": 3}});
    let huge = patched(&serde_json::from_str(&optimizer_in(".")).unwrap(), &zero(huge));
    let answer_for = |config: &Json| {
        sandbox.write("ds.json", config.to_string());
        dry_run(&sandbox, "--params 400B --ranks 8 --world-size 16 --ram 1T --ds-config ds.json")
    };
    let answer = answer_for(&huge);
    // For each of the node's parameters, three buffers of four bytes and a gradient of two.
    assert_eq!(answer["needs"]["locked_memory_bytes"], 14 * 200_000_000_000u64);
    assert_eq!(problems(&answer), ["buffer-count", "locked-memory"]);
    let fixes = answer["needs"]["problems"].as_array().unwrap().iter().map(|it| &it["patch"]);
    assert_eq!(problems(&answer_for(&fixes.fold(huge, |it, fix| patched(&it, fix)))), [""; 0]);
}

#[test]
fn a_user_who_may_not_lock_the_buffers_is_stopped() {
    let ran =
        Sandbox::public().as_ordinary_user(40_017, "ulimit -l 64", "swap --params 4M --dry-run");
    assert!(ran.exits(3).stdout.starts_with("Will not run: each rank locks"));
}

#[test]
fn seven_billion_on_eight_ranks_keep_their_weights_in_memory() {
    let sandbox = Sandbox::ignoring_other_io();
    let only_weights = json!({"offload_optimizer": null, "offload_param": {"max_in_cpu": null}});
    sandbox.write("ds.json", config(zero(only_weights)));
    let ran = sandbox.run(&format!("swap --params 7B --ranks 8 --ds-config ds.json {LARGE_NODE}"));
    assert!(ran.exits(0).stdout.contains("Nothing is swapped"));
}

#[test]
fn under_a_launcher_only_a_dry_run_with_the_world_size_is_made() {
    let sandbox = Sandbox::ignoring_other_io();
    let launched = |flags: &str| {
        sandbox.shell(&format!("RANK=1 WORLD_SIZE=2 LOCAL_RANK=1 \"$AIOBENCH\" {flags}"))
    };
    for flags in ["tune", "swap --params 4M --world-size 2", "swap --params 4M --dry-run"] {
        launched(flags).refuses("one of several ranks", "start it once");
    }
    let allowed = launched("swap --params 4M --world-size 2 --dry-run --format json");
    assert_eq!(answer(allowed)["job"]["world_size"], 2);
}

#[test]
fn a_config_that_swaps_to_another_disk_is_warned_of() {
    let sandbox = Sandbox::ignoring_other_io();
    let warning = |folder: &str| {
        sandbox.write("ds.json", optimizer_in(folder));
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
    sandbox.write("ds.json", optimizer_in("m"));
    assert!(lacks_room("--ds-config ds.json"), "with no DIR, nvme_path is judged");
}

#[test]
fn flags_for_an_optimizer_that_is_not_swapped_are_warned_of() {
    let answer = dry_run(
        &Sandbox::ignoring_other_io(),
        "--params 1B --workload inference --compute-time 1s",
    );
    assert_eq!(codes(&answer["warnings"]), ["guessed-shape", "no-optimizer"]);
}
