//! The thread that commits. It takes all that has changed, writes it as one commit, and shows it
//! to the readers once it is durable.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::error::{Result, StoreError};
use crate::files;
use crate::hot::commit::Commit;
use crate::hot::{Database, DatabaseId};
use crate::lane::{Lane, Stream};
use crate::ledger::{Checkpoint, Ledger, Part};
use crate::shared::{Guard, Shared, wait};
use crate::state::{LAZY_COMMIT, Phase, State};

/// Each commit costs memory in sled, however small it is.
const MOST_COMMITS: u32 = 1_024;
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// However short `keep` is, a database is not sealed for its age before this.
const SHORTEST_LIFE: Duration = Duration::from_secs(2);

pub(crate) struct Writer<'a> {
    shared: &'a Shared,
    database: Option<Database>,
    last_number: u64,
    /// When the oldest commit was made that the sealer has not been told of.
    unsealed_since: Option<Instant>,
    /// A database was given up, and its space should come back soon.
    abandoned: bool,
    retry_at: Option<Instant>,
}

/// The state at one moment.
struct Cut {
    commit: Commit,
    parts: BTreeSet<Part>,
    changes: u64,
    seqs: Arc<BTreeMap<Stream, u64>>,
    /// Present if this commit is its database's last.
    ledger: Option<Ledger>,
}

impl<'a> Writer<'a> {
    pub fn new(shared: &'a Shared, last_number: u64) -> Self {
        let (database, unsealed_since, retry_at) = (None, None, None);
        Self { shared, database, last_number, unsealed_since, abandoned: false, retry_at }
    }

    pub fn run(mut self) {
        loop {
            let state = self.wait_for_work();
            if state.phase > Phase::Open {
                if self.unsealed_since.is_some() || state.durable_changes < state.changes {
                    self.commit(state);
                } else {
                    drop(state);
                }
                return self.database.take().into_iter().for_each(|unused| self.give_up(unused));
            } else if self.retry_at.is_some_and(|time| time > Instant::now()) {
                self.go_on_in_memory(state);
            } else {
                self.commit(state);
            }
        }
    }

    fn wait_for_work(&self) -> Guard<'a> {
        let mut state = self.shared.lock();
        state.writing_since = None;
        loop {
            let due = self.retry_at.or_else(|| self.too_old_at(&state));
            let due = due.into_iter().chain(state.commit_due).min();
            if state.phase > Phase::Open || due.is_some_and(|due| due <= Instant::now()) {
                state.commit_due = None;
                return state;
            }
            // With a time to wake at, it need not be woken to learn of each acknowledgement.
            let wakes = due.into_iter().chain([Instant::now() + LAZY_COMMIT]).min();
            state.writer_wakes = wakes;
            wait(&self.shared.signals.writer, &mut state, wakes);
        }
    }

    /// Retention removes only what is sealed, so a slow store must seal before it is full.
    fn too_old_at(&self, state: &State) -> Option<Instant> {
        Some(self.unsealed_since? + (state.settings.keep.0 / 4).max(SHORTEST_LIFE))
    }

    fn commit(&mut self, mut state: Guard<'a>) {
        let mut cut = self.cut(&mut state);
        let blocked = state.seal_error.clone().filter(|_| state.too_much_is_unsealed());
        state.writing_since = Some(Instant::now());
        drop(state);
        let outcome = match blocked {
            Some(cause) => Err(StoreError::Failing(cause)),
            None => self.write(&mut cut.commit).or_else(|error| {
                if error.is_disk_full() {
                    self.shared.note_full_disk();
                }
                self.write(&mut cut.commit)
            }),
        };
        match outcome {
            Ok(()) => self.succeeded(cut),
            Err(error) => self.failed(cut, error),
        }
    }

    fn cut(&self, state: &mut State) -> Cut {
        let mut runs = Vec::new();
        for lane in Lane::ALL {
            let log = &mut state.logs[lane];
            log.cut(state.ledger.tip.heads[lane]);
            runs.extend(log.runs_from(log.committed).map(|run| (lane, run.clone())));
        }
        let (now, tip) = ((self.shared.now)(), &mut state.ledger.tip);
        tip.age = tip.age.at(now);
        tip.newest_time = now.trusted_wall().filter(|_| !runs.is_empty()).or(tip.newest_time);

        let (commits, bytes) = self.database.as_ref().map_or((0, 0), |it| (it.commits, it.bytes));
        let bytes = bytes + runs.iter().map(|(_, run)| run.size()).sum::<u64>();
        let is_last = commits >= MOST_COMMITS
            || bytes >= state.seal_size()
            || self.abandoned
            || state.phase > Phase::Open
            || self.too_old_at(state).is_some_and(|time| time <= Instant::now());
        let (parts, ledger) = (std::mem::take(&mut state.changed), &state.ledger);
        let changes = parts.iter().filter_map(|part| ledger.change(part)).collect();
        Cut {
            commit: Commit { tip: ledger.tip, changes, runs },
            parts,
            changes: state.changes,
            seqs: Arc::new(ledger.seqs.clone()),
            ledger: is_last.then(|| ledger.clone()),
        }
    }

    fn write(&mut self, commit: &mut Commit) -> Result<()> {
        let mut database = match self.database.take() {
            Some(database) => database,
            None => self.shared.files.prepare().and_then(|()| self.create())?,
        };
        let outcome = database.write(commit);
        if outcome.is_ok() {
            self.database = Some(database);
        } else {
            self.give_up(database);
        }
        outcome
    }

    fn give_up(&mut self, database: Database) {
        let (commits, directory) = (database.commits, database.id().directory(&self.shared.files));
        drop(database);
        if commits == 0 {
            files::remove(&directory);
        } else {
            self.abandoned = true;
        }
    }

    fn create(&mut self) -> Result<Database> {
        self.last_number += 1;
        let (id, files) = (DatabaseId::new(self.last_number), &self.shared.files);
        let room = self.shared.lock().room_to_claim();
        Database::create(files, id, room).inspect_err(|_| files::remove(&id.directory(files)))
    }

    fn succeeded(&mut self, cut: Cut) {
        let (heads, has_records) = (cut.commit.tip.heads, !cut.commit.runs.is_empty());
        let mut state = self.shared.lock();
        cut.commit.runs.into_iter().for_each(|(lane, run)| state.logs[lane].replace_run(run));
        Lane::ALL.into_iter().for_each(|lane| state.logs[lane].committed = heads[lane]);
        if Lane::ALL.into_iter().all(|lane| heads[lane] >= state.logs[lane].visible) {
            state.visible_seqs = cut.seqs;
        }
        state.durable_changes = cut.changes;
        let (recovered, is_open) = (state.write_error.take().is_some(), state.phase == Phase::Open);
        self.shared.reveal(state, heads);
        self.shared.wake_callers();
        self.retry_at = None;
        if recovered {
            tracing::info!("the store keeps records again");
        }
        let Some(ledger) = cut.ledger else {
            self.unsealed_since.get_or_insert_with(Instant::now);
            return;
        };
        (self.database, self.unsealed_since, self.abandoned) = (None, None, false);
        self.shared.change(|state| {
            state.to_seal = Some(Checkpoint { database: self.last_number, ledger });
            state.sealer_wanted = true;
        });
        if is_open && has_records {
            // Now, so that no alarm has to wait for it. The next commit meets any error again.
            self.database = self.create().ok();
        }
    }

    fn failed(&mut self, cut: Cut, error: StoreError) {
        if error.is_disk_full() {
            self.shared.note_full_disk();
        }
        let cause = match error {
            StoreError::Failing(cause) => cause,
            other => other.to_string(),
        };
        self.retry_at = Some(Instant::now() + RETRY_AFTER);
        let mut state = self.shared.lock();
        state.changed.extend(cut.parts);
        let is_new = state.write_error.replace(cause.clone()).is_none();
        self.go_on_in_memory(state);
        if is_new {
            tracing::error!("the store cannot write, and holds new records in memory: {cause}");
        }
    }

    fn go_on_in_memory(&self, state: Guard) {
        self.shared.reveal_unwritten(state);
        self.shared.wake_callers();
    }
}
