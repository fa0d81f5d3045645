//! Follows the store's log for one window metric.
//!
//! Open windows are saved with the place in the log that they have reached, and together with any
//! results. After a kill the records since are read again, so none counts twice or not at all.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use millrace_model::written::TimeReader;
use millrace_model::{Record, Stamp, Timestamp, Uptime, Value};
use millrace_rules::window::{Admission, Windows};
use millrace_store::{Entry, Head, Limits, Selection, Store, Tail};
use serde::{Deserialize, Serialize};

use super::config::{Followed, WindowConfig};
use crate::background::Signals;
use crate::config::Config;
use crate::{clock, saved};

pub(super) const KEYS: &str = "windows/";
const READ_AT_ONCE: Limits = Limits { records: 256, bytes: 128 << 10 };
const SAVE_EVERY: Duration = Duration::from_secs(10);
/// Results wait for a save, and a large state is saved less often, to spare the flash memory.
const BYTES_SAVED_A_SECOND: f64 = 65_536.0;
const MOST_RESULTS_HELD: usize = 2_000;
/// A row dated further ahead is mistyped, and would make all the rest late.
const FURTHEST_AHEAD: Duration = Duration::from_secs(86_400);
/// Records are stamped in order, so one this much older than the newest shows a clock set back.
const CLOCK_SET_BACK: Duration = Duration::from_secs(60);

#[derive(Default, Serialize, Deserialize)]
struct Saved {
    position: Head,
    sources: IndexMap<Arc<str>, Windows>,
}

impl Saved {
    fn from_now(store: &Store) -> Self {
        Self { position: store.head(), ..Self::default() }
    }
}

/// Since the last save, which tells of them in events.
#[derive(Default)]
struct LeftOut {
    late: u64,
    undated: u64,
    no_room: u64,
}

pub(super) struct Follower {
    store: Store,
    gateway: String,
    pub id: String,
    config: Arc<WindowConfig>,
    tail: Tail,
    state: Saved,
    times: TimeReader,
    /// When each source last gave a record.
    heard: Vec<Uptime>,
    results: Vec<Record>,
    left_out: LeftOut,
    /// When to save what has been read since the last save.
    save_at: Option<Uptime>,
    no_save_before: Uptime,
}

impl Follower {
    /// The state of a metric that takes the records made from now on.
    pub fn start(store: &Store) -> impl Serialize {
        Saved::from_now(store)
    }

    pub fn new(store: &Store, whole: &Config, id: &str, config: &Arc<WindowConfig>) -> Self {
        let mut state: Saved =
            saved::load(store, &format!("{KEYS}{id}")).unwrap_or_else(|| Saved::from_now(store));
        let mut before = std::mem::take(&mut state.sources);
        for (source, followed) in &config.sources {
            let mut windows = before.swap_remove(source).unwrap_or_default();
            windows.adopt(&followed.plan);
            state.sources.insert(source.clone(), windows);
        }
        let selection = Selection {
            sources: Some(config.sources.keys().map(|id| id.to_string()).collect()),
            kinds: config.sources.values().map(|followed| followed.kind).collect(),
        };
        Self {
            store: store.clone(),
            gateway: whole.gateway.clone(),
            id: id.to_owned(),
            config: config.clone(),
            tail: store.tail(selection, state.position),
            state,
            times: TimeReader::new(whole.zone.clone(), None),
            heard: vec![clock::now().uptime; config.sources.len()],
            results: Vec::new(),
            left_out: LeftOut::default(),
            save_at: None,
            no_save_before: Uptime::default(),
        }
    }

    pub fn turn(&mut self, signals: &Signals) -> anyhow::Result<()> {
        let (now, config) = (clock::now(), self.config.clone());
        let clock = now.trusted_wall().filter(|_| config.time.is_none());
        let mut all = self.state.sources.values().zip(config.sources.values());
        if clock.is_some_and(|now| all.any(|(windows, it)| windows.is_due(&it.plan, now))) {
            // A window that the clock closes must first have every record made until now.
            let _ = self.store.flush();
        }
        loop {
            let batch = self.tail.read(READ_AT_ONCE)?;
            let is_last = batch.is_empty();
            batch.iter().for_each(|record| self.take(record, now));
            if self.results.len() >= MOST_RESULTS_HELD {
                self.save();
            }
            if signals.is_stopping() {
                return Ok(());
            } else if is_last {
                break;
            }
        }
        for (index, (source, followed)) in config.sources.iter().enumerate() {
            let (windows, plan) = (&mut self.state.sources[index], &followed.plan);
            let is_quiet = now.uptime.since(self.heard[index]) >= config.patience;
            let results = match clock {
                Some(now) if windows.is_due(plan, now) => windows.advance(plan, now),
                None if is_quiet && config.time.is_some() => windows.finish(plan),
                _ => continue,
            };
            self.keep(source, followed, results, now);
        }
        let is_due = !self.results.is_empty() || self.save_at.is_some_and(|due| now.uptime >= due);
        if is_due && now.uptime >= self.no_save_before {
            self.save();
        }
        Ok(())
    }

    fn take(&mut self, record: &Record, now: Stamp) {
        let config = self.config.clone();
        let Some((index, source, followed)) = config.sources.get_full(&record.schema.source) else {
            return;
        };
        self.save_at.get_or_insert(now.uptime + SAVE_EVERY);
        if record.schema.kind != followed.kind
            || config.filter.as_ref().is_some_and(|it| !it.matches(record))
        {
            return;
        }
        self.heard[index] = now.uptime;
        let Some(time) = self.time_of(record) else { return self.left_out.undated += 1 };
        let (windows, plan) = (&mut self.state.sources[index], &followed.plan);
        // While a source is quiet, a clock that is ahead closes windows and leaves no record.
        let set_back = config.time.is_none()
            && (windows.newest() > Some(time + CLOCK_SET_BACK)
                || windows.has_closed_past(plan, time.max(now.wall) + CLOCK_SET_BACK));
        let mut results = if set_back { windows.start_over(plan) } else { Vec::new() };
        results.extend(windows.advance(plan, time));
        match windows.add(plan, time, record) {
            Admission::InTime => {}
            Admission::Late => self.left_out.late += 1,
            Admission::NoRoom => self.left_out.no_room += 1,
        }
        self.keep(source, followed, results, now);
    }

    fn time_of(&mut self, record: &Record) -> Option<Timestamp> {
        let made = record.stamp.trusted_wall();
        let Some(field) = &self.config.time else { return made };
        let time = match &record.values[record.schema.index_of(field)?] {
            Value::Time(time) => *time,
            Value::Text(text) => self.times.read(text).ok()?,
            other => self.times.read(&other.to_string()).ok()?,
        };
        made.is_none_or(|made| time <= made + FURTHEST_AHEAD).then_some(time)
    }

    /// A result is stamped with the end of its window, unless it closed before that: a record
    /// from the future would make the next start doubt the clock.
    fn keep(
        &mut self,
        source: &Arc<str>,
        followed: &Followed,
        results: Vec<Vec<Value>>,
        now: Stamp,
    ) {
        for mut values in results {
            let wall = if let Value::Time(end) = values[1] { end.min(now.wall) } else { now.wall };
            values.insert(0, Value::from(&**source));
            self.results.push(Record::new(followed.schema.clone(), Stamp { wall, ..now }, values));
        }
    }

    pub fn save(&mut self) {
        let mut records = std::mem::take(&mut self.results);
        let LeftOut { late, undated, no_room } = std::mem::take(&mut self.left_out);
        for (count, event, cause) in [
            (late, "late_records", "came after a window of theirs had closed"),
            (undated, "undated_records", "had no believable time"),
            (no_room, "too_many_groups", "would have made too many groups"),
        ] {
            if count > 0 {
                tracing::warn!(source = self.id, "records {cause}; see the `{event}` events");
                let message = format!("Records that {cause}: {count}");
                records.push(Record::event(
                    &self.gateway,
                    &self.id,
                    clock::now(),
                    event,
                    &message,
                    Some(count),
                ));
            }
        }
        (self.state.position, self.save_at) = (self.tail.position(), None);
        let state = vec![saved::state(format!("{KEYS}{}", self.id), &self.state)];
        let bytes = state[0].1.as_ref().map_or(0, Vec::len) as f64;
        self.no_save_before = clock::now().uptime
            + Duration::from_secs_f64(bytes / BYTES_SAVED_A_SECOND).min(SAVE_EVERY);
        self.store.append(Entry { records, state, ..Entry::default() });
    }
}
