//! The functions that scripts have beside rhai's own.

use std::any::TypeId;

use jiff::tz::TimeZone;
use millrace_model::written::{TimeFormat, parse_number};
use millrace_model::{Timestamp, Value};
use rhai::{Array, Dynamic, Engine, FLOAT, INT, ImmutableString, Map};

use super::engine::{MOST_ITEMS, MOST_TEXT_BYTES};
use super::operators::Outcome;
use super::values::{Exact, from_json, from_script, to_json, to_script};
use crate::transform::steps::{Times, masked};

pub fn register(engine: &mut Engine, zone: &TimeZone) {
    register_text(engine);
    register_split(engine);
    register_numbers(engine);
    register_time(engine, zone);
    engine
        .register_fn("to_json", |given: Dynamic| Outcome::Ok(to_json(&given)?))
        .register_fn("to_json", |given: Map| Outcome::Ok(to_json(&given.into())?))
        .register_fn("parse_json", |text: &str| -> Outcome<Dynamic> {
            Ok(from_json(serde_json::from_str(text).map_err(|_| "a text is not JSON")?)?)
        });
}

fn text_of(given: &Dynamic) -> Outcome<String> {
    Ok(from_script(given)?.to_string())
}

type Edit = fn(&ImmutableString, &[&mut Dynamic]) -> Outcome<ImmutableString>;

/// rhai's own change the text and return `()`, so that `a = a.trim()` would empty a field.
fn register_edit(engine: &mut Engine, name: &str, types: &[TypeId], edit: Edit) {
    engine.register_raw_fn(name, types, move |_, arguments| {
        let (text, given) = arguments.split_first_mut().expect("the text comes first");
        let edited = edit(&*text.as_immutable_string_ref()?, given)?;
        // `rules` and `params` outlive the row.
        if !text.is_read_only() {
            **text = edited.clone().into();
        }
        Ok(edited)
    });
}

fn register_text(engine: &mut Engine) {
    let [text, letter] = [TypeId::of::<ImmutableString>(), TypeId::of::<char>()];
    register_edit(engine, "trim", &[text], |text, _| {
        Ok(if text.trim().len() < text.len() { text.trim().into() } else { text.clone() })
    });
    for [old, new] in [[text, text], [text, letter], [letter, text], [letter, letter]] {
        register_edit(engine, "replace", &[text, old, new], |text, given| {
            let [old, new] = [given[0].to_string(), given[1].to_string()];
            if text.matches(&old).count().saturating_mul(new.len()) > MOST_TEXT_BYTES {
                return Err("replace() makes a text that is too long".into());
            }
            Ok(text.replace(&old, &new).into())
        });
    }
    engine.register_fn("mask", |given: Dynamic, start: INT, end: INT| -> Outcome<Dynamic> {
        let count = |count| usize::try_from(count).unwrap_or(0);
        Ok(match given.is_unit() {
            true => given,
            false => masked(&text_of(&given)?, count(start), count(end)).into(),
        })
    });
}

/// As rhai's own, which make every piece before the size is checked.
fn register_split(engine: &mut Engine) {
    fn array<'a>(text: &str, pieces: impl Iterator<Item = &'a str>) -> Array {
        match text {
            "" => vec!["".into()],
            _ => pieces.take(MOST_ITEMS + 1).map(Into::into).collect(),
        }
    }
    engine
        .register_fn("split", |text: &str| array(text, text.split_whitespace()))
        .register_fn("split", |text: &str, at: &str| array(text, text.split(at)))
        .register_fn("split", |text: &str, at: char| array(text, text.split(at)))
        .register_fn("split_rev", |text: &str, at: &str| array(text, text.rsplit(at)))
        .register_fn("split_rev", |text: &str, at: char| array(text, text.rsplit(at)));
}

fn register_numbers(engine: &mut Engine) {
    fn number(given: &Dynamic) -> Outcome<Value> {
        let number = match given.read_lock::<ImmutableString>() {
            Some(text) => parse_number(&text, None),
            None => parse_number(&text_of(given)?, None),
        };
        number.map_err(|cause| format!("a value {cause}").into())
    }
    let whole = |given: Dynamic| match number(&given)? {
        Value::Int(whole) => Outcome::Ok(whole),
        _ => Err("a value is not a whole number of at most 18 digits".into()),
    };
    let float = |given: Dynamic| Outcome::Ok(number(&given)?.as_f64().unwrap_or(FLOAT::NAN));
    engine
        .register_type_with_name::<Exact>("number")
        .register_fn("to_string", |exact: Exact| exact.0.to_string())
        .register_fn("to_number", |given: Dynamic| number(&given).map(|it| to_script(&it)))
        .register_fn("parse_int", whole)
        .register_fn("parse_int", move |text: ImmutableString| whole(text.into()))
        .register_fn("to_int", move |text: ImmutableString| whole(text.into()))
        .register_fn("parse_float", float)
        .register_fn("parse_float", move |text: ImmutableString| float(text.into()))
        .register_fn("to_float", float);
}

fn register_time(engine: &mut Engine, zone: &TimeZone) {
    fn format_of(written: &str) -> Outcome<TimeFormat> {
        written.parse::<TimeFormat>().map_err(|problem| problem.cause.clone().into())
    }
    fn parse(given: &Dynamic, format: Option<&str>, zone: &TimeZone) -> Outcome<Timestamp> {
        let format = format.map(format_of).transpose()?;
        let time = Times::new(zone).read(&text_of(given)?, format.as_ref());
        time.map_err(|cause| format!("a value {cause}").into())
    }
    fn write(time: Timestamp, format: &str, zone: &TimeZone) -> Outcome<Dynamic> {
        Ok(match format_of(format)? {
            TimeFormat::Unix(unit) => time.0.div_euclid(unit).into(),
            TimeFormat::Pattern(pattern) => {
                let local = time.to_jiff().to_zoned_datetime(zone.clone());
                let text = jiff::fmt::strtime::format(pattern, &local);
                text.map_err(|_| "a time format is wrong")?.into()
            }
        })
    }
    let later = |time: Timestamp, seconds: INT| {
        Timestamp(time.0.saturating_add(seconds.saturating_mul(1_000)))
    };
    let [first, second, third] = [zone.clone(), zone.clone(), zone.clone()];
    engine
        .register_type_with_name::<Timestamp>("time")
        .register_fn("to_string", |time: Timestamp| time.to_string())
        .register_fn("parse_time", move |given: Dynamic| parse(&given, None, &first))
        .register_fn("parse_time", move |given: Dynamic, format: &str| {
            parse(&given, Some(format), &second)
        })
        .register_fn("format_time", move |time: Timestamp, format: &str| {
            write(time, format, &third)
        })
        .register_fn("+", later)
        .register_fn("-", move |time: Timestamp, seconds: INT| {
            later(time, seconds.saturating_neg())
        })
        .register_fn("-", |a: Timestamp, b: Timestamp| a.0.saturating_sub(b.0) as FLOAT / 1e3);
}
