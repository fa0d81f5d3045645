//! One value in a device's memory: where it lies, and how its words become a [`Value`].

mod encode;
mod raw;
mod scaling;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use millrace_model::{Decimal, FieldType, Reason, Text, Value};

pub(crate) use self::raw::Coding;
use self::raw::Packing;
pub use self::raw::{Order, RawType};
pub(crate) use self::scaling::Scaling;
use crate::Table;

#[derive(Clone, Debug, PartialEq)]
pub struct Wire {
    pub table: Table,
    /// As sent on the wire, from 0.
    pub address: u16,
    /// Registers, or 1 for a coil or discrete input.
    pub count: u16,
    pub raw_type: RawType,
    pub order: Order,
    /// The value takes `width` bits of its registers, from bit `shift` up.
    pub(crate) shift: u8,
    pub(crate) width: u8,
    /// The one bit that a `bool` tests; otherwise any set bit makes it true.
    pub(crate) bit: Option<u8>,
    /// Bit patterns that stand for "no value".
    pub(crate) invalid: Box<[u64]>,
    pub(crate) meaning: Meaning,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Meaning {
    Plain,
    Scaled(Box<Scaling>),
    States(BTreeMap<i128, Text>),
}

impl Wire {
    /// An unscaled value at the first holding register.
    pub fn plain(raw_type: RawType, order: Order) -> Self {
        Self {
            table: Table::Holding,
            address: 0,
            count: raw_type.registers(),
            raw_type,
            order,
            shift: 0,
            width: raw_type.bits(),
            bit: None,
            invalid: Box::default(),
            meaning: Meaning::Plain,
        }
    }

    /// The type of every value that [`Self::decode`] gives, other than unknown ones.
    pub fn field_type(&self) -> FieldType {
        match (self.raw_type.coding(), &self.meaning) {
            (Coding::Text, _) | (_, Meaning::States(_)) => FieldType::Text,
            (Coding::Bool, _) => FieldType::Bool,
            (Coding::Float, Meaning::Plain) if self.width < 64 => FieldType::F32,
            (Coding::Float, _) => FieldType::F64,
            (_, Meaning::Scaled(scaling)) => FieldType::Decimal(scaling.places()),
            (Coding::Unsigned, _) if self.width == 64 => FieldType::UInt,
            _ => FieldType::Int,
        }
    }

    /// By how much an integer's value falls when it wraps round, in engineering units.
    pub fn modulus(&self) -> Option<Decimal> {
        let (lowest, highest) = self.raw_range().into_inner();
        let steps = highest - lowest + 1;
        match (self.field_type(), &self.meaning) {
            (FieldType::Int | FieldType::UInt, _) => Some(Decimal::from_i128_with_scale(steps, 0)),
            (FieldType::Decimal(_), Meaning::Scaled(scaling)) => scaling.of_steps(steps),
            _ => None,
        }
    }

    pub fn state_names(&self) -> impl Iterator<Item = &Text> {
        let states = match &self.meaning {
            Meaning::States(states) => Some(states.values()),
            _ => None,
        };
        states.into_iter().flatten()
    }

    /// The whole numbers that it can hold, before scaling.
    pub fn raw_range(&self) -> RangeInclusive<i128> {
        match self.raw_type.coding() {
            Coding::Bool => 0..=1,
            Coding::Signed => -(1 << (self.width - 1))..=(1 << (self.width - 1)) - 1,
            Coding::Bcd => 0..=Packing::BCD.largest(self.width),
            Coding::Mod10k => 0..=Packing::MOD10K.largest(self.width),
            _ => 0..=self.mask().into(),
        }
    }

    pub(crate) fn mask(&self) -> u64 {
        u64::MAX >> (64 - self.width)
    }

    /// `words` are this value's `count` registers; a coil or discrete input is one word, 0 or 1.
    #[inline]
    pub fn decode(&self, words: &[u16]) -> Value {
        let coding = self.raw_type.coding();
        if words.len() != usize::from(self.count) {
            return Value::Unknown(Reason::BadReply);
        } else if coding == Coding::Text {
            return self.decode_text(words);
        }
        let bits = self.order.join(words) >> self.shift & self.mask();
        if self.invalid.contains(&bits) {
            return Value::Unknown(Reason::Invalid);
        }
        let unused = 64 - self.width;
        let number = match coding {
            Coding::Float => return self.decode_float(bits),
            Coding::Bool => Some(self.bit.map_or(bits.min(1), |bit| bits >> bit & 1).into()),
            Coding::Signed => Some(((bits << unused).cast_signed() >> unused).into()),
            Coding::Bcd => Packing::BCD.unpack(bits).map(i128::from),
            Coding::Mod10k => Packing::MOD10K.unpack(bits).map(i128::from),
            Coding::Unsigned | Coding::Text => Some(bits.into()),
        };
        number.map_or(Value::Unknown(Reason::BadEncoding), |number| self.value_of(number))
    }

    /// What a raw whole number means.
    #[inline]
    pub fn value_of(&self, number: i128) -> Value {
        match (&self.meaning, self.raw_type.coding()) {
            (Meaning::Plain, Coding::Bool) => Value::Bool(number != 0),
            (Meaning::Plain, Coding::Unsigned) if self.width == 64 => Value::UInt(number as u64),
            (Meaning::Plain, _) => Value::Int(number as i64),
            (Meaning::Scaled(scaling), _) => scaling.of_integer(number),
            // A code without a name keeps its digits, as text like the others.
            (Meaning::States(names), _) => match names.get(&number) {
                Some(name) => Value::Text(name.clone()),
                None => number.to_string().into(),
            },
        }
    }

    fn decode_float(&self, bits: u64) -> Value {
        let raw = match self.width {
            16 => Value::from_f32(half::f16::from_bits(bits as u16).to_f32()),
            32 => Value::from_f32(f32::from_bits(bits as u32)),
            _ => Value::from_f64(f64::from_bits(bits)),
        };
        match &self.meaning {
            Meaning::Scaled(scaling) => raw.as_f64().map_or(raw, |raw| scaling.of_float(raw)),
            _ => raw,
        }
    }

    /// The text ends at its first zero byte: devices leave older, longer texts behind it.
    fn decode_text(&self, words: &[u16]) -> Value {
        let bytes = words.iter().flat_map(|word| self.order.word(*word).to_be_bytes());
        let bytes: heapless::Vec<u8, 250> = bytes.take_while(|it| *it != 0).take(250).collect();
        match str::from_utf8(&bytes) {
            Ok(text) => text.trim_end_matches(' ').into(),
            Err(_) => Value::Unknown(Reason::BadEncoding),
        }
    }
}
