//! The files of a shift.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use millrace_model::{Field, FieldType, Kind, Value};
use millrace_store::{HistoryQuery, Selection, Store};

use super::config::{Content, FileName, ReportConfig};
use super::csv::{Table, write_file};
use crate::background::Signals;
use crate::shifts::ShiftSummary;
use crate::spreadsheet::Dialect;

/// One shift as one report shows it.
pub(super) struct ShiftReport<'a> {
    pub summary: &'a ShiftSummary,
    dialect: Dialect,
    from: Option<&'a [String]>,
    files: [Option<&'a FileName>; 2],
}

impl<'a> ShiftReport<'a> {
    /// Without a report it has every device and the default dialect, and no files.
    pub fn new(summary: &'a ShiftSummary, report: Option<&'a ReportConfig>) -> Self {
        match report {
            Some(ReportConfig {
                path,
                dialect,
                content: Content::Shift { readings, from },
                ..
            }) => {
                let files = [Some(path), readings.as_ref()];
                Self { summary, dialect: *dialect, from: from.as_deref(), files }
            }
            _ => Self { summary, dialect: Dialect::default(), from: None, files: [None; 2] },
        }
    }

    /// With `keep_readings`, a file of readings that is there stays: the store may have fewer now.
    pub fn write(
        &self,
        store: &Store,
        gateway: &str,
        keep_readings: bool,
        signals: &Signals,
    ) -> anyhow::Result<Vec<PathBuf>> {
        let [summary, readings] = self.files.map(|name| Some(self.path(name?, gateway)));
        let readings = readings.filter(|path| !(keep_readings && path.exists()));
        if let Some(path) = &summary {
            write_file(path, |out| self.write_summary(out))?;
        }
        if let Some(path) = &readings {
            write_file(path, |out| self.write_readings(out, store, signals))?;
        }
        Ok(summary.into_iter().chain(readings).collect())
    }

    pub fn write_summary(&self, out: &mut dyn Write) -> anyhow::Result<()> {
        let rows = || self.summary.rows().filter(|(device, ..)| self.has(device));
        let leading = [Field::new("device_id", FieldType::Text)];
        let mut columns = Columns::new(&leading, rows().map(|(_, fields, _)| fields));
        let mut table = Table::new(out, self.dialect, &self.summary.zone());
        table.header(columns.header())?;
        for (device, fields, values) in rows() {
            table.row(columns.arrange(
                &[device.into()],
                fields,
                &Vec::from_iter(values.cloned()),
            ))?;
        }
        Ok(())
    }

    fn write_readings(
        &self,
        out: &mut dyn Write,
        store: &Store,
        signals: &Signals,
    ) -> anyhow::Result<()> {
        let sources = self.from.map(|ids| ids.iter().cloned().collect());
        let query = HistoryQuery {
            selection: Selection { sources, kinds: [Kind::Reading].into() },
            from: Some(self.summary.shift.start),
            until: Some(self.summary.shift.end),
            columns: None,
        };
        store.flush()?;
        let leading = [
            ("device_id", FieldType::Text),
            ("timestamp", FieldType::Time),
            ("seq", FieldType::UInt),
        ];
        let schemas = store.schemas(&query)?;
        let leading = leading.map(|(name, ty)| Field::new(name, ty));
        let mut columns = Columns::new(&leading, schemas.iter().map(|schema| &schema.fields));
        let mut table = Table::new(out, self.dialect, &self.summary.zone());
        table.header(columns.header())?;
        for reading in store.history(query) {
            anyhow::ensure!(!signals.is_stopping(), std::io::Error::other("the agent is stopping"));
            let reading = reading?;
            let device = Value::from(&*reading.schema.source);
            let leading = [device, Value::Time(reading.stamp.wall), Value::UInt(reading.seq)];
            table.row(columns.arrange(&leading, &reading.schema.fields, &reading.values))?;
        }
        Ok(())
    }

    fn has(&self, device: &str) -> bool {
        self.from.is_none_or(|ids| ids.iter().any(|id| id == device))
    }

    fn path(&self, name: &FileName, gateway: &str) -> PathBuf {
        let ShiftSummary { shift, edition, .. } = self.summary;
        let path = name.path(gateway, &shift.name, shift.start, &self.summary.zone());
        if *edition == 1 {
            return path;
        }
        let mut name = path.file_stem().unwrap_or_default().to_owned();
        name.push(format!("_{edition}"));
        let renamed = path.with_file_name(name);
        renamed.with_added_extension(path.extension().unwrap_or_default())
    }
}

/// The columns of devices with different profiles, side by side.
struct Columns {
    /// Whether each holds times.
    names: IndexMap<Arc<str>, bool>,
    /// The fields of the last row, and which of them each column shows.
    layout: Arc<[Field]>,
    places: Vec<Option<usize>>,
}

impl Columns {
    fn new<'a>(leading: &'a [Field], layouts: impl Iterator<Item = &'a Arc<[Field]>>) -> Self {
        let fields = leading.iter().chain(layouts.flat_map(|fields| fields.iter()));
        let names = fields.map(|field| (field.name.clone(), field.ty == FieldType::Time)).collect();
        Self { names, layout: Arc::default(), places: Vec::new() }
    }

    fn header(&self) -> impl Iterator<Item = (&str, bool)> {
        self.names.iter().map(|(name, holds_times)| (&**name, *holds_times))
    }

    fn arrange<'a>(
        &'a mut self,
        leading: &'a [Value],
        fields: &Arc<[Field]>,
        values: &'a [Value],
    ) -> impl Iterator<Item = &'a Value> {
        if self.layout != *fields {
            self.places = vec![None; self.names.len()];
            let mut next = leading.len();
            for (index, field) in fields.iter().enumerate() {
                // Most follow each other, and a lookup among thousands misses the cache.
                let is_next = self.names.get_index(next).is_some_and(|it| *it.0 == field.name);
                let column = is_next.then_some(next);
                if let Some(column) = column.or_else(|| self.names.get_index_of(&field.name)) {
                    (self.places[column], next) = (Some(index), column + 1);
                }
            }
        }
        self.layout = fields.clone();
        let rest = self.places.iter().skip(leading.len());
        leading.iter().chain(rest.map(|place| place.map_or(&Value::Null, |index| &values[index])))
    }
}
