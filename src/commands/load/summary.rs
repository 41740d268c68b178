//! The document of `load`.

use itertools::Itertools;
use serde_json::json;

use super::loader::Loader;
use super::selection::Selection;
use crate::model::fact::Fact;
use crate::model::metric::Metric;
use crate::model::op::Direction::Read;
use crate::model::prose::counted;
use crate::model::row::Row;
use crate::model::size::Size;
use crate::output::block::{Priority, Table, TableColumn};
use crate::output::view::{NO_VALUE, most_decimals, plus_or_minus};
use crate::output::{Document, Format};
use crate::weights::checkpoint::{Checkpoint, FileFormat};

/// What a single load is taken to be uncertain by.
const UNKNOWN_MARGIN_PERCENT: f64 = 10.0;
const BESIDES: &str = "A server also needs time to start, which does not depend on the disk.";

struct Load<'a> {
    loader: Loader,
    row: &'a Row,
    seconds: Option<f64>,
    margin: Option<f64>,
}

impl<'a> Load<'a> {
    fn of(row: &'a Row) -> Option<Self> {
        let loader = row.fact(Fact::Loader).as_text()?.parse().ok()?;
        let seconds = row.fact(Fact::Seconds).as_number();
        Some(Self { loader, row, seconds, margin: row.figure(Read, Metric::Margin) })
    }

    fn time(&self) -> f64 {
        self.seconds.unwrap_or(f64::INFINITY)
    }

    fn is_beyond_noise_of(&self, faster: &Self) -> bool {
        let [own, other] = [self, faster].map(|it| it.margin.unwrap_or(UNKNOWN_MARGIN_PERCENT));
        self.time() > faster.time() * (1.0 + own.hypot(other) / 100.0)
    }
}

pub fn document(
    model: &Checkpoint,
    (ranks, selection): (u32, &Selection),
    rows: Vec<Row>,
    format: Format,
) -> Document {
    let (loads, default) = (rows.iter().filter_map(Load::of), selection.default);
    let loads = loads.sorted_by(|a, b| a.time().total_cmp(&b.time())).collect_vec();
    let real = loads.iter().filter(|it| it.loader != Loader::Ceiling && it.row.is_an_answer());
    let (fastest, usual) = (real.clone().next(), real.clone().find(|it| it.loader == default));
    // A flag is not worth a gain that may be chance.
    let advised = usual.filter(|it| !fastest.is_some_and(|best| it.is_beyond_noise_of(best)));
    let advised = advised.or(fastest).filter(|_| loads.len() == selection.loaders.len());
    let program = if model.format == FileFormat::Gguf { "llama.cpp b9222" } else { "vLLM 0.36.0" };
    let flags = advised.and_then(|it| it.loader.flags(ranks)).map(|own| match ranks {
        1 => own.to_owned(),
        _ => format!("--tensor-parallel-size {ranks} {own}"),
    });
    let headline = advised.map(|best| {
        let (size, time) = (Size(model.bytes()).rounded(), seconds(best.time()));
        let start = format!("{size} load in {time} s with {}", best.loader);
        match usual.filter(|_| real.clone().count() > 1) {
            Some(usual) if usual.loader == best.loader => {
                format!("{start}, the default; no loader is clearly faster.")
            }
            Some(usual) => {
                format!("{start}, {:.1} times as fast as the default.", usual.time() / best.time())
            }
            None => format!("{start}."),
        }
    });
    let section = json!({
        "bytes": model.bytes(),
        "files": model.shards.len(),
        "ranks": ranks,
        "program": program,
        "default_loader": default.word(),
        "advised_loader": advised.map(|it| it.loader.word()),
        "flags": flags,
    });
    let mut document = Document::default().text(headline).table(table(&loads, ranks));
    if let Some(flags) = flags {
        document = document.text([format!("The flags for {program}:")]).code(flags).text([BESIDES]);
    }
    (document.section("load", &section).section("warnings", &model.warnings).warn(&model.warnings))
        .with_figure(rows.iter().any(Row::is_an_answer))
        .attach_rows(rows, format)
}

fn table(loads: &[Load], ranks: u32) -> Table<'static> {
    let column = |heading, priority, cell: &dyn Fn(&Load) -> Option<String>| {
        let cells = loads.iter().map(|load| cell(load).unwrap_or(NO_VALUE.into()));
        TableColumn::of_cells(&[heading], priority, cells)
    };
    let decimals = most_decimals(Metric::Speed, loads.iter().filter_map(|it| it.row.speed(Read)));
    let remark = |load: &Load| match (load.row.is_failed(), load.row.flaw_and_warning()) {
        (true, _) => "failed".into(),
        (_, Some((_, warning))) => format!("does not count [{}]", warning.code),
        _ => load.loader.method().into(),
    };
    let mut columns = vec![
        column("loader", Priority::Key, &|it| Some(it.loader.to_string())).of_text(),
        column("seconds", Priority::Normal, &|it| it.seconds.map(seconds)),
        column("", Priority::Attached, &|it| Some(plus_or_minus(it.margin).trim().into())),
        column("GiB/s", Priority::Normal, &|it| {
            Some(format!("{:.decimals$}", it.row.speed(Read)?))
        }),
        column("how it reads", Priority::Normal, &|it| Some(remark(it))).of_text(),
    ];
    columns.retain(|_| !loads.is_empty());
    let count =
        loads.iter().filter_map(|it| it.row.fact(Fact::Passes).as_number()).reduce(f64::min);
    let title = count.map(|count| {
        let mean = if count > 1.0 {
            format!("The mean of {count} cold loads")
        } else {
            "One cold load".into()
        };
        format!("{mean} by {}", counted(ranks as usize, "rank"))
    });
    Table { title, columns, length: loads.len() }
}

/// To three digits.
fn seconds(seconds: f64) -> String {
    let decimals = (2.0 - seconds.log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{seconds:.decimals$}")
}
