//! `aiobench completions` and `aiobench man`, made from the same flags as `--help`.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches, Command, value_parser};
use clap_complete::Shell;
use memchr::memmem;

use crate::cli::console;
use crate::cli::output::Destination;
use crate::commands::failure::{Failure, Status, fix_for_writing};

const TITLE: &[u8] = b".TH aiobench";
const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  mkdir -p ~/.local/share/bash-completion/completions
  aiobench completions bash > ~/.local/share/bash-completion/completions/aiobench";

const MAN_EXAMPLES: &str = "\
Examples:
  aiobench man ~/.local/share/man/man1";

pub fn completions_command() -> Command {
    Command::new("completions")
        .about("Print the script that completes aiobench's flags in a shell")
        .arg(Arg::new("SHELL").required(true).value_parser(value_parser!(Shell)))
        .after_help(COMPLETIONS_EXAMPLES)
}

pub fn man_command() -> Command {
    Command::new("man")
        .about("Write a man page for each command into a folder")
        .arg(Arg::new("DIR").required(true).value_parser(value_parser!(PathBuf)))
        .after_help(MAN_EXAMPLES)
}

pub fn completions(matches: &ArgMatches) -> Result<Status, Failure> {
    let (shell, mut script) =
        (*matches.get_one::<Shell>("SHELL").expect("it is required"), Vec::new());
    clap_complete::generate(shell, &mut super::all(), "aiobench", &mut script);
    console::print(&String::from_utf8_lossy(&script)).map(|()| Status::Done)
}

pub fn man(matches: &ArgMatches) -> Result<Status, Failure> {
    let folder = matches.get_one::<PathBuf>("DIR").expect("it is required");
    let mut top = super::all().disable_help_subcommand(true);
    top.build();
    let mut commands = top.get_subcommands().chain([&top]);
    let written = fs::create_dir_all(folder)
        .and_then(|()| commands.try_for_each(|command| write_page(command, folder)));
    written.map(|()| Status::Done).map_err(|cause| {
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
            let cause = format!("{:?} is there already, and is not ours", page.get_filename());
            return Err(io::Error::new(io::ErrorKind::AlreadyExists, cause));
        }
    }
    Destination::File(path).write(|out| out.write_all(&text))
}
