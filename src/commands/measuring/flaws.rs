//! The failures of a command whose figures do not stand for the drive.

use crate::commands::failure::Failure;
use crate::model::flaw::{Flaw, disturbance};
use crate::model::row::Row;
use crate::model::warning::Warning;

/// The failure of a command that has figures, none of which is a drive's.
pub fn no_drive(rows: &[Row]) -> Option<Failure> {
    let flaw = rows.iter().filter(|row| !row.is_failed()).filter_map(Row::flaw).max()?;
    (!rows.iter().any(Row::is_an_answer)).then(|| not_of_a_drive(flaw))
}

pub fn not_of_a_drive(flaw: Flaw) -> Failure {
    Failure::failed(format!("no result shows a drive's speed, since {}", flaw.cause()), flaw.fix())
}

/// Why no settings can be advised on a measurement with these warnings, if so.
pub fn no_advice(warnings: &[Warning], is_file_size_chosen: bool) -> Option<Failure> {
    let (cause, fix) = match Flaw::among(warnings, is_file_size_chosen) {
        Some((flaw, warning)) => (warning, flaw.fix()),
        None => (disturbance(warnings)?, "run it again when nothing else uses the drive"),
    };
    Some(Failure::failed(format!("no advice, since {} [{}]", cause.message, cause.code), fix))
}
