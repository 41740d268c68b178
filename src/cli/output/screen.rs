//! How wide a table may be, and whether it may have colour.

use std::env;
use std::io::{self, IsTerminal};

use rustix::termios::tcgetwinsize;

use super::destination::Destination;
use crate::cluster;
use crate::output::formats::table::Screen;

pub fn is_terminal(destination: &Destination) -> bool {
    // Open MPI makes it a terminal even where its own output is a file.
    let is_relayed = cluster::is_launched();
    matches!(destination, Destination::Stdout) && io::stdout().is_terminal() && !is_relayed
}

pub fn of(destination: &Destination) -> Screen {
    let is_terminal = is_terminal(destination);
    let is_known = |width: &usize| *width > 0;
    let asked = env::var("COLUMNS").ok().and_then(|text| text.trim().parse().ok());
    let own =
        tcgetwinsize(io::stdout()).ok().filter(|_| is_terminal).map(|size| size.ws_col.into());
    let is_plain = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || env::var_os("TERM").is_some_and(|name| name == "dumb");
    Screen {
        width: asked.filter(is_known).or(own.filter(is_known)),
        has_colour: is_terminal && !is_plain,
    }
}
