//! The result lines of DeepSpeed's `parse_aio_stats.py`.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rayon::prelude::*;

use crate::analysis::figure::Figure;
use crate::analysis::line::Line;
use crate::analysis::order::op;
use crate::model::metric::Combine;
use crate::model::size::{KIB, MIB};
use crate::output::{Report, chunks};

/// A word of a file's name. Python cannot order the kinds against each other, and crashes.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Word<'a> {
    Integer(i128),
    Text(&'a [u8]),
    None,
}

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let Report { query, selection, left_out } = report;
    let logs = selection.shown().par_iter().map(|line| {
        let own = query
            .figures
            .iter()
            .filter(|figure| op(line.first()).as_text() == Some(figure.direction.word()));
        let figure = own.chain(&query.figures).find_map(|figure| as_logged(line, *figure));
        (line.first().file.as_deref().map(key).unwrap_or_default(), figure)
    });
    let mut lines: Vec<_> = logs.collect();
    lines.retain(|(key, _)| !key.is_empty());
    // The other files meet no condition and have no place in an order.
    if query.deciding_columns().next().is_none() {
        lines.par_extend(left_out.par_iter().map(|file| (key(file), None)));
    }
    if !query.reorders() {
        lines.par_sort_by(|(left, _), (right, _)| left.cmp(right));
    }
    chunks::write(lines.len(), out, |places, text| {
        lines[places].iter().try_for_each(|(key, figure)| {
            let words: Vec<_> = key.iter().map(Word::repr).collect();
            let figure = figure.map_or_else(|| Word::None.repr(), float);
            let comma = if words.len() == 1 { "," } else { "" };
            writeln!(text, "({}{comma}) = {figure}", words.join(", "))
        })
    })
}

/// DeepSpeed's latencies are sums over the loops, where our other formats have one pass.
fn as_logged(line: &Line, figure: Figure) -> Option<f64> {
    let shown = line.figure(figure)?;
    match figure.metric.combine {
        Combine::MedianPerPass => line.median(figure.direction, |row| figure.as_logged(row)),
        _ => Some(shown),
    }
}

fn key(file: &Path) -> Vec<Word<'_>> {
    let name = file.file_name().unwrap_or_default().as_bytes();
    // To Python, leading dots never start an extension.
    let dots = name.iter().take_while(|byte| **byte == b'.').count();
    let extension = name.iter().rposition(|byte| *byte == b'.').filter(|dot| *dot > dots);
    let stem = &name[..extension.unwrap_or(name.len())];
    let mut words = Vec::with_capacity(memchr::memchr_iter(b'_', stem).count() + 1);
    words.extend(stem.split(|byte| *byte == b'_').map(Word::of));
    words
}

impl<'a> Word<'a> {
    fn of(word: &'a [u8]) -> Self {
        let integer = match word {
            [] => None,
            [b'd', b's', ..] => return Self::Text(word),
            [b't' | b'd' | b'p', digits @ ..] => integer(digits),
            [b'b', b's', size @ ..] => bytes(size),
            _ => return Self::Text(word),
        };
        integer.map_or(Self::None, Self::Integer)
    }

    fn repr(&self) -> String {
        match self {
            Self::Integer(integer) => integer.to_string(),
            Self::Text(text) if text.iter().all(u8::is_ascii_alphanumeric) => {
                ["'", &String::from_utf8_lossy(text), "'"].concat()
            }
            Self::Text(text) => format!("'{}'", String::from_utf8_lossy(text).escape_debug()),
            Self::None => "None".to_owned(),
        }
    }
}

/// Rust changes notation at the same sizes as Python, but spells `e-05` and `e+16` more briefly.
fn float(number: f64) -> String {
    let text = format!("{number:?}");
    match text.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => text,
    }
}

fn bytes(size: &[u8]) -> Option<i128> {
    let (suffix, unit) = match size.last()? {
        b'K' => (b'K', KIB),
        b'M' => (b'M', MIB),
        _ => return integer(size),
    };
    integer(size.split(|byte| *byte == suffix).next()?)?.checked_mul(unit.into())
}

fn integer(digits: &[u8]) -> Option<i128> {
    str::from_utf8(digits).ok()?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn floats_change_notation_where_python_does() {
        for text in ["2.0", "0.0001", "9.9e-05", "1000000000000000.0", "1e+16", "1.5e+100"] {
            assert_eq!(super::float(text.parse().unwrap()), text);
        }
    }
}
