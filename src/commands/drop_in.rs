//! What `ds_io` and `ds_nvme_tune` share. They stand in for DeepSpeed's commands of those names.
//!
//! Like Python's argparse, they take a flag by any unambiguous start, and the last of two wins.

use std::path::PathBuf;

use crate::commands::Context;
use crate::commands::failure::Failure;
use crate::commands::measuring::prepare;
use crate::commands::measuring::scheduler::Scheduler;
use crate::model::engine::Engine;
use crate::model::point::{Pages, Point};
use crate::model::row::Row;
use crate::model::setting::Spelling;
use crate::output::{Document, OutputArgs};
use crate::plan::{Plan, Request};

/// The binary also answers when it is linked under these names.
pub const NAMES: [&str; 2] = ["ds_io", "ds_nvme_tune"];

pub(super) const NO_GPU: &str = "aiobench moves tensors to and from host memory only";

// Standard output keeps DeepSpeed's lines, and more flags would make short forms ambiguous.
#[derive(clap::Args)]
pub(super) struct FileArgs {
    /// Also write the results to FILE, whose extension is .html, .csv, .xlsx, .json or .md
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl FileArgs {
    /// Refuses a file that cannot be written, and gives what makes the document of the rows.
    pub(super) fn open(
        &self,
        context: &dyn Context,
    ) -> Result<impl Fn(&[Row]) -> Document + use<>, Failure> {
        let args = self.output.clone().map(OutputArgs::to_file);
        let format = args.map(|args| context.open_output(&args)).transpose()?;
        Ok(move |rows: &[Row]| match format {
            Some(format) => Document::of_rows(rows.to_vec(), format),
            None => Document::default().remarking_on(rows),
        })
    }
}

/// DeepSpeed's way of doing I/O.
pub(super) fn default_point() -> Point {
    Point { engine: Engine::Libaio, pages: Pages::Normal, ..Point::default() }
}

/// Each entry is a flag, whether it is given, and why it cannot be honoured.
pub(super) fn refuse_unsupported(flags: &[(&str, bool, &str)]) -> Result<(), Failure> {
    match flags.iter().find(|(_, is_given, _)| *is_given) {
        Some((flag, _, why)) => Err(Failure::refused(
            format!("--{flag} cannot be honoured: {why}"),
            "leave it out to measure the storage alone",
        )),
        None => Ok(()),
    }
}

pub(super) fn open<'a>(
    request: Request,
    spelling: Spelling,
    context: &'a dyn Context,
) -> Result<(Plan, Scheduler<'a>), Failure> {
    prepare::begin(&request, context)?;
    let spelled = |refusal| Failure::spelled(&refusal, spelling);
    let plan = prepare::plan_what_fits(request, context).map_err(spelled)?;
    let mut scheduler = Scheduler::open(&[&plan], context).map_err(spelled)?;
    scheduler.results.lock().logs = Some(Vec::new());
    scheduler.planned_logs = Some(plan.request.points.len());
    Ok((plan, scheduler))
}
