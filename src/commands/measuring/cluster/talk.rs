//! One rank's exchanges with the others: how long it waits, and what it says when it gives up.

use std::time::{Duration, Instant};

use serde_json::{Value as Json, json};

use super::flags::Seat;
use super::roll_call::{Roll, trouble};
use super::span::Span;
use crate::cli::console;
use crate::cluster::{Link, Lost};
use crate::commands::failure::{Failure, Status, fix_for_writing};
use crate::commands::measuring::watchdog::Watchdog;
use crate::host;
use crate::model::run_options::RunLength;

/// For each point, unless the slowest rank needs longer for two passes.
pub const DEFAULT_TIME: Duration = Duration::from_secs(1);
/// How much slower than this one another rank may be.
const SLOWEST: u32 = 20;
/// A rank that has failed does not wait for the others to finish a long point.
const PATIENCE_AFTER_FAILING: Duration = Duration::from_secs(4);
/// So that rank 0 speaks first: a launcher may kill all ranks once one has ended.
const HEAD_START: Duration = Duration::from_secs(2);

pub struct Talk {
    pub seat: Seat,
    pub link: Option<Link>,
    pub roll: Roll,
    pub keeps_going: bool,
    /// This rank's own.
    pub failure: Option<Failure>,
    last_exchange: Instant,
    exchanges: u64,
    point: Length,
}

/// What a rank tells rank 0 as soon as it has measured a point.
pub struct Report {
    /// From its own start until its last completion.
    pub own_seconds: Option<f64>,
    /// The code of the warning for which it wants to measure again.
    pub disturbance: Option<String>,
    /// Whether it cannot measure again.
    pub is_final: bool,
    pub is_out: bool,
}

pub struct Verdict {
    /// `None` where the ranks do not wait for each other.
    pub span: Option<Span>,
    /// Why all are to measure the point again.
    pub again: Option<String>,
}

/// Of the point that is under way; zero between points.
#[derive(Clone, Copy, Default)]
struct Length {
    /// The part that is the same on every rank.
    timed: Duration,
    /// The part that depends on the drive, as the slowest warm-up suggests.
    passes: Duration,
}

impl Talk {
    pub fn new(seat: Seat, link: Option<Link>, keeps_going: bool) -> Self {
        let roll = Roll::starting_at(seat.rank as usize);
        Self {
            seat,
            link,
            roll,
            keeps_going,
            failure: None,
            last_exchange: Instant::now(),
            exchanges: 0,
            point: Length::default(),
        }
    }

    /// With no link, this rank decides alone.
    pub fn exchange(
        &mut self,
        message: Json,
        decide: impl FnOnce(&mut Roll, Vec<Json>) -> Json,
    ) -> Result<Json, Lost> {
        self.timed_exchange(message, |roll, messages, _| decide(roll, messages))
    }

    /// `decide` also gets the time from the last exchange until all ranks were in this one.
    fn timed_exchange(
        &mut self,
        mut message: Json,
        decide: impl FnOnce(&mut Roll, Vec<Json>, Option<Duration>) -> Json,
    ) -> Result<Json, Lost> {
        message["trouble"] = trouble(self.failure.as_ref());
        let Some(link) = &self.link else {
            return Ok(decide(&mut self.roll, vec![message], None));
        };
        let patience = self.patience(message["is_out"] == true);
        self.point = Length::default();
        let answer = link.exchange(&message, patience, |messages, elapsed| {
            decide(&mut self.roll, messages, Some(elapsed))
        })?;
        (self.last_exchange, self.exchanges, self.failure) =
            (Instant::now(), self.exchanges + 1, None);
        Ok(answer)
    }

    fn patience(&self, is_out: bool) -> Duration {
        let (Length { timed, passes }, has_begun) = (self.point, self.exchanges > 0);
        if has_begun && self.failure.is_some() && !self.keeps_going {
            return PATIENCE_AFTER_FAILING;
        }
        let work = match self.last_exchange.elapsed().checked_sub(timed) {
            // It has no work of its own to judge by.
            _ if has_begun && is_out => self.seat.patience + timed + passes,
            Some(beyond) => beyond.max(passes),
            None => timed + passes,
        };
        let head_start = if self.seat.rank > 0 { HEAD_START } else { Duration::ZERO };
        self.seat.patience + timed + work * SLOWEST + head_start
    }

    /// The barrier before a point. `None` if the job ends; else perhaps another time for it.
    pub fn start(
        &mut self,
        pass_seconds: Option<f64>,
        length: RunLength,
        is_out: bool,
    ) -> Result<Option<Option<Duration>>, Lost> {
        let keeps_going = self.keeps_going;
        let answer =
            self.exchange(json!({"pass": pass_seconds, "is_out": is_out}), |roll, messages| {
                let longest = messages
                    .iter()
                    .filter_map(|message| message["pass"].as_f64())
                    .fold(0.0, f64::max);
                roll.may_go_on(&messages, keeps_going).then_some(longest).into()
            })?;
        let Some(pass) =
            answer.as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        else {
            return Ok(None);
        };
        self.point = match length {
            RunLength::Auto => Length { timed: DEFAULT_TIME.max(2 * pass), passes: pass },
            RunLength::Time(timed) => Length { timed, passes: pass },
            RunLength::Loops(loops) => {
                Length { timed: Duration::ZERO, passes: pass.mul_f64(loops as f64) }
            }
        };
        Ok(Some((length == RunLength::Auto).then_some(self.point.timed)))
    }

    /// The barrier after a point. Nothing slow may come before it, since it stops the job's clock.
    pub fn finish(&mut self, report: &Report) -> Result<Verdict, Lost> {
        let (keeps_going, Report { own_seconds, disturbance, is_final, is_out }) =
            (self.keeps_going, report);
        let message = json!({
            "seconds": own_seconds,
            "disturbance": disturbance,
            "is_final": is_final,
            "is_out": is_out,
        });
        let answer = self.timed_exchange(message, |roll, messages, elapsed| {
            let own = messages.iter().filter_map(|message| message["seconds"].as_f64());
            json!({
                "seconds": elapsed.map(|elapsed| elapsed.as_secs_f64()),
                "longest": own.fold(0.0, f64::max),
                "again": roll.reason_to_repeat(&messages, keeps_going),
            })
        })?;
        let span = (answer["seconds"].as_f64().zip(answer["longest"].as_f64()))
            .map(|(seconds, longest_own)| Span { seconds, longest_own });
        Ok(Verdict { span, again: answer["again"].as_str().map(str::to_owned) })
    }

    /// `progress` is the steps that are done, and all.
    pub fn give_up(
        &self,
        lost: &Lost,
        watchdog: &Watchdog,
        progress: (usize, Option<usize>),
    ) -> Status {
        let Some(failure) = self.failure_behind(lost) else { return self.stop(watchdog, progress) };
        let alarm = self.link.as_ref().and_then(Link::alarm);
        if self.seat.rank == 0 || alarm.is_none() {
            console::failure(&failure);
        }
        if let (Some(link), None) = (&self.link, alarm) {
            if self.link_by_folder().is_none() {
                console::wait_until_read();
            }
            link.abort(&failure.cause);
        }
        failure.status
    }

    /// `None` if this rank was told to stop.
    fn failure_behind(&self, lost: &Lost) -> Option<Failure> {
        if let Some(alarm) = self.link.as_ref().and_then(Link::alarm) {
            return Some(Failure::failed(alarm, "remove that cause, and run the job again"));
        }
        let (own_name, who) = (self.own_name(), self.awaited().unwrap_or("another rank".into()));
        Some(match (lost, &self.failure) {
            (Lost::Stopped, _) => return None,
            (Lost::Clash(cause), _) => Failure {
                status: if self.exchanges == 0 { Status::Refused } else { Status::Failed },
                cause: format!("{own_name} met another job in {:?}: {cause}", self.seat.root),
                fix: "give each job its own --run-id or --log-dir, and each process its own --rank"
                    .into(),
            },
            (Lost::TimedOut, Some(own)) if self.exchanges > 0 => Failure::failed(
                format!("{own_name}: {}", own.cause),
                format!("{}; aiobench report shows the finished points", own.fix),
            ),
            (Lost::TimedOut, _) if self.exchanges == 0 && self.link_by_folder().is_some() => {
                Failure::failed(
                    format!(
                        "{who} never arrived in {:?}, and the launcher offers no barrier",
                        self.seat.root
                    ),
                    "use srun --mpi=pmi2 or mpirun, or a --log-dir that all nodes share; --sync \
                     none measures each node by itself, with no total",
                )
            }
            (Lost::TimedOut, _) => Failure::failed(
                format!("{own_name} waited in vain for {who}"),
                "look for a rank that died or hangs, or raise --sync-timeout",
            ),
            (Lost::Broken(cause), _) if self.link_by_folder().is_some() => Failure::failed(
                format!("{own_name} cannot reach the others through {:?}: {cause}", self.seat.root),
                fix_for_writing(cause, "--log-dir"),
            ),
            (Lost::Broken(cause), _) => Failure::failed(
                format!("{own_name} lost touch with the others: {cause}"),
                "look for a rank that died; --sync folder needs no launcher",
            ),
        })
    }

    fn stop(&self, watchdog: &Watchdog, (done, all): (usize, Option<usize>)) -> Status {
        let is_chief = self.seat.rank == 0;
        let status = match is_chief {
            true => watchdog.explain_stop(all.map(|all| format!("{done} of {all} points"))),
            false => watchdog.status_of_stop(),
        };
        if let Some(who) = self.awaited().filter(|_| is_chief) {
            console::say(format_args!("note: it was waiting for {who}"));
        }
        // A launcher stops all ranks by itself, and an abort would only cut rank 0 short.
        if let Some(link) = self.link_by_folder() {
            link.abort(&format!("{} was stopped", self.own_name()));
        }
        std::thread::sleep(if is_chief { Duration::ZERO } else { HEAD_START / 4 });
        status
    }

    fn link_by_folder(&self) -> Option<&Link> {
        self.link.as_ref().filter(|link| link.name() == Some("folder"))
    }

    /// The names of the ranks that are waited for, where that can be known.
    fn awaited(&self) -> Option<String> {
        let ranks: Vec<_> =
            self.link.as_ref()?.awaited().iter().map(|rank| *rank as usize).collect();
        (!ranks.is_empty()).then(|| self.roll.names(&ranks))
    }

    fn own_name(&self) -> String {
        format!("rank {} on {}", self.seat.rank, host::machine().host)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    /// Rank 1, between two points.
    fn talk(keeps_going: bool) -> Talk {
        let seat =
            Seat { rank: 1, size: 2, job: None, root: "logs".into(), way: None, patience: MINUTE };
        Talk { exchanges: 1, ..Talk::new(seat, None, keeps_going) }
    }

    #[test]
    fn a_rank_that_is_out_waits_for_the_warm_up_that_it_does_not_have() {
        assert!(talk(true).patience(false) < 10 * MINUTE);
        assert_eq!(talk(true).patience(true), (SLOWEST + 1) * MINUTE + HEAD_START);
    }

    #[test]
    fn a_rank_that_has_failed_sits_a_long_point_out_only_if_the_job_keeps_going() {
        let patience = |keeps_going| {
            let point = Length { timed: 60 * MINUTE, passes: Duration::ZERO };
            let failure = Some(Failure::failed("a cause", "a fix"));
            Talk { point, failure, ..talk(keeps_going) }.patience(false)
        };
        assert_eq!(patience(false), PATIENCE_AFTER_FAILING);
        assert!(patience(true) > 60 * MINUTE);
    }
}
