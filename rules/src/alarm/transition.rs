//! What an alarm record says.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use millrace_model::settings::Problem;
use millrace_model::{Field, FieldType, Kind, Record, Schema, Stamp, Value};
use serde::{Deserialize, Serialize};

/// The `level` of a reading or an alarm, from best to worst.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "UPPERCASE")]
pub enum Level {
    #[default]
    Normal,
    Unknown,
    Info,
    Warning,
    Critical,
}

impl Level {
    pub const ALL: [Self; 5] =
        [Self::Normal, Self::Unknown, Self::Info, Self::Warning, Self::Critical];

    pub fn name(self) -> &'static str {
        match self {
            Self::Normal => "NORMAL",
            Self::Unknown => "UNKNOWN",
            Self::Info => "INFO",
            Self::Warning => "WARNING",
            Self::Critical => "CRITICAL",
        }
    }

    /// The last field of a reading.
    pub fn field() -> Field {
        Field::new("level", FieldType::Text)
    }

    /// Does not allocate.
    pub fn value(self) -> Value {
        static VALUES: LazyLock<[Value; 5]> =
            LazyLock::new(|| Level::ALL.map(|it| it.name().into()));
        VALUES[self as usize].clone()
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A level that an alarm can have, as a setting: `info`, `warning` or `critical`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Severity(pub Level);

impl FromStr for Severity {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let mut levels = [Level::Info, Level::Warning, Level::Critical].into_iter();
        let level = levels.find(|level| level.name().eq_ignore_ascii_case(text));
        level
            .map(Self)
            .ok_or_else(|| Problem::unknown("level", text, ["info", "warning", "critical"]))
    }
}

millrace_model::text_setting!(Severity);

/// The `state` of an alarm record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Raised,
    Cleared,
    Acknowledged,
    Shelved,
    Unshelved,
}

impl Change {
    pub const ALL: [Self; 5] =
        [Self::Raised, Self::Cleared, Self::Acknowledged, Self::Shelved, Self::Unshelved];

    pub fn name(self) -> &'static str {
        match self {
            Self::Raised => "raised",
            Self::Cleared => "cleared",
            Self::Acknowledged => "acknowledged",
            Self::Shelved => "shelved",
            Self::Unshelved => "unshelved",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transition {
    pub alarm: Arc<str>,
    pub state: Change,
    pub level: Level,
    pub message: Arc<str>,
}

impl Transition {
    /// The shape of every alarm record of one source.
    pub fn schema(gateway: &str, source: &str) -> Arc<Schema> {
        static FIELDS: LazyLock<Arc<[Field]>> = LazyLock::new(|| {
            ["alarm", "state", "level", "message"].map(|it| Field::new(it, FieldType::Text)).into()
        });
        Schema::new(gateway, source, Kind::Alarm, FIELDS.clone())
    }

    /// `schema` comes from [`Self::schema`].
    pub fn record(&self, schema: &Arc<Schema>, stamp: Stamp) -> Record {
        let (alarm, message) = (Value::from(&*self.alarm), Value::from(&*self.message));
        let values = vec![alarm, self.state.name().into(), self.level.value(), message];
        Record::new(schema.clone(), stamp, values)
    }

    /// `None` for a record that is no alarm.
    pub fn of_record(record: &Record) -> Option<Self> {
        let (Kind::Alarm, [Value::Text(alarm), state, level, Value::Text(message)]) =
            (record.schema.kind, &record.values[..])
        else {
            return None;
        };
        Some(Self {
            alarm: alarm.as_str().into(),
            state: Change::ALL.into_iter().find(|it| Some(it.name()) == state.as_text())?,
            level: Level::ALL.into_iter().find(|it| Some(it.name()) == level.as_text())?,
            message: message.as_str().into(),
        })
    }
}
