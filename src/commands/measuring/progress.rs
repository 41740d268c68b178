//! Shows how far a sweep is: a bar on a terminal, a line per point elsewhere.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::time::Instant;

use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;

use crate::cli::console;
use crate::logs::name::log_name;
use crate::model::duration;
use crate::model::measurement::Measurement;

enum Display {
    Bar(ProgressBar),
    Lines,
    Nothing,
}

/// Draws only between points: a ticking thread would count in their CPU figures.
pub struct Progress {
    display: Display,
    steps: usize,
    done: usize,
    start: Instant,
    noted_fallbacks: HashSet<String>,
}

impl Progress {
    pub fn new(steps: usize, is_quiet: bool) -> Self {
        let is_terminal = std::io::stderr().is_terminal()
            && std::env::var("TERM").is_ok_and(|term| term != "dumb");
        let display = match (is_quiet || steps == 1, is_terminal) {
            (true, _) => Display::Nothing,
            (false, false) => Display::Lines,
            (false, true) => {
                let style = ProgressStyle::with_template("[{bar:16}] {pos}/{len} {wide_msg}");
                let bar = ProgressBar::new(steps as u64)
                    .with_style(style.expect("the template is valid").progress_chars("=> "));
                bar.set_message("filling the scratch files");
                Display::Bar(bar)
            }
        };
        Self { display, steps, done: 0, start: Instant::now(), noted_fallbacks: HashSet::new() }
    }

    pub fn advance(&mut self, measurement: &Measurement) {
        self.note_fallbacks(measurement);
        self.done += 1;
        let (done, steps) = (self.done, self.steps);
        let left = duration::rounded(
            self.start.elapsed().as_secs_f64() / done as f64 * (steps - done) as f64,
        );
        let name = log_name(&measurement.point, measurement.round);
        let name = name.trim_end_matches(".txt");
        let result = measurement.outcome.as_ref().map_or("failed".into(), |timing| {
            let sides = timing.by_direction(measurement.point.op);
            sides.map(|(_, side)| format!("{:.2}", side.speed())).join(" and ") + " GiB/s"
        });
        match &self.display {
            Display::Bar(bar) => {
                bar.set_position(done as u64);
                bar.set_message(format!("{left} left, {result} {name}"));
            }
            Display::Lines => {
                console::say(format_args!("[{done}/{steps}] {name}: {result}, {left} left"))
            }
            Display::Nothing => {}
        }
    }

    /// Each is said once, and those that come together share a line.
    pub fn note_fallbacks(&mut self, measurement: &Measurement) {
        let new = measurement
            .method
            .fallbacks
            .iter()
            .filter(|fallback| self.noted_fallbacks.insert(fallback.code.to_string()));
        let messages: Vec<_> = new.map(|fallback| fallback.message.as_str()).collect();
        if !messages.is_empty() {
            let say = || console::say(format_args!("note: {}", messages.join("; ")));
            match &self.display {
                Display::Bar(bar) => bar.suspend(say),
                Display::Lines | Display::Nothing => say(),
            }
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Display::Bar(bar) = &self.display {
            bar.finish_and_clear();
        }
    }
}
