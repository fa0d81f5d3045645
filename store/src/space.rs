//! How much room the store has, and how it is shared out.

use std::time::{Duration, Instant};

use fs2::FileExt;

use crate::files;
use crate::lane::Lane;
use crate::shared::Shared;
use crate::state::State;

/// A database is sealed at this size, which is also what it takes in memory. With very many
/// sources it grows, or each would have too few records in a segment to compress well. It also grows
/// with the state, which each sealing writes anew.
const SEAL_SIZE: u64 = 1 << 20;
const SEAL_SIZE_FOR_A_STREAM: u64 = 8 << 10;
const SEAL_SIZES: (u64, u64) = (16 << 10, 8 << 20);
const RESERVE: u64 = 4 << 20;
const RESERVE_AGAIN_AFTER: Duration = Duration::from_secs(60);
/// Delivered history leaves this much of the disk to others, or a tenth of a small disk.
const COURTESY: u64 = 128 << 20;
const RATE_MEMORY: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(crate) struct Space {
    /// The disk as last measured: what is free, and what history should leave free.
    free: u64,
    courtesy: u64,
    /// The store's files as last measured.
    sealed: u64,
    hot: u64,
    reserve: u64,
    pub checkpoint_size: u64,
    /// The archive and the damaged files. `None` when they have changed.
    pub extras: Option<u64>,
    /// What the segments took when the disk became short. Others who fill it get none of that.
    held_when_short: Option<u64>,
    /// A write has been refused since the last housekeeping.
    pub full_disk: bool,
    /// Readings have been evicted to get a full disk going, and nothing has been sealed since.
    pub sacrificed: bool,
    reserve_released: Option<Instant>,
    /// Bytes of readings and alarms since `measured`, and for each second on average.
    pub intake: u64,
    rate: f64,
    measured: Option<Instant>,
    /// The size of the latest readings after sealing, over that before.
    shrinkage: Option<f64>,
}

impl Space {
    pub fn note_sealed(&mut self, before: u64, after: u64) {
        // A tiny segment is mostly padding, and says nothing of those to come.
        if before >= SEAL_SIZES.0 / 2 {
            self.shrinkage = Some(after as f64 / before as f64);
        }
    }

    pub fn once_sealed(&self, bytes: f64) -> f64 {
        bytes * self.shrinkage.unwrap_or(0.3)
    }

    pub fn time_to_fill(&self, bytes: u64) -> Option<Duration> {
        let seconds = bytes as f64 / self.once_sealed(self.rate);
        (self.rate >= 1.0).then(|| Duration::from_secs(seconds as u64))
    }

    pub fn unsealed_files(&self) -> u64 {
        self.hot + self.reserve + self.extras.unwrap_or(0)
    }

    fn update_rate(&mut self, open_for: Duration) {
        let Some(before) = self.measured.replace(Instant::now()) else { return };
        let (passed, memory) = (before.elapsed(), open_for.min(RATE_MEMORY));
        let memory = memory.max(passed).max(Duration::from_secs(1)).as_secs_f64();
        let intake = std::mem::take(&mut self.intake) as f64;
        self.rate += (intake - self.rate * passed.as_secs_f64()) / memory;
    }
}

impl State {
    fn max_size(&self) -> u64 {
        self.settings.max_size.map_or(u64::MAX, |size| size.0)
    }

    pub fn seal_size(&self) -> u64 {
        let wanted = SEAL_SIZE.max(self.ledger.seqs.len() as u64 * SEAL_SIZE_FOR_A_STREAM);
        let wanted = wanted.max(self.space.checkpoint_size);
        wanted.min(self.max_size() / 16).clamp(SEAL_SIZES.0, SEAL_SIZES.1)
    }

    /// Room for the database that is written, the one that is sealed, and its segment.
    pub fn working_room(&self) -> u64 {
        self.seal_size() * 3
    }

    /// What a new database may take before it needs it. On a short disk the sealer needs it more.
    pub fn room_to_claim(&self) -> u64 {
        if self.space.free > self.working_room() { self.seal_size() } else { 0 }
    }

    fn reserve_size(&self) -> u64 {
        RESERVE.min(self.max_size() / 16)
    }

    /// The most that may be spent on damaged files.
    pub fn room_for_damage(&self) -> u64 {
        (16 << 20).min(self.max_size() / 8)
    }

    pub fn sealed_size(&self) -> u64 {
        Lane::ALL.into_iter().map(|lane| self.logs[lane].sealed_size()).sum()
    }

    fn allowed_by_settings(&self) -> u64 {
        let others = self.working_room() + self.reserve_size() + self.space.extras.unwrap_or(0);
        self.max_size().saturating_sub(others).max(self.max_size() / 2)
    }

    fn allowed_by_disk(&self) -> u64 {
        let Space { sealed, hot, free, .. } = self.space;
        (sealed + hot).saturating_add(free).saturating_sub(self.working_room())
    }

    /// The most that the segments may take.
    pub fn capacity(&self) -> u64 {
        self.allowed_by_settings().min(self.space.held_when_short.unwrap_or(self.allowed_by_disk()))
    }

    /// The most that they may take while some of them have been delivered.
    pub fn capacity_for_history(&self) -> u64 {
        self.allowed_by_settings().min(self.allowed_by_disk().saturating_sub(self.space.courtesy))
    }

    pub fn rows_quota(&self) -> u64 {
        self.capacity() / 4
    }

    pub fn rejects_quota(&self) -> u64 {
        self.capacity() / 10
    }

    pub fn rejects_are_full(&self) -> bool {
        let log = &self.logs[Lane::Rejects];
        log.sealed_size() > self.rejects_quota() || log.memory_from(0) > self.working_room()
    }

    /// What live outputs are still owed of a lane's segments.
    pub fn sealed_backlog(&self, lane: Lane) -> u64 {
        self.logs[lane].sealed_size_of(&self.owed_to_any(lane, |output| !output.orphan))
    }

    pub fn has_room_for_rows(&self) -> bool {
        let [alarms, readings, rows] = Lane::DELIVERED.map(|lane| self.sealed_backlog(lane));
        let crowds_readings = rows > 0 && alarms + readings + rows > self.capacity() / 4 * 3;
        self.failing().is_none()
            && self.logs[Lane::Rows].memory_from(0) <= self.seal_size() * 2
            && rows <= self.rows_quota()
            && !crowds_readings
            && !self.rejects_are_full()
    }

    pub fn too_much_is_unsealed(&self) -> bool {
        let committed = Lane::ALL.map(|lane| {
            let log = &self.logs[lane];
            log.memory_from(0) - log.memory_from(log.committed)
        });
        committed.iter().sum::<u64>() > self.working_room() * 2
    }
}

impl Shared {
    pub fn measure_space(&self) {
        let files = &self.files;
        let known = self.lock().space.extras;
        let extras =
            known.unwrap_or_else(|| files::size(&files.archive()) + files::size(&files.damaged()));
        let (hot, reserve) = (files::size(&files.hot()), files::size(&files.reserve()));
        // Some file systems give no figures. They still refuse a write when they are full.
        let disk = fs2::statvfs(&files.root).ok().filter(|disk| disk.total_space() > 0);
        let (free, total) =
            disk.map_or((u64::MAX, 0), |it| (it.available_space(), it.total_space()));

        let mut state = self.lock();
        let (sealed, space) = (state.sealed_size(), &mut state.space);
        (space.free, space.courtesy) = (free, COURTESY.min(total / 10));
        (space.sealed, space.hot, space.reserve) = (sealed, hot, reserve);
        if known.is_none() {
            space.extras = Some(extras);
        }
        space.update_rate(self.opened.elapsed());
        let is_short = state.allowed_by_disk() < sealed;
        state.space.held_when_short =
            is_short.then(|| state.space.held_when_short.unwrap_or(sealed));

        let wanted = state.reserve_size().next_multiple_of(files::PAGE);
        let calm = state.space.reserve_released.is_none_or(|it| it.elapsed() > RESERVE_AGAIN_AFTER);
        if reserve != wanted && calm && free > wanted + state.working_room() * 2 {
            drop(state);
            self.make_reserve(wanted);
        }
    }

    fn make_reserve(&self, size: u64) {
        files::remove(&self.files.reserve());
        let made = files::open_private(&self.files.reserve()).and_then(|file| file.allocate(size));
        match made {
            Ok(()) => self.lock().space.reserve = size,
            Err(_) => self.release_reserve(),
        }
    }

    pub fn release_reserve(&self) {
        self.lock().space.reserve_released = Some(Instant::now());
        files::remove(&self.files.reserve());
    }

    pub fn note_full_disk(&self) {
        self.release_reserve();
        self.change(|state| (state.space.full_disk, state.sealer_wanted) = (true, true));
    }
}
