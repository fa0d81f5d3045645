//! One device's account of one shift.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use millrace_model::{Timestamp, Value};
use serde::{Deserialize, Serialize};

use super::Plan;
use crate::calendar::Shift;
use crate::production::{Output, percent, seconds};
use crate::summary::{NO_DATA, Tally};

/// A shift with less of its time covered has the status `partial`.
const COMPLETE: f64 = 0.99;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Sheet {
    pub shift: Shift,
    /// The times of the earliest and the latest poll.
    pub polled: Option<(Timestamp, Timestamp)>,
    pub readings: i64,
    pub covered: Duration,
    pub tallies: Vec<Tally>,
    pub output: Output,
    /// For each alarm, how often it was raised and how long it was active.
    pub alarms: IndexMap<Arc<str>, (i64, Duration)>,
    /// The time with any alarm active.
    pub alarmed: Duration,
}

impl Sheet {
    pub fn new(shift: Shift, plan: &Plan) -> Self {
        Self {
            shift,
            polled: None,
            readings: 0,
            covered: Duration::ZERO,
            tallies: plan.summary.tallies(),
            output: Output::default(),
            alarms: IndexMap::new(),
            alarmed: Duration::ZERO,
        }
    }

    /// The figures of the shift up to `until`, one for each of the plan's fields.
    pub fn row(&self, plan: &Plan, until: Timestamp) -> Vec<Value> {
        let Shift { name, start, end, .. } = &self.shift;
        let so_far = *start..until;
        let length = self.shift.overlap(&so_far).max(Duration::from_millis(1));
        let coverage = self.covered.div_duration_f64(length).min(1.0);
        let status = match self.polled {
            None => "no data",
            _ if coverage < COMPLETE => "partial",
            _ => "complete",
        };
        let mut row = vec![
            Value::from(&**name),
            Value::Time(*start),
            Value::Time(*end),
            status.into(),
            Value::Int(self.readings),
            percent(Some(coverage)),
        ];
        row.extend(plan.summary.values(&self.tallies));
        if let Some(production) = &plan.production {
            row.extend(self.output.values(production, self.shift.planned(&so_far)));
        }
        row.extend(if self.polled.is_none() { [NO_DATA; 3] } else { self.alarm_figures() });
        row
    }

    fn alarm_figures(&self) -> [Value; 3] {
        let each = self
            .alarms
            .iter()
            .map(|(name, (count, time))| format!("{name}: {count} ({:.0} s)", time.as_secs_f64()));
        let count = self.alarms.values().map(|(count, _)| count).sum();
        [Value::Int(count), seconds(self.alarmed), Vec::from_iter(each).join(" | ").into()]
    }
}
