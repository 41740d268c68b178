//! One thread's queues onto one file, kept from point to point.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::driver::{Driver, Grant};
use super::flight::{Gear, Slots};
use super::job::{Fault, Job, Tally};
use super::latency::Latencies;
use super::tensor::Span;
use crate::model::engine::Engine;
use crate::model::point::Poll;

pub struct Station {
    file: Arc<File>,
    /// Each engine that has been used. The selected one comes last.
    drivers: Vec<(Engine, Box<dyn Driver>)>,
    slots: Slots,
    latencies: Latencies,
}

impl Station {
    pub fn new(file: Arc<File>) -> Self {
        Self { file, drivers: Vec::new(), slots: Slots::default(), latencies: Latencies::default() }
    }

    /// Makes `engine` the one that passes use, with room for `depth` requests.
    pub fn select(&mut self, engine: Engine, depth: u32, poll: Poll) -> io::Result<()> {
        // One that does not serve is closed first, since two may not fit the kernel's limits.
        let kept = self.drivers.extract_if(.., |(own, _)| *own == engine).next();
        let driver = match kept.filter(|(_, driver)| driver.serves(depth, poll)) {
            Some((_, driver)) => driver,
            None => super::open(engine, Arc::clone(&self.file), depth, poll)?,
        };
        self.drivers.push((engine, driver));
        self.slots.reset(depth);
        Ok(())
    }

    pub fn register(&mut self, span: &Span) -> io::Result<()> {
        selected(&mut self.drivers).register(span)
    }

    pub fn unregister(&mut self) {
        self.drivers.iter_mut().for_each(|(_, driver)| driver.unregister());
    }

    pub fn grant(&mut self) -> Grant {
        selected(&mut self.drivers).grant()
    }

    pub fn pass(&mut self, span: Span, job: &Job, stop: &AtomicBool) -> Result<Tally, Fault> {
        let gear = Gear { slots: &mut self.slots, latencies: &mut self.latencies, stop };
        let outcome = selected(&mut self.drivers).pass(span, job, gear);
        if let Err(Fault::Stuck(_)) = outcome {
            // Its slots are stale, and closing it could wait for ever.
            std::mem::forget(std::mem::take(&mut self.drivers));
        }
        outcome
    }

    pub fn flush(&self) -> Result<(), Fault> {
        self.file.sync_all().map_err(Fault::Flush)
    }

    /// Those of the requests since the last call.
    pub fn take_latencies(&mut self) -> Latencies {
        std::mem::take(&mut self.latencies)
    }
}

fn selected(drivers: &mut [(Engine, Box<dyn Driver>)]) -> &mut dyn Driver {
    let last = drivers.last_mut().expect("one was selected, and a stuck station gets no work");
    &mut *last.1
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;
    use crate::engine::Tensor;
    use crate::model::op::Direction;
    use crate::model::point::Pages;

    fn kernel_offers(engine: Engine) -> bool {
        match engine {
            Engine::Uring => {
                io_uring::IoUring::new(1).is_ok_and(|ring| ring.params().is_feature_rw_cur_pos())
            }
            Engine::Libaio => std::path::Path::new("/proc/sys/fs/aio-max-nr").exists(),
            Engine::Sync | Engine::Auto => true,
        }
    }

    #[test]
    fn every_engine_reaches_offsets_past_four_gibibytes() {
        let (file_offset, len) = ((5 << 30) + 4096, 64 << 10);
        for engine in Engine::best_first() {
            // Sparse, so it takes no space.
            let file = Arc::new(tempfile::tempfile().unwrap());
            if !kernel_offers(engine) {
                crate::skip(&format!("the kernel does not offer {engine}"));
                continue;
            }
            let mut station = Station::new(Arc::clone(&file));
            station.select(engine, 4, Poll::None).unwrap();
            let mut tensor = Tensor::new(len, Pages::Normal).unwrap();
            fastrand::Rng::with_seed(1).fill(tensor.bytes());
            let (sent, mut stored) = (tensor.bytes().to_vec(), vec![0; len]);
            for direction in [Direction::Write, Direction::Read] {
                let job = Job { file_offset, ..Job::plain(direction, 8192, 1) };
                station.pass(tensor.lend_whole(), &job, &false.into()).unwrap();
                file.read_exact_at(&mut stored, file_offset).unwrap();
                assert!(stored == sent && tensor.bytes() == sent, "{engine} {direction}");
                tensor.bytes().fill(0);
            }
        }
    }
}
