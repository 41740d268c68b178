//! What a search ends in, and the trials that bear it out.

use super::Gain;
use crate::model::point::Point;
use crate::model::row::Row;
use crate::model::warning::Warning;

pub struct Advice<'a> {
    pub objective: &'static str,
    pub ranks: u32,
    pub tried: usize,
    pub is_users_config: bool,
    /// About the request, rather than about a figure.
    pub warnings: Vec<Warning>,
    /// Every trial.
    pub rows: &'a [Row],
    pub finals: Option<&'a Finals>,
}

/// Each list holds places in the advice's rows.
pub struct Finals {
    pub point: Point,
    pub rows: Vec<usize>,
    pub baseline_rows: Vec<usize>,
    /// `None` where the advice is to keep the baseline.
    pub gain: Option<Gain>,
    pub ceiling_rows: Vec<usize>,
}

impl Advice<'_> {
    pub fn pick(&self, places: &[usize]) -> Vec<Row> {
        places.iter().map(|place| self.rows[*place].clone()).collect()
    }
}
