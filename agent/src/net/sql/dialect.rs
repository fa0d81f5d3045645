//! Names and values as SQL text. The quoting means the same in every mode that a server has.

use std::fmt::{NumBuffer, Write};

use jiff::tz::Offset;
use millrace_model::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// MariaDB too.
    MySql,
    Postgres,
}

impl Dialect {
    /// The name of one table or column.
    pub fn quote(self, name: &str) -> String {
        match self {
            Self::MySql => format!("`{}`", name.replace('`', "``")),
            Self::Postgres => format!("\"{}\"", name.replace('"', "\"\"")),
        }
    }

    pub fn literal(self, text: &str) -> String {
        let mut out = String::new();
        self.write_text(&mut out, text);
        out
    }

    pub fn write_text(self, out: &mut String, text: &str) {
        let _ = match self {
            _ if !text.contains(['\'', '\\', '\0']) => write!(out, "'{text}'"),
            // Whether a backslash escapes is a setting of the server.
            Self::MySql => {
                out.push_str("_utf8mb4 X'");
                let digits = text.bytes().try_for_each(|byte| write!(out, "{byte:02x}"));
                digits.and(out.write_char('\''))
            }
            // PostgreSQL has no NUL in text, and refuses its escape as a fault of the value.
            Self::Postgres => {
                let text = text.replace('\\', r"\\").replace('\'', "''").replace('\0', r"\000");
                write!(out, "E'{text}'")
            }
        };
    }

    /// Numbers keep their digits, and times are in UTC.
    pub fn write_value(self, out: &mut String, value: &Value) {
        let _ = match (value, self) {
            (Value::Null | Value::Unknown(_), _) => out.write_str("NULL"),
            (Value::Text(text) | Value::Json(text), _) => return self.write_text(out, text),
            (Value::Time(time), Self::MySql) => {
                write!(out, "'{:.3}'", Offset::UTC.to_datetime(time.to_jiff()))
            }
            (Value::Int(number), Self::MySql) => {
                out.write_str(number.format_into(&mut NumBuffer::new()))
            }
            (_, Self::MySql) => write!(out, "{value}"),
            // Quoted, it takes the type of whatever column it goes to.
            (_, Self::Postgres) => write!(out, "'{value}'"),
        };
    }
}

#[cfg(test)]
mod tests {
    use millrace_model::Timestamp;

    use super::*;

    #[test]
    fn names_and_text_cannot_end_their_quotes() {
        assert_eq!(Dialect::MySql.quote("a`b"), "`a``b`");
        assert_eq!(Dialect::Postgres.quote("a\"b"), r#""a""b""#);
        assert_eq!(Dialect::MySql.literal(r"\'"), "_utf8mb4 X'5c27'");
        assert_eq!(Dialect::Postgres.literal(r"\'"), r"E'\\'''");
    }

    #[test]
    fn mysql_gets_times_in_utc_without_a_zone() {
        let mut out = String::new();
        Dialect::MySql.write_value(&mut out, &Value::Time(Timestamp(1_798_869_600_250)));
        assert_eq!(out, "'2027-01-02T06:00:00.250'");
    }
}
