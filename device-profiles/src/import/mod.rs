//! From a register sheet to the text of a profile.
//!
//! The rule throughout: a column, cell or remark that could change a value is either understood
//! or named in an error. Where makers use one word in two senses, the user is asked.

mod cell;
mod columns;
mod draft;
mod evidence;
mod headers;
mod hints;
mod location;
mod notes;
mod number;
mod order;
mod prose;
mod row;
mod scaling;
mod sheet;
#[cfg(test)]
mod tests;
mod types;
mod words;
mod workbook;

use std::path::Path;

use millrace_model::settings::{Origin, Problem};
use millrace_model::table_file::Encoding;

use self::cell::Entry;
use self::columns::Columns;
use self::draft::Drafts;
pub use self::headers::Mapping;
use self::notes::Notes;
use self::sheet::Sheet;
use crate::{Addressing, Order, RawType, Table};

/// What the user says that the sheet does not.
#[derive(Clone, Debug)]
pub struct Options {
    pub addressing: Addressing,
    /// For rows that state none, as are `table` and `raw_type`.
    pub order: Option<Order>,
    pub table: Option<Table>,
    pub raw_type: Option<RawType>,
    pub columns: Vec<Mapping>,
    /// The tabs of a workbook to read. Default: the only one with registers.
    pub sheets: Vec<String>,
    /// The numbers of lines to leave out.
    pub skip: Vec<usize>,
    pub encoding: Option<Encoding>,
    pub decimal_mark: Option<char>,
}

#[derive(Debug)]
pub struct Imported {
    pub profile: String,
    /// What was left out or assumed.
    pub remarks: Vec<String>,
}

/// Fails with every problem of the sheet's rows, so that they can be mended in one go.
pub fn import(path: &Path, options: &Options) -> Result<Imported, Vec<Problem>> {
    let mut remarks = Vec::new();
    let sheets = sheet::load(path, options, &mut remarks).map_err(|problem| vec![problem])?;
    convert(path, &sheets, options, remarks).map_err(|problems| {
        // Causes quote cells, whose control characters must not steer the terminal.
        let tidy = |problem: Problem| problem.with(|it| it.cause = words::tidy(&it.cause));
        problems.into_iter().map(tidy).collect()
    })
}

fn convert(
    path: &Path,
    sheets: &[Sheet],
    options: &Options,
    mut remarks: Vec<String>,
) -> Result<Imported, Vec<Problem>> {
    columns::check_mappings(sheets, options).map_err(|problem| vec![problem])?;
    let mut drafts = Drafts::new(options);
    let mut problems = Vec::new();
    for sheet in sheets {
        let columns = Columns::of(sheet, options)?;
        let entries = Vec::from_iter(sheet.rows.iter().map(|row| Entry::new(row, sheet, &columns)));
        let mut notes = Notes::gather(sheet, &entries, &columns, &mut problems);
        let mut assumes_holding = false;
        for entry in entries.iter().filter(|entry| !entry.repeats_header()) {
            if entry.is_note() {
                notes.pass(entry.row);
                remarks.push(format!("{}: left out, since it has no address", entry.row.origin));
            } else if let Some(reason) = row::reason_to_leave_out(entry) {
                remarks.push(format!("{}: left out, since it is {reason}", entry.row.origin));
            } else {
                let added = row::read(entry, &notes, options).and_then(|draft| {
                    assumes_holding |= draft.location.is_table_assumed;
                    drafts.add(draft)
                });
                problems.extend(added.err().map(|problem| problem.at(&entry.row.origin)));
            }
        }
        if assumes_holding {
            let file = sheet.header.origin.file.display();
            remarks.push(format!("{file}: no table is stated, so it is holding; see --table"));
        }
    }
    if problems.is_empty() && drafts.is_empty() {
        let remedy = "give each register a row below the header";
        problems.push(Origin::new(path, 0).problem("the sheet lists no register", remedy));
    }
    if !problems.is_empty() {
        return Err(problems);
    }
    Ok(Imported { profile: drafts.profile(path), remarks })
}
