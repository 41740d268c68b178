//! The colours of a heat map, on the page and on a terminal.

use anstyle::{Ansi256Color, Style};

use crate::model::metric::Better;

/// Viridis: it gets steadily brighter, so it reads in grey and with any colour blindness.
pub const STOPS: [[u8; 3]; 5] =
    [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];

/// From the worst of some figures to the best.
pub struct Scale {
    worst: f64,
    best: f64,
}

impl Scale {
    pub fn of(figures: impl Iterator<Item = f64>, better: Better) -> Self {
        let (least, most) = figures
            .fold((f64::INFINITY, f64::NEG_INFINITY), |(least, most), figure| {
                (least.min(figure), most.max(figure))
            });
        match better {
            Better::Higher => Self { worst: least, best: most },
            Better::Lower => Self { worst: most, best: least },
        }
    }

    pub fn share(&self, figure: f64) -> f64 {
        if self.best == self.worst { 1.0 } else { (figure - self.worst) / (self.best - self.worst) }
    }
}

/// In the 256 colours that every terminal has.
pub fn on_a_terminal(share: f64) -> Style {
    const LEVELS: [f64; 6] = [0.0, 95.0, 135.0, 175.0, 215.0, 255.0];
    const BLACK_AND_WHITE: (u8, u8) = (16, 231);
    let place = share.clamp(0.0, 1.0) * (STOPS.len() - 1) as f64;
    let (below, above) = (STOPS[place.floor() as usize], STOPS[place.ceil() as usize]);
    let level = |channel: usize| {
        let wanted = f64::from(below[channel]) * (1.0 - place.fract())
            + f64::from(above[channel]) * place.fract();
        LEVELS.windows(2).filter(|pair| wanted > pair[0].midpoint(pair[1])).count() as u8
    };
    let text = if share > 0.5 { BLACK_AND_WHITE.0 } else { BLACK_AND_WHITE.1 };
    Ansi256Color(text).on(Ansi256Color(16 + 36 * level(0) + 6 * level(1) + level(2)))
}
