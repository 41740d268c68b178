//! A folder to run in, on a machine with real or simulated GPUs.

use std::process::Command;

use crate::common::{Ran, Sandbox, run, works};

pub struct Node {
    pub sandbox: Sandbox,
    environment: Vec<(String, String)>,
    _driver: Option<Sandbox>,
}

/// Judged without the program under test.
pub fn has_gpu() -> bool {
    works("nvidia-smi -L | grep -q GPU")
}

impl Node {
    pub fn real() -> Self {
        Self { sandbox: Sandbox::ignoring_other_io(), environment: Vec::new(), _driver: None }
    }

    /// `settings` such as `GPUS=2 GDS=direct` are those of `simulated_driver.c`.
    pub fn simulated(settings: &str) -> Self {
        let driver = Sandbox::new();
        driver.simulate_gpus();
        let settings = settings.split_whitespace().filter_map(|it| it.split_once('='));
        let environment = (settings
            .map(|(name, value)| (format!("SIMULATED_{name}"), value.into())))
        .chain([("LD_LIBRARY_PATH".into(), driver.path().display().to_string())])
        .collect();
        Self { environment, _driver: Some(driver), ..Self::real() }
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.sandbox.command(arguments);
        command.envs(self.environment.iter().cloned());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        run(self.command(arguments))
    }
}
