//! What a reader can do with the page, in a real browser.

use serde_json::json;

use crate::browser::{self, Browser};
use crate::common::Sandbox;
use crate::logs;
use crate::page::{assert_quiet, filter, page_of, traces};

fn choose(browser: &mut Browser, section: &str, label: &str, choice: &str) {
    browser.evaluate(&format!(
        "{{ const box = [...document.querySelectorAll('#{section} label')]
           .find(it => it.textContent.startsWith({label:?})).querySelector('select');
           box.value = {choice:?}; box.dispatchEvent(new Event('change')); }}"
    ));
}

#[test]
fn the_filter_takes_any_column_and_whole_numbers_and_says_why_nothing_is_left() {
    need!(browser::is_installed(), "Chromium");
    let sandbox = Sandbox::new();
    for (op, block, speed, more) in [
        ("read", "4K", 1.0, ""),
        ("read", "64K", 5.0, ""),
        ("write", "4K", 2.0, "engine_used = libaio"),
    ] {
        logs::write(&sandbox, "logs", (op, 1, 8, block), speed, more);
    }
    let mut browser = page_of(&sandbox);
    for (text, status) in [
        ("op=write", "1 of 1 rows"),
        ("op != write", "2 of 2 rows"),
        ("speed > 4", "1 of 1 rows"),
        ("speed>2100 MB/s", "2 of 2 rows"),
        ("latency_p99<0.81k", "3 of 3 rows"),
        ("latency_p99<0.79k", "None of the 3 rows"),
        ("4K", "2 of 2 rows"),
        ("block_size>4KiB", "1 of 1 rows"),
        ("engine=libaio", "1 of 1 rows"),
        ("speed>40", "None of the 3 rows matches"),
        ("sped>4", "There is no column sped; use op, threads"),
        ("speed>fast", "fast is no value of speed"),
    ] {
        let said = filter(&mut browser, text);
        assert!(said.starts_with(status), "{text}: {said}");
    }
    assert_quiet(&browser);
}

#[test]
fn every_host_and_change_of_a_history_can_be_reached() {
    need!(browser::is_installed(), "Chromium");
    let sandbox = Sandbox::new();
    for (host, night) in itertools::iproduct!(10..35, 1..=2) {
        let more =
            format!("host = h{host}\nstarted = 2026-03-0{night}T02:00:00Z\ncommand = c{night}");
        let folder = format!("logs/{host}/{night}");
        logs::write(&sandbox, &folder, ("read", 1, 8, "1M"), 4.0 / f64::from(night), &more);
    }
    let mut browser = page_of(&sandbox);
    assert_eq!(browser.texts("#history li").len(), 25);
    choose(&mut browser, "history", "Hosts", "25 to 25");
    assert_eq!(traces(&mut browser, "history", "name")[0], "h34");
    let runs = browser.texts("#runs dt, #runs dd");
    assert_eq!(
        (runs.len(), &*runs[0], &*runs[1]),
        (100, "2026-03-02 02:00:00 UTC", "c2 (logs/10/2)")
    );
    assert_quiet(&browser);
}

#[test]
fn a_node_that_lacks_points_is_not_the_slowest_and_a_rank_has_one_name() {
    need!(browser::is_installed(), "Chromium");
    let sandbox = Sandbox::new();
    for rank in 0..5 {
        let more = format!("host = vm\ncluster.run = r\ncluster.rank = {rank}\ncluster.ranks = 5");
        let speed = if rank == 3 { 0.8 } else { 1.0 };
        for depth in if rank == 1 { 1..2 } else { 1..5 } {
            let more = format!("{more}\ncluster.point = {depth}");
            logs::write(
                &sandbox,
                &format!("logs/rank-000{rank}"),
                ("read", 1, depth, "1M"),
                speed,
                &more,
            );
        }
    }
    let mut browser = page_of(&sandbox);
    assert_eq!(traces(&mut browser, "nodes", "y[0]")[0], "vm:3");
    assert_eq!(browser.texts("#table td")[0], "vm:0");
    assert!(!browser.evaluate("document.body.innerText").as_str().unwrap().contains("rank-000"));
    assert_quiet(&browser);
}

#[test]
fn deepspeeds_read_and_write_folders_are_one_run() {
    need!(browser::is_installed(), "Chromium");
    let sandbox = Sandbox::new();
    for ((day, speed), op) in itertools::iproduct!([("a", 1.0), ("b", 2.0)], ["read", "write"]) {
        logs::write(
            &sandbox,
            &format!("logs/{day}/_aio_bench_{op}_logs"),
            (op, 1, 8, "1M"),
            speed,
            "",
        );
    }
    let mut browser = page_of(&sandbox);
    assert_eq!(
        browser.texts("#heat option"),
        ["a", "b"].map(|it| format!("{it}/_aio_bench_{{read,write}}_logs"))
    );
    assert_eq!(browser.texts("#heat figure").len(), 2);
}

#[test]
fn curves_hold_what_is_chosen_and_match_their_controls_after_back() {
    need!(browser::is_installed(), "Chromium");
    let sandbox = Sandbox::new();
    logs::sweep(&sandbox, "logs", |_, _| 1.0, "");
    sandbox.write("other.html", "<title>other</title>");
    let mut browser = page_of(&sandbox);
    assert_eq!(browser.texts("#scaling figcaption")[1], "read at threads 4, block size 1M");
    choose(&mut browser, "scaling", "Threads", "1");
    assert_eq!(browser.texts("#scaling figcaption")[1], "read at threads 1, block size 1M");

    // A page that waits for this event is not kept whole, as one that was left long ago is not.
    browser.evaluate("addEventListener('unload', () => {})");
    let url = format!("file://{}", sandbox.join("other.html").display());
    browser.call("Page.navigate", json!({"url": url}));
    browser.wait_until("document.title === 'other'");
    let history = browser.call("Page.getNavigationHistory", json!({}));
    browser.call("Page.navigateToHistoryEntry", json!({"entryId": history["entries"][1]["id"]}));
    browser
        .wait_until("document.title === 'aiobench report' && document.readyState === 'complete'");
    let chosen = browser.evaluate("document.querySelector('#scaling select').value");
    let threads = if chosen == "1" { 1 } else { 4 };
    assert_eq!(
        browser.texts("#scaling figcaption")[1],
        format!("read at threads {threads}, block size 1M")
    );
}

#[test]
fn the_best_cell_is_framed_and_a_narrow_latency_axis_has_ticks() {
    need!(browser::is_installed(), "Chromium");
    let sandbox = Sandbox::new();
    for (depth, speed) in [(31, 1.0), (33, 3.0), (35, 2.0)] {
        logs::write(&sandbox, "logs", ("read", 1, depth, "1M"), speed, "");
    }
    let mut browser = page_of(&sandbox);
    let middle =
        "(it => it.x0 + it.x1)(document.querySelector('#heat .js-plotly-plot').layout.shapes[0])";
    assert_eq!(browser.evaluate(middle).as_f64().unwrap().round(), 2.0);
    assert_eq!(browser.texts("tr.best td")[2], "33");
    assert!(
        ["x", "y"].iter().all(|axis| browser.texts(&format!("#latency .{axis}tick")).len() > 1)
    );
}

#[test]
fn a_swipe_over_a_chart_scrolls_the_page() {
    need!(browser::is_installed(), "Chromium");
    let sandbox = Sandbox::new();
    logs::sweep(&sandbox, "logs", |_, _| 1.0, "");
    let mut browser = page_of(&sandbox);
    browser.call("Emulation.setTouchEmulationEnabled", json!({"enabled": true}));
    browser.resize(360);
    browser.wait_until("drawnWidth <= 360");
    let show = "document.querySelector('#heat .js-plotly-plot').scrollIntoView(); scrollY";
    let before = browser.evaluate(show).as_f64().unwrap();
    let mut touch = |kind: &str, points| {
        browser.call("Input.dispatchTouchEvent", json!({"type": kind, "touchPoints": points}))
    };
    touch("touchStart", json!([{"x": 150, "y": 150}]));
    for y in [130, 100, 70, 40] {
        touch("touchMove", json!([{"x": 150, "y": y}]));
    }
    touch("touchEnd", json!([]));
    browser.wait_until(&format!("scrollY > {before} + 40"));
}

/// By WCAG 2: 4.5 for text, and 3 for a chart's lines.
#[test]
fn text_and_lines_have_contrast_in_both_themes_and_in_print() {
    need!(browser::is_installed(), "Chromium");
    let sandbox = Sandbox::new();
    logs::sweep(&sandbox, "logs", |_, _| 1.0, "warning = unstable: a");
    let mut browser = page_of(&sandbox);
    let least = "{
        const light = (colour) => {
            const probe = document.body.appendChild(document.createElement('i'));
            probe.style.color = colour;
            const parts = getComputedStyle(probe).color.match(/[\\d.]+/g).map(it => it / 255);
            const [r, g, b] = parts.map(
                it => it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4);
            return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
        };
        const least = (inks, papers) => Math.min(...inks.map(light).flatMap(
            ink => papers.map(light).map(paper => Math.max(ink / paper, paper / ink))));
        [least(['var(--ink)', 'var(--faint)', 'var(--alert)'], ['var(--paper)', 'var(--card)']),
         least(COLOURS, ['var(--paper)'])]
    }";
    for (media, theme) in [("screen", "light"), ("screen", "dark"), ("print", "dark")] {
        let features = json!([{"name": "prefers-color-scheme", "value": theme}]);
        browser.call("Emulation.setEmulatedMedia", json!({"media": media, "features": features}));
        let [text, lines]: [f64; 2] = serde_json::from_value(browser.evaluate(least)).unwrap();
        assert!(text >= 4.5 && lines >= 3.0, "{media} {theme}: {text} {lines}");
    }
}
