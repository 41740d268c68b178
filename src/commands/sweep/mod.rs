//! `aiobench sweep`: measures every point of a grid.

use crate::commands::failure::Failure;
use crate::commands::measuring::grid::{self, GridArgs};
use crate::commands::measuring::log_dir::DefaultLogs;
use crate::commands::{Context, Outcome};
use crate::plan::Grid;

const LOG_DIR_HELP: &str = "Put the logs into this folder; a job of several ranks adds a dated one \
                            [default: aiobench-logs/<UTC time>]";
const EXAMPLES: &str = "\
Examples:
  aiobench sweep /nvme
  aiobench sweep /nvme --op read --threads 1,4 --block-size 256K,2M --rounds 3
  aiobench sweep /nvme0 /nvme1 --procs 4 --max-write 300G --dry-run
  aiobench sweep /nvme --preset datasheet";

/// How fast is this drive, and with which settings?
///
/// It measures every combination of the settings, and writes a log for each.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("log_dir", |arg| arg.help(LOG_DIR_HELP)))]
#[command(mut_args = grid::describe_axes("The grid (each takes a comma list)", &Grid::of_sweep()))]
pub struct Args {
    #[command(flatten)]
    grid: GridArgs,
}

pub fn run(args: Args, context: &dyn Context) -> Result<Outcome, Failure> {
    let request = args.grid.request(Grid::of_sweep(), context)?;
    grid::run(&args.grid, request, DefaultLogs::DatedFolder, context)
}
