//! Cuts the power under a running store, kills it, and fails its system calls.
//!
//! A life is a series of runs on one directory, each starting from what the last one left, so that
//! recovery is cut off too. `MILLRACE_CUTS` and `MILLRACE_KILLS` say how many to make, and
//! `MILLRACE_SEED` which life comes first. A seed fixes the work and the faults, but not how the
//! store's threads interleave.

#[path = "../common/mod.rs"]
mod common;
mod disk;
mod witness;
mod workload;

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::{env, fs, process, thread};

use fastrand::Rng;
use tempfile::TempDir;

use self::disk::{Call, Disk, Image};
use self::witness::Witness;

const SHIM: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/shim.so");
/// They mostly wait.
const WORKERS: usize = 4;
const RUNS_IN_A_LIFE: usize = 8;
const CUTS_IN_A_RUN: usize = 8;
/// About as many as a run makes.
const CALLS: u32 = 700;
const CALLS_OF_RECOVERY: usize = 24;
const ENOSPC: u8 = 28;
const EIO: u8 = 5;

#[derive(Debug, Default)]
struct Tally {
    cuts: u64,
    kills: u64,
    runs_with_errors: u64,
    segments_sealed: u64,
    segments_removed: u64,
}

struct Bench<'a> {
    scratch: TempDir,
    /// The syncs of these paths are taken out.
    unsynced: fn(&Path) -> bool,
    tally: &'a Mutex<Tally>,
}

fn main() {
    if let [_, mode, directory, seed, outage] = &Vec::from_iter(env::args())[..]
        && mode == "workload"
    {
        return workload::run(directory.as_ref(), seed.parse().unwrap(), outage == "true");
    }
    let setting = |name, usual| env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (cuts, kills) = (setting("MILLRACE_CUTS", 100), setting("MILLRACE_KILLS", 8));
    build_shim();

    let (seeds, tally) = (AtomicU64::new(setting("MILLRACE_SEED", 0)), Mutex::default());
    let enough = |tally: &Tally| tally.cuts >= cuts && tally.kills >= kills;
    let work = || {
        while !enough(&tally.lock().unwrap()) {
            let seed = seeds.fetch_add(1, Ordering::Relaxed);
            if let Err(fault) = Bench::new(&tally, |_| false).live(seed) {
                eprintln!("with MILLRACE_SEED={seed}: {fault}");
                process::exit(1);
            }
        }
    };
    thread::scope(|scope| (0..WORKERS).for_each(|_| _ = scope.spawn(work)));
    println!("nothing was lost: {:?}", tally.lock().unwrap());

    let fails_without_sync = |what: &str, unsynced| {
        let bench = Bench::new(&tally, unsynced);
        let fault = (0..50).map(|life| life * 3).find_map(|seed| bench.live(seed).err());
        println!("without the sync of {what}: {}", fault.expect("a missing sync goes unnoticed"));
    };
    fails_without_sync("sled's log", |path| path.ends_with("db"));
    fails_without_sync("segments", |path| path.parent().is_some_and(|it| it.ends_with("segments")));
    fails_without_sync("directories", |path| path.ends_with("hot") || path.ends_with("segments"));
}

fn build_shim() {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/faults/shim.c");
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", source, "-o"]).arg(SHIM);
    assert!(compiler.status().expect("a C compiler").success());
}

/// As if the kill had come just after a failed sync of sled's log. The next run can then read a
/// commit that is not durable, and its own sync of that log succeeds without making it so.
fn fail_last_sync(calls: &mut Vec<Call>) -> bool {
    let last = calls.iter().rposition(|call| call.kind == 'S' && call.path.ends_with("db"));
    last.inspect(|last| {
        calls[*last].kind = 'F';
        calls.truncate(last + 1);
    })
    .is_some()
}

impl<'a> Bench<'a> {
    fn new(tally: &'a Mutex<Tally>, unsynced: fn(&Path) -> bool) -> Self {
        Self { scratch: common::scratch(), unsynced, tally }
    }

    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap()
    }

    /// As the shim sees it, with no link in it.
    fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().canonicalize().unwrap().join(name)
    }

    fn live(&self, seed: u64) -> Result<(), String> {
        let mut random = Rng::with_seed(seed);
        let root = self.path("disk");
        let mut disk = Disk::install(&root, &Image::new());
        let mut witness = Witness::default();
        witness.outage = seed % 3 == 2;
        let mut sync_failed = false;
        for _ in 0..RUNS_IN_A_LIFE {
            let (mut calls, killed) = self.run(&root, &mut random, witness.outage);
            let follows_failed_sync = sync_failed;
            sync_failed = killed && random.u8(..3) == 0 && fail_last_sync(&mut calls);
            let cuts = self.choose_cuts(&calls, follows_failed_sync, &mut random);
            let mut survivors = Vec::new();
            for (index, call) in calls.iter().enumerate() {
                if cuts.contains(&index) {
                    let image = disk.image(Some(&mut random));
                    self.check(&image, &witness)?;
                    self.tally().cuts += 1;
                    survivors.push((image, witness.clone()));
                }
                match call.kind {
                    'N' => witness.hear(str::from_utf8(&call.data).unwrap())?,
                    'S' if (self.unsynced)(&call.path) => {}
                    _ => disk.apply(call),
                }
            }
            if sync_failed {
                disk::write_image(&root, &disk.image(None));
            }
            let left = disk::read_image(&root);
            assert!(left == disk.image(None), "the trace has missed a system call");
            self.check(&left, &witness)?;
            self.tally().kills += u64::from(killed);
            // After a kill the next run goes on with what is unsynced still at risk.
            if !killed && let Some((image, then)) = random.choice(survivors) {
                (disk, witness) = (Disk::install(&root, &image), then);
            }
        }
        Ok(())
    }

    /// Just before a change or a sync, since nothing else makes a difference.
    fn choose_cuts(
        &self,
        calls: &[Call],
        all_through_recovery: bool,
        random: &mut Rng,
    ) -> Vec<usize> {
        let on_segments = |kind| {
            let in_segments =
                |call: &&Call| call.path.parent().is_some_and(|it| it.ends_with("segments"));
            let whole = |call: &&Call| call.kind == 'R' || call.path.extension().is_none();
            calls.iter().filter(in_segments).filter(whole).filter(|call| call.kind == kind).count()
                as u64
        };
        self.tally().segments_sealed += on_segments('R');
        self.tally().segments_removed += on_segments('U');
        let changes = (0..calls.len()).filter(|it| calls[*it].kind != 'N');
        match all_through_recovery {
            true => changes.take(CALLS_OF_RECOVERY).step_by(2).collect(),
            false => random.choose_multiple(changes, CUTS_IN_A_RUN),
        }
    }

    /// Returns the workload's system calls, and whether it was killed.
    fn run(&self, root: &Path, random: &mut Rng, outage: bool) -> (Vec<Call>, bool) {
        let trace = self.path("trace");
        let mut command = Command::new(env::current_exe().unwrap());
        command.arg("workload").arg(root.join("store"));
        command.args([random.u64(..).to_string(), outage.to_string()]);
        command.env("LD_PRELOAD", SHIM);
        command.env("FAULTS_ROOT", root).env("FAULTS_TRACE", &trace);
        // Early calls are those of recovery, and get more than their share.
        let mut some_call = || 1 + random.u32(..CALLS) / [1, 1, 10][random.usize(..3)];
        let (kill_at, burst_at) = (some_call(), some_call());
        // A store that cannot make its own directory has nothing to lock, and rightly does not open.
        let burst_at = if root.join("store").exists() { burst_at } else { burst_at.max(2) };
        if random.u8(..4) != 0 {
            command.env("FAULTS_KILL_AT", kill_at.to_string());
        }
        if random.u8(..3) == 0 {
            let (count, errno) =
                ([1, 1, 3, 30][random.usize(..4)], [ENOSPC, EIO][random.usize(..2)]);
            command.env("FAULTS_BURST", format!("{burst_at} {count} {errno}"));
            self.tally().runs_with_errors += 1;
        }
        let output = command.output().unwrap();
        let killed = output.status.signal() == Some(9);
        assert!(
            killed || output.status.success(),
            "{command:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        (disk::parse_trace(&fs::read(trace).unwrap()), killed)
    }

    fn check(&self, image: &Image, witness: &Witness) -> Result<(), String> {
        let copy = self.path("copy");
        disk::write_image(&copy, image);
        witness.clone().check(&copy.join("store"))
    }
}
