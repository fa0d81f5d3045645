//! Decides which records people hear of at once, and which wait for a summary. It does no I/O.
//!
//! An alarm chatters once it is raised twice within the period. Its changes are then held, with one
//! exception: people who last heard that it had cleared are told at once if it is active.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use millrace_model::{Kind, Record, RecordId, Timestamp, Uptime};
use millrace_rules::alarm::{Change, Level, Transition};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

/// Of one alarm's or event's lines, the newest that are kept.
const MOST_LINES: usize = 5;
/// Rows and readings each say something of their own.
const MOST_DATA_LINES: usize = 200;
const LONGEST_LINE: usize = 1_000;
/// With more alarms than this held back, the summary goes early, to keep the saved state small.
const MOST_HELD: usize = 100;

/// What happened to one alarm, or one sort of event, since people last heard of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Story {
    pub source: Arc<str>,
    pub name: Arc<str>,
    /// `None` for what is no alarm.
    pub level: Option<Level>,
    pub records: u64,
    pub raises: u64,
    /// After its last raise or clear.
    pub active: Option<bool>,
    pub chatters: bool,
    pub since: Option<Timestamp>,
    pub lines: Vec<Line>,
    pub newest: RecordId,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Line {
    pub time: Option<Timestamp>,
    pub state: Option<Change>,
    pub text: String,
}

/// Source, name and level: an alarm whose level is changed is news.
type Key = (Arc<str>, Arc<str>, Option<Level>);

#[derive(Clone, Default)]
struct Thread {
    untold: Option<Story>,
    urgent: bool,
    /// When it came by here, and when it happened: a backlog brings hours at once.
    last_raise: Option<(Instant, Uptime)>,
    chatters: bool,
    told_active: bool,
}

impl Thread {
    fn is_secretly_active(&self) -> bool {
        !self.told_active && self.untold.as_ref().is_some_and(|story| story.active == Some(true))
    }
}

#[derive(Clone)]
pub struct Digest {
    period: Duration,
    threads: IndexMap<Key, Thread>,
    /// `None` while nothing is held.
    pub summary_due: Option<Instant>,
}

impl Digest {
    pub fn new(period: Duration) -> Self {
        Self { period, threads: IndexMap::new(), summary_due: None }
    }

    pub fn period(&self) -> Duration {
        self.period
    }

    /// Gives what is to be told now.
    pub fn take_in(&mut self, records: &[Record], now: Instant) -> Vec<Story> {
        let period = self.period;
        let is_recent = |(seen, _)| now.duration_since(seen) < period;
        self.threads.retain(|_, it| it.untold.is_some() || it.last_raise.is_some_and(is_recent));
        for record in records {
            let (key, line) = describe(record);
            let thread = self.threads.entry(key.clone()).or_default();
            if line.state == Some(Change::Raised) {
                let happened = record.stamp.uptime;
                let last = thread.last_raise.replace((now, happened));
                thread.chatters =
                    last.is_some_and(|it| is_recent(it) && happened.since(it.1) < period);
            }
            let is_flip = matches!(line.state, Some(Change::Raised | Change::Cleared));
            thread.urgent |= !(is_flip && thread.chatters);
            thread.untold.get_or_insert_with(|| Story::new(key, record)).add(record, line);
        }
        let overflows = self.held().count() > MOST_HELD;
        self.release(now, |thread| thread.urgent || thread.is_secretly_active() || overflows)
    }

    /// Gives all that is held.
    pub fn summarise(&mut self, now: Instant) -> Vec<Story> {
        self.release(now, |_| true)
    }

    fn release(&mut self, now: Instant, is_due: impl Fn(&Thread) -> bool) -> Vec<Story> {
        let mut stories = Vec::new();
        for thread in self.threads.values_mut().filter(|thread| is_due(thread)) {
            let Some(story) = thread.untold.take() else { continue };
            thread.urgent = false;
            thread.told_active = story.active.unwrap_or(thread.told_active);
            stories.push(Story { chatters: thread.chatters, ..story });
        }
        let due = self.summary_due.unwrap_or(now + self.period);
        let holds_any = self.held().next().is_some();
        self.summary_due = holds_any.then_some(due);
        stories
    }

    fn held(&self) -> impl Iterator<Item = &Story> {
        self.threads.values().filter(|it| !it.urgent).filter_map(|it| it.untold.as_ref())
    }

    pub fn save(&self) -> Vec<u8> {
        serde_json::to_vec(&Vec::from_iter(self.held())).unwrap_or_default()
    }

    /// What an earlier run held back is due at once. A digest that is in use stays as it is.
    pub fn restore(&mut self, saved: Option<&[u8]>, now: Instant) {
        let saved = saved.filter(|_| self.threads.is_empty());
        let held: Option<Vec<Story>> = saved.and_then(|bytes| serde_json::from_slice(bytes).ok());
        for story in held.unwrap_or_default() {
            let key = (story.source.clone(), story.name.clone(), story.level);
            self.threads.entry(key).or_default().untold = Some(story);
            self.summary_due = Some(now);
        }
    }
}

impl Story {
    fn new((source, name, level): Key, first: &Record) -> Self {
        Self {
            source,
            name,
            level,
            records: 0,
            raises: 0,
            active: None,
            chatters: false,
            since: first.stamp.trusted_wall(),
            lines: Vec::new(),
            newest: first.id,
        }
    }

    fn add(&mut self, record: &Record, line: Line) {
        self.records += 1;
        self.newest = record.id;
        self.raises += u64::from(line.state == Some(Change::Raised));
        if let Some(state @ (Change::Raised | Change::Cleared)) = line.state {
            self.active = Some(state == Change::Raised);
        }
        let repeats_itself = matches!(record.schema.kind, Kind::Alarm | Kind::Event);
        if self.lines.len() >= if repeats_itself { MOST_LINES } else { MOST_DATA_LINES } {
            self.lines.remove(0);
        }
        self.lines.push(line);
    }
}

fn describe(record: &Record) -> (Key, Line) {
    let field = |name| record.get(name).map(|value| value.to_string()).unwrap_or_default();
    let (name, level, state, mut text) = match (Transition::of_record(record), record.schema.kind) {
        (Some(it), _) => (it.alarm, Some(it.level), Some(it.state), it.message.to_string()),
        (None, Kind::Event) => (field("event").into(), None, None, field("message")),
        (None, kind) => (kind.name().into(), None, None, record.to_json()),
    };
    if text.len() > LONGEST_LINE {
        text.replace_range(text.floor_char_boundary(LONGEST_LINE).., "…");
    }
    let line = Line { time: record.stamp.trusted_wall(), state, text };
    ((record.schema.source.clone(), name, level), line)
}
