//! Our own JSON, as the input of `report` and `compare`.

use serde_json::Value as Json;

use crate::common::Sandbox;
use crate::logs;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/logs");

/// But for the file, and the last digit of a figure that was divided by its passes.
#[track_caller]
fn assert_alike(left: &Json, right: &Json) {
    match (left, right) {
        (Json::Object(own), Json::Object(other)) if own.len() == other.len() => {
            own.iter().filter(|it| it.0 != "file").for_each(|it| assert_alike(it.1, &other[it.0]));
        }
        (Json::Array(own), Json::Array(other)) if own.len() == other.len() => {
            own.iter().zip(other).for_each(|(own, other)| assert_alike(own, other));
        }
        _ => {
            let pair = left.as_f64().zip(right.as_f64());
            let is_near = pair.is_some_and(|(own, other)| (own - other).abs() <= own * 1e-14);
            assert!(is_near || left == right, "{left} is not {right}");
        }
    }
}

#[test]
fn a_real_sweep_reads_back_with_its_leaders_and_counts_once_beside_its_logs() {
    let sandbox = Sandbox::ignoring_other_io();
    let sweep = "sweep --size 1M --loops 3 --threads 1 --block-size 64K --label a=007";
    sandbox.run(&format!("{sweep} --log-dir logs -o sweep.json"));
    let [logs, json] = ["logs", "sweep.json"].map(|it| sandbox.run(&format!("report {it}")).stdout);
    assert_eq!(logs, json);
    let both = sandbox.run("report sweep.json logs --format json").says("copies of runs");
    assert_eq!(both.rows(), sandbox.run("report logs --format json").rows());
    assert!(
        sandbox
            .run("compare logs sweep.json --format json")
            .rows()
            .iter()
            .all(|it| it["old_speed"] == it["new_speed"])
    );
}

#[test]
fn the_rows_of_every_tool_read_back_as_they_were() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("report {FIXTURES} -o all.json")).exits(0);
    let before: Json = serde_json::from_str(&sandbox.read("all.json")).unwrap();
    let after = sandbox.run("report all.json --format json").exits(0).json();
    let sorted = |json: &Json| {
        let mut rows = json["rows"].as_array().unwrap().clone();
        rows.sort_by_cached_key(|row| row["file"].as_str().unwrap().to_owned());
        Json::from(rows)
    };
    assert!(before["rows"].as_array().unwrap().len() > 10);
    assert_alike(&sorted(&before), &sorted(&after));
}

#[test]
fn two_reports_are_two_runs_and_one_that_lacks_points_passes_no_gate() {
    let sandbox = Sandbox::new();
    for (name, scale) in [("old", 1.0), ("new", 0.5)] {
        logs::sweep(&sandbox, "logs", |_, _| scale, "round = 1\nplanned_logs = 24");
        sandbox.run(&format!("report logs -o {name}.json")).exits(0);
    }
    assert_eq!(
        sandbox.run("report old.json new.json --repeats summarise --format json").rows().len(),
        48
    );
    sandbox.run("compare old.json old.json --fail-below 0.6").exits(0);
    sandbox.run("compare old.json new.json --fail-below 0.9").exits(3);
    sandbox.run("report old.json --where threads=1 -o half.json").exits(0);
    sandbox.run("compare old.json half.json --fail-below 0.6").exits(3).says("lacks 12 of");
    sandbox.run("report old.json -o old.json").refuses("would overwrite", "another file");
}

#[test]
fn joined_and_summarised_rows_are_judged_as_their_logs_are() {
    let sandbox = Sandbox::new();
    let more = "planned_logs = 26\ndrive.1.serial = S1\ndir.1.mount_options = rw,addr=a\nround =";
    logs::sweep(&sandbox, "logs", |_, _| 1.0, &format!("{more} 1"));
    logs::write(&sandbox, "logs", ("write", 4, 32, "1M"), 1.0, &format!("{more} 1\nerror = died"));
    let cached = format!("{more} 2\nthreads = 4\nwarning = not-device: a");
    logs::write(&sandbox, "logs", ("write", 5, 128, "1M"), 99.0, &cached);
    let table = sandbox.run("report logs").stdout;
    for flags in ["--metric speed", "--repeats summarise", "--pivot threads,queue_depth"] {
        sandbox.run(&format!("report logs {flags} -o out.json")).exits(0);
        assert_eq!(sandbox.run("report out.json --strict").exits(1).stdout, table);
        let gate =
            sandbox.run("compare logs out.json --fail-below 0.1").exits(3).says("lacks 1 of");
        assert!(gate.stdout.contains("no difference in machine"), "{}", gate.stdout);
    }
    sandbox.run("report logs --metric speed -o out.json");
    sandbox.write("old.json", sandbox.read("out.json").replace("\"logs\":", "\"other\":"));
    sandbox.run("report old.json").exits(1).says("lacks its logs");
}

#[test]
fn joined_rows_and_a_clusters_ranks_read_back() {
    let sandbox = Sandbox::new();
    for rank in 0..4 {
        let more = format!("cluster.run = r\ncluster.rank = {rank}\ncluster.ranks = 4");
        logs::sweep(&sandbox, &format!("logs/{rank}"), |_, _| 1.0 + f64::from(rank), &more);
    }
    sandbox.run("report logs -o job.json").exits(0);
    assert_eq!(sandbox.run("report job.json").stdout, sandbox.run("report logs").stdout);
    sandbox.run("report logs/0 --metric speed -o joined.json").exits(0);
    assert_eq!(sandbox.run("report joined.json").stdout, sandbox.run("report logs/0").stdout);
}

#[test]
fn json_that_is_partial_damaged_newer_or_not_named_is_not_read() {
    let sandbox = Sandbox::new();
    logs::sweep(&sandbox, "logs", |_, _| 1.0, "");
    let whole = sandbox.run("report logs --format json").stdout;
    for (text, cause) in [
        (sandbox.run("report logs --columns brief --format json").stdout, "lacks the field"),
        (whole[..whole.len() / 2].to_owned(), "EOF"),
        (whole.replace("\"schema\": 1", "\"schema\": 2"), "upgrade it"),
        (whole.replace("\"read_speed\":2", "\"read_speed\":-2"), "wrong read_speed"),
    ] {
        sandbox.write("bad.json", text);
        sandbox.run("report bad.json").exits(1).says(cause);
    }
    sandbox.write("logs/report.json", whole);
    assert_eq!(sandbox.run("report logs --format json").says("that you name").rows().len(), 24);
}
