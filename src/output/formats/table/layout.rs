//! Makes a table fit a width: first the extras go, then text wraps, then the figures continue in
//! further blocks. A number is never cut.

use std::borrow::Cow;

use rayon::prelude::*;
use unicode_width::UnicodeWidthStr;

use crate::model::text::printable;
use crate::output::block::{Priority, Table, TableColumn};

pub const GAP: usize = 2;
const NARROWEST_TEXT: usize = 12;

#[derive(Clone, Copy)]
pub struct SizedColumn<'a> {
    pub column: &'a TableColumn<'a>,
    pub width: usize,
}

pub struct Layout<'a> {
    pub blocks: Vec<Vec<SizedColumn<'a>>>,
    /// The headings of the extras that had to go.
    pub dropped: Vec<&'a str>,
}

impl<'a> Layout<'a> {
    pub fn of(table: &'a Table<'a>, room: Option<usize>) -> Self {
        let (mut slots, room) = (natural_widths(table), room.unwrap_or(usize::MAX));
        let mut dropped = Vec::new();
        while total_width(&slots) > room
            && let Some(last) =
                slots.iter().rposition(|slot| slot.column.priority == Priority::Extra)
        {
            dropped.insert(0, slots.remove(last).column.heading[0].as_str());
        }
        narrow_text(&mut slots, room);
        Self { blocks: split(&slots, room), dropped }
    }
}

pub fn cell(column: &TableColumn, place: usize) -> String {
    let text = column.cell(place);
    if let Cow::Owned(escaped) = printable(&text) { escaped } else { text }
}

/// Takes what [`cell`] gave, in which every ASCII character is one column wide.
pub fn width_of(cell: &str) -> usize {
    if cell.is_ascii() { cell.len() } else { cell.width() }
}

pub fn total_width(slots: &[SizedColumn]) -> usize {
    slots.iter().map(|slot| slot.width + GAP).sum::<usize>().saturating_sub(GAP)
}

fn natural_widths<'a>(table: &'a Table<'a>) -> Vec<SizedColumn<'a>> {
    let heading = |column: &TableColumn| {
        column.heading.iter().map(|word| printable(word).width()).fold(1, usize::max)
    };
    let headings = || table.columns.iter().map(heading).collect::<Vec<_>>();
    let widen = |mut widths: Vec<usize>, place| {
        for (width, column) in widths.iter_mut().zip(&table.columns) {
            *width = width_of(&cell(column, place)).max(*width);
        }
        widths
    };
    let wider =
        |left: Vec<usize>, right| left.into_iter().zip(right).map(|(a, b)| a.max(b)).collect();
    let places = (0..table.length).into_par_iter().with_min_len(256);
    let widths = places.fold(headings, widen).reduce(headings, wider);
    table.columns.iter().zip(widths).map(|(column, width)| SizedColumn { column, width }).collect()
}

/// The widest text gives way first.
fn narrow_text(slots: &mut [SizedColumn], room: usize) {
    loop {
        let excess = total_width(slots).saturating_sub(room);
        let texts = slots.iter_mut().filter(|slot| slot.column.is_key() && !slot.column.is_number);
        match texts.max_by_key(|slot| slot.width) {
            Some(slot) if excess > 0 && slot.width > NARROWEST_TEXT => {
                slot.width = (slot.width - excess.min(slot.width / 8)).max(NARROWEST_TEXT);
            }
            _ => return,
        }
    }
}

/// Every block repeats the keys, and has at least one figure with what is attached to it.
fn split<'a>(slots: &[SizedColumn<'a>], room: usize) -> Vec<Vec<SizedColumn<'a>>> {
    let (keys, figures) =
        slots.split_at(slots.iter().take_while(|slot| slot.column.is_key()).count());
    let groups = figures.chunk_by(|_, next| next.column.priority == Priority::Attached);
    let mut blocks = vec![keys.to_vec()];
    for group in groups {
        match blocks.last_mut() {
            Some(block)
                if block.len() == keys.len()
                    || total_width(block) + GAP + total_width(group) <= room =>
            {
                block.extend(group)
            }
            _ => blocks.push([keys, group].concat()),
        }
    }
    blocks
}
