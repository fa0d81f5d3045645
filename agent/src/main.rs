//! The `millrace` binary. `docs/architecture.md` has the map.

mod agent;
mod alarms;
mod background;
mod cli;
mod clock;
mod config;
mod connector;
mod control;
mod daemon;
mod devices;
mod files;
mod fingerprint;
mod inputs;
mod jobs;
mod logging;
mod memory;
mod metrics;
mod modbus;
mod net;
mod outputs;
mod place;
mod query;
mod rejects;
mod remote;
mod reports;
mod runtime;
mod saved;
mod schedule;
mod shifts;
mod simulator;
mod spreadsheet;
mod status;
mod table;
mod transforms;
mod web;

use std::io::ErrorKind;
use std::process::ExitCode;
use std::sync::{Mutex, MutexGuard, PoisonError};

use millrace_model::settings::Problem;

const WORK_FAILED: u8 = 1;
const BAD_CONFIG: u8 = 2;

fn main() -> ExitCode {
    logging::start();
    let outcome = cli::run();
    logging::finish();
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever reads our output, such as `head`, has had enough.
        Err(error) if error.downcast_ref().is_some_and(is_broken_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(if error.is::<Problem>() { BAD_CONFIG } else { WORK_FAILED })
        }
    }
}

fn is_broken_pipe(error: &std::io::Error) -> bool {
    error.kind() == ErrorKind::BrokenPipe
}

/// A panic in one part must not stop every other part that shares its lock.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
