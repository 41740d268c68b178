//! The document of `tune`.

use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::gain::Gain;
use super::request::TuneRequest;
use super::validation::Validation;
use crate::analysis::figure::Figure;
use crate::analysis::line::Line;
use crate::deepspeed::aio_block;
use crate::model::fact::Fact;
use crate::model::metric::Metric;
use crate::model::op::Direction;
use crate::model::point::Point;
use crate::model::prose::{counted, sentence};
use crate::model::row::Row;
use crate::model::size::MIB;
use crate::output::block::Paragraph;
use crate::output::formats::json::of_line;
use crate::output::view::{lasting, plus_or_minus, with_unit};
use crate::output::{Document, Format};

const ONLY_THE_DISK: &str = "The gain is in disk time only, and is often smaller in a real job, \
                             so a training step may not get noticeably faster.";

/// The seconds that the job's bytes take at the measured speeds.
#[derive(Clone, Copy, serde::Serialize)]
struct Step {
    seconds: f64,
    baseline_seconds: f64,
}

impl Step {
    fn described(self, baseline: &str, has_changed: bool) -> String {
        let [new, old] = [self.seconds, self.baseline_seconds].map(|it| format!("{it:.3} s"));
        let before =
            if has_changed { format!(", and {old} with {baseline}") } else { String::new() };
        format!("at these speeds a step's swapping takes {new}{before}")
    }
}

fn step(request: &TuneRequest, validation: &Validation) -> Option<Step> {
    let seconds = |point: &Point, rows: &[Row]| {
        let speeds = rows.iter().map(|row| row.lasting_speed(row.op()?));
        Some(request.step.as_ref()?.seconds(point, &speeds.collect::<Option<Vec<_>>>()?))
    };
    Some(Step {
        seconds: seconds(&validation.point, &validation.rows)?,
        baseline_seconds: seconds(&request.baseline(), &validation.baseline_rows)?,
    })
}

/// `rows` are those of every trial, and `tried` counts their distinct points in the search.
pub fn document(
    request: &TuneRequest,
    tried: usize,
    rows: Vec<Row>,
    validation: Option<&Validation>,
    format: Format,
) -> Document {
    let headline = format!(
        "For {}, objective {}: tried {} in {}.",
        counted(request.ranks as usize, "rank"),
        request.objective(),
        counted(tried, "setting"),
        counted(rows.len(), "log")
    );
    let step = validation.and_then(|validation| step(request, validation));
    let baseline =
        if request.config_path.is_some() { "your config" } else { "DeepSpeed's defaults" };
    (match validation {
        Some(it) if format == Format::Summary => {
            on_one_screen(request, baseline, it, (&rows, step))
        }
        Some(it) => as_text(headline, baseline, it, (&rows, step)),
        None => Document::default(),
    })
    .with_figure(validation.is_some())
    .attach_rows(rows, format)
    .section("objective", &request.objective())
    .section("best", &validation.map(|it| summed(&it.rows)))
    .section("baseline", &validation.map(|it| summed(&it.baseline_rows)))
    .section("ceiling", &validation.map(|it| summed(&it.ceiling_rows)))
    .section("gain", &validation.and_then(|it| it.gain))
    .section("step", &step)
    .section("aio", &validation.map(|it| aio_block::of(&it.point)))
    .section("warnings", &request.warnings)
}

/// The advice, the block, and what it is worth.
fn on_one_screen(
    request: &TuneRequest,
    baseline: &str,
    validation: &Validation,
    (all, step): (&[Row], Option<Step>),
) -> Document {
    let advice = match validation.gain {
        None => format!("Change nothing: no settings beat {baseline}, which this block has."),
        Some(gain) => {
            let [ratio, low, high] = percents(gain);
            let interval = format!("95% confidence interval {low} to {high}");
            match gain.is_real {
                true => format!("Use this block. It gains {ratio} over {baseline} ({interval})."),
                false => format!(
                    "You can keep {baseline}. This block gains {ratio}, which may be noise \
                     ({interval})."
                ),
            }
        }
    };
    let has_fallen =
        |way: &Direction| all.iter().any(|it| it.figure(*way, Metric::FallAfter).is_some());
    let lasting = Direction::BOTH.into_iter().filter_map(|way| {
        let run = all.iter().filter(|row| row.goes(way));
        let text = lasting(Line::of(&validation.rows), run, way)?;
        Some(sentence(&if has_fallen(&way) { format!("in {way}s, {text}") } else { text }))
    });
    let ceiling = Some(&validation.ceiling_rows).filter(|_| validation.has_headroom());
    let step = step.map(|step| sentence(&step.described(baseline, validation.gain.is_some())));
    let worth = (lasting.chain(step))
        .chain(validation.gain.map(|_| ONLY_THE_DISK.into()))
        .chain(side_effect(&validation.point));
    let next_step = match request.update {
        Some(_) => "aiobench report shows every trial.",
        None => "--update FILE puts the block into your config; aiobench report shows the trials.",
    };
    Document::default()
        .text([advice])
        .code(format!("\"aio\": {:#}", aio_block::of(&validation.point)))
        .text(
            [speeds("With it", &validation.rows).lead]
                .into_iter()
                .chain(ceiling.map(|rows| speeds("The drive's ceiling", rows).lead))
                .chain([{ worth }.join(" "), next_step.into()])
                .filter(|text| !text.is_empty()),
        )
}

fn percents(gain: Gain) -> [String; 3] {
    [gain.ratio, gain.low, gain.high].map(|ratio| format!("{:+.1}%", 100.0 * (ratio - 1.0)))
}

fn as_text(
    headline: String,
    baseline: &str,
    validation: &Validation,
    (all, step): (&[Row], Option<Step>),
) -> Document {
    let has_headroom = validation.has_headroom();
    let results = [
        Some(("best", &validation.rows)),
        validation.gain.map(|_| (baseline, &validation.baseline_rows)),
        has_headroom.then_some(("the drive's ceiling", &validation.ceiling_rows)),
    ];
    let no_headroom = (!has_headroom).then(|| {
        "the drive can do no more: io_uring on huge pages was no faster than the best settings"
            .to_owned()
    });
    let lasting = Direction::BOTH.into_iter().filter_map(|way| {
        let run = all.iter().filter(|row| row.goes(way));
        Some(format!("{way}s: {}", lasting(Line::of(&validation.rows), run, way)?))
    });
    Document::default()
        .text([headline])
        .text(results.into_iter().flatten().map(|(title, rows)| speeds(title, rows)))
        .text(no_headroom.into_iter().chain(lasting))
        .text(
            [gain_over(baseline, validation.gain)]
                .into_iter()
                .chain(step.map(|step| step.described(baseline, validation.gain.is_some())))
                .chain(validation.gain.map(|_| ONLY_THE_DISK.into()))
                .chain(side_effect(&validation.point)),
        )
        .code(format!("{:#}", json!({"aio": aio_block::of(&validation.point)})))
}

/// One row for all these operations.
fn summed(rows: &[Row]) -> Json {
    let mut summary = of_line(&Line::of(rows));
    let sum = |fact| rows.iter().map(|row| row.fact(fact).as_number()).sum::<Option<f64>>();
    for fact in [Fact::Turns, Fact::Passes, Fact::Bytes] {
        summary[fact.name] = sum(fact).map(|sum| sum as u64).into();
    }
    for fact in [Fact::Seconds, Fact::CpuSeconds] {
        summary[fact.name] = sum(fact).into();
    }
    summary
}

/// A line with the speeds, and one with the settings.
fn speeds(title: &str, rows: &[Row]) -> Paragraph {
    let (line, first) = (Line::of(rows), &rows[0]);
    let speed = |figure: Figure| {
        let margin = plus_or_minus(line.margin(figure));
        let shown = |speed| with_unit(Metric::Speed, speed);
        let speed = line.median(figure.direction, |row| row.lasting_speed(figure.direction))?;
        let margin = if line.figure(figure) == Some(speed) { margin } else { String::new() };
        Some(format!("{} {}{margin}", figure.direction, shown(speed)))
    };
    let speeds: Vec<_> = Figure::both(Metric::Speed).into_iter().filter_map(speed).collect();
    let codes: std::collections::BTreeSet<_> = rows
        .iter()
        .flat_map(|row| &row.warnings)
        .map(|warning| format!(" [{}]", warning.code))
        .collect();
    let writes = rows.iter().find(|row| row.goes(Direction::Write));
    let regime =
        writes.map(|row| format!(" ({} writes)", row.fact(Fact::Regime))).unwrap_or_default();
    let settings = aio_block::TUNED_AXES.map(|axis| format!("{axis}={}", first.setting(axis)));
    Paragraph {
        lead: format!("{title}: {}{regime}{}", speeds.join(", "), String::from_iter(codes)),
        details: vec![settings.join(" ")],
    }
}

fn gain_over(baseline: &str, gain: Option<Gain>) -> String {
    let Some(gain) = gain else {
        return format!("no gain over {baseline}: the block below is how DeepSpeed runs now");
    };
    let [ratio, low, high] = percents(gain);
    let interval = format!("95% confidence interval {low} to {high}");
    match gain.is_real {
        true => format!("gain over {baseline}: {ratio} ({interval})"),
        false => format!("no gain over {baseline} beyond the noise ({interval})"),
    }
}

fn side_effect(point: &Point) -> Option<String> {
    let size = point.block_size;
    (size.0 > MIB).then(|| {
        format!(
            "With this block size DeepSpeed keeps tensors under {size} in memory, instead of \
             those under 1M."
        )
    })
}
