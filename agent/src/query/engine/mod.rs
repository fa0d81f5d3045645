//! SQLite, with a virtual table for each name that a statement uses.

mod cells;
mod functions;
mod memory;
mod scan;
mod table;

use std::time::Instant;

use millrace_model::settings::Problem;
use millrace_rules::SavedValue;
use millrace_store::Store;
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::{Connection, Error, ErrorCode};

use self::table::Tables;
use super::{Halt, NARROW_IT, Piece, Statement};
use crate::background::Signals;
use crate::outputs::Context;
use crate::schedule::Bounds;

const LONGEST_SQL: i32 = 64 << 10;
const LONGEST_VALUE: i32 = 1 << 20;
const STEPS_BETWEEN_LOOKS_AT_THE_CLOCK: i32 = 2_000;
const BYTES_IN_A_PIECE: usize = 64 << 10;
const PARAMETERS: [&str; 2] = [":start", ":end"];

pub fn check(sql: &str, sources: &Context) -> Result<(), Problem> {
    let refuse = |error: anyhow::Error| error.downcast().unwrap_or_else(|it| mistake(&it));
    connect(sql, &mut Tables::new(sql, sources, None)).map(drop).map_err(refuse)
}

pub fn run(
    statement: &Statement,
    store: &Store,
    sources: &Context,
    bounds: Option<Bounds>,
    signals: &Signals,
    halt: &Halt,
    take: &mut dyn FnMut(Piece) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let (began, timeout, signals) = (Instant::now(), statement.timeout, signals.clone());
    let mut connection =
        connect(&statement.sql, &mut Tables::new(&statement.sql, sources, Some(store)))?;
    connection.authorizer(None::<fn(AuthContext) -> Authorization>)?;
    memory::choose_sorting(&connection, &statement.sql)?;
    connection.authorizer(Some(only_reading))?;
    let handle = connection.get_interrupt_handle();
    halt.get_or_init(|| Box::new(move || handle.interrupt()));
    let give_up = move || began.elapsed() > timeout || signals.is_stopping();
    connection.progress_handler(STEPS_BETWEEN_LOOKS_AT_THE_CLOCK, Some(give_up))?;
    let mut prepared = connection.prepare(&statement.sql)?;
    let times = bounds.map(|Bounds { start, end }| [start, end]);
    for (at, name) in PARAMETERS.into_iter().enumerate() {
        if let Some(index) = prepared.parameter_index(name)? {
            let missing = || Problem::new(format!("{name} has no value"), "give --from");
            prepared.raw_bind_parameter(index, times.ok_or_else(missing)?[at].to_string())?;
        }
    }

    let width = prepared.column_count();
    take(Piece::Columns(prepared.column_names().map(Into::into).collect()))?;
    let (mut rows, mut piece, mut bytes) = (prepared.raw_query(), Vec::new(), 0);
    while let Some(row) = rows.next().map_err(|error| explain(error, statement))? {
        let cells = (0..width).map(|column| row.get_ref_unwrap(column));
        let cells = cells.inspect(|cell| bytes += cells::size(*cell));
        piece.push(cells.map(|cell| SavedValue(cells::to_value(cell))).collect());
        if bytes >= BYTES_IN_A_PIECE {
            take(Piece::Rows(std::mem::take(&mut piece)))?;
            bytes = 0;
        }
    }
    take(Piece::Rows(piece))
}

/// A connection on which `sql` is valid. Tables are added as SQLite misses them, so that nothing
/// is looked up in the store for a source that the statement does not name.
fn connect(sql: &str, tables: &mut Tables) -> anyhow::Result<Connection> {
    if sql.len() > LONGEST_SQL as usize {
        return Err(Problem::new("the SQL is longer than 64 KiB", "shorten it").into());
    }
    loop {
        let connection = open(tables)?;
        let message = match connection.prepare(sql).map(|prepared| vet(&prepared)) {
            Ok(verdict) => return Ok(verdict.map(|()| connection)?),
            Err(error)
                if error.sqlite_error_code()
                    == Some(ErrorCode::AuthorizationForStatementDenied) =>
            {
                return Err(not_a_select().into());
            }
            Err(Error::MultipleStatement) => return Err(not_a_select().into()),
            Err(Error::SqlInputError { msg, .. }) => msg,
            Err(error) => error.to_string(),
        };
        if let Some(name) = message.strip_prefix("no such table: ") {
            tables.add(name)?;
        } else if let Some(name) = message.strip_prefix("no such column: ") {
            tables.find_column(name)?;
        } else if message.contains("not authorized") || message.contains("may not be") {
            return Err(not_a_select().into());
        } else {
            return Err(mistake(&message).into());
        }
    }
}

fn vet(prepared: &rusqlite::Statement) -> Result<(), Problem> {
    if !prepared.readonly() || prepared.column_count() == 0 {
        return Err(not_a_select());
    }
    let mut names =
        (1..=prepared.parameter_count()).map(|at| prepared.parameter_name(at).unwrap_or("?"));
    let unknown = names.find(|name| !PARAMETERS.contains(name));
    unknown.map_or(Ok(()), |name| Err(Problem::unknown("parameter", name, PARAMETERS)))
}

fn open(tables: &Tables) -> rusqlite::Result<Connection> {
    let mut connection = memory::open()?;
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    connection.set_limit(Limit::SQLITE_LIMIT_SQL_LENGTH, LONGEST_SQL)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, LONGEST_VALUE)?;
    // Otherwise a mistyped "name" is taken for text.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    functions::register(&connection, &tables.sources.zone)?;
    for table in tables.iter() {
        scan::register(&connection, table)?;
    }
    connection.authorizer(Some(only_reading))?;
    Ok(connection)
}

fn only_reading(context: AuthContext) -> Authorization {
    match context.action {
        AuthAction::Function { function_name: "load_extension" } => Authorization::Deny,
        AuthAction::Select
        | AuthAction::Read { .. }
        | AuthAction::Function { .. }
        | AuthAction::Recursive => Authorization::Allow,
        _ => Authorization::Deny,
    }
}

fn explain(error: Error, statement: &Statement) -> anyhow::Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::OperationInterrupted) => statement.too_slow(),
        Some(ErrorCode::OutOfMemory | ErrorCode::DiskFull) => {
            anyhow::anyhow!("the query needs more than {} of memory; {NARROW_IT}", memory::limit())
        }
        Some(ErrorCode::TooBig) => {
            anyhow::anyhow!("the query makes or reads a value above 1 MiB; {NARROW_IT}")
        }
        _ => anyhow::anyhow!("the query failed: {error}"),
    }
}

fn not_a_select() -> Problem {
    Problem::new("history can only be read", "write one SELECT statement")
}

fn mistake(cause: &impl std::fmt::Display) -> Problem {
    let remedy =
        "use SQLite's SQL, with 'text' in single quotes and an id like \"INJ-001\" in double";
    Problem::new(format!("the SQL is not valid: {cause}"), remedy)
}
