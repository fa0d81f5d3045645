//! A cell, from the text that the server prints for it. Text loses no digit on the way.

use std::fmt::Write;

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use millrace_model::{Decimal, Reason, Value};
use millrace_rules::transform::parse_json_value;

use crate::net::sql::Dialect;

#[derive(Clone, PartialEq)]
pub(super) struct Column {
    pub name: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Bool,
    Integer,
    Float,
    Decimal,
    Date,
    /// A time without a zone.
    Local,
    /// A time that the session shows in UTC.
    Instant,
    Json,
    /// MySQL sorts these by their place in the list, and compares them as text.
    Enum,
    Bits,
    Bytes,
    Text,
}

impl Kind {
    pub fn of_mysql(type_name: &str, is_text: bool) -> Self {
        match type_name.trim_end_matches(" UNSIGNED") {
            "BOOLEAN" | "TINYINT" | "SMALLINT" | "MEDIUMINT" | "INT" | "BIGINT" | "YEAR" => {
                Self::Integer
            }
            "FLOAT" | "DOUBLE" => Self::Float,
            "DECIMAL" => Self::Decimal,
            "DATE" => Self::Date,
            "DATETIME" => Self::Local,
            "TIMESTAMP" => Self::Instant,
            "JSON" => Self::Json,
            "ENUM" | "SET" => Self::Enum,
            "BIT" => Self::Bits,
            name if is_text || name == "TIME" => Self::Text,
            _ => Self::Bytes,
        }
    }

    pub fn of_postgres(type_name: &str) -> Self {
        match type_name {
            "BOOL" => Self::Bool,
            "INT2" | "INT4" | "INT8" | "OID" => Self::Integer,
            "FLOAT4" | "FLOAT8" => Self::Float,
            "NUMERIC" => Self::Decimal,
            "DATE" => Self::Date,
            "TIMESTAMP" => Self::Local,
            "TIMESTAMPTZ" => Self::Instant,
            "JSON" | "JSONB" => Self::Json,
            _ => Self::Text,
        }
    }

    /// What has no value of its kind, such as the time `infinity`, stays text.
    pub fn value(self, cell: &[u8], zone: &TimeZone) -> Value {
        let text = String::from_utf8_lossy(cell);
        let json = || serde_json::from_str(&text).ok().map(parse_json_value);
        let value = match self {
            Self::Date | Self::Local | Self::Instant if text.starts_with("0000-00-00") => {
                Some(Value::Null)
            }
            Self::Bool => Some(Value::Bool(text == "t")),
            Self::Integer => {
                text.parse().map(Value::Int).or_else(|_| text.parse().map(Value::UInt)).ok()
            }
            Self::Float => text.parse().ok().map(Value::from_f64),
            Self::Decimal => Some(match Decimal::from_str_exact(&text) {
                Ok(number) => Value::Decimal(number),
                Err(_) if text.ends_with(char::is_numeric) => Value::json(&text),
                Err(_) => Value::Unknown(Reason::NotFinite),
            }),
            Self::Local | Self::Instant => {
                let zone = if self == Self::Local { zone } else { &TimeZone::UTC };
                let time = civil(&text).and_then(|time| zone.to_timestamp(time).ok());
                time.map(|time| Value::Time(time.into()))
            }
            Self::Json => json(),
            Self::Bits => {
                Some(Value::UInt(cell.iter().fold(0, |bits, byte| (bits << 8) | u64::from(*byte))))
            }
            Self::Bytes => Some(format!("\\x{}", hex(cell)).into()),
            Self::Date | Self::Enum | Self::Text => None,
        };
        value.unwrap_or_else(|| text.as_ref().into())
    }

    /// The cell as SQL that compares as the column sorts; `None` for a kind that has no such form.
    pub fn literal(self, cell: &[u8], dialect: Dialect) -> Option<String> {
        let text = String::from_utf8_lossy(cell);
        let is_number = text.bytes().all(|byte| byte.is_ascii_digit() || b"-.".contains(&byte));
        match self {
            Self::Float | Self::Json | Self::Enum | Self::Bits => None,
            // MySQL would compare a quoted number as a float.
            Self::Integer | Self::Decimal if is_number => Some(text.into_owned()),
            Self::Bytes => Some(format!("X'{}'", hex(cell))),
            _ => Some(dialect.literal(&text)),
        }
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Date | Self::Local | Self::Instant)
    }

    /// A number that rises with the cell: an id, or the microseconds of a time as it is printed.
    pub fn mark(self, cell: &[u8]) -> Option<i128> {
        let text = str::from_utf8(cell).ok()?;
        match self.is_time() {
            true => Some(Offset::UTC.to_timestamp(civil(text)?).ok()?.as_microsecond().into()),
            false => text.parse().ok(),
        }
    }
}

fn civil(text: &str) -> Option<DateTime> {
    text.trim_end_matches("+00").parse().ok()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut digits, byte| {
        let _ = write!(digits, "{byte:02x}");
        digits
    })
}
