//! The logs of DeepSpeed's `ds_io` and `ds_nvme_tune`, and of the scripts before them.

use super::python_args::PythonArgs;
use super::{excerpt, figure_in, merge_name, several_runs};
use crate::model::axis::{count, positive_size};
use crate::model::metric::Metric;
use crate::model::point::{Direction, Engine, Mode, Pages, Pattern, Submit};
use crate::model::row::Row;
use crate::model::value::Value;

/// `None` where neither the text nor the name is that of a log.
pub fn parse(text: &str, named: Option<Row>) -> Option<Row> {
    let mut scan = Scan::default();
    text.lines().for_each(|line| scan.take(line));
    let Scan { mut row, args, first_direction, bad_result, more_runs } = scan;
    if named.is_none() && args.is_none() && first_direction.is_none() && bad_result.is_none() {
        return None;
    }
    if let Some(args) = &args {
        take_args(&mut row, args);
    }
    let named_op = named.as_ref().and_then(Row::op).filter(|op| row.speed(*op).is_some());
    if let Some(op) = named_op.or(first_direction) {
        *row.setting_mut("op") = op.into();
    }
    if let Some(mut named) = named {
        settle_t_and_p(&mut named, &row);
        merge_name(&mut row, named);
    }
    row.warnings.extend(more_runs.then(several_runs));
    if let Some(line) = bad_result {
        row.fail(format!("the log's speed is cut off or not in GB/sec: {}", excerpt(line)));
    } else if first_direction.is_none() {
        row.fail(cause_of_failure(text));
    }
    Some(row)
}

/// Collects the first run that has a speed, as DeepSpeed's own parser does.
#[derive(Default)]
struct Scan<'a> {
    row: Row,
    args: Option<PythonArgs<'a>>,
    first_direction: Option<Direction>,
    bad_result: Option<&'a str>,
    more_runs: bool,
}

impl<'a> Scan<'a> {
    fn take(&mut self, line: &'a str) {
        let has_result = self.first_direction.is_some();
        if let Some(args) = PythonArgs::of_line(line).filter(is_benchmark) {
            self.more_runs |= self.args.is_some() || has_result;
            if !has_result {
                (self.args, self.row) = (Some(args), Row::default());
            }
        } else if let Some(result) = ResultLine::of(line) {
            let is_speed = result.metric == "speed";
            if self.row.speed(result.direction).is_some() || (has_result && self.more_runs) {
                self.more_runs |= is_speed;
            } else if let Some((figure, metric)) =
                result.figure.zip(Metric::index_of(result.metric))
            {
                self.row.figures.set(result.direction, metric, figure);
                self.first_direction =
                    self.first_direction.or(is_speed.then_some(result.direction));
            } else if is_speed {
                self.bad_result = Some(line);
            }
        }
    }
}

/// Such as `E2E Read Speed = 12.3 GB/sec`, where a GB is 2^30 bytes.
struct ResultLine {
    direction: Direction,
    metric: &'static str,
    figure: Option<f64>,
}

impl ResultLine {
    fn of(line: &str) -> Option<Self> {
        let (span, rest) = line.split_once(' ')?;
        let (title, rest) = rest.split_once(' ')?;
        let direction = Direction::BOTH.into_iter().find(|direction| direction.title() == title)?;
        let (quantity, value) = rest.split_once('=')?;
        let (metric, unit) = match (span, quantity.trim()) {
            ("E2E", "Speed") => ("speed", "GB/sec"),
            ("Task", "Speed") => ("task_speed", "GB/sec"),
            ("E2E", "Latency") => ("e2e_latency", "sec"),
            ("Task", "Latency") => ("task_latency", "sec"),
            _ => return None,
        };
        let figure = figure_in(unit, value).filter(|figure| figure.is_finite());
        Some(Self { direction, metric, figure })
    }
}

/// Other Python programs print an `args` line too, `parse_aio_stats.py` among them.
fn is_benchmark(args: &PythonArgs) -> bool {
    ["queue_depth", "io_parallel", "multi_process"].iter().any(|key| args.get(key).is_some())
}

fn take_args(row: &mut Row, args: &PythonArgs) {
    let number = |key| args.get(key).and_then(|text| count(text).ok());
    let size = |key| args.get(key).and_then(|text| positive_size(text).ok());
    let threads =
        if args.get("io_parallel") == Some("None") { Some(1) } else { number("io_parallel") };
    // With a mapping there is one process per entry, whatever `multi_process` says.
    let mapped = args.list_length("folder_to_device_mapping").filter(|entries| *entries > 0);
    let procs = number("multi_process").or(number("threads")).map(u64::from);
    let reads = args.flag("read").or(args.get("read_file").map(|file| file != "None"));
    let overlaps = args.flag("overlap_events").or(args.flag("sequential_requests").map(|is| !is));
    for (axis, value) in [
        ("op", either(reads, Direction::Read, Direction::Write)),
        ("submit", either(args.flag("single_submit"), Submit::Single, Submit::Block)),
        ("mode", either(overlaps, Mode::Overlap, Mode::Sequential)),
        ("threads", threads.into()),
        ("procs", mapped.map(|entries| entries as u64).or(procs).into()),
        ("queue_depth", number("queue_depth").into()),
        ("block_size", size("block_size").into()),
        ("pattern", Pattern::Seq.into()),
    ] {
        *row.setting_mut(axis) = value;
    }
    *row.fact_mut("size") = size("io_size").or(size("write_size")).into();
    take_method(row, args);
}

fn either<T: Into<Value>>(flag: Option<bool>, yes: T, no: T) -> Value {
    flag.map(|flag| if flag { yes } else { no }).into()
}

fn take_method(row: &mut Row, args: &PythonArgs) {
    let on_gpu = args.flag("gpu") == Some(true);
    let engine = match args.get("engine") {
        _ if args.flag("use_gds") == Some(true) => "gds".into(),
        None | Some("aio_handle" | "aio_basic" | "None") => Engine::Libaio.into(),
        Some(other) => Value::from(excerpt(other)),
    };
    if on_gpu {
        row.label("gpu", "");
    } else if engine == Engine::Libaio.into() {
        *row.setting_mut("pages") = Pages::Normal.into();
    }
    *row.setting_mut("engine") = engine;
}

/// DeepSpeed has used `t` and `p` both ways round; the `args` line tells which.
fn settle_t_and_p(named: &mut Row, from_args: &Row) {
    let (t, p) = (named.setting("threads").clone(), named.setting("procs").clone());
    let agreeing = |threads: &Value, procs: &Value| {
        let agrees = |axis, value: &Value| value.is_known() && from_args.setting(axis) == value;
        u8::from(agrees("threads", threads)) + u8::from(agrees("procs", procs))
    };
    if agreeing(&p, &t) > agreeing(&t, &p) {
        *named.setting_mut("threads") = p;
        *named.setting_mut("procs") = t;
    }
}

/// The exception that ends a traceback, or else the last line that sounds like an error.
fn cause_of_failure(text: &str) -> String {
    const SIGNS: [&str; 6] = ["error", "failed", "killed", "abort", "segmentation", "not found"];
    let from_the_end = || text.lines().rev().map(str::trim);
    let is_exception = |line: &&str| {
        let name = line.split(':').next().unwrap_or_default();
        !name.contains(' ')
            && ["Error", "Exception", "Interrupt"].iter().any(|end| name.ends_with(end))
    };
    let sounds_wrong = |line: &&str| {
        let lower = line.to_lowercase();
        !line.starts_with("args = ") && SIGNS.iter().any(|sign| lower.contains(sign))
    };
    match from_the_end().find(is_exception).or_else(|| from_the_end().find(sounds_wrong)) {
        Some(line) => excerpt(line),
        None if text.trim().is_empty() => "the log is empty".to_owned(),
        None => "the log has no \"E2E ... Speed\" line; the run did not finish".to_owned(),
    }
}
