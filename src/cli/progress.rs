//! Shows a command's events on standard error: steps as a bar on a terminal, or else as lines.

use std::fmt::Display;
use std::io::IsTerminal;
use std::time::Instant;

use indicatif::{ProgressBar, ProgressStyle};

use super::console;
use crate::commands::Event;
use crate::model::duration;

/// Draws only on an event: a ticking thread would count in the CPU figures.
#[derive(Default)]
pub struct Progress {
    pub is_quiet: bool,
    steps: Option<Steps>,
    bar: Option<ProgressBar>,
}

struct Steps {
    planned: usize,
    done: usize,
    start: Instant,
}

impl Progress {
    pub fn show(&mut self, event: Event) {
        match event {
            Event::Info(message) => self.say(message),
            Event::Note(message) => self.say(format_args!("note: {message}")),
            Event::Warning(message) => self.say(format_args!("warning: {message}")),
            Event::Error(failure) => console::failure(failure),
            _ if self.is_quiet => {}
            Event::Progress(message) => self.say(message),
            Event::StepsPlanned(1) => {}
            Event::StepsPlanned(planned) => self.start(planned),
            Event::StepDone { name, result } => self.advance(name, result),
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

    fn start(&mut self, planned: usize) {
        self.steps = Some(Steps { planned, done: 0, start: Instant::now() });
        if std::io::stderr().is_terminal() && std::env::var("TERM").is_ok_and(|it| it != "dumb") {
            let style = ProgressStyle::with_template("[{bar:16}] {pos}/{len} {wide_msg}");
            let bar = ProgressBar::new(planned as u64)
                .with_style(style.expect("the template is valid").progress_chars("=> "));
            self.bar.insert(bar).set_message("filling the scratch files");
        }
    }

    fn advance(&mut self, name: &str, result: &str) {
        let Some(Steps { planned, done, start }) = &mut self.steps else { return };
        *done += 1;
        let seconds_each = start.elapsed().as_secs_f64() / *done as f64;
        let left = duration::rounded(seconds_each * planned.saturating_sub(*done) as f64);
        match &self.bar {
            Some(bar) => {
                bar.set_position(*done as u64);
                bar.set_message(format!("{left} left, {result} {name}"));
            }
            None => console::say(format_args!("[{done}/{planned}] {name}: {result}, {left} left")),
        }
    }
}
