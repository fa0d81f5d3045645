//! One value: a tag byte and what that tag needs.

use millrace_model::{Decimal, Reason, Timestamp, Value};

use super::bytes::{put_sized, put_varint, take_array, take_sized, take_varint, unzigzag, zigzag};

const NULL: u8 = 0;
const UNKNOWN: u8 = 1;
const TEXT: u8 = 2;
const JSON: u8 = 3;
const WIDE_DECIMAL: u8 = 4;
const BOOL: u8 = 8;
const INT: u8 = 9;
pub const UINT: u8 = 10;
const F32: u8 = 11;
const F64: u8 = 12;
const TIME: u8 = 13;
/// Plus the scale.
const DECIMAL: u8 = 32;
const LAST_DECIMAL: u8 = DECIMAL + 28;
/// These two hold a number's top 6 bits, and the next byte its low 8.
const SMALL_INT: u8 = 0x80;
const SMALL_UINT: u8 = 0xc0;
const SMALL_LIMIT: u64 = 1 << 14;

/// A value that fits 64 bits, which a column can pack.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Number {
    pub tag: u8,
    pub bits: i64,
}

impl Number {
    #[inline]
    pub fn to_value(self) -> Option<Value> {
        Some(match self.tag {
            INT => Value::Int(self.bits),
            UINT => Value::UInt(self.bits as u64),
            BOOL => Value::Bool(self.bits != 0),
            F32 => Value::F32(f32::from_bits(self.bits as u32)),
            F64 => Value::F64(f64::from_bits(self.bits as u64)),
            TIME => Value::Time(Timestamp(self.bits)),
            DECIMAL..=LAST_DECIMAL => {
                Value::Decimal(Decimal::new(self.bits, (self.tag - DECIMAL).into()))
            }
            _ => return None,
        })
    }
}

#[inline]
pub fn put(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Int(number) => put_integer(out, INT, SMALL_INT, zigzag(*number)),
        Value::UInt(number) => put_integer(out, UINT, SMALL_UINT, *number),
        Value::Null => out.push(NULL),
        Value::Unknown(reason) => out.extend([UNKNOWN, *reason as u8]),
        Value::Bool(flag) => out.extend([BOOL, u8::from(*flag)]),
        Value::F32(number) => put_fixed(out, F32, &number.to_le_bytes()),
        Value::F64(number) => put_fixed(out, F64, &number.to_le_bytes()),
        Value::Time(time) => put_signed(out, TIME, time.0),
        Value::Decimal(number) => match i64::try_from(number.mantissa()) {
            Ok(digits) => put_signed(out, DECIMAL + number.scale() as u8, digits),
            Err(_) => put_fixed(out, WIDE_DECIMAL, &number.serialize()),
        },
        Value::Text(text) | Value::Json(text) => {
            out.push(if matches!(value, Value::Text(_)) { TEXT } else { JSON });
            put_sized(out, text.as_bytes());
        }
    }
}

#[inline]
fn put_integer(out: &mut Vec<u8>, tag: u8, small_tag: u8, number: u64) {
    if number < SMALL_LIMIT {
        out.extend([small_tag | (number >> 8) as u8, number as u8]);
    } else {
        out.push(tag);
        put_varint(out, number);
    }
}

fn put_signed(out: &mut Vec<u8>, tag: u8, number: i64) {
    out.push(tag);
    put_varint(out, zigzag(number));
}

fn put_fixed(out: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
    out.push(tag);
    out.extend_from_slice(bytes);
}

#[inline]
pub fn unsigned(value: &Value) -> Option<u64> {
    match value {
        Value::UInt(number) => Some(*number),
        _ => None,
    }
}

/// A cell that has been read without allocating.
pub enum Cell<'a> {
    Number(Number),
    Other { tag: u8, body: &'a [u8] },
}

#[inline]
pub fn skim<'a>(input: &mut &'a [u8]) -> Option<Cell<'a>> {
    let tag = *input.split_off_first()?;
    let mut small = || Some(u64::from(tag & 0x3f) << 8 | u64::from(*input.split_off_first()?));
    let (tag, bits) = match tag {
        SMALL_UINT.. => (UINT, small()? as i64),
        SMALL_INT.. => (INT, unzigzag(small()?)),
        INT | TIME | DECIMAL..=LAST_DECIMAL => (tag, unzigzag(take_varint(input)?)),
        UINT | BOOL => (tag, take_varint(input)? as i64),
        F32 => (tag, u32::from_le_bytes(take_array(input)?).into()),
        F64 => (tag, i64::from_le_bytes(take_array(input)?)),
        NULL => return Some(Cell::Other { tag, body: &[] }),
        UNKNOWN => return Some(Cell::Other { tag, body: input.split_off(..1)? }),
        WIDE_DECIMAL => return Some(Cell::Other { tag, body: input.split_off(..16)? }),
        TEXT | JSON => return Some(Cell::Other { tag, body: take_sized(input)? }),
        _ => return None,
    };
    Some(Cell::Number(Number { tag, bits }))
}

#[inline]
pub fn take(input: &mut &[u8]) -> Option<Value> {
    Some(match skim(input)? {
        Cell::Number(number) => number.to_value()?,
        Cell::Other { tag: TEXT, body } => str::from_utf8(body).ok()?.into(),
        Cell::Other { tag: JSON, body } => Value::json(str::from_utf8(body).ok()?),
        Cell::Other { tag: WIDE_DECIMAL, body } => {
            Value::Decimal(Decimal::deserialize(body.try_into().ok()?))
        }
        // A reason from a later version must not cost the record.
        Cell::Other { tag: UNKNOWN, body } => {
            Value::Unknown(Reason::from_code(body[0]).unwrap_or(Reason::NoData))
        }
        Cell::Other { .. } => Value::Null,
    })
}
