//! What a station needs from an engine. It is called once per pass, and never per request.

use std::io;

use super::flight::Gear;
use super::job::{Fault, Job, Tally};
use super::tensor::Span;
use crate::model::point::Poll;
use crate::model::warning::Warning;

/// An open queue onto one file. The defaults are those of an engine with no optional features.
pub trait Driver {
    /// Whether it can stay open for such a point.
    fn serves(&self, depth: u32, poll: Poll) -> bool;

    /// Calls [`super::flight::fly`] with its own type of queue.
    fn pass(&mut self, span: Span, job: &Job, gear: Gear) -> Result<Tally, Fault>;

    /// Readies the memory that the next passes move.
    fn register(&mut self, _span: &Span) -> io::Result<()> {
        Ok(())
    }

    fn unregister(&mut self) {}

    fn grant(&self) -> Grant {
        Grant {
            features: Vec::new(),
            fallback: None,
            has_cpu_counted: true,
            registers_huge_pages_whole: false,
            kernel_workers: None,
        }
    }
}

/// What the kernel gave a queue.
pub struct Grant {
    /// Those in use, for the log.
    pub features: Vec<&'static str>,
    /// What it had to be opened without.
    pub fallback: Option<Warning>,
    /// Whether all the CPU time of its requests shows on the process's clock.
    pub has_cpu_counted: bool,
    /// Otherwise each small page of a registered buffer is a segment of its own for the drive.
    pub registers_huge_pages_whole: bool,
    /// The most threads that the kernel starts for this queue's requests that block.
    pub kernel_workers: Option<u32>,
}
