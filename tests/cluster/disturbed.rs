//! Ranks whose figures are not a drive's, or were paused.

use rustix::process::Signal;

use crate::common::running::{Running, eventually};
use crate::common::{MIB, Sandbox, codes, works};
use crate::job::{SMALL, job, logs, start};

const POINT: &str = "run --size 2M --time 1s --format json";

fn has_memory_and_a_disk(sandbox: &Sandbox) -> bool {
    sandbox.is_on_a_disk() && works("test -w /dev/shm && stat -f -c %T /dev/shm | grep -qx tmpfs")
}

fn wait_for_timed_passes(rank: &Running) {
    rank.wait_for_passes();
    eventually("the timed passes", || (rank.bytes_read() > 8 * MIB).then_some(()));
}

#[test]
fn a_node_that_measured_memory_is_in_no_total_and_a_job_with_no_drive_fails() {
    let sandbox = Sandbox::new();
    need!(has_memory_and_a_disk(&sandbox), "a build folder on a disk, and /dev/shm");
    let [root, _] = job(&sandbox, |rank| format!("{SMALL} {}", [".", "/dev/shm"][rank as usize]));
    let point = root.exits(0).json()["cluster"][0].take();
    assert!(point["nodes"] == 1 && point["left_out_nodes"][0] == "n1", "{point}");

    let [root, _] = job(&sandbox, |_| format!("{SMALL} /dev/shm")).map(|ran| ran.exits(1));
    let root = root.says("no result shows a drive's speed");
    assert!(root.rows().len() == 4 && root.json()["cluster"][0]["total_speed"].is_null());
}

#[test]
fn all_ranks_measure_a_point_again_when_one_was_paused() {
    let sandbox = Sandbox::new();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let [root, other] = [0, 1].map(|rank| start(&sandbox, rank, 2, POINT));
    wait_for_timed_passes(&other);
    other.signal(Signal::STOP);
    std::thread::sleep(std::time::Duration::from_millis(300));
    let resumed = jiff::Timestamp::now().as_duration().as_secs_f64();
    other.signal(Signal::CONT);
    let rows = root.finish().exits(0).says("again, for rank 1 on n1 [paused]").rows();
    assert_eq!((rows.len(), logs(&sandbox), other.finish().code), (2, 2, Some(0)));
    for row in rows {
        let warnings = codes(&row["warnings"]);
        // The two share a drive.
        assert!(!warnings.contains(&"paused") && !warnings.contains(&"foreign-io"), "{row}");
        assert!(row["started"].as_f64().unwrap() > resumed, "{row}");
    }
}

#[test]
fn a_rank_that_is_paused_in_each_of_three_tries_is_left_out() {
    let sandbox = Sandbox::new();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let [mut root, other] = [0, 1].map(|rank| start(&sandbox, rank, 2, POINT));
    eventually("the end of the job", || {
        other.signal(Signal::CONT);
        root.has_ended().then_some(())
    });
    let ran = root.finish().exits(0);
    assert_eq!(ran.stderr.matches(" again, for rank 1").count(), 2, "{ran:?}");
    assert_eq!(ran.json()["cluster"][0]["left_out_nodes"], serde_json::json!(["n1"]));
}
