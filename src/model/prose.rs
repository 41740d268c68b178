//! Counts and lists as they stand in a sentence.

use std::fmt::Display;

use itertools::Itertools;

/// Such as `1 log` or `3 logs`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Such as `a, b, and 7 more`.
pub fn first_few(
    items: impl IntoIterator<Item = impl Display>,
    most: usize,
    separator: &str,
) -> String {
    let mut items = items.into_iter().fuse();
    let first = items.by_ref().take(most).join(separator);
    match items.count() {
        0 => first,
        more => format!("{first}{separator}and {more} more"),
    }
}

/// A clause with a capital and a full stop.
pub fn sentence(clause: &str) -> String {
    let (first, rest) = clause.split_at(clause.chars().next().map_or(0, char::len_utf8));
    format!("{}{rest}.", first.to_uppercase())
}

/// An estimate is good for two digits at best.
pub fn two_digits(figure: f64) -> String {
    let rounded: f64 = format!("{figure:.1e}").parse().unwrap_or(figure);
    let decimals = (1.0 - rounded.log10().floor()).clamp(0.0, 9.0) as usize;
    format!("{rounded:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_counts_only_what_it_leaves_out() {
        let lists = [0, 2, 3].map(|last| first_few(1..=last, 2, ", "));
        assert_eq!(lists, ["", "1, 2", "1, 2, and 1 more"]);
    }

    #[test]
    fn an_estimate_has_two_digits() {
        let spelled = [138.267, 94.189, 9.97, 2.04, 0.0456].map(two_digits);
        assert_eq!(spelled, ["140", "94", "10", "2.0", "0.046"]);
    }
}
