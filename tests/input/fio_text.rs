//! fio's normal and terse output, alone and mixed with its JSON.

use serde_json::{Value as Json, json};

use crate::common::{MIB, works};
use crate::samples::*;

const COMMON: &str = "--size=8M --bs=64k --direct=1 --ioengine=libaio --iodepth=4 --filename=data";

/// The terse lines, the JSON and the normal output of one run.
fn split(printed: &str) -> [String; 3] {
    let (start, end) = (printed.find("{\n").unwrap(), printed.find("\n}\n").unwrap() + 3);
    let (terse, head): (Vec<_>, Vec<_>) =
        printed[..start].split_inclusive('\n').partition(|line| line.contains("%="));
    [terse.concat(), printed[start..end].to_owned(), head.concat() + &printed[end..]]
}

#[test]
fn the_three_formats_of_one_run_give_the_same_figures() {
    need!(works("fio --version"), "fio");
    for (version, jobs, ways) in [
        (2, "--name=a --rw=write", &["write"][..]),
        (3, "--name=a --rw=randrw --numjobs=3 --group_reporting", &["read", "write"]),
        (4, "--name=a --rw=randread --lat_percentiles=1", &["read"]),
        (5, "--name=a --rw=rw --unified_rw_reporting=both", &["read", "write"]),
        (3, "--name=a --kb_base=1000 --unit_base=1 --bs=65536", &["read"]),
    ] {
        let formats = format!("--output-format=normal,terse,json --terse-version={version}");
        let printed = fio_prints(&format!("{formats} {COMMON} {jobs}"), "");
        let only = |text: &str| <[Json; 1]>::try_from(rows(text)).unwrap()[0].clone();
        let [terse, json, normal] = split(&printed).map(|text| only(&text));
        assert_eq!(only(&printed), json, "{printed}");
        for name in ["op", "pattern", "engine", "procs", "queue_depth", "block_size"] {
            assert!(!json[name].is_null() && normal[name] == json[name], "{name}: {printed}");
        }
        assert_has(&terse, json!({"op": json["op"], "block_size": null, "procs": null}));
        for (row, way) in
            [&terse, &normal].into_iter().flat_map(|row| ways.iter().map(move |way| (row, way)))
        {
            assert_has(row, json!({"bytes": json["bytes"], "seconds": json["seconds"]}));
            // Latencies are cut to whole microseconds or milliseconds, and IOPS to a whole number.
            for (metric, step) in [
                ("speed", 0.0),
                ("iops", 1.0),
                ("latency_p50", 1.0),
                ("latency_p99", 1.0),
                ("latency_max", 1.0),
            ] {
                let name = format!("{way}_{metric}");
                let exact = json[&name].as_f64().unwrap();
                let step = if metric.starts_with("lat") && printed.contains("(msec):") {
                    1e3
                } else {
                    step
                };
                assert_within(&row[&name], exact, step / exact + 1e-9);
            }
        }
    }
}

#[test]
fn any_two_formats_of_one_run_count_once() {
    let [terse, json, normal] = split(FIO_ALL_FORMATS);
    let (head, report) = normal.split_at(normal.find("swap: (groupid").unwrap());
    assert_eq!(rows([head, &terse, report].concat()), rows(&normal));
    assert_eq!(rows([head, &json, report].concat()), rows(&json));
    assert_eq!(rows(terse + &json), rows(&json));
}

#[test]
fn normal_output_gives_settings_and_exact_bytes() {
    let [row] = rows(FIO_NORMAL).try_into().unwrap();
    let expected = json!({
        "tool": "fio", "op": "read", "pattern": "random", "engine": "libaio", "procs": 1,
        "queue_depth": 4, "block_size": MIB, "bytes": 96 * MIB, "seconds": 4.008,
    });
    assert_has(&row, expected);
    let expected = json!({
        "write_speed": 0.5, "write_iops": 4096.0, "write_latency_p99": 800.0, "cpu_seconds": 0.5,
        "block_size": 131072, "queue_depth": 16, "pattern": "random",
    });
    assert_has(&rows(fio_fixture("version-2.txt"))[0], expected);
}

#[test]
fn the_disks_counters_show_whether_a_drive_answered_or_the_row_says_that_nothing_does() {
    let flags = |text: &str| warnings(&rows(text)[0]).join(" ");
    assert_eq!(flags(FIO_NORMAL), "");
    assert_eq!(flags(&fio_fixture("3.41/cached.txt")), "buffered-io");
    let (before, _) = FIO_NORMAL.split_once("Disk stats").unwrap();
    let with = |disks: &str| flags(&format!("{before}Disk stats (read/write):\n{disks}\n"));
    for (disks, code) in [
        ("", "maybe-buffered"),
        // NVMe multipath counts nothing, and enough requests are no proof of enough bytes.
        ("nvme0n1: ios=0/0, sectors=0/0, merge=0/0, ticks=0/0", "maybe-buffered"),
        ("sda: ios=96/0, merge=0/0, ticks=9/0", "maybe-buffered"),
        ("sda: ios=8/0, merge=0/0, ticks=9/0", "buffered-io"),
        // The members of an array count its bytes once more.
        (
            "md0: ios=60/0, sectors=120000/0, merge=0/0, aggrios=60/0\n\
             sda: ios=60/0, sectors=120000/0, merge=0/0",
            "maybe-buffered",
        ),
    ] {
        assert_eq!(with(disks), code, "{disks}");
    }
    assert_eq!(flags(FIO_TERSE), "maybe-buffered");
}

#[test]
fn the_workers_of_one_job_add_up_and_other_jobs_stay_apart() {
    need!(works("fio --version"), "fio");
    let run = |jobs: &str| rows(fio_prints(&format!("{COMMON} {jobs}"), ""));
    let rows = run("--name=a --numjobs=3 --name=b --wait_for=a --bs=1M");
    assert_has(job(&rows, "a"), json!({"procs": 3, "bytes": 24 * MIB, "block_size": 65536}));
    assert_has(job(&rows, "b"), json!({"procs": 1, "bytes": 8 * MIB, "block_size": MIB}));
    assert!(warnings(&rows[0]).contains(&"jobs-apart"));
    let [merged] = run("--group_reporting --name=a --name=b --bs=1M").try_into().unwrap();
    assert_has(&merged, json!({"procs": 2, "block_size": null, "queue_depth": 4}));
    assert!(warnings(&merged).contains(&"jobs-merged"));
    let verified = json!({"op": "write", "verify": 1, "read_speed": null, "bytes": 8 * MIB});
    assert_has(&run("--name=a --rw=write --verify=crc32c")[0], verified);
}

#[test]
fn the_hosts_of_a_client_add_up_once() {
    let rows = rows(fio_fixture("3.41/two-hosts.txt"));
    assert_eq!(field(&rows, "bytes"), json!([32 * MIB, 32 * MIB]));
    assert_has(job(&rows, "b"), json!({"procs": 4, "pattern": "random", "block_size": 65536}));
}

#[test]
fn terse_lines_add_up_only_where_the_disks_counters_show_one_run() {
    let [row] = rows(FIO_TERSE).try_into().unwrap();
    assert_has(&row, json!({"procs": 2, "bytes": 16 * MIB}));
    let of_two_runs = FIO_TERSE.replacen("vda;34", "vda;35", 1);
    assert_eq!(field(&rows(of_two_runs), "bytes"), json!([8 * MIB, 8 * MIB]));
    let unsure = rows(FIO_TERSE.replace(";vda;34;0;0;0;40;0;40;1.20%", ""));
    assert_eq!(field(&unsure, "bytes"), json!([8 * MIB, 8 * MIB]));
    assert!(unsure.iter().all(|row| warnings(row).contains(&"jobs-apart")));
}

#[test]
fn appended_runs_keep_their_own_settings() {
    let headless = &FIO_NORMAL[FIO_NORMAL.find("swap: (groupid").unwrap()..];
    let other = headless.replace("pid=", "pid=1").replace("swap", "bare");
    let rows = rows([&fio_fixture("version-2.txt"), FIO_NORMAL, &other].concat());
    assert_eq!(job(&rows, "old")["queue_depth"], 16);
    assert_eq!(job(&rows, "swap")["queue_depth"], 4);
    assert_has(job(&rows, "bare"), json!({"queue_depth": null, "block_size": null}));
    assert_within(&job(&rows, "bare")["bytes"], (96 * MIB) as f64, 0.001);
}

#[test]
fn spaces_that_a_web_page_made_unbreakable_change_nothing() {
    let pasted = FIO_NORMAL.replace("  ", "\u{a0} ").replace(", ", ",\u{a0}");
    assert_eq!(rows(pasted.replace(": (", ":\u{a0}(")), rows(FIO_NORMAL));
}

#[test]
fn the_totals_alone_are_read() {
    let [row] = rows(&FIO_NORMAL[FIO_NORMAL.find("Run status").unwrap()..]).try_into().unwrap();
    assert_within(&row["read_speed"], 96.0 / 1024.0 / 4.008, 0.001);
    assert_has(&row, json!({"procs": null, "block_size": null}));
}

#[test]
fn interim_reports_are_not_runs_in_any_format() {
    need!(works("fio --version"), "fio");
    let formats = "--output-format=normal,terse,json --status-interval=1";
    let printed = fio_prints(&format!("{formats} {COMMON} --name=a --rate=3M"), "");
    let outside_json = |line: &&str| {
        !line.starts_with(['{', '}']) && !line.trim().starts_with(['"', '{', '}', ']'])
    };
    let normal =
        printed.split_inclusive('\n').filter(outside_json).filter(|line| !line.contains("%="));
    assert!(printed.matches("Run status").count() > 1);
    for text in [normal.collect(), printed.clone()] {
        let [row] = rows(text).try_into().unwrap();
        assert!(row["bytes"] == 8 * MIB && warnings(&row).contains(&"interim-reports"), "{row}");
    }
    let line = FIO_TERSE.lines().next().unwrap();
    let mut earlier: Vec<_> = line.split(';').collect();
    earlier.splice(5..9, ["4096", "10240", "10", "400"]);
    let earlier = earlier.join(";").replace("vda;34", "vda;17");
    let [row] = rows(format!("{earlier}\n{line}\n")).try_into().unwrap();
    assert!(row["bytes"] == 8 * MIB && warnings(&row).contains(&"interim-reports"), "{row}");
}

#[test]
fn what_went_wrong_is_a_failed_row() {
    let (hosts, old) = (fio_fixture("3.41/two-hosts.txt"), fio_fixture("version-2.txt"));
    for (text, cause) in [
        (FIO_NORMAL[..FIO_NORMAL.find("  cpu").unwrap()].to_owned(), "cut off"),
        (hosts[..hosts.find("Disk stats").unwrap()].to_owned(), "lacks some of its jobs"),
        (
            old[..old.find("Run status").unwrap()].replace("  2000msec", "200msec"),
            "do not fit together",
        ),
        (FIO_NORMAL.replace(".0MiB", ",0MiB"), "damaged"),
        (FIO_NORMAL.replace("err= 0", "err= 5"), "Input/output error"),
        (FIO_NORMAL.replace("\n\nswap", "\nfio: terminating on signal 2\nswap"), "signal 2"),
        (FIO_TERSE[..500].to_owned(), "cut off"),
        (FIO_TERSE.replace("swap;0;0", "swap;0;28"), "No space left"),
        (format!("fio: terminating on signal 15\n{FIO_TERSE}"), "signal 15"),
    ] {
        let rows = rows(text);
        assert!(!rows.is_empty(), "{cause}");
        rows.iter().for_each(|row| assert_failed(row, cause));
    }
    need!(works("fio --version"), "fio");
    for format in ["normal", "terse"] {
        let jobs = "--name=a --rw=rw --unified_rw_reporting=mixed";
        let printed = fio_prints(&format!("--output-format={format} {COMMON} {jobs}"), "");
        assert_failed(&rows(printed)[0], "unified_rw_reporting");
    }
}
