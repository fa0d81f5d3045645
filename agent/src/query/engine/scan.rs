//! The virtual table: hands SQLite's conditions on time and source, and the columns it needs, to
//! the store.
#![expect(unsafe_code, reason = "rusqlite's traits ask for structs that start with SQLite's own")]

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::ffi::{CStr, CString, c_int};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;
use millrace_model::{Field, Record, Value};
use millrace_store::{History, HistoryQuery};
use rusqlite::types::Null;
use rusqlite::vtab::{
    Context, Filters, IndexConstraintOp, IndexInfo, Module, VTab, VTabConnection, VTabCursor,
};
use rusqlite::{Connection, Error, Result, ffi};
use serde::{Deserialize, Serialize};

use super::cells::{TimeWriter, set_result, to_time, to_value};
use super::functions::BY_TIME;
use super::table::{Part, Table};

const MILLISECOND: Duration = Duration::from_millis(1);
/// SQLite says which columns it needs in 64 bits, the last of which stands for all the rest.
const LAST_BIT: usize = 63;
/// Each source's scan reads every segment's index, so with more of them a sort is cheaper.
const MOST_SCANS: usize = 64;

pub fn register(connection: &Connection, table: Table) -> Result<()> {
    const MODULE: Module<HistoryTable> = Module::eponymous_only_module();
    connection.create_module(
        table.name.clone().as_str(),
        &MODULE,
        Some(AssertUnwindSafe(Arc::new(table))),
    )
}

/// What `best_index` tells `filter`.
#[derive(Serialize, Deserialize)]
struct Plan {
    /// What each of the arguments is.
    conditions: Vec<Condition>,
    columns_used: u64,
    /// One source after another, which spares `GROUP BY device_id` a sort.
    by_source: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Condition {
    Source,
    At,
    After,
    From,
    Before,
    UpTo,
}

#[repr(C)]
struct HistoryTable {
    base: ffi::sqlite3_vtab,
    table: Arc<Table>,
}

// SAFETY: the pointers in `base` are SQLite's, and move only together with their connection.
unsafe impl Send for HistoryTable {}

// SAFETY: it is `repr(C)` and starts with `sqlite3_vtab`.
unsafe impl VTab for HistoryTable {
    type Aux = AssertUnwindSafe<Arc<Table>>;
    type Cursor<'a> = Scan<'a>;

    fn connect(
        _: &mut VTabConnection,
        table: Option<&Self::Aux>,
        _: &str,
        _: &str,
        _: &str,
        _: &[&str],
    ) -> Result<(Cow<'static, CStr>, Self)> {
        let table = table.ok_or(Error::InvalidQuery)?.0.clone();
        Ok((CString::new(table.declaration())?.into(), Self { base: Default::default(), table }))
    }

    fn best_index(&self, info: &mut IndexInfo) -> Result<bool> {
        use IndexConstraintOp::*;
        let part =
            |column: c_int| Some(self.table.columns.get(usize::try_from(column).ok()?)?.part);
        let mut found = Vec::new();
        for (index, constraint) in info.constraints().enumerate().filter(|(_, it)| it.is_usable()) {
            let Some(part) = part(constraint.column()) else { continue };
            let condition = match (part, info.collation(index)?, constraint.operator()) {
                (Part::Source, "BINARY", SQLITE_INDEX_CONSTRAINT_EQ) => Condition::Source,
                (Part::Time, BY_TIME, SQLITE_INDEX_CONSTRAINT_EQ) => Condition::At,
                (Part::Time, BY_TIME, SQLITE_INDEX_CONSTRAINT_GT) => Condition::After,
                (Part::Time, BY_TIME, SQLITE_INDEX_CONSTRAINT_GE) => Condition::From,
                (Part::Time, BY_TIME, SQLITE_INDEX_CONSTRAINT_LT) => Condition::Before,
                (Part::Time, BY_TIME, SQLITE_INDEX_CONSTRAINT_LE) => Condition::UpTo,
                _ => continue,
            };
            found.push((index, condition));
        }
        for (argument, (index, _)) in (1..).zip(&found) {
            let mut usage = info.constraint_usage(*index);
            usage.set_argv_index(argument);
            usage.set_omit(true);
        }
        let is_source = |order: rusqlite::vtab::OrderBy| {
            part(order.column()) == Some(Part::Source) && !order.is_order_by_desc()
        };
        let by_source = self.table.sources <= MOST_SCANS
            && info.num_of_order_by() == 1
            && info.order_bys().all(is_source);
        info.set_order_by_consumed(by_source);
        let rows: i32 = 10_000_000 >> (2 * found.len().min(4));
        info.set_estimated_rows(rows.into());
        info.set_estimated_cost(rows.into());
        let conditions = found.into_iter().map(|(_, condition)| condition).collect();
        let plan = Plan { conditions, columns_used: info.col_used(), by_source };
        info.set_idx_str(&serde_json::to_string(&plan).map_err(failure)?)?;
        Ok(true)
    }

    fn open(&self) -> Result<Scan<'_>> {
        let (base, queries, history, record, places, times) = Default::default();
        let names =
            self.table.columns.iter().enumerate().map(|(at, it)| (it.name.to_lowercase(), at));
        let layout = Arc::default();
        Ok(Scan {
            base,
            table: &self.table,
            names: names.collect(),
            queries,
            history,
            record,
            layout,
            places,
            times,
        })
    }
}

#[repr(C)]
struct Scan<'a> {
    base: ffi::sqlite3_vtab_cursor,
    table: &'a Table,
    /// The number of each column, by its name in lower case.
    names: HashMap<String, usize>,
    /// Those still to be read, the next last.
    queries: Vec<HistoryQuery>,
    history: Option<History>,
    record: Option<Record>,
    /// The fields of `record`, and which of them each column shows.
    layout: Arc<[Field]>,
    places: Vec<Option<usize>>,
    times: RefCell<TimeWriter>,
}

impl Scan<'_> {
    /// `None` if no record can meet the conditions.
    fn query(&self, plan: &Plan, arguments: &Filters) -> Result<Option<HistoryQuery>> {
        let needed = self.table.columns.iter().enumerate().filter(|(at, column)| {
            plan.columns_used & 1 << LAST_BIT.min(*at) != 0
                && (*at < LAST_BIT || column.may_be_used)
        });
        let columns =
            Some(needed.flat_map(|(_, it)| &it.spellings).map(|it| it.to_string()).collect());
        let mut query = HistoryQuery {
            selection: self.table.selection.clone(),
            from: None,
            until: None,
            columns,
        };
        for (condition, argument) in plan.conditions.iter().zip(arguments.iter()) {
            if *condition == Condition::Source {
                let id = to_value(argument).to_string();
                if query
                    .selection
                    .sources
                    .replace([id.clone()].into())
                    .is_some_and(|it| !it.contains(&id))
                {
                    return Ok(None);
                }
                continue;
            }
            let time = to_time(argument, &TimeZone::UTC).map_err(failure)?;
            let Some(time) = time else { return Ok(None) };
            let (from, until) = match condition {
                Condition::After => (Some(time + MILLISECOND), None),
                Condition::From => (Some(time), None),
                Condition::Before => (None, Some(time)),
                Condition::UpTo => (None, Some(time + MILLISECOND)),
                Condition::At | Condition::Source => (Some(time), Some(time + MILLISECOND)),
            };
            query.from = query.from.max(from);
            query.until = query.until.into_iter().chain(until).min();
        }
        Ok(Some(query))
    }

    fn show(&mut self, record: Record) {
        let fields = &record.schema.fields;
        if self.layout != *fields || self.places.is_empty() {
            self.places = vec![None; self.table.columns.len()];
            for (index, field) in fields.iter().enumerate() {
                if let Some(column) = self.names.get(&field.name.to_lowercase()) {
                    self.places[*column].get_or_insert(index);
                }
            }
        }
        if !Arc::ptr_eq(&self.layout, fields) {
            self.layout = fields.clone();
        }
        self.record = Some(record);
    }
}

// SAFETY: it is `repr(C)` and starts with `sqlite3_vtab_cursor`.
unsafe impl VTabCursor for Scan<'_> {
    fn filter(&mut self, _: c_int, plan: Option<&CStr>, arguments: &Filters) -> Result<()> {
        let plan: Plan =
            serde_json::from_slice(plan.unwrap_or_default().to_bytes()).map_err(failure)?;
        self.history = None;
        self.queries = match self.query(&plan, arguments)?.zip(self.table.store.as_ref()) {
            Some((query, store)) if plan.by_source && query.selection.sources.is_none() => {
                let schemas = store.schemas(&query).map_err(failure)?;
                let sources: BTreeSet<_> = schemas.iter().map(|it| it.source.to_string()).collect();
                let of_one = |source| {
                    let mut query = query.clone();
                    query.selection.sources = Some([source].into());
                    query
                };
                sources.into_iter().rev().map(of_one).collect()
            }
            query => query.into_iter().map(|(query, _)| query).collect(),
        };
        self.next()
    }

    fn next(&mut self) -> Result<()> {
        self.record = None;
        loop {
            if let Some(record) = self.history.as_mut().and_then(Iterator::next) {
                self.show(record.map_err(failure)?);
                return Ok(());
            }
            let Some((query, store)) = self.queries.pop().zip(self.table.store.as_ref()) else {
                return Ok(());
            };
            self.history = Some(store.history(query));
        }
    }

    fn eof(&self) -> bool {
        self.record.is_none()
    }

    fn column(&self, out: &mut Context, column: c_int) -> Result<()> {
        let (Some(record), column) = (&self.record, column as usize) else { return Ok(()) };
        match self.table.columns[column].part {
            Part::Time => {
                let Some(time) = record.stamp.trusted_wall() else { return out.set_result(Null) };
                out.set_result(self.times.borrow_mut().write(time))
            }
            Part::Source => out.set_result(&*record.schema.source),
            Part::Gateway => out.set_result(&*record.schema.gateway),
            Part::Id => out.set_result(record.id.to_string()),
            Part::Seq => set_result(out, &Value::UInt(record.seq)),
            Part::Field(_) => {
                set_result(out, self.places[column].map_or(&Value::Null, |at| &record.values[at]))
            }
        }
    }

    /// SQLite joins the parts of an `OR` by this, so it must be the same in every scan.
    fn rowid(&self) -> Result<i64> {
        Ok(self.record.as_ref().map_or(0, |it| it.id.run.wrapping_add(it.id.number) as i64))
    }
}

fn failure(error: impl ToString) -> Error {
    Error::ModuleError(error.to_string())
}
