//! An output's place in the log.

use std::sync::Arc;
use std::time::Duration;

use millrace_model::{ClockState, Record};

use crate::error::{Result, StoreError};
use crate::lane::{Lane, PerLane, Selection};
use crate::ledger::{Change, Output, Part, Progress};
use crate::ranges::Ranges;
use crate::rejects::Reject;
use crate::scan::{Filter, Limits, Scan};
use crate::shared::Listener;
use crate::state::State;
use crate::store::Store;

/// Reads what an output is owed. Reading moves only this value; acknowledging moves the output.
pub struct Cursor {
    store: Store,
    id: Arc<str>,
    selection: Arc<Selection>,
    scans: PerLane<Scan>,
    /// Where reading began. A backlog that is later put before that is not acknowledged with it.
    starts: PerLane<Option<u64>>,
    listener: Option<Arc<Listener>>,
}

/// A point up to which a lane can be acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    lane: Lane,
    start: u64,
    end: u64,
}

/// May hold no records, when all that was passed is for other outputs.
pub struct Batch {
    pub records: Vec<Record>,
    pub end: Mark,
    positions: Vec<u64>,
}

impl Batch {
    /// The point just after one of the records.
    pub fn after(&self, index: usize) -> Mark {
        Mark { end: self.positions[index] + 1, ..self.end }
    }
}

impl Store {
    /// A cursor at the oldest record that the output has not acknowledged. An output that the store
    /// does not know starts with the next record that is appended.
    pub fn cursor(&self, id: &str, selection: Selection) -> Cursor {
        let (id, selection): (Arc<str>, _) = (id.into(), Arc::new(selection));
        self.shared.change(|state| state.register(&id, &selection));
        let filter = Filter::whole_records(selection.clone());
        let scans = PerLane::from_fn(|lane| Scan::new(lane, 0, filter.clone()));
        Cursor {
            store: self.clone(),
            id,
            selection,
            scans,
            starts: PerLane::default(),
            listener: None,
        }
    }
}

impl State {
    fn register(&mut self, id: &Arc<str>, selection: &Arc<Selection>) {
        let known = self.ledger.outputs.get(id);
        if known.is_some_and(|output| !output.orphan && output.selection == *selection) {
            return;
        }
        let starts = if self.cursors_lost { PerLane::default() } else { self.ledger.tip.heads };
        let mut progress = known.map_or_else(Progress::default, |output| output.progress.clone());
        if known.is_none() {
            self.newcomers_start.get_or_insert(starts);
        }
        for lane in Lane::DELIVERED {
            if selection.uses(lane) {
                progress.owed[lane].insert(starts[lane]..u64::MAX);
            } else {
                progress.owed[lane] = Ranges::default();
            }
        }
        self.readers.remove(id);
        self.set_output(id, Some(Output { selection: selection.clone(), orphan: false, progress }));
    }

    pub fn set_output(&mut self, id: &Arc<str>, output: Option<Output>) {
        self.ledger.apply(Change::Output(id.clone(), output));
        self.note(Part::Output(id.clone()));
        self.commit_in_time();
    }

    /// Until the rejects are durable, their segment is the only copy on the disk.
    fn hold_for_rejects(&mut self, id: &Arc<str>, Mark { lane, start, end }: Mark) {
        if self.rejects_are_durable() {
            self.refused = PerLane::default();
        }
        let owed = self.ledger.outputs.get(id).map(|output| &output.progress.owed[lane]);
        if let Some(first) = owed.and_then(|owed| owed.first_in(start..end)) {
            self.refused[lane].insert(first.start..end);
        }
    }

    fn acknowledge(&mut self, id: &Arc<str>, mark: Mark, notes: Option<Vec<u8>>) {
        self.change_progress(id, |Output { progress, .. }| {
            progress.owed[mark.lane].remove(mark.start..mark.end);
            progress.frozen[mark.lane].remove(mark.start..mark.end);
            progress.state = notes.map(Arc::from).or(progress.state.take());
        });
        self.hasten_losses_of(id);
    }
}

impl Cursor {
    /// The records after those read so far, or `None` if there is nothing new. May read a file.
    pub fn read(&mut self, lane: Lane, limits: Limits) -> Result<Option<Batch>> {
        let (shared, scan) = (&self.store.shared, &mut self.scans[lane]);
        let state = shared.lock();
        let unread = scan.position..state.logs[lane].visible;
        let output = state.ledger.outputs.get(&self.id);
        let Some(owed) = output.and_then(|output| output.progress.owed[lane].first_in(unread))
        else {
            return Ok(None);
        };
        drop(state);
        scan.position = owed.start;
        let start = *self.starts[lane].get_or_insert(owed.start);
        let mut found = scan.read(shared, owed.end, limits)?;

        let mut state = shared.lock();
        let Some(output) = state.ledger.outputs.get(&self.id) else { return Ok(None) };
        state.screen(lane, &mut found, &output.progress.frozen[lane]);
        state.readers.entry(self.id.clone()).or_default().handed[lane] = scan.position;
        let (positions, records) = found.into_iter().unzip();
        Ok(Some(Batch { records, positions, end: Mark { lane, start, end: scan.position } }))
    }

    /// The output needs nothing before `mark` again. `notes` replace its [`Self::state`] with it.
    pub fn acknowledge(&mut self, mark: Mark, notes: Option<Vec<u8>>) {
        self.store.shared.change(|state| state.acknowledge(&self.id, mark, notes));
        if mark.lane == Lane::Rows {
            self.store.shared.wake_callers();
        }
    }

    /// The same, together with keeping records that the server refused.
    pub fn acknowledge_rejecting(
        &mut self,
        mark: Mark,
        notes: Option<Vec<u8>>,
        rejects: Vec<Reject>,
    ) -> Result<()> {
        self.store.shared.change(|state| {
            if state.rejects_are_full() {
                return Err(StoreError::RejectsFull);
            }
            state.hold_for_rejects(&self.id, mark);
            rejects.into_iter().for_each(|reject| state.reject(reject));
            state.acknowledge(&self.id, mark, notes);
            state.commit_within(Duration::ZERO);
            Ok(())
        })
    }

    /// Keeps the batch's stamps as they are for this output, even if the clock is set later.
    pub fn freeze(&mut self, batch: &Batch) {
        let unset = batch.records.iter().map(|record| record.stamp.clock == ClockState::Unset);
        let records: Vec<(bool, u64)> = unset.zip(batch.positions.iter().copied()).collect();
        self.store.shared.change(|state| {
            state.change_progress(&self.id, |output| {
                for alike in records.chunk_by(|one, next| one.0 == next.0).filter(|it| it[0].0) {
                    let positions = alike[0].1..alike[alike.len() - 1].1 + 1;
                    output.progress.frozen[batch.end.lane].insert(positions);
                }
            });
            state.commit_within(Duration::ZERO);
        });
    }

    /// Goes back to the oldest record that is not acknowledged.
    pub fn rewind(&mut self) {
        Lane::DELIVERED.into_iter().for_each(|lane| self.scans[lane].rewind());
        self.starts = PerLane::default();
        if let Some(reader) = self.store.shared.lock().readers.get_mut(&self.id) {
            reader.handed = PerLane::default();
        }
    }

    /// What the output last noted for itself.
    pub fn state(&self) -> Option<Vec<u8>> {
        let state = self.store.shared.lock();
        state.ledger.outputs.get(&self.id)?.progress.state.as_deref().map(Vec::from)
    }

    pub fn set_state(&mut self, notes: Vec<u8>) {
        let set = |output: &mut Output| output.progress.state = Some(notes.into());
        self.store.shared.change(|state| state.change_progress(&self.id, set));
    }

    /// `wake` is called, on any thread, when there may be more to read. It must be quick.
    pub fn on_commit(&mut self, wake: impl Fn() + Send + Sync + 'static) {
        self.listener = Some(self.store.shared.listen(self.selection.clone(), wake));
    }
}
