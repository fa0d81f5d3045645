//! Values on their way into SQLite and out of it.

use jiff::tz::TimeZone;
use millrace_model::settings::Problem;
use millrace_model::written::TimeReader;
use millrace_model::{Timestamp, Value};
use rusqlite::types::ValueRef;
use rusqlite::vtab::Context;

/// An `f64` holds any number of this many digits.
const DIGITS_OF_A_FLOAT: u32 = 15;

/// A number that SQLite's types would round goes in as text.
pub fn set_result(out: &mut Context, value: &Value) -> rusqlite::Result<()> {
    match value {
        Value::Text(text) | Value::Json(text) => out.set_result(&**text),
        Value::Bool(flag) => out.set_result(flag),
        Value::Int(number) => out.set_result(number),
        Value::UInt(number) if i64::try_from(*number).is_ok() => out.set_result(*number as i64),
        Value::Decimal(number) if number.mantissa().abs() < 10_i128.pow(DIGITS_OF_A_FLOAT) => {
            out.set_result(value.as_f64())
        }
        Value::Null | Value::Unknown(_) | Value::F32(_) | Value::F64(_) => {
            out.set_result(value.as_f64())
        }
        Value::UInt(_) | Value::Decimal(_) | Value::Time(_) => out.set_result(value.to_string()),
    }
}

pub fn to_value(cell: ValueRef) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Int(number),
        ValueRef::Real(number) => Value::from_f64(number),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            let text = String::from_utf8_lossy(bytes);
            own_time(&text).map_or_else(|| Value::from(&*text), Value::Time)
        }
    }
}

pub fn size(cell: ValueRef) -> usize {
    size_of::<Value>() + cell.as_bytes().map_or(0, <[u8]>::len)
}

/// Most rows are of the same minute as the row before, and need no calendar.
#[derive(Default)]
pub struct TimeWriter {
    minute: Option<i64>,
    text: Vec<u8>,
}

impl TimeWriter {
    pub fn write(&mut self, time: Timestamp) -> ValueRef<'_> {
        let (minute, millis) = (time.0.div_euclid(60_000), time.0.rem_euclid(60_000));
        if self.minute.replace(minute) == Some(minute) {
            let digit = |place: i64| b'0' + (millis / place % 10) as u8;
            let seconds =
                [digit(10_000), digit(1_000), b'.', digit(100), digit(10), digit(1), b'Z'];
            let start = self.text.len() - seconds.len();
            self.text[start..].copy_from_slice(&seconds);
        } else {
            self.text = time.to_string().into();
        }
        ValueRef::Text(&self.text)
    }
}

/// Whether it looks like a time as Millrace writes them. Those sort as text.
pub fn is_own_time(text: &[u8]) -> bool {
    matches!(text, [_, _, _, _, b'-', _, _, _, _, _, b'T', rest @ .., b'Z'] if rest.len() == 12)
}

fn own_time(text: &str) -> Option<Timestamp> {
    is_own_time(text.as_bytes()).then(|| text.parse::<jiff::Timestamp>().ok())?.map(Into::into)
}

/// A time in any spelling. One without an offset is in `zone`.
pub fn read_time(text: &str, zone: &TimeZone) -> Result<Timestamp, Problem> {
    TimeReader::new(zone.clone(), None).read(text)
}

/// `None` for a null.
pub fn to_time(cell: ValueRef, zone: &TimeZone) -> Result<Option<Timestamp>, Problem> {
    match cell {
        ValueRef::Null => Ok(None),
        ValueRef::Text(text) => read_time(&String::from_utf8_lossy(text), zone).map(Some),
        _ => read_time(&to_value(cell).to_string(), zone).map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_written_the_same_whatever_came_before() {
        let (mut chance, mut writer) = (fastrand::Rng::with_seed(1), TimeWriter::default());
        for start in [-100_000, 1_798_869_600_250] {
            for _ in 0..1_000 {
                let time = Timestamp(start + chance.i64(0..200_000));
                assert_eq!(writer.write(time), ValueRef::from(&*time.to_string()));
            }
        }
    }
}
