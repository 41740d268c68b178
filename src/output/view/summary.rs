//! A report on one screen: the best settings, how sure they are, and a heat map.

use itertools::Itertools;

use super::figures::{plus_or_minus, with_unit};
use super::heat_map::HeatMap;
use super::{best, headlines};
use crate::analysis::best::Ranking;
use crate::analysis::figure::Figure;
use crate::analysis::line::Line;
use crate::model::fact::Fact;
use crate::model::metric::Metric;
use crate::model::op::Direction;
use crate::model::prose::{counted, first_few, sentence, two_digits};
use crate::model::row::Row;
use crate::model::speed::in_megabytes;
use crate::output::block::{Block, Paragraph};
use crate::output::settings::Settings;
use crate::output::{Document, Report, effective};

const MOST_DIRS: usize = 4;

/// `most_rows` are those of its heat map.
pub fn summary_blocks(document: &Document, most_rows: usize) -> Vec<Block<'_>> {
    let report = document.report().filter(|_| document.shows_report);
    let has_no_best = |report: &Report| report.selection.rows.iter().all(Row::is_of_inference);
    let Some(report) = report.filter(|it| document.columns.is_empty() && !has_no_best(it)) else {
        return super::blocks(document);
    };
    let (answers, map) = match report.query.sums_nodes {
        true => (headlines(report).1, None),
        false => answers_and_map(report, most_rows),
    };
    let (table, legend) = map.map(|map| (Block::Table(map.table), map.legend)).unzip();
    let last = legend.into_iter().chain(document.next_step.clone()).map(Paragraph::from);
    let blocks = [Some(Block::Text(answers)), table, Some(Block::Text(last.collect()))];
    blocks.into_iter().flatten().filter(|block| !block.is_empty()).collect()
}

fn answers_and_map(report: &Report, most_rows: usize) -> (Vec<Paragraph>, Option<HeatMap>) {
    let (settings, rankings, rows) =
        (Settings::of(report), report.rankings(), report.selection.rows);
    let failed = Some(rows.iter().filter(|row| row.is_failed()).count()).filter(|it| *it > 0);
    let failed = failed.map(|count| {
        format!("{count} of {} failed, for the causes above.", counted(rows.len(), "measurement"))
    });
    let answers = (best::no_drive(rows).map(Paragraph::from).into_iter())
        .chain(rankings.iter().map(|ranking| answer(ranking, &settings, &report.query.figures)))
        .chain(failed.map(Paragraph::from));
    (answers.collect(), HeatMap::of(report, &rankings, &settings, most_rows))
}

fn answer(ranking: &Ranking, settings: &Settings, asked: &[Figure]) -> Paragraph {
    let (figure, estimate) = (ranking.figure, ranking.best.estimate());
    if estimate.flaw.is_some() {
        return best::of(ranking, settings);
    }
    let (logs, is_alone) = (ranking.judged_logs(&ranking.best), ranking.others.is_empty());
    let name = figure.to_string().replace('_', " ");
    let megabytes = (figure.metric.unit == Metric::Speed.unit)
        .then(|| format!(" ({} MB/s)", whole_or_two_digits(in_megabytes(estimate.value))));
    let codes = logs.iter().flat_map(|row| row.warnings.iter().chain(&row.fallbacks));
    let codes = codes.map(|remark| format!(" [{}]", remark.code)).unique().join("");
    let lead = format!(
        "The {}{name} is {}{}{}{codes}",
        if is_alone { "" } else { "best " },
        with_unit(figure.metric, estimate.value),
        megabytes.unwrap_or_default(),
        plus_or_minus(estimate.margin),
    );
    let flags = settings.as_flags(&ranking.best.line.side(figure.direction));
    let less = effective::notes(&ranking.best.line).join(" and ");
    let clauses =
        ((!less.is_empty()).then(|| format!("it could only run with {less}")).into_iter())
            .chain(each_dir(ranking, Line::of(&logs)))
            .chain(other_figures(ranking, Line::of(&logs), asked))
            .chain(from_cache(Line::of(&logs), figure))
            .chain(requests(ranking).filter(|_| is_alone && figure.metric == Metric::Speed))
            .chain(best::caveats(ranking))
            .chain(ties(ranking, settings, &flags));
    let details = [format!("with {}", flags.join(" ")), clauses.map(|it| sentence(&it)).join(" ")];
    Paragraph { lead, details: details.into_iter().filter(|it| !it.is_empty()).collect() }
}

fn whole_or_two_digits(figure: f64) -> String {
    if figure >= 10.0 { format!("{figure:.0}") } else { two_digits(figure) }
}

fn each_dir(ranking: &Ranking, line: Line) -> Option<String> {
    let (way, dirs) = (ranking.figure.direction, &line.first().dirs);
    let speed = |(place, path): (usize, _)| {
        Some((line.median(way, |row| row.dirs.get(place)?.speeds[way as usize])?, path))
    };
    let mut speeds = line.first().dir_paths().enumerate().filter_map(speed).collect_vec();
    speeds.sort_by(|left, right| left.0.total_cmp(&right.0));
    let each = speeds.iter().map(|(it, path)| format!("{path} {}", with_unit(Metric::Speed, *it)));
    (dirs.len() > 1).then(|| format!("the folders gave {}", first_few(each, MOST_DIRS, ", ")))
}

fn other_figures(ranking: &Ranking, line: Line, asked: &[Figure]) -> Option<String> {
    let is_other =
        |it: &&Figure| it.direction == ranking.figure.direction && **it != ranking.figure;
    let text = |it: &Figure| {
        let name = it.metric.name.replace('_', " ");
        Some(format!("its {name} is {}", with_unit(it.metric, line.figure(*it)?)))
    };
    Some(asked.iter().filter(is_other).filter_map(text).join(", and ")).filter(|it| !it.is_empty())
}

fn from_cache(line: Line, figure: Figure) -> Option<String> {
    let percent =
        line.median(figure.direction, |row| row.fact(Fact::FromCachePercent).as_number())?;
    Some(match figure.direction {
        Direction::Read => {
            format!("each pass began cold, and {percent:.0}% came from the page cache")
        }
        Direction::Write => "the time includes a flush after each pass".into(),
    })
}

fn requests(ranking: &Ranking) -> Option<String> {
    let (line, way) = (ranking.best.line, ranking.figure.direction);
    let figure = |metric| line.median(way, |row| row.figure(way, metric));
    let (iops, p99) = (figure(Metric::Iops)?, figure(Metric::LatencyP99)? / 1000.0);
    let is_merged = line.logs_in(way).any(|row| row.is_merged());
    Some(format!(
        "it sent {} requests a second{}, and 99% of them took at most {} ms",
        whole_or_two_digits(iops),
        if is_merged { ", which the kernel merged into fewer" } else { "" },
        whole_or_two_digits(p99),
    ))
}

/// Of the cheapest tie, only the flags that differ from the best's are named.
fn ties(ranking: &Ranking, settings: &Settings, flags: &[String]) -> Vec<String> {
    let (ties, undecided) = (ranking.ties().count(), ranking.undecided());
    if ties == 0 {
        return best::ties(ranking);
    }
    let cheapest = ranking.cheapest().filter(|it| !std::ptr::eq(*it, &ranking.best)).map(|it| {
        let own = settings.as_flags(&it.line.side(ranking.figure.direction));
        format!("; the cheapest has {}", own.iter().filter(|flag| !flags.contains(flag)).join(" "))
    });
    let others = match undecided {
        0 => counted(ties, "other"),
        _ => format!("{ties} to {} others", ties + undecided),
    };
    vec![format!("it ties with {others}{}", cheapest.unwrap_or_default())]
}
