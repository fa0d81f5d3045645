//! Numbers with any decimal mark, marks between thousands, and an accountant's signs.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Unreadable;
use crate::{Decimal, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum DecimalMark {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

/// An `Int` or `UInt` if it has no fraction, else a `Decimal`, or an `F64` beyond that one's range.
/// With no mark given a point is the decimal mark, and a comma that could be one is refused.
pub fn parse_number(text: &str, mark: Option<DecimalMark>) -> Result<Value, Unreadable> {
    const NO_NUMBER: Unreadable = "is not a number";
    let text = text.trim();
    if let Ok(whole) = text.parse() {
        return Ok(Value::Int(whole));
    }
    let text = &*in_plain_signs(text);
    let in_number = |it: char| it.is_ascii_digit() || "+-".contains(it);
    if mark.is_none()
        && let Some((before, after)) = text.split_once(',')
        && after.chars().all(|it| it.is_ascii_digit())
        && before.chars().all(|it| in_number(it) || it == '.' || GROUP_MARKS.contains(&it))
    {
        return Err("has a comma that may be a decimal mark; set `decimal_mark`");
    }
    let plain = without_groups(text, mark.unwrap_or(DecimalMark::Point), &GROUP_MARKS);
    let plain = plain.ok_or(NO_NUMBER)?;
    let nearest = plain.parse::<f64>().ok().filter(|it| it.is_finite()).ok_or(NO_NUMBER)?;
    if plain.contains(['e', 'E']) {
        return Ok(Decimal::from_scientific(&plain).map_or(Value::F64(nearest), Value::Decimal));
    }
    let whole = plain.parse().map(Value::Int).or_else(|_| plain.parse().map(Value::UInt));
    let exact = whole.or_else(|_| Decimal::from_str_exact(&plain).map(Value::Decimal));
    exact.map_err(|_| "has more than 28 digits; keep it as text")
}

/// With ASCII for full-width characters, and a leading `-` for an accountant's `(5)` and `5-`.
fn in_plain_signs(text: &str) -> Cow<'_, str> {
    const FULL_WIDTH_OFFSET: u32 = '０' as u32 - '0' as u32;
    if text.is_ascii() && !text.ends_with([')', '-']) {
        return text.into();
    }
    let narrow = |letter| match letter {
        '−' => '-',
        '！'..='～' => char::from_u32(letter as u32 - FULL_WIDTH_OFFSET).unwrap_or(letter),
        _ => letter,
    };
    let text: String = text.chars().map(narrow).collect();
    let bracketed = text.strip_circumfix('(', ')');
    bracketed.or(text.strip_suffix('-')).map(|digits| format!("-{digits}")).unwrap_or(text).into()
}

const GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// The number with a decimal point and no marks between thousands, if those stand where they must.
/// They are the other decimal mark, and `group_marks`.
pub fn without_groups<'a>(
    text: &'a str,
    mark: DecimalMark,
    group_marks: &[char],
) -> Option<Cow<'a, str>> {
    let (mark, other) = if mark == DecimalMark::Comma { (',', '.') } else { ('.', ',') };
    let is_group_mark = |it: char| it == other || group_marks.contains(&it);
    if mark == '.' && !text.contains(is_group_mark) {
        return Some(text.into());
    }
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    let mut groups = whole.trim_start_matches(['+', '-']).split(is_group_mark);
    // In `0.125` and `1234.567` the point is a decimal mark, whatever was stated.
    let first = groups.next()?;
    let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
    let is_group = |group: &str| group.len() == 3 && group.bytes().all(|it| it.is_ascii_digit());
    let point = if fraction.is_empty() { "" } else { "." };
    let plain = || format!("{}{point}{fraction}", whole.replace(is_group_mark, "")).into();
    groups.all(|group| leads && is_group(group)).then(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(text: &str, mark: Option<DecimalMark>) -> Option<String> {
        parse_number(text, mark).ok().map(|number| number.to_string())
    }

    #[test]
    fn numbers_are_exact_however_they_are_grouped() {
        for text in [
            "-1234.5",
            " -1,234.50",
            "−1 234.5",
            "-1'234.5",
            "-1.2345E3",
            "(1234.5)",
            "１２３４．５-",
        ] {
            assert_eq!(number(text, None).as_deref(), Some("-1234.5"), "{text}");
        }
        assert_eq!(number("1.234,5", Some(DecimalMark::Comma)).as_deref(), Some("1234.5"));
        assert_eq!(number("1,234", Some(DecimalMark::Point)).as_deref(), Some("1234"));
        assert_eq!(parse_number("18446744073709551615", None), Ok(Value::UInt(u64::MAX)));
    }

    #[test]
    fn a_number_that_could_be_two_is_refused() {
        for text in
            ["1,234", "1,5", "1.234,5", "12 34", "1_000", "NaN", "inf", "", "5 kg", "(-5)", "-"]
        {
            assert_eq!(number(text, None), None, "{text}");
        }
        assert_eq!(number("1.5", Some(DecimalMark::Comma)), None);
        assert_eq!(number("1,5", Some(DecimalMark::Point)), None);
    }

    #[test]
    fn a_fraction_with_the_other_mark_is_not_taken_for_thousands() {
        for text in ["0.125", "-0.125", ".125", "1234.567", "1.2e3"] {
            assert_eq!(number(text, Some(DecimalMark::Comma)), None, "{text}");
            assert_eq!(number(&text.replace('.', ","), Some(DecimalMark::Point)), None, "{text}");
        }
    }
}
