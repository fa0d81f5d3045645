//! Runs steps in order. A row either gets through whole, with all that was made of it, or fails
//! whole, so that retrying a reject never doubles anything.

use millrace_model::Record;

use super::room::Room;
use super::{Failure, Step};

#[derive(Default)]
pub struct Chain {
    /// Each with the words that its failures start with.
    steps: Vec<(String, Box<dyn Step>)>,
    /// As it is at the start of each batch.
    room: Room,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub records: Vec<Record>,
    /// The index of each row that failed, rising, and why.
    pub failed: Vec<(usize, String)>,
}

impl Chain {
    /// The rows of a batch fail once what is made of them would take more bytes to store.
    pub fn within(bytes: u64) -> Self {
        Self { steps: Vec::new(), room: Room::of(bytes) }
    }

    pub fn push(&mut self, label: String, step: Box<dyn Step>) {
        self.steps.push((label, step));
    }

    /// Empties `rows`, unless a step stalls: then nothing has happened, and the error says why.
    pub fn run(&mut self, rows: &mut Vec<Record>) -> Result<Outcome, String> {
        let mut outcome = Outcome::default();
        if self.steps.is_empty() {
            outcome.records = std::mem::take(rows);
            return Ok(outcome);
        }
        outcome.records.reserve(rows.len());
        let mut room = self.room;
        if !self.steps.iter().any(|(_, step)| step.takes_batches()) {
            let mut made = Vec::new();
            for (index, row) in rows.drain(..).enumerate() {
                made.push(row);
                match apply(&mut self.steps, &mut made, &mut room) {
                    Ok(()) => outcome.records.append(&mut made),
                    Err(Failure::Row(why) | Failure::Stalled(why)) => {
                        outcome.failed.push((index, why));
                    }
                }
            }
            return Ok(outcome);
        }
        // Steps that come first and remember nothing need not be repeated while halving.
        let is_plain = |step: &mut Box<dyn Step>| !step.takes_batches() && step.memory().is_none();
        let plain = self.steps.iter_mut().position(|(_, step)| !is_plain(step)).unwrap_or(0);
        let (first, rest) = self.steps.split_at_mut(plain);
        let mut passed = Vec::new();
        for (index, row) in rows.iter().enumerate() {
            let mut made = vec![row.clone()];
            match apply(first, &mut made, &mut room) {
                Ok(()) => passed.push((index, made)),
                Err(Failure::Row(why) | Failure::Stalled(why)) => outcome.failed.push((index, why)),
            }
        }
        room = self.room;
        undoing_on_error(rest, |rest| halve(rest, &passed, &mut outcome, &mut room))?;
        outcome.failed.sort();
        rows.clear();
        Ok(outcome)
    }

    /// For when any failure is the whole answer.
    pub fn run_alone(&mut self, mut rows: Vec<Record>) -> Result<Vec<Record>, String> {
        let mut outcome = self.run(&mut rows)?;
        outcome.failed.pop().map_or(Ok(outcome.records), |(_, why)| Err(why))
    }

    /// Takes back one entry that [`Chain::memory_changes`] gave.
    pub fn restore_memory(&mut self, key: &str, value: &[u8]) {
        let memories = self.steps.iter_mut().filter_map(|(_, step)| step.memory());
        memories.for_each(|memory| memory.restore(key, value));
    }

    /// What must be stored with the rows so far, as keys that sort in the order to restore them.
    /// `None` deletes a key.
    pub fn memory_changes(&mut self) -> Vec<(String, Option<Vec<u8>>)> {
        let memories = self.steps.iter_mut().filter_map(|(_, step)| step.memory());
        memories.flat_map(|memory| memory.take_changes()).collect()
    }
}

type Steps = [(String, Box<dyn Step>)];

fn apply(steps: &mut Steps, records: &mut Vec<Record>, room: &mut Room) -> Result<(), Failure> {
    let applied = undoing_on_error(steps, |steps| {
        room.check()?;
        steps.iter_mut().try_for_each(|(label, step)| {
            if records.is_empty() {
                return Ok(());
            }
            step.apply(records).map_err(|failure| match failure {
                Failure::Row(why) => Failure::Row(format!("{label}: {why}")),
                Failure::Stalled(why) => Failure::Stalled(format!("{label}: {why}")),
            })
        })?;
        room.take(records)
    });
    applied.inspect_err(|_| records.clear())
}

/// A row that did not get through must not count as seen.
fn undoing_on_error<E>(
    steps: &mut Steps,
    work: impl FnOnce(&mut Steps) -> Result<(), E>,
) -> Result<(), E> {
    let memories = steps.iter_mut().filter_map(|(_, step)| step.memory());
    let counts: Vec<u64> = memories.map(|memory| memory.count()).collect();
    work(steps).inspect_err(|_| {
        let memories = steps.iter_mut().filter_map(|(_, step)| step.memory());
        memories.zip(counts).for_each(|(memory, count)| memory.forget_after(count));
    })
}

fn halve(
    steps: &mut Steps,
    rows: &[(usize, Vec<Record>)],
    outcome: &mut Outcome,
    room: &mut Room,
) -> Result<(), String> {
    let mut records: Vec<Record> = rows.iter().flat_map(|(_, made)| made).cloned().collect();
    match (apply(steps, &mut records, room), rows) {
        (Ok(()), _) => outcome.records.append(&mut records),
        (Err(Failure::Stalled(why)), _) => return Err(why),
        (Err(Failure::Row(why)), [(index, _)]) => outcome.failed.push((*index, why)),
        (Err(Failure::Row(_)), _) => {
            let (early, late) = rows.split_at(rows.len() / 2);
            halve(steps, early, outcome, room)?;
            halve(steps, late, outcome, room)?;
        }
    }
    Ok(())
}
