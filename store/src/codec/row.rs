//! A record as cells: those of its envelope, then one for each field.

use millrace_model::{BootId, ClockState, Record, RecordId, Stamp, Timestamp, Uptime, Value};

use super::cell;

pub const ENVELOPE_CELLS: usize = 7;

/// What a record holds beside its schema and values.
pub struct Envelope {
    pub id: RecordId,
    pub seq: u64,
    pub stamp: Stamp,
}

impl Envelope {
    #[inline]
    pub fn take(cells: &mut &[u8]) -> Option<Self> {
        Self::read(|| cell::unsigned(&cell::take(cells)?))
    }

    #[inline]
    pub fn read(mut number: impl FnMut() -> Option<u64>) -> Option<Self> {
        let seq = number()?;
        let id = RecordId { run: number()?, number: number()? };
        let stamp = Stamp {
            wall: Timestamp(number()? as i64),
            uptime: Uptime(number()?),
            boot: BootId(number()?),
            clock: if number()? == 0 { ClockState::Set } else { ClockState::Unset },
        };
        Some(Self { id, seq, stamp })
    }
}

pub fn put(out: &mut Vec<u8>, record: &Record) {
    let Record { id, seq, stamp, .. } = record;
    let unset = u64::from(stamp.clock == ClockState::Unset);
    let envelope: [u64; ENVELOPE_CELLS] =
        [*seq, id.run, id.number, stamp.wall.0 as u64, stamp.uptime.0, stamp.boot.0, unset];
    for number in envelope {
        cell::put(out, &Value::UInt(number));
    }
    // Exactly one cell for each field, or the rest of a block would be misread.
    for index in 0..record.schema.fields.len() {
        cell::put(out, record.values.get(index).unwrap_or(&Value::Null));
    }
}
