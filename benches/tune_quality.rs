//! Prints how far the search's pick is below the true best, for each of N simulated drives.

// The library keeps these private, so they are compiled in again.
#![allow(unused, clippy::duplicate_mod)]

#[path = "../src/model/mod.rs"]
mod model;
#[path = "../src/commands/tune/search/simulated.rs"]
mod simulated;
#[path = "../src/commands/tune/search/mod.rs"]
mod tune;

use rayon::prelude::*;
use tune::{Objective, Standing, candidates, search};

fn main() {
    let drives = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(0u64);
    let shortfalls: Vec<_> = (0..drives).into_par_iter().map(simulated::shortfall).collect();
    shortfalls.iter().for_each(|shortfall| println!("{shortfall}"));
}
