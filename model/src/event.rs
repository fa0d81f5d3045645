//! Events have one shape, whoever makes them, so that they fit one index or table.

use std::sync::{Arc, LazyLock};

use crate::{Field, FieldType, Kind, Record, Schema, Stamp, Value};

/// The source of records about the gateway itself. No device or input may take this id.
pub const AGENT_SOURCE: &str = "millrace";

impl Field {
    pub fn of_events() -> Arc<[Self]> {
        static FIELDS: LazyLock<Arc<[Field]>> = LazyLock::new(|| {
            Arc::new([
                Field::new("event", FieldType::Text),
                Field::new("message", FieldType::Text),
                Field::new("count", FieldType::Int),
            ])
        });
        FIELDS.clone()
    }
}

impl Record {
    /// `event` is a word for programs, such as `offline`; `message` is a sentence for people;
    /// `count` is how many records or cycles it concerns.
    pub fn event(
        gateway: &str,
        source: &str,
        stamp: Stamp,
        event: &str,
        message: &str,
        count: Option<u64>,
    ) -> Self {
        let count = count.and_then(|count| count.try_into().ok()).map_or(Value::Null, Value::Int);
        let schema = Schema::new(gateway, source, Kind::Event, Field::of_events());
        Self::new(schema, stamp, vec![event.into(), message.into(), count])
    }
}
