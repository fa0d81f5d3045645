//! A record as the JSON that every output sends. Written directly, with its keys escaped once for
//! each schema, because this runs for every value.

use std::fmt::NumBuffer;
use std::io::Write;

use crate::{ClockState, Kind, Record, Schema, Value};

#[derive(Debug)]
pub(crate) struct JsonKeys {
    /// The envelope from after the id up to the timestamp, then `,"name":` for each field.
    text: Box<[u8]>,
    /// Where each of those ends.
    ends: Box<[u32]>,
}

impl JsonKeys {
    pub(crate) fn new(schema: &Schema) -> Self {
        let mut text = b"\",\"gateway\":".to_vec();
        write_json_text(&mut text, &schema.gateway);
        text.extend_from_slice(b",\"device_id\":");
        write_json_text(&mut text, &schema.source);
        text.extend_from_slice(b",\"timestamp\":");
        let mut ends = vec![text.len() as u32];
        for field in schema.fields.iter() {
            text.push(b',');
            write_json_text(&mut text, &field.name);
            text.push(b':');
            ends.push(text.len() as u32);
        }
        Self { text: text.into(), ends: ends.into() }
    }

    fn envelope(&self) -> &[u8] {
        &self.text[..self.ends[0] as usize]
    }

    fn fields(&self) -> impl Iterator<Item = &[u8]> {
        self.ends.windows(2).map(|ends| &self.text[ends[0] as usize..ends[1] as usize])
    }
}

impl Record {
    /// Appends the record as one JSON object, with no line break in or after it.
    pub fn write_json(&self, out: &mut Vec<u8>) {
        let keys = self.schema.json_keys();
        if self.schema.kind == Kind::Row {
            out.push(b'{');
            write_members(out, keys.fields().zip(&self.values), write_json_value);
            return out.push(b'}');
        }
        write_formatted(out, format_args!("{{\"id\":\"{}", self.id));
        out.extend_from_slice(keys.envelope());
        write_formatted(out, format_args!("\"{}\",\"seq\":{}", self.stamp.wall, self.seq));
        for (key, value) in keys.fields().zip(&self.values) {
            out.extend_from_slice(key);
            write_json_value(out, value);
        }
        if self.values.iter().any(|value| matches!(value, Value::Unknown(_))) {
            out.extend_from_slice(b",\"quality\":");
            self.write_quality_json(out);
        }
        if self.stamp.clock == ClockState::Unset {
            out.extend_from_slice(b",\"clock\":\"unset\"");
        }
        out.push(b'}');
    }

    /// Appends the object that names each unknown value's reason.
    pub fn write_quality_json(&self, out: &mut Vec<u8>) {
        let keyed = self.schema.json_keys().fields().zip(&self.values);
        let reasons = keyed.filter_map(|(key, value)| match value {
            Value::Unknown(reason) => Some((key, reason.name())),
            _ => None,
        });
        out.push(b'{');
        write_members(out, reasons, write_json_text);
        out.push(b'}');
    }

    pub fn to_json(&self) -> String {
        let mut out = Vec::new();
        self.write_json(&mut out);
        String::from_utf8(out).expect("JSON is built from text")
    }
}

fn write_members<'a, T>(
    out: &mut Vec<u8>,
    members: impl Iterator<Item = (&'a [u8], T)>,
    write: impl Fn(&mut Vec<u8>, T),
) {
    for (index, (key, value)) in members.enumerate() {
        out.extend_from_slice(if index == 0 { &key[1..] } else { key });
        write(out, value);
    }
}

#[inline]
pub fn write_json_value(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Null | Value::Unknown(_) => out.extend_from_slice(b"null"),
        Value::Int(number) => {
            out.extend_from_slice(number.format_into(&mut NumBuffer::new()).as_bytes());
        }
        Value::UInt(number) => {
            out.extend_from_slice(number.format_into(&mut NumBuffer::new()).as_bytes());
        }
        Value::Bool(_) | Value::F32(_) | Value::F64(_) | Value::Decimal(_) | Value::Json(_) => {
            write_formatted(out, format_args!("{value}"));
        }
        Value::Text(text) => write_json_text(out, text),
        Value::Time(time) => write_formatted(out, format_args!("\"{time}\"")),
    }
}

/// Appends `text` quoted and escaped.
pub fn write_json_text(out: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(out, text).expect("writing to memory cannot fail");
}

fn write_formatted(out: &mut Vec<u8>, text: std::fmt::Arguments<'_>) {
    out.write_fmt(text).expect("writing to memory cannot fail");
}

#[cfg(test)]
mod tests {
    use crate::*;

    fn record(kind: Kind, cells: &[(&str, Value)]) -> Record {
        let fields: Vec<_> = cells.iter().map(|cell| Field::new(cell.0, FieldType::Any)).collect();
        let stamp = Stamp { wall: Timestamp(1_798_869_600_250), ..Stamp::default() };
        let values = cells.iter().map(|cell| cell.1.clone()).collect();
        let record = Record::new(Schema::new("hall-a", "INJ-001", kind, fields), stamp, values);
        Record { id: RecordId { run: 0xab, number: 7 }, seq: 4712, ..record }
    }

    #[test]
    fn a_reading_has_its_envelope_and_a_reason_for_each_null() {
        let cells = [("temp", Value::Unknown(Reason::IllegalAddress)), ("mpa", Value::Int(175))];
        assert_eq!(
            record(Kind::Reading, &cells).to_json(),
            r#"{"id":"00000000000000ab-000000000007","gateway":"hall-a","device_id":"INJ-001","timestamp":"2027-01-02T06:00:00.250Z","seq":4712,"temp":null,"mpa":175,"quality":{"temp":"illegal_address"}}"#
        );
    }

    #[test]
    fn a_row_holds_its_fields_alone_and_numbers_keep_their_digits() {
        let cells = [
            ("a", Value::UInt(9_007_199_254_740_993)),
            ("b", Value::Decimal(Decimal::new(23773, 2))),
            ("c", Value::F32(2.1)),
            ("say \"", "line\nbreak".into()),
        ];
        assert_eq!(
            record(Kind::Row, &cells).to_json(),
            r#"{"a":9007199254740993,"b":237.73,"c":2.1,"say \"":"line\nbreak"}"#
        );
    }
}
