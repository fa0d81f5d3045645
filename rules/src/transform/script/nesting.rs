//! Stops a run whose values nest without end. rhai has no limit for that, and walks a value by
//! recursion to copy, print or drop it.
//!
//! One operation adds at most a level, so it is enough to look at each variable now and then.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use rhai::{Array, Dynamic, FnPtr, Map, Scope};

use super::operators::Outcome;

const MOST_LEVELS: usize = 1_000;
const OPERATIONS_IN_A_ROUND: u64 = 2_048;

thread_local! {
    /// False in a run's first round, which is all that most runs have.
    static IS_DUE: Cell<bool> = const { Cell::new(false) };
    /// The variables that have been looked at in this round.
    static MEASURED: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

pub fn start_run() {
    IS_DUE.set(false);
}

pub fn count(operations: u64) {
    if operations.is_multiple_of(OPERATIONS_IN_A_ROUND) {
        IS_DUE.set(true);
        MEASURED.with_borrow_mut(Vec::clear);
    }
}

/// For each variable that the script is about to use.
pub fn check(name: &str, scope: &Scope) -> Outcome<()> {
    if !IS_DUE.get() || MEASURED.with_borrow(|all| all.iter().any(|it| it == name)) {
        return Ok(());
    }
    // A constant cannot grow, and `rules` may be large.
    let may_nest = |it: &&Dynamic| {
        !it.is_read_only() && (it.is_shared() || it.is_array() || it.is_map() || it.is_fnptr())
    };
    let Some(value) = scope.get(name).filter(may_nest) else { return Ok(()) };
    MEASURED.with_borrow_mut(|all| all.push(name.to_owned()));
    match fits(value, MOST_LEVELS, &mut HashSet::new()) {
        true => Ok(()),
        false => Err("arrays, maps or closures nest too deep; keep the items in one array".into()),
    }
}

/// `seen` has the captured variables, which closures may share or hold in a ring.
fn fits(value: &Dynamic, levels: usize, seen: &mut HashSet<*const Dynamic>) -> bool {
    let Some(left) = levels.checked_sub(1) else { return false };
    if value.is_shared() {
        let held = value.read_lock::<Dynamic>();
        held.is_none_or(|held| !seen.insert(&raw const *held) || fits(&held, levels, seen))
    } else if let Some(items) = value.read_lock::<Array>() {
        items.iter().all(|item| fits(item, left, seen))
    } else if let Some(members) = value.read_lock::<Map>() {
        members.values().all(|member| fits(member, left, seen))
    } else if let Some(closure) = value.read_lock::<FnPtr>() {
        closure.iter_curry().all(|captured| fits(captured, left, seen))
    } else {
        true
    }
}
