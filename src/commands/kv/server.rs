//! The server that the flags describe, and how much of its load is played.

use std::path::PathBuf;

use super::args::Args;
use super::workload::{Arrivals, Load, THREADS};
use crate::commands::failure::Failure;
use crate::model::engine::Engine;
use crate::model::op::Op;
use crate::model::point::{Pages, Point};
use crate::model::size::{GIB, MIB, Size};
use crate::weights::kv_cache::{KvCache, RequestFiles};
use crate::weights::{self, Unreadable};

const WORKING_SET: Size = Size(GIB);
const STORES: u64 = 6 * GIB;
/// Of the stores' bytes: for the stated rate, and for each other load.
const STATED_SHARE: f64 = 0.32;
const OTHER_SHARE: f64 = 0.17;
const STATED_SECONDS: f64 = 15.0;
const SEARCH_STEPS: u64 = 3;
const SEARCH_SECONDS: f64 = 6.0;
const FEWEST_REQUESTS: u64 = 5;
/// Their times are all drawn beforehand.
const MOST_TRANSFERS: u64 = 200_000;
/// One system call moves less than 2 GiB.
const LARGEST_FILE: Size = Size(GIB);
/// More than a CPU's cache, as the RAM tier in front of the files is.
const RAM_TIER: u64 = 512 * MIB;

pub struct Server<'a> {
    pub args: &'a Args,
    pub dirs: Vec<PathBuf>,
    pub config: Option<PathBuf>,
    pub cache: KvCache,
    pub files: RequestFiles,
    /// How many are stored beforehand in each DIR.
    pub prefixes: u64,
    /// What each DIR may be written besides those.
    pub stores: u64,
}

impl<'a> Server<'a> {
    pub fn new(args: &'a Args) -> Result<Self, Failure> {
        let (config, cache) = match (&args.model, args.bytes_per_token) {
            (_, Some(size)) => (None, KvCache::of_size(size.0)),
            (Some(model), _) => {
                let (path, json) = weights::config(model).map_err(unreadable)?;
                let cache = KvCache::of(&json, args.ranks, args.kv_cache_dtype);
                (Some(path.clone()), cache.map_err(|cause| unreadable(Unreadable { path, cause }))?)
            }
            _ => {
                let fix = "give its config.json with --model, or give --bytes-per-token";
                return Err(Failure::refused("kv needs a model", fix));
            }
        };
        let files = cache.files(args.block_tokens.into(), args.prompt_tokens.into(), args.hit_rate);
        let dirs = if args.dirs.is_empty() { vec![".".into()] } else { args.dirs.clone() };
        let working_set = args.working_set.unwrap_or(WORKING_SET).0;
        // A chosen one is to outgrow a cache, and must not be rounded down.
        let prefixes = match args.working_set {
            Some(_) => working_set.div_ceil(files.loaded_bytes().max(1)),
            None => (working_set / files.loaded_bytes().max(1)).max(1),
        };
        let mut server = Self { args, dirs, config, cache, files, prefixes, stores: 0 };
        let least = server.least_stores().saturating_add(files.stored_bytes().saturating_mul(3));
        server.stores = match args.max_write {
            Some(cap) => (cap.0 / server.dirs.len() as u64).saturating_sub(server.working_set()),
            None if args.requests.is_some() => {
                least.saturating_mul(1 + server.search_steps()).saturating_add(STORES)
            }
            None => least.max(STORES),
        };
        Ok(server)
    }

    /// Refuses what only a measurement cannot do with.
    pub fn check(&self) -> Result<(), Failure> {
        let Args { prompt_tokens, hit_rate, block_tokens, max_write, .. } = self.args;
        let least = self.least_stores().saturating_add(self.files.stored_bytes());
        let needed =
            least.saturating_add(self.working_set()).saturating_mul(self.dirs.len() as u64);
        let (cause, fix) = if self.files.loaded == 0 {
            let cause = format!(
                "a hit rate of {hit_rate} leaves a prompt of {prompt_tokens} tokens no whole \
                 block of {block_tokens} to load"
            );
            (cause, "raise --prompt-tokens or --hit-rate")
        } else if self.files.file_bytes > LARGEST_FILE.0 {
            let size = Size(self.files.file_bytes).rounded();
            (
                format!("a file of {size} is over the limit of {LARGEST_FILE}"),
                "lower --block-tokens",
            )
        } else if self.stated_requests() > MOST_TRANSFERS {
            (format!("--requests is over the limit of {MOST_TRANSFERS}"), "lower it")
        } else if let Some(cap) = max_write.filter(|cap| cap.0 < needed) {
            let cause =
                format!("this needs to write {}, and --max-write is {cap}", Size(needed).rounded());
            (cause, "raise that, or lower --working-set, --prompt-tokens or --requests")
        } else {
            return Ok(());
        };
        Err(Failure::refused(cause, fix))
    }

    /// In each DIR, as are the other sizes.
    pub fn working_set(&self) -> u64 {
        self.prefixes.saturating_mul(self.files.loaded_bytes())
    }

    /// A whole number of files, and one more than the threads can hold.
    pub fn memory(&self) -> u64 {
        let files = RAM_TIER.min(self.working_set()) / self.files.file_bytes;
        files.max(u64::from(THREADS) + 1).saturating_mul(self.files.file_bytes)
    }

    /// Each load's stores are removed before the next.
    pub fn disk_space(&self) -> u64 {
        let stores = self.stated_requests().max(self.requests_within(OTHER_SHARE));
        stores.saturating_mul(self.files.stored_bytes()).saturating_add(self.working_set())
    }

    /// Without measuring anything again.
    pub fn planned_writes(&self) -> u64 {
        let steps = self.search_steps() * self.step(f64::from(u32::MAX)).requests;
        let requests = self.stated_requests() + self.saturating().requests + steps;
        let stores = requests.saturating_mul(self.files.stored_bytes()).min(self.stores);
        stores.saturating_add(self.working_set())
    }

    pub fn search_steps(&self) -> u64 {
        self.args.prefill_rate.map_or(0, |_| SEARCH_STEPS)
    }

    /// Of the tokens that a request loads.
    pub fn recompute_seconds(&self) -> Option<f64> {
        Some(self.files.hit_tokens as f64 / self.args.prefill_rate?)
    }

    /// What the logs call it.
    pub fn name(&self) -> String {
        let RequestFiles { loaded, stored, file_bytes, .. } = self.files;
        format!("kv loaded_files={loaded} stored_files={stored} file={}", Size(file_bytes))
    }

    pub fn alone(&self) -> Load {
        let point = Point { op: Op::Read, threads: 1, ..self.point() };
        Load { point, arrivals: Arrivals::OneByOne, requests: 0 }
    }

    pub fn saturating(&self) -> Load {
        let files = self.files.loaded + self.files.stored;
        let spare = self.stores.saturating_sub(self.stated_requests() * self.files.stored_bytes());
        let requests = (self.requests_within(OTHER_SHARE).min(MOST_TRANSFERS / files))
            .min(spare.checked_div(self.files.stored_bytes()).unwrap_or(u64::MAX));
        Load { point: self.point(), arrivals: Arrivals::AllAtOnce, requests: requests.max(1) }
    }

    pub fn stated(&self) -> Load {
        self.paced(self.args.arrival_rate, self.stated_requests())
    }

    /// A step of the search for the rate at which the disk stops winning.
    pub fn step(&self, rate: f64) -> Load {
        let fitting = ((rate * SEARCH_SECONDS) as u64).min(self.requests_within(OTHER_SHARE));
        self.paced(rate, self.args.requests.map_or(fitting, u64::from).max(FEWEST_REQUESTS))
    }

    pub fn point(&self) -> Point {
        Point {
            op: if self.files.stored > 0 { Op::Mixed } else { Op::Read },
            threads: THREADS,
            block_size: Size(self.files.file_bytes),
            queue_depth: 1,
            engine: Engine::Sync,
            pages: Pages::Normal,
            ..Point::default()
        }
    }

    fn paced(&self, per_second: f64, requests: u64) -> Load {
        let [rate, write_rate] = [self.files.loaded_bytes(), self.files.stored_bytes()]
            .map(|bytes| Size((bytes as f64 * per_second).ceil() as u64));
        let point = Point { rate, write_rate, ..self.point() };
        Load { point, arrivals: Arrivals::Random { per_second }, requests }
    }

    fn stated_requests(&self) -> u64 {
        let wanted = (self.args.arrival_rate * STATED_SECONDS) as u64;
        let fitting = wanted.min(self.requests_within(STATED_SHARE)).max(FEWEST_REQUESTS);
        self.args.requests.map_or(fitting, u64::from)
    }

    fn least_stores(&self) -> u64 {
        let requests = self.args.requests.map_or(FEWEST_REQUESTS, u64::from);
        requests.saturating_mul(self.files.stored_bytes())
    }

    /// How many requests this share of the stores' bytes is enough for.
    fn requests_within(&self, share: f64) -> u64 {
        // What is allowed for a chosen number of requests is for those alone.
        let is_for_chosen = self.args.requests.is_some() && self.args.max_write.is_none();
        let bytes = (if is_for_chosen { STORES } else { self.stores } as f64 * share) as u64;
        bytes.checked_div(self.files.stored_bytes()).unwrap_or(u64::MAX).clamp(1, MOST_TRANSFERS)
    }
}

fn unreadable(Unreadable { path, cause }: Unreadable) -> Failure {
    Failure::refused(
        format!("cannot size the KV cache of {path:?}: {cause}"),
        "check --model and --ranks, or give --bytes-per-token in their place",
    )
}
