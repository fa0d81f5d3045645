//! A select list with which the server cuts each large cell just past the limit of a row. The row
//! is a reject either way, but the drivers hold all of it in memory before it can be measured.

use std::collections::HashSet;

use super::LARGEST_ROW;
use super::column::{Column, Kind};
use super::page::Page;
use crate::net::sql::Dialect;

pub(super) struct Clipping {
    pub select_list: String,
    /// As they are uncut. Cutting makes them text, and MySQL trims the names that it is given.
    columns: Vec<Column>,
}

impl Clipping {
    /// `None` if no cell can be large, or the columns cannot be told apart by name. The columns
    /// that are `sorted_by` stay whole.
    pub fn of(columns: Vec<Column>, sorted_by: &[String], dialect: Dialect) -> Option<Self> {
        let names: HashSet<_> = columns.iter().map(|column| &column.name).collect();
        let (mut list, mut any_is_cut, length) = (Vec::new(), false, LARGEST_ROW + 1);
        for Column { name, kind } in &columns {
            let is_cut = matches!(kind, Kind::Text | Kind::Json | Kind::Bytes)
                && !sorted_by.iter().any(|it| it.eq_ignore_ascii_case(name));
            any_is_cut |= is_cut;
            let name = dialect.quote(name);
            list.push(match dialect {
                _ if !is_cut => name,
                // Not every such type is a string: a vector is none.
                Dialect::MySql if *kind == Kind::Bytes => {
                    format!("LEFT(CAST({name} AS BINARY), {length}) AS {name}")
                }
                Dialect::MySql => format!("LEFT({name}, {length}) AS {name}"),
                // A cast would not print every type as a result does, and `IS NULL` holds for a
                // record of nulls.
                Dialect::Postgres => format!(
                    "CASE num_nulls({name}) WHEN 0 THEN left(concat({name}), {length}) END AS {name}"
                ),
            });
        }
        let is_of_use = any_is_cut && names.len() == columns.len();
        is_of_use.then(|| Self { select_list: list.join(", "), columns })
    }

    pub fn restore_columns(self, page: &mut Page) {
        if !page.rows.is_empty() {
            page.columns = self.columns;
        }
    }
}
