//! Applies a changed config, or keeps the running one if the change is bad.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use millrace_model::settings::{FilesRead, Origin, Problem};
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;

use super::systemd;
use crate::agent::Agent;
use crate::config::Config;

type Loader = mpsc::Sender<oneshot::Sender<FilesRead>>;

pub struct Reloader {
    path: PathBuf,
    /// What the last load read, whether or not it succeeded.
    loaded: FilesRead,
    /// The same files one tick ago.
    seen: FilesRead,
    loader: Option<Loader>,
    loading: Option<oneshot::Receiver<FilesRead>>,
    /// Whether a load was asked for while another was under way.
    again: bool,
}

impl Reloader {
    pub fn load(path: &Path) -> Result<(Self, Arc<Config>), Problem> {
        let (config, loaded) = FilesRead::during(|| Config::load(path));
        let (path, seen) = (path.to_owned(), loaded.clone());
        Ok((
            Self { path, loaded, seen, loader: None, loading: None, again: false },
            Arc::new(config?),
        ))
    }

    /// Looking at the files works however they are saved, which watching for events does not.
    /// They must rest for one tick, so that a save in several steps is read whole.
    pub fn tick(&mut self, agent: &Arc<Agent>) {
        let before = std::mem::replace(&mut self.seen, self.loaded.refreshed());
        let edited = self.seen != self.loaded;
        if self.seen == before && self.loading.is_none() && (agent.remotes.take_news() || edited) {
            self.request(agent);
        }
    }

    pub fn request(&mut self, agent: &Arc<Agent>) {
        self.again = self.loading.is_some();
        if !self.again {
            let start = || start_loader(self.path.clone(), agent.clone());
            let (answer, loading) = oneshot::channel();
            let _ = self.loader.get_or_insert_with(start).send(answer);
            self.loading = Some(loading);
        }
    }

    /// Returns when a load has ended. It may be dropped and called again.
    pub async fn finished(&mut self, agent: &Arc<Agent>) {
        let Some(loading) = &mut self.loading else { return std::future::pending().await };
        self.loaded = loading.await.unwrap_or_else(|_| self.loaded.refreshed());
        self.loading = None;
        if self.again {
            self.request(agent);
        }
    }

    pub async fn close(self) {
        if let Some(loading) = self.loading {
            let _ = loading.await;
        }
    }
}

/// Compiling takes a thread of its own, so that deliveries go on. It is always the same one: glibc
/// gives each thread its own heap, and every heap that has once held a config stays that large.
fn start_loader(path: PathBuf, agent: Arc<Agent>) -> Loader {
    let (loader, requests): (Loader, _) = mpsc::channel();
    spawn_blocking(move || {
        for answer in requests {
            let _ = catch_unwind(AssertUnwindSafe(|| answer.send(reload(&path, &agent))));
        }
    });
    loader
}

fn reload(path: &Path, agent: &Agent) -> FilesRead {
    let (config, files) =
        FilesRead::during(|| agent.remotes.load(|it| Config::load_with(path, it)));
    let config = config.and_then(|config| with_same_store(config, &agent.config(), path));
    let applied = config.map_err(Into::into).and_then(|config| agent.apply(Arc::new(config)));
    let error = applied.err().map(|error| format!("{error:#}"));
    match &error {
        Some(error) => tracing::error!("the running config stays in place: {error}"),
        None => tracing::info!("the config was reloaded"),
    }
    systemd::status(error.as_deref().unwrap_or_default());
    agent.set_config_error(error);
    files
}

fn with_same_store(config: Config, running: &Config, path: &Path) -> Result<Config, Problem> {
    if config.store_dir == running.store_dir {
        return Ok(config);
    }
    Err(Origin::new(path, 0).problem(
        "`store.path` cannot change while the agent runs",
        "stop it, move the directory to its new place, and start it again",
    ))
}
