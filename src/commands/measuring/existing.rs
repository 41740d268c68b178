//! `--file`: turns a request for scratch files into one that reads the user's own.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::commands::Context;
use crate::commands::failure::Failure;
use crate::engine::files;
use crate::model::existing::ExistingFile;
use crate::model::prose::{counted, first_few};
use crate::model::run_options::ExistingFiles;
use crate::model::size::Size;
use crate::plan::Request;

pub struct Found {
    path: PathBuf,
    len: u64,
    device: u64,
}

/// Each once, by file system. A model's folder in the Hugging Face cache has only links.
pub fn find(paths: &[PathBuf]) -> Result<Vec<Vec<Found>>, Failure> {
    let look = |given: &PathBuf| {
        let path = given.canonicalize().map_err(|cause| unreadable(given, &cause))?;
        let status = path.metadata().map_err(|cause| unreadable(given, &cause))?;
        if !status.is_file() {
            let cause = format!("--file {given:?} is not a regular file");
            return Err(Failure::refused(cause, "name files, as in --file model/*.safetensors"));
        }
        Ok((status.ino(), Found { path, len: status.len(), device: status.dev() }))
    };
    let all: Vec<_> = paths.iter().map(look).try_collect()?;
    let distinct = all.into_iter().unique_by(|(inode, it)| (it.device, *inode)).map(|it| it.1);
    let by_device = distinct.sorted_by_key(|file| file.device).chunk_by(|file| file.device);
    Ok(by_device.into_iter().map(|(_, files)| files.collect()).collect())
}

/// What stands for these files where others have a DIR: the one file, or the folder of them all.
pub fn place(files: &[Found]) -> PathBuf {
    let Found { path, device, .. } = &files[0];
    let holds_all = |place: &&Path| files.iter().all(|file| file.path.starts_with(place));
    // A file can be a mount of its own.
    let is_on_it = |place: &&Path| place.metadata().is_ok_and(|it| it.dev() == *device);
    path.ancestors().find(holds_all).filter(is_on_it).unwrap_or(path).to_owned()
}

/// `is_size_given` is whether the tensor may not shrink to fit the files.
pub fn adopt(
    request: &mut Request,
    found: &[Vec<Found>],
    is_size_given: bool,
    context: &dyn Context,
) -> Result<(), Failure> {
    if request.points.iter().any(|point| point.op.writes()) {
        let cause = "--file only reads: aiobench never writes to a file that it did not create";
        return Err(Failure::refused(
            cause,
            "use --op read, or give a DIR to measure writes there",
        ));
    } else if request.options.verify {
        let cause =
            "--verify cannot check --file, since it knows only the data that aiobench wrote";
        return Err(Failure::refused(cause, "leave out --verify"));
    }
    let blocks = request.points.iter().map(|point| point.block_size.0);
    let unit = Size(blocks.fold(1, least_common_multiple));
    let whole = |len: u64| len - len % unit.0;
    let usable = |file: &Found| checked(&file.path, whole(file.len));
    let of_dir = |all: &Vec<Found>| all.iter().filter(|it| it.len >= unit.0).map(usable).collect();
    let by_dir: Vec<Vec<_>> = found.iter().map(of_dir).collect::<Result<_, Failure>>()?;

    let (workers, options) = (request.most_workers(), &mut request.options);
    let totals = by_dir.iter().map(|files| files.iter().map(|file| file.len).sum::<u64>());
    let part = Size(whole(totals.min().unwrap_or(0) / workers));
    let asked = [(is_size_given, options.size), (options.is_file_size_chosen, options.file_size)];
    let needed = asked.iter().filter(|it| it.0).map(|it| it.1.round_up(unit)).fold(unit, Size::max);
    if needed > part {
        return Err(Failure::refused(
            format!(
                "the files hold {part} for each worker in whole blocks of {unit}, and {needed} \
                 are needed"
            ),
            "name larger files, or lower --block-size, --procs, --size or --file-size",
        ));
    }
    if !options.is_file_size_chosen {
        options.file_size = part;
    }
    if !is_size_given {
        // Equal tensors, so that little is left over.
        let size = options.file_size.0 / options.file_size.0.div_ceil(options.size.0.max(1));
        options.size = Size(whole(size)).max(unit);
    }
    options.existing = Some(ExistingFiles { by_dir, unit }.into());

    let small = found.iter().flatten().filter(|file| file.len < unit.0).collect_vec();
    if !small.is_empty() {
        let names = first_few(small.iter().map(|file| file.path.display()), 3, ", ");
        let count = counted(small.len(), "file");
        context.note(format_args!(
            "this leaves out {count} of less than one block of {unit}: {names}"
        ));
    }
    Ok(())
}

fn checked(path: &Path, len: u64) -> Result<ExistingFile, Failure> {
    let file = files::open_read_only(path).map_err(|cause| unreadable(path, &cause))?;
    if files::has_hole(&file, len) {
        return Err(Failure::refused(
            format!(
                "{path:?} has parts that were never written, and those are read without the drive"
            ),
            "name files that are written in full, and let a download finish first",
        ));
    }
    Ok(ExistingFile { path: path.to_owned(), len })
}

fn unreadable(path: &Path, cause: &io::Error) -> Failure {
    Failure::refused(
        format!("cannot read --file {path:?}: {cause}"),
        "name a file that you may read",
    )
}

/// One that overflows is larger than any file.
fn least_common_multiple(one: u64, other: u64) -> u64 {
    let (mut divisor, mut rest) = (one, other);
    while rest > 0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    (one / divisor).saturating_mul(other).min(1 << 60)
}
