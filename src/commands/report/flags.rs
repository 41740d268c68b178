//! The flags that choose, order and arrange a report's rows.

use clap::ValueEnum;
use clap::builder::{RangedU64ValueParser, TypedValueParser};
use itertools::Itertools;

use crate::analysis::catalog::metric_choices;
use crate::analysis::figure::Figure;
use crate::analysis::query::QueryRequest;
use crate::commands::failure::Failure;
use crate::model::completed::Completed;
use crate::model::metric::{METRICS, Metric};
use crate::output::Format;

/// Those that one name stands for: a metric in one direction, or in both.
type Figures = Vec<Figure>;

#[derive(clap::Args)]
#[command(next_help_heading = "Choosing and ordering rows")]
pub struct QueryArgs {
    #[arg(long, value_delimiter = ',', value_parser = metric_parser(), hide_possible_values = true)]
    #[arg(help = metric_help())]
    metric: Vec<Figures>,
    /// Keep only the rows that meet it, such as 'block_size>=1M'; may be repeated
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<String>,
    /// Order the rows; a metric puts its best first
    #[arg(long, value_name = "COLUMN[:asc|:desc]")]
    #[arg(value_delimiter = ',', allow_hyphen_values = true)]
    sort: Vec<String>,
    /// Keep the first N rows; without --sort, the N best
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    top: Option<usize>,
    /// Show grids, such as block_size,queue_depth
    #[arg(long, value_name = "DOWN,ACROSS")]
    pivot: Option<String>,
    /// Give a point's nodes as total, median and slowest, or one by one [default: tables summarise
    /// a job of several]
    #[arg(long, value_name = "HOW")]
    nodes: Option<Grouping>,
    /// Give a point's repeats as count, median and spread, or one by one [default: tables
    /// summarise, CSV and JSON list]
    #[arg(long, value_name = "HOW")]
    repeats: Option<Grouping>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Grouping {
    #[value(alias = "summarize")]
    Summarise,
    List,
}

impl QueryArgs {
    pub fn request(self, format: Format) -> Result<QueryRequest, Failure> {
        let request = QueryRequest {
            figures: self.metric.into_iter().flatten().unique().collect(),
            conditions: self.conditions,
            sort: self.sort,
            top: self.top,
            pivot: self.pivot.as_deref().map(two_names).transpose()?,
            summarises: self.repeats.map(|how| how == Grouping::Summarise),
            sums_nodes: self.nodes.map(|how| how == Grouping::Summarise),
        };
        check(&request, format).map(|()| request)
    }
}

fn metric_help() -> String {
    format!(
        "The figures to show; the first decides what is best, and one that has no direction puts \
         reads and writes into one row: {} [default: each log's speed]",
        metric_choices()
    )
}

fn metric_parser() -> impl TypedValueParser<Value = Figures> {
    let both_ways = METRICS.into_iter().map(|metric| metric.name.to_owned());
    let words = both_ways.chain(Figure::all().map(|figure| figure.to_string())).collect();
    Completed { parser: figures, words }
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

fn check(request: &QueryRequest, format: Format) -> Result<(), Failure> {
    if request.pivot.is_some() && !request.sort.is_empty() && request.top.is_none() {
        let cause = "--sort cannot order a grid, which follows the values of its two columns";
        return Err(Failure::refused(cause, "leave out --sort or --pivot"));
    }
    let unsupported = [
        (request.pivot.is_some() && !format.has_grids(), "--pivot"),
        (request.sums_nodes == Some(true) && format.needs_logs(), "--nodes summarise"),
    ];
    if let Some((_, flag)) = unsupported.iter().find(|(is_so, _)| *is_so) {
        let cause = format!("--format {} has no place for {flag}", format.name());
        return Err(Failure::refused(cause, format!("leave out {flag}")));
    }
    let is_speed = |figure: &Figure| figure.metric == Metric::Speed;
    if request.sums_nodes == Some(true)
        && (request.pivot.is_some()
            || request.top.is_some()
            || !request.sort.is_empty()
            || !request.figures.iter().all(is_speed))
    {
        return Err(Failure::refused(
            "a table that sums up the nodes has only speeds, and cannot be reordered",
            "add --nodes list, or leave out --pivot, --sort, --top and other metrics",
        ));
    }
    let beyond_one_figure = [
        (request.figures.len() > 1, "more than one metric or direction"),
        (request.summarises == Some(true), "--repeats summarise"),
    ];
    match beyond_one_figure.iter().find(|(is_asked, _)| *is_asked && format == Format::Deepspeed) {
        Some((_, what)) => Err(Failure::refused(
            format!("--format deepspeed prints one figure per file, so it cannot show {what}"),
            "use another format, such as table or csv",
        )),
        None => Ok(()),
    }
}
