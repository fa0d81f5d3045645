//! Cuts text into rows and cells, and knows the line of each row.

use std::io::{self, Chain, Cursor, Read, Take};
use std::path::Path;

use csv::StringRecord;

use super::padding::Unpadded;
use crate::settings::{Origin, Problem};

pub const MOST_ROW_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Row {
    pub origin: Origin,
    cells: StringRecord,
}

impl Row {
    /// For tables that come from elsewhere, such as a workbook.
    pub fn new(origin: Origin, cells: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { origin, cells: cells.into_iter().collect() }
    }

    /// Without the spaces round it. Past the row's end it is empty.
    pub fn cell(&self, column: usize) -> &str {
        let cell = self.cells.get(column).unwrap_or_default().trim();
        // Exports write `="007"` so that a spreadsheet keeps the zeros.
        let kept_as_text = cell.strip_circumfix("=\"", '"');
        kept_as_text.filter(|text| !text.contains('"')).map_or(cell, str::trim)
    }

    /// Up to the last cell that holds something.
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.width()).map(|column| self.cell(column))
    }

    /// With the empty cells at the end.
    pub fn cell_count(&self) -> usize {
        self.cells.len()
    }

    /// The line that the row ends on. A quoted cell may hold line breaks.
    pub fn last_line(&self) -> usize {
        self.origin.line + self.cells.as_slice().bytes().filter(|byte| *byte == b'\n').count()
    }

    /// Empty cells at the end do not count.
    pub fn width(&self) -> usize {
        (0..self.cells.len())
            .rposition(|column| !self.cell(column).is_empty())
            .map_or(0, |it| it + 1)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub separator: u8,
    pub line_end: u8,
}

/// Notes when the text, or one row's share of it, has run out.
struct Bounded<R> {
    text: Take<Chain<R, Cursor<[u8; 1]>>>,
    ran_out: bool,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.text.read(buffer).inspect(|count| self.ran_out = *count == 0)
    }
}

/// The rows that hold anything, of a text that is already UTF-8.
pub struct Rows<R> {
    reader: csv::Reader<Unpadded<Bounded<R>>>,
    row: Row,
}

impl<R: Read> Rows<R> {
    /// For a piece from the middle of a file. Its lines are counted from 1.
    pub fn of_piece(text: R, name: &Path, separator: u8) -> Self {
        Self::new(text, Origin::new(name, 0), Dialect { separator, line_end: b'\n' })
    }

    /// Whether the last error was a quote that is still open, so that no row can follow.
    pub fn ran_out(&self) -> bool {
        self.reader.get_ref().inner.ran_out
    }

    pub(super) fn new(text: R, origin: Origin, dialect: Dialect) -> Self {
        // With a line end added, only a row with an open quote runs into the end of the input.
        let text = text.chain(Cursor::new([dialect.line_end])).take(MOST_ROW_BYTES);
        let reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(dialect.separator)
            .terminator(csv::Terminator::Any(dialect.line_end))
            .from_reader(Unpadded::new(Bounded { text, ran_out: false }, dialect));
        Self { reader, row: Row { origin, cells: StringRecord::new() } }
    }

    pub fn next_row(&mut self) -> Result<Option<&Row>, Problem> {
        loop {
            self.reader.get_mut().inner.text.set_limit(MOST_ROW_BYTES);
            let read = self.reader.read_record(&mut self.row.cells);
            let text = self.row.cells.as_slice();
            // The reader's own start of a row includes the empty lines before it.
            let lines = text.matches('\n').count() + usize::from(!self.ran_out());
            let line = (self.reader.position().line() as usize).saturating_sub(lines);
            self.row.origin.line = line.max(self.row.origin.line + 1);
            let origin = &self.row.origin;
            match read.map_err(csv::Error::into_kind) {
                Ok(false) if self.reader.get_ref().inner.text.limit() > 0 => return Ok(None),
                Err(csv::ErrorKind::Io(error)) => return Err(unreadable(origin, &error)),
                Ok(_) if self.ran_out() => {
                    return Err(origin.problem(
                        "a quote is never closed, or the row is longer than 1 MiB",
                        "close the quote, or shorten the row; inside a quoted cell, write each quote twice",
                    ));
                }
                Ok(_) if !is_garbled(text) => {}
                _ => {
                    return Err(origin.problem(
                        "the text is not in the expected encoding",
                        "save the file as UTF-8, or give its encoding, such as gbk or windows-1252",
                    ));
                }
            }
            if self.row.width() > 0 {
                return Ok(Some(&self.row));
            }
        }
    }
}

/// Whether the text was decoded from another encoding than its own.
pub fn is_garbled(text: &str) -> bool {
    text.contains(char::REPLACEMENT_CHARACTER) || text.contains('\0')
}

pub(super) fn unreadable(origin: &Origin, error: &io::Error) -> Problem {
    origin.problem(format!("cannot read the file: {error}"), "check the path and its permissions")
}
