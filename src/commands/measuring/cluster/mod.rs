//! `run` and `sweep` as one rank of many.

mod attendance;
mod flags;
mod roll_call;
mod span;
mod talk;

use clap::ArgMatches;

use self::attendance::Attendance;
pub use self::flags::{Seat, Start, args, start};
use self::talk::DEFAULT_TIME;
use super::gate::Gate;
use super::{ending, ready};
use crate::cli::console;
use crate::cli::output::Output;
use crate::cluster::Lost;
use crate::commands::failure::{Failure, Status};
use crate::model::run_options::RunLength;
use crate::plan::Request;

/// A count from each rank's own speed would end them at different times.
pub fn go_by_the_clock(request: &mut Request) {
    if request.workload.length == RunLength::Auto {
        request.workload.length = RunLength::Time(DEFAULT_TIME);
    }
}

pub fn carry_out(
    seat: Seat,
    mut request: Request,
    matches: &ArgMatches,
) -> Result<Status, Failure> {
    if matches.get_flag("resume") {
        return Err(Failure::refused(
            "a job of several ranks cannot be resumed",
            "run it again with only the missing settings, and report both folders",
        ));
    }
    let gate = Gate::from_matches(matches, &request.points)?;
    let length = request.workload.length;
    go_by_the_clock(&mut request);
    let watchdog = ready::begin(&request)?;
    let output = (seat.rank == 0).then(|| Output::from_matches(matches)).transpose();
    let mut attendance = Attendance::new(seat, watchdog, matches, length)?;
    let refusal =
        output.as_ref().err().map(|failure| Failure::refused(&failure.cause, &failure.fix));
    let output = output.ok().flatten().map(std::sync::Arc::new);
    if let Some(output) = output.clone() {
        attendance.on_hang(move |rows| output.rows(rows).err().iter().for_each(console::failure));
    }
    let measured = attendance.measure(request, refusal);
    let mut rows = attendance.take_rows();
    if matches!(measured, Err(Lost::Clash(_))) {
        // They may be of two jobs.
        rows.clear();
    }
    let printed =
        output.filter(|_| !rows.is_empty()).map_or(Ok(()), |output| output.rows(rows.clone()));
    let has_a_drive = ending::no_drive(&rows).map_or(Ok(()), Err);
    let passed =
        if measured.is_ok() && attendance.is_complete() { gate.check(&mut rows) } else { Ok(()) };
    Ok(attendance.conclude(measured, [printed, has_a_drive, passed]))
}
