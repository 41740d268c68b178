//! `--preset datasheet`: the six loads of a data sheet.

use std::time::Duration;

use super::item::SMALL_BLOCK;
use crate::commands::failure::Failure;
use crate::host;
use crate::model::op::Op;
use crate::model::point::{Pattern, Point};
use crate::model::size::{GIB, Size};
use crate::plan::{Grid, Options, Request};

/// Threads wait for each other after each pass, which a smaller tensor would make felt. With a
/// larger one, a pass at depth 1 would take too long.
const TENSOR: Size = Size::mib(128);
const FILE: Size = Size(2 * GIB);
const TIME: Duration = Duration::from_secs(5);
/// Of all threads together, as fast drives are rated.
const RANDOM_DEPTH: u32 = 512;
const MOST_THREADS: usize = 16;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Preset {
    Datasheet,
}

/// Gives `options` the preset's sizes and time, where they have none.
pub fn options(options: Options) -> Result<Options, Failure> {
    let Grid { op, engine, pages, poll, .. } = options.grid.clone();
    if options.grid != (Grid { op, engine, pages, poll, ..Grid::default() })
        || options.grid.op.contains(&Op::Mixed)
    {
        return Err(Failure::refused(
            "--preset datasheet has its own threads, depths, block sizes and patterns",
            "of the grid's flags, give only --op read or write, --engine, --pages and --poll",
        ));
    }
    let size = options.file_size.map_or(TENSOR, |file| file.min(TENSOR));
    let own = Options {
        grid: Grid { op: vec![Op::Read, Op::Write], ..Grid::default() },
        size: Some(size),
        time: Some(TIME),
        // Five seconds outweigh a start, and at depth 1 one more pass can take longer than those.
        warmup: Some(0),
        ..Options::default()
    };
    Ok(options.or(own))
}

/// Puts the three loads in the place of each of the request's points.
pub fn expand(request: &mut Request) -> Result<(), Failure> {
    let cpus = request.options.cpus.as_ref().map_or(host::machine().cpus.len(), |it| it.len());
    let threads = (cpus / request.dirs.len()).clamp(1, MOST_THREADS) as u32;
    let loads = |point: &Point| {
        let random = Point { pattern: Pattern::Random, block_size: SMALL_BLOCK, ..*point };
        [
            Point { threads: 2, queue_depth: 16, block_size: Size::mib(1), ..*point },
            Point { threads, queue_depth: (RANDOM_DEPTH / threads).min(128), ..random },
            Point { threads: 1, queue_depth: 1, ..random },
        ]
    };
    request.points = request.points.iter().flat_map(loads).collect();
    // On an SSD, random writes slow down the sequential ones that follow.
    request.keeps_points_apart = true;
    if !request.options.is_file_size_chosen {
        request.options.file_size = request.options.size.max(FILE);
    }
    Ok(request.check_limits()?)
}
