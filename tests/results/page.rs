//! The page, in a real browser.

use serde_json::{Value as Json, json};

use crate::browser::{self, Browser};
use crate::common::Sandbox;
use crate::logs;

pub fn page_of(sandbox: &Sandbox) -> Browser {
    sandbox.run("report logs --format html --output page.html").exits(0);
    Browser::open(&sandbox.join("page.html"))
}

pub fn filter(browser: &mut Browser, text: &str) -> String {
    browser.evaluate(&format!(
        "{{ const box = document.querySelector('input'); box.value = {text:?}; \
         box.dispatchEvent(new Event('input')); }}"
    ));
    browser.texts("[role=status]").remove(0)
}

pub fn traces(browser: &mut Browser, section: &str, field: &str) -> Json {
    browser.evaluate(&format!(
        "document.querySelector('#{section} .js-plotly-plot').data.map(it => it.{field})"
    ))
}

#[track_caller]
pub fn assert_quiet(browser: &Browser) {
    assert_eq!(browser.complaints(), Vec::<&Json>::new());
}

#[test]
fn a_real_sweep_is_drawn_with_its_own_figures_in_any_window() {
    need!(browser::is_installed(), "Chromium");
    let sandbox = Sandbox::new();
    let rows = sandbox
        .run(
            "sweep --size 2M --threads 1,2 --queue-depth 1,4 --block-size 64K,256K --time 20ms \
             --log-dir logs --format json",
        )
        .exits(0)
        .rows();
    let mut browser = page_of(&sandbox);
    assert_eq!(browser.texts(".card strong").len(), 2);
    assert!(browser.texts("#machines dt").contains(&"kernel".to_owned()));
    let counts = ["heat", "scaling", "latency", "timeline", "history"]
        .map(|chart| browser.texts(&format!("#{chart} .js-plotly-plot")).len());
    assert!(counts[..3] == [4, 6, 2] && counts[3] > 0 && counts[4] == 0, "{counts:?}");
    // The second row is the shallow queue with the larger blocks.
    let cell = traces(&mut browser, "heat", "z[1][0]")[0].as_f64().unwrap();
    assert!((cell / rows[1]["read_speed"].as_f64().unwrap() - 1.0).abs() < 1e-4);
    assert_eq!(
        browser.texts("#latency .xtitle, #latency .ytitle")[..2],
        ["speed (GiB/s)", "p99 latency (ms)"]
    );

    browser.resize(360);
    browser.wait_until("document.documentElement.scrollWidth <= 360 && drawnWidth <= 360");
    browser.call(
        "Emulation.setEmulatedMedia",
        json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]}),
    );
    browser.wait_until("document.querySelector('.js-plotly-plot').layout.font.color === '#e6e9ed'");
    assert!(browser.call("Page.printToPDF", json!({}))["data"].as_str().unwrap().len() > 20_000);
    assert_quiet(&browser);
}

#[test]
fn hosts_are_overlaid_and_a_change_is_marked_on_its_night() {
    need!(browser::is_installed(), "Chromium");
    let sandbox = Sandbox::new();
    for (host, night) in
        ["a", "b"].into_iter().flat_map(|host| (1..9).map(move |night| (host, night)))
    {
        let scale = |op: &str, threads| {
            (1.0 + f64::from(night % 3) / 100.0)
                * if (host, op, threads) == ("b", "write", 4) && night >= 6 { 0.7 } else { 1.0 }
        };
        logs::sweep(
            &sandbox,
            &format!("logs/{host}/{night}"),
            scale,
            &format!("host = {host}\nstarted = 2026-03-0{night}T02:00:00Z"),
        );
    }
    let mut browser = page_of(&sandbox);
    let changes = browser.texts("#history li");
    assert!(
        changes.len() == 6
            && changes.iter().all(|change| change.starts_with("2026-03-06 · b · write, threads=4")
                && change.ends_with("-30%")),
        "{changes:?}"
    );
    assert_eq!(traces(&mut browser, "history", "x.length"), json!([8, 8, 1]));
    assert_eq!(
        traces(&mut browser, "scaling", "error_y.array.length").as_array().unwrap().len(),
        8
    );
    assert_quiet(&browser);
}

#[test]
fn the_history_names_a_halving_in_the_second_run_and_a_slow_decline() {
    need!(browser::is_installed(), "Chromium");
    for (nights, loss, said) in [(2, 0.5f64, "· -50%"), (8, 0.92, "since 2026-03-01: -44%")] {
        let sandbox = Sandbox::new();
        for night in 1..=nights {
            let folder = format!("logs/2026-03-0{night}");
            logs::write(&sandbox, &folder, ("read", 1, 8, "1M"), loss.powi(night), "");
        }
        let [change] = page_of(&sandbox).texts("#history li").try_into().unwrap();
        assert!(change.ends_with(said), "{change}");
    }
}

#[test]
fn text_from_logs_stays_text() {
    need!(browser::is_installed(), "Chromium");
    let sandbox = Sandbox::new();
    let markup = "</script><img src=x onerror=console.log(1)><a href=\"x\">%{x}<!--";
    logs::sweep(
        &sandbox,
        "logs/a",
        |_, _| 1.0,
        &format!(
            "host = {markup}\nlabel.k = {markup}\nwarning = {markup}: {markup}\nkernel = {markup}"
        ),
    );
    logs::sweep(&sandbox, "logs/<b>b", |_, _| 0.5, "host = <a href=\"x\">b</a>");
    logs::write(&sandbox, "logs/c", ("read", 2, 2, "4K"), 1.0, &format!("error = {markup}"));
    let mut browser = page_of(&sandbox);
    assert_eq!(browser.texts("body img, body a, body b, svg a"), [""; 0]);
    assert!(
        browser.texts("#machines dd").contains(&markup.to_owned())
            && browser.texts("#warnings dd")[1].starts_with(markup)
    );
    assert!(browser.texts(".legendtext").contains(&"<a href=\"x\">b</a>".to_owned()));
    assert_quiet(&browser);
}

#[test]
fn ten_thousand_rows_sort_and_filter() {
    need!(browser::is_installed(), "Chromium");
    let sandbox = Sandbox::new();
    for row in 0..10_000 {
        let block = format!("{}K", 128 << (row / 100 % 4));
        logs::write(
            &sandbox,
            &format!("logs/{}", row / 400),
            ("read", 1 + row % 10, 1 + row / 10 % 10, &block),
            1.0 + f64::from(row) / 100.0,
            "",
        );
    }
    let mut browser = page_of(&sandbox);
    assert_eq!(filter(&mut browser, ""), "200 of 10000 rows");
    assert_eq!(
        filter(&mut browser, "threads>=10 block_size=1M read queue_depth<3"),
        "50 of 50 rows"
    );
    browser.evaluate(
        "[...document.querySelectorAll('th button')].find(it => \
         it.textContent.startsWith('speed')).click()",
    );
    assert_eq!(
        browser.texts("tbody tr:first-child td")[..6],
        ["24", "read", "10", "2", "1M", "100"]
    );
    assert_quiet(&browser);
}

#[test]
fn a_terminals_grid_is_shaded_from_the_worst_to_the_best() {
    let sandbox = Sandbox::new();
    logs::sweep(&sandbox, "logs", |_, _| 1.0, "");
    let shown = sandbox
        .shell(
            "TERM=xterm NO_COLOR= script -qc '\"$AIOBENCH\" report logs --metric read_speed \
             --pivot block_size,queue_depth' /dev/null",
        )
        .stdout;
    assert!(shown.contains("48;5;53m2.08") && shown.contains("48;5;220m9.36"), "{shown:?}");
}

#[test]
fn nodes_are_mapped_against_points_with_the_slowest_first() {
    need!(browser::is_installed(), "Chromium");
    let sandbox = Sandbox::new();
    for rank in 0..50 {
        let more =
            format!("host = <b>{rank}\ncluster.run = r\ncluster.rank = {rank}\ncluster.ranks = 50");
        logs::sweep(
            &sandbox,
            &format!("logs/{rank}"),
            |_, _| if rank == 33 { 0.5 } else { 1.0 },
            &more,
        );
    }
    let mut browser = page_of(&sandbox);
    assert!(browser.texts("#nodes .ytick text").contains(&"<b>33".to_owned()));
    assert_eq!(traces(&mut browser, "nodes", "z[0]")[0], json!(vec![50; 24]));
    assert!(browser.texts(".card").iter().any(|card| card.contains("1 slow node")));
    assert_quiet(&browser);
}

#[test]
fn the_history_keeps_a_hosts_drives_and_ranks_apart_and_names_a_lapse() {
    need!(browser::is_installed(), "Chromium");
    let rank = "cluster.run = NIGHT\ncluster.rank = ";
    for (key, name) in [("label.drive = ", "drive=1"), (rank, "local rank 1")] {
        let sandbox = Sandbox::new();
        for (night, drive) in itertools::iproduct!(1..=8, 0..2) {
            let (speed, more) = match (drive, night) {
                (0, ..7) => (8.0, ""),
                (0, 7) => (40.0, "warning = not-device: a cache"),
                (0, _) => (8.0, "error = no"),
                (_, ..5) => (4.0, ""),
                _ => (2.0, ""),
            };
            let more = format!("started = 2026-03-0NIGHTT02:0{drive}:00Z\n{key}{drive}\n{more}");
            let (folder, more) =
                (format!("logs/{night}-{drive}"), more.replace("NIGHT", &night.to_string()));
            logs::write(&sandbox, &folder, ("read", 1, 8, "1M"), speed, &more);
        }
        let mut browser = page_of(&sandbox);
        let [lapse, fall] = browser.texts("#history li").try_into().unwrap();
        assert!(lapse.starts_with("2026-03-07") && lapse.ends_with("since then"), "{lapse}");
        assert!(
            fall.starts_with(&format!("2026-03-05 · {name}")) && fall.ends_with("-50%"),
            "{fall}"
        );
        assert_quiet(&browser);
    }
}

#[test]
fn large_figures_keep_their_digits_and_an_impossible_date_breaks_no_chart() {
    need!(browser::is_installed(), "Chromium");
    let (sandbox, point) = (Sandbox::new(), ("read", 1, 8, "1M"));
    logs::write(&sandbox, "logs/a", point, 4.0, "started = 1767225600\nread_iops = 1234567 1/s");
    logs::write(&sandbox, "logs/b", point, 4.0, "started = 1767225600000000");
    let mut browser = page_of(&sandbox);
    assert!(browser.texts("td").contains(&"1234567".to_owned()));
    assert_quiet(&browser);
}

#[test]
fn latency_is_drawn_against_the_rate_and_against_a_background_write() {
    need!(browser::is_installed(), "Chromium");
    let sandbox = Sandbox::new();
    for (rate, p99, more) in
        [(300, 9000, "warning = behind-rate: a"), (100, 200, ""), (200, 400, "")]
    {
        let more = format!(
            "rate = {rate}M\nread_latency_p99 = {p99} us\nread_latency_p50 = 90 us\n{more}"
        );
        logs::write(&sandbox, "one", ("read", 1, 8, "4K"), 0.1, &more);
        sandbox.shell(&format!("mkdir -p logs && mv one/* logs/read_d8_rate{rate}M.txt"));
    }
    let beside = "op = mixed\nrate = 100M\nwrite_rate = 1G\n\
                  write_speed = 1 GiB/s\nread_latency_p99 = 700 us";
    logs::write(&sandbox, "one", ("read", 1, 8, "4K"), 0.1, beside);
    sandbox.shell("mv one/* logs/mixed_d8.txt");
    let mut browser = page_of(&sandbox);
    assert_eq!(traces(&mut browser, "paced", "x")[0], json!([100, 200, 300]));
    assert_eq!(traces(&mut browser, "paced", "y"), json!([[0.2, 0.4, 9], [0.09, 0.09, 0.09]]));
    assert_eq!(traces(&mut browser, "paced", "marker.symbol")[0][2], "circle-open");
    let last = "[...document.querySelectorAll('#paced .js-plotly-plot')].at(-1).data[0]";
    assert_eq!(browser.evaluate(&format!("[{last}.x, {last}.y]")), json!([[0, 1024], [0.2, 0.7]]));
    assert_quiet(&browser);
}
