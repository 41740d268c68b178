//! Seeded drives with knees, plateaus, cliffs, drift and noise, whose best point is known.

use std::f64::consts::TAU;

use fastrand::Rng;

use super::{Objective, Standing, candidates, search};
use crate::model::geometry::Effective;
use crate::model::point::{Mode, Point, Submit};
use crate::model::series::{Observation, speeds_without_drift};
use crate::model::stats::Moments;

const NOISE: f64 = 0.1;
const MOST_THREADS: u32 = 8;
const GRID_LOOPS: usize = 3;
/// For measuring the winner afresh.
const RESERVED_PASSES: usize = 6;

/// Sizes are in bytes and times in seconds.
struct Drive {
    peak: f64,
    /// The bytes in flight at which the speed bends towards the peak, and how sharply.
    knee: f64,
    sharpness: f64,
    most_requests: f64,
    cpu_per_request: f64,
    cpu_per_call: f64,
    cpu_per_byte: f64,
    /// What each doubling of the threads loses.
    contention: f64,
    /// For blocks that are too small or too large, too much in flight, and too many threads: the
    /// edge, and the share of the speed that is left beyond it.
    cliffs: [(f64, f64); 4],
    trend: f64,
    /// The waves of drift in the whole search, and where they start.
    waves: (f64, f64),
    random: Rng,
}

/// How far the pick is below the true best, as a share, with a tenth of the full grid's passes.
pub fn shortfall(seed: u64) -> f64 {
    let (points, mut drive) = (candidates(Point::default(), MOST_THREADS), Drive::new(seed));
    let budget = points.len() * GRID_LOOPS / 10 - RESERVED_PASSES;
    let pick =
        pick(!seed, budget, |point, when| Some(drive.turn(point, when))).expect("none fails");
    1.0 - drive.speed(&pick) / points.iter().map(|point| drive.speed(point)).fold(0.0, f64::max)
}

/// Searches with so many turns. `turn` gets the share of them that is used, and gives the speed and
/// the CPU time per GiB.
pub fn pick(
    seed: u64,
    budget: usize,
    turn: impl FnMut(&Point, f64) -> Option<(f64, f64)>,
) -> Option<Point> {
    let (points, mut random) = (candidates(Point::default(), MOST_THREADS), Rng::with_seed(seed));
    let (arms, series, taken) = Default::default();
    let mut script = Script { turn, budget, taken, arms, series, random: random.fork() };
    search(Point::default(), &points, &mut script, &mut random)
}

struct Script<F> {
    turn: F,
    budget: usize,
    taken: usize,
    /// Each with the CPU times of its turns.
    arms: Vec<(Point, Moments)>,
    series: Vec<Observation>,
    random: Rng,
}

impl<F: FnMut(&Point, f64) -> Option<(f64, f64)>> Objective for Script<F> {
    fn round(&mut self, points: &[Point]) {
        let mut order = points.to_vec();
        self.random.shuffle(&mut order);
        for point in order.into_iter().take(self.budget.saturating_sub(self.taken)) {
            let when = self.budget_used();
            self.taken += 1;
            let Some((speed, cpu)) = (self.turn)(&point, when) else { continue };
            let arm = self.arms.iter().position(|(own, _)| *own == point).unwrap_or_else(|| {
                self.arms.push((point, Moments::default()));
                self.arms.len() - 1
            });
            self.arms[arm].1.add(cpu);
            self.series.push(Observation { arm, speed, seconds: 1.0 });
        }
    }

    fn standings(&self) -> Vec<Standing> {
        let standing = |(arm, speed): (usize, f64)| {
            let (point @ Point { threads, queue_depth: depth, block_size, .. }, cpu) =
                self.arms[arm];
            let cost = Effective { threads, depth, block_size }.cost(Some(cpu.mean()));
            Standing { point, speed, cost }
        };
        speeds_without_drift(&self.series).into_iter().map(standing).collect()
    }

    fn budget_used(&self) -> f64 {
        self.taken as f64 / self.budget as f64
    }
}

impl Drive {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut between = |low: f64, high: f64| low * (high / low).powf(random.f64());
        let edges = [(1e5, 1e6), (1e6, 1.2e7), (1.6e7, 5e8), (1.5, 7.0)];
        // Half of all drives have each cliff.
        let cliffs = edges.map(|(low, high)| {
            (between(low, high), if between(0.5, 2.0) < 1.0 { between(0.6, 0.93) } else { 1.0 })
        });
        let peak = between(1e9, 2.8e10);
        Self {
            peak,
            knee: peak * between(5e-5, 1e-3),
            sharpness: between(1.5, 5.0),
            most_requests: between(5e4, 1e6),
            cpu_per_request: between(2e-6, 1e-5),
            cpu_per_call: between(1e-6, 1e-5),
            cpu_per_byte: 1.0 / between(3e9, 2e10),
            contention: between(0.002, 0.03),
            cliffs,
            trend: between(0.8, 1.25) - 1.0,
            waves: (between(0.5, 4.0), between(1.0, 2.0)),
            random,
        }
    }

    fn cpu_per_byte(&self, point: &Point) -> f64 {
        let batch = if point.submit == Submit::Single { 1 } else { point.queue_depth.min(8) };
        self.cpu_per_byte
            + (self.cpu_per_request + self.cpu_per_call / f64::from(batch))
                / point.block_size.0 as f64
    }

    fn speed(&self, point: &Point) -> f64 {
        let (block, threads) = (point.block_size.0 as f64, f64::from(point.threads));
        let in_flight = block * threads * f64::from(point.queue_depth);
        let limits = [
            self.peak,
            self.peak * in_flight / self.knee,
            self.most_requests * block,
            threads / self.cpu_per_byte(point),
        ];
        let reached = limits
            .iter()
            .map(|limit| limit.powf(-self.sharpness))
            .sum::<f64>()
            .powf(-1.0 / self.sharpness);
        let drains = point.mode == Mode::Sequential && point.queue_depth > 1;
        let fed = if drains { in_flight / (in_flight + self.knee / 2.0) } else { 1.0 };
        let [small, large, crowded, contended] = self.cliffs;
        let beyond =
            [block < small.0, block > large.0, in_flight > crowded.0, threads > contended.0];
        let left: f64 = self
            .cliffs
            .iter()
            .zip(beyond)
            .filter(|(_, is_beyond)| *is_beyond)
            .map(|(cliff, _)| cliff.1)
            .product();
        reached * fed * left * (1.0 - self.contention * threads.log2())
    }

    fn noise(&mut self) -> f64 {
        let normal =
            (-2.0 * (1.0 - self.random.f64()).ln()).sqrt() * (TAU * self.random.f64()).cos();
        (NOISE * normal).exp()
    }

    /// The speed, and the CPU time per GiB.
    fn turn(&mut self, point: &Point, when: f64) -> (f64, f64) {
        let drift = (1.0 + self.trend * when)
            * (1.0 + 0.05 * (TAU * (self.waves.0 * when + self.waves.1)).sin());
        (self.speed(point) * drift * self.noise(), self.cpu_per_byte(point) * 1e9 * self.noise())
    }
}
