//! The regular expressions of scripts. rhai cannot interrupt a search, so its size is bounded first.

use std::cell::RefCell;
use std::time::Instant;

use regex_lite::{Captures, Match, Regex, RegexBuilder};
use rhai::{Array, Dynamic, Engine, EvalAltResult, Position};

use super::engine::{MOST_ITEMS, MOST_TEXT_BYTES};
use super::operators::Outcome;
use super::watch::{LONGEST_RUN, Overrun};
use crate::transform::shapes::Recent;

const LONGEST_PATTERN: usize = 4 << 10;
const MOST_GROUPS: usize = 100;
/// A search may take a step for each part of the compiled pattern at each byte of the text. So
/// from this length on, a pattern may be half as large for a text twice as long.
const LONG_TEXT: usize = 128 << 10;
const LARGEST_COMPILED: usize = 256 << 10;

thread_local!(static PATTERNS: RefCell<Recent<(usize, Regex)>> = RefCell::default());

pub fn register(engine: &mut Engine) {
    fn found(found: Option<Match>) -> Dynamic {
        found.map_or(Dynamic::UNIT, |found| found.as_str().into())
    }
    engine.register_fn("regex_match", |text: &str, pattern: &str| {
        with_regex(text, pattern, |regex| Ok(regex.is_match(text)))
    });
    engine.register_fn("regex_find", |text: &str, pattern: &str| {
        with_regex(text, pattern, |regex| Ok(found(regex.find(text))))
    });
    engine.register_fn("regex_captures", |text: &str, pattern: &str| {
        let groups = |groups: Captures| groups.iter().map(found).collect::<Array>().into();
        with_regex(text, pattern, |regex| Ok(regex.captures(text).map_or(Dynamic::UNIT, groups)))
    });
    engine.register_fn("regex_split", |text: &str, pattern: &str| {
        with_regex(text, pattern, |regex| {
            // One too many, which the engine then reports.
            let pieces = in_time(regex.split(text)).take(MOST_ITEMS + 1);
            pieces.map(|piece| piece.map(Into::into)).collect::<Outcome<Array>>()
        })
    });
    engine.register_fn("regex_replace", |text: &str, pattern: &str, new: &str| {
        with_regex(text, pattern, |regex| replace(regex, text, new))
    });
}

/// Puts each group of a replacement in braces. Otherwise `$1_` would be the group named `1_`, and a
/// group that does not exist would give empty text.
fn with_braces(regex: &Regex, mut new: &str) -> Outcome<String> {
    let mut out = String::new();
    while let Some((before, rest)) = new.split_once('$') {
        let is_number = rest.starts_with(|it: char| it.is_ascii_digit());
        let is_of_name = |it: char| {
            it.is_ascii_digit() || (!is_number && (it.is_ascii_alphabetic() || it == '_'))
        };
        let braced = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'));
        let bare = || rest.split_at(rest.find(|it| !is_of_name(it)).unwrap_or(rest.len()));
        let (group, after) = braced.unwrap_or_else(bare);
        out.push_str(before);
        if braced.is_none() && group.is_empty() {
            out.push_str("$$");
            new = rest.trim_prefix('$');
        } else if group.parse().is_ok_and(|number: usize| number < regex.captures_len())
            || regex.capture_names().any(|name| name == Some(group))
        {
            out.extend(["${", group, "}"]);
            new = after;
        } else {
            return Err(
                "a replacement names a group that the pattern lacks; write $$ for a $".into()
            );
        }
    }
    Ok(out + new)
}

fn replace(regex: &Regex, text: &str, new: &str) -> Outcome<String> {
    let new = &with_braces(regex, new)?;
    let (mut out, mut copied, references) = (String::new(), 0, new.matches('$').count());
    for groups in in_time(regex.captures_iter(text)) {
        let groups = groups?;
        let whole = groups.get(0).expect("a match has its group 0");
        // No group is longer than the match. Most are shorter, so this estimate gets some room.
        let most_added = references.saturating_mul(whole.len());
        if out.len() > MOST_TEXT_BYTES || most_added > 4 * MOST_TEXT_BYTES {
            return Err(EvalAltResult::ErrorDataTooLarge(String::new(), Position::NONE).into());
        }
        out.push_str(&text[copied..whole.start()]);
        groups.expand(new, &mut out);
        copied = whole.end();
    }
    Ok(out + &text[copied..])
}

/// Each search for the next match may run to the end of the text.
fn in_time<T>(matches: impl Iterator<Item = T>) -> impl Iterator<Item = Outcome<T>> {
    let started = Instant::now();
    let overdue = || EvalAltResult::ErrorTerminated(Dynamic::from(Overrun::Time), Position::NONE);
    matches
        .map(move |it| if started.elapsed() > LONGEST_RUN { Err(overdue().into()) } else { Ok(it) })
}

fn with_regex<T>(text: &str, pattern: &str, work: impl FnOnce(&Regex) -> Outcome<T>) -> Outcome<T> {
    let largest = LARGEST_COMPILED / text.len().div_ceil(LONG_TEXT).next_power_of_two();
    PATTERNS.with_borrow_mut(|known| {
        let fits = |(size, regex): &(usize, Regex)| *size == largest && regex.as_str() == pattern;
        let (_, regex) =
            known.find_or(fits, || compile(pattern, largest).map(|it| (largest, it)))?;
        work(regex)
    })
}

fn compile(pattern: &str, largest: usize) -> Outcome<Regex> {
    if pattern.len() > LONGEST_PATTERN {
        return Err("a pattern is longer than 4 KiB; use several".into());
    }
    match RegexBuilder::new(pattern).size_limit(largest).build() {
        Ok(regex) if regex.captures_len() > MOST_GROUPS + 1 => {
            Err(format!("a pattern has more than {MOST_GROUPS} groups; write (?:…) for some")
                .into())
        }
        Ok(regex) => Ok(regex),
        Err(error) if error.to_string().contains("size limit") => {
            Err("a pattern is too large for a text of this length; repeat less with {…}".into())
        }
        Err(error) => Err(format!("a pattern is wrong: {error}").into()),
    }
}
