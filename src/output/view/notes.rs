//! What stands beside a line's figures: `best` or `tie`, failed logs, and footnotes.

use std::collections::HashMap;

use super::footnotes::Footnotes;
use crate::analysis::best::Ranking;
use crate::analysis::figure::Figure;
use crate::analysis::line::Line;
use crate::model::flaw::Flaw;
use crate::output::effective;

pub struct Notes<'a> {
    /// For each figure that was ranked, the marks by point.
    marks: Vec<(Figure, HashMap<usize, &'static str>)>,
    footnotes: Footnotes<'a>,
    names_directions: bool,
}

impl<'a> Notes<'a> {
    pub fn new(rankings: &[Ranking], footnotes: Footnotes<'a>, names_directions: bool) -> Self {
        let marks = rankings.iter().map(|ranking| (ranking.figure, ranking.marks())).collect();
        Self { marks, footnotes, names_directions }
    }

    /// `only` is a grid's one figure.
    pub fn of(&self, line: &Line, only: Option<Figure>) -> String {
        let mut words = Vec::new();
        for (figure, marks) in
            self.marks.iter().filter(|(ranked, _)| only.is_none_or(|one| one == *ranked))
        {
            if let Some(mark) = marks.get(&line.point).filter(|_| line.figure(*figure).is_some()) {
                words.push((*mark).to_owned());
                words.extend(self.names_directions.then(|| figure.direction.to_string()));
            }
        }
        let failed = line.logs().filter(|row| row.is_failed()).count();
        if failed > 1 || (failed > 0 && !line.is_failed()) {
            words.push(format!("{failed} failed"));
        }
        // A grid has no cell for a setting, as a list has.
        if let Some(figure) = only {
            words.extend((line.flaw(figure) == Some(Flaw::Merged)).then(|| "merged".into()));
            words.extend(effective::notes(line));
        }
        words.extend(self.footnotes.references(line));
        words.join(" ")
    }
}
