//! The unit that is stored and delivered.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Kind, Schema, Stamp, Value};

/// Unique everywhere and for ever, so that an output can store a record once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RecordId {
    /// Drawn at random at each start: a wiped or cloned store repeats no id.
    pub run: u64,
    /// Counts the records of that run.
    pub number: u64,
}

/// Always 29 characters, and those of one run sort in the order they were made.
impl fmt::Display for RecordId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{:012x}", self.run, self.number)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub id: RecordId,
    /// Counts up by one, from 1, for each source and kind.
    pub seq: u64,
    pub stamp: Stamp,
    pub schema: Arc<Schema>,
    /// One for each of the schema's fields.
    pub values: Vec<Value>,
}

impl Record {
    /// A record that has no `id` or `seq` yet: the store gives it both.
    pub fn new(schema: Arc<Schema>, stamp: Stamp, values: Vec<Value>) -> Self {
        debug_assert_eq!(schema.fields.len(), values.len());
        Self { id: RecordId::default(), seq: 0, stamp, schema, values }
    }

    /// A record of nulls, to see where a schema's records would go.
    pub fn blank(schema: &Arc<Schema>) -> Self {
        Self::new(schema.clone(), Stamp::default(), vec![Value::Null; schema.fields.len()])
    }

    /// The length of its texts, which is all of its size that the schema does not tell.
    pub fn text_bytes(&self) -> usize {
        let lengths = self.values.iter().map(|value| match value {
            Value::Text(text) | Value::Json(text) => text.len(),
            _ => 0,
        });
        lengths.sum()
    }

    /// What a user means by `name`: one of the values, or else a part of the envelope.
    pub fn get(&self, name: &str) -> Option<Cow<'_, Value>> {
        if let Some(index) = self.schema.index_of(name) {
            return Some(Cow::Borrowed(&self.values[index]));
        }
        let schema = &self.schema;
        Some(Cow::Owned(match name {
            "gateway" => Value::from(&*schema.gateway),
            "source" => Value::from(&*schema.source),
            "kind" => schema.kind.name().into(),
            // A row without an `id` of its own must not be given Millrace's.
            _ if schema.kind == Kind::Row => return None,
            "id" => self.id.to_string().into(),
            "device_id" => Value::from(&*schema.source),
            "timestamp" => Value::Time(self.stamp.wall),
            "seq" => Value::UInt(self.seq),
            _ => return None,
        }))
    }
}
