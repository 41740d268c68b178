//! Puts the reads and the writes of one point on one line.

use std::os::unix::ffi::OsStrExt;

use rayon::prelude::*;

use super::key::Key;
use super::line::Line;
use super::order::{op, push_all_but_op};
use crate::model::op::Direction;
use crate::model::row::Row;

/// A line with no partner, or with several that would do, stays as it is.
pub fn join(lines: Vec<Line<'_>>) -> Vec<Line<'_>> {
    let mut keyed: Vec<_> = lines.into_par_iter().map(|line| (key(line.first()), line)).collect();
    keyed.par_sort_by(|(left, _), (right, _)| left.cmp(right));
    let mut joined = Vec::new();
    for alike in keyed.chunk_by(|(left, _), (right, _)| left == right) {
        let mut lines: Vec<_> = alike.iter().map(|(_, line)| *line).collect();
        if let Some(pair) = pair(&lines) {
            joined.push(pair);
            continue;
        }
        lines.sort_by_key(|line| line.first().folder());
        for neighbours in
            lines.chunk_by(|line, next| line.first().folder() == next.first().folder())
        {
            match pair(neighbours) {
                Some(pair) => joined.push(pair),
                None => joined.extend(neighbours),
            }
        }
    }
    joined
}

fn pair<'a>(lines: &[Line<'a>]) -> Option<Line<'a>> {
    let only = |line: &Line, way: Direction, other| {
        op(line.first()).as_text() == Some(way.word()) && line.logs_in(other).next().is_none()
    };
    let [reads, writes] = lines else { return None };
    (only(reads, Direction::Read, Direction::Write)
        && only(writes, Direction::Write, Direction::Read))
    .then(|| reads.beside(*writes))
}

/// DeepSpeed keeps reads and writes in folders whose paths differ only in those two words.
fn key(row: &Row) -> Key {
    let mut key = Key::with_capacity(128);
    push_all_but_op(&mut key, row);
    let folder = row.folder().map_or(&[][..], |folder| folder.as_os_str().as_bytes());
    key.push_text(
        &folder.escape_ascii().to_string().replace("write", "read").replace("Write", "Read"),
    );
    key
}
