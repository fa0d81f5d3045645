//! The alarms of one source: what is saved of them, and what an operator can do to them.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use millrace_model::settings::{Period, Problem};
use millrace_model::{Stamp, Timestamp};
use serde::{Deserialize, Serialize};

use super::state::{Alarm, Kept, Shelf};
use super::{Behaviour, Change, Level, Transition};

const LONGEST_SHELF: Period = Period::seconds(30 * 86_400);
const LONGEST_NOTE: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Acknowledge,
    Shelve(Duration),
    Unshelve,
}

/// An action, with who took it and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operation {
    pub action: Action,
    pub by: String,
    pub comment: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AlarmStatus {
    pub alarm: Arc<str>,
    pub level: Level,
    pub active: bool,
    /// Also of an alarm that has cleared since.
    pub unacknowledged: bool,
    /// When it was last raised, and with what message.
    pub since: Option<Timestamp>,
    pub message: Arc<str>,
    pub shelved_until: Option<Timestamp>,
}

impl AlarmStatus {
    pub fn needs_attention(&self) -> bool {
        self.active || self.unacknowledged || self.shelved_until.is_some()
    }
}

#[derive(Debug, Default)]
pub struct Panel {
    pub(super) alarms: Vec<Alarm>,
}

impl Panel {
    /// Follow with [`Self::define`]. State that cannot be read counts as none: an alarm whose
    /// condition still holds is then raised again.
    pub fn restore(saved: Option<&[u8]>) -> Self {
        let saved = saved.and_then(|bytes| serde_json::from_slice(bytes).ok());
        let saved: IndexMap<Arc<str>, Kept> = saved.unwrap_or_default();
        let alarm = |(name, kept): (_, Kept)| {
            Alarm::new(name, Behaviour { level: kept.level, ..Behaviour::default() }, kept)
        };
        Self { alarms: saved.into_iter().map(alarm).collect() }
    }

    /// `None` if there is nothing to keep.
    pub fn save(&self) -> Option<Vec<u8>> {
        let kept = self.alarms.iter().filter(|alarm| alarm.kept.needs_attention());
        let kept: IndexMap<_, _> = kept.map(|alarm| (&alarm.name, &alarm.kept)).collect();
        serde_json::to_vec(&kept).ok().filter(|_| !kept.is_empty())
    }

    /// Sets which alarms there are, in this order. One that keeps its name keeps its state and its
    /// running delay. One that is gone is cleared, so that nobody downstream waits for that.
    pub fn define(
        &mut self,
        alarms: impl IntoIterator<Item = (Arc<str>, Behaviour)>,
        now: Stamp,
    ) -> Vec<Transition> {
        let mut old: IndexMap<_, _> =
            self.alarms.drain(..).map(|it| (it.name.clone(), it)).collect();
        let mut transitions = Vec::new();
        for (name, behaviour) in alarms {
            let mut alarm = old
                .swap_remove(&name)
                .unwrap_or_else(|| Alarm::new(name, behaviour, Kept::default()));
            alarm.behaviour = behaviour;
            if alarm.kept.active && alarm.kept.level != behaviour.level {
                transitions
                    .push(alarm.transition(Change::Cleared, "The alarm's level was changed"));
                alarm.kept.level = behaviour.level;
                transitions.push(alarm.transition(Change::Raised, alarm.kept.message.clone()));
            }
            self.alarms.push(alarm);
        }
        for gone in old.values() {
            let held = [
                (gone.kept.shelf.is_some(), Change::Unshelved),
                (gone.kept.active, Change::Cleared),
            ];
            let ended = held.into_iter().filter(|(held, _)| *held);
            transitions
                .extend(ended.map(|(_, it)| gone.transition(it, "No longer in the configuration")));
        }
        self.alarms.shrink_to_fit();
        transitions.extend(self.end_shelves(now));
        transitions
    }

    /// For an alarm that has no rule: `fault` describes what is wrong, and `None` says that
    /// nothing is. `elapsed` is the time since the last call.
    pub fn observe(
        &mut self,
        name: &str,
        fault: Option<&dyn Fn() -> String>,
        elapsed: Duration,
        now: Stamp,
    ) -> Option<Transition> {
        let alarm = self.alarms.iter_mut().rfind(|alarm| &*alarm.name == name)?;
        alarm.is_due(Some(fault.is_some() != alarm.kept.active), elapsed).then(|| {
            let message = fault.map_or_else(|| "Back to normal".to_owned(), |describe| describe());
            alarm.flip(now, message.into())
        })
    }

    /// Ends the shelves whose time is up.
    pub fn end_shelves(&mut self, now: Stamp) -> Vec<Transition> {
        let mut transitions = Vec::new();
        for alarm in &mut self.alarms {
            let Some(shelf) = &mut alarm.kept.shelf else { continue };
            if shelf.from.boot != now.boot {
                // Counted from here on, it is safe from steps of the wall clock again.
                **shelf = Shelf { from: now, length: shelf.left(now) };
            }
            if shelf.left(now).is_zero() {
                alarm.kept.shelf = None;
                let message = match alarm.kept.active {
                    true => format!("Shelving ended; still active: {}", alarm.kept.message),
                    false => "Shelving ended".to_owned(),
                };
                transitions.push(alarm.transition(Change::Unshelved, message));
            }
        }
        transitions
    }

    pub fn operate(
        &mut self,
        name: &str,
        operation: &Operation,
        now: Stamp,
    ) -> Result<Transition, Problem> {
        let Some(alarm) = self.alarms.iter_mut().find(|alarm| &*alarm.name == name) else {
            return Err(Problem::unknown("alarm", name, self.alarms.iter().map(|it| &*it.name)));
        };
        Self::operate_on(alarm, operation, now)
    }

    /// On each alarm that waits to be acknowledged.
    pub fn operate_on_waiting(
        &mut self,
        operation: &Operation,
        now: Stamp,
    ) -> Result<Vec<Transition>, Problem> {
        let waiting = self.alarms.iter_mut().filter(|alarm| alarm.kept.unacknowledged);
        waiting.map(|alarm| Self::operate_on(alarm, operation, now)).collect()
    }

    fn operate_on(
        alarm: &mut Alarm,
        operation: &Operation,
        now: Stamp,
    ) -> Result<Transition, Problem> {
        let Operation { action, by, comment } = operation;
        let comment = comment.as_ref().map(|comment| format!(": {comment}")).unwrap_or_default();
        if by.len() + comment.len() > LONGEST_NOTE {
            let cause = format!("the name and comment are longer than {LONGEST_NOTE} bytes");
            return Err(Problem::new(cause, "shorten them"));
        }
        let name = &alarm.name;
        let refuse =
            |state| Err(Problem::new(format!("`{name}` {state}"), "see `millrace alarm list`"));
        let (change, verb) = match *action {
            Action::Acknowledge if !alarm.kept.unacknowledged => {
                return refuse("has nothing to acknowledge");
            }
            Action::Acknowledge => {
                alarm.kept.unacknowledged = false;
                (Change::Acknowledged, "Acknowledged".to_owned())
            }
            Action::Shelve(length) if length.is_zero() || length > LONGEST_SHELF.0 => {
                let cause = format!("an alarm cannot be shelved for {}", Period(length));
                return Err(Problem::new(cause, format!("give a time of up to {LONGEST_SHELF}")));
            }
            Action::Shelve(length) => {
                alarm.kept.shelf = Some(Box::new(Shelf { from: now, length }));
                alarm.kept.level = alarm.level();
                (Change::Shelved, format!("Shelved for {}", Period(length)))
            }
            Action::Unshelve if alarm.kept.shelf.is_none() => return refuse("is not shelved"),
            Action::Unshelve => {
                alarm.kept.shelf = None;
                (Change::Unshelved, "Unshelved".to_owned())
            }
        };
        Ok(alarm.transition(change, format!("{verb} by {by}{comment}")))
    }

    /// Every alarm, the quiet ones too.
    pub fn list(&self, now: Stamp) -> impl Iterator<Item = AlarmStatus> {
        self.alarms.iter().map(move |alarm| AlarmStatus {
            alarm: alarm.name.clone(),
            level: alarm.level(),
            active: alarm.kept.active,
            unacknowledged: alarm.kept.unacknowledged,
            since: alarm.kept.since,
            message: alarm.kept.message.clone(),
            shelved_until: alarm.kept.shelf.as_ref().map(|shelf| now.wall + shelf.left(now)),
        })
    }

    /// The names of the active alarms.
    pub fn active(&self) -> impl Iterator<Item = &Arc<str>> + Clone {
        self.alarms.iter().filter(|alarm| alarm.kept.active).map(|alarm| &alarm.name)
    }

    /// The level of the worst active alarm.
    pub fn worst(&self) -> Option<Level> {
        self.alarms.iter().filter(|alarm| alarm.kept.active).map(|alarm| alarm.kept.level).max()
    }
}
