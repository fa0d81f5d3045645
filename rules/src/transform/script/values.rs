//! Values into and out of a script.

use indexmap::IndexMap;
use millrace_model::{Timestamp, Value, write_json_text, write_json_value};
use rhai::{Array, Dynamic, FLOAT, INT, ImmutableString, Map};
use serde_json::value::RawValue;

use super::engine::MOST_ITEMS;
use crate::transform::json::FLOAT_DIGITS;
use crate::transform::parse_json_value;

const MOST_NESTING: usize = 64;
const TOO_DEEP: &str = "a value nests more than 64 deep";
const TOO_LARGE: &str = "a value nests more than 64 deep, or has more than 500000 items";

/// A number with more digits than rhai's own types hold, or JSON too deep or large to unpack.
#[derive(Clone)]
pub struct Exact(pub Value);

pub fn to_script(value: &Value) -> Dynamic {
    let exact = || Dynamic::from(Exact(value.clone()));
    match value {
        Value::Null | Value::Unknown(_) => Dynamic::UNIT,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => (*number).into(),
        Value::UInt(number) => INT::try_from(*number).map_or_else(|_| exact(), Dynamic::from),
        Value::Decimal(number)
            if number.normalize().mantissa().abs() >= 10_i128.pow(FLOAT_DIGITS as u32) =>
        {
            exact()
        }
        Value::F32(_) | Value::F64(_) | Value::Decimal(_) => {
            value.as_f64().map_or_else(exact, Dynamic::from)
        }
        Value::Text(text) => ImmutableString::from(&**text).into(),
        Value::Time(time) => Dynamic::from(*time),
        Value::Json(text) if text.starts_with(['[', '{']) => {
            let unpacked = serde_json::from_str(text).ok().and_then(|raw| from_json(raw).ok());
            unpacked.unwrap_or_else(exact)
        }
        Value::Json(_) => exact(),
    }
}

pub fn from_json(raw: &RawValue) -> Result<Dynamic, &'static str> {
    fn unpack(raw: &RawValue, depth: usize, items_left: &mut usize) -> Option<Dynamic> {
        let mut inner = |raw| {
            *items_left = items_left.checked_sub(1)?;
            unpack(raw, depth.checked_sub(1)?, items_left)
        };
        Some(match raw.get().as_bytes()[0] {
            b'[' => {
                let items: Vec<&RawValue> = serde_json::from_str(raw.get()).ok()?;
                items.into_iter().map(inner).collect::<Option<Array>>()?.into()
            }
            b'{' => {
                let members: IndexMap<String, &RawValue> = serde_json::from_str(raw.get()).ok()?;
                let member = |(name, raw): (String, _)| Some((name.into(), inner(raw)?));
                members.into_iter().map(member).collect::<Option<Map>>()?.into()
            }
            _ => to_script(&parse_json_value(raw)),
        })
    }
    let mut items_left = MOST_ITEMS;
    unpack(raw, MOST_NESTING, &mut items_left).ok_or(TOO_LARGE)
}

pub fn from_script(given: &Dynamic) -> Result<Value, &'static str> {
    if let Some(text) = given.read_lock::<ImmutableString>() {
        return Ok(text.as_str().into());
    }
    if given.is_array() || given.is_map() {
        return to_json(given).map(|json| Value::json(&json));
    }
    let finite = |number: FLOAT| number.is_finite().then_some(Value::F64(number));
    (given.as_int().ok().map(Value::Int))
        .or_else(|| given.as_float().ok().and_then(finite))
        .or_else(|| given.as_unit().ok().map(|()| Value::Null))
        .or_else(|| given.as_bool().ok().map(Value::Bool))
        .or_else(|| given.as_char().ok().map(|letter| letter.to_string().into()))
        .or_else(|| given.read_lock::<Timestamp>().map(|time| Value::Time(*time)))
        .or_else(|| given.read_lock::<Exact>().map(|exact| exact.0.clone()))
        .ok_or("is not a finite number, or is of a type that a record cannot hold")
}

pub fn to_json(given: &Dynamic) -> Result<String, &'static str> {
    fn write(out: &mut Vec<u8>, given: &Dynamic, depth: usize) -> Result<(), &'static str> {
        let depth = depth.checked_sub(1).ok_or(TOO_DEEP)?;
        let separate = |out: &mut Vec<u8>, index| out.extend((index > 0).then_some(b','));
        if let Some(items) = given.read_lock::<Array>() {
            out.push(b'[');
            for (index, item) in items.iter().enumerate() {
                separate(out, index);
                write(out, item, depth)?;
            }
            out.push(b']');
        } else if let Some(members) = given.read_lock::<Map>() {
            out.push(b'{');
            for (index, (name, member)) in members.iter().enumerate() {
                separate(out, index);
                write_json_text(out, name);
                out.push(b':');
                write(out, member, depth)?;
            }
            out.push(b'}');
        } else {
            write_json_value(out, &from_script(given)?);
        }
        Ok(())
    }
    let mut out = Vec::new();
    write(&mut out, given, MOST_NESTING + 1)?;
    Ok(String::from_utf8(out).expect("JSON is built from text"))
}

/// Whether a script left a field as it got it. The field then keeps its exact type, and an unknown
/// value its reason.
pub fn is_unchanged(before: &Value, after: &Dynamic) -> bool {
    match before {
        Value::Text(text) => after.read_lock::<ImmutableString>().is_some_and(|it| *it == **text),
        Value::Json(_) => to_json(&to_script(before)) == to_json(after),
        _ => from_script(&to_script(before)) == from_script(after),
    }
}
