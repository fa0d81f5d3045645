//! Stops a run that takes too much time or memory. rhai only counts operations, of which one may
//! be slow, and measures each value alone.

use std::cell::Cell;
use std::time::{Duration, Instant};

use rhai::Dynamic;

use super::nesting;

pub const LONGEST_RUN: Duration = Duration::from_secs(10);
const MOST_GROWTH_KIB: u64 = 256 << 10;
const OPERATIONS_BETWEEN_LOOKS: u64 = 32;
const TIME_BETWEEN_WEIGHINGS: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub enum Overrun {
    Time,
    Memory,
}

#[derive(Clone, Copy)]
struct Run {
    started: Instant,
    weighed: Instant,
    first_weight: Option<u64>,
}

thread_local! {
    static RUN: Cell<Option<Run>> = const { Cell::new(None) };
    /// rhai's own count leaves out the closures that `map`, `reduce` and their like call.
    static OPERATIONS: Cell<u64> = const { Cell::new(0) };
}

pub fn start_run() {
    RUN.set(None);
    OPERATIONS.set(0);
    nesting::start_run();
}

pub fn operations() -> u64 {
    OPERATIONS.get()
}

/// For each operation. A short script never reads the clock, and a quick one is never weighed.
pub fn look() -> Option<Dynamic> {
    let operations = OPERATIONS.get() + 1;
    OPERATIONS.set(operations);
    if !operations.is_multiple_of(OPERATIONS_BETWEEN_LOOKS) {
        return None;
    }
    let now = Instant::now();
    let mut run = RUN.get().unwrap_or(Run { started: now, weighed: now, first_weight: None });
    let mut overrun = (now - run.started > LONGEST_RUN).then_some(Overrun::Time);
    if now - run.weighed > TIME_BETWEEN_WEIGHINGS {
        run.weighed = now;
        if let Some(weight) = resident_kib()
            && weight > *run.first_weight.get_or_insert(weight) + MOST_GROWTH_KIB
        {
            overrun = Some(Overrun::Memory);
        }
    }
    RUN.set(Some(run));
    overrun.map(Dynamic::from)
}

/// Of the whole process, as nothing tells a thread's share.
fn resident_kib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.split_once("RssAnon:")?.1.split_whitespace().next()?.parse().ok()
}
