//! The flags that choose, order and arrange a report's rows.

use clap::builder::{PossibleValue, RangedU64ValueParser};
use clap::{Arg, ArgAction, ArgMatches};

use crate::analysis::catalog::metric_choices;
use crate::analysis::figure::Figure;
use crate::analysis::query::QueryRequest;
use crate::cli::output::Format;
use crate::commands::arg::{Completed, flag};
use crate::commands::failure::Failure;
use crate::model::metric::METRICS;
use crate::model::metric::Metric;

pub fn args() -> Vec<Arg> {
    let list = |name, value| flag(name, value).action(ArgAction::Append).value_delimiter(',');
    let repeats = [PossibleValue::new("summarise").alias("summarize"), PossibleValue::new("list")];
    let both_ways = METRICS.into_iter().map(|metric| metric.name.to_owned());
    let words = both_ways.chain(Figure::all().map(|figure| figure.to_string())).collect();
    let metrics = Completed { parser: figures, words };
    vec![
        list("metric", "METRIC").value_parser(metrics).hide_possible_values(true).help(format!(
            "The figures to show; the first decides what is best: {} [default: each log's speed]",
            metric_choices()
        )),
        (flag("where", "CONDITION").action(ArgAction::Append))
            .help("Keep only the rows that meet it, such as 'block_size>=1M'; may be repeated"),
        (list("sort", "COLUMN[:asc|:desc]").allow_hyphen_values(true))
            .help("Order the rows; a metric puts its best first"),
        (flag("top", "N").value_parser(RangedU64ValueParser::<usize>::new().range(1..)))
            .help("Keep the first N rows; without --sort, the N best"),
        flag("pivot", "DOWN,ACROSS").help("Show grids, such as block_size,queue_depth"),
        flag("nodes", "HOW").value_parser(repeats.clone()).help(
            "Give a point's nodes as total, median and slowest, or one by one [default: tables \
             summarise a job of several]",
        ),
        flag("repeats", "HOW").value_parser(repeats).help(
            "Give a point's repeats as count, median and spread, or one by one [default: tables \
             summarise, CSV and JSON list]",
        ),
    ]
}

pub fn from_matches(matches: &ArgMatches, format: Format) -> Result<QueryRequest, Failure> {
    let texts = |name| matches.get_many::<String>(name).into_iter().flatten().cloned().collect();
    let mut figures = Vec::new();
    for figure in matches.get_many::<Vec<Figure>>("metric").into_iter().flatten().flatten() {
        if !figures.contains(figure) {
            figures.push(*figure);
        }
    }
    let question = QueryRequest {
        figures,
        conditions: texts("where"),
        sort: texts("sort"),
        top: matches.get_one("top").copied(),
        pivot: matches.get_one::<String>("pivot").map(|names| two_names(names)).transpose()?,
        summarises: matches.get_one::<String>("repeats").map(|how| how != "list"),
        sums_nodes: matches.get_one::<String>("nodes").map(|how| how != "list"),
    };
    check(&question, format).map(|()| question)
}

fn figures(name: &str) -> Result<Vec<Figure>, String> {
    let figures = Some(Figure::named(name)).filter(|figures| !figures.is_empty());
    figures.ok_or_else(|| format!("use one of {}", metric_choices()))
}

fn two_names(names: &str) -> Result<[String; 2], Failure> {
    let each: Vec<_> = names.split(',').map(str::to_owned).collect();
    each.try_into().map_err(|_| {
        let cause = format!("--pivot {names:?} does not name two columns");
        Failure::refused(cause, "name two, as in --pivot block_size,queue_depth")
    })
}

fn check(question: &QueryRequest, format: Format) -> Result<(), Failure> {
    if question.pivot.is_some() && !question.sort.is_empty() && question.top.is_none() {
        let cause = "--sort cannot order a grid, which follows the values of its two columns";
        return Err(Failure::refused(cause, "leave out --sort or --pivot"));
    }
    let unplaced = [
        (question.pivot.is_some() && !format.has_grids(), "--pivot"),
        (question.sums_nodes == Some(true) && format.needs_logs(), "--nodes summarise"),
    ];
    if let Some((_, flag)) = unplaced.iter().find(|(is_so, _)| *is_so) {
        let cause = format!("--format {} has no place for {flag}", format.name());
        return Err(Failure::refused(cause, format!("leave out {flag}")));
    }
    let is_speed = |figure: &Figure| figure.metric == Metric::Speed;
    if question.sums_nodes == Some(true)
        && (question.pivot.is_some()
            || question.top.is_some()
            || !question.sort.is_empty()
            || !question.figures.iter().all(is_speed))
    {
        return Err(Failure::refused(
            "--nodes summarise has only speeds, in the order of the settings",
            "leave out --pivot, --sort, --top and other metrics",
        ));
    }
    let beyond_one_figure = [
        (question.figures.len() > 1, "more than one metric or direction"),
        (question.summarises == Some(true), "--repeats summarise"),
    ];
    match beyond_one_figure.iter().find(|(is_asked, _)| *is_asked && format == Format::Deepspeed) {
        Some((_, what)) => Err(Failure::refused(
            format!("--format deepspeed has one figure per file, so it cannot show {what}"),
            "use another format, such as table or csv",
        )),
        None => Ok(()),
    }
}
