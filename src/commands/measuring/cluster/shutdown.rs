//! How a rank ends: with the status that all agree on, or alone after an exchange has failed.

use super::communicator::{Communicator, HEAD_START};
use super::protocol::Goodbye;
use crate::cluster::{Link, LinkError, Transport};
use crate::commands::Context;
use crate::commands::failure::{Failure, Status, fix_for_writing};
use crate::host;

impl Communicator {
    /// The last exchange, after the results are printed. Every rank gets rank 0's `status`.
    /// `progress` is such as `3 of 8 points`, or `None` if the job never started.
    pub fn shut_down(
        mut self,
        measured: Result<(), LinkError>,
        status: Status,
        progress: Option<String>,
        context: &dyn Context,
    ) -> Status {
        let code = self.coordinator.conclude(progress.is_some(), context).max(status).code();
        self.is_out = false;
        match measured.and_then(|()| self.exchange(Goodbye {}, |_, _, _| code)) {
            Ok(code) => {
                self.link.into_iter().for_each(Link::finalize);
                let known = [Status::Done, Status::Refused, Status::GateFailed];
                known.into_iter().find(|status| status.code() == code).unwrap_or(Status::Failed)
            }
            Err(error) => match self.failure_behind(&error) {
                Some(failure) => self.abort(&failure, context),
                None => self.stop(progress, context),
            },
        }
    }

    fn abort(&self, failure: &Failure, context: &dyn Context) -> Status {
        let is_first = self.link.as_ref().and_then(Link::abort_cause).is_none();
        if self.info.rank == 0 || is_first {
            context.error(failure);
        }
        if let Some(link) = self.link.as_ref().filter(|_| is_first) {
            if self.folder_link().is_none() {
                context.wait_until_read();
            }
            link.abort(&failure.cause);
        }
        failure.status
    }

    fn stop(&self, progress: Option<String>, context: &dyn Context) -> Status {
        let is_root = self.info.rank == 0;
        let status =
            if is_root { context.explain_stop(progress) } else { context.signals().status() };
        if let Some(who) = self.awaited().filter(|_| is_root) {
            context.note(format_args!("it was waiting for {who}"));
        }
        // A launcher stops all ranks by itself, and an abort would only cut rank 0 short.
        if let Some(link) = self.folder_link() {
            link.abort(&format!("{} was stopped", self.own_name()));
        }
        if !is_root {
            std::thread::sleep(HEAD_START / 4);
        }
        status
    }

    /// `None` if this rank was told to stop.
    fn failure_behind(&self, error: &LinkError) -> Option<Failure> {
        if let Some(cause) = self.link.as_ref().and_then(Link::abort_cause) {
            return Some(Failure::failed(cause, "remove that cause, and run the job again"));
        }
        let (own_name, who) = (self.own_name(), self.awaited().unwrap_or("another rank".into()));
        let (root, uses_folder) = (&self.info.log_root, self.folder_link().is_some());
        Some(match (error, &self.failure) {
            (LinkError::Stopped, _) => return None,
            (LinkError::Conflict(cause), _) => Failure {
                status: if self.has_joined { Status::Failed } else { Status::Refused },
                cause: format!("{own_name} met another job in {root:?}: {cause}"),
                fix: "give each job its own --run-id or --log-dir, and each process its own --rank"
                    .into(),
            },
            (LinkError::TimedOut, Some(own)) if self.has_joined => Failure::failed(
                format!("{own_name}: {}", own.cause),
                format!("{}; aiobench report shows the finished points", own.fix),
            ),
            (LinkError::TimedOut, _) if uses_folder && !self.has_joined => Failure::failed(
                format!("{who} never arrived in {root:?}, and the launcher offers no barrier"),
                "use srun --mpi=pmi2 or mpirun, or a --log-dir that all nodes share; --sync none \
                 measures each node by itself, with no total",
            ),
            (LinkError::TimedOut, _) => Failure::failed(
                format!("{own_name} timed out while it waited for {who}"),
                "look for a rank that died or hangs, or raise --sync-timeout",
            ),
            (LinkError::Io(cause), _) if uses_folder => Failure::failed(
                format!("{own_name} cannot reach the others through {root:?}: {cause}"),
                fix_for_writing(cause, "--log-dir"),
            ),
            (LinkError::Io(cause), _) => Failure::failed(
                format!("{own_name} lost touch with the others: {cause}"),
                "look for a rank that died; --sync folder needs no launcher",
            ),
        })
    }

    fn folder_link(&self) -> Option<&Link> {
        self.link.as_ref().filter(|link| matches!(link.transport(), Some(Transport::Folder(_))))
    }

    /// The names of the ranks that are waited for, where the transport can tell.
    fn awaited(&self) -> Option<String> {
        let ranks: Vec<_> =
            self.link.as_ref()?.awaited().iter().map(|rank| *rank as usize).collect();
        (!ranks.is_empty()).then(|| self.coordinator.names(&ranks))
    }

    fn own_name(&self) -> String {
        format!("rank {} on {}", self.info.rank, host::machine().host)
    }
}
