//! The lines of our logs that a whole run shares, and the figures over time.

use std::cell::RefCell;
use std::sync::Arc;
use std::thread::LocalKey;

use crate::model::passes::Pass;
use crate::model::row::{ORIGIN_KEYS, Origin, Row, Timeline};
use crate::model::steady_state::windows;

/// As many as a chart can show.
const MOST_READINGS: usize = 200;

thread_local! {
    static LAST_ORIGIN: RefCell<Arc<Origin>> = RefCell::default();
    static LAST_FEATURES: RefCell<Arc<String>> = RefCell::default();
}

#[derive(Default)]
pub struct Background {
    origin: Origin,
    features: Option<String>,
    ran_by_the_clock: bool,
    passes: Vec<Pass>,
    temperatures: Vec<[f32; 2]>,
}

impl Background {
    /// A damaged line here costs no figure, so it is only left out.
    pub fn take(&mut self, key: &str, value: &str) {
        match key {
            "time" => self.ran_by_the_clock = true,
            "features" => self.features = Some(if value == "none" { "" } else { value }.into()),
            "temperature" => self
                .temperatures
                .extend(numbers::<2>(value).map(|reading| reading.map(|number| number as f32))),
            "version" | "kernel" | "cpus" | "loops" | "warmup" | "steady" | "command" => {
                self.add_to_origin(key, value)
            }
            _ if key.starts_with('d') => match key.rsplit_once('.') {
                Some((_, field)) if field != "cpus" && value != "unknown" => {
                    self.add_to_origin(field, value)
                }
                _ => {}
            },
            _ => {}
        }
    }

    pub fn take_pass(&mut self, text: &str) {
        let pass = Some(text).filter(|_| self.ran_by_the_clock).and_then(numbers);
        let pass = pass.filter(|[_, seconds, bytes]| *seconds > 0.0 && *bytes < 1e14);
        // No log has so many, and their bytes could not be added up.
        if let Some([start, seconds, bytes]) = pass.filter(|_| self.passes.len() < 1 << 16) {
            self.passes.push(Pass { start, seconds, bytes: bytes as u64 });
        }
    }

    pub fn add_to(self, row: &mut Row) {
        row.origin = Some(shared(&LAST_ORIGIN, self.origin));
        row.features = self.features.map(|features| shared(&LAST_FEATURES, features));
        if self.passes.len() > 1 {
            let seconds: f64 = self.passes.iter().map(|pass| pass.seconds).sum();
            let windows = windows(&self.passes, seconds / MOST_READINGS as f64).into_iter();
            let every = self.temperatures.len().div_ceil(MOST_READINGS).max(1);
            row.timeline = Some(Box::new(Timeline {
                speeds: windows
                    .map(|window| [window.start as f32, window.speed() as f32])
                    .collect(),
                temperatures: self.temperatures.into_iter().step_by(every).collect(),
            }));
        }
    }

    fn add_to_origin(&mut self, key: &str, value: &str) {
        let Some(place) = ORIGIN_KEYS.iter().position(|(known, _)| *known == key) else { return };
        let values = &mut self.origin[place];
        if values.len() < 1024 && !values.split("; ").any(|known| known == value) {
            values.extend([if values.is_empty() { "" } else { "; " }, value]);
        }
    }
}

fn shared<T: PartialEq>(last: &'static LocalKey<RefCell<Arc<T>>>, value: T) -> Arc<T> {
    last.with_borrow_mut(|last| {
        if **last != value {
            *last = Arc::new(value);
        }
        Arc::clone(last)
    })
}

fn numbers<const N: usize>(text: &str) -> Option<[f64; N]> {
    let numbers = text
        .split_whitespace()
        .map(|word| word.parse().ok().filter(|number: &f64| number.is_finite()));
    numbers.collect::<Option<Vec<_>>>()?.try_into().ok()
}
