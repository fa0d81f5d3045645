//! A select list with which the server cuts each large cell just past the limit of a row. The row
//! is a reject either way, but the drivers hold all of it in memory before it can be measured.

use std::collections::HashSet;

use super::LARGEST_ROW;
use super::column::{Column, Kind};
use super::page::Page;
use crate::net::sql::Dialect;

pub(super) struct Clipping {
    pub select_list: String,
    /// Each column that is cut, with the kind that it had before that made it text.
    kinds: Vec<(usize, Kind)>,
}

impl Clipping {
    /// `None` if no cell can be large, or the columns cannot be told apart by name. The columns
    /// that are `sorted_by` stay whole.
    pub fn of(columns: &[Column], sorted_by: &[String], dialect: Dialect) -> Option<Self> {
        let names: HashSet<_> = columns.iter().map(|column| &column.name).collect();
        let (mut list, mut kinds, length) = (Vec::new(), Vec::new(), LARGEST_ROW + 1);
        for (index, Column { name, kind }) in columns.iter().enumerate() {
            let is_cut = matches!(kind, Kind::Text | Kind::Json | Kind::Bytes)
                && !sorted_by.iter().any(|it| it.eq_ignore_ascii_case(name));
            kinds.extend(is_cut.then_some((index, *kind)));
            let name = dialect.quote(name);
            list.push(match dialect {
                _ if !is_cut => name,
                Dialect::MySql => format!("LEFT({name}, {length}) AS {name}"),
                // A cast would not print every type as a result does, and `IS NULL` holds for a
                // record of nulls.
                Dialect::Postgres => format!(
                    "CASE num_nulls({name}) WHEN 0 THEN left(concat({name}), {length}) END AS {name}"
                ),
            });
        }
        let is_of_use = !kinds.is_empty() && names.len() == columns.len();
        is_of_use.then(|| Self { select_list: list.join(", "), kinds })
    }

    pub fn restore_kinds(&self, page: &mut Page) {
        for (index, kind) in self.kinds.iter().filter(|_| !page.rows.is_empty()) {
            page.columns[*index].kind = *kind;
        }
    }
}
