//! Tries every engine and feature in one folder, for `doctor`.

use std::path::Path;

use super::probe::Probe;
use super::storage::{Opened, engines_to_try, open};
use crate::engine::{Buffer, IoThread};
use crate::model::engine::Engine;
use crate::model::finding::Finding;
use crate::model::point::{Pages, Poll};
use crate::model::refusal::{Obstacle, Refusal};
use crate::model::size::Size;

pub struct Examination {
    pub alignment: Size,
    /// Only on a ZFS with direct I/O.
    pub record: Option<Size>,
    pub caches: Vec<Finding>,
    pub obstacles: Vec<(Engine, Obstacle)>,
    /// `None` where there is no ring.
    pub uring_features: Option<Vec<&'static str>>,
}

pub fn examine(dir: &Path) -> Result<Examination, Refusal> {
    let Opened { target, file, caches, block, has_records } = open(dir)?;
    let obstacle = |engine, poll| Probe::of(engine, poll).run(&target, &file).err();

    let mut thread = IoThread::new(std::slice::from_ref(&file));
    let uring_features = thread.select(Engine::Uring, 1, Poll::None).ok().map(|()| {
        // Only its success matters, which shows in the features.
        let _ = Buffer::new(1, Pages::Normal)
            .and_then(|mut buffer| thread.register(&buffer.lend_whole()));
        let polls = [Poll::Submissions, Poll::Device].into_iter();
        let polls = polls.filter(|poll| obstacle(Engine::Uring, *poll).is_none());
        thread.features().names.into_iter().chain(polls.map(Poll::word)).collect()
    });
    Ok(Examination {
        alignment: target.alignment,
        record: has_records.then_some(block),
        caches,
        obstacles: engines_to_try()
            .filter_map(|engine| Some((engine, obstacle(engine, Poll::None)?)))
            .collect(),
        uring_features,
    })
}
