//! The acceptance test against a data sheet.

use serde_json::{Value as Json, json};

use crate::browser::{self, Browser};
use crate::common::Sandbox;
use crate::{logs, page};

/// In GiB/s of 4K requests.
fn at_iops(iops: f64) -> f64 {
    iops / 262_144.0
}

/// Reads at 6442 MB/s, 500,000 IOPS and 100 us; writes at 4295 MB/s. `more` goes into each log.
fn drive(sandbox: &Sandbox, folder: &str, more: &str) {
    let about = "dir.1.path = /nvme\ndir.1.drives = nvme0n1\ndrive.1.name = nvme0n1\n\
                 drive.1.model = Fast <b>9\ndrive.1.firmware = 3B2Q";
    for (point, pattern, speed) in [
        (("read", 2, 16, "1M"), "seq", 6.0),
        (("read", 1, 32, "128K"), "seq", 3.0),
        (("write", 2, 16, "1M"), "seq", 4.0),
        (("read", 4, 128, "4K"), "random", at_iops(5e5)),
        (("read", 1, 1, "4K"), "random", at_iops(1e4)),
        // None of these is a data sheet's load.
        (("read", 8, 128, "4K"), "seq", at_iops(9e5)),
        (("read", 8, 32, "1M"), "seq\nio = buffered", 9.0),
        (("read", 8, 64, "64K"), "random", 7.0),
    ] {
        logs::write(
            sandbox,
            folder,
            point,
            speed,
            &format!("pattern = {pattern}\nread_iops = 1 1/s\n{about}\n{more}"),
        );
    }
}

fn verdicts(sandbox: &Sandbox, arguments: &str, status: i32) -> Json {
    let ran = sandbox.run(&format!("report {arguments} --format json")).exits(status);
    let short =
        |it: &Json| json!([it["load"], it["percent"].as_f64().map(f64::round), it["verdict"]]);
    ran.json()["datasheet"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| !it["verdict"].is_null())
        .map(short)
        .collect()
}

#[test]
fn each_promise_is_held_against_its_own_load() {
    let sandbox = Sandbox::new();
    drive(&sandbox, "logs", "");
    let promised = "logs --promised read=7000MB/s,write=5GB/s,read_iops=500K,read_latency=80us";
    assert_eq!(
        verdicts(&sandbox, &format!("{promised},write_iops=1M"), 3),
        json!([
            ["read", 92.0, "pass"],
            ["write", 86.0, "fail"],
            ["read_iops", 100.0, "pass"],
            ["write_iops", null, "unproven"],
            ["read_latency", 80.0, "fail"],
        ])
    );
    let text = sandbox.run(&format!("report {promised} --fail-below 79%")).exits(0).stdout;
    assert!(
        text.starts_with("Pass: ") && text.contains("model Fast <b>9, firmware 3B2Q"),
        "{text}"
    );
    sandbox
        .run("report logs --promised read=7000MB/s --fail-below 1")
        .exits(3)
        .says("not met by node1 /nvme");
    let csv = sandbox.run("report logs --promised read=1GB/s --columns load,verdict --format csv");
    assert!(csv.stdout.starts_with("load,verdict\nread,pass\nwrite,\n"), "{}", csv.stdout);
}

#[test]
fn a_figure_that_proves_nothing_neither_passes_nor_blames_the_drive() {
    for (more, promise, verdict) in [
        ("warning = not-device: a", "1GB/s", "unproven"),
        ("dir.1.drives = nvme0n1 nvme1n1", "1GB/s", "unproven"),
        ("warning = cpu-bound: a", "9GB/s", "unproven"),
        ("warning = cpu-bound: a", "1GB/s", "pass"),
        ("seconds = 0.01", "1GB/s", "unproven"),
        ("effective_depth = 1", "9GB/s", "unproven"),
        ("error = no", "1GB/s", "unproven"),
        ("warning = hot-drive: a", "9GB/s", "fail"),
        ("read_steady_speed = 1 GiB/s\nread_fall_after = 9 GiB", "2GB/s", "fail"),
    ] {
        let sandbox = Sandbox::new();
        drive(&sandbox, "logs", more);
        sandbox.run("report logs -o logs.json");
        for input in ["logs", "logs.json"] {
            let status = if verdict == "pass" { 0 } else { 3 };
            let all = verdicts(&sandbox, &format!("{input} --promised read={promise}"), status);
            assert_eq!(all[0][2], verdict, "{more} in {input}");
        }
    }
}

#[test]
fn each_drive_of_a_run_and_each_run_of_a_drive_is_judged_by_itself() {
    let sandbox = Sandbox::new();
    let dir = |number, speed| {
        format!(
            "dir.{number}.path = /d{number}\ndir.{number}.drives = n{number}\n\
             dir.{number}.read_speed = {speed} GiB/s\ndrive.{number}.name = n{number}\n\
             drive.{number}.model = M{number}\ndrive.{number}.firmware = F{number}\n"
        )
    };
    for (run, second) in [("logs/old", 6.0), ("logs/new", 2.0)] {
        logs::write(
            &sandbox,
            run,
            ("read", 2, 16, "1M"),
            6.0 + second,
            &(dir(1, 6.0) + &dir(2, second)),
        );
    }
    let ran = sandbox.run("report logs --promised read=6GB/s --format json").exits(3);
    let lines = ran.json()["datasheet"].as_array().unwrap().clone();
    let worst = ["drive", "drive_model", "drive_firmware", "verdict"].map(|key| &lines[0][key]);
    assert_eq!(worst, ["node1 /d2 in logs/new", "M2", "F2", "fail"]);
    logs::write(&sandbox, "logs/third", ("write", 2, 16, "1M"), 6.0, &dir(1, 6.0));
    sandbox.run("report logs/old logs/third --promised read=1GB/s").exits(3).says("by node1:/d1\n");
    assert!(lines.len() == 4 && lines[1..].iter().all(|line| line["verdict"] == "pass"));
}

#[test]
fn the_preset_measures_all_six_and_its_logs_give_the_same_verdicts() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let promised = "--promised read=1MB/s,write=1MB/s,read_iops=9,write_iops=9,\
                    read_latency=900ms,write_latency=900ms";
    let preset = "--preset datasheet --size 4M --file-size 8M --time 0.26s";
    let lines = |arguments: String| {
        sandbox.run(&format!("{arguments} {promised} --format json")).exits(0).json()
    };
    let measured = lines(format!("sweep {preset} --log-dir logs"));
    assert_eq!(measured["datasheet"].as_array().unwrap().len(), 6);
    assert_eq!(measured["datasheet"], lines("report logs".into())["datasheet"]);
    let alone =
        measured["rows"].as_array().unwrap().iter().find(|row| row["queue_depth"] == 1).unwrap();
    let ratio = alone["read_latency_mean"].as_f64().unwrap()
        / measured["datasheet"][4]["measured"].as_f64().unwrap();
    assert!((0.9..=1.001).contains(&ratio), "{ratio}");

    let started = |name: &str| {
        sandbox
            .read(&format!("logs/write_block_overlap_{name}.txt"))
            .lines()
            .nth(2)
            .unwrap()
            .to_owned()
    };
    assert!(started("t2_p1_d16_bs1M") < started("t1_p1_d1_bs4K_random"));
    let shared = sandbox
        .run(&format!("run . logs {preset} --op read --promised read=300GB/s --format table"));
    assert!(shared.exits(3).stdout.starts_with("Unproven: 2 of the 2"));

    let summary = sandbox.run(&format!("run {preset} --op read --format summary")).exits(0).stdout;
    assert!(summary.contains("random 4K read") && !summary.contains("verdict"), "{summary}");
    sandbox.run("sweep --preset datasheet --threads 4").refuses("its own threads", "--engine");
    sandbox.run("sweep --promised read_iops=1M").refuses("no point measures", "--preset");
    let plan = sandbox.run("sweep --preset datasheet --dry-run").exits(0).stdout;
    assert!(plan.contains("6 points with a tensor of 128M, about 3"), "{plan}");
}

#[test]
fn the_page_for_the_vendor_has_the_verdicts_and_the_drive() {
    need!(browser::is_installed(), "Chromium");
    let sandbox = Sandbox::new();
    drive(&sandbox, "logs", "");
    sandbox.run("report logs --promised read=9000MB/s -o page.html").exits(3);
    let mut browser = Browser::open(&sandbox.join("page.html"));
    assert_eq!(browser.texts("caption")[0], "node1 /nvme: model Fast <b>9, firmware 3B2Q");
    assert_eq!(
        browser.texts("td")[..5],
        ["sequential read", "9000 MB/s", "6442 MB/s", "71%", "fail"]
    );
    page::assert_quiet(&browser);
}
