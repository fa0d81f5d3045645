//! SQL over the store's history. It can only read, and is bounded in time and memory.

#[cfg(feature = "query")]
mod engine;
mod periods;

use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::anyhow;
use millrace_model::settings::{Located, Period, Problem};
use millrace_rules::SavedValue;
use millrace_store::Store;
use serde::{Deserialize, Serialize};

pub use self::periods::Periods;
use crate::background::Signals;
use crate::outputs::Context;
use crate::schedule::Bounds;

pub const DEFAULT_TIMEOUT: Period = Period::seconds(60);

#[derive(Clone, Serialize, Deserialize)]
pub struct Statement {
    pub sql: String,
    pub timeout: Duration,
}

/// A result is its columns, then its rows in any number of pieces.
#[derive(Serialize, Deserialize)]
pub enum Piece {
    Columns(Vec<String>),
    Rows(Vec<Vec<SavedValue>>),
}

impl Statement {
    /// One from the config, whose syntax and names are checked now and not when it is due.
    pub fn checked(
        sql: &Located<String>,
        timeout: &Option<Located<Period>>,
        sources: &Context,
    ) -> Result<Self, Problem> {
        engine::check(sql, sources).map_err(|problem| problem.at(&sql.origin))?;
        let timeout = Located::within(timeout, Period::millis(100), Period::seconds(86_400))?;
        Ok(Self { sql: sql.value.clone(), timeout: timeout.unwrap_or(DEFAULT_TIMEOUT).0 })
    }

    /// Blocks. `bounds` are the parameters `:start` and `:end`.
    pub fn run(
        &self,
        store: &Store,
        sources: &Context,
        bounds: Option<Bounds>,
        signals: &Signals,
        take: &mut dyn FnMut(Piece) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        // History can be read on a failing disk too.
        let _ = store.flush();
        let (began, halt) = (Instant::now(), Arc::new(Halt::new()));
        let (pieces, received) = sync_channel(2);
        let own = (self.clone(), store.clone(), sources.clone(), signals.clone(), halt.clone());
        let worker = std::thread::Builder::new().name("query".into()).spawn(move || {
            // On Linux this lowers one thread alone, which then gives way to polling.
            let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), NICENESS);
            let (statement, store, sources, signals, halt) = &own;
            let give = &mut |it| Ok(pieces.send(it)?);
            engine::run(statement, store, sources, bounds, signals, halt, give)
        })?;
        // SQLite heeds nothing within a sort or a function, so a late worker is not waited for.
        let cause = loop {
            match received.recv_timeout(self.timeout.saturating_sub(began.elapsed())) {
                Ok(piece) => match take(piece) {
                    Ok(()) => {}
                    Err(error) => break error,
                },
                Err(RecvTimeoutError::Timeout) if began.elapsed() < self.timeout => {}
                Err(RecvTimeoutError::Timeout) => break self.too_slow(),
                Err(RecvTimeoutError::Disconnected) => {
                    return worker.join().unwrap_or_else(|_| Err(anyhow!("the query crashed")));
                }
            }
        };
        halt.get().inspect(|halt| halt());
        Err(cause)
    }

    fn too_slow(&self) -> anyhow::Error {
        let limit = Period(self.timeout);
        anyhow!("the query took longer than {limit}; {NARROW_IT}, or raise the timeout")
    }
}

/// Ends a statement at its next row.
type Halt = OnceLock<Box<dyn Fn() + Send + Sync>>;

const NARROW_IT: &str = "narrow it with WHERE on timestamp or device_id";
const NICENESS: i32 = 10;

#[cfg(not(feature = "query"))]
mod engine {
    use super::*;

    pub fn check(_: &str, _: &Context) -> Result<(), Problem> {
        Err(Problem::new("this build has no SQL", "use a build with the `query` feature"))
    }

    pub fn run(
        statement: &Statement,
        _: &Store,
        sources: &Context,
        _: Option<Bounds>,
        _: &Signals,
        _: &Halt,
        _: &mut dyn FnMut(Piece) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        Ok(check(&statement.sql, sources)?)
    }
}
