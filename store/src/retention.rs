//! Which segments go, and in what order: those past `keep`; then, while space is short, delivered
//! history, the backlogs of removed outputs, and last the oldest undelivered readings.

use std::time::Duration;

use crate::claim::{self, Tally};
use crate::error::StoreError;
use crate::files;
use crate::lane::{Lane, PerLane};
use crate::loss::{self, Cause};
use crate::segment::{Segment, Unreadable};
use crate::shared::Shared;
use crate::state::State;

/// Even with `keep: 0s`, those who follow the log get this long to see a record.
const SHORTEST_KEEP: Duration = Duration::from_secs(2);

pub(crate) fn enforce(shared: &Shared) {
    let (mut removed, mut excess) = shared.change(|state| {
        state.ledger.tip.age = state.ledger.tip.age.at((shared.now)());
        let refused = std::mem::take(&mut state.space.full_disk) && state.is_stuck();
        let mut removed = state.remove_expired();
        let mut over_history = state.sealed_size().saturating_sub(state.capacity_for_history());
        if refused {
            over_history = over_history.max(state.working_room());
        }
        removed.extend(state.remove_delivered(over_history));
        state.remove_empty_orphans();
        let mut excess = state.sealed_size().saturating_sub(state.capacity());
        if refused && removed.is_empty() && state.must_sacrifice() {
            state.space.sacrificed = true;
            excess = excess.max(state.working_room());
        }
        (removed, excess)
    });
    while excess > 0 {
        let Some(victim) = shared.lock().next_victim() else { break };
        if evict(shared, victim) {
            excess = excess.saturating_sub(victim.size.into());
            removed.push(victim);
        }
    }
    // A disk that cannot take the note needs the space all the more. After a crash the segments
    // are then found missing, and counted as lost if they were still owed.
    if !removed.is_empty() && !matches!(shared.flush(), Err(StoreError::Closed)) {
        removed.iter().for_each(|segment| files::remove(&segment.path(&shared.files)));
    }
}

/// False if an output got to it while its records were being counted.
fn evict(shared: &Shared, segment: Segment) -> bool {
    let (lane, positions) = (segment.lane, segment.positions());
    let state = shared.lock();
    let claims = state.claims(lane, positions.clone());
    let counted_before = state.ledger.removed.damaged_blocks.clone();
    drop(state);
    let file = shared.open_segment(&segment, Unreadable::IsDamaged).ok().flatten();
    let tally = file.and_then(|file| {
        let blocks = file.blocks.iter();
        let intact = blocks.filter(|it| !counted_before.contains(&(lane, it.positions.start)));
        claim::tally_blocks(&claims, &file, intact).ok()
    });
    shared.change(|state| {
        let unchanged = state.claims(lane, positions.clone()) == claims
            && !state.in_flight(lane).overlaps(positions.clone());
        if unchanged && state.logs[lane].take_segment(segment.first).is_some() {
            state.lose(lane, positions, Cause::Full, tally);
        }
        unchanged
    })
}

impl State {
    fn is_stuck(&self) -> bool {
        self.write_error.is_some() || self.seal_error.is_some()
    }

    /// Not before memory runs short too, and only once: the space may go to another program.
    fn must_sacrifice(&self) -> bool {
        let log = &self.logs[Lane::Main];
        !self.space.sacrificed
            && log.memory_from(log.committed) > loss::memory_limit(Lane::Main) / 4
    }

    fn remove_expired(&mut self) -> Vec<Segment> {
        let (age, keep) = (self.ledger.tip.age, self.settings.keep.0.max(SHORTEST_KEEP));
        let mut expired = Vec::new();
        for lane in Lane::DELIVERED {
            expired.extend(self.delivered(lane, |segment| age.since(segment.sealed_at) > keep));
        }
        let resolved = &self.ledger.removed.gone[Lane::Rejects];
        let rejects = self.logs[Lane::Rejects].segments.iter();
        expired.extend(rejects.filter(|segment| resolved.covers(segment.positions())));
        self.remove(expired)
    }

    /// Rows first: a bulk load must not push out the machines' history.
    fn remove_delivered(&mut self, mut bytes: u64) -> Vec<Segment> {
        if bytes == 0 {
            return Vec::new();
        }
        let mut all = Lane::DELIVERED.map(|lane| self.delivered(lane, |_| true)).concat();
        all.sort_by_key(|segment| (segment.lane != Lane::Rows, segment.sealed_at));
        let enough = all.into_iter().take_while(|segment| {
            let needed = bytes > 0;
            bytes = bytes.saturating_sub(segment.size.into());
            needed
        });
        self.remove(enough.collect())
    }

    /// Those of a lane's oldest segments that no output is owed.
    fn delivered(&self, lane: Lane, is_old: impl Fn(&Segment) -> bool) -> Vec<Segment> {
        let mut owed = self.owed_to_any(lane, |_| true);
        if !self.rejects_are_durable() {
            owed.insert_all(&self.refused[lane]);
        }
        let old = self.logs[lane].segments.iter().take_while(|it| !self.cursors_lost && is_old(it));
        old.filter(|segment| !owed.overlaps(segment.positions())).copied().collect()
    }

    fn remove(&mut self, segments: Vec<Segment>) -> Vec<Segment> {
        for segment in &segments {
            self.logs[segment.lane].take_segment(segment.first);
            self.lose(segment.lane, segment.positions(), Cause::Full, Some(Tally::new()));
        }
        segments
    }

    /// Rows and rejects go only if an input that cannot wait has pushed them far past their quota.
    fn next_victim(&self) -> Option<Segment> {
        let live = PerLane::from_fn(|lane| self.owed_to_any(lane, |output| !output.orphan));
        let oldest = |lane: Lane, orphaned_only: bool| {
            let spared = if orphaned_only { live[lane].clone() } else { self.in_flight(lane) };
            self.logs[lane].segments.iter().find(|it| !spared.overlaps(it.positions())).copied()
        };
        let overflowing = |lane: Lane, quota: u64| {
            oldest(lane, false).filter(|_| self.logs[lane].sealed_size() > quota * 2)
        };
        oldest(Lane::Rows, true)
            .or_else(|| oldest(Lane::Main, true))
            .or_else(|| overflowing(Lane::Rejects, self.rejects_quota()))
            .or_else(|| oldest(Lane::Main, false).filter(|_| self.readings_outweigh_rows()))
            .or_else(|| overflowing(Lane::Rows, self.rows_quota()))
            .or_else(|| oldest(Lane::Main, false))
    }

    fn readings_outweigh_rows(&self) -> bool {
        self.logs[Lane::Main].sealed_size() > self.logs[Lane::Rows].sealed_size()
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use millrace_model::{Field, FieldType, Kind, Record, Schema, Stamp};

    use super::*;
    use crate::{Limits, Reject, Selection, Store, StoreSettings};

    fn reading(bytes: usize) -> Record {
        let schema = Schema::new("g", "s", Kind::Reading, [Field::new("text", FieldType::Text)]);
        let text = String::from_iter((0..bytes).map(|_| fastrand::alphanumeric()));
        Record::new(schema, Stamp::default(), vec![text.into()])
    }

    #[test]
    fn a_full_disk_keeps_the_segment_of_a_reject_that_it_cannot_store() {
        let directory = tempfile::tempdir().unwrap();
        let settings = StoreSettings::default();
        let open = || Store::open(directory.path(), &settings, "g", Stamp::default).unwrap();
        for bytes in [1, 2] {
            let store = open();
            store.cursor("plant", Selection::everything());
            store.append(reading(bytes).into());
        }
        let (store, hot) = (open(), directory.path().join("hot"));
        fs::remove_dir(&hot).and_then(|()| fs::write(&hot, "in the way")).unwrap();
        let mut plant = store.cursor("plant", Selection::everything());
        let one = Limits { records: 1, bytes: 1 << 20 };
        let taken = plant.read(Lane::Main, one).unwrap().unwrap();
        plant.acknowledge(taken.end, None);
        let mut refused = plant.read(Lane::Main, one).unwrap().unwrap();
        let record = refused.records.remove(0);
        let reject = Reject { by: "plant".into(), reason: "no".into(), origin: None, record };
        plant.acknowledge_rejecting(refused.end, None, vec![reject]).unwrap();
        store.flush().unwrap_err();
        store.shared.lock().space.full_disk = true;
        enforce(&store.shared);
        let kept = Vec::from_iter(store.shared.lock().logs[Lane::Main].segments.clone());
        assert_eq!(Vec::from_iter(kept.iter().map(|it| it.first)), [1]);
    }

    #[test]
    fn a_disk_that_stays_full_costs_the_backlog_once_and_only_when_memory_is_short() {
        let directory = tempfile::tempdir().unwrap();
        let settings = StoreSettings { max_size: "2MiB".parse().ok(), ..Default::default() };
        let open = || Store::open(directory.path(), &settings, "g", Stamp::default).unwrap();
        for _ in 0..5 {
            let store = open();
            store.cursor("plant", Selection::everything());
            store.append(reading(200 << 10).into());
        }
        let store = open();
        let hot = directory.path().join("hot");
        fs::remove_dir(&hot).and_then(|()| fs::write(&hot, "in the way")).unwrap();
        let lost_after_refusal_of = |bytes| {
            store.append(reading(bytes).into());
            store.flush().unwrap_err();
            store.shared.lock().space.full_disk = true;
            enforce(&store.shared);
            store.status().lost
        };
        assert_eq!(lost_after_refusal_of(10), 0);
        lost_after_refusal_of(3 << 20);
        lost_after_refusal_of(10);
        store.close();
        assert_eq!(store.status().lost, 2);
    }
}
