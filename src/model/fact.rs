//! What a log says about its run besides the axes and the metrics, declared once. The parser and
//! the columns walk [`FACTS`].

use super::declare::declare;
use super::value::Value;

pub struct FactSpec {
    /// The log key and column.
    pub name: &'static str,
    pub role: Role,
    pub parse: fn(&str) -> Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// What every point of the command was asked to do.
    Workload,
    /// Who measured.
    Origin,
    Detail,
    /// Measured, so a failed row does not have it.
    Outcome,
}

declare!(Fact: FactSpec in FACTS {
    Size => fact("size", Role::Workload, size),
    FileSize => fact("file_size", Role::Workload, size),
    Fsync => fact("fsync", Role::Workload, switch),
    FreshFile => fact("fresh_file", Role::Workload, switch),
    Verify => fact("verify", Role::Workload, switch),
    /// In seconds; unknown where passes were counted.
    Time => fact("time", Role::Workload, real),
    /// Unknown for the tensor pass on scratch files.
    Workload => fact("workload", Role::Workload, text),
    /// The loader that `load` imitated.
    Loader => fact("loader", Role::Workload, text),
    Host => fact("host", Role::Origin, text),
    /// The program that measured: aiobench, deepspeed or fio.
    Tool => fact("tool", Role::Origin, text),
    /// In Unix seconds.
    Started => fact("started", Role::Detail, moment),
    Round => fact("round", Role::Detail, count),
    EffectiveThreads => fact("effective_threads", Role::Detail, count),
    EffectiveDepth => fact("effective_depth", Role::Detail, count),
    EffectiveBlockSize => fact("effective_block_size", Role::Detail, size),
    Padding => fact("padding", Role::Detail, count),
    Regime => fact("regime", Role::Outcome, regime),
    Passes => fact("passes", Role::Outcome, count),
    Bytes => fact("bytes", Role::Outcome, count),
    Seconds => fact("seconds", Role::Outcome, real),
    CpuSeconds => fact("cpu_seconds", Role::Outcome, real),
    /// Of `swap`, with computing; for a sample, the estimate for a whole step.
    StepSeconds => fact("step_seconds", Role::Outcome, real),
    /// The mean size of the requests at the drive that got the largest.
    DriveRequestSize => fact("drive_request_size", Role::Outcome, size),
    /// How many separate turns its passes came in. With several, its margin is between those.
    Turns => fact("turns", Role::Outcome, count),
    /// Unknown for direct I/O.
    FromCachePercent => fact("from_cache_percent", Role::Outcome, real),
});

const fn fact(name: &'static str, role: Role, parse: fn(&str) -> Option<Value>) -> FactSpec {
    FactSpec { name, role, parse }
}

impl Fact {
    pub fn with_role(role: Role) -> impl Iterator<Item = Self> {
        FACTS.into_iter().filter(move |fact| fact.role == role)
    }

    /// Rows that differ in such a fact are never repeats of one point.
    pub fn is_identity(&self) -> bool {
        matches!(self.role, Role::Workload | Role::Origin)
    }
}

fn text(text: &str) -> Option<Value> {
    Some(text.to_owned().into())
}

fn size(text: &str) -> Option<Value> {
    text.parse().ok().map(Value::Bytes)
}

fn count(text: &str) -> Option<Value> {
    text.parse().ok().map(Value::Count)
}

fn real(text: &str) -> Option<Value> {
    text.parse().ok().filter(|real: &f64| real.is_finite()).map(Value::Real)
}

/// As 1 or 0, since many a program takes the text "false" for true.
fn switch(text: &str) -> Option<Value> {
    text.parse()
        .ok()
        .or(count(text).map(|count| count != Value::Count(0)))
        .map(|is_on| u32::from(is_on).into())
}

fn regime(text: &str) -> Option<Value> {
    ["burst", "sustained"].into_iter().find(|word| *word == text).map(Value::from)
}

fn moment(text: &str) -> Option<Value> {
    let stated = text
        .parse::<jiff::Timestamp>()
        .ok()
        .map(|time| Value::Real(time.as_microsecond() as f64 / 1e6));
    let is_a_date = |seconds: f64| jiff::Timestamp::from_second(seconds as i64).is_ok();
    stated.or_else(|| real(text).filter(|real| real.as_number().is_some_and(is_a_date)))
}
