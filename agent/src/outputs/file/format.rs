//! A record as a line of a file, and how such a line is recognised again.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use indexmap::IndexSet;
use millrace_model::{ClockState, Kind, Record, Schema, Template, Value};

use crate::outputs::Setup;
use crate::spreadsheet::{BYTE_ORDER_MARK, Dialect, RowWriter};

const LEADING_COLUMNS: [&str; 7] =
    ["id", "gateway", "device_id", "kind", "timestamp", "local_time", "seq"];
const TRAILING_COLUMNS: [&str; 2] = ["quality", "clock"];
/// Beyond this, a new file no longer inherits the columns of the one before.
const MOST_INHERITED_COLUMNS: usize = 4_000;
const LONGEST_HEADER: u64 = 4 << 20;

/// A file's columns; none for JSON lines.
pub type Header = IndexSet<Arc<str>>;

pub enum Format {
    JsonLines,
    Csv(Box<Csv>),
}

pub struct Csv {
    separator: u8,
    row: RowWriter,
    /// So that a new file starts with the columns of all that will share it.
    expected: Vec<Arc<Schema>>,
    file_for_each_source: bool,
    file_for_each_kind: bool,
}

/// For each column of a header, which of a schema's values it holds.
pub struct Columns(Vec<Option<usize>>);

impl Csv {
    pub fn new(dialect: Dialect, setup: &Setup, path: &Template) -> Self {
        Self {
            separator: dialect.separator,
            row: RowWriter::new(dialect, setup.zone.clone()),
            expected: setup.schemas.clone(),
            file_for_each_source: path.names().any(|name| matches!(name, "source" | "device_id")),
            file_for_each_kind: path.names().any(|name| name == "kind"),
        }
    }

    fn cells(&self, line: impl Read) -> io::Result<csv::ByteRecord> {
        let mut reader = csv::ReaderBuilder::new();
        reader.delimiter(self.separator).buffer_capacity(1 << 10);
        Ok(reader.from_reader(line).byte_headers()?.clone())
    }

    fn write_envelope(&mut self, column: &str, record: &Record) {
        let unknown = |value: &Value| matches!(value, Value::Unknown(_));
        match column {
            _ if record.schema.kind == Kind::Row => self.row.text(""),
            "local_time" => self.row.time(record.stamp.wall),
            "clock" if record.stamp.clock == ClockState::Unset => self.row.text("unset"),
            "quality" if record.values.iter().any(unknown) => {
                let mut json = Vec::new();
                record.write_quality_json(&mut json);
                self.row.text(&String::from_utf8_lossy(&json));
            }
            _ if LEADING_COLUMNS.contains(&column) => {
                self.write_value(&record.get(column).unwrap_or_default());
            }
            _ => self.row.text(""),
        }
    }

    fn write_value(&mut self, value: &Value) {
        match value {
            // In full, since local time has no milliseconds and is ambiguous once a year.
            Value::Time(time) => self.row.text(&time.to_string()),
            // A zero byte is how the hole that a power cut leaves is known.
            Value::Text(text) if text.contains('\0') => {
                self.row.text(&text.as_str().replace('\0', "\u{fffd}"))
            }
            // The cells of a CSV input are text, and `-5` must leave as it came.
            Value::Text(text) if is_signed_number(text) => self.row.verbatim(text),
            _ => self.row.value(value),
        }
    }
}

impl Format {
    pub fn read_header(&self, file: &File) -> io::Result<Header> {
        let Self::Csv(csv) = self else { return Ok(Header::new()) };
        let cells = csv.cells(file.take(LONGEST_HEADER))?;
        let name = |cell| RowWriter::original_text(&String::from_utf8_lossy(cell)).into();
        let header: Header = cells.iter().map(name).collect();
        // With a name twice, the columns would shift: such a file is set aside.
        Ok(if header.len() == cells.len() { header } else { Header::new() })
    }

    /// `None` if the header lacks a column.
    pub fn columns(&self, header: &Header, schema: &Schema) -> Option<Columns> {
        let mut columns = vec![None; header.len()];
        if let Self::Csv(_) = self {
            for (index, field) in schema.fields.iter().enumerate() {
                columns[header.get_index_of(&field.name)?] = Some(index);
            }
            let mut envelope = LEADING_COLUMNS.iter().chain(&TRAILING_COLUMNS);
            if schema.kind != Kind::Row && !envelope.all(|name| header.contains(*name)) {
                return None;
            }
        }
        Some(Columns(columns))
    }

    /// The header of a new file for `records`, which follows one with the `earlier` header.
    pub fn new_header(&self, earlier: &Header, records: &[&Record]) -> Header {
        let (Self::Csv(csv), Some(first)) = (self, records.first()) else { return Header::new() };
        let first = &*first.schema;
        let expected = csv.expected.iter().map(|it| &**it).filter(|other| {
            // The record itself knows better, after a reload.
            (other.source != first.source || other.kind != first.kind)
                && (other.source == first.source || !csv.file_for_each_source)
                && (other.kind == first.kind || !csv.file_for_each_kind)
        });
        let mut schemas: Vec<&Schema> =
            records.iter().map(|it| &*it.schema).chain(expected).collect();
        schemas.dedup_by(|one, other| std::ptr::eq(*one, *other));
        schemas.sort_by_key(|schema| schema.kind);
        let enveloped = schemas.iter().any(|schema| schema.kind != Kind::Row);
        let envelope = |names: &'static [&str]| {
            names.iter().filter(move |_| enveloped).map(|it| Arc::from(*it))
        };
        let fields = schemas.iter().flat_map(|it| it.fields.iter()).map(|it| it.name.clone());
        let needed: Header =
            envelope(&LEADING_COLUMNS).chain(fields).chain(envelope(&TRAILING_COLUMNS)).collect();
        if earlier.len() > MOST_INHERITED_COLUMNS || earlier.is_disjoint(&needed) {
            return needed;
        }
        earlier | &needed
    }

    pub fn write_header(&mut self, header: &Header, out: &mut Vec<u8>) {
        if let Self::Csv(csv) = self {
            out.extend_from_slice(BYTE_ORDER_MARK);
            header.iter().for_each(|name| csv.row.text(name));
            csv.row.end_row(out);
        }
    }

    pub fn write(
        &mut self,
        header: &Header,
        columns: &Columns,
        record: &Record,
        out: &mut Vec<u8>,
    ) {
        let Self::Csv(csv) = self else {
            record.write_json(out);
            return out.push(b'\n');
        };
        for (name, index) in header.iter().zip(&columns.0) {
            match index {
                Some(index) => csv.write_value(&record.values[*index]),
                None => csv.write_envelope(name, record),
            }
        }
        csv.row.end_row(out);
    }

    /// Whether text that ends in a line break is a whole line, and not cut within a quoted cell.
    pub fn is_whole(&self, line: &[u8]) -> bool {
        matches!(self, Self::JsonLines)
            || line.iter().filter(|byte| **byte == b'"').count() % 2 == 0
    }

    /// The same for the same record, whatever other columns its file has.
    pub fn fingerprint(&self, header: &Header, line: &[u8]) -> u64 {
        let Self::Csv(csv) = self else { return hash(&[line]) };
        let cells = csv.cells(line).unwrap_or_default();
        let filled = header.iter().zip(&cells).filter(|(_, cell)| !cell.is_empty());
        filled.fold(0, |sum, (name, cell)| sum.wrapping_add(hash(&[name.as_bytes(), cell])))
    }
}

fn is_signed_number(text: &str) -> bool {
    let is_digits = |rest: &str| rest.bytes().all(|it| it.is_ascii_digit() || b".,".contains(&it));
    text.strip_prefix(['-', '+']).is_some_and(is_digits)
}

/// A fingerprint is kept only until the records come again. An upgrade of the hash in between could
/// repeat some of them, and never lose one.
fn hash(parts: &[&[u8]]) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::default().hash_one(parts)
}
