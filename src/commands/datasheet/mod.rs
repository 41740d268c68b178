//! The acceptance test: measures what a data sheet promises, and holds each drive to that.

mod doubts;
mod item;
pub mod preset;
mod summary;
mod verdict;

use itertools::Itertools;

use self::item::{ITEMS, Item};
use self::verdict::Drive;
use super::compare;
use super::failure::Failure;
use crate::analysis::order;
use crate::model::point::Point;
use crate::model::prose::first_few;
use crate::model::redact::redact;
use crate::model::row::Row;
use crate::output::{Document, Format};

/// A data sheet gives the most that its drive reaches.
const DEFAULT_LEAST: f64 = 0.9;
const MOST_NAMED: usize = 3;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Gates")]
pub struct Promises {
    /// Hold each drive to its data sheet, and exit with 3 if it falls short. FIGURES are such as
    /// read=7000MB/s,read_iops=1000K,read_latency=80us, and the same with write
    #[arg(long, value_name = "FIGURES", value_delimiter = ',', value_parser = item::promise)]
    promised: Vec<(Item, f64)>,
    /// The share of each promised figure that passes [default: 90%]
    #[arg(long, value_name = "RATIO", value_parser = compare::least_ratio, requires = "promised")]
    fail_below: Option<f64>,
}

impl Promises {
    pub fn are_given(&self) -> bool {
        !self.promised.is_empty()
    }

    /// Refuses what could never pass. `points` are those that will be measured, if any.
    pub fn check(&self, points: Option<&[Point]>) -> Result<(), Failure> {
        if let Some(twice) = self.promised.iter().map(|(item, _)| item.key()).duplicates().next() {
            return Err(Failure::refused(format!("--promised has {twice} twice"), "give it once"));
        }
        let is_lacking = |item: &&Item| {
            points.is_some_and(|all| !all.iter().any(|point| item.is_shown_by(&Row::of(point))))
        };
        match self.promised.iter().map(|(item, _)| item).find(is_lacking) {
            Some(item) => Err(Failure::refused(
                format!(
                    "--promised has {}, but no point measures the {}",
                    item.key(),
                    item.title()
                ),
                "use --preset datasheet with both operations, or leave that figure out",
            )),
            None => Ok(()),
        }
    }

    /// Also says whether the rows pass.
    pub fn judge(&self, mut rows: Vec<Row>, format: Format) -> (Document, Result<(), Failure>) {
        if format.is_redacted() {
            redact(&mut rows);
        }
        order::sort(&mut rows);
        let promised = |item| self.promised.iter().find(|it| it.0 == item).map(|it| it.1);
        let least = self.fail_below.unwrap_or(DEFAULT_LEAST);
        let drives = verdict::of_each_drive(&rows, ITEMS.map(|item| (item, promised(item))), least);
        let document = summary::document(&drives, self.are_given().then_some(least), format);
        let passed = if self.are_given() { gate(&drives) } else { Ok(()) };
        let has_figure = rows.iter().any(Row::is_an_answer);
        (document.attach_rows(rows, format).with_figure(has_figure), passed)
    }
}

fn gate(drives: &[Drive]) -> Result<(), Failure> {
    let misses = drives.iter().filter(|drive| drive.misses() > 0);
    let named = first_few(misses.map(|drive| &drive.place), MOST_NAMED, ", ");
    if drives.is_empty() {
        let cause = "no log has a load that a data sheet gives a figure for";
        Err(Failure::of_gate(cause, "measure with aiobench sweep --preset datasheet"))
    } else if named.is_empty() {
        Ok(())
    } else {
        let fix = "run aiobench doctor there before you blame the drive";
        Err(Failure::of_gate(format!("the data sheet is not met by {named}"), fix))
    }
}
