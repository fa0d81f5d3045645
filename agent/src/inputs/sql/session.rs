//! The connection of one pass, and the queries that it sends.

use anyhow::{Result, ensure};

use super::SqlSettings;
use super::clipping::Clipping;
use super::column::Column;
use super::page::Page;
use crate::clock;
use crate::fingerprint::fingerprint;
use crate::inputs::{Partition, Setup};
use crate::net::sql::{Dialect, SqlConnection, SqlServer};

pub(super) struct Session {
    connection: SqlConnection,
    /// What stands after FROM.
    source: String,
    key: Vec<String>,
    /// The columns that rows are sorted by: the incremental one, then the key.
    pub order: Vec<String>,
    partition: Partition,
}

impl Session {
    pub async fn open(server: &SqlServer, settings: &SqlSettings, setup: &Setup) -> Result<Self> {
        let (mut connection, dialect) =
            (server.connect(settings.timeout()).await?, server.dialect());
        let read_only = match dialect {
            Dialect::MySql => "SET SESSION TRANSACTION READ ONLY",
            Dialect::Postgres => "SET default_transaction_read_only = on",
        };
        connection.execute(read_only.to_owned()).await?;
        let source = match &settings.table {
            Some(table) => {
                Vec::from_iter(table.splitn(2, '.').map(|it| dialect.quote(it))).join(".")
            }
            None => {
                let query =
                    settings.query.as_deref().unwrap_or_default().trim().trim_end_matches(';');
                let today = setup.zone.to_datetime(clock::now().wall.to_jiff()).date();
                format!("({}\n) AS selected", dialect.bind(query, &setup.params, today))
            }
        };
        let key = match &settings.table {
            _ if !settings.key.is_empty() => settings.key.clone(),
            Some(table) => primary_key(&mut connection, table, &source).await?,
            None => vec!["id".to_owned()],
        };
        let rising = settings.incremental.as_ref();
        let rest = key.iter().filter(|name| rising.is_none_or(|it| !it.eq_ignore_ascii_case(name)));
        let order = rising.into_iter().chain(rest).cloned().collect();
        Ok(Self { connection, source, key, order, partition: setup.partition })
    }

    pub fn fingerprint(&self) -> u64 {
        fingerprint(self.order.iter().chain([&self.source]))
    }

    /// The rows that sort after the cells `after`, or else those from `floor` on.
    pub async fn page(
        &mut self,
        after: &[String],
        floor: Option<&str>,
        size: usize,
    ) -> Result<Page> {
        let order = self.quoted(&self.order);
        // Spelled out, since MySQL uses no index for `(a, b) > (1, 2)`.
        let later = order.iter().zip(after).rev().fold(None, |rest, (name, cell)| match rest {
            Some(rest) => Some(format!("{name} >= {cell} AND ({name} > {cell} OR {rest})")),
            None => Some(format!("{name} > {cell}")),
        });
        let condition = later.or(floor.map(|floor| format!("{} >= {floor}", order[0])));
        let condition = condition.unwrap_or_else(|| format!("{} IS NOT NULL", order[0]));
        self.select(condition, &format!("ORDER BY {}", order.join(", ")), size).await
    }

    /// A row with the highest value of the incremental column.
    pub async fn last(&mut self) -> Result<Page> {
        let name = self.quoted(&self.order).swap_remove(0);
        self.select(format!("{name} IS NOT NULL"), &format!("ORDER BY {name} DESC"), 1).await
    }

    /// In the column that rows are first sorted by.
    pub async fn has_null(&mut self) -> Result<bool> {
        let name = self.quoted(&self.order).swap_remove(0);
        let condition = match self.connection.dialect() {
            // Its IS NULL also finds zero dates.
            Dialect::MySql => format!("{name} <=> NULL"),
            Dialect::Postgres => format!("{name} IS NULL"),
        };
        Ok(!self.select(condition, "", 1).await?.rows.is_empty())
    }

    pub async fn find(&mut self, key: &[String]) -> Result<Page> {
        ensure!(key.len() == self.key.len(), "the input has another `key` now");
        let names = self.quoted(&self.key);
        let equal = names.iter().zip(key).map(|(name, cell)| format!("{name} = {cell}"));
        self.select(Vec::from_iter(equal).join(" AND "), "", 1).await
    }

    pub async fn close(self) {
        self.connection.close().await;
    }

    async fn select(&mut self, condition: String, order: &str, size: usize) -> Result<Page> {
        let (source, share) = (&self.source, self.share().unwrap_or_default());
        let rows = format!("FROM {source} WHERE {condition} {share} {order} LIMIT {size}");
        // Asked each time, or a column that is added during a pass would be left out.
        let columns = columns(&mut self.connection, source).await?;
        let dialect = self.connection.dialect();
        let clipping = Clipping::of(columns, &self.order, dialect);
        let list = clipping.as_ref().map_or("*", |it| &it.select_list);
        let sql = match dialect {
            // Without an index, it would cut the cells of every row before it sorts them.
            Dialect::Postgres => format!("SELECT {list} FROM (SELECT * {rows}) AS page {order}"),
            Dialect::MySql => format!("SELECT {list} {rows}"),
        };
        let mut page = Page::fetch(&mut self.connection, sql, &self.key).await?;
        clipping.into_iter().for_each(|clipping| clipping.restore_columns(&mut page));
        Ok(page)
    }

    fn share(&self) -> Option<String> {
        let Partition { index, count } = Some(self.partition).filter(|it| it.count > 1)?;
        let key = self.quoted(&self.key).join(", ");
        let hash = match self.connection.dialect() {
            Dialect::MySql => format!("CRC32(CONCAT_WS(',', {key}))"),
            Dialect::Postgres => format!("abs(hashtext(concat_ws(',', {key}))::bigint)"),
        };
        Some(format!("AND {hash} % {count} = {index}"))
    }

    fn quoted(&self, names: &[String]) -> Vec<String> {
        names.iter().map(|name| self.connection.dialect().quote(name)).collect()
    }
}

/// From one row of nulls, since the drivers show no columns of an empty result.
async fn columns(connection: &mut SqlConnection, source: &str) -> Result<Vec<Column>> {
    let none = format!("(SELECT * FROM {source} LIMIT 0) AS no_rows");
    let sql = format!("SELECT no_rows.* FROM (SELECT 1) AS one_row LEFT JOIN {none} ON TRUE");
    Ok(Page::fetch(connection, sql, &[]).await?.columns)
}

async fn primary_key(
    connection: &mut SqlConnection,
    table: &str,
    quoted: &str,
) -> Result<Vec<String>> {
    let names: Vec<String> = match connection.dialect() {
        Dialect::MySql => {
            let sql = format!("SHOW KEYS FROM {quoted} WHERE Key_name = 'PRIMARY'");
            connection.fetch_text::<5>(sql).await?.into_iter().map(|[.., name]| name).collect()
        }
        Dialect::Postgres => {
            let sql = format!(
                "SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid \
                 AND attnum = ANY(indkey) WHERE indisprimary AND indrelid = {}::regclass \
                 ORDER BY array_position(indkey::int2[], attnum)",
                Dialect::Postgres.literal(quoted)
            );
            connection.fetch_text(sql).await?.into_iter().map(|[name]| name).collect()
        }
    };
    ensure!(!names.is_empty(), "`{table}` has no primary key; name a row's own columns in `key`");
    Ok(names)
}
