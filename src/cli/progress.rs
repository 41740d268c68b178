//! Shows a command's events on standard error: progress as a bar on a terminal, or else as lines.

use std::fmt::Display;
use std::io::IsTerminal;
use std::time::Instant;

use indicatif::{ProgressBar, ProgressStyle};

use super::console;
use crate::commands::Event;
use crate::model::duration;

const PERCENT_PER_LINE: u64 = 5;
/// The first round's share of the work is a guess, so the time that is left waits for later ones.
const LEAST_SHARE_FOR_TIME: f64 = 0.15;

/// Draws only on an event: a ticking thread would count in the CPU figures.
#[derive(Default)]
pub struct Progress {
    pub is_quiet: bool,
    /// Those that were shown, which the results need not repeat.
    pub notes: Vec<String>,
    /// When the first result came, and how much was done then.
    first: Option<(Instant, f64)>,
    /// In percent.
    next_line: u64,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub fn show(&mut self, event: Event) {
        match event {
            Event::Info(message) => self.say(message),
            Event::Note(message) => {
                let line = format!("note: {message}");
                self.say(&line);
                self.notes.push(line);
            }
            Event::Warning(message) => self.say(format_args!("warning: {message}")),
            Event::Error(failure) => console::failure(failure),
            _ if self.is_quiet => {}
            Event::Progress(message) => self.say(message),
            Event::Advanced { share, latest } => self.advance(share, latest),
        }
    }

    pub fn clear(&mut self) {
        self.bar.take().iter().for_each(ProgressBar::finish_and_clear);
    }

    fn say(&self, message: impl Display) {
        match &self.bar {
            Some(bar) => bar.suspend(|| console::say(message)),
            None => console::say(message),
        }
    }

    fn advance(&mut self, share: f64, latest: &str) {
        let is_first = self.first.is_none();
        let (start, first) = *self.first.get_or_insert((Instant::now(), share));
        let is_terminal = || {
            std::io::stderr().is_terminal() && std::env::var("TERM").is_ok_and(|it| it != "dumb")
        };
        if is_first && is_terminal() {
            let style = ProgressStyle::with_template("[{bar:16}] {pos}% {wide_msg}");
            let style = style.expect("the template is valid").progress_chars("=> ");
            self.bar = Some(ProgressBar::new(100).with_style(style));
        }
        let seconds = start.elapsed().as_secs_f64() * (1.0 - share).max(0.0) / (share - first);
        let left = (share - first >= LEAST_SHARE_FOR_TIME)
            .then(|| format!(", {} left", duration::rounded(seconds)));
        let (percent, left) = ((100.0 * share).round() as u64, left.unwrap_or_default());
        match &self.bar {
            Some(bar) => {
                bar.set_position(percent);
                bar.set_message(format!("{latest}{left}"));
            }
            None if percent >= self.next_line => {
                self.next_line = (percent + 1).next_multiple_of(PERCENT_PER_LINE);
                console::say(format_args!("[{percent}%] {latest}{left}"));
            }
            None => {}
        }
    }
}
