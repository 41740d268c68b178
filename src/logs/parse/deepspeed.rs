//! The logs of DeepSpeed's `ds_io` and `ds_nvme_tune`, and of the scripts before them.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::deepspeed_args::{is_benchmark, reads_and_writes, take_args};
use super::failure::{self, INTERLEAVED};
use super::python_args::PythonArgs;
use super::{Runs, excerpt, figure_in, split_at_byte};
use crate::logs::limits::TooMany;
use crate::model::axis::Axis;
use crate::model::fact::Fact;
use crate::model::metric::Metric;
use crate::model::op::Direction;
use crate::model::row::Row;
use crate::model::warning::Warning;

pub const ARGS: &str = "args = Namespace(";
pub static ARGS_FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(ARGS));
const BANNERS: [&str; 2] =
    ["Testing deepspeed_aio python frontend", "Testing DeepNVMe python frontend"];

/// The words around the direction in a result line, our metric, and its unit. A GB is 2^30 bytes.
const RESULTS: [(&str, &str, Metric, &str); 4] = [
    ("Task", "Latency", Metric::TaskLatency, "sec"),
    ("Task", "Speed", Metric::TaskSpeed, "GB/sec"),
    ("E2E", "Latency", Metric::E2eLatency, "sec"),
    ("E2E", "Speed", Metric::Speed, "GB/sec"),
];
const SPEED: usize = 3;

/// Adds a row for each run.
pub fn parse(text: &str, runs: &mut Runs) -> Result<(), TooMany> {
    let (most, rows) = (runs.most, &mut runs.rows);
    let mut scan = Scan { text, rows, run: Run::default(), start: 0, first_unfinished: None };
    for (offset, line) in candidate_lines(text) {
        if scan.rows.len() > most {
            return Err(TooMany);
        }
        scan.take(line.trim(), offset);
    }
    scan.finish_run(text.len());
    runs.check(0)
}

/// The lines that may be a result, an `args` line or a banner, and where each starts. The workers'
/// output, which is most of a log, has neither an `=` nor the `T` of "Testing".
fn candidate_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let (bytes, mut end) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        let sign = end + memchr::memchr2(b'=', b'T', &bytes[end..])?;
        let start = memchr::memrchr(b'\n', &bytes[..sign]).map_or(0, |at| at + 1);
        end = memchr::memchr(b'\n', &bytes[sign..]).map_or(bytes.len(), |at| sign + at);
        Some((start, &text[start..end]))
    })
}

struct Scan<'a> {
    text: &'a str,
    rows: &'a mut Vec<Row>,
    run: Run<'a>,
    /// Where the current run starts in the text.
    start: usize,
    /// The first row, since the last interleaved runs, of a run that began and gave no speed.
    first_unfinished: Option<usize>,
}

#[derive(Default)]
struct Run<'a> {
    has_banner: bool,
    /// Also true where the line was cut off.
    has_args_line: bool,
    args: Option<PythonArgs<'a>>,
    direction: Option<Direction>,
    /// In the order of [`RESULTS`].
    results: [Option<ResultLine<'a>>; 4],
}

impl<'a> Scan<'a> {
    fn take(&mut self, line: &'a str, offset: usize) {
        if let Some(result) = ResultLine::of(line) {
            self.take_result(result, offset);
        }
        // These two may follow the last, unfinished line of the run before.
        if BANNERS.iter().any(|banner| line.ends_with(banner)) {
            self.finish_run(offset);
            self.run.has_banner = true;
        } else if let Some(at) = ARGS_FINDER.find(line.as_bytes()) {
            self.take_args_line(&line[at..], offset);
        }
    }

    fn take_args_line(&mut self, line: &'a str, offset: usize) {
        let args = PythonArgs::of_line(line);
        let is_known = || self.run.has_banner || line.contains("queue_depth=");
        if args.as_ref().map_or_else(is_known, is_benchmark) {
            if self.run.has_args_line || self.run.direction.is_some() {
                self.finish_run(offset);
            }
            (self.run.has_args_line, self.run.args) = (true, args);
        }
    }

    fn take_result(&mut self, result: ResultLine<'a>, offset: usize) {
        let changes_direction =
            self.run.direction.is_some_and(|direction| direction != result.direction);
        if changes_direction || self.run.results[result.kind].is_some() {
            let shared =
                self.run.args.clone().filter(|args| changes_direction && reads_and_writes(args));
            self.finish_run(offset);
            (self.run.has_args_line, self.run.args) = (shared.is_some(), shared);
        }
        self.run.direction = Some(result.direction);
        self.run.results[result.kind] = Some(result);
    }

    fn finish_run(&mut self, end: usize) {
        let run = std::mem::take(&mut self.run);
        let has_start = run.has_banner || run.has_args_line;
        if !has_start && run.direction.is_none() {
            return;
        }
        let text = &self.text[std::mem::replace(&mut self.start, end)..end];
        self.rows.push(run.row(text));
        match (has_start, run.results[SPEED].is_some()) {
            (true, false) => _ = self.first_unfinished.get_or_insert(self.rows.len() - 1),
            // A start without a result and later a result without a start: they ran side by side,
            // and no result in between is sure to belong to the `args` line before it.
            (false, true) if self.first_unfinished.is_some() => {
                let first = self.first_unfinished.replace(self.rows.len()).unwrap_or_default();
                self.rows[first..].iter_mut().for_each(|row| row.fail(INTERLEAVED));
            }
            _ => {}
        }
    }
}

impl Run<'_> {
    fn row(&self, text: &str) -> Row {
        let mut row = Row::default();
        *row.fact_mut(Fact::Tool) = "deepspeed".into();
        *row.setting_mut(Axis::Op) = self.direction.into();
        if let Some(args) = &self.args {
            take_args(&mut row, args);
        }
        match self.results[SPEED] {
            None => row.fail(failure::cause(text)),
            Some(speed) if speed.figure.is_none() => row.fail(format!(
                "the log's speed is cut off, not a plain number above 0, or not in GB/sec: {}",
                excerpt(speed.line)
            )),
            Some(_) => self.results.iter().flatten().for_each(|result| result.add_to(&mut row)),
        }
        row
    }
}

/// Such as `E2E Read Speed = 12.3 GB/sec`.
#[derive(Clone, Copy)]
struct ResultLine<'a> {
    line: &'a str,
    direction: Direction,
    /// The index in [`RESULTS`].
    kind: usize,
    figure: Option<f64>,
}

impl<'a> ResultLine<'a> {
    fn of(line: &'a str) -> Option<Self> {
        let (title, value) = line.starts_with(['T', 'E']).then(|| split_at_byte(line, b'='))??;
        let mut words = title.split_whitespace();
        let (span, way, quantity) = (words.next()?, words.next()?, words.next()?);
        let direction = Direction::BOTH.into_iter().find(|direction| direction.title() == way)?;
        let kind = RESULTS.iter().position(|result| (result.0, result.1) == (span, quantity))?;
        // DeepSpeed prints a speed of 0 when it timed nothing.
        let figure =
            figure_in(RESULTS[kind].3, value).filter(|figure| figure.is_finite() && *figure > 0.0);
        words.next().is_none().then_some(Self { line, direction, kind, figure })
    }

    fn add_to(&self, row: &mut Row) {
        let (_, _, metric, unit) = RESULTS[self.kind];
        if let Some(figure) = self.figure {
            row.figures.set(self.direction, metric, figure);
        } else {
            let message = format!(
                "a line is left out, since it holds no number in {unit}: {}",
                excerpt(self.line)
            );
            row.warnings.push(Warning::new("unreadable-figure", message));
        }
    }
}
