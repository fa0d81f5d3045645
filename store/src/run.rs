//! Consecutive records of one lane that are not yet sealed. A committed run shares its bytes with
//! sled's cache, so readers need neither sled nor the disk.

use std::ops::Range;
use std::sync::Arc;

use millrace_model::{Record, Schema};
use sled::IVec;

use crate::codec::bytes::{put_varint, take_array, take_length};
use crate::codec::cell;
use crate::codec::row::{self, Envelope};
use crate::codec::schemas::{Projection, SchemaTable};

#[derive(Clone)]
pub(crate) struct Run {
    pub positions: Range<u64>,
    pub schemas: Arc<[Arc<Schema>]>,
    /// For each record: the number of its schema, the length of its cells, and those.
    pub bytes: IVec,
}

pub(crate) struct Row<'a> {
    pub position: u64,
    pub schema: &'a Arc<Schema>,
    pub cells: &'a [u8],
}

/// How far a run has been read.
pub(crate) struct Place {
    pub position: u64,
    offset: usize,
}

impl Run {
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let mut place = self.start();
        std::iter::from_fn(move || self.next_row(&mut place))
    }

    pub fn start(&self) -> Place {
        Place { position: self.positions.start, offset: 0 }
    }

    pub fn next_row(&self, place: &mut Place) -> Option<Row<'_>> {
        let mut rest = &self.bytes[place.offset..];
        let schema = self.schemas.get(take_length(&mut rest)?)?;
        let length = u32::from_le_bytes(take_array(&mut rest)?) as usize;
        let row = Row { position: place.position, schema, cells: rest.split_off(..length)? };
        *place = Place { position: row.position + 1, offset: self.bytes.len() - rest.len() };
        Some(row)
    }

    /// About what it takes in memory.
    pub fn size(&self) -> u64 {
        (self.bytes.len() + size_of::<Self>() + size_of_val(&*self.schemas)) as u64
    }
}

impl Row<'_> {
    pub fn envelope(&self) -> Option<Envelope> {
        let mut rest = self.cells;
        Envelope::take(&mut rest)
    }

    pub fn record(&self, projection: &Projection) -> Option<Record> {
        let mut rest = self.cells;
        let Envelope { id, seq, stamp } = Envelope::take(&mut rest)?;
        let (mut values, mut passed) = (Vec::with_capacity(projection.fields.len()), 0);
        for &field in &projection.fields {
            for _ in passed..field {
                cell::skim(&mut rest)?;
            }
            passed = field + 1;
            values.push(cell::take(&mut rest)?);
        }
        Some(Record { id, seq, stamp, schema: projection.schema.clone(), values })
    }
}

/// The records that were appended to a lane since its last run.
#[derive(Default)]
pub(crate) struct RunBuilder {
    schemas: SchemaTable,
    bytes: Vec<u8>,
    count: u64,
}

impl RunBuilder {
    pub fn push(&mut self, record: &Record) {
        put_varint(&mut self.bytes, self.schemas.number(&record.schema) as u64);
        self.bytes.extend([0; 4]);
        let start = self.bytes.len();
        row::put(&mut self.bytes, record);
        let length = (self.bytes.len() - start) as u32;
        self.bytes[start - 4..start].copy_from_slice(&length.to_le_bytes());
        self.count += 1;
    }

    pub fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    /// `head` is the position after the last record.
    pub fn finish(&mut self, head: u64) -> Option<Run> {
        let Self { schemas, bytes, count } = std::mem::take(self);
        (count > 0).then(|| Run {
            positions: head - count..head,
            schemas: schemas.schemas.into(),
            bytes: bytes.into(),
        })
    }
}
