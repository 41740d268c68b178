//! The kernel interfaces that requests can go through.

use clap::ValueEnum;

use super::words::words;

words!(
    /// After `Auto`, the best first.
    Engine { Auto = "auto", Uring = "uring", Libaio = "libaio", Sync = "sync" }
);

pub struct Traits {
    /// Whether one thread can have several requests in flight.
    pub has_queue: bool,
    pub can_poll: bool,
    /// Its `ioengine` in fio. The first goes into job files.
    pub fio_names: &'static [&'static str],
}

impl Engine {
    /// It is known to work in any folder that takes `O_DIRECT`, and so is never probed.
    pub const LAST_RESORT: Self = Self::Sync;

    /// All but `Auto`.
    pub fn best_first() -> impl Iterator<Item = Self> {
        Self::value_variants().iter().copied().filter(|engine| *engine != Self::Auto)
    }

    pub fn traits(self) -> Traits {
        let (has_queue, can_poll, fio_names): (_, _, &[_]) = match self {
            Self::Auto => (true, true, &[]),
            Self::Uring => (true, true, &["io_uring"]),
            Self::Libaio => (true, false, &["libaio"]),
            Self::Sync => (false, false, &["psync", "sync", "pvsync", "pvsync2"]),
        };
        Traits { has_queue, can_poll, fio_names }
    }

    /// The most requests that a thread has in flight when it is asked for `depth`.
    pub fn reachable_depth(self, depth: u32) -> u32 {
        if self.traits().has_queue { depth } else { 1 }
    }

    /// Of the fallback or finding that says that it does not work.
    pub fn missing_code(self) -> String {
        format!("no-{self}")
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn each_engine_has_names_of_its_own_in_fio() {
        assert!(Engine::best_first().all(|engine| !engine.traits().fio_names.is_empty()));
        assert!(Engine::best_first().flat_map(|engine| engine.traits().fio_names).all_unique());
    }
}
