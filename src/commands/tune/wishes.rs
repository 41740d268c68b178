//! What `tune`'s flags and the user's config ask for.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, ArgMatches};

use crate::commands::arg::{flag, path_flag, switch};
use crate::commands::ds_config;
use crate::commands::failure::Failure;
use crate::commands::measuring::flags;
use crate::deepspeed::config::Config;
use crate::model::axis::positive_size;
use crate::model::duration;
use crate::model::op::Op;
use crate::model::point::Point;
use crate::model::run_options::DEFAULT_SIZE;
use crate::model::warning::Warning;
use crate::plan::{Request, Settings};

const OBJECTIVES: [(&str, &[Op]); 4] = [
    ("both", &[Op::Read, Op::Write]),
    ("read", &[Op::Read]),
    ("write", &[Op::Write]),
    ("mixed", &[Op::Mixed]),
];

pub struct Wishes<'a> {
    pub objective: &'static str,
    /// What one trial consists of.
    pub ops: &'static [Op],
    pub budget: Duration,
    pub confirm: Option<Duration>,
    pub config: Config,
    /// `None` where the baseline is DeepSpeed's defaults.
    pub config_path: Option<&'a PathBuf>,
    pub update: Option<&'a PathBuf>,
    /// With the baseline as its one point.
    pub request: Request,
    pub typed: Settings,
    /// As measured, which may be more than were asked for.
    pub ranks: u32,
    pub warnings: Vec<Warning>,
}

pub fn args() -> Vec<Arg> {
    let own = [
        flag("budget", "TIME")
            .value_parser(duration::parse)
            .default_value("20s")
            .help("How long it may take, apart from --confirm and filling the files"),
        flag("objective", "WHAT")
            .value_parser(OBJECTIVES.map(|(name, _)| name))
            .default_value("both")
            .help("What to make fastest; both is the time to read and then write the same bytes"),
        flag("confirm", "TIME")
            .value_parser(duration::parse)
            .help("Measure the winner for this long in each direction, such as 60s"),
        path_flag("update", "FILE")
            .help("Put the block into this DeepSpeed config, and keep the rest as it is"),
        path_flag("log-dir", "DIR")
            .help("Put the trials' logs into this folder [default: aiobench-logs/<UTC time>]"),
        switch("force", "Move logs that are already in --log-dir to its .aiobench/"),
        flags::label_arg(),
        flags::quiet_arg(),
    ];
    let shared =
        flags::some_args(&["size", "file_size", "engine", "pages", "timeout", "cpus", "numa"]);
    let measuring = shared.map(|arg| match arg.get_id().as_str() {
        "size" => {
            arg.help("The tensor per rank [default: as large as the budget allows, up to 4G]")
        }
        "engine" => arg.help("Kernel interface [default: libaio, as in DeepSpeed]"),
        "pages" => arg.help("Memory pages behind the tensor [default: normal, as in DeepSpeed]"),
        _ => arg,
    });
    own.into_iter().chain(measuring.map(|arg| arg.help_heading("Measuring"))).collect()
}

impl<'a> Wishes<'a> {
    pub fn from_matches(matches: &'a ArgMatches) -> Result<Self, Failure> {
        let update = matches.get_one::<PathBuf>("update");
        update.map(|path| ds_config::check_update(path)).transpose()?;
        let config_path = matches.get_one::<PathBuf>("ds-config").or(update);
        let mut config = ds_config::read(config_path)?;
        let asked = matches.get_one::<String>("objective").expect("it has a default");
        let (objective, ops) =
            *OBJECTIVES.iter().find(|(name, _)| name == asked).expect("clap checked it");
        ds_config::missing_folder(matches, &config).map_or(Ok(()), Err)?;
        let request = request(matches, &config, ops[0])?;
        if update.is_some() {
            ds_config::check_same_disk(&request.dirs, &ds_config::read(update)?)?;
        }

        let ranks = request.points[0].procs * request.dirs.len() as u32;
        let mut warnings = std::mem::take(&mut config.warnings);
        warnings.extend(ds_config::doubts_about(&request.dirs, &config));
        if ranks != ds_config::ranks(matches) {
            let message =
                format!("{ranks} ranks are measured, so that each DIR has the same number");
            warnings.push(Warning::new("more-ranks", message));
        }
        Ok(Self {
            budget: *matches.get_one("budget").expect("it has a default"),
            confirm: matches.get_one("confirm").copied(),
            typed: flags::typed(matches),
            objective,
            ops,
            config,
            config_path,
            update,
            request,
            ranks,
            warnings,
        })
    }

    pub fn baseline(&self) -> Point {
        self.request.points[0]
    }
}

fn request(matches: &ArgMatches, config: &Config, op: Op) -> Result<Request, Failure> {
    let dirs = ds_config::dirs(matches, config);
    let procs = ds_config::ranks(matches).div_ceil(dirs.len() as u32);
    let mut settings = Settings::of_point(&Point { op, procs, ..config.aio }, "the aio block")
        .overridden_by(flags::typed(matches));
    // The tensor is chosen later; until then it must only fit the file.
    if let Some(file) =
        settings.parse("file_size", positive_size)?.filter(|_| !settings.has("size"))
    {
        settings.choose("size", &file.min(DEFAULT_SIZE).to_string());
    }
    let request = Request::new(dirs, &settings, flags::labels(matches)?)?;
    match request.points.len() {
        1 => Ok(request),
        _ => Err(Failure::refused(
            "tune takes one engine and one kind of pages",
            "give each one value",
        )),
    }
}
