//! Finding the separator and the header from the start of a file.

use std::cmp::Reverse;

use super::rows::{Dialect, Row, Rows};
use crate::settings::Origin;

pub const MOST_TITLE_ROWS: usize = 50;
const SEPARATORS: [u8; 4] = *b",;\t|";

/// The index of the header among a table's first rows, none of which is empty: the first with the
/// most known column names, or else the first that is as wide as the table usually is.
pub fn find_header(rows: &[Row], is_column: impl Fn(&str) -> bool) -> usize {
    let mut widths: Vec<usize> = rows.iter().map(Row::width).filter(|width| *width > 1).collect();
    widths.sort_unstable();
    // One row of several cells among single ones is a stray separator, not a table.
    let usual = match widths[..] {
        [] | [_] => 1,
        [narrower, _] => narrower,
        _ => widths[widths.len() / 2],
    };
    let rank = |row: &Row| (known(row, &is_column), row.width() >= usual);
    let candidates = rows.iter().take(MOST_TITLE_ROWS + 1).enumerate();
    candidates.min_by_key(|(_, row)| Reverse(rank(row))).map_or(0, |(index, _)| index)
}

fn known(row: &Row, is_column: impl Fn(&str) -> bool) -> usize {
    row.cells().filter(|cell| is_column(cell)).count()
}

/// The dialect that makes the best table of `sample`, and the number of rows above its header.
pub(super) fn examine(
    sample: &[u8],
    file: &Origin,
    separator: Option<u8>,
    is_column: &impl Fn(&str) -> bool,
) -> (Dialect, usize) {
    let line_end = if sample.contains(&b'\r') && !sample.contains(&b'\n') { b'\r' } else { b'\n' };
    // Bad bytes are reported when their row is really read.
    let sample = String::from_utf8_lossy(sample).replace([char::REPLACEMENT_CHARACTER, '\0'], "?");
    let tried = separator.as_ref().map_or(&SEPARATORS[..], std::slice::from_ref).iter();
    let tables = tried.map(|&separator| {
        let dialect = Dialect { separator, line_end };
        let mut reader = Rows::new(sample.as_bytes(), file.clone(), dialect);
        let rows = std::iter::from_fn(|| reader.next_row().ok().flatten().cloned());
        let rows: Vec<Row> = rows.take(2 * MOST_TITLE_ROWS).collect();
        let index = find_header(&rows, is_column);
        let rank = rows.get(index).map(|header| {
            let fits = |row: &&Row| row.cell_count() > 1 && row.width() <= header.cell_count();
            let fitting = rows[index..].iter().filter(fits).count();
            (known(header, is_column), header.width() > 1, fitting, header.width())
        });
        (Reverse(rank), dialect, index)
    });
    let best = tables.min_by_key(|(rank, ..)| *rank);
    best.map(|(_, dialect, index)| (dialect, index)).expect("there is a separator to try")
}
