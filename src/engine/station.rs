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
use crate::model::point::Engine;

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
    pub fn select(&mut self, engine: Engine, depth: u32) -> io::Result<()> {
        self.engine = Engine::Sync;
        match engine {
            Engine::Uring if self.ring.as_ref().is_none_or(|ring| ring.depth() < depth) => {
                self.ring = None;
                self.ring = Some(Ring::new(Arc::clone(&self.file), depth)?);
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

    /// Those of the requests since the last call.
    pub fn take_latencies(&mut self) -> Latencies {
        std::mem::take(&mut self.latencies)
    }
}
