//! Takes off what launchers put before each line, and sorts the lines by who wrote them.
//!
//! `node1: ` looks like `OSError: `. So a prefix counts only if one of the same shape
//! stands before a marker: text that is known to start a line.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use memchr::memmem::Finder;
use regex_lite::Regex;

use crate::logs::limits::TooMany;

/// The lines of one host, rank or container.
pub struct Stream<'a> {
    /// Empty for the lines that name none.
    pub source: String,
    pub text: Cow<'a, str>,
}

/// Launchers nest, but not deeper than this.
const MOST_PIECES: usize = 6;
const LONGEST_PREFIX: usize = 512;

/// A time, or in the first group who wrote the line.
static PIECE: LazyLock<Regex> = LazyLock::new(|| {
    let day = r"(?:\d{4}[-/]\d\d[-/]\d\d[T ]|(?:[A-Z][a-z]{2} +){1,2}\d\d? )?";
    let time = format!(r"{day}\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d| \d{{4}}\b)?");
    let uptime = r"\[ *\d+\.\d+\]";
    let channel = r"<std(?:out|err)>:|std(?:out|err) F\b";
    let source = r"\[[^\[\]]+\]:?|[\w.@/-]+(?::| +\|)";
    let piece = format!(r"^[ \t]*(?:\[{time}\]:?|{time}:?|{uptime}|{channel}|({source})) ?");
    Regex::new(&piece).expect("a valid pattern")
});

/// In the order of their first lines. The first list of markers that the text has any of counts.
pub fn streams<'a>(
    text: &'a str,
    markers: [&[Finder]; 2],
    most: usize,
) -> Result<Vec<Stream<'a>>, TooMany> {
    let shapes = markers.iter().find_map(|list| shapes_in_use(text, list)).unwrap_or_default();
    if shapes.is_empty() {
        return Ok(vec![Stream { source: String::new(), text: text.into() }]);
    }
    let (mut streams, mut indices) = (Vec::<Stream>::new(), HashMap::new());
    for line in text.split_inclusive('\n') {
        let known = splits(line).filter(|(source, _)| shapes.contains(&shape(source)));
        let (source, rest) = known.last().unwrap_or((String::new(), line));
        let index = *indices.entry(source).or_insert_with_key(|source| {
            streams.push(Stream { source: source.clone(), text: Cow::default() });
            streams.len() - 1
        });
        streams[index].text.to_mut().push_str(rest);
        if streams.len() > most {
            return Err(TooMany);
        }
    }
    Ok(streams)
}

fn shapes_in_use(text: &str, markers: &[Finder]) -> Option<HashSet<String>> {
    let offsets = markers.iter().flat_map(|marker| marker.find_iter(text.as_bytes()));
    let mut offsets = offsets.peekable();
    offsets.peek()?;
    let prefixes = offsets.filter_map(|offset| {
        let earliest = offset.saturating_sub(LONGEST_PREFIX);
        let line_break = memchr::memrchr(b'\n', &text.as_bytes()[earliest..offset]);
        let start = line_break.map(|at| earliest + at + 1).or((earliest == 0).then_some(0))?;
        Some(&text[start..offset]).filter(|prefix| !prefix.trim().is_empty())
    });
    // A terse line of fio has its version before its marker.
    let is_all = |rest: &str| matches!(rest.trim().as_bytes(), [] | [b'0'..=b'9']);
    let whole = |prefix| splits(prefix).find(|(_, rest)| is_all(rest));
    Some(prefixes.filter_map(whole).map(|(source, _)| shape(&source)).collect())
}

/// Each split of the line into a source and the rest, from the shortest prefix to the longest.
fn splits(line: &str) -> impl Iterator<Item = (String, &str)> {
    let (mut source, mut rest) = (String::new(), line);
    let next = move || {
        let piece = PIECE.captures(rest)?;
        if let Some(name) = piece.get(1) {
            source.extend((!source.is_empty()).then_some(' '));
            source.push_str(name.as_str().trim_matches(['[', ']', ':', '|', ' ']));
        }
        rest = &rest[piece[0].len()..];
        Some((source.clone(), rest))
    };
    std::iter::from_fn(next).take(MOST_PIECES)
}

/// The same for `node9` and `node10`, so that a rank that died early is recognised as well.
fn shape(source: &str) -> String {
    let mut shape: Vec<_> =
        source.chars().map(|it| if it.is_ascii_digit() { '0' } else { it }).collect();
    shape.dedup_by(|left, right| (*left, *right) == ('0', '0'));
    shape.into_iter().collect()
}
