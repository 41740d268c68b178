//! `aiobench man`: made from the same flags as `--help`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Command;
use memchr::memmem;

use crate::commands::Outcome;
use crate::commands::failure::{Failure, fix_for_writing};
use crate::sys::atomic_file;

const TITLE: &[u8] = b".TH aiobench";
const EXAMPLES: &str = "\
Examples:
  aiobench man ~/.local/share/man/man1";

/// Write a man page for each command into a folder
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    dir: PathBuf,
}

pub fn run(args: Args, all: Command) -> Result<Outcome, Failure> {
    let (folder, mut top) = (&args.dir, all.disable_help_subcommand(true));
    top.build();
    let mut commands = top.get_subcommands().chain([&top]);
    let written = fs::create_dir_all(folder)
        .and_then(|()| commands.try_for_each(|command| write_page(command, folder)));
    written.map(|()| Outcome::default()).map_err(|cause| {
        let fix = match cause.kind() {
            io::ErrorKind::AlreadyExists => "remove it, or name another folder".into(),
            _ => fix_for_writing(&cause, "aiobench man"),
        };
        Failure::failed(format!("cannot write man pages in {folder:?}: {cause}"), fix)
    })
}

fn write_page(command: &Command, folder: &Path) -> io::Result<()> {
    let (page, mut text) = (clap_mangen::Man::new(command.clone()), Vec::new());
    page.render(&mut text)?;
    let path = folder.join(page.get_filename());
    // Only a page that begins just as ours do, up to its title, is replaced.
    let head = memmem::find(&text, TITLE).map_or(&text[..], |at| &text[..at + TITLE.len()]);
    if let Ok(old) = path.symlink_metadata() {
        let is_ours = old.is_file() && (old.len() == 0 || fs::read(&path)?.starts_with(head));
        if !is_ours {
            let cause = format!(
                "{:?} already exists and is not ours to replace, since aiobench did not write it",
                page.get_filename()
            );
            return Err(io::Error::new(io::ErrorKind::AlreadyExists, cause));
        }
    }
    atomic_file::replace(&path, |mut file| file.write_all(&text))
}
