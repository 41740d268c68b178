//! PerfKit's samples and the node exporter's text file.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use crate::common::{Sandbox, is_root, works};
use crate::logs;

fn two_nights() -> Sandbox {
    let sandbox = Sandbox::new();
    for (night, speed) in [(2, 2.0), (1, 1.0)] {
        let more = format!(
            "started = 1970-01-0{night}T00:00:00Z\nlabel.a.b = x|,|y:\"z\"\\\\\\n\nlabel.a-b = \
             2\nwarning = unstable: m"
        );
        logs::write(&sandbox, &format!("logs/{}", 9 - night), ("read", 1, 8, "1M"), speed, &more);
    }
    logs::write(&sandbox, "logs/7", ("write", 1, 8, "1M"), 3.0, "error = no space");
    sandbox
}

#[test]
fn each_figure_is_a_sample_whose_labels_perfkit_can_split() {
    let text = two_nights().run("report logs --format pkb").exits(0).stdout;
    let samples: Vec<Json> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let (first, labels) = (&samples[0], samples[0]["labels"].as_str().unwrap());
    assert!(
        samples.len() == 2
            && first["sample_uri"] != samples[1]["sample_uri"]
            && first["official"] == false
    );
    assert_eq!(
        (&first["metric"], &first["value"], &first["timestamp"]),
        (&"read_speed".into(), &2.0.into(), &86_400.0.into())
    );
    let labels: BTreeMap<_, _> = labels[1..labels.len() - 1]
        .split("|,|")
        .map(|label| label.split_once(':').unwrap())
        .collect();
    assert_eq!(
        (labels["block_size"], labels["warnings"], labels["label_a_b"]),
        ("1048576", "unstable", "2")
    );
    assert!(labels["label_a_b_"].starts_with("x¦,¦y:"));
}

#[test]
fn the_node_exporter_serves_the_newest_of_each_point() {
    need!(
        is_root()
            && works("command -v prometheus-node-exporter curl && unshare -n ip link set lo up"),
        "root, curl and the node exporter"
    );
    let sandbox = two_nights();
    sandbox
        .run("report logs --format prometheus --metric speed,latency_p99 --output a.prom")
        .exits(0);
    sandbox.write(
        "scrape.sh",
        "ip link set lo up
        prometheus-node-exporter --web.listen-address 127.0.0.1:9100 --collector.disable-defaults \
         --collector.textfile --collector.textfile.directory . &
        curl -s --noproxy '*' --retry 30 --retry-delay 1 --retry-connrefused \
         127.0.0.1:9100/metrics; kill $!",
    );
    let served = sandbox.shell("unshare -n bash scrape.sh").exits(0).stdout;
    let values = |name: &str| {
        served
            .lines()
            .filter(|line| line.starts_with(name))
            .map(|line| line.rsplit(' ').next().unwrap().parse().unwrap())
            .collect::<Vec<f64>>()
    };
    assert_eq!(values("node_textfile_scrape_error"), [0.0]);
    assert_eq!(values("aiobench_read_speed_bytes_per_second"), [2.0 * 1024f64.powi(3)]);
    assert!(
        (values("aiobench_read_latency_p99_seconds")[0] - 0.0008).abs() < 1e-12
            && values("aiobench_write_speed").is_empty()
    );
    assert_eq!(
        (values("aiobench_failed_logs").iter().sum::<f64>(), values("aiobench_warning")),
        (1.0, vec![1.0])
    );
}

#[test]
fn every_kind_of_csv_has_the_mark_that_was_asked_for() {
    let sandbox = Sandbox::new();
    sandbox.run("run --size 1M --loops 2 --log-dir logs").exits(0);
    for command in [
        "report logs",
        "report logs --pivot threads,procs",
        "report logs --nodes summarise",
        "compare logs logs",
    ] {
        let csv = |flag| sandbox.run(&format!("{command} --format csv {flag}")).exits(0).stdout;
        assert_eq!(csv("--bom"), format!("\u{feff}{}", csv("")), "{command}");
    }
}

#[test]
fn what_is_passed_on_names_no_serial_number_and_no_server() {
    let sandbox = Sandbox::new();
    for (run, serial) in [("old", "SECRET01"), ("new", "SECRET02")] {
        let more = format!(
            "dir.1.path = /proj\ndir.1.device = secret@secret:/secret\ndrive.1.serial = {serial}\n\
             dir.1.mount_options = rw,vers=4.2,username=secret{run},addr=secret"
        );
        logs::sweep(&sandbox, run, |_, _| 1.0, &more);
    }
    let printed = |command: &str, format: &str| {
        sandbox.run(&format!("{command} old new --format {format}")).exits(0).stdout
    };
    let reveals = |text: &str| ["SECRET0", "secret@", "=secret"].iter().any(|it| text.contains(it));
    for format in ["html", "markdown", "csv", "pkb", "prometheus", "deepspeed"] {
        assert!(!reveals(&printed("report", format)), "{format}");
    }
    assert!(printed("report", "html").contains("rw,vers=4.2"));
    let compared = printed("compare", "markdown");
    assert!(!reveals(&compared) && compared.contains("drive serial: hidden 2 -&gt; hidden 3"));
    assert!(printed("compare", "table").contains("SECRET01 -> SECRET02"));
}

#[test]
fn a_rate_is_named_only_where_a_point_has_one() {
    let sandbox = Sandbox::new();
    logs::write(&sandbox, "free", ("read", 1, 8, "1M"), 2.0, "rate = 0");
    logs::write(&sandbox, "paced", ("read", 1, 8, "1M"), 0.2, "rate = 200M");
    let report = |flags: &str| sandbox.run(&format!("report {flags}")).exits(0).stdout;
    for format in ["table", "prometheus", "pkb"] {
        let [free, paced] =
            ["free", "paced"].map(|run| report(&format!("{run} --format {format}")));
        let names = |text: &str, rate: &str| {
            ["=", "=\"", ":"].iter().any(|sign| text.contains(&format!("rate{sign}{rate}")))
        };
        assert!(!names(&free, "0") && names(&paced, "20"), "{format}");
    }
    assert_eq!(sandbox.run("report . --where rate>=100M --format json").rows().len(), 1);
}
