//! Functions of time: moving average, change, rate of change and stuck value.
//!
//! Each remembers a bounded amount, whatever its window. Until it has seen a whole window its
//! result is unknown, with the reason [`Reason::NoData`].

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use millrace_model::settings::{Period, Problem};
use millrace_model::{Decimal, FieldType, Reason, Text, Uptime, Value};

use super::functions::exactly;
use super::number::{Number, Outcome};
use super::tree::{Inputs, Scalar, Tree};
use super::typed::{Class, Typed};

pub const NAMES: [&str; 4] = ["moving_avg", "change", "rate", "stuck"];

/// A window moves in steps of this part of its length, or of one poll if that is longer.
const STEPS: u32 = 60;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Function {
    Average,
    Change,
    Rate,
    Stuck,
}

#[derive(Clone, Debug)]
pub struct Trend {
    function: Function,
    input: Tree,
    window: Duration,
    /// The same for the same call in a reloaded profile, which then keeps its memory. Only a call
    /// on a plain tag has one.
    identity: Option<(Function, Arc<str>, Duration)>,
}

pub fn call(name: &str, args: Vec<Typed>, all: Option<&mut Vec<Trend>>) -> Result<Typed, Problem> {
    let user = &format!("`{name}()`");
    let all = all.ok_or_else(|| {
        Problem::new(format!("{user} works only in an alarm"), "move it to the alarm's `when`")
    })?;
    let usage = || {
        Problem::new(
            format!("{user} takes a value and a length of time"),
            format!("write it as in `{name}(temp, \"30s\")`"),
        )
    };
    let [input, window] = exactly(user, args).map_err(|_| usage())?;
    let Period(window) =
        window.as_constant().and_then(Value::as_text).ok_or_else(usage)?.parse()?;
    if window < Duration::from_millis(1) {
        return Err(usage());
    }
    let (function, ty, input) = match name {
        "stuck" => (Function::Stuck, FieldType::Bool, input),
        "change" => (Function::Change, FieldType::F64, input.expect(Class::Number, user)?),
        "rate" => (Function::Rate, FieldType::F64, input.expect(Class::Number, user)?),
        _ => (Function::Average, FieldType::F64, input.expect(Class::Number, user)?),
    };
    let identity = input.name.map(|name| (function, name, window));
    let shared = all.iter().position(|it| identity.is_some() && it.identity == identity);
    let index = shared.unwrap_or_else(|| {
        all.push(Trend { function, input: input.tree, window, identity });
        all.len() - 1
    });
    Ok(Typed::new(Tree::Trend(index), ty))
}

/// One device's memory for a list of [`Trend`]s, and their latest results.
#[derive(Debug, Default)]
pub struct Trends {
    memories: Vec<Memory>,
    results: Vec<Result<Scalar<'static>, Reason>>,
}

impl Trends {
    /// Starts afresh for `new`, except where `old` had the same call.
    pub fn rearrange(&mut self, old: &[Trend], new: &[Trend]) {
        let mut memories = std::mem::take(&mut self.memories);
        let kept = |trend: &Trend| {
            let same = |it: &Trend| it.identity.is_some() && it.identity == trend.identity;
            let memory = old.iter().position(same).and_then(|index| memories.get_mut(index));
            memory.map(std::mem::take).unwrap_or_default()
        };
        self.memories = new.iter().map(kept).collect();
    }

    /// The device has stopped answering.
    pub fn interrupt(&mut self) {
        self.memories.iter_mut().for_each(|memory| memory.interrupted = true);
    }

    /// Takes in one poll. No `&&` or `if` around a call may make it miss one.
    pub fn update<'a>(&'a mut self, all: &[Trend], now: Uptime, values: &'a [Value]) -> Inputs<'a> {
        self.results.clear();
        for (trend, memory) in all.iter().zip(&mut self.memories) {
            let input = trend.input.value(&Inputs { values, trends: &self.results });
            let result = input.and_then(|input| match trend.function {
                Function::Stuck => memory.is_stuck(trend.window, now, input).map(Scalar::Bool),
                _ => memory.slide(trend, now, input.number()?).map(Scalar::Number),
            });
            memory.interrupted = input.is_err();
            if input.is_ok() {
                memory.last_known = now;
            }
            self.results.push(result);
        }
        Inputs { values, trends: &self.results }
    }
}

#[derive(Debug, Default)]
struct Memory {
    /// The input has been unknown since `last_known`.
    interrupted: bool,
    last_known: Uptime,
    /// A whole window has been seen or, for `stuck`, a change.
    settled: bool,
    steps: VecDeque<Step>,
    /// The sum and count of all steps but the newest, for the average.
    older: Option<(Number, u32)>,
    held: Option<Held>,
    held_for: Duration,
}

#[derive(Debug)]
struct Step {
    start: Uptime,
    /// The sum of its polls for an average, and otherwise the first of them.
    amount: Number,
    count: u32,
}

#[derive(Debug)]
enum Held {
    Text(Text),
    Other(Scalar<'static>),
}

impl Memory {
    /// Time in which the value was unknown does not count.
    fn is_stuck(&mut self, window: Duration, now: Uptime, input: Scalar) -> Result<bool, Reason> {
        let same = match &self.held {
            Some(Held::Text(text)) => Scalar::Text(text).compare(input)?.is_eq(),
            Some(Held::Other(held)) => held.compare(input)?.is_eq(),
            None => false,
        };
        if !same {
            self.settled = self.held.is_some();
            self.held_for = Duration::ZERO;
            self.held = Some(match input {
                Scalar::Text(text) => Held::Text(text.clone()),
                Scalar::Bool(flag) => Held::Other(Scalar::Bool(flag)),
                Scalar::Number(number) => Held::Other(Scalar::Number(number)),
                Scalar::Time(time) => Held::Other(Scalar::Time(time)),
            });
        } else if !self.interrupted {
            self.held_for += now.since(self.last_known);
        }
        let stuck = self.held_for >= window;
        if stuck || self.settled { Ok(stuck) } else { Err(Reason::NoData) }
    }

    fn slide(&mut self, trend: &Trend, now: Uptime, input: Number) -> Outcome {
        if self.interrupted && now.since(self.last_known) > trend.window {
            *self = Self::default();
        }
        let averages = trend.function == Function::Average;
        match self.steps.back_mut() {
            Some(step) if now.since(step.start) < trend.window / STEPS => {
                if averages {
                    (step.amount, step.count) = (step.amount.plus(input)?, step.count + 1);
                }
            }
            _ => {
                self.steps.push_back(Step { start: now, amount: input, count: 1 });
                self.older = None;
            }
        }
        let is_old = |step: &Step| now.since(step.start) >= trend.window;
        self.settled |= self.steps.front().is_some_and(is_old);
        // A change is measured from the newest step that has left the window.
        while self.steps.get(usize::from(!averages)).is_some_and(is_old) {
            self.steps.pop_front();
            self.older = None;
        }
        let first = self.steps.front().filter(|_| self.settled).ok_or(Reason::NoData)?;
        if averages {
            return self.average();
        }
        let change = input.minus(first.amount)?;
        if trend.function == Function::Change {
            return Ok(change);
        }
        let millis = i64::try_from(now.since(first.start).as_millis()).unwrap_or(i64::MAX);
        change.divided_by(Number::Decimal(Decimal::new(millis, 3)))
    }

    fn average(&mut self) -> Outcome {
        let add = |(sum, count): (Number, u32), step: &Step| {
            Ok::<_, Reason>((sum.plus(step.amount)?, count.saturating_add(step.count)))
        };
        let mut steps = self.steps.iter();
        let newest = steps.next_back().ok_or(Reason::NoData)?;
        let older = match self.older {
            Some(older) => older,
            None => *self.older.insert(steps.try_fold((Number::Whole(0), 0), add)?),
        };
        let (sum, count) = add(older, newest)?;
        sum.divided_by(Number::Whole(count.into()))
    }
}
