//! What the writer writes, the parser reads back.

use std::path::Path;

use proptest::prelude::*;

use super::{rows_of_bytes, rows_of_text};
use crate::logs::name::{log_name, row_of_name};
use crate::logs::write::{LAST_LINE, log_text};
use crate::model::axis::AXES;
use crate::model::axis::Axis;
use crate::model::engine::Engine;
use crate::model::fact::FACTS;
use crate::model::fact::Fact;
use crate::model::geometry::Effective;
use crate::model::latency::Latency;
use crate::model::measurement::{DirTiming, Measurement, Method, Timing};
use crate::model::metric::METRICS;
use crate::model::metric::Metric;
use crate::model::op::Direction;
use crate::model::passes::{Pass, Passes};
use crate::model::point::{Pages, Point};
use crate::model::row::Row;
use crate::model::run_options::{RunLength, RunOptions};
use crate::model::size::{MIB, Size};
use crate::model::steady_state::SteadyState;
use crate::model::target::{Machine, Target};
use crate::model::value::Value;
use crate::model::warning::Warning;

/// Walks [`AXES`], so that a new axis is covered without a change here.
fn any_point() -> impl Strategy<Value = Point> {
    prop::collection::vec((1..2048u32, 0..21u32), AXES.len()).prop_map(|draws| {
        let mut point = Point::default();
        for (axis, (number, shift)) in AXES.into_iter().zip(draws) {
            let text = match axis.choices {
                [] if axis == Axis::ReadPercent => (number % 101).to_string(),
                [] => (number << shift).to_string(),
                words => words[number as usize % words.len()].to_owned(),
            };
            (axis.set)(&mut point, &text).unwrap();
        }
        point
    })
}

fn timing() -> Timing {
    let mut passes = Passes::default();
    for (start, seconds) in [(0.0, 0.25), (0.26, 0.26), (0.53, 0.24)] {
        passes.add(Pass { start, seconds, bytes: 800 * MIB });
    }
    Timing {
        passes,
        task_seconds: 0.74,
        dirs: [0.6, 0.745]
            .map(|seconds| DirTiming {
                bytes: 1200 * MIB,
                requests: 1200,
                seconds,
                lengths: [seconds / 3.0; 3].into_iter().collect(),
                latency: Latency::default(),
            })
            .into(),
        steady_state: Some(SteadyState {
            burst_speed: Some(4.0),
            steady_speed: Some(2.0),
            fall_after_gib: Some(1.5),
        }),
        cpu_seconds: Some(0.09),
        latency: Latency {
            counts: [(9_100_000, 9000), (21_000_500, 950), (24_800_000, 49), (25_400_000, 1)]
                .into(),
            longest_ns: 25_300_000,
            sum_ns: 1.03e11,
        },
        ..Timing::default()
    }
}

fn measurement(point: Point, round: u32) -> Measurement {
    let target = |path: &str, device: Option<&str>| Target {
        place: Default::default(),
        mount_options: None,
        drives: Vec::new(),
        path: path.into(),
        device: device.map(Into::into),
        file_system: Some("xfs".into()),
        alignment: Size(512),
    };
    let size = Size(400 * MIB);
    Measurement {
        point,
        round,
        started: "2026-01-31T09:30:00.25Z".parse().unwrap(),
        options: RunOptions {
            length: RunLength::Time(std::time::Duration::from_millis(700)),
            labels: vec![("rack".into(), "b7".into())],
            ..RunOptions::of_size(size.0)
        },
        command: "aiobench run".into(),
        machine: Machine {
            host: "node1".into(),
            kernel: "6.8.0".into(),
            cpus: "0-15".parse().unwrap(),
        },
        targets: vec![target("/mnt/a", Some("nvme0n1")), target("/mnt/b", None)],
        method: Method {
            engine: if point.engine == Engine::Auto { Engine::Uring } else { point.engine },
            pages: point.pages,
            huge_page_percent: None,
            features: vec!["registered_files".into(), "single_issuer".into()],
            fallbacks: vec![Warning::new("unregistered_buffers", "ulimit -l is 64 KiB")],
            effective: Effective {
                threads: point.threads,
                depth: point.queue_depth,
                block_size: point.block_size,
            },
            padding: Size(0),
            file_size: size,
        },
        facts: vec![(Fact::Workload, "swap".into()), (Fact::StepSeconds, 1.5.into())],
        warnings: Vec::new(),
        membership: None,
        outcome: Ok(timing()),
        fresh: None,
    }
}

fn read_back(measurement: &Measurement) -> Row {
    let name = log_name(&measurement.point, measurement.round);
    let [row] = rows_of_text(Some(Path::new(&name)), &log_text(measurement, "plan", None))
        .try_into()
        .unwrap();
    row
}

#[test]
fn every_metric_and_fact_reads_back_exactly() {
    let point = Point::default();
    // The sample has no drive, which that fact comes from.
    let drive = format!("drive.1.request_size = 128K\n{LAST_LINE}");
    let text = log_text(&measurement(point, 1), "plan", None).replace(LAST_LINE, &drive);
    let [row] = rows_of_text(None, &text).try_into().unwrap();
    for metric in METRICS {
        assert_eq!(
            row.figures.get(point.op.directions()[0], metric),
            (metric.of)(&timing()),
            "{}",
            metric.name
        );
    }
    for (fact, value) in FACTS.map(|fact| (fact, row.fact(fact))) {
        let is_absent = [Fact::FromCachePercent, Fact::Loader].contains(&fact);
        assert_eq!(value.is_known(), !is_absent, "{}", fact.name);
    }
    let speeds = row.dirs.iter().map(|dir| dir.speeds[point.op.directions()[0] as usize].unwrap());
    assert!(speeds.eq(timing().dirs.iter().map(DirTiming::speed)));
}

#[test]
fn engine_and_pages_are_the_ones_used() {
    let mut measurement = measurement(Point::default(), 1);
    (measurement.method.engine, measurement.method.pages) = (Engine::Sync, Pages::Normal);
    let row = read_back(&measurement);
    assert_eq!(
        (row.setting(Axis::Engine), row.setting(Axis::Pages)),
        (&"sync".into(), &"normal".into())
    );
    assert_eq!(row.warnings, []);
}

#[test]
fn a_log_cut_off_anywhere_has_no_figure_and_no_wrong_setting() {
    let point = Point { threads: 16, ..Point::default() };
    let (name, text) = (log_name(&point, 1), log_text(&measurement(point, 1), "plan", None));
    for length in 0..text.trim_end().len() {
        let [row] = rows_of_text(Some(Path::new(&name)), &text[..length]).try_into().unwrap();
        assert!(row.is_failed() && row.speed(point.op.directions()[0]).is_none(), "{length}");
        assert_eq!(row.setting(Axis::Threads), &16u32.into(), "{length}");
    }
}

const SAMPLES: [&str; 3] = [
    include_str!("../../../fixtures/logs/format-1/read_block_overlap_t4_p1_d32_bs1M.txt"),
    include_str!("../../../fixtures/logs/deepspeed/tune/read_block_overlap_ftd2_d32_bs1M_p4.txt"),
    include_str!("../../../fixtures/logs/fio/clients.json"),
];

const PASTES: [&str; 9] = [
    include_str!("../../../fixtures/logs/fio/3.41/direct.txt"),
    include_str!("../../../fixtures/logs/fio/3.41/two-hosts.txt"),
    include_str!("../../../fixtures/logs/fio/version-2.txt"),
    include_str!("../../../fixtures/logs/tuples.txt"),
    include_str!("../../../fixtures/logs/fio/3.41/two-workers.terse"),
    include_str!("../../../fixtures/logs/fio/3.41/all-formats.txt"),
    include_str!("../../../fixtures/logs/fio/3.41/later-group.json"),
    include_str!("../../../fixtures/logs/fio/3.41/merged-in-turn.json"),
    include_str!("../../../fixtures/logs/fio/3.33/unlike-hosts.json"),
];

#[test]
fn fios_normal_output_cut_off_anywhere_gives_its_speed_or_none() {
    for text in [PASTES[0], PASTES[2]] {
        let [whole] = speeds(&rows_of_text(None, text)).try_into().unwrap();
        for length in 0..text.len() {
            let found = speeds(&rows_of_text(None, &text[..length]));
            let is_near = |speed: &f64| (speed / whole - 1.0).abs() < 0.005;
            assert!(found.len() <= 1 && found.iter().all(is_near), "{}", &text[..length]);
        }
    }
}

/// Swaps a number, a word or a line of a real output for another, or for something extreme.
#[test]
fn a_mutated_paste_gives_rows_with_a_speed_or_an_error() {
    const EXTREMES: [&str; 12] =
        ["", "0", "-1", "1e308", "18446744073709551615", "nan", "é", ";", "(", "\n", "None", "1,5"];
    let mut chance = fastrand::Rng::with_seed(0xA10);
    let rounds = std::env::var("MUTATIONS").map_or(300, |count| count.parse().unwrap());
    for text in PASTES.iter().cycle().take(PASTES.len() * rounds) {
        let ends =
            [&['\n'][..], &['\n', ' ', ';', ',', '=', '"', '/', '(', ')']][chance.usize(..2)];
        let mut pieces: Vec<_> = text.split_inclusive(ends).map(str::to_owned).collect();
        for _ in 0..chance.usize(1..=1 + pieces.len() / 20) {
            let [one, other] = [(); 2].map(|()| chance.usize(..pieces.len()));
            let end = pieces[one].chars().last().unwrap_or(' ');
            pieces[one] = match chance.bool() {
                true => pieces[other].clone(),
                false => format!("{}{end}", EXTREMES[chance.usize(..EXTREMES.len())]),
            };
        }
        let mutated = pieces.concat();
        for row in rows_of_text(None, &mutated) {
            assert_eq!(row.is_failed(), speeds(&[row]).is_empty(), "{mutated}");
        }
    }
}

fn speeds(rows: &[Row]) -> Vec<f64> {
    rows.iter().flat_map(|row| Direction::BOTH.map(|way| row.speed(way))).flatten().collect()
}

#[test]
fn a_cut_off_log_of_any_tool_gives_no_wrong_speed_and_hides_no_later_one() {
    for (cut, next) in SAMPLES.iter().flat_map(|cut| SAMPLES.map(|next| (cut, next))) {
        let whole = speeds(&rows_of_text(None, &format!("{cut}{next}")));
        let later = speeds(&rows_of_text(None, next));
        assert_eq!((whole.len(), later.len()), (2, 1));
        for length in 0..cut.len() {
            let found = speeds(&rows_of_text(None, &format!("{}{next}", &cut[..length])));
            assert!(found == whole || found == later, "{found:?} from {}", &cut[..length]);
        }
    }
}

proptest! {
    #![proptest_config(crate::model::seeded_cases(128))]

    #[test]
    fn every_axis_reads_back_from_a_name(point in any_point(), round in 1..20u32) {
        let row = row_of_name(Path::new(&log_name(&point, round))).unwrap();
        for (axis, found) in AXES.into_iter().zip(&row.settings) {
            let value = (axis.get)(&point);
            let unsaid = axis.is_optional() && value == axis.default_value();
            prop_assert_eq!(found, if unsaid { &Value::Unknown } else { &value });
        }
        prop_assert_eq!(row.fact(Fact::Round), &round.into());
        prop_assert!(row.labels.is_empty());
    }

    #[test]
    fn every_axis_reads_back_from_a_log(point in any_point(), round in 1..20u32) {
        let measurement = measurement(point, round);
        let used = Point { engine: measurement.method.engine, ..point };
        let unnamed = rows_of_text(None, &log_text(&measurement, "plan", None)).remove(0);
        for row in [read_back(&measurement), unnamed] {
            prop_assert!(AXES.into_iter().map(|axis| (axis.get)(&used)).eq(row.settings.clone()));
            prop_assert_eq!(row.fact(Fact::Round), &round.into());
            prop_assert_eq!((row.error, row.warnings), (None, vec![]));
        }
    }

    #[test]
    fn appended_logs_read_back_through_a_launcher(
        points in prop::collection::vec(any_point(), 1..4),
        prefix in prop::sample::select(vec!["", " 7: ", "[1,0]<stdout>:", "2026-01-31T09:30:00Z "]),
        line_end in prop::sample::select(vec!["\n", "\r\n", "\r", "\x1b[0m\n"]),
    ) {
        let logs: String =
            points.iter().map(|point| log_text(&measurement(*point, 1), "plan", None)).collect();
        let text: String = logs.lines().flat_map(|line| [prefix, line, line_end]).collect();
        let rows = rows_of_text(None, &text);
        prop_assert_eq!(rows.len(), points.len());
        for (row, point) in rows.into_iter().zip(points) {
            let clean = Row { file: None, ..read_back(&measurement(point, 1)) };
            prop_assert_eq!(format!("{row:?}"), format!("{clean:?}"));
        }
    }

    #[test]
    fn a_name_means_the_same_in_any_case(point in any_point()) {
        let name = log_name(&point, 1);
        let settings = |name: &str| row_of_name(Path::new(name)).unwrap().settings;
        prop_assert_eq!(settings(&(name.to_uppercase() + ".GZ")), settings(&name));
        prop_assert_eq!(settings(&name.to_lowercase()), settings(&name));
    }

    #[test]
    fn any_name_has_an_operation_or_no_row(name in "(read|ftd|bs|[tpdr]|MB|[0-9_. é]|\\PC){0,12}") {
        prop_assert!(row_of_name(Path::new(&name)).is_none_or(|row| row.op().is_some()));
    }

    #[test]
    fn any_bytes_give_rows_with_a_speed_or_an_error(
        pieces in prop::collection::vec(
            (0..SAMPLES.len(), 0..900usize, 0..2000usize, prop::collection::vec(any::<u8>(), 0..4)),
            0..6,
        ),
    ) {
        let mut bytes = Vec::new();
        for (sample, start, length, junk) in pieces {
            bytes.extend(SAMPLES[sample].bytes().skip(start.saturating_sub(400)).take(length));
            bytes.extend(junk);
        }
        for row in rows_of_bytes(Path::new("read_d1.txt"), &bytes).unwrap_or_default() {
            prop_assert_eq!(row.is_failed(), speeds(&[row]).is_empty());
        }
    }

    #[test]
    fn any_text_reads_back(key in "[a-z. \\\\\n]{1,6}", text in "[a-z =:é\\\\\n\r\x1b]{0,16}") {
        let mut measurement = measurement(Point::default(), 1);
        measurement.options.labels = vec![(key, text.clone())];
        measurement.outcome = Err(text.clone());
        let row = read_back(&measurement);
        prop_assert_eq!((row.labels, row.error), (measurement.options.labels, Some(text)));
    }

    #[test]
    fn a_damaged_log_gives_a_speed_or_an_error(
        place in 0..1500usize,
        junk in "[=.:\né0-9 -]{1,4}",
    ) {
        let mut text = log_text(&measurement(Point::default(), 1), "plan", None);
        text.insert_str(place % text.len(), &junk);
        for row in rows_of_text(None, &text) {
            prop_assert_ne!(row.is_failed(), row.op().and_then(|op| row.speed(op)).is_some());
        }
    }
}

#[test]
fn pooled_turns_and_a_leaders_fresh_results_are_read_back() {
    let turn = |factor, code: Option<&'static str>| {
        let mut own = measurement(Point::default(), 1);
        own.outcome.iter_mut().for_each(|timing| timing.lengthen(0.75 * factor));
        own.warnings.extend(code.map(|code| Warning::new(code, "why")));
        own
    };
    let turns = [turn(1.0, Some("cpu-bound")), turn(1.1, None), turn(1.2, Some("foreign-io"))];
    let mut pooled = crate::model::pooling::pool(&turns.each_ref()).unwrap();
    pooled.fresh = Some(turn(2.0, None).into());
    let (row, figure) = (read_back(&pooled), |row: &Row, it| row.figure(Direction::Read, it));
    let is_near =
        |row, metric, value: f64| (figure(row, metric).unwrap() / value - 1.0).abs() < 1e-3;
    // The turns' deviation is an eleventh of their mean, and t(2) is 4.303.
    assert!(is_near(&row, Metric::Speed, 3.125 / 1.1) && is_near(&row, Metric::Margin, 22.58));
    assert!(is_near(&row, Metric::LatencyP99, 21000.5) && is_near(&row, Metric::Iops, 2909.1));
    assert_eq!(
        [Fact::Turns, Fact::Passes].map(|it| row.fact(it).as_number()),
        [Some(3.0), Some(9.0)]
    );
    assert_eq!(row.warnings, [Warning::new("foreign-io", "why")]);
    let fresh = row.afresh().unwrap();
    assert!(is_near(&fresh, Metric::Speed, 3.125 / 2.0) && fresh.warnings.is_empty());
    assert_eq!((&fresh.settings, fresh.fact(Fact::Passes).as_number()), (&row.settings, Some(3.0)));
    assert_eq!(log_text(&pooled, "plan", None).matches("E2E Read Speed").count(), 1);
}
