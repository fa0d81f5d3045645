//! A checked expression, and its evaluation. An unknown result is an `Err` with the reason.

use std::cmp::Ordering;

use millrace_model::{Reason, Text, Timestamp, Value};

use super::number::{Number, Outcome};

/// True, false or unknown.
pub type Truth = Result<bool, Reason>;

/// What an expression reads: one poll's values, and what its functions of time have worked out.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub values: &'a [Value],
    pub trends: &'a [Result<Scalar<'static>, Reason>],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar<'a> {
    Bool(bool),
    Number(Number),
    Text(&'a Text),
    Time(Timestamp),
}

impl<'a> Scalar<'a> {
    #[inline]
    pub fn of(value: &'a Value) -> Result<Self, Reason> {
        Ok(match value {
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Int(number) => Self::Number(Number::Whole((*number).into())),
            Value::UInt(number) => Self::Number(Number::Whole((*number).into())),
            Value::F32(number) => Self::Number(Number::F32(*number)),
            Value::F64(number) => Self::Number(Number::F64(*number)),
            Value::Decimal(number) => Self::Number(Number::Decimal(*number)),
            Value::Text(text) | Value::Json(text) => Self::Text(text),
            Value::Time(time) => Self::Time(*time),
            Value::Null | Value::Unknown(_) => return Err(Reason::InputUnknown),
        })
    }

    /// Text gets here only from a row, whose types are not known at load.
    pub fn number(self) -> Outcome {
        match self {
            Self::Number(number) => Ok(number),
            Self::Text(text) => Number::parse(text.trim()).ok_or(Reason::FormulaFailed),
            Self::Bool(_) | Self::Time(_) => Err(Reason::FormulaFailed),
        }
    }

    #[inline]
    pub fn compare(self, other: Self) -> Result<Ordering, Reason> {
        let time = |text: &str| text.parse::<jiff::Timestamp>().or(Err(Reason::FormulaFailed));
        Ok(match (self, other) {
            (Self::Number(a), Self::Number(b)) => a.compare(b),
            (Self::Bool(a), Self::Bool(b)) => a.cmp(&b),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::Time(a), Self::Time(b)) => a.cmp(&b),
            (Self::Time(a), Self::Text(b)) => a.to_jiff().cmp(&time(b)?),
            (Self::Text(a), Self::Time(b)) => time(a)?.cmp(&b.to_jiff()),
            _ => self.number()?.compare(other.number()?),
        })
    }
}

#[derive(Clone, Debug)]
pub enum Tree {
    Constant(Value),
    Input(usize),
    Trend(usize),
    Not(Box<Tree>),
    All(Vec<Tree>),
    Any(Vec<Tree>),
    Compare(fn(Ordering) -> bool, Box<[Tree; 2]>),
    /// The first is equal to one of the others.
    OneOf(Box<Tree>, Vec<Tree>),
    /// The second lies between the first and the third, whose end this test includes or not.
    Between(fn(Ordering) -> bool, Box<[Tree; 3]>),
    TextTest(fn(&str, &str) -> bool, Box<[Tree; 2]>),
    IsUnknown(Box<Tree>),
    Unary(fn(Number) -> Outcome, Box<Tree>),
    Binary(fn(Number, Number) -> Outcome, Box<[Tree; 2]>),
    If(Box<[Tree; 3]>),
    FirstKnown(Vec<Tree>),
}

impl Tree {
    pub fn truth(&self, inputs: &Inputs) -> Truth {
        match self {
            Self::Compare(test, pair) => {
                Ok(test(pair[0].operand(inputs)?.compare(pair[1].operand(inputs)?)?))
            }
            Self::Not(inner) => inner.truth(inputs).map(|truth| !truth),
            Self::All(parts) => settle(false, parts.iter().map(|part| part.truth(inputs))),
            Self::Any(parts) => settle(true, parts.iter().map(|part| part.truth(inputs))),
            Self::OneOf(value, choices) => {
                let value = value.operand(inputs)?;
                let equals = |choice: &Tree| Ok(value.compare(choice.operand(inputs)?)?.is_eq());
                settle(true, choices.iter().map(equals))
            }
            Self::Between(end_test, parts) => {
                let [low, value, high] = parts.each_ref().map(|part| part.operand(inputs));
                let value = value?;
                let above = low.and_then(|low| value.compare(low)).map(Ordering::is_ge);
                settle(false, [above, high.and_then(|high| value.compare(high)).map(end_test)])
            }
            Self::TextTest(test, pair) => {
                match (pair[0].operand(inputs)?, pair[1].operand(inputs)?) {
                    (Scalar::Text(text), Scalar::Text(part)) => Ok(test(text, part)),
                    _ => Err(Reason::FormulaFailed),
                }
            }
            Self::IsUnknown(inner) => Ok(inner.value(inputs).is_err()),
            _ => match self.operand(inputs)? {
                Scalar::Bool(flag) => Ok(flag),
                _ => Err(Reason::FormulaFailed),
            },
        }
    }

    /// [`Self::value`], without a call for the leaves that most operands are.
    #[inline(always)]
    fn operand<'a>(&'a self, inputs: &Inputs<'a>) -> Result<Scalar<'a>, Reason> {
        match self {
            Self::Constant(value) => Scalar::of(value),
            Self::Input(index) => Scalar::of(inputs.values.get(*index).ok_or(Reason::NotPolled)?),
            _ => self.value(inputs),
        }
    }

    pub fn value<'a>(&'a self, inputs: &Inputs<'a>) -> Result<Scalar<'a>, Reason> {
        match self {
            Self::Constant(_) | Self::Input(_) => self.operand(inputs),
            Self::Trend(index) => *inputs.trends.get(*index).ok_or(Reason::NoData)?,
            Self::Unary(function, inner) => {
                function(inner.operand(inputs)?.number()?).map(Scalar::Number)
            }
            Self::Binary(function, pair) => {
                let (a, b) = (pair[0].operand(inputs)?, pair[1].operand(inputs)?);
                function(a.number()?, b.number()?).map(Scalar::Number)
            }
            Self::If(parts) => match parts[0].truth(inputs) {
                Ok(true) => parts[1].value(inputs),
                Ok(false) => parts[2].value(inputs),
                Err(reason) => {
                    let (yes, no) = (parts[1].value(inputs)?, parts[2].value(inputs)?);
                    if yes.compare(no)?.is_eq() { Ok(yes) } else { Err(reason) }
                }
            },
            Self::FirstKnown(parts) => {
                parts.iter().find_map(|part| part.value(inputs).ok()).ok_or(Reason::InputUnknown)
            }
            _ => self.truth(inputs).map(Scalar::Bool),
        }
    }
}

/// Three-valued "or" if `decisive` is true, and "and" if it is false. Of several reasons, a fault
/// is kept rather than a window that is still filling.
#[inline]
pub fn settle(decisive: bool, parts: impl IntoIterator<Item = Truth>) -> Truth {
    let mut result = Ok(!decisive);
    for part in parts {
        match part {
            Ok(truth) if truth == decisive => return part,
            Err(_) if matches!(result, Ok(_) | Err(Reason::NoData)) => result = part,
            _ => {}
        }
    }
    result
}
