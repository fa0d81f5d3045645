//! Numbers and values that are not rounded on their way, nor when they are saved.

use millrace_model::{Decimal, Reason, Text, Timestamp, Value};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Saved as text, which keeps every digit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Exact(pub Decimal);

impl Exact {
    /// The number as it is printed; `None` for anything else, and beyond 28 digits.
    pub fn of(value: &Value) -> Option<Self> {
        Some(Self(match value {
            Value::Int(number) => (*number).into(),
            Value::UInt(number) => (*number).into(),
            Value::Decimal(number) => *number,
            Value::Text(text) => text.trim().parse().ok()?,
            _ => value.as_f64()?.try_into().ok()?,
        }))
    }
}

impl Serialize for Exact {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Exact {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from)?.parse().map(Self).map_err(serde::de::Error::custom)
    }
}

/// Saves a float as its bits: reading JSON's digits back may miss it by one place.
pub(crate) mod bits {
    use super::*;

    pub fn serialize<S: Serializer>(number: &f64, to: S) -> Result<S::Ok, S::Error> {
        number.to_bits().serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
        u64::deserialize(from).map(f64::from_bits)
    }
}

/// A value that comes back from JSON with its type and all its digits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Tagged", into = "Tagged")]
pub struct SavedValue(pub Value);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Tagged {
    Null,
    Unknown(u8),
    Bool(bool),
    Int(i64),
    UInt(u64),
    F32(u32),
    F64(u64),
    Decimal(Exact),
    Text(Text),
    Time(Timestamp),
    Json(Text),
}

impl From<SavedValue> for Tagged {
    fn from(SavedValue(value): SavedValue) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Unknown(reason) => Self::Unknown(reason as u8),
            Value::Bool(flag) => Self::Bool(flag),
            Value::Int(number) => Self::Int(number),
            Value::UInt(number) => Self::UInt(number),
            Value::F32(number) => Self::F32(number.to_bits()),
            Value::F64(number) => Self::F64(number.to_bits()),
            Value::Decimal(number) => Self::Decimal(Exact(number)),
            Value::Text(text) => Self::Text(text),
            Value::Time(time) => Self::Time(time),
            Value::Json(text) => Self::Json(text),
        }
    }
}

impl From<Tagged> for SavedValue {
    fn from(tagged: Tagged) -> Self {
        Self(match tagged {
            Tagged::Null => Value::Null,
            Tagged::Unknown(code) => Reason::from_code(code).map_or(Value::Null, Value::Unknown),
            Tagged::Bool(flag) => Value::Bool(flag),
            Tagged::Int(number) => Value::Int(number),
            Tagged::UInt(number) => Value::UInt(number),
            Tagged::F32(bits) => Value::F32(f32::from_bits(bits)),
            Tagged::F64(bits) => Value::F64(f64::from_bits(bits)),
            Tagged::Decimal(Exact(number)) => Value::Decimal(number),
            Tagged::Text(text) => Value::Text(text),
            Tagged::Time(time) => Value::Time(time),
            Tagged::Json(text) => Value::Json(text),
        })
    }
}
