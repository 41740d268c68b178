//! `aiobench::read_logs`, as another program calls it.

use std::io::ErrorKind;

use aiobench::read_logs;
use serde_json::json;

use crate::common::Sandbox;
use crate::samples::*;

#[test]
fn the_rows_say_what_report_says() {
    let sandbox = Sandbox::new();
    ALL.iter().enumerate().for_each(|(name, log)| sandbox.write(&format!("logs/{name}"), log));
    sandbox.write("logs/notes.txt", "no log");
    let logs = sandbox.join("logs");
    let reported = sandbox.run(&format!("report {} --format json", logs.display())).rows();
    let rows = read_logs([logs]).unwrap();
    assert_eq!(rows.len(), reported.len());
    for row in rows {
        let fields = json!({
            "file": row.file(), "tool": row.tool(), "host": row.host(), "op": row.op(),
            "engine": row.engine(), "threads": row.threads(), "procs": row.procs(),
            "queue_depth": row.queue_depth(), "block_size": row.block_size(),
            "read_speed": row.read_speed(), "write_speed": row.write_speed(), "error": row.error(),
        });
        let fields = fields.as_object().unwrap();
        let is_same =
            |other: &&serde_json::Value| fields.iter().all(|(key, own)| other[key] == *own);
        let same = reported.iter().find(is_same).unwrap_or_else(|| panic!("{fields:?}"));
        assert!(row.warnings().map(|(code, _)| code).eq(warnings(same)));
        assert_eq!(row.labels().count(), same["labels"].as_object().unwrap().len());
        let started = row.started().map(|time| time.duration_since(std::time::UNIX_EPOCH).unwrap());
        assert_eq!(started.map(|time| time.as_secs_f64()), same["started"].as_f64());
    }
}

#[test]
fn a_failed_run_and_a_speed_of_memory_are_not_valid() {
    let sandbox = Sandbox::new();
    let of_memory = OURS.replace("fallback =", "warning = not-device: it is tmpfs\nfallback =");
    for (log, is_valid) in [(OURS, true), (CRASHED, false), (&of_memory, false)] {
        sandbox.write("log", log);
        assert_eq!(read_logs([sandbox.join("log")]).unwrap()[0].is_valid(), is_valid, "{log}");
    }
}

#[test]
fn what_may_hide_logs_is_an_error() {
    let sandbox = Sandbox::new();
    let missing = read_logs([sandbox.join(NAME)]).unwrap_err();
    assert!(missing.kind() == ErrorKind::NotFound && missing.to_string().contains(NAME));
    sandbox.shell("mkdir logs && ln -s nowhere logs/link").exits(0);
    assert!(read_logs([sandbox.join("logs")]).unwrap_err().to_string().contains("cannot follow"));
}
