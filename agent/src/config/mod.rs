//! The config file, read and checked as a whole before anything starts.

mod file;
pub mod schema;
mod sources;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::tz::TimeZone;
use millrace_model::AGENT_SOURCE;
use millrace_model::settings::{Content, FilePath, Node, Problem, with_remote_texts};
use millrace_rules::alarm::BuiltInSettings;
use millrace_rules::calendar::Calendar;
use millrace_store::StoreSettings;

pub use self::file::ConfigFile;
use self::sources::Sources;
use crate::devices::DeviceConfig;
use crate::inputs::{InputConfig, refuse_loops};
use crate::jobs::{JobConfig, JobSettings};
use crate::metrics::{MetricConfig, MetricSettings};
use crate::modbus::DeviceView;
use crate::outputs::{Context, OutputConfig};
use crate::remote::{RemoteFile, Texts};
use crate::reports::ReportConfig;
use crate::web::WebSettings;

const DEFAULT_STORE: &str = "data";
const MOST_ENTRIES: usize = 1_000;
const MOST_DEVICES: usize = 5_000;

pub struct Config {
    pub gateway: String,
    pub zone: TimeZone,
    pub store_dir: PathBuf,
    pub store: StoreSettings,
    pub web: WebSettings,
    pub remote: Vec<RemoteFile>,
    pub devices: Vec<Arc<DeviceConfig>>,
    pub inputs: Vec<Arc<InputConfig>>,
    pub jobs: Vec<JobConfig>,
    pub alarms: BuiltInSettings,
    pub outputs: Vec<OutputConfig>,
    pub calendar: Arc<Calendar>,
    pub reports: Vec<ReportConfig>,
    pub metrics: Vec<MetricConfig>,
    /// Everything that makes records.
    pub sources: Context,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, Problem> {
        Self::load_with(path, &Texts::new())
    }

    /// `remote` takes the place of the copies that are kept of remote files.
    pub fn load_with(path: &Path, remote: &Texts) -> Result<Self, Problem> {
        let root = read_file(path)?;
        // An editor that has emptied the file and not yet filled it must not stop the plant.
        if root.content == Content::Empty {
            return Err(root.origin.problem(
                "the config is empty",
                "add a device under `devices:`, with its `id`, `profile` and `link`",
            ));
        }
        check_lengths(&root)?;
        let root = root.fill_secrets(&environment)?;
        Self::read(&root, remote).map_err(|problem| root.hide_secrets(problem))
    }

    fn read(root: &Node, remote: &Texts) -> Result<Self, Problem> {
        let settings: Vec<_> = root.get("remote").map(Node::read).transpose()?.unwrap_or_default();
        let files = RemoteFile::read_all(&settings, remote, &store_dir(root)?)?;
        let assemble = |files: &[RemoteFile]| {
            let texts = files.iter().map(|it| (it.settings.id.value.clone(), it.text.clone()));
            with_remote_texts(texts.collect(), || Self::assemble(root, files.to_vec()))
        };
        // Only a running agent renews the kept copies, and it cannot start if they are too old.
        assemble(&files).or_else(|problem| {
            let newer = remote.is_empty().then(|| RemoteFile::fetch_newer(&files)).flatten();
            newer.and_then(|newer| assemble(&newer).ok()).ok_or(problem)
        })
    }

    fn assemble(root: &Node, remote: Vec<RemoteFile>) -> Result<Self, Problem> {
        let file: ConfigFile = root.read()?;
        let (gateway, zone) = (file.gateway()?, file.zone()?);
        file.web.validate()?;
        let calendar = Arc::new(file.calendar()?);
        let devices = DeviceConfig::read_all(&file.devices, &gateway, &calendar)?;

        let mut sources = Sources::new(&gateway, &zone);
        devices.iter().try_for_each(|device| sources.add_device(device))?;
        let mut inputs = Vec::new();
        for node in &file.inputs {
            let input = InputConfig::read(node, &gateway, &zone, |id| {
                JobSettings::params_for(&file.jobs, id)
            })?;
            file.check_schedule(input.schedule.as_ref())?;
            sources.add_input(&input.id)?;
            inputs.push(Arc::new(input));
        }
        let mut metrics = Vec::new();
        for node in &file.metrics {
            let settings = MetricSettings::read(node)?;
            file.check_schedule(settings.schedule())?;
            let metric = MetricConfig::new(&settings, &devices, &sources.0)?;
            sources.add(settings.id())?;
            metric.declare(&mut sources.0);
            metrics.push(metric);
        }
        let mut job_sources = Vec::new();
        for job in &file.jobs {
            job.id.check_id()?;
            file.check_schedule(job.schedule.as_ref())?;
            // A job may be named after its input, whose outputs must not get the job's events.
            job_sources.push(sources.add(&job.id).map_or(AGENT_SOURCE, |()| job.id.as_str()));
        }
        file.reports.iter().try_for_each(|report| file.check_schedule(report.schedule.as_ref()))?;
        let reports = ReportConfig::read_all(&file.reports, &calendar, &devices, &sources.0)?;
        let outputs = OutputConfig::read_all(&file.outputs, &sources.0)?;
        refuse_loops(&inputs, &outputs)?;

        let ConfigFile { store, web, alarms, .. } = file;
        let mut config = Self {
            gateway,
            zone,
            store_dir: store_dir(root)?,
            store,
            web,
            remote,
            devices,
            inputs,
            jobs: Vec::new(),
            alarms,
            outputs,
            calendar,
            reports,
            metrics,
            sources: sources.0,
        };
        let connectors = Vec::from_iter(file.outputs.iter().chain(&file.inputs));
        for (job, source) in file.jobs.iter().zip(job_sources) {
            config.jobs.push(JobConfig::new(job, source, &config, &connectors)?);
        }
        Ok(config)
    }

    pub fn device(&self, id: &str) -> Result<&Arc<DeviceConfig>, Problem> {
        let ids = self.devices.iter().map(|device| device.id.as_str());
        let found = self.devices.iter().find(|device| *device.id == id);
        found.ok_or_else(|| Problem::unknown("device", id, ids))
    }

    pub fn input(&self, id: &str) -> Result<&Arc<InputConfig>, Problem> {
        let ids = self.inputs.iter().map(|input| input.id.as_str());
        let found = self.inputs.iter().find(|input| *input.id == id);
        found.ok_or_else(|| Problem::unknown("input", id, ids))
    }

    pub fn job(&self, id: &str) -> Result<&JobConfig, Problem> {
        let ids = self.jobs.iter().map(|job| job.id.as_str());
        self.jobs.iter().find(|job| job.id == id).ok_or_else(|| Problem::unknown("job", id, ids))
    }

    pub fn device_views(&self) -> Vec<DeviceView<'_>> {
        self.devices.iter().map(|device| device.view()).collect()
    }
}

/// The config as it is written, before any of it is checked.
pub fn read_file(path: &Path) -> Result<Node, Problem> {
    Node::load(path).map_err(|problem| match path.try_exists() {
        Ok(false) => problem.with(|it| it.remedy = "name the config with -c FILE".into()),
        _ => problem,
    })
}

fn check_lengths(root: &Node) -> Result<(), Problem> {
    for (key, list) in root.entries() {
        let name = key.text().unwrap_or_default();
        let most = if name == "devices" { MOST_DEVICES } else { MOST_ENTRIES };
        if let Content::List(entries) = &list.content
            && let Some(excess) = entries.get(most)
        {
            let cause = format!("`{name}` has more than {most} entries");
            let remedy = "remove some, or move them to another gateway";
            return Err(excess.origin.problem(cause, remedy));
        }
    }
    Ok(())
}

/// Reads this one setting alone, so that a command finds the running agent without the agent's
/// secrets, and despite a bad edit elsewhere in the file.
pub fn store_dir(file: &Node) -> Result<PathBuf, Problem> {
    match file.get("store").and_then(|store| store.get("path")) {
        Some(path) => Ok(path.fill_secrets(&environment)?.read::<FilePath>()?.0),
        None => Ok(file.origin.resolve(DEFAULT_STORE)),
    }
}

fn environment(name: &str) -> Option<String> {
    std::env::var(name).ok()
}
