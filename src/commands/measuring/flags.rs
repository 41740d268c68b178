//! The flags that the commands which measure share.

use std::path::PathBuf;

use itertools::Itertools;

use crate::model::op::Op;
use crate::model::point::Poll;
use crate::model::refusal::Refusal;
use crate::plan::config::ConfigFile;
use crate::plan::{Grid, Options};

#[derive(clap::Args)]
pub struct SettingsArgs {
    #[command(flatten)]
    options: Options,
    /// Short for --poll sqpoll
    #[arg(long, conflicts_with = "poll")]
    sqpoll: bool,
    /// Short for --poll iopoll
    #[arg(long, conflicts_with = "poll")]
    iopoll: bool,
    /// Take settings from TOML or DeepSpeed's sweep JSON; flags win
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Print the plan and its cost, and measure nothing
    #[arg(long)]
    pub dry_run: bool,
}

impl SettingsArgs {
    /// Flags win over the config file, and that over `defaults`. `dirs` is their count.
    pub fn options(&self, defaults: Grid, dirs: usize) -> Result<Options, Refusal> {
        let mut options = self.options.clone();
        options.grid.poll.extend(match (self.sqpoll, self.iopoll) {
            (true, true) => Some(Poll::Both),
            (true, false) => Some(Poll::Submissions),
            (false, true) => Some(Poll::Device),
            (false, false) => None,
        });
        if let Some(path) = &self.config {
            options = ConfigFile::read(path)?.overridden_by(options, dirs)?;
        }
        let grid = &mut options.grid;
        let is_mixed = !grid.read_percent.is_empty() || grid.write_rate.iter().any(|it| it.0 > 0);
        if grid.op.is_empty() && is_mixed {
            grid.op.push(Op::Mixed);
        }
        options.grid = options.grid.or(defaults);
        Ok(options)
    }
}

#[derive(clap::Args, Clone)]
pub struct LogArgs {
    #[arg(long, value_name = "DIR")]
    #[arg(help = "Put the logs into this folder [default: aiobench-logs/<UTC time>]")]
    pub log_dir: Option<PathBuf>,
    /// Replace logs that are already in --log-dir; they move to its .aiobench/
    #[arg(long)]
    pub force: bool,
    /// Your own tag, kept in each log; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    pub label: Vec<(String, String)>,
    /// Print no plan and no progress
    #[arg(long, short, overrides_with = "quiet")]
    pub quiet: bool,
}

impl LogArgs {
    pub fn labels(&self) -> Result<Vec<(String, String)>, Refusal> {
        let Some(key) = self.label.iter().map(|(key, _)| key).duplicates().next() else {
            return Ok(self.label.clone());
        };
        let cause = format!("the key {key:?} is given twice");
        Err(Refusal::BadValue { origin: "--label".into(), cause })
    }
}

fn label(text: &str) -> Result<(String, String), String> {
    let is_key = |key: &str| {
        !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
    };
    match text.split_once('=').filter(|(key, _)| is_key(key)) {
        None => Err(format!("{text:?} is not KEY=VALUE with a key of letters, digits, _, - and .")),
        Some((key, _)) if text.len() > 1024 => {
            Err(format!("the label {key:?} is longer than 1024 bytes"))
        }
        Some((key, value)) => Ok((key.into(), value.trim().into())),
    }
}
