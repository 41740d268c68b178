//! What `tune` prints.

use serde_json::{Value as Json, json};

use crate::analysis::figure::Figure;
use crate::analysis::line::Line;
use crate::commands::tune::search::{Advice, Finals, Gain};
use crate::deepspeed::aio_block;
use crate::model::fact::Fact;
use crate::model::metric::Metric;
use crate::model::op::Direction;
use crate::model::point::Point;
use crate::model::prose::counted;
use crate::model::row::Row;
use crate::model::size::MIB;
use crate::output::formats::json::of_line;
use crate::output::json_text::{self, of_warnings};
use crate::output::view::{plus_or_minus, with_unit};

pub fn text(advice: &Advice) -> String {
    let Some(finals) = advice.finals else { return String::new() };
    let baseline = if advice.is_users_config { "your config" } else { "DeepSpeed's defaults" };
    let mut lines = vec![format!(
        "For {}, objective {}: tried {} in {}.\n",
        counted(advice.ranks as usize, "rank"),
        advice.objective,
        counted(advice.tried, "setting"),
        counted(advice.rows.len(), "log")
    )];
    lines.extend(standing("best", &advice.pick(&finals.rows)));
    if finals.gain.is_some() {
        lines.extend(standing(baseline, &advice.pick(&finals.baseline_rows)));
    }
    lines.extend(standing("the drive's ceiling", &advice.pick(&finals.ceiling_rows)));
    lines.push(format!("\n{}", gain_over(baseline, finals.gain)));
    lines.extend(side_effect(&finals.point));
    format!("{}\n\n{:#}\n", lines.join("\n"), json!({"aio": aio_block::of(&finals.point)}))
}

pub fn json(advice: &Advice) -> String {
    let summary = |places: fn(&Finals) -> &Vec<usize>| {
        advice.finals.map(|finals| summed(&advice.pick(places(finals))))
    };
    let gain = advice.finals.and_then(|finals| finals.gain);
    json_text::text(json!({
        "rows": advice.rows.chunks(1).map(|row| of_line(&Line::of(row))).collect::<Json>(),
        "objective": advice.objective,
        "best": summary(|finals| &finals.rows),
        "baseline": summary(|finals| &finals.baseline_rows),
        "ceiling": summary(|finals| &finals.ceiling_rows),
        "gain": gain.map(|gain| json!({
            "ratio": gain.ratio,
            "low": gain.low,
            "high": gain.high,
            "is_real": gain.is_real(),
        })),
        "aio": advice.finals.map(|finals| aio_block::of(&finals.point)),
        "warnings": of_warnings(&advice.warnings),
    }))
}

fn summed(rows: &[Row]) -> Json {
    let mut summary = of_line(&Line::of(rows));
    let sum = |fact| rows.iter().map(|row| row.fact(fact).as_number()).sum::<Option<f64>>();
    for fact in [Fact::Passes, Fact::Bytes] {
        summary[fact.name] = sum(fact).map(|sum| sum as u64).into();
    }
    for fact in [Fact::Seconds, Fact::CpuSeconds] {
        summary[fact.name] = sum(fact).into();
    }
    summary
}

/// A line with the speeds, and one with the settings.
fn standing(title: &str, rows: &[Row]) -> [String; 2] {
    let (line, first) = (Line::of(rows), &rows[0]);
    let speed = |figure: Figure| {
        let margin = plus_or_minus(line.margin(figure));
        let shown = |speed| with_unit(Metric::Speed, speed);
        let fell = line.median(figure.direction, |row| {
            row.figure(figure.direction, Metric::FallAfter)
                .and(row.figure(figure.direction, Metric::SteadySpeed))
        });
        let fall = fell.map(|steady| format!(" (fell to {})", shown(steady))).unwrap_or_default();
        Some(format!("{} {}{margin}{fall}", figure.direction, shown(line.figure(figure)?)))
    };
    let speeds: Vec<_> = Figure::both(Metric::Speed).into_iter().filter_map(speed).collect();
    let codes: std::collections::BTreeSet<_> = rows
        .iter()
        .flat_map(|row| &row.warnings)
        .map(|warning| format!(" [{}]", warning.code))
        .collect();
    let regime = if rows.iter().any(|row| row.goes(Direction::Write)) {
        format!(", {}", first.fact(Fact::Regime))
    } else {
        String::new()
    };
    let settings = aio_block::TUNED_AXES.map(|axis| format!("{axis}={}", first.setting(axis)));
    [
        format!("{title}: {}{regime}{}", speeds.join(", "), String::from_iter(codes)),
        format!("  {}", settings.join(" ")),
    ]
}

fn gain_over(baseline: &str, gain: Option<Gain>) -> String {
    let Some(gain) = gain else {
        return format!("no gain over {baseline}: the block below is how DeepSpeed runs now");
    };
    let [ratio, low, high] =
        [gain.ratio, gain.low, gain.high].map(|ratio| format!("{:+.1}%", 100.0 * (ratio - 1.0)));
    let interval = format!("95% confidence interval {low} to {high}");
    match gain.is_real() {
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
