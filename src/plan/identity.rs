//! What makes two plans the same, so that one may finish the other's work.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;

use itertools::Itertools;

use super::{Plan, Request};
use crate::host;
use crate::model::axis::AXES;
use crate::model::run_options::RunLength;
use crate::model::target::Target;
use crate::model::text::escape;
use crate::model::value::Value;

/// A line such as `--size 400M` for each thing that shapes the figures.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity(pub String);

impl Plan {
    pub fn identity(&self) -> Identity {
        let options = &self.request.options;
        let mut own =
            vec![format!("host {}", host::machine().host), format!("--numa {}", options.numa)];
        for target in &self.storage.targets {
            own.extend([format!("DIR {}", target.path.display()), storage(target)]);
        }
        let files = options.existing.iter().flat_map(|files| files.by_dir.iter().flatten());
        own.extend(files.map(|file| format!("--file {} of {}", file.path.display(), file.len)));
        own.extend(options.cpus.iter().map(|cpus| format!("--cpus {cpus}")));
        let labels: BTreeSet<_> = options.labels.iter().collect();
        own.extend(labels.iter().map(|(key, value)| format!("--label {key}={value}")));
        Identity(self.request.identity().0 + &Identity::of(&own).0)
    }
}

/// Another drive may have been mounted at the same path. A drive's name can change with a reboot,
/// so its serial number stands in where it has one; an image or a cloud volume may have none.
fn storage(target: &Target) -> String {
    let serials: Option<BTreeSet<_>> =
        target.drives.iter().map(|it| it.serial.as_deref()).collect();
    let device = match serials.filter(|serials| !serials.is_empty()) {
        Some(serials) => serials.iter().join(","),
        None => Value::from(target.device.clone()).to_string(),
    };
    let own = target.path.metadata().ok().map(|folder| folder.dev());
    let folders = target.path.ancestors().map_while(|folder| folder.metadata().ok());
    let root = folders.take_while(|folder| Some(folder.dev()) == own).last();
    let made = root.and_then(|root| jiff::Timestamp::try_from(root.created().ok()?).ok());
    let made = made.map(|time| format!(", made {time}")).unwrap_or_default();
    format!("the drive {device} ({}{made})", Value::from(target.file_system.clone()))
}

impl Request {
    /// The values of each axis, such as `--threads 1,2`.
    pub fn grid_as_flags(&self) -> impl Iterator<Item = String> {
        let lists = AXES.into_iter().map(|axis| (axis.flag(), axis.list_in(&self.points)));
        lists.filter(|(_, list)| !list.is_empty()).map(|(flag, list)| format!("--{flag} {list}"))
    }

    /// What the ranks of one job must agree in. Their folders, CPUs and labels may differ.
    pub fn identity(&self) -> Identity {
        let options = &self.options;
        let mut lines = vec![
            format!("aiobench {}", env!("CARGO_PKG_VERSION")),
            format!("{} DIRs", self.dirs.len()),
        ];
        lines.extend(self.grid_as_flags());
        let (loops, time) = match options.length {
            RunLength::Loops(loops) => (Some(loops), None),
            RunLength::Time(time) => (None, Some(time.as_secs_f64())),
            RunLength::Auto => (None, None),
        };
        let values: [(_, Value); 7] = [
            ("size", options.size.into()),
            ("file-size", Some(options.file_size).filter(|file| *file != options.size).into()),
            ("loops", loops.into()),
            ("time", time.into()),
            ("warmup", Some(options.warmup).filter(|_| !options.skips_warmup).into()),
            ("rounds", self.rounds.into()),
            ("max-write", self.max_write.into()),
        ];
        lines.extend(
            values
                .iter()
                .filter(|(_, value)| value.is_known())
                .map(|(flag, value)| format!("--{flag} {value}")),
        );
        let switches = options.switches().into_iter().filter(|(_, is_on)| *is_on);
        lines.extend(switches.map(|(name, _)| format!("--{}", name.replace('_', "-"))));
        Identity::of(&lines)
    }
}

impl Identity {
    fn of(lines: &[String]) -> Self {
        Self(lines.iter().map(|line| format!("{}\n", escape(line))).collect())
    }

    pub fn fingerprint(&self) -> String {
        format!("{:016x}", twox_hash::XxHash64::oneshot(0, self.0.as_bytes()))
    }

    /// Such as `it had --size 1M, and this has --size 2M`.
    pub fn difference_from(&self, earlier: &Self) -> String {
        let only_in = |one: &Self, other: &Self| {
            let lines: Vec<_> = one
                .0
                .lines()
                .filter(|line| other.0.lines().all(|theirs| theirs != *line))
                .collect();
            (!lines.is_empty()).then(|| lines.join(" "))
        };
        match (only_in(earlier, self), only_in(self, earlier)) {
            (Some(old), Some(new)) => format!("it had {old}, and this has {new}"),
            (Some(old), None) => format!("it also had {old}"),
            (None, Some(new)) => format!("it did not have {new}"),
            (None, None) => "it had other DIRs, or another order of them".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::plan::Options;

    #[test]
    fn every_option_that_shapes_the_figures_makes_another_plan() {
        let plain = Request::of(&[("op", "mixed")]).unwrap().identity();
        for arg in Options::command().get_arguments() {
            let (name, words) = (arg.get_id().as_str(), arg.get_possible_values());
            let value = match arg.get_value_names().map(|names| names[0].as_str()) {
                // Ranks may differ in the last two, so only a whole plan has them.
                _ if ["timeout", "cpus", "numa"].contains(&name) => continue,
                _ if !arg.get_action().takes_values() => "true",
                Some("SIZE") => "1G",
                _ => words.last().map_or("7", |word| word.get_name()),
            };
            let pairs = if name == "op" { vec![] } else { vec![("op", "mixed"), (name, value)] };
            assert_ne!(Request::of(&pairs).unwrap().identity(), plain, "{name}");
        }
    }
}
