//! One column's value for one record.

use std::borrow::Cow;

use millrace_model::{ClockState, FieldType, Record, Value};

use super::shape::Shape;
use super::table::Column;
use crate::net::sql::Dialect;

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// A place in the record's values.
    Field(usize),
    /// Whatever [`Record::get`] knows by this name.
    Envelope(String),
    RecordId,
    Quality,
    Clock,
}

impl Source {
    pub fn value<'a>(&self, record: &'a Record) -> Cow<'a, Value> {
        Cow::Owned(match self {
            Self::Field(place) => return Cow::Borrowed(&record.values[*place]),
            Self::Envelope(name) => return record.get(name).unwrap_or_default(),
            Self::RecordId => record.id.to_string().into(),
            Self::Quality if record.values.iter().any(|it| matches!(it, Value::Unknown(_))) => {
                let mut json = Vec::new();
                record.write_quality_json(&mut json);
                Value::json(&String::from_utf8_lossy(&json))
            }
            Self::Clock if record.stamp.clock == ClockState::Unset => "unset".into(),
            Self::Quality | Self::Clock => Value::Null,
        })
    }

    /// The narrowest column for this value and its like.
    pub fn shape(&self, record: &Record) -> Option<Shape> {
        match self {
            Self::Field(place) => {
                Shape::of(record.schema.fields[*place].ty, &record.values[*place])
            }
            Self::Envelope(name) if name == "seq" => Some(Shape::Int),
            Self::Envelope(_) => Shape::of(FieldType::Any, &self.value(record)),
            Self::Quality => Some(Shape::Json),
            Self::RecordId | Self::Clock => Some(Shape::Text),
        }
    }
}

/// Writes `value` for `column`, or says why that would change it. A float is rounded to the
/// places that a user's own column has, since it was never exact.
pub fn write(
    out: &mut String,
    value: &Value,
    column: &Column,
    ours: bool,
    dialect: Dialect,
) -> Result<(), String> {
    let changed = match (column.shape, value) {
        (Shape::Exact { .. }, Value::F32(_) | Value::F64(_)) => false,
        // Such as `007`, which would read 7.
        (shape, Value::Text(text)) if ours && shape.is_number() => {
            !text.parse::<i64>().is_ok_and(|number| number.to_string() == **text)
        }
        (shape, _) => !shape.keeps(value),
    };
    if changed {
        return Err(format!("the column `{}` cannot hold its value unchanged", column.name));
    }
    match (column.shape, value) {
        (shape, Value::Bool(flag)) if shape.is_number() => out.push(if *flag { '1' } else { '0' }),
        (Shape::Int | Shape::UInt, Value::F32(_) | Value::F64(_)) => {
            out.push_str(value.to_string().trim_end_matches(".0"));
        }
        (Shape::Time, Value::Text(text)) => match text.parse::<jiff::Timestamp>() {
            Ok(time) => dialect.write_value(out, &Value::Time(time.into())),
            Err(_) => dialect.write_text(out, text),
        },
        (_, Value::Null | Value::Unknown(_) | Value::Json(_)) | (Shape::Text, Value::Text(_)) => {
            dialect.write_value(out, value);
        }
        (Shape::Json, _) if ours => dialect.write_text(out, &value.to_json()),
        (Shape::Text, _) => dialect.write_text(out, &value.to_string()),
        _ => dialect.write_value(out, value),
    }
    Ok(())
}
