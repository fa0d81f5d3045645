//! Keeps all that SQLite holds in memory, and within a limit.

use std::sync::Once;

use millrace_model::settings::ByteSize;
use rusqlite::{Connection, OpenFlags, Result, ffi};

/// For all queries together, and never more than a quarter of the machine's.
const MOST: ByteSize = ByteSize(256 << 20);

pub fn limit() -> ByteSize {
    MOST.min(ByteSize(crate::memory::total() / 4))
}

/// `memdb` keeps even temporary files off the disk.
pub fn open() -> Result<Connection> {
    static CONFIGURED: Once = Once::new();
    let limit = limit().0 as i64;
    // Such a file grows by doubling, and could otherwise be refused at half the limit.
    #[expect(unsafe_code, reason = "rusqlite has no call for this setting")]
    // SAFETY: it takes an `i64`, and every use of SQLite waits for it here.
    CONFIGURED.call_once(|| unsafe {
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMDB_MAXSIZE, limit / 8 * 7);
    });
    let connection = Connection::open_in_memory_with_flags_and_vfs(OpenFlags::default(), "memdb")?;
    connection.pragma_update(None, "hard_heap_limit", limit)?;
    Ok(connection)
}

/// With temporary files, SQLite sorts in runs that fit the CPU's cache, in half the time. Several
/// such files would use up the limit with room that they only reserve, so only a lone sort gets one.
pub fn choose_sorting(connection: &Connection, sql: &str) -> Result<()> {
    let is_lone_sort = holders_of_rows(connection, sql).is_ok_and(|it| it == ["SorterOpen"]);
    connection.pragma_update(None, "temp_store", if is_lone_sort { "file" } else { "memory" })
}

/// The instructions of the statement's program that make a place for rows.
fn holders_of_rows(connection: &Connection, sql: &str) -> Result<Vec<String>> {
    let mut program = connection.prepare(&format!("EXPLAIN {sql}"))?;
    let (mut instructions, mut holders) = (program.raw_query(), Vec::new());
    while let Some(instruction) = instructions.next()? {
        let name: String = instruction.get("opcode")?;
        if ["SorterOpen", "OpenEphemeral", "OpenAutoindex"].contains(&name.as_str()) {
            holders.push(name);
        }
    }
    Ok(holders)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lone_sort_gets_a_file() {
        let connection = open().unwrap();
        connection.execute_batch("CREATE TABLE t(a, b)").unwrap();
        let gets_a_file = |sql| {
            choose_sorting(&connection, sql).unwrap();
            connection.pragma_query_value(None, "temp_store", |row| row.get(0)) == Ok(1)
        };
        assert!(gets_a_file("SELECT a, avg(b) FROM t WHERE b > :start GROUP BY 1 ORDER BY 1"));
        assert!(!gets_a_file("SELECT a FROM t GROUP BY 1 UNION ALL SELECT b FROM t GROUP BY 1"));
        assert!(!gets_a_file("SELECT count(DISTINCT a) FROM t GROUP BY b"));
    }
}
