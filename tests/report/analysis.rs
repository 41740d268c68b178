//! Metrics, joins, repeats, `--where`, `--sort`, `--top` and `--pivot`.

use serde_json::json;

use crate::scene::{Scene, assert_has, field};

pub fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

fn grid() -> Scene {
    let scene = Scene::new();
    for (point, speed) in [
        ("t1_p1_d8_bs128K", "1"),
        ("t1_p1_d32_bs128K", "2"),
        ("t1_p1_d8_bs1M", "4"),
        ("t1_p1_d32_bs1M", "cut"),
        ("t2_p1_d8_bs1M_gpu", "3"),
    ] {
        scene.deepspeed(&format!("read_block_overlap_{point}.txt"), speed);
    }
    scene
}

#[test]
fn reads_and_writes_of_one_point_share_a_row_and_no_others_do() {
    let scene = Scene::new();
    for (name, speed) in [
        ("a/_aio_bench_read_logs/read_t1_d8", "3"),
        ("a/_aio_bench_write_logs/write_t1_d8", "2"),
        ("b/write_t1_d8", "1"),
        ("a/_aio_bench_read_logs/read_t2_d8", "4"),
        ("a/_aio_bench_write_logs/write_t2_d8", "cut"),
        ("a/_aio_bench_write_logs/write_t2_d8_gpu", "5"),
    ] {
        scene.deepspeed(&format!("{name}.txt"), speed);
    }
    let rows = scene.rows(&words(". --metric speed"));
    assert_eq!(field(&rows, "read_speed"), json!([3.0, null, 4.0, null]));
    assert_eq!(field(&rows, "write_speed"), json!([2.0, 1.0, null, 5.0]));
    assert_eq!(field(&rows, "failed_logs"), json!([0, 0, 1, 0]));
    assert_eq!(rows.iter().map(|row| row["files"].as_array().unwrap().len()).sum::<usize>(), 6);
    assert_eq!(scene.rows(&["."]).len(), 6);
    let table = scene.report(&words("a --metric read_speed --metric write_speed")).table();
    assert_eq!(table[..2], ["1 - 3.00 2.00", "2 - 4.00 failed best read 1 failed"]);
}

#[test]
fn best_follows_the_first_metric_the_way_that_is_better() {
    let scene = Scene::new();
    scene.ours(1, 1, 1.0, "read_latency_p99 = 200 us");
    scene.ours(2, 1, 2.0, "read_latency_p99 = 900 us");
    let ran = scene.report(&words(". --metric read_latency_p99,read_speed"));
    assert_eq!(ran.table(), ["1 200 1.00 best", "2 900 2.00"]);
    ran.prints("best read_latency_p99: 200 us at threads=1");
    assert_eq!(scene.rows(&words(". --metric latency_p99 --top 1"))[0]["threads"], 1);
    scene.report(&words(". --metric read_iops")).ends(1, "none of the logs has a read_iops");
}

#[test]
fn a_condition_on_a_figure_does_not_raise_a_median() {
    let scene = Scene::new();
    for (round, speed) in [(1, 1.0), (2, 2.0), (3, 4.0), (4, 9.0)] {
        scene.ours(1, round, speed, if round == 4 { "warning = cached: too fast" } else { "" });
    }
    assert_eq!(scene.rows(&words(". --where speed>2")).len(), 2);
    let rows = scene.rows(&words(". --where speed>2 --repeats summarize"));
    assert_has(&rows[0], json!({"read_speed": 3.0, "read_repeats": 4, "round": null}));
    assert_eq!(rows[0]["warnings"][0]["code"], "cached");
    assert!((rows[0]["read_speed_spread"].as_f64().unwrap() - 88.976).abs() < 0.001);
}

#[test]
fn rows_are_chosen_and_ordered() {
    let scene = grid();
    for (flags, speeds) in [
        ("--sort read_speed", json!([4.0, 3.0, 2.0, 1.0, null])),
        ("--sort speed:asc", json!([1.0, 2.0, 3.0, 4.0, null])),
        ("--sort -block_size,speed:asc", json!([3.0, 4.0, 1.0, 2.0, null])),
        ("--top 2", json!([4.0, 3.0])),
        ("--where block_size>=1M --where queue_depth<32", json!([4.0, 3.0])),
        ("--where read_speed<=2", json!([1.0, 2.0])),
        ("--where gpu=yes", json!([3.0])),
        ("--where error!=unknown", json!([null])),
    ] {
        let rows = scene.rows(&words(&format!(". {flags}")));
        assert_eq!(field(&rows, "read_speed"), speeds, "{flags}");
    }
    scene.report(&words(". --where threads>8")).ends(1, "no row meets");
}

#[test]
fn a_wrong_question_is_refused_with_the_choices() {
    let scene = grid();
    for (flags, message) in [
        ("--where depth>1", "queue_depth"),
        ("--where mode=fast", "overlap, sequential"),
        ("--where block_size>big", "such as 1M"),
        ("--where speed>fast", "3500MB/s"),
        ("--where iops>1G", "no unit"),
        ("--where threads", "compares nothing"),
        ("--sort speed:up", "speed:asc"),
        ("--metric fast", "latency_p99"),
        ("--pivot threads", "two columns"),
        ("--pivot threads,speed", "not a setting"),
        ("--metric speed --format deepspeed", "one figure per file"),
        ("--bom", "--format csv"),
    ] {
        scene.report(&words(&format!(". {flags}"))).ends(2, message);
    }
}

#[test]
fn a_pivot_has_a_grid_for_all_else_that_varies() {
    let (scene, pivot) = (grid(), ". --pivot block_size,queue_depth --format");
    let ran = |format| scene.report(&words(&format!("{pivot} {format}")));
    assert_eq!(ran("table").table(), ["128K 1.00 2.00", "1M 4.00 best failed"]);
    ran("table").prints("read_speed (GiB/s) by queue_depth, threads=2, label_gpu=yes");
    ran("markdown").prints("| 1M | 4.00 | best | failed |");
    assert_eq!(
        ran("csv").out,
        "threads,label_gpu,metric,block_size,queue_depth=8,queue_depth=32,failed_logs,warnings\n\
         1,,read_speed,131072,1,2,0,\n1,,read_speed,1048576,4,,1,\n\
         2,yes,read_speed,1048576,3,,0,\n"
    );
    let document: serde_json::Value = serde_json::from_str(&ran("json").out).unwrap();
    assert_eq!(document["grids"][0]["cells"], json!([[1.0, 2.0], [4.0, null]]));
}
