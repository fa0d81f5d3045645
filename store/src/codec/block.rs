//! Up to [`BLOCK_ROWS`] records of one schema, column by column: their positions, their envelopes,
//! then their fields. A block is read row by row, so it stays compressed in memory.

use std::sync::Arc;

use millrace_model::{Record, Value};

use super::bytes::{put_sized, take_sized};
use super::cell;
use super::column::{ColumnReader, ColumnWriter, PADDING};
use super::row::{ENVELOPE_CELLS, Envelope};
use super::schemas::Projection;

pub const BLOCK_ROWS: usize = 128;

/// `rows` are positions, each with its record's cells.
pub fn write(out: &mut Vec<u8>, rows: &[(u64, &[u8])], fields: usize) -> Option<()> {
    let mut positions = Vec::new();
    let starts: Vec<_> = (rows.iter())
        .map(|(position, _)| {
            let start = positions.len();
            cell::put(&mut positions, &Value::UInt(*position));
            start
        })
        .collect();
    let mut rest: Vec<_> = starts.into_iter().map(|start| &positions[start..]).collect();
    let (mut writer, mut column) = (ColumnWriter::default(), Vec::new());
    for index in 0..1 + ENVELOPE_CELLS + fields {
        if index == 1 {
            rest = rows.iter().map(|(_, cells)| *cells).collect();
        }
        column.clear();
        writer.write(&mut rest, &mut column)?;
        put_sized(out, &column);
    }
    Some(())
}

pub struct BlockReader {
    bytes: Vec<u8>,
    columns: Vec<ColumnReader>,
    projection: Arc<Projection>,
    row: usize,
    rows: usize,
}

impl BlockReader {
    pub fn new(mut bytes: Vec<u8>, rows: usize, projection: Arc<Projection>) -> Option<Self> {
        let fixed = 1 + ENVELOPE_CELLS;
        let mut columns = Vec::with_capacity(fixed + projection.fields.len());
        let (mut rest, mut unpacked, mut passed) = (&bytes[..], Vec::new(), 0);
        for wanted in (0..fixed).chain(projection.fields.iter().map(|field| fixed + field)) {
            for _ in passed..wanted {
                take_sized(&mut rest)?;
            }
            passed = wanted + 1;
            let column = take_sized(&mut rest)?;
            let offset = bytes.len() - rest.len() - column.len();
            columns.push(ColumnReader::new(column, offset, bytes.len(), &mut unpacked)?);
        }
        bytes.reserve_exact(unpacked.len() + PADDING);
        bytes.extend(unpacked);
        bytes.extend([0; PADDING]);
        Some(Self { bytes, columns, projection, row: 0, rows })
    }

    pub fn is_finished(&self) -> bool {
        self.row == self.rows
    }

    /// Call once before each [`Self::record`].
    pub fn position(&mut self) -> Option<u64> {
        self.columns[0].next_unsigned(&self.bytes, self.row)
    }

    pub fn record(&mut self) -> Option<Record> {
        let (mut columns, bytes, row) = (self.columns[1..].iter_mut(), &self.bytes, self.row);
        let Envelope { id, seq, stamp } =
            Envelope::read(|| columns.next()?.next_unsigned(bytes, row))?;
        let mut values = Vec::with_capacity(columns.len());
        for column in columns {
            values.push(column.next(bytes, row)?);
        }
        self.row += 1;
        Some(Record { id, seq, stamp, schema: self.projection.schema.clone(), values })
    }

    /// The positions of all its records, which are not decoded.
    pub fn into_positions(mut self) -> Option<Vec<u64>> {
        (0..self.rows)
            .map(|row| {
                self.row = row;
                self.position()
            })
            .collect()
    }
}
