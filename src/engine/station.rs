//! One thread's queues onto one file, kept from point to point.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::flight::{Fault, Job, Slots, Tally, fly};
use super::latency::Latencies;
use super::libaio::AioQueue;
use super::sync::SyncQueue;
use super::tensor::Span;
use super::uring::Ring;
use crate::model::point::{Engine, Poll};

pub struct Station {
    file: Arc<File>,
    engine: Engine,
    ring: Option<Ring>,
    aio: Option<AioQueue>,
    slots: Slots,
    latencies: Latencies,
}

impl Station {
    pub fn new(file: Arc<File>) -> Self {
        let (slots, latencies) = Default::default();
        Self { file, engine: Engine::Sync, ring: None, aio: None, slots, latencies }
    }

    /// Makes `engine` the one that passes use, with room for `depth` requests.
    pub fn select(&mut self, engine: Engine, depth: u32, poll: Poll) -> io::Result<()> {
        self.engine = Engine::Sync;
        match engine {
            Engine::Uring if self.ring.as_ref().is_none_or(|ring| !ring.serves(depth, poll)) => {
                self.ring = None;
                self.ring = Some(Ring::new(Arc::clone(&self.file), depth, poll)?);
            }
            Engine::Libaio if self.aio.as_ref().is_none_or(|aio| aio.depth() < depth) => {
                self.aio = None;
                self.aio = Some(AioQueue::new(Arc::clone(&self.file), depth)?);
            }
            Engine::Auto => unreachable!("auto is resolved before any queue is opened"),
            Engine::Uring | Engine::Libaio | Engine::Sync => {}
        }
        self.slots.reset(depth);
        self.engine = engine;
        Ok(())
    }

    /// Registers the span with the ring, if there is one.
    pub fn register(&mut self, span: &Span) -> io::Result<()> {
        self.ring.as_mut().map_or(Ok(()), |ring| ring.register(span))
    }

    pub fn unregister(&mut self) {
        self.ring.iter_mut().for_each(Ring::unregister);
    }

    pub fn features(&self) -> Vec<&'static str> {
        match (self.engine, &self.ring) {
            (Engine::Uring, Some(ring)) => ring.features(),
            _ => Vec::new(),
        }
    }

    /// Whether all the CPU time of its requests shows on the process's clock.
    pub fn has_cpu_counted(&self) -> bool {
        self.engine != Engine::Uring || self.ring.as_ref().is_some_and(Ring::has_cpu_counted)
    }

    pub fn pass(&mut self, span: Span, job: &Job, stop: &AtomicBool) -> Result<Tally, Fault> {
        let (slots, latencies) = (&mut self.slots, &mut self.latencies);
        let outcome = match (self.engine, &mut self.ring, &mut self.aio) {
            (Engine::Uring, Some(ring), _) => {
                fly(&mut ring.queue(&span), span, job, slots, latencies, stop)
            }
            (Engine::Libaio, _, Some(aio)) => fly(aio, span, job, slots, latencies, stop),
            (Engine::Sync, ..) => {
                fly(&mut SyncQueue::new(&self.file), span, job, slots, latencies, stop)
            }
            _ => unreachable!("`select` opened the queue, and a stuck station gets no more work"),
        };
        if let Err(Fault::Stuck(_)) = outcome {
            // Its slots are stale, and closing it could wait for ever.
            std::mem::forget((self.ring.take(), self.aio.take()));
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Tensor, scratch};
    use crate::model::point::{Direction, Mode, Pages, Submit};
    use std::os::unix::fs::FileExt;

    #[test]
    fn every_engine_reaches_offsets_past_four_gibibytes() {
        let (file_offset, len) = ((5 << 30) + 4096, 64 << 10);
        for engine in [Engine::Uring, Engine::Libaio, Engine::Sync] {
            // Sparse, so it takes no space.
            let file = Arc::new(scratch::create(&std::env::temp_dir()).unwrap());
            let mut station = Station::new(Arc::clone(&file));
            if station.select(engine, 4, Poll::None).is_err() {
                crate::skip(&format!("{engine} is not available"));
                continue;
            }
            let mut tensor = Tensor::new(len, Pages::Normal).unwrap();
            fastrand::Rng::with_seed(1).fill(tensor.bytes());
            let (sent, mut stored) = (tensor.bytes().to_vec(), vec![0; len]);
            for direction in [Direction::Write, Direction::Read] {
                let (submit, mode) = (Submit::Block, Mode::Overlap);
                let job = Job {
                    direction,
                    file_offset,
                    block_size: 8192,
                    depth: 1,
                    submit,
                    mode,
                    shuffle_seed: None,
                    is_timed: true,
                };
                station.pass(tensor.lend_whole(), &job, &false.into()).unwrap();
                file.read_exact_at(&mut stored, file_offset).unwrap();
                assert!(stored == sent && tensor.bytes() == sent, "{engine} {direction}");
                tensor.bytes().fill(0);
            }
        }
    }
}
