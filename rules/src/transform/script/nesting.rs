//! Stops a run whose values nest without end. rhai has no limit for that, and walks a value by
//! recursion to copy, print or drop it.
//!
//! One operation adds at most a level, so it is enough to look at each variable now and then.

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::{Duration, Instant};

use rhai::{Array, Dynamic, FnPtr, Map, Scope};

use super::operators::Outcome;
use super::watch;

const MOST_LEVELS: usize = 1_000;
const OPERATIONS_IN_A_ROUND: u64 = 2_048;
/// Keeps a loop over a large array linear. Little can nest meanwhile, as rhai measures a whole value
/// whenever it changes.
const REST_FOR_AN_ITEM: Duration = Duration::from_nanos(300);

thread_local! {
    static MEASURED: RefCell<Vec<Measured>> = const { RefCell::new(Vec::new()) };
}

struct Measured {
    variable: String,
    round: u64,
    rests_until: Instant,
}

pub fn start_run() {
    MEASURED.with_borrow_mut(Vec::clear);
}

/// For each variable that the script is about to use.
pub fn check(name: &str, scope: &Scope) -> Outcome<()> {
    // Most runs end within the first round.
    let round = watch::operations() / OPERATIONS_IN_A_ROUND;
    if round == 0 || !MEASURED.with_borrow_mut(|all| is_due(all, name, round)) {
        return Ok(());
    }
    // A constant cannot grow, and `rules` may be large.
    let may_nest = |it: &&Dynamic| {
        !it.is_read_only() && (it.is_shared() || it.is_array() || it.is_map() || it.is_fnptr())
    };
    let Some(value) = scope.get(name).filter(may_nest) else { return Ok(()) };
    let mut walk = Walk::default();
    if !walk.fits(value, MOST_LEVELS) {
        return Err("arrays, maps or closures nest too deep; keep the items in one array".into());
    }
    let rests_until = Instant::now() + REST_FOR_AN_ITEM * walk.items;
    MEASURED.with_borrow_mut(|all| {
        all.retain(|it| it.variable != name);
        all.push(Measured { variable: name.to_owned(), round, rests_until });
    });
    Ok(())
}

fn is_due(all: &mut [Measured], name: &str, round: u64) -> bool {
    all.iter_mut().find(|it| it.variable == name).is_none_or(|last| {
        std::mem::replace(&mut last.round, round) < round && last.rests_until <= Instant::now()
    })
}

#[derive(Default)]
struct Walk {
    /// The captured variables, which closures may share or hold in a ring.
    seen: HashSet<*const Dynamic>,
    items: u32,
}

impl Walk {
    fn fits(&mut self, value: &Dynamic, levels: usize) -> bool {
        let Some(left) = levels.checked_sub(1) else { return false };
        self.items = self.items.saturating_add(1);
        if value.is_shared() {
            let held = value.read_lock::<Dynamic>();
            held.is_none_or(|held| !self.seen.insert(&raw const *held) || self.fits(&held, levels))
        } else if let Some(items) = value.read_lock::<Array>() {
            items.iter().all(|item| self.fits(item, left))
        } else if let Some(members) = value.read_lock::<Map>() {
            members.values().all(|member| self.fits(member, left))
        } else if let Some(closure) = value.read_lock::<FnPtr>() {
            closure.iter_curry().all(|captured| self.fits(captured, left))
        } else {
            true
        }
    }
}
