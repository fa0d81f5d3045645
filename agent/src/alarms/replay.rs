//! Runs old readings through a device's rules, on the readings' own clock.

use std::sync::Arc;

use millrace_model::{Field, Stamp, Uptime, Value};
use millrace_rules::alarm::{Action, Alarms, BuiltInSettings, Change, Operation, Transition};

use crate::devices::DeviceConfig;

pub struct Replay {
    device: Arc<DeviceConfig>,
    alarms: Alarms,
    /// The last stamp as it was given.
    previous: Option<Stamp>,
    /// Runs on across the reboots that the readings may span.
    uptime: Uptime,
}

impl Replay {
    pub fn new(device: &Arc<DeviceConfig>, built_in: &BuiltInSettings) -> Self {
        let mut alarms = Alarms::restore(&device.schema.gateway, &device.id, None);
        alarms.apply(device.machine.rules.clone(), built_in, Stamp::default());
        Self { device: device.clone(), alarms, previous: None, uptime: Uptime::default() }
    }

    /// What [`Self::reading`] takes a value for.
    pub fn tags(&self) -> &[Field] {
        self.device.machine.rules.fields()
    }

    /// A computed tag is computed afresh, unless what that needs is missing.
    pub fn reading(&mut self, stamp: Stamp, given: Vec<Value>) -> Vec<Transition> {
        let now = self.advance(stamp);
        let mut values = given.clone();
        self.device.machine.formulas.apply(&mut values);
        for (value, given) in values.iter_mut().zip(given) {
            if value.is_null() && !given.is_null() {
                *value = given;
            }
        }
        let mut transitions = self.alarms.tick(now);
        transitions.extend(self.alarms.judge(now, &values));
        // Left unacknowledged, a latching alarm would hide every later time that it fires.
        let seen = Operation { action: Action::Acknowledge, by: String::new(), comment: None };
        if transitions.iter().any(|it| it.state == Change::Raised) {
            let _ = self.alarms.panel_mut().operate_on_waiting(&seen, now);
        }
        transitions
    }

    pub fn offline(&mut self, stamp: Stamp, cause: &str) -> Vec<Transition> {
        let now = self.advance(stamp);
        self.alarms.offline(now, cause)
    }

    fn advance(&mut self, stamp: Stamp) -> Stamp {
        let previous = self.previous.replace(stamp).unwrap_or(stamp);
        self.uptime = self.uptime
            + match previous.boot == stamp.boot {
                true => stamp.uptime.since(previous.uptime),
                false => stamp.wall.since(previous.wall),
            };
        Stamp { uptime: self.uptime, ..stamp }
    }
}
