//! A table or query of MySQL or PostgreSQL, read in the order of its key, one page at a time.

mod clipping;
mod column;
mod page;
mod session;
mod settings;
mod window;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use jiff::tz::TimeZone;
use millrace_model::{Field, FieldType, Schema, Value};
use serde::{Deserialize, Serialize};

use self::page::{Page, Row};
use self::session::Session;
pub use self::settings::SqlSettings;
use self::window::{Scale, Window};
use super::{Batch, Checkpoint, Flow, Input, RowOrigin, Setup};
use crate::fingerprint::fingerprint;
use crate::net::sql::SqlServer;

/// No text has this byte.
const NULL: &[u8] = &[0xff];
const LARGEST_ROW: usize = 4 << 20;
const TOO_LARGE: &str = "the row is larger than 4 MiB; leave its large columns out with a `query`";

/// Where a pass is.
#[derive(Serialize, Deserialize)]
struct Position {
    /// The fingerprint of the query and its order. Another one starts from its first row.
    query: u64,
    /// The cells, as SQL, by which the last row was sorted.
    after: Vec<String>,
}

struct Database {
    settings: SqlSettings,
    setup: Setup,
    server: SqlServer,
    zone: TimeZone,
    page_size: usize,
    /// Less after a page of large rows, so that the server does not send many in vain.
    next_page_size: usize,
    /// Only during a pass: a connection that idles for hours is dead when it is needed.
    session: Option<Session>,
    position: Option<Position>,
    /// Only for an incremental read.
    window: Option<Window>,
    /// That of the last batch, whose tags are the indices of its rows.
    page: Page,
    schema: Option<Arc<Schema>>,
}

#[async_trait(?Send)]
impl Input for Database {
    async fn open(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let SqlSettings { table, incremental, .. } = &self.settings;
        let source = fingerprint(table.iter().chain(incremental));
        self.window = incremental.as_ref().map(|_| Window::restore(checkpoint, source));
        self.position = checkpoint.get(Checkpoint::PASS);
        Ok(())
    }

    async fn read(&mut self, batch: &mut Batch) -> Result<Flow> {
        let mut session = self.take_session().await?;
        let has_more = self.read_page(&mut session, batch).await;
        if has_more.with_context(|| self.server.url().to_string())? {
            self.session = Some(session);
            return Ok(Flow::More);
        }
        // Comparisons pass over nulls, so such rows would be missed without a word.
        if session.has_null().await? {
            let name = &session.order[0];
            let remedy = "fill it in, or use a `query` with COALESCE";
            batch.complain(format!("rows whose `{name}` is null cannot be followed; {remedy}"));
        }
        session.close().await;
        Ok(batch.end_pass())
    }

    fn origin(&self, row: u64) -> RowOrigin {
        let (page, row) = (&self.page, row as usize);
        let shown = page.key.iter().map(|&index| {
            format!("{}={}", page.columns[index].name, self.value(&page.rows[row], index))
        });
        let table = self.settings.table.as_deref().unwrap_or("query");
        RowOrigin {
            shown: format!("{table} {}", Vec::from_iter(shown).join(" ")),
            place: page
                .literals(row, &page.key)
                .ok()
                .and_then(|it| serde_json::to_string(&it).ok()),
        }
    }

    async fn read_again(&mut self, place: &str, batch: &mut Batch) -> Result<()> {
        let key: Vec<String> = serde_json::from_str(place).context("it is not of a database")?;
        let mut session = self.take_session().await?;
        self.page = session.find(&key).await?;
        self.session = Some(session);
        ensure!(!self.page.rows.is_empty(), "the row is no longer there");
        self.push([0], batch);
        Ok(())
    }

    async fn close(&mut self) {
        if let Some(session) = self.session.take() {
            session.close().await;
        }
    }
}

impl Database {
    async fn take_session(&mut self) -> Result<Session> {
        match self.session.take() {
            Some(session) => Ok(session),
            None => {
                let session = Session::open(&self.server, &self.settings, &self.setup).await;
                session.with_context(|| self.server.url().to_string())
            }
        }
    }

    /// Says whether more follow.
    async fn read_page(&mut self, session: &mut Session, batch: &mut Batch) -> Result<bool> {
        let query = session.fingerprint();
        let resumed = self.position.take().filter(|position| position.query == query);
        let (after, floor) = match (resumed, &mut self.window) {
            (Some(position), _) => (position.after, None),
            (None, Some(window)) => {
                window.begin_scan();
                (window.floor.after.clone(), window.floor.literal.as_deref())
            }
            (None, None) => (Vec::new(), None),
        };
        // One row more shows whether the page would end between two rows that sort alike.
        self.page = Page::default();
        self.page = session.page(&after, floor, self.next_page_size + 1).await?;
        let size = if self.page.is_cut { self.page.rows.len() - 1 } else { self.next_page_size };
        self.next_page_size = self.page_size.min(size + size.div_ceil(2));
        if self.page.rows.len() > size {
            let order = self.page.indices_of(&session.order)?;
            let after = self.page.literals(size - 1, &order)?;
            ensure!(
                self.page.literals(size, &order).ok().as_ref() != Some(&after),
                "several rows have the same `{}`; name in `key` the columns that tell them apart",
                session.order.join("`, `")
            );
            self.page.rows.truncate(size);
            self.position = Some(Position { query, after });
        }
        let has_more = self.position.is_some();
        if let Some(mut window) = self.window.take() {
            self.push_new_rows(&mut window, session, batch).await?;
            self.window = Some(window);
        } else {
            self.push(0..self.page.rows.len(), batch);
            self.position.iter().for_each(|position| batch.save(Checkpoint::PASS, position));
        }
        Ok(has_more)
    }

    async fn push_new_rows(
        &mut self,
        window: &mut Window,
        session: &mut Session,
        batch: &mut Batch,
    ) -> Result<()> {
        let page = &self.page;
        let Some(last) = page.rows.last() else { return Ok(()) };
        let rising = page.index_of(&session.order[0])?;
        let column = page.columns[rising].clone();
        let scale = Scale::new(&column, self.settings.overlap.as_deref().copied(), &self.zone)?;
        let mark_of = |row: &Row| row.cell(rising).and_then(|cell| column.kind.mark(cell));
        // By an id, a row is read once. By a time, each change within its second counts.
        let telling = if page.key == [rising] { rising..rising + 1 } else { 0..page.columns.len() };
        let identify = |(index, row): (usize, &Row)| {
            let cells = telling.clone().map(|column| row.cell(column).unwrap_or(NULL));
            // MySQL's zero date is before all others, and `infinity` is after them.
            let beyond = if row.cell(rising)?.starts_with(b"0") { i64::MIN } else { i64::MAX };
            Some((index, (mark_of(row).unwrap_or(beyond.into()), fingerprint(cells))))
        };
        let rows = page.rows.iter().enumerate().filter_map(identify);
        let (indices, new): (Vec<_>, Vec<_>) =
            rows.filter(|(_, (mark, row))| window.is_new(*mark, *row)).unzip();
        let Some(reached) = mark_of(last).or(new.last().map(|it| it.0)) else { return Ok(()) };

        let is_overflowing = window.is_full() && new.len() == page.rows.len();
        if is_overflowing && self.position.is_some() && !window.is_settled(reached, &scale) {
            // Rows can be forgotten only when no late one can join them: wait, and look again.
            window.waited_for = session.last().await?.rows.first().and_then(mark_of);
            tokio::time::sleep(scale.patience).await;
            self.position = None;
            return Ok(());
        }
        window.advance(&new, reached, &scale, batch);
        if let Some(position) = self.position.as_ref().filter(|_| is_overflowing) {
            window.settle(reached, position.after.clone(), batch);
        }
        self.push(indices, batch);
        Ok(())
    }

    fn push(&mut self, rows: impl IntoIterator<Item = usize>, batch: &mut Batch) {
        let names = || self.page.columns.iter().map(|column| column.name.as_str());
        let fits = |schema: &Arc<Schema>| schema.fields.iter().map(|it| &*it.name).eq(names());
        let schema = self.schema.take().filter(fits).unwrap_or_else(|| {
            self.setup.schema(names().map(|name| Field::new(name, FieldType::Any)).collect())
        });
        for index in rows {
            let row = &self.page.rows[index];
            if row.bytes() > LARGEST_ROW {
                batch.refuse(index as u64, TOO_LARGE, "");
                continue;
            }
            let values = (0..schema.fields.len()).map(|column| self.value(row, column));
            batch.push(index as u64, &schema, values.collect());
        }
        self.schema = Some(schema);
    }

    fn value(&self, row: &Row, column: usize) -> Value {
        let kind = self.page.columns[column].kind;
        row.cell(column).map_or(Value::Null, |cell| kind.value(cell, &self.zone))
    }
}
