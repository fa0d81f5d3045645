//! `millrace status`

use std::io::{self, Write, stdout};

use millrace_model::Timestamp;
use millrace_model::settings::{ByteSize, Period};
use millrace_store::StoreStatus;

use super::ConfigFile;
use crate::control::{self, Request};
use crate::inputs::InputStatus;
use crate::status::Status;
use crate::table::Table;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigFile,
    /// Print JSON, as /api/status does
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    let status: Status = control::ask(&arguments.config.config_path, &Request::Status)?;
    match arguments.json {
        true => writeln!(stdout(), "{}", serde_json::to_string_pretty(&status)?)?,
        false => print(&status, &mut stdout())?,
    }
    Ok(())
}

fn print(status: &Status, out: &mut impl Write) -> io::Result<()> {
    let state = if status.running { "is running" } else { "is NOT running" };
    writeln!(out, "Millrace {} on {} {state}", status.version, status.gateway)?;
    if let Some(error) = &status.config_error {
        writeln!(out, "The last edit was refused, so the earlier config still runs:\n{error}")?;
    }
    if !status.clock_is_set {
        writeln!(out, "The clock is not set")?;
    }
    writeln!(out, "{}", store(&status.store))?;
    let alarms = super::alarm::table(&status.alarms, status.time);
    for trouble in &status.troubles {
        writeln!(out, "{} is FAILING: {}", trouble.id, trouble.failing)?;
    }
    for table in [devices(status), alarms, inputs(status), outputs(status), remote(status)] {
        if !table.is_empty() {
            write!(out, "\n{table}")?;
        }
    }
    Ok(())
}

fn store(store: &StoreStatus) -> String {
    let mut line = match store.capacity {
        0 => format!("Store: {}, on a disk with no room for a backlog", ByteSize(store.size)),
        capacity => format!("Store: {} of {}", ByteSize(store.size), ByteSize(capacity)),
    };
    let notes = [
        store.time_left.map(|left| format!("the buffer lasts {} at this rate", Period(left))),
        (store.rejects > 0).then(|| format!("{} rejects", store.rejects)),
        (store.lost > 0).then(|| format!("{} records lost", store.lost)),
        store.failing.as_ref().map(|cause| format!("FAILING: {cause}")),
    ];
    line.extend(notes.into_iter().flatten().map(|note| format!("; {note}")));
    line
}

fn ago(status: &Status, time: Option<Timestamp>) -> String {
    time.map_or_else(|| "-".into(), |time| format!("{} ago", Period(status.time.since(time))))
}

fn devices(status: &Status) -> Table {
    let mut table = Table::new([
        "DEVICE",
        "STATE",
        "LEVEL",
        "LAST REPLY",
        "POLLS",
        "FAILED",
        "MISSED",
        "ERROR",
    ]);
    for device in &status.devices {
        let polling = &device.polling;
        table.row([
            device.id.clone(),
            if status.running { format!("{:?}", polling.state).to_lowercase() } else { "-".into() },
            device.level.to_string(),
            ago(status, polling.last_reply),
            polling.polls.to_string(),
            polling.failed_polls.to_string(),
            polling.missed_polls.to_string(),
            polling.error.clone().or_else(|| device.stalled.clone()).unwrap_or_default(),
        ]);
    }
    table
}

fn inputs(status: &Status) -> Table {
    let mut table =
        Table::new(["INPUT", "TYPE", "STATE", "READ", "WRITTEN", "REJECTED", "LAST ROW", "ERROR"]);
    for InputStatus { id, type_name, activity, counts } in &status.inputs {
        let state = if activity.failing.is_some() { "failing" } else { activity.state.name() };
        table.row([
            id.as_str(),
            type_name,
            if status.running { state } else { "-" },
            &counts.read.to_string(),
            &counts.written.to_string(),
            &counts.skipped.to_string(),
            &ago(status, activity.last_row),
            activity.failing.as_deref().unwrap_or_default(),
        ]);
    }
    table
}

fn outputs(status: &Status) -> Table {
    let mut table =
        Table::new(["OUTPUT", "TYPE", "STATE", "BACKLOG", "LAST DELIVERY", "LAST ERROR"]);
    for output in &status.outputs {
        let state = if output.failing.is_some() { "failing" } else { "ok" };
        table.row([
            output.id.as_str(),
            &output.type_name,
            if status.running { state } else { "-" },
            &output.backlog.to_string(),
            &ago(status, output.last_delivery),
            output.failing.as_deref().or(output.last_error.as_deref()).unwrap_or_default(),
        ]);
    }
    for kept in &status.kept_backlogs {
        let advice = "see `millrace backlog --help`";
        table.row([&kept.id, "-", "removed", &kept.records.to_string(), "-", advice]);
    }
    table
}

fn remote(status: &Status) -> Table {
    let mut table = Table::new(["REMOTE", "VERSION", "ERROR"]);
    for file in &status.remote {
        table.row([&*file.id, &file.version, file.error.as_deref().unwrap_or_default()]);
    }
    table
}
