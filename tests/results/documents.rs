//! Every command's results in the formats that render any document.

use crate::browser::{self, Browser};
use crate::common::Sandbox;
use crate::logs;

#[test]
fn a_forecast_has_the_same_figures_in_each_format() {
    let sandbox = Sandbox::new();
    let run = |format: &str| sandbox.run(&format!("swap --params 7B --dry-run --format {format}"));
    let step = &run("json").json()["step"];
    let phase = step["phases"][0]["name"].as_str().unwrap();
    for (format, expected) in [
        ("csv", format!("field,value\nstep.read_bytes,{}\n", step["read_bytes"])),
        ("markdown", format!("| phase | bytes |\n| --- | ---: |\n| {phase} | ")),
        ("html", format!(">{phase}</td>")),
    ] {
        let text = run(format).stdout;
        assert!(text.contains(&expected) && !text.contains("<script"), "{text}");
    }
}

#[test]
fn only_report_offers_the_exports_of_logs() {
    for command in ["run", "sweep", "tune", "swap", "doctor", "compare . ."] {
        let ran = Sandbox::new().run(&format!("{command} --format pkb")).exits(2);
        assert!(ran.stderr.contains("table, csv, json, markdown, html"), "{ran:?}");
    }
}

#[test]
fn a_comparison_is_a_page_on_which_text_from_logs_stays_text() {
    need!(browser::is_installed(), "Chromium");
    let sandbox = Sandbox::new();
    logs::sweep(&sandbox, "old", |_, _| 1.0, "kernel = 6.1");
    logs::sweep(&sandbox, "new", |_, _| 0.5, "kernel = <img src=x>&amp;");
    sandbox.run("compare old new --output page.html").exits(0);
    let mut browser = Browser::open(&sandbox.join("page.html"));
    assert!(browser.texts("li").contains(&"kernel: 6.1 -> <img src=x>&amp;".to_owned()));
    assert_eq!(browser.texts("td").iter().filter(|cell| *cell == "slower").count(), 24);
    assert!(browser.texts("img").is_empty() && browser.complaints().is_empty());
}

#[test]
fn a_page_has_the_warnings_of_the_request() {
    let sandbox = Sandbox::new();
    sandbox.write("ds.json", r#"{"aio": {"queue_dept": 4}}"#);
    let run = |format: &str| {
        sandbox.run(&format!("swap --params 7B --ds-config ds.json --dry-run --format {format}"))
    };
    let code = run("json").json()["warnings"][0]["code"].as_str().unwrap().to_owned();
    assert!(run("html").stdout.contains(&format!("[{code}]</dd>")));
}
