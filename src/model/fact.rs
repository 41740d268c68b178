//! What a log says about its run besides the axes and the metrics, declared once. The parser and
//! the columns walk [`FACTS`].

use super::value::Value;

pub struct Fact {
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

pub const FACTS: &[Fact] = &[
    Fact { name: "size", role: Role::Workload, parse: size },
    Fact { name: "file_size", role: Role::Workload, parse: size },
    Fact { name: "fsync", role: Role::Workload, parse: switch },
    Fact { name: "fresh_file", role: Role::Workload, parse: switch },
    Fact { name: "verify", role: Role::Workload, parse: switch },
    // In seconds; unknown where passes were counted.
    Fact { name: "time", role: Role::Workload, parse: real },
    Fact { name: "host", role: Role::Origin, parse: |text| Some(text.to_owned().into()) },
    // The program that measured: aiobench, deepspeed or fio.
    Fact { name: "tool", role: Role::Origin, parse: |text| Some(text.to_owned().into()) },
    // In Unix seconds.
    Fact { name: "started", role: Role::Detail, parse: moment },
    Fact { name: "round", role: Role::Detail, parse: count },
    Fact { name: "effective_threads", role: Role::Detail, parse: count },
    Fact { name: "effective_depth", role: Role::Detail, parse: count },
    Fact { name: "effective_block_size", role: Role::Detail, parse: size },
    Fact { name: "padding", role: Role::Detail, parse: count },
    Fact { name: "regime", role: Role::Outcome, parse: regime },
    Fact { name: "passes", role: Role::Outcome, parse: count },
    Fact { name: "bytes", role: Role::Outcome, parse: count },
    Fact { name: "seconds", role: Role::Outcome, parse: real },
    Fact { name: "cpu_seconds", role: Role::Outcome, parse: real },
    // The mean size of the requests at the drive that got the largest.
    Fact { name: "drive_request_size", role: Role::Outcome, parse: size },
];

impl Fact {
    pub fn names(role: Role) -> impl Iterator<Item = &'static str> {
        FACTS.iter().filter(move |fact| fact.role == role).map(|fact| fact.name)
    }

    /// Rows that differ in such a fact are never repeats of one point.
    pub fn is_identity(&self) -> bool {
        matches!(self.role, Role::Workload | Role::Origin)
    }

    /// The place in [`FACTS`] of the fact with this name.
    #[inline(always)]
    pub fn index_of(name: &str) -> Option<usize> {
        FACTS.iter().position(|fact| fact.name == name)
    }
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
