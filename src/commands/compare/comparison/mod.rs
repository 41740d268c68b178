//! What got slower or faster between two runs, beyond the noise.

mod differences;
mod earlier_runs;
mod interval;
mod matching;
mod quantity;
mod standard_error;
#[cfg(test)]
mod tests;
mod verdict;

use std::collections::BTreeMap;

use self::differences::Difference;
pub use self::quantity::Quantity;
pub use self::verdict::{DEFAULT_LEAST, Verdict};
use super::{JudgeArgs, Paired};
use crate::analysis::figure::Figure;
use crate::model::fact::Fact;
use crate::model::flaw::Flaw;
use crate::model::row::Row;
use crate::model::stats::Moments;

pub struct Comparison<'a> {
    pub matches: Vec<Match<'a>>,
    /// One log for each point that only the old run has, and only the new one.
    pub unmatched: [Vec<&'a Row>; 2],
    pub differences: Vec<Difference>,
    /// What the new run lacks of its own plan.
    pub gaps: Vec<String>,
    pub fail_below: Option<f64>,
    /// Whether some figures have only the oldest runs as their baseline.
    pub has_decline: bool,
    /// Whether both sides were measured in turns.
    pub is_paired: bool,
}

/// One figure of a point that both sides have.
pub struct Match<'a> {
    pub quantity: Quantity,
    /// The old and the new repeats; at least one each.
    pub logs: [Vec<&'a Row>; 2],
    local_rank: Option<usize>,
    /// How many earlier runs have the figure.
    pub old_runs: usize,
    /// The geometric means of the logs that did not fail.
    pub values: [Option<f64>; 2],
    /// New over old.
    pub ratio: Option<f64>,
    /// The ratio's 95% confidence interval, allowing for the number of figures.
    pub interval: Option<[f64; 2]>,
    pub verdict: Verdict,
    pub fails_gate: bool,
}

impl<'a> Comparison<'a> {
    /// Estimates the noise from the logs.
    pub fn of_runs(runs: [&'a [Row]; 2], args: &JudgeArgs) -> Self {
        let (mut matches, unmatched) = matching::pair_up(runs, &args.quantities());
        let (count, mut has_decline) = (matches.len(), false);
        for mut family in families(&mut matches) {
            has_decline |= earlier_runs::leave_out_decline(&mut family);
            interval::estimate(&mut family, count);
        }
        Self { has_decline, ..Self::judged(matches, unmatched, args) }
    }

    pub fn of_pairs(
        runs: [&'a [Row]; 2],
        paired: &dyn Fn(&Row, Figure) -> Option<Paired>,
        args: &JudgeArgs,
    ) -> Self {
        let (mut matches, unmatched) = matching::pair_up(runs, &args.quantities());
        for one in matches.iter_mut().filter(|one| one.ratio.is_some()) {
            if let Quantity::Figure(figure) = one.quantity
                && let Some(Paired { ratio, interval }) = paired(one.new_log(), figure)
            {
                (one.ratio, one.interval) = (Some(ratio), interval);
            }
        }
        Self { is_paired: true, ..Self::judged(matches, unmatched, args) }
    }

    fn judged(mut matches: Vec<Match<'a>>, unmatched: [Vec<&'a Row>; 2], args: &JudgeArgs) -> Self {
        for mut family in families(&mut matches) {
            verdict::judge(&mut family, args);
        }
        Self {
            differences: differences::between(&matches),
            matches,
            unmatched,
            gaps: Vec::new(),
            fail_below: args.fail_below,
            has_decline: false,
            is_paired: false,
        }
    }

    /// The first metric that has ratios between two figures of a drive, and their geometric mean.
    pub fn overall(&self) -> Option<(&'static str, f64)> {
        let name = self.matches.iter().find(|one| one.sound_ratio().is_some())?.quantity.name();
        let own = self.matches.iter().filter(|one| one.quantity.name() == name);
        let logarithms: Moments = own.filter_map(Match::sound_ratio).map(f64::ln).collect();
        Some((name, logarithms.mean().exp()))
    }
}

/// A family is one quantity, such as `read_speed`, at all points of one rank's folders. Its
/// figures share their noise, and a slow drive lowers them all.
fn families<'m, 'a>(matches: &'m mut [Match<'a>]) -> impl Iterator<Item = Vec<&'m mut Match<'a>>> {
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for one in matches {
        let log = one.new_log();
        let node = (log.fact(Fact::Host), one.local_rank, Vec::from_iter(log.dir_paths()));
        families.entry((one.quantity.to_string(), node)).or_default().push(one);
    }
    families.into_values()
}

impl<'a> Match<'a> {
    /// One that did not fail, if there is one.
    pub fn new_log(&self) -> &'a Row {
        self.logs[1].iter().find(|row| !row.is_failed()).unwrap_or(&self.logs[1][0])
    }

    /// In the new run, if a launcher started that.
    pub fn rank(&self) -> Option<u32> {
        Some(self.new_log().membership.as_ref()?.rank)
    }

    fn average(&mut self) {
        let runs = self.logs.each_ref().map(|logs| earlier_runs::by_run(logs, self.quantity));
        self.old_runs = runs[0].len();
        self.values = runs.map(|runs| {
            (!runs.is_empty()).then(|| Moments::from_iter(runs.into_values()).mean().exp())
        });
        self.ratio = self.values[1].zip(self.values[0]).map(|(new, old)| new / old);
    }

    /// `None` also where either figure is flawed, or the old one may be too low to show a drop.
    fn sound_ratio(&self) -> Option<f64> {
        let has_baseline = !self.logs[0].iter().any(|row| row.is_disturbed() && !row.is_failed());
        self.ratio.filter(|_| has_baseline && self.flaws().next().is_none())
    }

    fn measured(&self) -> impl Iterator<Item = &Row> {
        self.logs.iter().flatten().copied().filter(|row| !row.is_failed())
    }

    fn flaws(&self) -> impl Iterator<Item = Flaw> {
        self.measured().filter_map(|row| self.quantity.flaw(row))
    }

    fn is_cached(&self) -> bool {
        self.flaws().any(|flaw| flaw != Flaw::Paused)
    }

    fn is_disturbed(&self) -> bool {
        self.measured().any(Row::is_disturbed)
    }
}
