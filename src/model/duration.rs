//! Lengths of time as users type and read them.

use std::time::Duration;

use super::number::refuse_ambiguous;

const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);

/// Reads `2s`, `500ms`, `1.5m`, `1h 30m`, or a bare number of seconds.
pub fn parse(text: &str) -> Result<Duration, String> {
    refuse_ambiguous(text, |other| parse(other).is_ok())?;
    let trimmed = text.trim();
    let duration = match trimmed.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => (trimmed.parse::<jiff::SignedDuration>().ok())
            .and_then(|signed| Duration::try_from(signed).ok()),
    };
    duration
        .filter(|duration| !duration.is_zero() && *duration <= LONGEST)
        .ok_or_else(|| format!("{text:?} is not a time such as 500ms, 2s or 5m (at most a year)"))
}

/// Rounded for reading, such as `58 s` or `12 min`.
pub fn rounded(seconds: f64) -> String {
    match seconds {
        ..10.0 => format!("{seconds:.1} s"),
        ..120.0 => format!("{seconds:.0} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_spellings_are_read() {
        for (text, millis) in [("2s", 2000), ("2", 2000), ("0.5s", 500), ("1.5m", 90_000)] {
            assert_eq!(parse(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        assert_eq!(parse("500ms"), Ok(Duration::from_millis(500)));
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", "0", "0s", "-1s", "nan", "inf", "1e30", "fast"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
