//! Transforms: steps that turn each record into none, one or many, and the chain that runs them.

mod chain;
mod json;
mod reason;
mod room;
mod rule_file;
mod script;
mod shapes;
pub mod steps;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use jiff::tz::TimeZone;
use millrace_model::{Record, Value};

pub use self::chain::{Chain, Outcome};
pub use self::json::{parse_json_object, parse_json_value};
pub use self::reason::without_values;
pub use self::rule_file::RuleFile;
pub use self::script::{Script, ScriptSettings};
pub use self::shapes::{Shapes, same_name};

pub const MOST_FIELDS: usize = 10_000;
/// Of all the rows that steps make of one.
const MOST_VALUES_MADE: usize = 1_000_000;

/// A step as the config gives it, checked and with its files read.
pub trait Transform: Send + Sync {
    fn start(&self, context: &Context) -> Box<dyn Step>;

    /// Told which fields are secret after this step, says which are before it.
    fn trace_secrets(&self, _secrets: &mut Secrets) {}
}

pub trait Step: Send {
    /// Given one record at a time, or all that an earlier step made of one.
    fn apply(&mut self, records: &mut Vec<Record>) -> Result<(), Failure>;

    /// Whether it wants many rows at once. A row at fault is then found by halving.
    fn takes_batches(&self) -> bool {
        false
    }

    fn memory(&mut self) -> Option<&mut steps::Seen> {
        None
    }
}

/// The text is stored and logged, so it holds no value of any record.
#[derive(Debug, PartialEq)]
pub enum Failure {
    /// The fault of a row, which becomes a reject.
    Row(String),
    /// No row's fault. The rows are held and tried again.
    Stalled(String),
}

impl Failure {
    /// Adds a row that a step has made to the count of values `made`.
    fn if_too_many(made: &mut usize, row: &Record) -> Result<(), Self> {
        *made += row.values.len().max(1);
        match *made {
            ..=MOST_VALUES_MADE => Ok(()),
            _ => Err(Self::Row(format!(
                "it makes more than {MOST_VALUES_MADE} values of one row; drop unneeded fields first"
            ))),
        }
    }

    fn of_field(name: &str, cause: &str) -> Self {
        Self::Row(format!("`{name}` {cause}"))
    }
}

/// What a running step knows beside its own settings.
#[derive(Clone)]
pub struct Context {
    pub zone: TimeZone,
    pub params: IndexMap<String, Value>,
    /// A step that waits asks this now and then, and stalls once it is true.
    pub is_interrupted: Arc<dyn Fn() -> bool + Send + Sync>,
}

impl Context {
    pub fn plain(zone: &TimeZone) -> Self {
        Self { zone: zone.clone(), params: IndexMap::new(), is_interrupted: Arc::new(|| false) }
    }
}

/// The fields that must not reach the disk as they were read.
#[derive(Debug, Default)]
pub struct Secrets {
    pub fields: BTreeSet<String>,
    /// Code stands between the source and a mask, so other fields may hold the same secret.
    pub untraceable: bool,
}

impl Secrets {
    pub fn contains(&self, name: &str) -> bool {
        self.fields.iter().any(|secret| same_name(secret, name))
    }

    /// Notes that a step makes the field `made` out of `source`.
    fn flows(&mut self, source: &str, made: &str) {
        if self.contains(made) {
            self.fields.insert(source.to_owned());
        }
    }

    /// Notes a step that may make any field out of any other.
    pub fn pass_through_code(&mut self) {
        self.untraceable |= !self.fields.is_empty();
    }
}
