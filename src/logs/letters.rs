//! What `t` and `p` mean in the name of a DeepSpeed log. Up to August 2024 `t` counted processes
//! and `p` their threads, and since then it is the other way round.

use std::collections::HashMap;

use crate::model::axis::Axis;
use crate::model::fact::Fact;
use crate::model::row::Row;

/// What a row says about the two letters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hint {
    TIsThreads,
    TIsProcs,
    /// Its threads and procs differ, and rest on the assumption that `t` is threads.
    Assumed,
}

/// For a name with both letters, where there is nothing else to go by.
pub fn hint_in_name(named: &Row) -> Option<Hint> {
    // Only the first sweep put the size in a name, and only the later ones the kind of memory.
    if named.fact(Fact::Size).is_known() {
        Some(Hint::TIsProcs)
    } else if named.labels.iter().any(|(word, _)| super::name::MEMORIES.contains(&&**word)) {
        Some(Hint::TIsThreads)
    } else {
        (named.setting(Axis::Threads) != named.setting(Axis::Procs)).then_some(Hint::Assumed)
    }
}

pub fn swap(row: &mut Row) {
    let threads = std::mem::take(row.setting_mut(Axis::Threads));
    *row.setting_mut(Axis::Threads) = std::mem::replace(row.setting_mut(Axis::Procs), threads);
}

/// Gives each assumed row the meaning that the rest of its folder agrees on. Returns the indices
/// of the measured rows for which there is none.
pub fn resolve(rows: &mut [Row], hints: &[(usize, Hint)]) -> Vec<usize> {
    let assumed = hints.iter().filter(|(_, hint)| *hint == Hint::Assumed).map(|(index, _)| *index);
    if assumed.clone().next().is_none() {
        return Vec::new();
    }
    let mut meanings = HashMap::new();
    for (index, hint) in hints.iter().filter(|(_, hint)| *hint != Hint::Assumed) {
        let meaning = meanings.entry(rows[*index].folder()).or_insert(*hint);
        *meaning = if meaning == hint { *hint } else { Hint::Assumed };
    }
    let meaning = |index: usize| (index, meanings.get(&rows[index].folder()).copied());
    let mut open = Vec::new();
    for (index, meaning) in assumed.map(meaning).collect::<Vec<_>>() {
        match meaning.unwrap_or(Hint::Assumed) {
            Hint::TIsProcs => swap(&mut rows[index]),
            Hint::Assumed if !rows[index].is_failed() => open.push(index),
            _ => {}
        }
    }
    open
}
