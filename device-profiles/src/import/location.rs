//! Where a row's value lies: its table, its address and perhaps a bit.

use millrace_model::settings::Problem;

use super::Options;
use super::cell::{Cell, Entry};
use super::headers::Role;
use super::notes::Notes;
use super::words::{self, Vocabulary, fold, look_up, look_up_restated};
use crate::address::{hex_digits, parse_number};
use crate::{Addressing, Table};

#[rustfmt::skip]
const TABLES: &Vocabulary<Table> = &[
    (Table::Coil, "coil coils coilstatus 0x 0xxxx discreteoutput discreteoutputcoils 线圈 \
        线圈状态 线圈寄存器 0区"),
    (Table::Discrete, "discrete discreteinput discreteinputs inputstatus di 1x 1xxxx \
        discreteinputcontacts 离散输入 离散量输入 离散输入寄存器 输入状态 1区"),
    (Table::Input, "input inputregister inputregisters inputreg ir 3x 3xxxx analoginputregisters \
        输入寄存器 3区"),
    (Table::Holding, "holding holdingregister holdingregisters holdingreg hold hr 4x 4xxxx \
        analogoutputholdingregisters 保持 保持寄存器 4区"),
];

pub(super) struct Location {
    pub(super) table: Table,
    pub(super) is_table_assumed: bool,
    /// As sent on the wire.
    pub(super) address: u16,
    /// In the sheet's notation, so that the profile can be checked against the sheet.
    pub(super) written: String,
    pub(super) suffix: Suffix,
}

/// What follows the address in its cell.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Suffix {
    Nothing,
    /// `40001.3`
    Bit(u8),
    /// `40001-40002`
    Registers(u16),
    /// Kepware's `40001.20H`, and `L` for the low byte first.
    Text {
        bytes: u16,
        swapped: bool,
    },
}

/// An address cell, taken apart.
pub(super) struct Spot {
    pub(super) address: String,
    suffix: Suffix,
}

impl Spot {
    pub(super) fn parse(cell: &Cell) -> Result<Self, Problem> {
        let spot =
            Self::split(&cell.text, cell.column.role == Role::HexAddress).ok_or_else(|| {
                let flag = cell.column.flags(&["hex_address"]);
                let remedy =
                    format!("write it as 40001, 0x2103 or 40001.3; for bare hex add {flag}");
                cell.problem("is not an address", remedy)
            })?;
        if cell.is_number && spot.suffix == Suffix::Bit(1) {
            return Err(cell.problem(
                "is stored as a number, so it may be bit 1 or bit 10",
                "format the cell as text and type it again, or write the bit as .01",
            ));
        }
        Ok(spot)
    }

    fn split(text: &str, is_hex: bool) -> Option<Self> {
        let normal = |text: &str| {
            let digits = hex_digits(text).or(is_hex.then_some(text));
            let address = digits.map_or(text.to_owned(), |it| format!("0x{}", it.to_uppercase()));
            // 4x0001 and 4:0001 are spellings of 40001.
            let address = match address.split_once(['x', ':']) {
                Some((table @ ("1" | "3" | "4"), number)) => format!("{table}{number:0>4}"),
                _ => address,
            };
            parse_number(&address).map(|number| (address, number))
        };
        let (first, suffix) = if let Some((first, last)) = text.split_once(['-', '~']) {
            let beyond = normal(last)?.1.checked_sub(normal(first)?.1)?;
            (first, Suffix::Registers(u16::try_from(beyond).ok()?.checked_add(1)?))
        } else if let Some((first, rest)) = text.split_once('.') {
            let suffix = match rest.strip_suffix(['h', 'l']) {
                Some(bytes) => {
                    Suffix::Text { bytes: bytes.parse().ok()?, swapped: rest.ends_with('l') }
                }
                None => Suffix::Bit(rest.parse().ok().filter(|_| rest.len() <= 2)?),
            };
            (first, suffix)
        } else {
            (text, Suffix::Nothing)
        };
        Some(Self { address: normal(first)?.0, suffix })
    }

    pub(super) fn number(&self) -> Option<u32> {
        parse_number(&self.address)
    }
}

fn named_table(cell: &Cell) -> Option<Table> {
    look_up_restated(&cell.text, |key| look_up(TABLES, key.trim_prefix("read")))
}

pub(super) fn names_table(cell: &Cell) -> bool {
    named_table(cell).is_some()
}

pub(super) fn locate(
    entry: &Entry,
    is_bool: bool,
    notes: &Notes,
    options: &Options,
) -> Result<Location, Problem> {
    let cell = entry.address().ok_or_else(|| {
        Problem::new("the row has no address", "fill it in, or leave the row out with --skip")
    })?;
    let Spot { address: written, suffix } = Spot::parse(&cell)?;
    let mut stated = stated_tables(entry)?;
    let is_modicon = options.addressing == Addressing::Modicon;
    if stated.is_empty() && is_modicon {
        // Spreadsheets drop the leading zeros of a coil's number.
        let is_short_coil = written.len() < 5 && is_bool && suffix == Suffix::Nothing;
        stated.extend(is_short_coil.then_some(Table::Coil));
    } else if stated.is_empty() {
        stated.extend(notes.table(options.table)?);
        if stated.is_empty() && entry.columns.has(&[Role::Table, Role::Function]) {
            return Err(Problem::new("the row states no table", "fill it in, or add --table"));
        } else if stated.is_empty() && is_bool && !has_bit(entry, suffix) {
            return Err(Problem::new(
                "this true-or-false value may be a coil, a discrete input or a whole register",
                "add a column `Table` to the sheet, or --table",
            ));
        }
    }
    let resolve = |table| options.addressing.resolve(&written, table);
    let resolved = stated.iter().find_map(|table| resolve(Some(*table)).ok());
    let (table, address) = resolved.map_or_else(|| resolve(stated.first().copied()), Ok)?;
    if is_bool && !table.holds_bits() && !has_bit(entry, suffix) && entry.columns.has_bit_addresses
    {
        // A spreadsheet turns 40001.0 into 40001.
        let remedy = "write its bit, as in 40001.00, or give the whole register the type uint16";
        return Err(cell.problem("names no bit, unlike other addresses", remedy));
    }
    let written = if is_modicon && written.len() < 5 { table.modicon(address) } else { written };
    Ok(Location {
        table,
        is_table_assumed: stated.is_empty() && !is_modicon,
        address,
        written,
        suffix,
    })
}

fn has_bit(entry: &Entry, suffix: Suffix) -> bool {
    matches!(suffix, Suffix::Bit(_)) || entry.get(Role::Bit).is_some()
}

/// The tables in which the row says that its value can be read.
fn stated_tables(entry: &Entry) -> Result<Vec<Table>, Problem> {
    let [named, coded] = [Role::Table, Role::Function].map(|role| entry.get(role));
    let named = named.or_else(|| entry.get(Role::Type).filter(names_table));
    let (named, coded) = (named.as_ref().map(tables), coded.as_ref().map(tables));
    match (named.transpose()?, coded.transpose()?) {
        (Some(named), Some(coded)) if !coded.contains(&named[0]) => Err(Problem::new(
            format!("the table is {}, but the function code reads {}", named[0], coded[0]),
            "correct one of the two",
        )),
        (named, coded) => Ok(named.or(coded).unwrap_or_default()),
    }
}

/// A bare 3 or 4 is understood only as a function code: as a Modicon prefix it is the other table.
fn tables(cell: &Cell) -> Result<Vec<Table>, Problem> {
    if let Some(table) = named_table(cell) {
        return Ok(vec![table]);
    }
    let text = fold(cell.written);
    let says_code = cell.column.role == Role::Function || text.starts_with("fc");
    let codes = words::split(&text).filter_map(|word| parse_number(word.trim_start_matches("fc")));
    let codes = Vec::from_iter(codes.filter(|_| says_code));
    let reads = |table: &Table| codes.contains(&table.function().into());
    let mut tables = Vec::from_iter(Table::ALL.into_iter().filter(reads));
    tables.sort_by_key(|table| table.function());
    let mixes_kinds = tables.iter().any(|table| table.holds_bits() != tables[0].holds_bits());
    if tables.is_empty() || mixes_kinds {
        let remedy = match cell.column.role {
            Role::Function => "write 1, 2, 3 or 4, or leave the row out with --skip".to_owned(),
            _ => format!(
                "write holding, input, coil or discrete; for function codes add {}",
                cell.column.flags(&["function"])
            ),
        };
        return Err(cell.problem("does not name one table to read", remedy));
    }
    Ok(tables)
}
