//! JSON to values, with every digit kept.

use std::borrow::Cow;

use indexmap::IndexMap;
use millrace_model::{Decimal, FieldType, Record, Schema, Stamp, Value};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::shapes::holds;
use super::{Failure, MOST_FIELDS, Shapes};

/// A number of up to this many digits comes back from an `f64` as it was written.
pub(super) const FLOAT_DIGITS: usize = 15;

#[derive(Deserialize, PartialEq, Eq, Hash)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

/// A record with the source and kind of `like`, whose fields keep the types they have there if they
/// can. The error never quotes the text.
pub fn parse_json_object(
    text: &str,
    like: &Schema,
    stamp: Stamp,
    shapes: &mut Shapes,
) -> Result<Record, String> {
    let members: IndexMap<Name, &RawValue> =
        serde_json::from_str(text).map_err(|error| match error.is_data() {
            true => "it is not a JSON object".to_owned(),
            false => format!("it is not valid JSON, from character {}", error.column()),
        })?;
    if members.len() > MOST_FIELDS {
        return Err(format!("it has more than {MOST_FIELDS} fields"));
    }
    let (mut values, mut types) =
        (Vec::with_capacity(members.len()), Vec::with_capacity(members.len()));
    // Fields mostly keep their order, also where one was added or removed.
    let mut next = 0;
    for (Name(name), raw) in &members {
        let is_next = like.fields.get(next).is_some_and(|field| *field.name == **name);
        let before = if is_next { Some(next) } else { like.index_of(name) };
        next = before.map_or(next, |index| index + 1);
        let ty = before.map_or(FieldType::Any, |index| like.fields[index].ty);
        let value = match parse_json_value(raw) {
            Value::Text(text) if ty == FieldType::Time => text
                .parse::<jiff::Timestamp>()
                .map_or(Value::Text(text), |it| Value::Time(it.into())),
            value => value,
        };
        types.push(if holds(ty, &value) { ty } else { FieldType::Any });
        values.push(value);
    }
    let fields = members.keys().map(|Name(name)| &**name).zip(types.iter().copied());
    let schema = shapes.schema(like, fields);
    let schema = schema.map_err(|(Failure::Row(why) | Failure::Stalled(why))| why)?;
    Ok(Record::new(schema, stamp, values))
}

pub fn parse_json_value(raw: &RawValue) -> Value {
    let text = raw.get();
    // A line break can only stand between tokens.
    let as_written = || Value::json(&text.replace(['\n', '\r'], ""));
    match text.as_bytes()[0] {
        b'n' => Value::Null,
        b't' | b'f' => Value::Bool(text == "true"),
        b'"' if !text.contains('\\') => text[1..text.len() - 1].into(),
        b'"' => serde_json::from_str::<String>(text).map_or_else(|_| as_written(), Value::from),
        b'[' | b'{' => as_written(),
        _ => number(text).unwrap_or_else(as_written),
    }
}

fn number(text: &str) -> Option<Value> {
    if let Ok(whole) = text.parse().map(Value::Int).or_else(|_| text.parse().map(Value::UInt)) {
        return Some(whole);
    }
    let nearest = text.parse::<f64>().ok().filter(|number| number.is_finite()).map(Value::F64)?;
    if text.len() <= FLOAT_DIGITS || text.contains(['e', 'E']) || nearest.to_string() == text {
        return Some(nearest);
    }
    Decimal::from_str_exact(text).ok().map(Value::Decimal)
}
