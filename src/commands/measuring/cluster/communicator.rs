//! One rank's exchanges with the others, and how long it waits in each.

use std::time::{Duration, Instant};

use super::args::RankInfo;
use super::coordinator::Coordinator;
use super::protocol::{Envelope, Message, Ready};
use crate::cluster::{Link, LinkError};
use crate::commands::failure::Failure;
use crate::model::run_options::RunLength;

/// For each point, unless the slowest rank needs longer for two passes.
pub const DEFAULT_TIME: Duration = Duration::from_secs(1);
/// The other ranks wait this much longer than rank 0, so that it reports first: a launcher may
/// kill all ranks once one has ended.
pub const HEAD_START: Duration = Duration::from_secs(2);
/// How many times slower than this one another rank may be.
const SLOWEST: u32 = 20;
/// A rank that has failed does not wait for the others to finish a long point.
const TIMEOUT_AFTER_FAILING: Duration = Duration::from_secs(4);

pub struct Communicator {
    pub info: RankInfo,
    /// `None` with `--sync none`.
    pub link: Option<Link>,
    pub coordinator: Coordinator,
    /// This rank's own, until an exchange has carried it.
    pub failure: Option<Failure>,
    /// Whether this rank can measure no more.
    pub is_out: bool,
    /// Whether any exchange over the link has completed.
    pub has_joined: bool,
    last_exchange: Instant,
    point: ExpectedTime,
}

/// Of the point that is under way; zero between points.
#[derive(Clone, Copy, Default)]
struct ExpectedTime {
    /// The part that is the same on every rank.
    timed: Duration,
    /// The part that depends on the drive, as the slowest warm-up suggests.
    passes: Duration,
}

/// Rank 0's signal to start a point.
pub struct Go {
    /// How long to measure, where the user gave neither `--time` nor `--loops`.
    pub time: Option<Duration>,
}

impl Communicator {
    pub fn new(info: RankInfo, link: Option<Link>) -> Self {
        Self {
            coordinator: Coordinator::new(info.rank as usize, info.keeps_going),
            info,
            link,
            failure: None,
            is_out: false,
            has_joined: false,
            last_exchange: Instant::now(),
            point: ExpectedTime::default(),
        }
    }

    /// On rank 0, `decide` gets all messages, and the time from the last reply until the last of
    /// them arrived. With `--sync none`, every rank calls it on its own message, with no time.
    pub fn exchange<M: Message>(
        &mut self,
        body: M,
        decide: impl FnOnce(&mut Coordinator, &[Envelope<M>], Option<Duration>) -> M::Reply,
    ) -> Result<M::Reply, LinkError> {
        let failure = self.failure.as_ref().map(Into::into);
        let message = Envelope { failure, is_out: self.is_out, body };
        let Some(link) = &self.link else {
            return Ok(decide(&mut self.coordinator, &[message], None));
        };
        let timeout = self.timeout();
        self.point = ExpectedTime::default();
        let reply = link.exchange(&message, timeout, |messages, elapsed| {
            decide(&mut self.coordinator, &messages, Some(elapsed))
        })?;
        (self.last_exchange, self.has_joined, self.failure) = (Instant::now(), true, None);
        Ok(reply)
    }

    fn timeout(&self) -> Duration {
        let ExpectedTime { timed, passes } = self.point;
        if self.has_joined && self.failure.is_some() && !self.info.keeps_going {
            return TIMEOUT_AFTER_FAILING;
        }
        let work = match self.last_exchange.elapsed().checked_sub(timed) {
            // It has no work of its own to judge by.
            _ if self.has_joined && self.is_out => self.info.timeout + timed + passes,
            Some(beyond) => beyond.max(passes),
            None => timed + passes,
        };
        let head_start = if self.info.rank > 0 { HEAD_START } else { Duration::ZERO };
        self.info.timeout + timed + work * SLOWEST + head_start
    }

    /// The barrier before a point. `None` if the job ends.
    pub fn start_point(
        &mut self,
        pass_seconds: Option<f64>,
        length: RunLength,
    ) -> Result<Option<Go>, LinkError> {
        let longest = self.exchange(Ready { pass_seconds }, |coordinator, ranks, _| {
            let longest = ranks.iter().filter_map(|it| it.body.pass_seconds).fold(0.0, f64::max);
            coordinator.may_go_on(ranks).then_some(longest)
        })?;
        let Some(Ok(pass)) = longest.map(Duration::try_from_secs_f64) else { return Ok(None) };
        let (timed, passes) = match length {
            RunLength::Auto => (DEFAULT_TIME.max(2 * pass), pass),
            RunLength::Time(timed) => (timed, pass),
            RunLength::Loops(loops) => (Duration::ZERO, pass.mul_f64(loops as f64)),
        };
        self.point = ExpectedTime { timed, passes };
        Ok(Some(Go { time: (length == RunLength::Auto).then_some(timed) }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    /// Rank 1, between two points.
    fn rank_1(keeps_going: bool) -> Communicator {
        let (job, log_root, transport) = Default::default();
        let info =
            RankInfo { rank: 1, size: 2, job, log_root, transport, timeout: MINUTE, keeps_going };
        Communicator { has_joined: true, ..Communicator::new(info, None) }
    }

    #[test]
    fn a_rank_that_is_out_waits_for_the_warm_up_that_it_does_not_have() {
        assert!(rank_1(true).timeout() < 10 * MINUTE);
        let out = Communicator { is_out: true, ..rank_1(true) };
        assert_eq!(out.timeout(), (SLOWEST + 1) * MINUTE + HEAD_START);
    }

    #[test]
    fn a_rank_that_has_failed_waits_out_a_long_point_only_if_the_job_keeps_going() {
        let timeout = |keeps_going| {
            let point = ExpectedTime { timed: 60 * MINUTE, passes: Duration::ZERO };
            let failure = Some(Failure::failed("a cause", "a fix"));
            Communicator { point, failure, ..rank_1(keeps_going) }.timeout()
        };
        assert_eq!(timeout(false), TIMEOUT_AFTER_FAILING);
        assert!(timeout(true) > 60 * MINUTE);
    }
}
