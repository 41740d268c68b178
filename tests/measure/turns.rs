//! A sweep's points take turns, and its leaders are measured afresh.

use itertools::Itertools;
use serde_json::Value as Json;

use crate::common::{MIB, Sandbox, codes};

const GRID: &str =
    "--size 2M --threads 1,2 --queue-depth 2,8 --block-size 128K,1M --log-dir logs --format json";

/// Each as its start in Unix seconds, its seconds and its bytes. `key` is `turn` or `fresh.turn`.
fn turns(sandbox: &Sandbox, row: &Json, key: &str) -> Vec<[f64; 3]> {
    let log = sandbox.read(row["file"].as_str().unwrap());
    let values = |key: String| {
        let lines = log.lines().filter_map(|line| line.split_once(" = "));
        lines.filter(move |(own, _)| *own == key).map(|(_, value)| value)
    };
    let Some(started) = values(key.replace("turn", "started")).next() else { return Vec::new() };
    let started = started.parse::<jiff::Timestamp>().unwrap().as_microsecond() as f64 / 1e6;
    let turn = |text: &str| {
        let numbers = text.split(' ').map(|number| number.parse::<f64>().unwrap());
        let [start, seconds, bytes] = numbers.collect_array().unwrap();
        [started + start, seconds, bytes]
    };
    values(key.into()).map(turn).collect()
}

fn speed(turns: &[[f64; 3]]) -> f64 {
    let [seconds, bytes] = [1, 2].map(|at| turns.iter().map(|turn| turn[at]).sum::<f64>());
    bytes / seconds / f64::from(1 << 30)
}

#[test]
fn by_default_each_round_has_every_point_once_and_the_best_is_from_later_turns() {
    let sandbox = Sandbox::ignoring_other_io();
    let (ran, _, written) = sandbox.run_counted(&format!("sweep {GRID}"));
    let (answer, rows) = (ran.json(), ran.exits(0).rows());
    assert_eq!((rows.len(), sandbox.list("logs").len()), (16, 17));
    assert!(written < (1 + 8 * 101 + 4) * 2 * MIB, "{written}");
    for (op, best) in ["read", "write"].into_iter().zip_eq(answer["best"].as_array().unwrap()) {
        let (own, figure) =
            (rows.iter().filter(|row| row["op"] == op).collect_vec(), format!("{op}_speed"));
        let all = own.iter().enumerate().flat_map(|(point, row)| {
            let turns = turns(&sandbox, row, "turn");
            assert!(
                turns.len() >= 3
                    && (speed(&turns) / row[&figure].as_f64().unwrap() - 1.0).abs() < 1e-4
            );
            turns.into_iter().map(move |turn| (turn[0], point))
        });
        let all = all.sorted_by(|left, right| left.0.total_cmp(&right.0)).collect_vec();
        let rounds =
            all.chunks(8).map(|round| round.iter().map(|it| it.1).collect_vec()).collect_vec();
        assert!(rounds.iter().all(|round| round.iter().all_unique()) && !rounds.iter().all_equal());

        let fresh = turns(&sandbox, best, "fresh.turn");
        assert!(fresh.len() >= 3 && fresh[0][0] > all.last().unwrap().0 && best["op"] == op);
        assert!((speed(&fresh) / best[&figure].as_f64().unwrap() - 1.0).abs() < 1e-4);
        let others =
            own.iter().map(|row| turns(&sandbox, row, "fresh.turn")).filter(|it| !it.is_empty());
        assert!(
            others.clone().count() >= 2 && others.into_iter().all(|it| speed(&it) <= speed(&fresh))
        );
        let shown = format!("best {figure}: {:.2}", best[&figure].as_f64().unwrap());
        let report = sandbox.run("report logs").exits(0).stdout;
        assert!(report.contains(&shown) || speed(&fresh) < 0.1, "{shown} in {report}");
        assert!(
            report.contains("fastest points were measured again")
                && report.contains("the speed held for")
        );
    }
    assert_eq!(answer["cheapest"].as_array().unwrap().len(), 2);
}

#[test]
fn loops_and_time_are_spread_over_turns_and_add_up_as_asked() {
    let sandbox = Sandbox::ignoring_other_io();
    for row in sandbox.run(&format!("sweep {GRID} --loops 14")).exits(0).rows() {
        assert!(row["passes"] == 14 && row["turns"] == 6 && row["bytes"] == 28 * MIB, "{row}");
    }
    for row in sandbox.run(&format!("sweep {GRID} --op read --time 0.2s --force")).exits(0).rows() {
        assert!(
            row["seconds"].as_f64().unwrap() >= 0.2
                && codes(&row["warnings"]).iter().all(|it| *it != "cut-short")
        );
    }
}

#[test]
fn lead_ins_and_leaders_stay_within_what_was_announced_and_within_max_write() {
    for flags in [
        "",
        "--loops 4",
        "--max-write 100M",
        "--loops 4 --max-write 90M",
        "--time 9s --max-write 70M",
    ] {
        let (sandbox, sweep) =
            (Sandbox::ignoring_other_io(), format!("sweep {GRID} --op write {flags}"));
        need!(sandbox.is_on_a_disk(), "a build folder on a disk");
        let plan = sandbox.run(&format!("{sweep} --dry-run")).exits(0).json()["plan"].take();
        let (ran, _, written) = sandbox.run_counted(&sweep);
        let [least, most] =
            ["least", "most"].map(|end| plan[format!("{end}_written_bytes")].as_u64().unwrap());
        // The logs count too.
        assert!((least..most + 2 * MIB).contains(&written), "{flags}: {written} of {plan}");
        let is_whole = |row: &&Json| !flags.contains("--loops") || row["passes"] == 4;
        assert_eq!(ran.exits(0).rows().iter().filter(is_whole).count(), 8, "{flags}");
    }
}
