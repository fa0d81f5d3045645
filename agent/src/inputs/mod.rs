//! Brings in the plant's other data as rows. A new type of input is one file that implements
//! [`InputSettings`] and [`Input`], its `mod` here, and one line in [`INPUT_TYPES`].

mod batch;
mod config;
mod corrections;
mod file;
#[cfg(feature = "http")]
mod http;
mod input;
mod intake;
mod kafka;
mod ledger;
mod loops;
mod message;
mod mqtt;
mod preview;
mod registry;
mod retry;
mod run;
mod serial;
mod service;
mod setup;
mod source;
#[cfg(feature = "sql")]
mod sql;
#[cfg(test)]
mod tests;

pub use self::batch::{Batch, Checkpoint};
pub use self::config::{CommonSettings, InputConfig};
pub use self::input::{Flow, Input, InputSettings, Nature, RowOrigin};
pub use self::ledger::{Counts, Ledger};
pub use self::loops::refuse_loops;
pub use self::preview::{Shown, preview};
pub use self::registry::{INPUT_TYPES, InputType};
pub use self::retry::Retrier;
pub use self::run::Run;
use self::service::Activity;
pub use self::service::{InputStatus, Inputs, State};
pub use self::setup::{Mode, Partition, Setup};
pub use self::source::PLACE;
