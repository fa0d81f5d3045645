//! What every part of Millrace shares: records, values, time, and how settings files are read.

mod event;
mod json;
mod record;
mod schema;
pub mod settings;
pub mod table_file;
mod template;
mod time;
mod value;
pub mod written;

pub use event::AGENT_SOURCE;
pub use json::{write_json_text, write_json_value};
pub use record::{Record, RecordId};
pub use rust_decimal::Decimal;
pub use schema::{ENVELOPE_FIELDS, Field, FieldType, Kind, Schema};
pub use template::{Placeholder, Template};
pub use time::{BootId, ClockState, Stamp, Timestamp, Uptime};
pub use value::{Reason, Text, Value};
