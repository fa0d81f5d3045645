//! One typed value, or the reason why there is none.

use std::fmt;

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use crate::{FieldType, Timestamp};

/// Up to 15 bytes are held in place, so most cells allocate nothing. Copies share a longer text.
pub type Text = ecow::EcoString;

/// A cell of a record. Numbers keep the type they came with, so that none is rounded on its way.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    /// Empty on purpose, such as an SQL NULL in a row.
    #[default]
    Null,
    /// Should have had a value. Leaves as null, with the reason under `quality`.
    Unknown(Reason),
    Bool(bool),
    Int(i64),
    UInt(u64),
    /// Always finite; see [`Value::from_f32`].
    F32(f32),
    /// Always finite; see [`Value::from_f64`].
    F64(f64),
    Decimal(Decimal),
    Text(Text),
    Time(Timestamp),
    /// Valid JSON on one line, for what has no other type: an array or object in a row.
    Json(Text),
}

impl Value {
    pub fn from_f32(number: f32) -> Self {
        if number.is_finite() { Self::F32(number) } else { Self::Unknown(Reason::NotFinite) }
    }

    pub fn from_f64(number: f64) -> Self {
        if number.is_finite() { Self::F64(number) } else { Self::Unknown(Reason::NotFinite) }
    }

    pub fn json(text: &str) -> Self {
        Self::Json(copy(text))
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null | Self::Unknown(_))
    }

    /// What is shown in place of a secret: only whether there is a value.
    pub fn starred(&self) -> Self {
        if self.is_null() { self.clone() } else { "***".into() }
    }

    /// `None` for null.
    pub fn field_type(&self) -> Option<FieldType> {
        Some(match self {
            Self::Null | Self::Unknown(_) => return None,
            Self::Bool(_) => FieldType::Bool,
            Self::Int(_) => FieldType::Int,
            Self::UInt(_) => FieldType::UInt,
            Self::F32(_) => FieldType::F32,
            Self::F64(_) => FieldType::F64,
            Self::Decimal(number) => FieldType::Decimal(number.scale() as u8),
            Self::Text(_) => FieldType::Text,
            Self::Time(_) => FieldType::Time,
            Self::Json(_) => FieldType::Json,
        })
    }

    /// The `f64` nearest to the number as it is printed: an `f32` that prints 2.1 gives 2.1.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::UInt(number) => Some(*number as f64),
            Self::F32(number) => zmij::Buffer::new().format(*number).parse().ok(),
            Self::F64(number) => Some(*number),
            Self::Decimal(number) => decimal_to_f64(*number),
            _ => None,
        }
    }

    pub fn to_json(&self) -> String {
        let mut json = Vec::new();
        crate::write_json_value(&mut json, self);
        String::from_utf8(json).expect("JSON is built from text")
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

/// One division of two exactly held numbers rounds correctly.
fn decimal_to_f64(number: Decimal) -> Option<f64> {
    match (i64::try_from(number.mantissa()), 10_u64.checked_pow(number.scale())) {
        (Ok(digits), Some(divisor)) if digits.unsigned_abs() < 1 << f64::MANTISSA_DIGITS => {
            Some(digits as f64 / divisor as f64)
        }
        _ => number.to_f64(),
    }
}

/// `Text::from` copies byte by byte.
#[inline]
fn copy(text: &str) -> Text {
    let mut copy = Text::with_capacity(text.len());
    copy.push_str(text);
    copy
}

impl From<&str> for Value {
    #[inline]
    fn from(text: &str) -> Self {
        Self::Text(copy(text))
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

/// The value as a person reads it, with the digits it has in JSON. Null displays as nothing.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null | Self::Unknown(_) => Ok(()),
            Self::Bool(flag) => flag.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::UInt(number) => number.fmt(f),
            Self::F32(number) => f.write_str(zmij::Buffer::new().format(*number)),
            Self::F64(number) => f.write_str(zmij::Buffer::new().format(*number)),
            Self::Decimal(number) => number.normalize().fmt(f),
            Self::Text(text) | Self::Json(text) => f.write_str(text),
            Self::Time(time) => time.fmt(f),
        }
    }
}

macro_rules! reasons {
    ($($(#[$doc:meta])* $variant:ident = $code:literal, $name:literal;)*) => {
        /// Why a value is unknown. The codes are part of the store's format: never renumber them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Reason { $($(#[$doc])* $variant = $code,)* }

        impl Reason {
            /// The word that users see under `quality`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn from_code(code: u8) -> Option<Self> {
                match code { $($code => Some(Self::$variant),)* _ => None }
            }
        }
    };
}

reasons! {
    /// Modbus exception 1.
    IllegalFunction = 1, "illegal_function";
    /// Modbus exception 2.
    IllegalAddress = 2, "illegal_address";
    /// Modbus exception 3.
    IllegalValue = 3, "illegal_value";
    /// Modbus exception 4, or one that has no reason of its own.
    DeviceFailure = 4, "device_failure";
    /// Modbus exception 5 or 6.
    DeviceBusy = 5, "device_busy";
    /// Modbus exception 10 or 11: a converter could not reach the device.
    Unreachable = 6, "unreachable";
    /// The request for this value got no reply in time.
    Timeout = 7, "timeout";
    /// The reply was damaged, or did not match the request.
    BadReply = 8, "bad_reply";
    /// The device sent one of the tag's `invalid` values.
    Invalid = 9, "invalid";
    /// NaN or infinity.
    NotFinite = 10, "not_finite";
    /// The bytes are not what the type says, such as a BCD digit above 9.
    BadEncoding = 11, "bad_encoding";
    /// The result is too large to hold exactly.
    OutOfRange = 12, "out_of_range";
    /// Computed from a value that is itself unknown.
    InputUnknown = 13, "input_unknown";
    /// The formula failed, as when it divides by zero.
    FormulaFailed = 14, "formula_failed";
    /// Not read in this poll.
    NotPolled = 15, "not_polled";
    /// There was nothing to compute it from.
    NoData = 16, "no_data";
    /// The cycle counter moved during every try to read it with the other tags.
    Torn = 17, "torn";
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_widen_to_what_they_print_as() {
        assert_eq!(Value::F32(2.1).as_f64(), Some(2.1));
        assert_eq!(Value::Decimal(Decimal::new(23773, 2)).as_f64(), Some(237.73));
        assert_eq!(Value::Decimal(Decimal::new(-303, 1)).as_f64(), Some(-30.3));
    }

    #[test]
    fn a_value_takes_24_bytes() {
        assert_eq!(size_of::<Value>(), 24);
    }

    #[test]
    fn nan_and_infinity_are_unknown() {
        assert_eq!(Value::from_f32(f32::NAN), Value::Unknown(Reason::NotFinite));
        assert_eq!(Value::from_f64(f64::INFINITY), Value::Unknown(Reason::NotFinite));
    }
}
