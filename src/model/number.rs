//! Numbers that mean one thing in English and another in German, such as `7.000`.

/// Refuses `text` if its number has one `.` or `,` that may as well separate thousands.
/// `is_possible` gets the text as it reads with thousands, and may rule that reading out.
pub fn refuse_ambiguous(text: &str, is_possible: impl Fn(&str) -> bool) -> Result<(), String> {
    let text = text.trim();
    let Some((whole, rest)) = text.split_once(['.', ',']) else { return Ok(()) };
    let unit = rest.trim_start_matches(|sign: char| sign.is_ascii_digit());
    let digits = &rest[..rest.len() - unit.len()];
    let leads_a_group = whole.parse::<u32>().is_ok_and(|number| (1..1000).contains(&number));
    let is_exponent = unit.starts_with(['e', 'E']);
    let thousands = format!("{whole}{rest}");
    if !leads_a_group || digits.len() != 3 || is_exponent || !is_possible(&thousands) {
        return Ok(());
    }
    // A fourth digit makes it a fraction beyond doubt.
    let fraction = match digits.trim_end_matches('0') {
        "" => String::new(),
        all if all.len() == 3 => format!(".{all}0"),
        fewer => format!(".{fewer}"),
    };
    Err(format!("{text:?} can be read two ways; write {thousands} or {whole}{fraction}{unit}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_three_digits_after_one_to_three_are_in_doubt() {
        let check = |text| refuse_ambiguous(text, |_| true);
        assert!(check("7.000MB/s").unwrap_err().ends_with("write 7000MB/s or 7MB/s"));
        assert!(check("1,500ms").unwrap_err().ends_with("write 1500ms or 1.5ms"));
        for text in ["7000", "0.125", "1.25G", "1.2500G", "1073.741MB/s", "1.250e9", "a.123"] {
            assert_eq!(check(text), Ok(()), "{text}");
        }
        assert_eq!(refuse_ambiguous("6.500GB/s", |_| false), Ok(()));
    }

    proptest! {
        #![proptest_config(crate::model::seeded_cases(256))]
        #[test]
        fn both_spellings_that_it_offers_pass_and_keep_their_values(number in 1000..1_000_000u32) {
            let text = format!("{}.{:03}", number / 1000, number % 1000);
            let refusal = refuse_ambiguous(&text, |_| true).unwrap_err();
            let (_, both) = refusal.split_once("write ").unwrap();
            let (large, small) = both.split_once(" or ").unwrap();
            prop_assert_eq!((large.parse(), small.parse::<f64>()), (Ok(number), text.parse()));
            prop_assert!([large, small].iter().all(|it| refuse_ambiguous(it, |_| true).is_ok()));
        }
    }
}
