//! The result of a search, and the trials that support it.

use super::gain::Gain;
use crate::model::point::Point;
use crate::model::row::Row;
use crate::model::warning::Warning;

pub struct Advice<'a> {
    pub objective: &'static str,
    pub ranks: u32,
    pub tried: usize,
    pub has_user_config: bool,
    /// About the request, rather than about a figure.
    pub warnings: Vec<Warning>,
    /// Every trial.
    pub rows: &'a [Row],
    pub validation: Option<&'a Validation>,
}

/// The winner, measured afresh. Each list holds indices into the advice's rows.
pub struct Validation {
    pub point: Point,
    pub rows: Vec<usize>,
    pub baseline_rows: Vec<usize>,
    /// `None` where the advice is to keep the baseline.
    pub gain: Option<Gain>,
    pub ceiling_rows: Vec<usize>,
}

impl Advice<'_> {
    pub fn pick(&self, indices: &[usize]) -> Vec<Row> {
        indices.iter().map(|index| self.rows[*index].clone()).collect()
    }
}
