//! What `kv` does on the disk, and what it concludes.

use serde_json::{Value as Json, json};

use crate::common::mounts::{MOUNTING, Mount, can_mount};
use crate::common::{MIB, Sandbox, codes, works};

/// A request loads 3 files of 256 KiB, and stores one.
pub const SMALL: &str = "--bytes-per-token 4K --prompt-tokens 256 --hit-rate 0.75 --working-set 3M";
const QUICK: &str = "--arrival-rate 40 --requests 8 --max-write 20M --format json";

fn number(json: &Json) -> f64 {
    json.as_f64().unwrap()
}

#[test]
fn the_kernel_moves_the_bytes_that_it_reports_and_report_reads_its_logs() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    sandbox.shell("mkdir a b").exits(0);
    let (ran, read, written) =
        sandbox.run_counted(&format!("kv a b {SMALL} {QUICK} --log-dir logs"));
    let (rows, kv) = (ran.rows(), ran.exits(0).json()["kv"].take());
    let stated = rows.iter().find(|row| row["rate"] == 30 * MIB).unwrap();
    assert_eq!((&stated["bytes"], &kv["requests"]), (&json!(2 * 8 * MIB), &json!(8)));
    let timed: f64 = rows.iter().map(|row| number(&row["bytes"])).sum();
    let unexplained = (read + written) as f64 / (timed + 6.0 * MIB as f64);
    assert!((1.0..1.15).contains(&unexplained) && written < 22 * MIB, "{read} {written} {timed}");
    assert!(number(&kv["load_p50_seconds"]) <= number(&kv["load_p99_seconds"]));
    assert_eq!(number(&kv["break_even_prefill_rate"]), 192.0 / number(&kv["load_p99_seconds"]));
    assert!(sandbox.list("a").is_empty() && sandbox.list("b").is_empty());
    assert_eq!(sandbox.run("report logs --format json").exits(0).rows().len(), 3);
    let plan = sandbox.run("swap --params 1B --from logs");
    plan.refuses("the logs have no read speed", "name the logs of a sweep");
}

#[test]
fn a_slow_prefill_loses_and_a_fast_one_wins() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let kv = |rate: &str| {
        let flags = format!("--arrival-rate 5 --requests 2 --max-write 12M --prefill-rate {rate}");
        sandbox.run(&format!("kv {SMALL} {flags} --format json")).exits(0).json()["kv"].take()
    };
    let (slow, fast) = (kv("0.01"), kv("1e9"));
    let rates = ["arrival_rate", "winning_arrival_rate", "losing_arrival_rate"];
    assert!(slow["wins"] == true && rates.map(|it| number(&slow[it])).is_sorted(), "{slow}");
    assert!(fast["wins"] == false && fast["losing_arrival_rate"] == 0.0, "{fast}");
}

#[test]
fn a_search_that_the_write_cap_prevents_claims_no_limit() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let flags = "--arrival-rate 1 --requests 1 --max-write 4M --prefill-rate 0.01";
    let text = sandbox.run(&format!("kv {SMALL} {flags}")).exits(0).stdout;
    assert!(text.contains("at 1 requests/s.") && text.contains("anywhere in between"), "{text}");
}

#[test]
fn more_requests_than_the_disk_can_take_give_no_break_even_rate() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let flags = "--arrival-rate 1e8 --requests 8 --max-write 12M --format json";
    let json = sandbox.run(&format!("kv {SMALL} {flags}")).exits(0).says("[behind-rate]").json();
    assert!(json["kv"]["keeps_up"] == false && json["kv"]["break_even_prefill_rate"].is_null());
}

#[test]
fn each_store_is_one_direct_write_and_a_rename_and_none_is_flushed() {
    need!(works("strace -o /dev/null true"), "strace");
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let calls = "openat,rename,renameat,renameat2,pwrite64,fsync,fdatasync";
    let trace = format!("strace -ff -y -e {calls} -o trace \"$AIOBENCH\" kv {SMALL} {QUICK}");
    let lines = sandbox.shell(&format!("{trace} >/dev/null && cat trace.*")).exits(0).stdout;
    let count = |words: &[&str]| {
        lines.lines().filter(|line| words.iter().all(|word| line.contains(word))).count()
    };
    let stores = count(&["rename", ".tmp", ".bin"]);
    assert!(stores >= 12 + 8, "{stores}");
    assert_eq!(count(&["openat", ".tmp", "O_EXCL", "O_DIRECT"]), stores);
    assert_eq!(count(&["pwrite64", ".tmp", "= 262144"]), stores);
    assert_eq!(count(&["sync(", "_g0"]), 0);
}

#[test]
fn what_cannot_be_measured_is_refused() {
    let sandbox = Sandbox::ignoring_other_io();
    for (flags, cause, fix) in [
        ("", "needs a model", "--model"),
        ("--bytes-per-token 4K --hit-rate 0", "no whole block", "--hit-rate"),
        ("--bytes-per-token 4K --max-write 1M", "needs to write", "--working-set"),
        ("--bytes-per-token 1G", "a file of 64.0 GiB", "--block-tokens"),
        ("--bytes-per-token 4K --working-set 900T", "of disk space", "--working-set"),
    ] {
        sandbox.run(&format!("kv {flags}")).refuses(cause, fix);
    }
    let dry = sandbox.run("kv --bytes-per-token 4K --max-write 1M --dry-run").exits(0);
    dry.says("a real run would be refused").says("--max-write is 1M");
    assert!(sandbox.list(".").is_empty());
}

#[test]
fn memory_gets_no_verdict() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::new();
    let _mount = Mount::new(&sandbox, "-t tmpfs none");
    let ran = sandbox.run(&format!("kv m {SMALL} {QUICK} --prefill-rate 1"));
    if !sandbox.takes_direct_io("m") {
        return ran.refuses("O_DIRECT", "");
    }
    let json = ran.exits(1).json();
    assert!(json["kv"]["wins"].is_null() && json["kv"]["load_p50_seconds"].is_null());
    assert!(codes(&json["rows"][0]["warnings"]).contains(&"not-device"));
}
