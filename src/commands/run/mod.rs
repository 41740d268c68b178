//! `aiobench run`: measures one point.

use crate::commands::failure::Failure;
use crate::commands::measuring::grid::{self, GridArgs};
use crate::commands::measuring::log_dir::DefaultLogs;
use crate::commands::{Context, Outcome};
use crate::output::Format;
use crate::plan::Grid;

const EXAMPLES: &str = "\
Examples:
  aiobench run /nvme
  aiobench run /nvme --op write --threads 4 --block-size 8M --time 10s --verify";

/// How fast is it with exactly these settings?
///
/// It measures one combination of settings. A pipe or a file gets the whole log.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("format", Format::offer_log))]
#[command(mut_arg("log_dir", |arg| arg.help("Also save the log in this folder")))]
#[command(mut_args = grid::describe_axes("The point", &Grid::default()))]
pub struct Args {
    #[command(flatten)]
    grid: GridArgs,
}

pub fn run(args: Args, context: &dyn Context) -> Result<Outcome, Failure> {
    let request = args.grid.request(Grid::default(), context)?;
    if let (points @ 2.., None) = (request.points.len(), args.grid.preset) {
        let cause = format!("run measures one point, but these settings make {points}");
        return Err(Failure::refused(cause, "give each setting one value, or use aiobench sweep"));
    }
    grid::run(&args.grid, request, DefaultLogs::Nowhere, context)
}
