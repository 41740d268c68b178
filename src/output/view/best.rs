//! Names the best point, with its caveats.

use std::collections::{BTreeMap, BTreeSet};

use super::figures::{plus_or_minus, with_unit};
use super::lasting::lasting;
use crate::analysis::best::{Candidate, Ranking, fresh_log};
use crate::analysis::line::Line;
use crate::model::fact::Fact;
use crate::model::flaw::Flaw;
use crate::model::metric::{Combine, Metric};
use crate::model::op::Direction;
use crate::model::prose::counted;
use crate::model::row::Row;
use crate::output::block::Paragraph;
use crate::output::settings::Settings;

pub fn of(ranking: &Ranking, settings: &Settings) -> Paragraph {
    let (best, figure) = (&ranking.best, ranking.figure);
    let (lead, details) = match best.estimate().flaw {
        None => (
            format!("best {figure}: {}", summary(ranking, best, settings)),
            (warnings(ranking, settings).into_iter())
                .chain(afresh(ranking).or_else(|| repeats(ranking)))
                .chain(shorter_passes(ranking))
                .chain(steady_state(ranking))
                .chain(ties(ranking))
                .chain(cheapest(ranking, settings))
                .chain(disturbed(ranking))
                .chain(unequal_fallbacks(ranking))
                .collect(),
        ),
        Some(Flaw::UnseenCache) => (
            format!("top {figure} through that cache: {}", summary(ranking, best, settings)),
            vec![format!("for the storage behind it, {}", Flaw::UnseenCache.fix())],
        ),
        Some(flaw @ Flaw::MaybeBuffered) => (
            format!(
                "top {figure}, perhaps from the page cache: {}",
                summary(ranking, best, settings)
            ),
            vec![format!("for a figure of the drive, {}", flaw.fix())],
        ),
        Some(flaw) => (
            format!("{figure} is not ranked, since {}", flaw.cause()),
            vec![format!("for a figure of the drive, {}", flaw.fix())],
        ),
    };
    Paragraph { lead, details: details.into_iter().chain(left_out(ranking)).collect() }
}

/// What a summary must say of a sound best point, apart from its ties.
pub fn caveats(ranking: &Ranking) -> impl Iterator<Item = String> {
    (lasting_speed(ranking).into_iter())
        .chain(repeats(ranking).filter(|_| ranking.best.fresh.is_none()))
        .chain(disturbed(ranking))
        .chain(unequal_fallbacks(ranking))
        .chain(left_out(ranking))
}

fn left_out(ranking: &Ranking) -> impl Iterator<Item = String> {
    ranking.left_out.iter().map(|(flaw, count)| {
        format!("this leaves out {} in which {}", counted(*count, "point"), flaw.cause())
    })
}

/// The answer's first line, where no figure is a drive's: what they are, and how to get one.
pub fn no_drive(rows: &[Row]) -> Option<String> {
    let mut flaws = rows.iter().filter(|row| !row.is_failed()).map(Row::flaw_and_warning);
    let (flaw, warning) = flaws.next().flatten().filter(|_| flaws.all(|flaw| flaw.is_some()))?;
    let title = match flaw {
        Flaw::UnseenCache => "These are speeds through a cache, not a drive's",
        Flaw::MaybeBuffered => "These may not be a drive's speeds",
        Flaw::LimitCredit => "These speeds are not proven",
        _ => "These are not a drive's speeds",
    };
    Some(format!("{title}: {}", warning.message))
}

fn summary(ranking: &Ranking, point: &Candidate, settings: &Settings) -> String {
    let margin = plus_or_minus(point.estimate().margin);
    format!(
        "{}{margin} at {}",
        with_unit(ranking.figure.metric, point.estimate().value),
        settings.describe(&point.line.side(ranking.figure.direction))
    )
}

fn warnings(ranking: &Ranking, settings: &Settings) -> Vec<String> {
    let of = |point| ranking.warnings(point);
    let by_code: BTreeMap<_, _> = of(&ranking.best).map(|it| (&it.code, &it.message)).collect();
    let mut lines: Vec<_> =
        by_code.iter().map(|(code, text)| format!("it has a warning ({code}): {text}")).collect();
    // Where the turns of all points vary, it is chance which of them has no such warning.
    let is_chance = ranking.best.fresh.is_some() && by_code.keys().all(|code| **code == "unstable");
    let clean = ranking.others.iter().find(|other| of(other).next().is_none());
    if let Some(clean) = clean.filter(|_| !lines.is_empty() && !is_chance) {
        let best = if ranking.figure.metric.unit == "GiB/s" { "fastest" } else { "best" };
        lines.push(format!("{best} without a warning: {}", summary(ranking, clean, settings)));
    }
    lines
}

fn afresh(ranking: &Ranking) -> Option<String> {
    let Ranking { figure, best, others, .. } = ranking;
    let leaders = 1 + others.iter().filter(|other| other.fresh.is_some()).count();
    let listed = with_unit(figure.metric, best.fresh.and(Some(best.listed.value))?);
    Some(format!(
        "{} measured again for this figure, since the highest result in a table is partly luck; \
         the table has {listed}",
        match leaders {
            1 => "it was".into(),
            _ => format!("the {leaders} fastest points were"),
        }
    ))
}

fn cheapest(ranking: &Ranking, settings: &Settings) -> Option<String> {
    let cheapest = ranking.cheapest()?;
    Some(match std::ptr::eq(cheapest, &ranking.best) {
        true => {
            "none of the fastest points that tie with it is cheaper in CPU time and memory".into()
        }
        false => format!("cheapest that ties with it: {}", summary(ranking, cheapest, settings)),
    })
}

fn repeats(ranking: &Ranking) -> Option<String> {
    let (line, figure) = (ranking.best.line, ranking.figure);
    let how = if figure.metric.combine == Combine::Largest { "largest" } else { "median" };
    let judged = format!("the {how} of {}", counted(line.count(figure), "repeat"));
    match (line.count(figure), line.logs_in(figure.direction).filter(|row| row.is_failed()).count())
    {
        (1, 0) => None,
        (_, 0) => Some(judged),
        (_, failed) => Some(format!("{judged}; {failed} more failed")),
    }
}

fn shorter_passes(ranking: &Ranking) -> Option<String> {
    let Ranking { figure, best, others, .. } = ranking;
    (figure.ranked_by() != *figure
        && others.iter().any(|other| other.listed.value < best.listed.value))
    .then(|| "it takes the least time per byte; shorter passes move fewer bytes".to_owned())
}

fn lasting_speed(ranking: &Ranking) -> Option<String> {
    let (Ranking { figure, best, others, .. }, direction) = (ranking, ranking.figure.direction);
    let (line, folder) = (best.line.side(direction), best.line.side(direction).first().folder());
    let fresh = fresh_log(&line, *figure).and_then(|row| row.fresh.as_deref());
    let logs = [best].into_iter().chain(others).flat_map(|point| point.line.logs_in(direction));
    let run = logs.filter(|row| row.folder() == folder);
    lasting(fresh.map_or(line, Line::of_log), run, direction)
}

fn steady_state(ranking: &Ranking) -> Vec<String> {
    let (best, direction) = (&ranking.best, ranking.figure.direction);
    let line = best.line.side(direction);
    let has_fallen = line.logs().any(|row| row.figure(direction, Metric::FallAfter).is_some());
    let is_burst = |row: &Row| row.fact(Fact::Regime).as_text() == Some("burst");
    let is_burst = direction == Direction::Write && ranking.logs(best).any(is_burst);
    let burst = (is_burst && !has_fallen).then(|| {
        "it may last only until the drive's write cache is full; to see the speed after that, use \
         aiobench run with these settings, --op write, --time 5m and a --file-size larger than \
         that cache"
            .to_owned()
    });
    lasting_speed(ranking).into_iter().chain(burst).collect()
}

pub fn ties(ranking: &Ranking) -> Vec<String> {
    if ranking.others.is_empty() {
        return Vec::new();
    }
    if ranking.best.estimate().margin.is_none() {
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
    let first = codes(ranking.logs(&ranking.best).next()?);
    let mut rows =
        ranking.others.iter().chain([&ranking.best]).flat_map(|point| ranking.logs(point));
    rows.any(|row| codes(row) != first).then(|| {
        "the rows ran with different fallbacks, so they are not fully comparable".to_owned()
    })
}

/// Other I/O only lowers a speed, so a disturbed point can win, but cannot be said to have lost.
fn disturbed(ranking: &Ranking) -> Option<String> {
    let losers = ranking.others.iter().filter(|point| ranking.logs(point).any(Row::is_disturbed));
    Some(losers.count()).filter(|count| *count > 0).map(|count| {
        format!(
            "{} shared the drive with other I/O, and may be better",
            counted(count, "other point")
        )
    })
}
