//! `--columns`, speeds in MB/s, and what makes a pasted result stand alone.

use serde_json::json;

use crate::common::Sandbox;
use crate::logs;

const MACHINE: &str = "kernel = 6.1.0\ndrive.1.model = Fast 9\ndrive.1.firmware = 007\n\
                       drive.1.serial = SECRET\ndir.1.path = /nvme\n\
                       dir.1.mount_options = rw,addr=SECRET\ncommand = aiobench sweep /nvme\n\
                       started = 2026-03-01T02:00:00Z";

fn swept() -> Sandbox {
    let sandbox = Sandbox::ignoring_other_io();
    logs::sweep(&sandbox, "logs", |_, _| 1.0, MACHINE);
    sandbox
}

fn csv(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let ran = sandbox.run(&format!("{arguments} --format csv")).exits(0);
    ran.stdout.lines().map(str::to_owned).collect()
}

#[test]
fn columns_are_picked_and_ordered_in_every_format() {
    let (sandbox, report) = (swept(), "report logs --columns kernel,drive_firmware,op,drive_model");
    assert_eq!(
        csv(&sandbox, report)[..2],
        ["kernel,drive_firmware,op,drive_model", "6.1.0,007,read,Fast 9"]
    );
    let row =
        json!({"kernel": "6.1.0", "drive_firmware": "007", "op": "read", "drive_model": "Fast 9"});
    assert_eq!(sandbox.run(&format!("{report} --format json")).rows()[0], row);
    assert!(
        sandbox
            .run(&format!("{report} --format markdown"))
            .stdout
            .contains("| 6.1.0 | 007 | read |")
    );
    assert!(sandbox.run(report).stdout.contains("\n6.1.0   007       read   Fast 9\n"));
    assert_eq!(
        csv(&sandbox, "compare logs logs --columns verdict,ratio")[..2],
        ["verdict,ratio", "same,1"]
    );
    assert!(
        csv(&sandbox, "compare logs logs --columns brief")[0]
            .starts_with("op,threads,queue_depth,block_size,metric")
    );
    let grid = "report logs --pivot block_size,queue_depth --columns queue_depth=8,block_size";
    assert!(csv(&sandbox, grid)[1].ends_with(",131072"));
}

#[test]
fn brief_is_a_dozen_columns_with_the_best_marked_and_whatever_tells_rows_apart() {
    let sandbox = swept();
    let lines = csv(&sandbox, "report logs --columns brief");
    assert_eq!(
        lines[0],
        "op,threads,queue_depth,block_size,speed,speed_mb,margin,iops,latency_p99,cpu_per_gib,\
         best,warnings"
    );
    let best: Vec<_> = lines[1..].iter().filter(|line| line.contains(",best,")).collect();
    assert!(
        best.len() == 2 && best.iter().all(|line| line.contains(",4,128,1048576,")),
        "{best:?}"
    );
    logs::sweep(&sandbox, "logs/other", |_, _| 0.5, &format!("{MACHINE}\nhost = node2"));
    assert!(csv(&sandbox, "report logs --columns brief")[0].contains("block_size,host,speed"));
}

#[test]
fn a_row_that_goes_both_ways_shows_both() {
    let sandbox = Sandbox::new();
    logs::write(&sandbox, "logs", ("read", 1, 1, "1M"), 2.0, "op = mixed\nwrite_speed = 1 GiB/s");
    assert_eq!(
        csv(&sandbox, "report logs --columns speed_mb,best"),
        ["read_speed_mb,write_speed_mb,best", "2147.483648,1073.741824,best:read best:write"]
    );
}

#[test]
fn speeds_are_filtered_in_a_data_sheets_units() {
    let sandbox = Sandbox::new();
    logs::write(&sandbox, "logs", ("read", 1, 1, "1M"), 1.0, "");
    for (condition, status) in [
        ("speed>1073MB/s", 0),
        ("speed>1074MB/s", 1),
        ("read_speed_mb>1073", 0),
        ("read_speed_mb>1074", 1),
        ("speed<1.1GB/s", 0),
        ("speed>1.073MB/s", 2),
        ("speed_mb>1.073", 2),
        ("speed>1Gb/s", 2),
    ] {
        sandbox.run(&format!("report logs --where {condition}")).exits(status);
    }
}

#[test]
fn a_wrong_column_is_refused_before_any_work_or_costs_no_measurement() {
    let sandbox = swept();
    for command in ["report logs", "sweep", "run", "tune", "swap --params 1M"] {
        sandbox.run(&format!("{command} --columns op,sped")).refuses("\"sped\"", "read_speed");
    }
    sandbox.run("ab . logs --columns speed").refuses("\"speed\"", "new_speed");
    sandbox.run("report logs --columns op --format pkb").refuses("fixed fields", "csv");
    assert_eq!(sandbox.list("."), ["logs"]);
    let ran = sandbox.run("run --size 1M --loops 1 --columns label_none --format json");
    assert!(ran.exits(1).says("label_none").row()["read_speed"].is_f64());
}

#[test]
fn json_and_markdown_name_the_best_the_machine_and_the_command_but_no_serial_number() {
    let sandbox = swept();
    let ran = sandbox.run("report logs --where threads=1 --format json").exits(0);
    let json = ran.json();
    assert_eq!(json["best"].as_array().unwrap().len(), 2);
    assert_eq!([&json["best"][1]["op"], &json["best"][1]["threads"]], [&json!("write"), &json!(1)]);
    assert_eq!(json["machine"]["drive_model"], json!(["Fast 9"]));
    assert_eq!(json["command"], "aiobench report logs --where threads=1 --format json");
    let run =
        json!({"name": "logs", "date": "2026-03-01T02:00:00Z", "command": "aiobench sweep /nvme"});
    assert_eq!(json["runs"], json!([run]));
    let markdown = sandbox.run("report logs --format markdown").exits(0).stdout;
    for part in ["best read_speed", "**kernel:** 6.1.0", "by aiobench sweep /nvme"] {
        assert!(markdown.contains(part), "{markdown}");
    }
    assert!(!markdown.contains("SECRET") && !ran.stdout.contains("SECRET"));
}

#[test]
fn a_log_has_its_command_as_a_shell_would_take_it() {
    let sandbox = Sandbox::ignoring_other_io();
    let ran = sandbox.shell(r#""$AIOBENCH" run --size 1M --loops 1 --label 'a=$(x) y'"#);
    assert_eq!(ran.log()["command"], "aiobench run --size 1M --loops 1 --label 'a=$(x) y'");
}

/// `python/tests` reads the cells with another library.
#[test]
fn every_command_writes_a_workbook() {
    let sandbox = swept();
    for command in ["report logs", "compare logs logs", "doctor", "swap --params 7B --ram 1T"] {
        sandbox.run(&format!("{command} -o out.xlsx")).exits(0);
        assert!(std::fs::read(sandbox.join("out.xlsx")).unwrap().starts_with(b"PK"));
    }
}
