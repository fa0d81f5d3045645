//! The header and the rows of a CSV file. Every cell stays text, so `007` keeps its zeros.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use millrace_model::settings::Problem;
use millrace_model::table_file::{Row, Rows, TableFile, TableOptions};
use millrace_model::{Field, FieldType, Schema, Value};
use millrace_rules::transform::MOST_FIELDS;

use super::FileSettings;
use super::reader::Piece;
use crate::inputs::{Batch, Setup};

const OPEN_QUOTE: &str = "a quote is never closed; inside a quoted cell, write each quote twice";
/// With `short_rows`, a few bytes can stand for a row of thousands of cells.
const MOST_CELLS_IN_A_BATCH: usize = 500_000;

pub struct Table {
    separator: u8,
    /// Empty if the file has none.
    header: Vec<String>,
    /// The last line above the rows.
    pub header_end: u64,
    schema: Arc<Schema>,
    short_rows: bool,
}

fn lines_of(text: &str, skipped: usize) -> &str {
    &text[text.split_inclusive('\n').take(skipped).map(str::len).sum()..]
}

fn is_number_or_time(cell: &str) -> bool {
    let starts_with_digit = cell.starts_with(|it: char| it.is_ascii_digit());
    cell.parse::<f64>().is_ok()
        || starts_with_digit && cell.matches(['-', '/', '.', ':']).count() > 1
}

impl Table {
    /// `None` while the file has no row yet, since only rows tell a header from a title.
    pub fn find(sample: &str, settings: &FileSettings, setup: &Setup) -> Result<Option<Self>> {
        let skipped = settings.header_line.map_or(0, |line| line.get() - 1);
        let sample = lines_of(sample, skipped);
        if sample.chars().all(|it| it.is_whitespace() || ",;|".contains(it)) {
            return Ok(None);
        }
        let failed = |problem: Problem| {
            let line = skipped + problem.origin.as_ref().map_or(1, |origin| origin.line);
            anyhow!("line {line}: {}; {}", problem.cause, problem.remedy)
        };
        let options = TableOptions { encoding: None, separator: settings.separator()? };
        let is_stated = settings.header_line.is_some() || settings.columns.is_some();
        // Without a header, bad text in the first row is that row's fault alone.
        let has_header = settings.header_line.is_some() || settings.columns.is_none();
        let sample = if has_header { sample.to_owned() } else { sample.replace('\u{fffd}', "?") };
        let mut file = TableFile::open(sample.as_bytes(), Path::new(""), options, |_| false)
            .map_err(failed)?;
        let header = file.titles.first().filter(|_| is_stated).unwrap_or(&file.header).clone();
        let header_is_last =
            file.header.origin == header.origin && matches!(file.next_row(), Ok(None));
        if has_header && header_is_last {
            return Ok(None);
        }
        let numbers = header.cells().filter(|cell| is_number_or_time(cell)).count();
        let has_rival = file.titles.iter().any(|title| title.width() > 1);
        ensure!(
            is_stated || numbers * 2 < header.width() && (numbers == 0 || !has_rival),
            "line {} looks like a row, not a header; set `header_line`, or `columns` if there is none",
            header.origin.line
        );
        ensure!(header.width() <= MOST_FIELDS, "it has more than {MOST_FIELDS} columns");
        let written: Vec<String> =
            header.cells().map(str::to_owned).filter(|_| has_header).collect();
        let names = settings.columns.as_ref().map_or(&written, |columns| &columns.value);
        Ok(Some(Self {
            separator: file.separator,
            header_end: if has_header { (skipped + header.last_line()) as u64 } else { 0 },
            schema: setup.schema(fields(names)),
            header: written,
            short_rows: settings.short_rows,
        }))
    }

    /// Returns the first line that is left for later.
    pub fn take_rows(&self, piece: &Piece, batch: &mut Batch) -> Option<u64> {
        let mut before = self.header_end.max(piece.first_line - 1);
        let mut text = lines_of(&piece.text, (before + 1 - piece.first_line) as usize);
        loop {
            // A stray quote swallows the lines after it, so reading starts again just below.
            let (line, is_open) = match self.take_until_stray_quote(text, before, piece, batch) {
                Stop::End => return None,
                Stop::Spared(line) => return Some(line),
                Stop::OpenQuote(line) => (line, true),
                Stop::StrayQuote(line) => (line, false),
            };
            if is_open && !piece.is_last {
                return Some(line);
            }
            batch.refuse(line, OPEN_QUOTE, "");
            (text, before) = (lines_of(text, (line - before) as usize), line);
        }
    }

    fn take_until_stray_quote(
        &self,
        text: &str,
        before: u64,
        piece: &Piece,
        batch: &mut Batch,
    ) -> Stop {
        let mut rows = Rows::of_piece(text.as_bytes(), Path::new(""), self.separator);
        let (mut lines, mut lines_taken) = (text.lines(), 0);
        loop {
            let (first, last, values) = match rows.next_row() {
                Ok(None) => return Stop::End,
                Ok(Some(row)) if self.is_header(row) => continue,
                Ok(Some(row)) => (row.origin.line, row.last_line(), self.values(row)),
                Err(problem) => {
                    let line = problem.origin.as_ref().map_or(1, |origin| origin.line);
                    if rows.ran_out() {
                        return Stop::OpenQuote(before + line as u64);
                    }
                    (line, line, Err(format!("{}; {}", problem.cause, problem.remedy)))
                }
            };
            let line = before + first as u64;
            if batch.records.len() * self.schema.fields.len() > MOST_CELLS_IN_A_BATCH {
                return Stop::Spared(line);
            }
            if last > first {
                let own = lines.by_ref().skip(first - 1 - lines_taken).take(last + 1 - first);
                let quotes: usize = own.map(|line| line.matches('"').count()).sum();
                lines_taken = last;
                if quotes % 2 == 1 || values.is_err() {
                    return Stop::StrayQuote(line);
                }
            }
            match values {
                Ok(values) => batch.push(line, &self.schema, values),
                Err(_) if piece.spared_line == Some(line) => return Stop::Spared(line),
                Err(reason) => batch.refuse(line, reason, ""),
            }
        }
    }

    /// Files that were joined, and loggers that restart, repeat it.
    fn is_header(&self, row: &Row) -> bool {
        let is_name = |(column, name): (usize, &String)| {
            row.cell(column).trim_start_matches('\u{feff}') == name
        };
        !self.header.is_empty() && self.header.iter().enumerate().all(is_name)
    }

    fn values(&self, row: &Row) -> Result<Vec<Value>, String> {
        let (cells, columns) = (row.cell_count(), self.schema.fields.len());
        let remedy = if cells > columns && row.width() > columns {
            "put quotes round cells that hold the separator"
        } else if cells < columns && !self.short_rows {
            "set `short_rows: true` if only empty cells at the end are left out"
        } else {
            return Ok((0..columns).map(|column| row.cell(column).into()).collect());
        };
        Err(format!("the row has {cells} cells, and the header {columns}; {remedy}"))
    }
}

enum Stop {
    End,
    Spared(u64),
    OpenQuote(u64),
    StrayQuote(u64),
}

/// A column with no name, or with a name that is taken, is named after its place.
fn fields(names: &[String]) -> Vec<Field> {
    let mut taken = indexmap::IndexSet::new();
    for (place, name) in (1..).zip(names) {
        let mut name = if name.is_empty() { format!("column_{place}") } else { name.clone() };
        while taken.contains(&name) {
            name = format!("{name}_{place}");
        }
        taken.insert(name);
    }
    taken.iter().map(|name| Field::new(name, FieldType::Text)).collect()
}
