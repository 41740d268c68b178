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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_counts_only_what_it_leaves_out() {
        let lists = [0, 2, 3].map(|last| first_few(1..=last, 2, ", "));
        assert_eq!(lists, ["", "1, 2", "1, 2, and 1 more"]);
    }
}
