//! What `t` and `p` mean in the name of a DeepSpeed log. Up to August 2024 `t` counted processes
//! and `p` their threads, and since then it is the other way round.

use std::collections::HashMap;

use crate::model::axis::Axis;
use crate::model::fact::Fact;
use crate::model::row::Row;

/// What a row says about the two letters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clue {
    TIsThreads,
    TIsProcs,
    /// Its threads and procs differ, and rest on the assumption that `t` is threads.
    Assumed,
}

/// For a name with both letters, where there is nothing else to go by.
pub fn clue_in_name(named: &Row) -> Option<Clue> {
    // Only the first sweep put the size in a name, and only the later ones the kind of memory.
    if named.fact(Fact::Size).is_known() {
        Some(Clue::TIsProcs)
    } else if named.labels.iter().any(|(word, _)| super::name::MEMORIES.contains(&&**word)) {
        Some(Clue::TIsThreads)
    } else {
        (named.setting(Axis::Threads) != named.setting(Axis::Procs)).then_some(Clue::Assumed)
    }
}

pub fn swap(row: &mut Row) {
    let threads = std::mem::take(row.setting_mut(Axis::Threads));
    *row.setting_mut(Axis::Threads) = std::mem::replace(row.setting_mut(Axis::Procs), threads);
}

/// Gives each assumed row the meaning that the rest of its folder agrees on. Returns the indices
/// of the measured rows for which there is none.
pub fn settle(rows: &mut [Row], clues: &[(usize, Clue)]) -> Vec<usize> {
    let assumed = clues.iter().filter(|(_, clue)| *clue == Clue::Assumed).map(|(index, _)| *index);
    if assumed.clone().next().is_none() {
        return Vec::new();
    }
    let mut meanings = HashMap::new();
    for (index, clue) in clues.iter().filter(|(_, clue)| *clue != Clue::Assumed) {
        let meaning = meanings.entry(rows[*index].folder()).or_insert(*clue);
        *meaning = if meaning == clue { *clue } else { Clue::Assumed };
    }
    let meaning = |index: usize| (index, meanings.get(&rows[index].folder()).copied());
    let mut open = Vec::new();
    for (index, meaning) in assumed.map(meaning).collect::<Vec<_>>() {
        match meaning.unwrap_or(Clue::Assumed) {
            Clue::TIsProcs => swap(&mut rows[index]),
            Clue::Assumed if !rows[index].is_failed() => open.push(index),
            _ => {}
        }
    }
    open
}
