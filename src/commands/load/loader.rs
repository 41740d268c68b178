//! The loaders, with the settings that each has by default.
//!
//! They are those of vLLM 0.36.0 with safetensors 0.8.0, Run:ai's streamer 0.18.0 and
//! fastsafetensors 0.5.0, and of llama.cpp b9222. `scripts/compare_loaders.sh` runs the real ones.

use crate::model::engine::Engine;
use crate::model::point::{IoPath, Pages, Point};
use crate::model::size::{GIB, KIB, MIB, Size};
use crate::model::words::words;
use crate::weights::checkpoint::{Checkpoint, FileFormat};

words!(Loader {
    Safetensors = "safetensors",
    Eager = "eager",
    Prefetch = "prefetch",
    Runai = "runai",
    Fastsafetensors = "fastsafetensors",
    LlamaMmap = "llama-mmap",
    LlamaRead = "llama-read",
    LlamaDio = "llama-dio",
    Ceiling = "ceiling",
});

/// Of the ranks together.
const RUNAI_DEPTH: u32 = 64;
const PREFETCHERS: u32 = 8;
const MOST_CEILING_THREADS: u32 = 8;
/// llama.cpp keeps the whole model. That may not fit here, since the GPU would have its part.
pub const KEPT_AT_ONCE: u64 = 2 * GIB;

/// What a loader's settings depend on.
#[derive(Clone, Copy)]
pub struct Node {
    pub ranks: u32,
    pub cpus: u32,
    /// Whether the files lie in memory or on the network, or refuse `O_DIRECT`.
    pub shuns_direct: bool,
}

impl Loader {
    /// The first is its program's default.
    pub fn all_for(format: FileFormat) -> &'static [Self] {
        use Loader::*;
        match format {
            FileFormat::Safetensors => {
                &[Safetensors, Eager, Prefetch, Runai, Fastsafetensors, Ceiling]
            }
            FileFormat::Gguf => &[LlamaMmap, LlamaRead, LlamaDio, Ceiling],
        }
    }

    /// No two loaders of a format have the same, so that their logs have different names.
    pub fn point(self, Node { ranks, cpus, shuns_direct }: Node) -> Point {
        let (io, threads, queue_depth, block) = match self {
            Self::Safetensors | Self::LlamaMmap => (IoPath::Mmap, 1, 1, 8 * MIB),
            Self::Eager | Self::LlamaRead => (IoPath::Buffered, 1, 1, GIB),
            Self::Prefetch => (IoPath::Mmap, 1 + PREFETCHERS, 1, 16 * MIB),
            Self::Runai => (IoPath::Direct, 1, RUNAI_DEPTH / ranks, 8 * MIB),
            Self::Fastsafetensors if shuns_direct => (IoPath::Buffered, 16, 1, 512 * KIB),
            Self::Fastsafetensors => (IoPath::Direct, 16, 1, 512 * KIB),
            Self::LlamaDio => (IoPath::Direct, 1, 1, GIB),
            Self::Ceiling => (IoPath::Direct, cpus.min(MOST_CEILING_THREADS), 32, MIB),
        };
        let has_queue = matches!(self, Self::Runai | Self::Ceiling);
        Point {
            io,
            threads,
            queue_depth,
            block_size: Size(block),
            procs: if self == Self::Ceiling { 1 } else { ranks },
            engine: if has_queue { Engine::Auto } else { Engine::Sync },
            pages: if self == Self::Ceiling { Pages::Huge } else { Pages::Normal },
            ..Point::default()
        }
    }

    /// The threads of a rank, and the buffer that each has beforehand. A real loader allocates its
    /// own on the clock.
    pub fn threads_and_buffer(self, point: &Point) -> (usize, usize) {
        let (threads, unused) = (point.threads as usize, 4 * KIB as usize);
        match self {
            // The second one copies.
            Self::Runai => (2, unused),
            Self::Ceiling => (threads, point.bytes_in_flight() as usize / threads),
            _ => (threads, unused),
        }
    }

    /// What all ranks allocate during a load, at most.
    pub fn fresh_memory(self, point: &Point, model: &Checkpoint) -> u64 {
        let largest = model.shards.iter().map(|shard| shard.len).max().unwrap_or(0);
        let tensors = model.shards.iter().flat_map(|shard| &shard.tensors);
        let tensor = tensors.map(|it| it.bytes.end - it.bytes.start).max().unwrap_or(0);
        let each = match self {
            Self::Eager => largest.saturating_mul(if model.shards.len() > 1 { 3 } else { 2 }),
            Self::Prefetch | Self::Runai | Self::Fastsafetensors => {
                point.bytes_in_flight().min(model.bytes())
            }
            Self::LlamaRead | Self::LlamaDio => model.bytes().min(KEPT_AT_ONCE) + 2 * tensor,
            _ => 0,
        };
        each.saturating_mul(point.procs.into())
    }

    pub fn method(self) -> &'static str {
        match self {
            Self::Safetensors => "page faults on a mapping",
            Self::Eager => "each file whole into memory",
            Self::Prefetch => "page faults, and reads ahead",
            Self::Runai => "a queue of direct reads",
            Self::Fastsafetensors => "16 threads of small reads",
            Self::LlamaMmap => "a mapping, filled at once",
            Self::LlamaRead => "a read for each tensor",
            Self::LlamaDio => "a direct read for each tensor",
            Self::Ceiling => "aiobench's own direct reads",
        }
    }

    /// What selects it in its program.
    pub fn flags(self, ranks: u32) -> Option<&'static str> {
        Some(match self {
            Self::Safetensors => "--safetensors-load-strategy lazy",
            Self::Eager => "--safetensors-load-strategy eager",
            Self::Prefetch => "--safetensors-load-strategy prefetch",
            Self::Runai if ranks > 1 => {
                "--load-format runai_streamer --model-loader-extra-config '{\"distributed\":true}'"
            }
            Self::Runai => "--load-format runai_streamer",
            Self::Fastsafetensors => "--load-format fastsafetensors",
            Self::LlamaMmap => "--mmap",
            Self::LlamaRead => "--no-mmap",
            Self::LlamaDio => "--no-mmap --direct-io",
            Self::Ceiling => return None,
        })
    }
}
