//! Shares `--max-write` out: planned turns come first, and all else takes only what they leave.

use super::{Arm, Scheduler};
use crate::measure::Runner;
use crate::measure::workload::{Extent, Workload};

impl<W: Workload> Scheduler<'_, W> {
    /// Keeps enough of `--max-write` for so much of this arm, until it is finished.
    pub fn promise(&mut self, arm: usize, extent: Extent) {
        let (Arm { step, promised, .. }, runner) = self.arm_and_runner(arm);
        if runner.setup.writes_left.is_some() {
            *promised = runner.most_written(&step.point, extent);
            runner.setup.promised_writes += *promised;
        }
    }

    /// So much of what was kept for this arm is used, or no longer needed.
    pub(super) fn release(&mut self, arm: usize, extent: Extent) {
        let (Arm { step, promised, .. }, runner) = self.arm_and_runner(arm);
        let bytes = runner.most_written(&step.point, extent).min(*promised);
        *promised -= bytes;
        runner.setup.promised_writes -= bytes;
    }

    /// Whether `--max-write` allows this turn, and the other arms' planned ones after it.
    pub(super) fn has_room(&self, arm: usize, extent: Extent) -> bool {
        let (own, runner) = (&self.arms[arm], &self.runners[self.arms[arm].side]);
        let [all, planned] = [extent, Extent { lead_in: 0, ..extent }]
            .map(|it| runner.most_written(&own.step.point, it));
        all == 0 || runner.setup.has_room_for(all - planned.min(own.promised))
    }

    fn arm_and_runner(&mut self, arm: usize) -> (&mut Arm, &mut Runner<W>) {
        let own = &mut self.arms[arm];
        let runner = &mut self.runners[own.side];
        (own, runner)
    }
}
