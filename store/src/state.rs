//! All that the store's threads and its callers share. Nothing here does I/O.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::{Duration, Instant};

use millrace_model::{ClockState, Record, RecordId};

use crate::backlog::Counts;
use crate::lane::{Lane, PerLane, Stream};
use crate::ledger::{Checkpoint, Ledger, Output, Part};
use crate::log::Log;
use crate::ranges::Ranges;
use crate::settings::StoreSettings;
use crate::shared::Listener;
use crate::space::Space;

/// How long an alarm waits for the disk before it goes out regardless, and how long a reading.
pub const ALARM_PATIENCE: Duration = Duration::from_millis(200);
const READING_PATIENCE: Duration = Duration::from_secs(2);
/// A commit that takes longer counts as a failure.
pub const STALL: Duration = Duration::from_secs(10);
/// Acknowledgements ride on the next commit of records, and get their own only if none comes.
pub const LAZY_COMMIT: Duration = Duration::from_secs(15);
/// A bulk load is committed in pieces of this size, without waiting for the interval.
const FULL_RUN: u64 = 192 << 10;

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(crate) enum Phase {
    #[default]
    Open,
    LastCommit,
    LastSeal,
    Closed,
}

#[derive(Default)]
pub(crate) struct State {
    pub settings: StoreSettings,
    pub gateway: String,
    pub phase: Phase,
    pub logs: PerLane<Log>,
    /// Includes what is not yet committed, which is named in `changed`.
    pub ledger: Ledger,
    pub changed: BTreeSet<Part>,
    pub last_id: RecordId,

    /// Counts changes of any kind, and those of them that are durable.
    pub changes: u64,
    pub durable_changes: u64,
    pub commit_due: Option<Instant>,
    /// When the writer will next look at `commit_due` without being woken.
    pub writer_wakes: Option<Instant>,
    pub writing_since: Option<Instant>,
    pub alarm_deadline: Option<Instant>,
    pub write_error: Option<String>,

    /// What the sealer is to make true.
    pub to_seal: Option<Checkpoint>,
    pub seal_error: Option<String>,
    pub sealer_wanted: bool,
    pub space: Space,
    pub lost: u64,
    pub losses_due: Option<Instant>,

    /// What outputs have passed while refusing some of it. It counts until those rejects are durable.
    pub refused: PerLane<Ranges>,
    pub marks_stale: bool,
    pub visible_seqs: Arc<BTreeMap<Stream, u64>>,
    pub readers: HashMap<Arc<str>, Reader>,
    /// No file told where the outputs stood, so they start at the oldest record.
    pub cursors_lost: bool,
    /// Where the first output that is new in this config started.
    pub newcomers_start: Option<PerLane<u64>>,
    pub listeners: Vec<Weak<Listener>>,
    pub wakers: Vec<Waker>,
}

/// What is known of an output only while the store is open.
#[derive(Default)]
pub(crate) struct Reader {
    /// What it is owed below this, it holds in memory and may deliver at any moment.
    pub handed: PerLane<u64>,
    pub counts: Counts,
}

impl State {
    pub fn commit_within(&mut self, wait: Duration) {
        let due = Instant::now() + wait;
        self.commit_due = Some(self.commit_due.map_or(due, |earlier| earlier.min(due)));
    }

    /// Leaves the write itself a tenth of the interval.
    pub fn commit_in_time(&mut self) {
        self.commit_within(self.settings.commit_interval.0 * 9 / 10);
    }

    pub fn note(&mut self, part: Part) {
        if matches!(part, Part::Output(_) | Part::Progress(_)) {
            self.ledger.tip.outputs_version += 1;
            self.marks_stale = true;
        }
        self.changed.insert(part);
        self.changes += 1;
        self.commit_within(LAZY_COMMIT);
    }

    /// Does nothing if the output has been dropped.
    pub fn change_progress(&mut self, id: &Arc<str>, change: impl FnOnce(&mut Output)) {
        if let Some(output) = self.ledger.outputs.get_mut(id) {
            change(output);
            self.note(Part::Progress(id.clone()));
        }
    }

    pub fn append(&mut self, record: &mut Record) {
        let seq = self.ledger.seqs.entry(Stream::of(&record.schema)).or_default();
        *seq += 1;
        self.last_id.number += 1;
        (record.seq, record.id) = (*seq, self.last_id);
        let boot = Some(record.stamp.boot);
        if record.stamp.clock == ClockState::Unset && self.ledger.times.unset_boot != boot {
            self.ledger.times.unset_boot = boot;
            self.note(Part::Times);
        }
        self.push(Lane::of(record.schema.kind), record);
    }

    pub fn push(&mut self, lane: Lane, record: &Record) {
        let builder = &mut self.logs[lane].builder;
        let before = builder.size();
        builder.push(record);
        let after = builder.size();
        self.ledger.tip.heads[lane] += 1;
        self.changes += 1;
        if matches!(lane, Lane::Alarm | Lane::Main) {
            self.space.intake += after - before;
        }
        if lane == Lane::Alarm {
            self.alarm_deadline.get_or_insert_with(|| Instant::now() + ALARM_PATIENCE);
            self.commit_within(Duration::ZERO);
        } else if before < FULL_RUN && after >= FULL_RUN {
            self.commit_within(Duration::ZERO);
        } else if before == 0 {
            self.commit_in_time();
        }
    }

    /// Whether records have waited so long for a commit that they should go out without one.
    pub fn disk_is_too_slow(&self) -> bool {
        let readings_wait = || self.logs[Lane::Main].visible < self.ledger.tip.heads[Lane::Main];
        self.alarm_deadline.is_some_and(|deadline| deadline <= Instant::now())
            || (self.writing_for() > READING_PATIENCE && readings_wait())
    }

    pub fn rejects_are_durable(&self) -> bool {
        self.logs[Lane::Rejects].committed >= self.ledger.tip.heads[Lane::Rejects]
    }

    pub fn writing_for(&self) -> Duration {
        self.writing_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// Why new records are not being kept.
    pub fn failing(&self) -> Option<String> {
        let stalled = || (self.writing_for() > STALL).then(|| "the disk does not answer".into());
        self.write_error.clone().or_else(stalled)
    }
}
