//! Takes from a file's name what its contents leave open, and warns where the two disagree.

use std::cmp::Ordering;
use std::path::Path;

use super::aiobench;
use crate::logs::letters::{Hint, hint_in_name};
use crate::logs::name::counts_folders;
use crate::model::axis::{AXES, Axis, Role};
use crate::model::row::Row;
use crate::model::value::Value;
use crate::model::warning::Warning;

type Settings = [Value; AXES.len()];

/// Also says what the row shows about the letters `t` and `p` in a name of DeepSpeed's.
pub fn complete(row: &mut Row, named: &Row, file: &Path) -> Option<Hint> {
    let (mut settings, mut hint) = (named.settings.clone(), None);
    if aiobench::wrote(row) {
        adapt_to_our_log(&mut settings, row, file);
    } else if !row.setting(Axis::Threads).is_known() && !row.setting(Axis::Procs).is_known() {
        if named.setting(Axis::Threads).is_known() && named.setting(Axis::Procs).is_known() {
            hint = if counts_folders(file) { None } else { hint_in_name(named) };
        }
    } else {
        // Beside `ftd`, a name that agrees with its log says nothing about `t`.
        hint = hint_in_contents(&settings, row)
            .filter(|hint| *hint == Hint::TIsProcs || !counts_folders(file));
    }
    if hint == Some(Hint::TIsProcs) {
        settings.swap(Axis::Threads as usize, Axis::Procs as usize);
    }
    merge_settings(row, settings);
    for (fact, in_name) in named.known_facts() {
        if !row.fact(fact).is_known() {
            *row.fact_mut(fact) = in_name.clone();
        }
    }
    for (word, _) in &named.labels {
        if row.labels.iter().all(|(key, _)| key != word) {
            row.label(word, "");
        }
    }
    hint
}

fn merge_settings(row: &mut Row, settings: Settings) {
    let mut conflicts = Vec::new();
    for ((axis, value), in_name) in AXES.into_iter().zip(&mut row.settings).zip(settings) {
        if !value.is_known() {
            *value = in_name;
        } else if in_name.is_known() && in_name != *value {
            conflicts.push(format!("{} is {value}, not {in_name}", axis.name));
        }
    }
    if !conflicts.is_empty() {
        let message = format!(
            "the log's name and contents disagree, so the contents are used: {}",
            conflicts.join("; ")
        );
        row.warnings.push(Warning::new("name-mismatch", message));
    }
}

fn adapt_to_our_log(named: &mut Settings, row: &Row, file: &Path) {
    // The name has what was asked for and the row what was used. A fallback explains a difference.
    for (axis, in_name) in AXES.into_iter().zip(named.iter_mut()) {
        let may_fall_back = axis.role == Role::Method;
        if may_fall_back && (!row.fallbacks.is_empty() || *in_name == axis.default_value()) {
            *in_name = Value::Unknown;
        }
    }
    let procs = &mut named[Axis::Procs as usize];
    // Our `procs` is per folder.
    if procs != row.setting(Axis::Procs)
        && row.setting(Axis::Procs).is_known()
        && counts_folders(file)
    {
        let folders = row.dirs.len() as f64;
        let in_all = row.setting(Axis::Procs).as_number().map(|each| each * folders);
        if [Some(folders), in_all].contains(&procs.as_number()) {
            *procs = Value::Unknown;
        }
    }
}

/// DeepSpeed has used `t` and `p` both ways round; the contents tell which.
fn hint_in_contents(named: &Settings, row: &Row) -> Option<Hint> {
    let (t, p) = (Axis::Threads as usize, Axis::Procs as usize);
    let agrees = |word: usize, axis: usize| {
        u8::from(named[word].is_known() && named[word] == row.settings[axis])
    };
    match (agrees(p, t) + agrees(t, p)).cmp(&(agrees(t, t) + agrees(p, p))) {
        Ordering::Greater => Some(Hint::TIsProcs),
        Ordering::Less => Some(Hint::TIsThreads),
        Ordering::Equal => None,
    }
}
