//! Opening and closing, appending, and keyed state.

use std::ops::Bound;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use millrace_model::{Record, Stamp, Timestamp};
use parking_lot::Mutex;

use crate::error::{At, OpenError, Result};
use crate::files::Files;
use crate::ledger::{Change, Part};
use crate::rejects::{Reject, RejectId};
use crate::settings::StoreSettings;
use crate::shared::Shared;
use crate::state::Phase;
use crate::wait::Receipt;
use crate::writer::Writer;
use crate::{marks, recovery, sealer};

/// A handle on the log. The store closes when the last one is dropped.
#[derive(Clone)]
pub struct Store {
    pub(crate) shared: Arc<Shared>,
    threads: Arc<Threads>,
}

/// What is committed together: after a crash, all of it is there or none.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub records: Vec<Record>,
    /// `None` deletes the key.
    pub state: Vec<(String, Option<Vec<u8>>)>,
    pub rejects: Vec<Reject>,
    /// Rejects to remove.
    pub resolved: Vec<RejectId>,
}

impl From<Record> for Entry {
    fn from(record: Record) -> Self {
        Self { records: vec![record], ..Self::default() }
    }
}

impl Entry {
    pub fn with_state(mut self, key: impl Into<String>, value: impl Into<Vec<u8>>) -> Self {
        self.state.push((key.into(), Some(value.into())));
        self
    }
}

impl Store {
    /// Repairs what it must, and opens even if the disk takes no writes. `gateway` and `now` are
    /// for the store's own events and for retention.
    pub fn open(
        directory: &Path,
        settings: &StoreSettings,
        gateway: &str,
        now: fn() -> Stamp,
    ) -> Result<Self, OpenError> {
        let files = Files { root: directory.into() };
        let lock = files.lock()?;
        files.refuse_newer_format()?;
        files.prepare().or_else(|error| if error.is_disk_fault() { Ok(()) } else { Err(error) })?;
        let (mut state, last_database) = recovery::recover(&files, settings)?;
        state.gateway = gateway.into();
        state.last_id.run = getrandom::u64().map_err(std::io::Error::other).at(directory)?;

        let shared = Arc::new(Shared::new(files, lock, now, state));
        shared.measure_space();
        let threads = Threads { shared: shared.clone(), running: Mutex::default() };
        threads.spawn("store-writer", Phase::LastCommit, move |it| {
            Writer::new(it, last_database).run()
        })?;
        threads.spawn("store-sealer", Phase::LastSeal, sealer::run)?;
        threads.spawn("store-marks", Phase::Closed, marks::keep_up_to_date)?;
        Ok(Self { shared, threads: Arc::new(threads) })
    }

    /// Takes new settings, apart from `path`.
    pub fn apply(&self, settings: &StoreSettings, gateway: &str) {
        self.shared.change(|state| {
            if state.settings != *settings {
                state.settings = settings.clone();
                state.sealer_wanted = true;
                state.commit_within(Duration::ZERO);
            }
            state.gateway = gateway.into();
        });
    }

    /// Commits everything, and lets another agent in. Later appends are dropped.
    pub fn close(&self) {
        self.threads.stop();
    }

    /// Gives each record its `id` and `seq`. Never waits. An entry with an alarm or an event is
    /// committed at once, and any other within `commit_interval`.
    pub fn append(&self, mut entry: Entry) -> Receipt {
        self.append_keeping_records(&mut entry)
    }

    /// As [`Self::append`], for a caller that has further use for the records.
    pub fn append_keeping_records(&self, entry: &mut Entry) -> Receipt {
        self.shared.change(|state| {
            if state.phase > Phase::Open {
                return Receipt(u64::MAX);
            }
            if !entry.state.is_empty() || !entry.resolved.is_empty() {
                state.commit_in_time();
            }
            entry.records.iter_mut().for_each(|record| state.append(record));
            entry.rejects.drain(..).for_each(|reject| state.reject(reject));
            entry.resolved.drain(..).for_each(|id| state.resolve(id));
            for (key, value) in entry.state.drain(..) {
                if state.ledger.state.get(key.as_str()).map(|held| &**held) != value.as_deref() {
                    let key: Arc<str> = key.into();
                    state.ledger.apply(Change::State(key.clone(), value.map(Arc::from)));
                    state.note(Part::State(key));
                }
            }
            Receipt(state.changes)
        })
    }

    /// Blocks until all that was done before is durable, or the disk is known to fail.
    pub fn flush(&self) -> Result<()> {
        self.shared.flush()
    }

    /// The value that was last appended, even if it is not durable yet.
    pub fn state(&self, key: &str) -> Option<Arc<[u8]>> {
        self.shared.lock().ledger.state.get(key).cloned()
    }

    /// Sorted by key.
    pub fn state_with_prefix(&self, prefix: &str) -> Vec<(Arc<str>, Arc<[u8]>)> {
        let state = self.shared.lock();
        let later = state.ledger.state.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        let matching = later.take_while(|(key, _)| key.starts_with(prefix));
        matching.map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    /// When a record was last stored, by a clock that was believed.
    pub fn newest_time(&self) -> Option<Timestamp> {
        self.shared.lock().ledger.tip.newest_time
    }

    /// Corrects the stamps that this boot made while its clock was unset, if `now` is trusted.
    pub fn clock_set(&self, now: Stamp) {
        self.shared.change(|state| {
            let times = &mut state.ledger.times;
            if now.trusted_wall().is_some() && times.unset_boot.take() == Some(now.boot) {
                times.corrections.add(now);
                state.note(Part::Times);
                state.commit_within(Duration::ZERO);
            }
        });
    }
}

struct Threads {
    shared: Arc<Shared>,
    /// Each after the phase that ends it.
    running: Mutex<Vec<(Phase, JoinHandle<()>)>>,
}

impl Threads {
    fn spawn(
        &self,
        name: &str,
        end: Phase,
        work: impl FnOnce(&Shared) + Send + 'static,
    ) -> Result<()> {
        let shared = self.shared.clone();
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            // Without this thread the agent would seem well and keep nothing. A restart recovers.
            if catch_unwind(AssertUnwindSafe(|| work(&shared))).is_err() {
                std::process::abort();
            }
        });
        let thread = thread.at(&self.shared.files.root)?;
        self.running.lock().push((end, thread));
        Ok(())
    }

    fn stop(&self) {
        let mut running = self.running.lock();
        for (phase, thread) in running.drain(..) {
            self.shared.enter(phase);
            let _ = thread.join();
        }
        let _ = self.shared.directory.unlock();
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.stop();
    }
}
