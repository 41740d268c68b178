//! Says what a target step time needs, and how long a drive lasts.

use super::forecast::Forecast;
use super::planning::{Life, Purchase};
use crate::model::duration;
use crate::model::prose::{counted, two_digits};
use crate::model::size::GIB;
use crate::output::block::Labelled;

pub fn target(forecast: &Forecast, purchase: &Purchase) -> Labelled {
    let (hardware, step) = (&forecast.hardware, duration::rounded(purchase.seconds));
    let nodes =
        counted(forecast.swapper.world_size.div_ceil(forecast.ranks.into()) as usize, "node");
    let lead = match purchase.speed {
        Some(_) if forecast.traffic.moved_bytes() == 0 => {
            "no drive, since nothing is swapped".into()
        }
        Some(speed) => format!(
            "{speed:.2} GiB/s ({:.2} GB/s) of reads and writes on each node, with {nodes}",
            speed * GIB as f64 / 1e9
        ),
        None => format!("more than {nodes}, since the computing alone takes longer"),
    };
    let own = counted(hardware.drives as usize, "drive");
    let drives = purchase.drives.map(|count| {
        let proviso = if forecast.needs.lacks_memory() {
            ", provided that the job fits into memory"
        } else {
            ""
        };
        format!("with {nodes}, each node needs {}{proviso}", counted(count as usize, "such drive"))
    });
    let spread = match purchase.nodes {
        Some(count) => {
            format!("with {own} in each node, you need {}", counted(count as usize, "node"))
        }
        None if hardware.speeds.is_some() => {
            format!("with {own} in each node, no number of nodes is fast enough")
        }
        None => "add --read-speed and --write-speed, or --from, to learn how many drives and \
                 nodes that is"
            .into(),
    };
    Labelled::new("target", format!("a step of {step} needs {lead}"))
        .with_details(drives.into_iter().chain([spread]))
}

pub fn life(forecast: &Forecast, life: &Life) -> Labelled {
    let steps = format!("{} steps", two_digits(life.steps));
    let pace = if forecast.seconds().is_some() { "of back-to-back steps" } else { "at the target" };
    let time = life.days.map(|days| format!("{} days {pace}, or ", two_digits(days)));
    let (drives, time) =
        (counted(forecast.hardware.drives as usize, "drive"), time.unwrap_or_default());
    let text = format!("with {drives} in each node, the rated endurance lasts {time}{steps}");
    Labelled::new("life", text)
}
