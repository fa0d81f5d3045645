//! What `millrace alarm` and the page ask about alarms, and do to them.

use anyhow::Context;
use millrace_model::settings::Problem;
use millrace_model::{AGENT_SOURCE, Stamp};
use millrace_rules::alarm::{AlarmStatus, Operation, Panel, Transition};
use serde::{Deserialize, Serialize};

use crate::agent::Agent;
use crate::clock;
use crate::control::Replies;

#[derive(Serialize, Deserialize)]
pub enum AlarmRequest {
    /// Answered with every [`ListedAlarm`], the quiet ones too.
    List,
    /// Answered with a list of what was [`Performed`], once that is on disk.
    Operate(Target, Operation),
}

#[derive(Serialize, Deserialize)]
pub enum Target {
    One {
        device_id: String,
        alarm: String,
    },
    /// Those that wait to be acknowledged, of one device or of all.
    Unacknowledged {
        device_id: Option<String>,
    },
}

#[derive(Serialize, Deserialize)]
pub struct ListedAlarm {
    /// `millrace` for the gateway's own alarms.
    pub device_id: String,
    #[serde(flatten)]
    pub status: AlarmStatus,
}

#[derive(Serialize, Deserialize)]
pub struct Performed {
    pub device_id: String,
    #[serde(flatten)]
    pub transition: Transition,
}

impl AlarmRequest {
    pub fn answer(&self, agent: &Agent, replies: &mut Replies) -> anyhow::Result<()> {
        let Self::Operate(target, operation) = self else { return replies.send(&list(agent)) };
        let performed = operate(agent, target, operation)?;
        agent.store.flush().context("it was done, but cannot be recorded on disk")?;
        replies.send(&performed)
    }
}

/// Active alarms come first, the worst and newest leading. The rest keep the config's order.
pub fn list(agent: &Agent) -> Vec<ListedAlarm> {
    let now = clock::now();
    let of_devices = agent.devices.monitors().into_iter().map(|monitor| {
        let all = monitor.alarms(|alarms| alarms.panel().list(now).collect());
        (monitor.config().id.value.clone(), all)
    });
    let sources = of_devices.chain([(AGENT_SOURCE.to_owned(), agent.alarms.list(now))]);
    let mut listed = Vec::from_iter(sources.flat_map(|(id, all)| {
        all.into_iter().map(move |status| ListedAlarm { device_id: id.clone(), status })
    }));
    listed.sort_by_key(|ListedAlarm { status: it, .. }| {
        std::cmp::Reverse((it.active.then_some((it.level, it.since)), it.needs_attention()))
    });
    listed
}

fn operate(
    agent: &Agent,
    target: &Target,
    operation: &Operation,
) -> Result<Vec<Performed>, Problem> {
    let (sources, named) = match target {
        Target::One { device_id, alarm } => (vec![device_id.clone()], Some(alarm)),
        Target::Unacknowledged { device_id: Some(id) } => (vec![id.clone()], None),
        Target::Unacknowledged { device_id: None } => {
            let ids = agent.config().devices.iter().map(|it| it.id.value.clone()).collect();
            ([ids, vec![AGENT_SOURCE.to_owned()]].concat(), None)
        }
    };
    let mut performed = Vec::new();
    for device_id in sources {
        let transitions = with_panel(agent, &device_id, |panel, now| match named {
            Some(name) => Ok(vec![panel.operate(name, operation, now)?]),
            None => panel.operate_on_waiting(operation, now),
        })?;
        let of_device = |transition| Performed { device_id: device_id.clone(), transition };
        performed.extend(transitions.into_iter().map(of_device));
    }
    Ok(performed)
}

/// Stores the transitions that `change` gives, and returns them.
fn with_panel(
    agent: &Agent,
    source: &str,
    change: impl FnOnce(&mut Panel, Stamp) -> Result<Vec<Transition>, Problem>,
) -> Result<Vec<Transition>, Problem> {
    let mut outcome = Ok(Vec::new());
    let change = |panel: &mut Panel, now| {
        outcome = change(panel, now);
        outcome.clone().unwrap_or_default()
    };
    match source {
        AGENT_SOURCE => agent.alarms.with_panel(change),
        id => agent.devices.monitor(id)?.with_alarms(|alarms, now| change(alarms.panel_mut(), now)),
    }
    outcome
}
