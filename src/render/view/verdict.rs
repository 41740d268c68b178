//! Names the best point, with all that should temper a reader's trust in it.

use std::collections::{BTreeMap, BTreeSet};

use super::Paragraph;
use super::context::Context;
use super::figures::speed_text;
use crate::analysis::best::{Contender, Ranking};
use crate::model::point::Direction;
use crate::model::row::Row;
use crate::render::counted;

pub fn of(direction: Direction, ranking: &Ranking, context: &Context) -> Paragraph {
    let best = &ranking.best;
    let details = (warnings(ranking, context).into_iter())
        .chain(repeats(best))
        .chain(rivals(ranking))
        .chain(unequal_fallbacks(ranking))
        .chain(unreached_depth(best.rows[0]));
    let lead = format!("best {direction}_speed: {}", summary(best, context));
    Paragraph { lead, details: details.collect() }
}

fn summary(point: &Contender, context: &Context) -> String {
    let margin = point.margin.map(|margin| format!(" ±{margin:.1}%")).unwrap_or_default();
    format!("{}{margin} at {}", speed_text(point.speed), context.describe(point.rows[0]))
}

fn warnings(ranking: &Ranking, context: &Context) -> Vec<String> {
    let warnings = ranking.best.rows.iter().flat_map(|row| &row.warnings);
    let by_code: BTreeMap<_, _> = warnings.map(|it| (&it.code, &it.message)).collect();
    let mut lines: Vec<_> =
        by_code.iter().map(|(code, text)| format!("it has a warning ({code}): {text}")).collect();
    if !lines.is_empty()
        && let Some(clean) = ranking.others.iter().find(|point| !point.has_warning())
    {
        lines.push(format!("fastest without a warning: {}", summary(clean, context)));
    }
    lines
}

fn repeats(best: &Contender) -> Option<String> {
    let judged = format!("judged over {}", counted(best.rows.len(), "repeat"));
    match (best.rows.len(), best.failed_repeats) {
        (1, 0) => None,
        (_, 0) => Some(judged),
        (_, failed) => Some(format!("{judged}; {failed} more failed")),
    }
}

fn rivals(ranking: &Ranking) -> Vec<String> {
    if ranking.others.is_empty() {
        return Vec::new();
    }
    if ranking.best.margin.is_none() {
        return vec!["its margin is unknown, so its lead may be noise".to_owned()];
    }
    let others = |count| counted(count, "other point");
    let mut lines = Vec::new();
    let (ties, undecided) = (ranking.ties().count(), ranking.undecided());
    if ties > 0 {
        lines.push(format!("it ties with {}: the 95% margins overlap", others(ties)));
    }
    if undecided > 0 {
        lines.push(format!(
            "its lead over {} with no usable margin may be noise",
            others(undecided)
        ));
    }
    if lines.is_empty() {
        lines.push("it leads every other point by more than the 95% margins".to_owned());
    }
    lines
}

fn unequal_fallbacks(ranking: &Ranking) -> Option<String> {
    fn codes(row: &Row) -> BTreeSet<&str> {
        row.fallbacks.iter().map(|fallback| &*fallback.code).collect()
    }
    let first = codes(ranking.best.rows[0]);
    let mut rows = ranking.others.iter().chain([&ranking.best]).flat_map(|point| &point.rows);
    rows.any(|row| codes(row) != first)
        .then(|| "the rows ran with different fallbacks, so not on equal terms".to_owned())
}

fn unreached_depth(row: &Row) -> Option<String> {
    let (reached, asked) = (row.fact("effective_depth"), row.setting("queue_depth"));
    (reached.as_number()? < asked.as_number()?)
        .then(|| format!("its effective depth was {reached}, not {asked}"))
}
