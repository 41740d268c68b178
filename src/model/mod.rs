//! The vocabulary of every other module. No I/O happens here.

pub mod axis;
pub mod completed;
pub mod date;
mod declare;
pub mod duration;
pub mod engine;
pub mod existing;
pub mod fact;
pub mod finding;
pub mod flaw;
pub mod geometry;
pub mod kernel_stats;
pub mod latency;
pub mod measurement;
pub mod metric;
pub mod number;
pub mod op;
pub mod passes;
pub mod placement;
pub mod point;
pub mod pooling;
pub mod prose;
pub mod redact;
pub mod refusal;
pub mod row;
pub mod run_options;
pub mod series;
pub mod setting;
pub mod size;
pub mod sparse;
pub mod speed;
pub mod stats;
pub mod steady_state;
pub mod storage;
pub mod target;
pub mod text;
pub mod value;
pub mod warning;
pub mod words;

/// The same cases on every run, so that a failure can be repeated.
#[cfg(test)]
pub fn seeded_cases(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(0xA10),
        failure_persistence: None,
        ..Default::default()
    }
}
