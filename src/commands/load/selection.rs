//! Which loaders are measured here, and what they need.

use std::path::Path;

use itertools::Itertools;

use super::args::Args;
use super::loader::{Loader, Node};
use super::workload::Loading;
use crate::commands::Context;
use crate::commands::failure::Failure;
use crate::host::{caches, cpus, memory, mount};
use crate::model::point::Point;
use crate::model::size::Size;
use crate::weights;
use crate::weights::checkpoint::{Checkpoint, FileFormat};

/// Of the free memory, since a load must not drive other programs out.
const MOST_MEMORY: f64 = 0.75;
/// vLLM prefetches by default on these, if the model fits into this share of the free memory.
const PREFETCHED: ([&str; 3], f64) = (["nfs", "nfs4", "lustre"], 0.9);

pub struct Selection {
    pub loaders: Vec<(Loader, Point)>,
    /// The one that the program takes without a flag.
    pub default: Loader,
}

impl Selection {
    /// `place` is where the files lie.
    pub fn new(
        args: &Args,
        model: &Checkpoint,
        (place, takes_direct): (&Path, bool),
        context: &dyn Context,
    ) -> Result<Self, Failure> {
        let all = Loader::all_for(model.format);
        if let Some(other) = args.loader.iter().find(|loader| !all.contains(loader)) {
            let cause = format!("{other} does not load this model's format");
            return Err(Failure::refused(cause, format!("choose from {}", all.iter().join(", "))));
        } else if model.format == FileFormat::Gguf && args.ranks > 1 {
            let cause = "llama.cpp loads a GGUF file in one process, however many GPUs it uses";
            return Err(Failure::refused(cause, "leave out --ranks"));
        }
        let config = weights::config(&args.paths[0]).map(|(_, json)| json).unwrap_or_default();
        let heads = config.get("text_config").unwrap_or(&config)["num_attention_heads"].as_u64();
        if let Some(heads) = heads.filter(|heads| !heads.is_multiple_of(args.ranks.into())) {
            let cause = format!("{} ranks cannot share the model's {heads} heads", args.ranks);
            return Err(Failure::refused(cause, "give --ranks that divide them"));
        }
        let file_system = mount::file_system(place).unwrap_or_default();
        let is_remote = caches::is_remote(&file_system) && !file_system.starts_with("fuse");
        let shuns_direct = !takes_direct || is_remote || file_system == "tmpfs";
        let cpus = args.process.cpus.clone().unwrap_or_else(cpus::allowed).len() as u32;
        let node = Node { ranks: args.ranks, cpus, shuns_direct };
        let free = memory::available().map_or(f64::INFINITY, |(free, _)| free.0 as f64);

        let mut loaders = Vec::new();
        for loader in all.iter().filter(|it| args.loader.is_empty() || args.loader.contains(it)) {
            let point = loader.point(node);
            let needed = Size(loader.fresh_memory(&point, model));
            let obstacle = if point.is_direct() && !takes_direct {
                format!("{place:?} refuses O_DIRECT")
            } else if needed.0 as f64 > MOST_MEMORY * free {
                let [needed, free] = [needed, Size(free as u64)].map(Size::rounded);
                format!("it takes {needed} of memory, and only {free} are free")
            } else {
                loaders.push((*loader, point));
                continue;
            };
            if !args.loader.is_empty() {
                let cause = format!("{loader} cannot run, since {obstacle}");
                return Err(Failure::refused(cause, "leave it out of --loader"));
            }
            context.note(format_args!("{loader} is left out, since {obstacle}"));
        }
        let (file_systems, share) = PREFETCHED;
        let prefetches = all.contains(&Loader::Prefetch)
            && file_systems.contains(&&*file_system)
            && model.bytes() as f64 <= share * free;
        Ok(Self { loaders, default: if prefetches { Loader::Prefetch } else { all[0] } })
    }

    pub fn points(&self) -> impl Iterator<Item = Point> {
        self.loaders.iter().map(|(_, point)| *point)
    }

    /// For each rank that some loader has, the buffer that its threads share.
    pub fn buffers(&self) -> Vec<Size> {
        let of_rank = |rank| {
            let own = self.loaders.iter().filter(|(_, point)| rank < point.procs);
            let each = own.map(|(loader, point)| loader.threads_and_buffer(point));
            each.map(|(threads, len)| Size((threads * len) as u64)).max()
        };
        (0..).map_while(of_rank).collect()
    }

    /// Besides the page cache.
    pub fn memory(&self, model: &Checkpoint) -> Size {
        let buffers = self.buffers();
        let device = Loading::device_bytes(model.bytes(), buffers.len() as u32);
        let fresh = self.loaders.iter().map(|(loader, point)| loader.fresh_memory(point, model));
        Size(buffers.iter().map(|own| own.0 + device.0).sum::<u64>() + fresh.max().unwrap_or(0))
    }
}
