//! A job's logs: those that cannot be saved, and those that are in the way.

use crate::common::Sandbox;
use crate::common::mounts::{Mount, can_mount};
use crate::common::running::Running;
use crate::job::{SMALL, logs, start, wait_for};

const POINT: &str = "run --size 1M --time 1s --format json";
const LOG: &str = "read_block_overlap_t1_p1_d32_bs1M.txt";

/// Puts a folder where the rank's log is to go, once it measures.
fn block_the_log(sandbox: &Sandbox, rank: u32, running: &Running) {
    let folder = format!("aiobench-logs/*/rank-000{rank}");
    running.wait_for_passes();
    sandbox.shell(&format!("cd {folder} && mkdir {LOG}")).exits(0);
}

#[test]
fn a_figure_whose_log_cannot_be_saved_is_in_the_table_with_the_true_cause() {
    for rank in [0, 1] {
        let sandbox = Sandbox::new();
        let [root, other] = [0, 1].map(|rank| start(&sandbox, rank, 2, POINT));
        block_the_log(&sandbox, rank, [&root, &other][rank as usize]);
        let ran = root.finish().exits(1).says(&format!("rank {rank} on n{rank}: cannot save"));
        let ran = ran.says("File exists");
        assert_eq!(ran.json()["cluster"][0]["nodes"], 2);
        assert!(ran.rows().iter().filter(|row| row["file"].is_null()).count() == 1, "{ran:?}");
        other.finish().exits(1);
    }
}

#[test]
fn when_the_shared_folder_fills_up_each_rank_prints_its_own_figure() {
    need!(can_mount(), "root and mounts");
    let sandbox = Sandbox::new();
    let _mount = Mount::new(&sandbox, "-t tmpfs -o size=200k none");
    let flags = "run --size 1M --time 2s --format json --log-dir m --sync-timeout 3s";
    let [root, other] = [0, 1].map(|rank| start(&sandbox, rank, 2, flags));
    // The second answer starts the point.
    wait_for(&sandbox, "m/.aiobench/*/*/2-answer");
    sandbox.shell("cat /dev/zero >m/filling").says("No space left");
    assert!(other.finish().exits(1).says("No space left").log().contains_key("read_speed"));
    assert!(root.finish().exits(1).says("No space left").row()["read_speed"].is_f64());
}

#[test]
fn a_rank_that_has_no_rank_0_to_tell_prints_the_log_that_it_cannot_save() {
    let sandbox = Sandbox::new();
    let alone = start(&sandbox, 1, 2, &format!("{POINT} --sync none --run-id a"));
    block_the_log(&sandbox, 1, &alone);
    assert!(alone.finish().exits(1).says("cannot save").log().contains_key("read_speed"));
}

#[test]
fn an_unsynchronised_job_replaces_logs_only_by_force_and_never_those_of_a_live_one() {
    let sandbox = Sandbox::new();
    let rank =
        |arguments: &str| start(&sandbox, 1, 2, &format!("{arguments} --sync none --run-id a"));
    rank(SMALL).finish().exits(0);
    rank(SMALL).finish().refuses("already exists", "--force");
    rank(&format!("{SMALL} --force")).finish().exits(0);
    let live = rank("run --size 1M --time 1h");
    live.wait_for_passes();
    rank(&format!("{SMALL} --force")).finish().refuses("another aiobench", "wait");
    assert_eq!(
        (logs(&sandbox), sandbox.list("aiobench-logs/job-a/rank-0001/.aiobench/replaced").len()),
        (2, 1)
    );
}

#[test]
fn force_is_refused_in_the_folder_of_a_live_rank() {
    let sandbox = Sandbox::new();
    let job = [0, 1].map(|rank| start(&sandbox, rank, 2, "run --size 1M --time 1h"));
    job[1].wait_for_passes();
    sandbox
        .shell("\"$AIOBENCH\" run --size 1M --force --log-dir aiobench-logs/*/rank-0001")
        .refuses("another aiobench", "wait");
}
