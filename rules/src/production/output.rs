//! What a machine made in one shift, and the figures that follow from it.

use std::time::Duration;

use millrace_model::{Field, FieldType, Value};
use serde::{Deserialize, Serialize};

use super::Production;
use crate::summary::NO_DATA;

const COUNT: FieldType = FieldType::Int;
const MEASURE: FieldType = FieldType::F64;

const COLUMNS: [(&str, FieldType); 17] = [
    ("shots", COUNT),
    ("parts", COUNT),
    ("rejects", COUNT),
    ("unassigned_shots", COUNT),
    ("counter_resets", COUNT),
    ("min_cycle_s", MEASURE),
    ("avg_cycle_s", MEASURE),
    ("max_cycle_s", MEASURE),
    ("planned_time_s", MEASURE),
    ("run_time_s", MEASURE),
    ("stop_time_s", MEASURE),
    ("unknown_time_s", MEASURE),
    ("stops", COUNT),
    ("availability_pct", MEASURE),
    ("performance_pct", MEASURE),
    ("quality_pct", MEASURE),
    ("oee_pct", MEASURE),
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Output {
    /// `None` until the counter has been read.
    pub(super) shots: Option<u64>,
    pub(super) rejects: Option<u64>,
    pub(super) parts: u64,
    /// Some shots were made with an unknown number of cavities.
    pub(super) parts_unknown: bool,
    /// Made while nobody was looking, either in this shift or before it.
    pub(super) unassigned_shots: u64,
    pub(super) resets: u64,
    /// The ideal time of the shots that were seen in planned time.
    pub(super) earned: Duration,
    pub(super) run: Duration,
    pub(super) stopped: Duration,
    pub(super) stops: u64,
    /// The part of `run` that turns into a stop unless a cycle ends soon.
    pub(super) in_doubt: Duration,
    /// The stop that is going on has been counted.
    pub(super) in_stop: bool,
    pub(super) timed_cycles: u32,
    pub(super) timed_total: Duration,
    pub(super) cycle_range: Option<(Duration, Duration)>,
}

impl Output {
    pub fn fields() -> impl Iterator<Item = Field> {
        COLUMNS.into_iter().map(|(name, ty)| Field::new(name, ty))
    }

    /// In the order of [`Self::fields`]. `planned` is the shift so far, less its breaks.
    pub fn values(&self, production: &Production, planned: Duration) -> [Value; COLUMNS.len()] {
        let seen = self.shots.is_some();
        let count = |count: Option<u64>| {
            count.filter(|_| seen).and_then(|it| it.try_into().ok()).map_or(NO_DATA, Value::Int)
        };
        let time = |time: Option<Duration>| time.filter(|_| seen).map_or(NO_DATA, seconds);
        let share = |part: Duration, whole: Duration| {
            (!whole.is_zero()).then(|| part.div_duration_f64(whole))
        };
        let parts = (!self.parts_unknown).then_some(self.parts);
        let known = self.run + self.stopped;
        let availability = share(self.run, known);
        let performance = production.ideal_cycle.and(share(self.earned, self.run));
        let quality = parts.filter(|parts| *parts > 0).zip(self.rejects);
        let quality = quality.map(|(parts, bad)| parts.saturating_sub(bad) as f64 / parts as f64);
        let oee = match (availability, performance, quality) {
            (Some(a), Some(p), Some(q)) => Some(a * p * q),
            (Some(_), ..) if self.shots == Some(0) => Some(0.0),
            _ => None,
        };
        [
            count(self.shots),
            count(parts),
            count(self.rejects),
            count(Some(self.unassigned_shots)),
            count(Some(self.resets)),
            time(self.cycle_range.map(|(shortest, _)| shortest)),
            time(self.timed_total.checked_div(self.timed_cycles)),
            time(self.cycle_range.map(|(_, longest)| longest)),
            seconds(planned),
            time(Some(self.run)),
            time(Some(self.stopped)),
            seconds(planned.saturating_sub(known)),
            count(Some(self.stops)),
            percent(availability),
            percent(performance),
            percent(quality),
            percent(oee),
        ]
    }
}

pub(crate) fn seconds(time: Duration) -> Value {
    Value::F64((time.as_secs_f64() * 1000.0).round() / 1000.0)
}

pub(crate) fn percent(share: Option<f64>) -> Value {
    share.map_or(NO_DATA, |share| Value::from_f64((share * 10_000.0).round() / 100.0))
}
