//! What SQLite lacks for working with times.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::sync::Arc;

use jiff::tz::TimeZone;
use millrace_model::Timestamp;
use millrace_model::settings::{Period, Problem};
use millrace_rules::window::Grid;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::{Connection, Error, Result};

use super::cells::{is_own_time, read_time, to_time};

/// Compares times as times. As text, `2027-01-02T05:00:00.000Z` is after `2027-01-02 06:00`.
pub const BY_TIME: &str = "by_time";

pub fn register(connection: &Connection, zone: &TimeZone) -> Result<()> {
    connection.create_collation(BY_TIME, compare_times)?;
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    let define = |name, arguments, function: fn(&Context, &TimeZone) -> Result<Option<String>>| {
        let zone = zone.clone();
        connection.create_scalar_function(name, arguments, flags, move |call| function(call, &zone))
    };
    define("local", 1, |call, zone| {
        let local =
            |time: Timestamp| zone.to_datetime(time.to_jiff()).strftime("%F %T").to_string();
        Ok(time_argument(call, 0, &TimeZone::UTC)?.map(local))
    })?;
    define("utc", 1, |call, zone| Ok(time_argument(call, 0, zone)?.map(|time| time.to_string())))?;
    let (zone, last) = (zone.clone(), RefCell::default());
    connection.create_scalar_function("time_bucket", 2, flags, move |call| {
        time_bucket(call, &zone, &mut last.borrow_mut())
    })
}

/// Rows come in the order of time, so most fall in the same bucket as the row before.
#[derive(Default)]
struct Bucket {
    size: String,
    start: Arc<str>,
    end: String,
}

fn time_bucket(call: &Context, zone: &TimeZone, last: &mut Bucket) -> Result<Option<Arc<str>>> {
    let [size, time] = [0, 1].map(|index| call.get_raw(index).as_bytes().unwrap_or_default());
    let held = last.start.as_bytes()..last.end.as_bytes();
    if !(size == last.size.as_bytes() && is_own_time(time) && held.contains(&time)) {
        let size = call.get_raw(0).as_str().unwrap_or_default();
        let grid = match size.parse::<Period>().map_err(failure)? {
            size if size >= Period::millis(1) => Grid::new(size.0, zone),
            _ => {
                return Err(failure(Problem::new(
                    "a bucket is too short",
                    "give a time such as '5m'",
                )));
            }
        };
        let Some(time) = time_argument(call, 1, &TimeZone::UTC)? else { return Ok(None) };
        let pane = grid.pane_at(time);
        let [start, end] = [pane, pane + 1].map(|pane| grid.start_of(pane).to_string());
        *last = Bucket { size: size.into(), start: start.into(), end };
    }
    Ok(Some(last.start.clone()))
}

fn failure(problem: Problem) -> Error {
    Error::UserFunctionError(problem.into())
}

fn time_argument(call: &Context, index: usize, zone: &TimeZone) -> Result<Option<Timestamp>> {
    to_time(call.get_raw(index), zone).map_err(failure)
}

fn compare_times(left: &str, right: &str) -> Ordering {
    if is_own_time(left.as_bytes()) && is_own_time(right.as_bytes()) {
        return left.cmp(right);
    }
    let key = |text| read_time(text, &TimeZone::UTC).map_err(|_| text);
    key(left).cmp(&key(right))
}
