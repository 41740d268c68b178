//! Which of fio's jobs make one row, which settings they had, and whether a drive answered.

use serde_json::{Value as Json, json};

use crate::common::{MIB, works};
use crate::samples::*;

const GLOBAL: &str = "[global]\nsize=8M\nbs=1M\niodepth=4\nioengine=libaio\nfilename=data\n";

fn run_jobs(jobs: &str) -> Vec<Json> {
    rows(fio_prints(
        "--output-format=json jobs.fio",
        &format!("{GLOBAL}{}\n", jobs.replace(' ', "\n")),
    ))
}

#[test]
fn jobs_that_ran_in_turn_are_never_summed() {
    need!(works("fio --version"), "fio");
    for how in ["wait_for=a", "startdelay=1", "ramp_time=1 time_based runtime=200ms", "stonewall"] {
        let rows = run_jobs(&format!("direct=1 rate=32M [a] [b] {how}"));
        assert_eq!(field(&rows, "procs"), json!([1, 1]), "{how}");
        assert_eq!(job(&rows, "a")["bytes"], 8 * MIB, "{how}");
    }
    let rows = run_jobs("direct=1 [a] [b] wait_for=a numjobs=2 [c] wait_for=a");
    assert_has(job(&rows, "b,c"), json!({"procs": 3, "bytes": 24 * MIB}));
    let [together] = run_jobs("direct=1 startdelay=100ms [a] [b]").try_into().unwrap();
    assert_has(&together, json!({"procs": 2, "bytes": 16 * MIB, "warnings": []}));
}

#[test]
fn a_late_start_that_no_option_shows_is_seen_on_the_clock() {
    let text = fio_fixture("3.41/late-start.json");
    let apart = rows(&text);
    assert_eq!(field(&apart, "procs"), json!([1, 1]));
    assert_within(&job(&apart, "second")["read_speed"], 8.0 / 1024.0 / 0.441, 1e-9);
    assert_eq!(warnings(&apart[0]), ["jobs-apart"]);
    // In a run of a minute, the second that one job lags only lengthens the time.
    let [long] = rows(text.replace("\"runtime\" : 441", "\"runtime\" : 60000")).try_into().unwrap();
    assert_within(&long["seconds"], 61.036, 1e-5);
}

#[test]
fn fios_own_sum_of_jobs_in_turn_is_refused() {
    let [row] = rows(fio_fixture("3.41/merged-in-turn.json")).try_into().unwrap();
    assert_failed(&row, "did not run at the same time");
    need!(works("fio --version"), "fio");
    for jobs in ["[a] [b] wait_for=a", "[a] [b] startdelay=1", "[a] numjobs=2 startdelay=0-1"] {
        let [row] =
            run_jobs(&format!("direct=1 rate=32M group_reporting {jobs}")).try_into().unwrap();
        assert_failed(&row, "did not run at the same time");
    }
}

#[test]
fn each_job_has_the_global_section_that_came_before_it() {
    need!(works("fio --version"), "fio");
    let rows = run_jobs("direct=1 [large] [global] bs=64k iodepth=2 [small] stonewall");
    assert_has(job(&rows, "large"), json!({"block_size": MIB, "queue_depth": 4, "warnings": []}));
    assert_has(job(&rows, "small"), json!({"block_size": 65536, "queue_depth": 2}));
    // No figure shows the pattern, so only the last job's is certain.
    let rows = run_jobs("direct=1 rw=read [a] [global] rw=randread [b] stonewall");
    assert_has(job(&rows, "a"), json!({"pattern": null, "block_size": MIB}));
    assert_eq!(job(&rows, "b")["pattern"], "random");
}

#[test]
fn the_globals_of_a_later_job_file_are_not_those_of_an_earlier_one() {
    need!(works("fio --version"), "fio");
    let second = "<(sed 's/rw=read/rw=randread/; s/\\[a/[b/' jobs.fio)";
    let first = format!("{GLOBAL}direct=1\nrw=read\n[a]\n");
    let rows = rows(fio_prints(&format!("--output-format=json jobs.fio {second}"), &first));
    assert_has(job(&rows, "a"), json!({"pattern": null, "queue_depth": null}));
    assert_has(job(&rows, "b"), json!({"pattern": "random", "queue_depth": 4}));
}

#[test]
fn unlike_jobs_under_group_reporting_have_no_common_settings() {
    need!(works("fio --version"), "fio");
    for jobs in ["[a] [b] bs=64k iodepth=2", "[a] bs=64k iodepth=2 [b]"] {
        let [row] = run_jobs(&format!("direct=1 group_reporting {jobs}")).try_into().unwrap();
        let expected =
            json!({"block_size": null, "queue_depth": null, "procs": null, "bytes": 16 * MIB});
        assert_has(&row, expected);
        assert!(warnings(&row).contains(&"jobs-merged"));
    }
    let alike = "direct=1 bs=64k time_based runtime=1 group_reporting [a] [b] filename=other";
    let expected =
        json!({"block_size": 65536, "queue_depth": 4, "engine": "libaio", "procs": null});
    assert_has(&run_jobs(alike)[0], expected);
}

#[test]
fn one_job_keeps_its_settings_whatever_else_it_spends_time_on() {
    need!(works("fio --version"), "fio");
    for how in [
        "loops=20",
        "numjobs=3 group_reporting ramp_time=100ms time_based runtime=200ms",
        "rw=write end_fsync=1 fsync=2",
        "rw=write verify=md5 loops=2",
        "rw=randrw",
        "thinktime=10ms nrfiles=1",
    ] {
        let expected = json!({"block_size": MIB, "queue_depth": 4, "warnings": []});
        assert_has(&run_jobs(&format!("direct=1 [a] {how}"))[0], expected);
    }
}

#[test]
fn each_host_has_its_own_global_options() {
    let [row] = rows(fio_fixture("3.41/two-hosts.json")).try_into().unwrap();
    let expected = json!({
        "engine": "libaio", "queue_depth": 4, "block_size": MIB, "procs": 2, "bytes": 16 * MIB,
        "warnings": [],
    });
    assert_has(&row, expected);
    // Only the first of these two had direct=1, and older versions list both in one object.
    let [row] = rows(fio_fixture("3.33/unlike-hosts.json")).try_into().unwrap();
    assert_has(&row, json!({"block_size": null, "queue_depth": 4}));
    assert_eq!(warnings(&row), ["buffered-io"]);
}

#[test]
fn options_that_fio_lost_stay_unknown() {
    let rows = rows(fio_fixture("3.41/later-group.json"));
    assert_has(job(&rows, "a"), json!({"pattern": "seq", "block_size": MIB, "procs": 2}));
    let lost = json!({"pattern": null, "block_size": null, "queue_depth": null, "procs": null});
    assert_has(job(&rows, "b"), lost);
    assert_eq!(job(&rows, "b")["bytes"], 16 * MIB);
}

#[test]
fn every_spelling_of_a_setting_is_read() {
    need!(works("fio --version"), "fio");
    let row = &run_jobs("direct=1 [a] blocksize=0x10000 readwrite=randread ioengine=aio")[0];
    assert_has(row, json!({"block_size": 65536, "pattern": "random", "engine": "libaio"}));
    for how in ["rw=read:1M", "rw=randread percentage_random=50"] {
        assert_has(
            &run_jobs(&format!("direct=1 [a] {how}"))[0],
            json!({"op": "read", "pattern": null}),
        );
    }
}

#[test]
fn buffered_runs_are_flagged_in_every_spelling_and_order() {
    need!(works("fio --version"), "fio");
    let flagged = |jobs: &str| warnings(job(&run_jobs(jobs), "a")).join(" ");
    for jobs in [
        "[a]",
        "[a] direct=0",
        "[a] direct=0x0",
        "direct=1 [a] buffered=1",
        "direct=1 buffered=1 [a]",
        "[a] direct=1 buffered=1",
        "[a] buffered=0 direct=0",
        "buffered=0 [a] direct=0",
        "direct=1 [a] ioengine=mmap",
        "direct=0 invalidate=0 loops=50 [a] [global] direct=1 loops=1 [b] stonewall",
    ] {
        assert_eq!(flagged(jobs), "buffered-io", "{jobs}");
    }
    for jobs in ["[a] buffered=0", "buffered=1 [a] direct=1", "[a] buffered=1 direct=1 numjobs=2"] {
        assert_eq!(flagged(jobs), "", "{jobs}");
    }
}

#[test]
fn a_run_that_used_no_drive_is_flagged() {
    need!(works("fio --version"), "fio");
    for jobs in
        ["direct=1 [a] ioengine=null", "[a] ioengine=null", "[a] filename=/dev/zero ioengine=psync"]
    {
        let rows = run_jobs(&format!("rate=64M {jobs}"));
        assert_eq!(warnings(&rows[0]), ["not-device"], "{jobs}");
    }
    let normal = fio_prints("--name=a --ioengine=null --size=8M --bs=1M --rate=64M", "");
    assert_eq!(warnings(&rows(normal)[0]), ["not-device"]);
}
