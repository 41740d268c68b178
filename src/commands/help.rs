//! What a newcomer is shown: which command answers which question, and the common flags.

use clap::Command;
use itertools::Itertools;

/// The flags that `-h` shows. `--help` has all.
const COMMON: [(&str, &str); 10] = [
    ("sweep", "op threads queue-depth block-size size max-write dry-run preset output"),
    ("run", "op threads queue-depth block-size size time output"),
    ("report", "metric where sort top pivot columns output"),
    ("tune", "ranks model ds-config update budget max-write"),
    ("swap", "model params ds-config ranks world-size dry-run read-speed write-speed target-step"),
    ("load", "ranks loader rounds dry-run output"),
    ("kv", "model ranks prompt-tokens hit-rate arrival-rate prefill-rate dry-run"),
    ("compare", "fail-below metric output"),
    ("ab", "op threads queue-depth block-size fail-below output"),
    ("doctor", "format output"),
];

/// Leaves all but the common flags to `--help`.
pub fn shorten(command: Command) -> Command {
    let Some((_, common)) = COMMON.iter().find(|(name, _)| *name == command.get_name()) else {
        return command;
    };
    command.mut_args(|arg| {
        let is_rare = arg.get_long().is_some_and(|long| !common.split(' ').contains(&long));
        arg.hide_short_help(is_rare)
    })
}

/// For `aiobench` with no arguments.
pub fn overview(all: &Command) -> String {
    let question = |(name, _): &(&str, _)| {
        Some(format!("  aiobench {name:9}{}\n", all.find_subcommand(name)?.get_about()?))
    };
    format!(
        "aiobench measures how fast storage swaps tensors, and which settings to use.\n\n{}\n\
         Start with aiobench sweep DIR, where DIR is a folder on the drive.\n\
         Add -h to a command for its common flags and examples, or --help for all flags.\n",
        COMMON.iter().filter_map(question).join("")
    )
}
