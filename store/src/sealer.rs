//! The thread that turns full databases into segments, and does the store's housekeeping.

use std::time::{Duration, Instant};

use crate::error::Result;
use crate::hot::DatabaseId;
use crate::lane::Lane;
use crate::ledger::Checkpoint;
use crate::run::Run;
use crate::shared::{Shared, wait};
use crate::state::Phase;
use crate::{files, retention, segment};

const HOUSEKEEPING_EVERY: Duration = Duration::from_secs(2);

pub(crate) fn run(shared: &Shared) {
    loop {
        let mut state = shared.lock();
        state.sealer_wanted = false;
        let (checkpoint, phase) = (state.to_seal.take(), state.phase);
        drop(state);
        if let Some(checkpoint) = checkpoint {
            let outcome = seal(shared, &checkpoint);
            note_outcome(shared, checkpoint, outcome);
        }
        if phase >= Phase::LastSeal {
            return;
        }
        shared.measure_space();
        retention::enforce(shared);
        shared.change(|state| state.report_losses((shared.now)()));
        shared.wake_callers();

        let mut state = shared.lock();
        if !state.sealer_wanted && state.phase < Phase::LastSeal {
            let losses_due = state.losses_due.filter(|due| *due > Instant::now());
            let next = losses_due.into_iter().chain([Instant::now() + HOUSEKEEPING_EVERY]).min();
            wait(&shared.signals.sealer, &mut state, next);
        }
    }
}

/// Can be repeated after a failure or a crash at any point.
fn seal(shared: &Shared, checkpoint: &Checkpoint) -> Result<()> {
    let (files, tip) = (&shared.files, checkpoint.ledger.tip);
    for lane in Lane::ALL {
        let state = shared.lock();
        let covered =
            state.logs[lane].runs.iter().take_while(|it| it.positions.end <= tip.heads[lane]);
        let runs: Vec<Run> = covered.cloned().collect();
        let largest = state.seal_size() * 2;
        drop(state);
        for runs in in_segments(&runs, largest) {
            let segment = segment::write(files, lane, runs, tip.age.millis)?;
            // A failed sync cannot be repeated, so the runs stay, to be written anew.
            files::sync(&files.segments()).inspect_err(|_| files::remove(&segment.path(files)))?;
            let mut state = shared.lock();
            state.logs[lane].add_segment(segment);
            if lane == Lane::Main {
                let before = runs.iter().map(|run| run.bytes.len() as u64).sum();
                state.space.note_sealed(before, segment.size.into());
            }
        }
    }
    let size = checkpoint.save(files)?;
    shared.lock().space.checkpoint_size = size;
    let replaced =
        DatabaseId::list(files)?.into_iter().filter(|id| id.number <= checkpoint.database);
    replaced.for_each(|id| files::remove(&id.directory(files)));
    Ok(())
}

/// Space is freed a segment at a time. So what has piled up while the sealer was slow must not
/// become one segment, or the newest records would go with the oldest.
fn in_segments(runs: &[Run], largest: u64) -> impl Iterator<Item = &[Run]> {
    let mut size = 0;
    runs.chunk_by(move |run, next| {
        size += run.size();
        let joins = run.positions.end == next.positions.start && size + next.size() <= largest;
        size *= u64::from(joins);
        joins
    })
}

fn note_outcome(shared: &Shared, checkpoint: Checkpoint, outcome: Result<()>) {
    let mut state = shared.lock();
    let Err(error) = outcome else {
        state.seal_error = None;
        state.space.sacrificed = false;
        return;
    };
    state.to_seal.get_or_insert(checkpoint);
    let is_new = state.seal_error.replace(error.to_string()).is_none();
    state.space.full_disk |= error.is_disk_full();
    drop(state);
    if error.is_disk_full() {
        shared.release_reserve();
    }
    if is_new {
        tracing::warn!("the store cannot compress its newest records, and will try again: {error}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_segment_ends_at_a_gap_and_at_its_largest_size() {
        let run =
            |start| Run { positions: start..start + 1, schemas: [].into(), bytes: "a".into() };
        let runs = [0, 1, 2, 3, 4, 7, 8].map(run);
        let lengths = in_segments(&runs, runs[0].size() * 3).map(<[Run]>::len);
        assert_eq!(Vec::from_iter(lengths), [3, 2, 2]);
    }
}
