//! The best speed of each folder of each node, by which a drive is judged.

use std::collections::BTreeMap;

use super::figure::Figure;
use super::line::Line;
use super::nodes::Nodes;
use super::order;
use crate::model::flaw::Flaw;
use crate::model::row::Row;

pub struct Best {
    /// The node and the folder.
    pub place: String,
    /// In GiB/s.
    pub speed: f64,
    pub flaw: Option<Flaw>,
    /// A log of its point, and the folder's place in that.
    pub row: Row,
    pub dir: usize,
}

pub fn place(nodes: &Nodes, row: &Row, dir: usize) -> String {
    let path = row.dirs.get(dir).and_then(|it| it.path.as_deref()).unwrap_or_default();
    match nodes.name(row) {
        name if name.ends_with(&format!(":{path}")) => name,
        name => format!("{name} {path}").trim().to_owned(),
    }
}

/// Among the rows that count, for each folder of logs, the slowest first. A speed with a flaw in
/// `figure` stands only where there is no other.
pub fn best(sorted: &[Row], figure: Figure, counts: impl Fn(&Row) -> bool) -> Vec<Best> {
    let (direction, nodes) = (figure.direction, Nodes::of(sorted));
    let counts = |row: &&Row| row.goes(direction) && counts(row);
    let rank = |flaw: Option<Flaw>, speed: f64| (flaw.is_none(), speed);
    // The best of many noisy figures is a lucky one, so a sweep's leaders stand for their points.
    let fresh: Vec<_> = sorted.iter().filter(counts).filter_map(Row::afresh).collect();
    let is_led = |row: &Row| {
        fresh.iter().any(|it| order::op(it) == order::op(row) && it.folder() == row.folder())
    };
    let lines = sorted.chunk_by(order::are_repeats).map(Line::of);
    let lines = lines.filter(|line| counts(&line.first()) && !is_led(line.first()));
    let mut all = BTreeMap::<_, Best>::new();
    for line in lines.chain(fresh.iter().map(Line::of_log)) {
        let Some(row) = line.sources(figure).next() else { continue };
        // Other tools' logs may name no folder.
        for dir in 0..row.dirs.len().max(1) {
            let lasting = |row: &Row| match row.dirs.len() {
                0 | 1 => row.lasting_speed(direction),
                _ => {
                    let share = row.lasting_speed(direction)? / row.speed(direction)?;
                    Some(row.dirs.get(dir)?.speeds[direction as usize]? * share)
                }
            };
            let Some(speed) = line.median(direction, lasting) else { continue };
            let place = place(&nodes, row, dir);
            let (key, flaw) = ((place.clone(), row.folder(), dir), line.flaw(figure));
            if all.get(&key).is_none_or(|best| rank(flaw, speed) > rank(best.flaw, best.speed)) {
                all.insert(key, Best { place, speed, flaw, row: row.clone(), dir });
            }
        }
    }
    let mut all = Vec::from_iter(all.into_values());
    all.sort_by(|left, right| left.speed.total_cmp(&right.speed));
    all
}
