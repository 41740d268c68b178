//! `aiobench completions`: made from the same flags as `--help`.

use clap_complete::Shell;

use crate::commands::failure::Failure;
use crate::commands::{Context, Outcome};

const EXAMPLES: &str = "\
Examples:
  mkdir -p ~/.local/share/bash-completion/completions
  aiobench completions bash > ~/.local/share/bash-completion/completions/aiobench";

/// Print the script that completes aiobench's flags in a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    shell: Shell,
}

pub fn run(args: Args, mut all: clap::Command, context: &dyn Context) -> Result<Outcome, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut all, "aiobench", &mut script);
    context.print(&String::from_utf8_lossy(&script)).map(|()| Outcome::default())
}
