//! A measurement as the text of a log, as `docs/log-format.md` describes it.

use std::fmt::Display;

use itertools::Itertools;

use crate::model::axis::AXES;
use crate::model::fact::Fact;
use crate::model::kernel_stats::KernelStats;
use crate::model::measurement::{Measurement, Timing};
use crate::model::metric::METRICS;
use crate::model::op::Direction;
use crate::model::run_options::RunLength;
use crate::model::text::escape;
use crate::model::value::Value;

/// The key of the first line, whose value is the format's version.
pub const FORMAT_KEY: &str = "aiobench_log_format";
pub const FORMAT_VERSION: u32 = 1;
pub const PLAN_KEY: &str = "plan";
/// A log without this line was cut off.
pub const LAST_LINE: &str = "end = complete";

/// Starts the keys of a leader's results from being measured afresh.
pub const FRESH_PREFIX: &str = "fresh.";

/// `plan` is the fingerprint by which a resumed run knows its own logs, and `planned_logs` is how
/// many its command set out to write.
pub fn log_text(measurement: &Measurement, plan: &str, planned_logs: Option<usize>) -> String {
    let mut log = Lines::default();
    log.origin(measurement);
    log.drives(measurement);
    log.put(PLAN_KEY, plan);
    planned_logs.into_iter().for_each(|count| log.put("planned_logs", count));
    if let Some(member) = &measurement.membership {
        log.put("cluster.run", &member.run);
        log.put("cluster.rank", member.rank);
        log.put("cluster.ranks", member.ranks);
        log.put("cluster.point", member.point);
        log.put("cluster.span_seconds", Value::from(member.span_seconds));
    }
    log.settings(measurement);
    log.method(measurement);
    log.results(measurement);
    if let Some(fresh) = &measurement.fresh {
        log.prefix = FRESH_PREFIX;
        log.put("started", format_args!("{:.6}", fresh.started));
        log.results(fresh);
    }
    log.text + LAST_LINE + "\n"
}

#[derive(Default)]
struct Lines {
    text: String,
    /// Goes before each key.
    prefix: &'static str,
}

impl Lines {
    fn put(&mut self, key: impl Display, value: impl Display) {
        self.text += &escape(&format!("{}{key} = {value}", self.prefix));
        self.text.push('\n');
    }

    fn results(&mut self, measurement: &Measurement) {
        for warning in &measurement.warnings {
            self.put("warning", format_args!("{}: {}", warning.code, warning.message));
        }
        match &measurement.outcome {
            Ok(timing) => {
                self.totals(timing);
                if !measurement.point.is_direct() {
                    self.put(
                        Fact::FromCachePercent,
                        tenths(timing.kernel_stats.from_cache_percent),
                    );
                }
                let sides = timing.by_direction(measurement.point.op);
                sides.for_each(|(way, side)| self.figures(way, side));
            }
            Err(cause) => self.put("error", cause),
        }
    }

    fn origin(&mut self, measurement: &Measurement) {
        self.put(FORMAT_KEY, FORMAT_VERSION);
        self.put("version", env!("CARGO_PKG_VERSION"));
        self.put("started", format_args!("{:.6}", measurement.started));
        self.put("command", &measurement.command);
        self.put("host", &measurement.machine.host);
        self.put("kernel", &measurement.machine.kernel);
        self.put("cpus", measurement.machine.cpus.len());
        for (number, target) in (1..).zip(&measurement.targets) {
            let mut put = |key, value: Value| self.put(format_args!("dir.{number}.{key}"), value);
            put("path", target.path.display().to_string().into());
            put("device", target.device.clone().into());
            put("file_system", target.file_system.clone().into());
            put("mount_options", target.mount_options.clone().into());
            let drives: Vec<_> = target.drives.iter().map(|drive| drive.name.as_str()).collect();
            put("drives", (!drives.is_empty()).then(|| drives.join(" ")).into());
            put("alignment", target.alignment.into());
            put("numa_node", target.place.node.map_or("any".into(), Value::from));
            put(
                "cpus",
                target.place.cpus.as_ref().unwrap_or(&measurement.machine.cpus).to_string().into(),
            );
        }
    }

    fn drives(&mut self, measurement: &Measurement) {
        let loads = measurement.outcome.as_ref().ok().map(|timing| &timing.kernel_stats.loads);
        let drives = measurement.targets.iter().flat_map(|target| &target.drives);
        for (number, drive) in (1..).zip(drives.unique_by(|drive| &drive.name)) {
            let mut put = |key, value: Value| self.put(format_args!("drive.{number}.{key}"), value);
            put("name", drive.name.clone().into());
            put("model", drive.model.clone().into());
            put("serial", drive.serial.clone().into());
            put("firmware", drive.firmware.clone().into());
            let Some(loads) = loads else { continue };
            let load = loads.iter().find(|(name, _)| *name == drive.name).map(|(_, load)| load);
            put("share_percent", tenths(load.map(|load| load.share_percent)));
            put("request_size", load.map(|load| load.request_size.0).into());
            put("depth", tenths(load.map(|load| load.depth)));
            put("latency_us", tenths(load.map(|load| load.latency_us)));
            put("busy_percent", tenths(load.map(|load| load.busy_percent)));
        }
    }

    fn kernel_stats(&mut self, kernel: &KernelStats) {
        self.put("process_bytes", Value::from(kernel.process_bytes));
        self.put("foreign_bytes", Value::from(kernel.foreign_bytes));
        self.put("cached_percent", tenths(kernel.cached_percent));
        self.put("busiest_thread_percent", tenths(Some(kernel.busiest_thread_percent)));
        self.put("cpu_wait_percent", tenths(kernel.cpu_wait_percent));
        for (seconds, celsius) in &kernel.temperatures.readings {
            self.put("temperature", format_args!("{seconds:.3} {celsius:.1}"));
        }
        self.put("highest_temperature", tenths(kernel.temperatures.highest));
    }

    fn settings(&mut self, measurement: &Measurement) {
        let options = &measurement.options;
        for axis in AXES.into_iter().filter(|axis| axis.of(&measurement.point).is_known()) {
            self.put(axis.name, axis.of(&measurement.point));
        }
        self.put("size", options.size);
        self.put("file_size", options.file_size);
        self.put("file_size_chosen", options.is_file_size_chosen);
        self.put("warmup", if options.skips_warmup { 0 } else { options.warmup });
        match options.length {
            RunLength::Loops(loops) => self.put("loops", loops),
            RunLength::Time(time) => self.put("time", time.as_secs_f64()),
            RunLength::Auto => self.put("loops", "auto"),
        }
        options.switches().iter().for_each(|(name, is_on)| self.put(name, is_on));
        self.put("round", measurement.round);
        measurement.facts.iter().for_each(|(fact, value)| self.put(fact, value));
        for (key, value) in &options.labels {
            self.put(format_args!("label.{key}"), value);
        }
    }

    fn method(&mut self, measurement: &Measurement) {
        let method = &measurement.method;
        self.put("engine_used", method.engine);
        self.put("pages_used", method.pages);
        self.put("huge_page_percent", tenths(method.huge_page_percent));
        match method.features.as_slice() {
            [] => self.put("features", "none"),
            features => self.put("features", features.join(" ")),
        }
        for fallback in &method.fallbacks {
            self.put("fallback", format_args!("{}: {}", fallback.code, fallback.message));
        }
        self.put("effective_threads", method.effective.threads);
        self.put("effective_depth", method.effective.depth);
        self.put("effective_block_size", method.effective.block_size);
        self.put("effective_file_size", method.file_size);
        self.put("padding", method.padding.0);
    }

    fn totals(&mut self, timing: &Timing) {
        let passes = &timing.passes;
        for pass in passes.entries() {
            self.put("pass", format_args!("{:.9} {:.9} {}", pass.start, pass.seconds, pass.bytes));
        }
        for turn in &timing.turns {
            self.put("turn", format_args!("{:.6} {:.9} {}", turn.start, turn.seconds, turn.bytes));
        }
        self.kernel_stats(&timing.kernel_stats);
        self.put("regime", timing.regime());
        self.put("turns", timing.turns.len().max(1));
        self.put("passes", passes.count());
        self.put("bytes", passes.bytes());
        self.put("requests", timing.requests());
        self.put("seconds", passes.seconds());
        self.put("warmup_seconds", timing.warmup_seconds);
        self.put("credit_seconds", timing.credit_seconds);
        self.put("busy_percent", format_args!("{:.1}", passes.busy_percent()));
        self.put("cpu_seconds", Value::from(timing.cpu_seconds));
    }

    fn figures(&mut self, direction: Direction, timing: &Timing) {
        let passes = &timing.passes;
        let has_several = timing.dirs.len() > 1;
        for (number, dir) in (1..).zip(&timing.dirs) {
            let mut put = |name, figure: Option<f64>, unit| {
                let value = Value::from(figure.map(|figure| format!("{figure} {unit}")));
                self.put(format_args!("dir.{number}.{direction}_{name}"), value);
            };
            put("speed", Some(dir.speed()), "GiB/s");
            // A lone folder's figures are the point's, whose margin also allows for drift.
            let margin =
                if has_several { dir.lengths.margin_percent() } else { timing.margin_percent() };
            put("margin", margin, "%");
            if has_several {
                put("latency_p50", Some(dir.latency.quantile_us(0.5)), "us");
                put("latency_p99", Some(dir.latency.quantile_us(0.99)), "us");
                put("latency_max", Some(dir.latency.quantile_us(1.0)), "us");
            }
            self.put(format_args!("dir.{number}.{direction}_bytes"), dir.bytes);
        }
        for metric in METRICS {
            let key = format!("{direction}_{}", metric.name);
            match (metric.of)(timing) {
                Some(figure) => self.put(key, format_args!("{figure} {}", metric.unit)),
                None => self.put(key, Value::Unknown),
            }
        }
        if !self.prefix.is_empty() {
            return;
        }
        // DeepSpeed's tools look for these four lines. Their "GB" is 2^30 bytes.
        for (span, seconds, speed) in [
            ("Task", timing.task_seconds, timing.task_speed()),
            ("E2E", passes.seconds(), timing.speed()),
        ] {
            let title = format!("{span} {}", direction.title());
            self.put(format_args!("{title} Latency"), format_args!("{seconds} sec"));
            self.put(format_args!("{title} Speed"), format_args!("{speed} GB/sec"));
        }
    }
}

fn tenths(figure: Option<f64>) -> Value {
    figure.map(|figure| format!("{figure:.1}")).into()
}
