//! Answers for a node that is not at hand, and what to buy for a target.

mod endurance;
mod logged;
mod purchase;

use std::path::PathBuf;
use std::time::Duration;

use self::endurance::Endurance;
pub use self::endurance::{DAY, Life};
pub use self::purchase::Purchase;
use crate::commands::Context;
use crate::commands::failure::Failure;
use crate::commands::training::Training;
use crate::deepspeed::needs::Node;
use crate::model::axis::{count, positive_size};
use crate::model::number::refuse_ambiguous;
use crate::model::size::{GIB, MIB, Size};
use crate::model::warning::Warning;
use crate::model::{duration, speed};

/// Those that only a replay has a use for.
const OF_A_REPLAY: [&str; 5] = ["dirs", "steps", "sample", "verify", "log_dir"];

#[derive(clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("planned").multiple(true).conflicts_with_all(OF_A_REPLAY))]
pub struct Args {
    /// A drive's speed of reading, such as 7GB/s
    #[arg(long, value_name = "SPEED", value_parser = drive_speed)]
    #[arg(group = "planned", requires = "write_speed")]
    read_speed: Option<f64>,
    /// A drive's lasting speed of writing, such as 4GB/s
    #[arg(long, value_name = "SPEED", value_parser = drive_speed)]
    #[arg(group = "planned", requires = "read_speed")]
    write_speed: Option<f64>,
    /// Take a drive's speeds from the logs of an earlier run
    #[arg(long, value_name = "LOGS", num_args = 1..)]
    #[arg(group = "planned", conflicts_with_all = ["read_speed", "write_speed"])]
    from: Vec<PathBuf>,
    /// A drive's size as on its label, such as 3.84TB
    #[arg(long, value_name = "SIZE", value_parser = decimal_size, group = "planned")]
    disk_size: Option<Size>,
    /// The drives of a node, joined in a RAID 0 [default: 1]
    #[arg(long, value_name = "N", value_parser = count, group = "planned")]
    drives: Option<u32>,
    /// A node's memory, such as 512G
    #[arg(long, value_name = "SIZE", value_parser = memory_size, group = "planned")]
    ram: Option<Size>,
    /// Give the bandwidth, drives and nodes that a step of this length needs
    #[arg(long, value_name = "TIME", value_parser = duration::parse, help_heading = "What to buy")]
    pub target_step: Option<Duration>,
    /// Give the life of a drive with this rating, such as 7000TBW or 3DWPD
    #[arg(long, value_name = "RATING", help_heading = "What to buy")]
    endurance: Option<Endurance>,
}

/// The node that the answer is for.
pub struct Hardware {
    pub node: Node,
    /// False for this node.
    pub is_planned: bool,
    pub drives: u32,
    /// Of all its drives together, in bytes a second, by direction. `None` until they are known.
    pub speeds: Option<[f64; 2]>,
    /// The bytes that one drive is rated to write.
    pub endurance: Option<f64>,
}

impl Args {
    /// Whether the flags describe another node, so that nothing is measured here.
    pub fn is_planned(&self) -> bool {
        let has_sizes = self.disk_size.or(self.ram).is_some() || self.drives.is_some();
        has_sizes || self.read_speed.is_some() || !self.from.is_empty()
    }

    pub fn hardware(
        &self,
        job: &Training,
        warnings: &mut Vec<Warning>,
        context: &dyn Context,
    ) -> Result<Hardware, Failure> {
        let endurance = self.endurance.map(|it| it.bytes(self.disk_size)).transpose()?;
        if !self.is_planned() {
            let (node, drives) = (job.this_node(), job.ranks.min(job.dirs.len() as u32));
            return Ok(Hardware { node, is_planned: false, drives, speeds: None, endurance });
        }
        let drives = self.drives.unwrap_or(1);
        let speeds = match self.from.is_empty() {
            true => self.read_speed.zip(self.write_speed).map(<[f64; 2]>::from),
            false => Some(logged::speeds(&self.from, job, warnings, context)?),
        };
        let free_disk = self.disk_size.map(|size| Size(size.0.saturating_mul(drives.into())));
        Ok(Hardware {
            node: Node { ranks: job.ranks.into(), memory: self.ram, free_disk, ..Node::default() },
            is_planned: true,
            drives,
            speeds: speeds.map(|it| it.map(|speed| speed * GIB as f64 * f64::from(drives))),
            endurance,
        })
    }
}

fn drive_speed(text: &str) -> Result<f64, String> {
    match speed::parse(text)? {
        speed if speed < speed::BEYOND_ANY_NODE => Ok(speed),
        speed => Err(format!("{text:?} is {speed:.0} GiB/s; name its unit, as in 7000MB/s")),
    }
}

fn memory_size(text: &str) -> Result<Size, String> {
    Some(positive_size(text)?)
        .filter(|size| size.0 >= MIB)
        .ok_or_else(|| format!("{text:?} is only that many bytes; name its unit, as in 512G"))
}

/// Drives are sold by the 10^12 bytes.
fn decimal_size(text: &str) -> Result<Size, String> {
    let parse = |text: &str| Size::parse_with(parse_size::Config::new().with_decimal(), text);
    refuse_ambiguous(text, |other| parse(other).is_some())?;
    (parse(text).filter(|size| size.0 >= 1_000_000))
        .ok_or_else(|| format!("{text:?} is not a size such as 960GB, 3.84TB or 3.5TiB"))
}
