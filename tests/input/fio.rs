//! fio's JSON, from fio itself and from versions and setups that a test cannot run.

use serde_json::{Value as Json, json};

use crate::common::{MIB, codes, works};
use crate::samples::*;

/// What fio printed, and our rows of it.
fn run_fio(jobs: &str) -> (String, Vec<Json>) {
    let common = "--output-format=json --size=8M --bs=64k --direct=1 --filename=data";
    let printed = fio_prints(&format!("{common} {jobs}"), "");
    let rows = rows(&printed);
    (printed, rows)
}

#[track_caller]
fn assert_near(ours: &Json, fios: f64) {
    assert_within(ours, fios, 1e-4);
}

#[test]
fn a_mixed_group_has_fios_own_figures() {
    need!(works("fio --version"), "fio");
    let jobs = "--name=a --rw=randrw --ioengine=libaio --iodepth=4 --numjobs=4 --group_reporting";
    let (printed, rows) = run_fio(jobs);
    let [row] = rows.try_into().unwrap();
    let expected = json!({
        "tool": "fio", "op": "mixed", "pattern": "random", "engine": "libaio", "procs": 4,
        "queue_depth": 4, "block_size": 65536, "bytes": 32 * MIB, "warnings": [],
    });
    assert_has(&row, expected);
    let job = &serde_json::from_str::<Json>(&printed).unwrap()["jobs"][0];
    for way in ["read", "write"] {
        let of = |path: &str| job[way].pointer(path).unwrap().as_f64().unwrap();
        assert_near(&row[format!("{way}_speed")], of("/bw_bytes") / (1024 * MIB) as f64);
        assert_near(&row[format!("{way}_iops")], of("/iops"));
        assert_near(&row[format!("{way}_latency_p99")], of("/clat_ns/percentile/99.000000") / 1e3);
        assert_near(&row[format!("{way}_latency_max")], of("/lat_ns/max") / 1e3);
    }
}

#[test]
fn jobs_add_up_to_a_row_per_group() {
    need!(works("fio --version"), "fio");
    let (printed, rows) = run_fio("--name=a --numjobs=4 --name=b --stonewall --rw=write");
    assert_eq!(field(&rows, "procs"), json!([4, 1]));
    assert_eq!(field(&rows, "bytes"), json!([32 * MIB, 8 * MIB]));
    let report: Json = serde_json::from_str(&printed[printed.find("{\n").unwrap()..]).unwrap();
    let runtimes = (0..4).map(|job| report["jobs"][job]["read"]["runtime"].as_u64().unwrap());
    assert_near(&rows[0]["read_speed"], 1e3 / 32.0 / runtimes.max().unwrap() as f64);
    assert!(rows[0]["read_latency_p99"].is_null());
}

#[test]
fn a_write_that_is_verified_is_no_mixed_run() {
    need!(works("fio --version"), "fio");
    let row = |how: &str| run_fio(&format!("--name=a --rw=write {how}")).1.remove(0);
    for how in ["--verify=crc32c", "--verify_pattern=0xff"] {
        assert_has(
            &row(how),
            json!({"op": "write", "verify": 1, "bytes": 8 * MIB, "read_speed": null}),
        );
    }
    let backlog = row("--verify=crc32c --verify_backlog=1");
    assert_has(&backlog, json!({"op": "mixed", "read_speed": backlog["write_speed"]}));
}

#[test]
fn interim_reports_are_not_runs() {
    need!(works("fio --version"), "fio");
    let (printed, rows) = run_fio("--status-interval=1 --name=a --rate=3M");
    assert!(printed.matches("fio version").count() > 1);
    assert_eq!(field(&rows, "bytes"), json!([8 * MIB]));
    assert_eq!(codes(&rows[0]["warnings"]), ["interim-reports"]);
}

#[test]
fn a_job_that_fails_is_a_failed_row() {
    need!(works("fio --version"), "fio");
    assert_failed(&run_fio("--name=a --rw=write --bs=100").1[0], "Invalid argument");
}

#[test]
fn clients_add_up_once_and_the_last_of_repeated_keys_holds() {
    let [row] = rows(FIO).try_into().unwrap();
    let expected = json!({
        "read_speed": 2.0, "read_iops": 2048.0, "procs": 4, "block_size": MIB,
        "host": "node1,node2",
    });
    assert_has(&row, expected);
}

#[test]
fn sorted_keys_change_nothing() {
    let mut report: Json = serde_json::from_str(FIO).unwrap();
    report.sort_all_objects();
    assert_eq!(rows(format!("{report}")), rows(FIO));
    assert_eq!(rows(format!("a note\n{report:#}")), rows(FIO));
}

#[test]
fn each_direction_of_a_mixed_group_has_its_own_runtime() {
    let writes = r#""write": {"io_bytes": 1073741824, "runtime": 4000}, "read""#;
    let [row] = rows(FIO.replace("\"read\"", writes)).try_into().unwrap();
    assert_has(&row, json!({"op": "mixed", "read_speed": 2.0, "write_speed": 0.5, "seconds": 4.0}));
}

#[test]
fn cpu_time_is_a_share_of_each_jobs_runtime() {
    let cpu = r#""usr_cpu": 10, "sys_cpu": 15, "job_runtime": 4000, "hostname""#;
    let row = &rows(FIO.replace("\"hostname\"", cpu))[0];
    assert_has(row, json!({"cpu_seconds": 2.0, "read_cpu_per_gib": 0.5}));
}

#[test]
fn version_2_counts_kibibytes_and_microseconds() {
    let row = &rows(include_str!("../../fixtures/logs/fio/version-2.json"))[0];
    assert_has(row, json!({"write_speed": 0.5, "write_latency_p99": 800.0, "block_size": null}));
}

#[test]
fn what_makes_a_figure_doubtful_is_said() {
    assert_eq!(rows(FIO.replace("\"1M\"", "\"1MiB\""))[0]["block_size"], 1_000_000);
    assert_eq!(codes(&rows(FIO.replace("direct", "other"))[0]["warnings"]), ["buffered-io"]);
    assert_failed(&rows(&FIO[..FIO.len() - 9])[0], "cut off");
    assert_failed(&rows(format!("fio: terminating on signal 2\n{FIO}"))[0], "signal 2");
    assert_failed(&rows(FIO.replace("\"read\"", "\"mixed\""))[0], "unified_rw_reporting");
}
