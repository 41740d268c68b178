//! `--min-read` and `--min-write`: a node's health check.

use std::collections::BTreeMap;

use clap::{Arg, ArgMatches};

use crate::analysis::figure::{Figure, SPEED};
use crate::analysis::line::Line;
use crate::analysis::order;
use crate::cli::failure::Failure;
use crate::model::op::Direction;
use crate::model::point::Point;
use crate::model::prose::first_few;
use crate::model::row::Row;
use crate::model::size::GIB;
use crate::model::speed;
use crate::model::warning::is_of_no_drive;

const MOST_NAMED: usize = 10;
/// In GiB/s.
const BEYOND_ANY_NODE: f64 = 400.0;

/// The least speeds, in GiB/s.
pub struct Gate(Vec<(Direction, f64)>);

pub fn args() -> [Arg; 2] {
    Direction::BOTH.map(|way| {
        let help = format!(
            "Exit with 3 unless the best point {way}s this fast, such as 6.5GB/s (decimal) or \
             6GiB/s"
        );
        Arg::new(format!("min-{way}"))
            .long(format!("min-{way}"))
            .value_name("SPEED")
            .value_parser(speed::parse)
            .help(help)
            .help_heading("Gates")
    })
}

impl Gate {
    pub fn from_matches(matches: &ArgMatches, points: &[Point]) -> Result<Self, Failure> {
        let given = Direction::BOTH
            .into_iter()
            .filter_map(|way| Some((way, *matches.get_one(&format!("min-{way}"))?)));
        let gate = Self(given.collect());
        match gate
            .0
            .iter()
            .find(|(way, _)| points.iter().all(|point| !point.op.directions().contains(way)))
        {
            Some((way, _)) => Err(Failure::refused(
                format!("--min-{way} is given, but no point is a {way}"),
                format!("add {way} to --op"),
            )),
            None => Ok(gate),
        }
    }

    fn fix(&self) -> &'static str {
        match self.0.iter().any(|(_, least)| *least >= BEYOND_ANY_NODE) {
            true => "a bare number is GiB/s; write a data sheet's figure as in 7000MB/s",
            false => "run aiobench doctor there",
        }
    }

    /// Each folder of logs, and so each rank, must pass by itself.
    pub fn check(&self, rows: &mut [Row]) -> Result<(), Failure> {
        order::sort(rows);
        let mut misses = Vec::new();
        for &(direction, least) in &self.0 {
            let mut nodes = BTreeMap::<_, Vec<_>>::new();
            for repeats in rows.chunk_by(order::are_repeats) {
                let speed = Line::of(repeats).figure(Figure { direction, index: *SPEED });
                let counts = !repeats.iter().any(|row| is_of_no_drive(&row.warnings));
                let node = (repeats[0].fact("host").to_string(), repeats[0].folder());
                speed.into_iter().for_each(|speed| {
                    nodes.entry(node.clone()).or_default().extend(counts.then_some(speed))
                });
            }
            misses.extend(nodes.into_iter().filter_map(|((host, _), speeds)| {
                match speeds.into_iter().reduce(f64::max) {
                    Some(best) if best >= least => None,
                    Some(best) => Some(format!(
                        "{host} {direction}s at {}, below --min-{direction} {}",
                        both_ways(best),
                        both_ways(least)
                    )),
                    None => Some(format!(
                        "no {direction} speed of {host} is a drive's, so none passes \
                         --min-{direction}"
                    )),
                }
            }));
        }
        match misses.is_empty() {
            true => Ok(()),
            false => Err(Failure::of_gate(first_few(misses, MOST_NAMED, "; "), self.fix())),
        }
    }
}

fn both_ways(gib_per_second: f64) -> String {
    format!("{gib_per_second:.3} GiB/s ({:.3} GB/s)", gib_per_second * GIB as f64 / 1e9)
}
