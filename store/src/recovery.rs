//! Rebuilds the state from the files: the checkpoint, the commits after it, and then the marks.
//! It needs no write to succeed, and opens no segment unless the checkpoint is lost.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::damage;
use crate::error::Result;
use crate::files::{self, Files};
use crate::hot::DatabaseId;
use crate::hot::commit::Commit;
use crate::lane::{Lane, PerLane, Stream};
use crate::ledger::{Change, Checkpoint, Ledger, Part};
use crate::loss::Cause;
use crate::marks::Marks;
use crate::ranges::Ranges;
use crate::run::Run;
use crate::segment::{Segment, SegmentFile, Unreadable};
use crate::settings::StoreSettings;
use crate::state::State;

/// Lets the agent judge its clock before the first `gap` event is stamped.
const FIRST_REPORT_AFTER: Duration = Duration::from_millis(300);

/// Returns the state, and the highest number that a database has had.
pub(crate) fn recover(files: &Files, settings: &StoreSettings) -> Result<(State, u64)> {
    files.remove_unfinished()?;
    let (checkpoint, checkpoints_intact) = Checkpoint::load(files)?;
    let (marks, segments) = (Marks::load(files)?, Segment::list(files)?);
    let checkpoint_lost = checkpoint.is_none() && !segments.is_empty();
    let Checkpoint { database: sealed, ledger } = checkpoint.unwrap_or_default();
    let mut state = State { settings: settings.clone(), ledger, ..State::default() };

    let databases = DatabaseId::list(files)?;
    let unsealed: Vec<_> = databases.iter().filter(|id| id.number > sealed).collect();
    let (mut runs, mut last_runs, mut all_durable) = (Vec::new(), 0, true);
    for id in &unsealed {
        let (commits, are_durable) = Commit::salvage(files, **id)?;
        all_durable &= are_durable;
        for commit in commits {
            state.ledger.tip = commit.tip;
            // A last commit that is not known to be durable is made again.
            if !all_durable {
                state.changed = commit.changes.iter().map(Change::part).collect();
                last_runs = commit.runs.len();
            }
            commit.changes.into_iter().for_each(|change| state.ledger.apply(change));
            runs.extend(commit.runs);
        }
    }
    let again = runs.iter().rev().take(last_runs).map(|(lane, run)| (*lane, run.positions.start));
    let again: Vec<_> = again.collect();
    let sealed_heads = state.place_segments(files, segments, checkpoint_lost);
    runs.into_iter().for_each(|(lane, run)| state.place_run(lane, run));
    state.cursors_lost = checkpoint_lost && marks.is_none();
    marks.into_iter().for_each(|marks| state.adopt(marks));
    if state.find_holes(sealed_heads) {
        let room = state.room_for_damage();
        unsealed.iter().for_each(|id| damage::set_aside(files, &id.log(files), room));
    }
    again.into_iter().for_each(|(lane, start)| state.logs[lane].committed = start);

    let last_database = databases.iter().map(|id| id.number).fold(sealed, u64::max);
    let is_untidy = !databases.is_empty() || (!checkpoints_intact && sealed > 0) || checkpoint_lost;
    // A segment must not make records durable ahead of their state. The next seal takes them then.
    if is_untidy && all_durable {
        state.to_seal = Some(Checkpoint { database: last_database, ledger: state.ledger.clone() });
    }
    state.visible_seqs = Arc::new(state.ledger.seqs.clone());
    state.losses_due = Some(Instant::now() + FIRST_REPORT_AFTER);
    Ok((state, last_database))
}

impl Ledger {
    fn raise_seq(&mut self, stream: Stream, seq: u64) -> bool {
        let last = self.seqs.entry(stream).or_default();
        seq > std::mem::replace(last, seq.max(*last))
    }
}

impl State {
    /// Returns where each lane's segments end.
    fn place_segments(
        &mut self,
        files: &Files,
        all: Vec<Segment>,
        checkpoint_lost: bool,
    ) -> PerLane<u64> {
        let mut ends = PerLane::default();
        for segment in all {
            let (lane, positions) = (segment.lane, segment.positions());
            if self.ledger.removed.gone[lane].covers(positions.clone()) {
                files::remove(&segment.path(files));
                continue;
            }
            ends[lane] = positions.end.max(ends[lane]);
            let tip = &mut self.ledger.tip;
            tip.heads[lane] = tip.heads[lane].max(positions.end);
            tip.age.millis = tip.age.millis.max(segment.sealed_at);
            self.logs[lane].add_segment(segment);
            if checkpoint_lost
                && lane != Lane::Rejects
                && let Ok(file) = SegmentFile::open(files, &segment, Unreadable::IsDamaged)
            {
                for block in &file.blocks {
                    self.ledger.raise_seq(Stream::of(&file.schemas[block.schema]), block.last_seq);
                }
                self.note(Part::Seqs);
            }
        }
        ends
    }

    /// A run may be sealed already, or have been committed again after a write that seemed to fail.
    fn place_run(&mut self, lane: Lane, run: Run) {
        for row in run.rows().filter(|_| lane != Lane::Rejects) {
            let seq = row.envelope().map_or(0, |envelope| envelope.seq);
            self.ledger.raise_seq(Stream::of(row.schema), seq);
        }
        let (log, positions) = (&mut self.logs[lane], run.positions.clone());
        let held =
            log.holder(positions.start).is_some_and(|it| it.positions().start < positions.end);
        if !held && !self.ledger.removed.gone[lane].covers(positions.clone()) {
            let index = log.runs.partition_point(|held| held.positions.start < positions.start);
            log.runs.insert(index, run);
        }
    }

    /// Takes from the marks what happened after the last commit that is left.
    fn adopt(&mut self, marks: Marks) {
        let kept_rejects = marks.rejects_head <= self.ledger.tip.heads[Lane::Rejects];
        let version = self.ledger.tip.outputs_version;
        for lane in Lane::ALL {
            self.ledger.tip.heads[lane] = self.ledger.tip.heads[lane].max(marks.visible[lane]);
        }
        for (stream, seq) in marks.seqs.iter() {
            // Rows are seen only once they are committed, so none of their numbers is in use.
            let seen = Lane::of(stream.kind) != Lane::Rows;
            if seen && self.ledger.raise_seq(stream.clone(), *seq) {
                self.note(Part::Seqs);
            }
        }
        // These marks must never pass for newer than what is committed from now on.
        self.ledger.tip.outputs_version = version.max(marks.outputs_version) + 1;
        if marks.outputs_version < version || !kept_rejects {
            return;
        }
        let mut outputs = marks.outputs;
        for output in outputs.values_mut() {
            for lane in Lane::DELIVERED {
                // An output may have been added or removed after records that were never committed.
                let unused = self.ledger.tip.heads[lane]..u64::MAX;
                if output.orphan {
                    output.progress.owed[lane].remove(unused);
                } else if output.selection.uses(lane) {
                    output.progress.owed[lane].insert(unused);
                }
            }
        }
        if outputs != self.ledger.outputs {
            let replaced = std::mem::replace(&mut self.ledger.outputs, outputs);
            let ids: Vec<_> = replaced.keys().chain(self.ledger.outputs.keys()).cloned().collect();
            ids.into_iter().for_each(|id| self.note(Part::Output(id)));
        }
    }

    /// Counts as lost whatever should be there and is not. True if some of it was not yet sealed.
    fn find_holes(&mut self, sealed_heads: PerLane<u64>) -> bool {
        let mut in_databases = false;
        for lane in Lane::ALL {
            let (head, log) = (self.ledger.tip.heads[lane], &mut self.logs[lane]);
            (log.committed, log.visible) = (head, head);
            let mut holes = Ranges::from(0..head);
            holes.remove_all(&self.ledger.removed.gone[lane]);
            log.segments.iter().for_each(|segment| holes.remove(segment.positions()));
            log.runs.iter().for_each(|run| holes.remove(run.positions.clone()));
            in_databases |= holes.overlaps(sealed_heads[lane]..head);
            holes.iter().for_each(|hole| self.lose(lane, hole, Cause::Damaged, None));
        }
        in_databases
    }
}
