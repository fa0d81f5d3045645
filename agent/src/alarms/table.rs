//! A user's CSV of one device's readings, for `alarm test`.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use millrace_model::settings::{Origin, Problem};
use millrace_model::table_file::{Row, TableFile, TableOptions};
use millrace_model::written::TimeReader;
use millrace_model::{Stamp, Timestamp, Value};
use millrace_profiles::Tag;

use super::cells::CellReader;
use crate::devices::DeviceConfig;

const TIMESTAMP_NAMES: [&str; 7] =
    ["timestamp", "time_stamp", "datetime", "date_time", "ts", "时间戳", "日期时间"];
/// These hold the date too, unless that has a column of its own.
const TIME_NAMES: [&str; 2] = ["time", "时间"];
const DATE_NAMES: [&str; 2] = ["date", "日期"];
const OFFSET_NAMES: [&str; 2] = ["utc_offset", "offset"];
const DEVICE_NAMES: [&str; 2] = ["device_id", "device"];

pub struct ReadingsFile {
    table: TableFile<File>,
    header: Row,
    device: Arc<DeviceConfig>,
    /// For each tag, its column if the file has one.
    columns: Vec<Option<usize>>,
    /// The columns that, joined, give a row's time. With none, rows are one poll apart.
    time_columns: Vec<usize>,
    device_column: Option<usize>,
    times: TimeReader,
    cells: CellReader,
    previous: Option<Stamp>,
}

impl ReadingsFile {
    pub fn open(
        path: &Path,
        options: TableOptions,
        times: TimeReader,
        device: &Arc<DeviceConfig>,
    ) -> Result<Self, Problem> {
        let file = File::open(path).map_err(|error| {
            Origin::new(path, 0).problem(format!("cannot read it: {error}"), "check the path")
        })?;
        let fields = device.machine.rules.fields();
        let keys = indexmap::IndexSet::<_>::from_iter(fields.iter().map(|it| key(&it.name)));
        let is_time = |key: &str| TIMESTAMP_NAMES.contains(&key) || TIME_NAMES.contains(&key);
        let is_column = |cell: &str| keys.contains(&key(cell)) || is_time(&key(cell));
        let table = TableFile::open(file, path, options, is_column)?;

        let mut header = Header::new(&table.header);
        let columns = fields.iter().map(|field| header.take_tag(&field.name));
        let columns: Vec<_> = columns.collect::<Result<_, _>>()?;
        if columns.iter().all(Option::is_none) {
            let cause = format!("no column is named after a tag of {}", *device.id);
            let names = Vec::from_iter(fields.iter().take(10).map(|it| &*it.name)).join(", ");
            return Err(table.header.origin.problem(cause, format!("head the columns {names}")));
        }
        Ok(Self {
            time_columns: header.time_columns(),
            device_column: header.find(&DEVICE_NAMES),
            header: table.header.clone(),
            table,
            device: device.clone(),
            columns,
            times,
            cells: CellReader::default(),
            previous: None,
        })
    }

    pub fn has_times(&self) -> bool {
        !self.time_columns.is_empty()
    }

    pub fn has_column_for(&self, tag: usize) -> bool {
        self.columns[tag].is_some()
    }

    /// The device's next row: its line, its time, and a value for each tag.
    pub fn next(&mut self) -> Result<Option<(usize, Stamp, Vec<Value>)>, Problem> {
        let (width, poll) = (self.header.width(), self.device.poll.period());
        while let Some(row) = self.table.next_row()? {
            let is_ours = |column| row.cell(column).eq_ignore_ascii_case(&self.device.id);
            if !self.device_column.is_none_or(is_ours) || row.cells().eq(self.header.cells()) {
                continue;
            }
            if row.width() > width {
                return Err(row.origin.problem(
                    format!("the row has {} cells, but the header has {width}", row.width()),
                    "put a cell that holds the separator in quotes",
                ));
            }
            let stamp = if self.time_columns.is_empty() {
                self.previous.map_or_else(Stamp::default, |previous| previous + poll)
            } else {
                let parts = Vec::from_iter(self.time_columns.iter().map(|it| row.cell(*it)));
                let wall = self.times.read(&parts.join(" "));
                let stamp = wall.and_then(|wall| stamp_after(self.previous, wall));
                stamp.map_err(|problem| problem.at(&row.origin))?
            };
            self.previous = Some(stamp);
            let machine = &self.device.machine;
            let values = self.columns.iter().enumerate().map(|(tag, column)| {
                let cell = column.map(|column| row.cell(column)).unwrap_or_default();
                let value = self.cells.read(cell, &machine.fields[tag]);
                let value = value.and_then(|it| as_state(it, &machine.layout.tags[tag]));
                value.map_err(|problem| problem.at(&row.origin))
            });
            return Ok(Some((row.origin.line, stamp, values.collect::<Result<_, _>>()?)));
        }
        Ok(None)
    }
}

/// A named state may be given by its code, or in another letter case.
fn as_state(value: Value, tag: &Tag) -> Result<Value, Problem> {
    let wire = tag.wire().filter(|wire| wire.state_names().next().is_some());
    let Some((wire, text)) = wire.zip(value.as_text()) else { return Ok(value) };
    let names = || wire.state_names().map(|name| &**name);
    let exact = names().find(|name| *name == text);
    let named = exact.or_else(|| names().find(|name| name.eq_ignore_ascii_case(text)));
    let coded = || text.parse().ok().map(|code| wire.value_of(code));
    let unknown = || Problem::unknown(&format!("state of `{}`:", tag.field.name), text, names());
    named.map(Value::from).or_else(coded).ok_or_else(unknown)
}

fn stamp_after(previous: Option<Stamp>, wall: Timestamp) -> Result<Stamp, Problem> {
    let Some(previous) = previous else {
        return Ok(Stamp { wall, ..Stamp::default() });
    };
    if wall < previous.wall {
        let cause = format!("the time goes back, from {} to {wall}", previous.wall);
        return Err(Problem::new(cause, "sort the rows by time, oldest first"));
    }
    Ok(previous + wall.since(previous.wall))
}

/// `Mold Temp (°C)` heads the tag `mold_temp`.
fn key(heading: &str) -> String {
    let name = heading.split(['(', '[', '（']).next().unwrap_or_default().to_lowercase();
    let words = name.split(|letter: char| !letter.is_alphanumeric()).filter(|it| !it.is_empty());
    Vec::from_iter(words).join("_")
}

/// The columns that no tag has taken.
struct Header<'a> {
    row: &'a Row,
    /// By their [`key`].
    free: HashMap<String, Vec<usize>>,
}

impl<'a> Header<'a> {
    fn new(row: &'a Row) -> Self {
        let mut free = HashMap::<_, Vec<_>>::new();
        for (column, heading) in row.cells().enumerate() {
            free.entry(key(heading)).or_default().push(column);
        }
        Self { row, free }
    }

    fn take_tag(&mut self, name: &str) -> Result<Option<usize>, Problem> {
        let Some(free) = self.free.get_mut(&key(name)) else { return Ok(None) };
        let mut columns = free.clone();
        // Tags such as `T1` and `t1` are told apart by their exact spelling.
        if columns.len() > 1 && columns.iter().any(|it| self.row.cell(*it) == name) {
            columns.retain(|it| self.row.cell(*it) == name);
        }
        if columns.len() > 1 {
            let cause = format!("several columns are headed `{name}`");
            return Err(self.row.origin.problem(cause, "remove or rename all but one"));
        }
        free.retain(|column| !columns.contains(column));
        Ok(columns.pop())
    }

    fn time_columns(&self) -> Vec<usize> {
        let mut columns = match self.find(&TIMESTAMP_NAMES) {
            Some(whole) => vec![whole],
            None => [DATE_NAMES, TIME_NAMES].iter().filter_map(|names| self.find(names)).collect(),
        };
        columns.extend(self.find(&OFFSET_NAMES).filter(|_| !columns.is_empty()));
        columns
    }

    fn find(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| self.free.get(*name)?.first().copied())
    }
}
