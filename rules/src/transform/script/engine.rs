//! A rhai engine with limits, and without what could block or reach outside.

use std::sync::LazyLock;

use jiff::tz::TimeZone;
use rhai::Engine;
use rhai::packages::{Package, StandardPackage};

pub const MOST_OPERATIONS: u64 = 5_000_000;
pub const MOST_TEXT_BYTES: usize = 8 << 20;
pub const MOST_ITEMS: usize = 500_000;
pub const MOST_VARIABLES: usize = 256;
pub const MOST_CALL_LEVELS: usize = 32;
pub const MOST_DEPTH: usize = 128;

static STANDARD: LazyLock<StandardPackage> = LazyLock::new(StandardPackage::new);

pub fn new(zone: &TimeZone) -> Engine {
    let mut engine = Engine::new_raw();
    STANDARD.register_into_engine(&mut engine);
    engine
        .set_max_operations(MOST_OPERATIONS)
        .set_max_string_size(MOST_TEXT_BYTES)
        .set_max_array_size(MOST_ITEMS)
        .set_max_map_size(MOST_ITEMS)
        .set_max_variables(MOST_VARIABLES)
        .set_max_call_levels(MOST_CALL_LEVELS)
        .set_max_expr_depths(MOST_DEPTH, MOST_DEPTH)
        .set_strict_variables(true)
        // They would bypass the operators that we replace.
        .set_fast_operators(false)
        .disable_symbol("eval")
        // What it binds is not counted in a value's size.
        .disable_symbol("curry")
        .on_progress(|_| super::watch::look());
    let no_sleep = || Err::<(), Box<rhai::EvalAltResult>>("a script may not sleep".into());
    engine.register_fn("sleep", move |_: rhai::INT| no_sleep());
    engine.register_fn("sleep", move |_: rhai::FLOAT| no_sleep());
    super::operators::register(&mut engine);
    super::patterns::register(&mut engine);
    super::helpers::register(&mut engine, zone);
    engine
}
