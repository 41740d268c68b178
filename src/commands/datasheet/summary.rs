//! The document of an acceptance test.

use itertools::Itertools;

use super::item::total_depth;
use super::verdict::{Drive, Line, Verdict};
use crate::model::axis::Axis;
use crate::model::duration;
use crate::model::fact::Fact;
use crate::model::prose::{counted, sentence};
use crate::model::value::Value;
use crate::output::block::{Paragraph, Priority, Table, TableColumn};
use crate::output::view::NO_VALUE;
use crate::output::{Document, Format, Records};

const METHOD: &str = "All I/O is direct, through the file system. A latency is the mean time per \
                      request at depth 1, and its percentage is promised over measured.";

/// `least` is the share that passes, if anything is promised.
pub fn document(drives: &[Drive], least: Option<f64>, format: Format) -> Document {
    let shown = if format == Format::Summary { drives.len().min(1) } else { drives.len() };
    let mut document = Document::default().text(least.and_then(|it| headline(drives, it)));
    for drive in &drives[..shown] {
        document = document.table(table(drive, least.is_some())).text(doubts(drive));
    }
    let rest = match drives.len() - shown {
        _ if format != Format::Summary => METHOD.to_owned(),
        _ if least.is_none() => {
            "Add --promised to judge these, and see --format table for all drives.".into()
        }
        0 => "Add -o FILE.html for a page to hand to the vendor.".into(),
        more => format!("--format table and -o FILE.html have {}.", counted(more, "more drive")),
    };
    let records = records(drives);
    let objects = records.objects().collect_vec();
    document.text([rest]).section("datasheet", &objects).records(records)
}

fn headline(drives: &[Drive], least: f64) -> Option<String> {
    let count = |verdict| drives.iter().map(|it| it.count(verdict)).sum::<usize>();
    let [passed, failed, unproven] = [Verdict::Pass, Verdict::Fail, Verdict::Unproven].map(count);
    let all = counted(passed + failed + unproven, "promised figure");
    let all = if drives.len() > 1 { format!("{all} of {} drives", drives.len()) } else { all };
    let least = format!("at least {}% of the promise", (1e4 * least).round() / 100.0);
    (!drives.is_empty()).then(|| match (failed, unproven) {
        (0, 0) => format!("Pass: the {all} reached {least}."),
        (0, _) => format!("Unproven: {unproven} of the {all} could not be judged."),
        (_, 0) => format!("Fail: {failed} of the {all} did not reach {least}."),
        _ => format!(
            "Fail: {failed} of the {all} did not reach {least}, and {unproven} could not be judged."
        ),
    })
}

fn table(drive: &Drive, has_promises: bool) -> Table<'static> {
    let column = |name, cell: &dyn Fn(&Line) -> Option<String>| {
        let cells = drive.lines.iter().map(|line| cell(line).unwrap_or(NO_VALUE.into()));
        let priority = if name == "load" { Priority::Key } else { Priority::Normal };
        TableColumn::of_cells(&[name], priority, cells)
    };
    let percent = |line: &Line| Some(format!("{:.0}%", (100.0 * line.share()?).floor()));
    let columns = [
        (column("load", &|line| Some(line.item.title())).of_text(), true),
        (column("promised", &|line| Some(line.item.spelled(line.promised?))), has_promises),
        (column("measured", &|line| Some(line.item.spelled(line.measured?))), true),
        (column("percent", &percent), has_promises),
        (column("verdict", &|line| Some(line.verdict?.word().into())).of_text(), has_promises),
        (column("method", &method).of_text(), true),
    ];
    let [model, firmware] =
        [&drive.model, &drive.firmware].map(|it| it.as_deref().unwrap_or("unknown"));
    Table {
        title: Some(format!("{}: model {model}, firmware {firmware}", drive.place)),
        columns: columns.into_iter().filter(|it| it.1).map(|it| it.0).collect(),
        length: drive.lines.len(),
    }
}

/// As data sheets write it: the block size, the depth of all threads together, and the time.
fn method(line: &Line) -> Option<String> {
    let row = line.row.as_ref()?;
    let block = row.as_run(Axis::BlockSize);
    let time = row.fact(Fact::Seconds).as_number().map(|it| format!(" {}", duration::rounded(it)));
    Some(format!("{block} QD{}{}", total_depth(row)?, time.unwrap_or_default()))
}

fn doubts(drive: &Drive) -> Option<Paragraph> {
    let each =
        drive.lines.iter().filter_map(|line| Some((line.doubt.as_ref()?, line.item.title())));
    let grouped = each.into_group_map().into_iter().sorted();
    let text = |(doubt, loads): (_, Vec<_>)| sentence(&format!("{}: {doubt}", loads.join(", ")));
    let details = grouped.map(text).collect_vec();
    (!details.is_empty()).then(|| Paragraph { lead: "These figures are no proof:".into(), details })
}

fn records(drives: &[Drive]) -> Records<'static> {
    let column = |name: &str, value: &dyn Fn(&Drive, &Line) -> Value| {
        let values = drives.iter().flat_map(|it| it.lines.iter().map(|line| value(it, line)));
        (name.to_owned(), values.collect())
    };
    let columns = [
        column("drive", &|drive, _| drive.place.clone().into()),
        column("drive_model", &|drive, _| drive.model.clone().into()),
        column("drive_firmware", &|drive, _| drive.firmware.clone().into()),
        column("load", &|_, line| line.item.key().into()),
        column("unit", &|_, line| line.item.unit().into()),
        column("promised", &|_, line| line.promised.into()),
        column("measured", &|_, line| line.measured.into()),
        column("percent", &|_, line| line.share().map(|share| 100.0 * share).into()),
        column("verdict", &|_, line| line.verdict.map(Verdict::word).into()),
        column("doubt", &|_, line| line.doubt.clone().into()),
    ];
    let brief = ["drive", "load", "unit", "promised", "measured", "percent", "verdict"];
    Records::new(Vec::new(), columns, &brief)
}
