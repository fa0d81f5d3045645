//! The life of a running agent: start, signals, reloads, the watchdog and a clean stop.

mod reload;
mod systemd;
mod timekeeper;
mod watchdog;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use millrace_store::OpenError;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{MissedTickBehavior, interval};

use self::reload::Reloader;
use self::timekeeper::Timekeeper;
use self::watchdog::Watchdog;
use crate::agent::Agent;
use crate::control::{self, Reached, socket};
use crate::{alarms, jobs, logging, memory, web};

const TICK: Duration = Duration::from_millis(500);
const TICKS_BETWEEN_TRIMS: u64 = 20;

pub struct Daemon {
    pub agent: Arc<Agent>,
    reloader: Reloader,
    signals: Signals,
}

struct Signals {
    terminate: Signal,
    interrupt: Signal,
    hang_up: Signal,
}

impl Daemon {
    /// Returns once devices are being polled. It must be called within the runtime.
    pub fn start(config_path: &Path) -> anyhow::Result<Self> {
        let signals = Signals {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            hang_up: signal(SignalKind::hangup())?,
        };
        let (reloader, config) = Reloader::load(config_path)?;
        let Reached::Opened(agent) = control::reach(&config)? else {
            return Err(OpenError::Locked(config.store_dir.clone()).into());
        };
        agent.start()?;
        tokio::spawn(socket::serve(agent.clone()));
        tracing::info!(
            "Millrace {} runs as {}, with its store in {}",
            env!("CARGO_PKG_VERSION"),
            config.gateway,
            config.store_dir.display()
        );
        Ok(Self { agent, reloader, signals })
    }

    /// Runs until SIGTERM or SIGINT. `routes` is what the web server offers.
    pub async fn run(self, routes: axum::Router) -> anyhow::Result<()> {
        let Self { agent, mut reloader, mut signals } = self;
        let mut web = web::Server::new(routes);
        let (mut timekeeper, mut watchdog) = (Timekeeper::default(), Watchdog::default());
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut ticked: u64 = 0;
        systemd::ready();
        loop {
            web.apply(&agent.config().web).await;
            tokio::select! {
                _ = signals.terminate.recv() => break,
                _ = signals.interrupt.recv() => break,
                _ = signals.hang_up.recv() => reloader.request(&agent),
                () = reloader.finished(&agent) => {}
                _ = ticks.tick() => {
                    timekeeper.tick(&agent);
                    alarms::tick(&agent);
                    jobs::tick(&agent);
                    watchdog.tick(&agent);
                    reloader.tick(&agent);
                    logging::report_repeats();
                    ticked += 1;
                    if ticked.is_multiple_of(TICKS_BETWEEN_TRIMS) {
                        memory::return_free_memory();
                    }
                }
            }
        }
        systemd::stopping();
        reloader.close().await;
        socket::remove(&agent.config().store_dir);
        agent.stop().await?;
        tracing::info!("stopped");
        Ok(())
    }
}
