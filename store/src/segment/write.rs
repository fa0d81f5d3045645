use std::ops::Range;

use super::{Block, Index, Segment};
use crate::codec::block::{self, BLOCK_ROWS};
use crate::codec::bytes::wrap;
use crate::codec::row::Envelope;
use crate::codec::schemas::{Definitions, SchemaTable};
use crate::error::{Result, StoreError};
use crate::files::{self, Files, PAGE};
use crate::lane::Lane;
use crate::run::Run;
use crate::time::Span;

/// Seals consecutive runs, of which there must be at least one. The caller syncs the directory.
pub fn write(files: &Files, lane: Lane, runs: &[Run], sealed_at: u64) -> Result<Segment> {
    let Range { start: first, end } = runs[0].positions.start..runs[runs.len() - 1].positions.end;
    let count = (end - first) as u32;
    let mut segment = Segment { lane, first, count, sealed_at, size: 0, span: Span::EMPTY };
    let path = segment.path(files);
    let (index, blocks) = encode(runs).ok_or_else(|| StoreError::Damaged(path.clone()))?;
    segment.span = index.blocks.iter().fold(Span::EMPTY, |span, block| span.join(block.span));
    let index = wrap(&index);
    let parts = [&index[..], &blocks, &index, &(index.len() as u32).to_le_bytes()];
    files::replace(&path, &parts)?;
    let length: usize = parts.iter().map(|part| part.len()).sum();
    segment.size = (length as u32).next_multiple_of(PAGE as u32);
    Ok(segment)
}

/// No record is decoded: cells go from the runs' bytes into one column at a time.
fn encode(runs: &[Run]) -> Option<(Index, Vec<u8>)> {
    let mut table = SchemaTable::default();
    let mut groups: Vec<Vec<(u64, &[u8])>> = Vec::new();
    for row in runs.iter().flat_map(Run::rows) {
        let schema = table.number(row.schema);
        groups.resize_with(table.schemas.len(), Vec::new);
        groups[schema].push((row.position, row.cells));
    }
    let (mut blocks, mut bytes) = (Vec::new(), Vec::new());
    for (schema, group) in groups.iter().enumerate() {
        // Even sizes: a last block of a few rows would be mostly overhead.
        for rows in group.chunks(group.len().div_ceil(group.len().div_ceil(BLOCK_ROWS))) {
            let offset = bytes.len();
            block::write(&mut bytes, rows, table.schemas[schema].fields.len())?;
            let (mut span, mut last_seq) = (Span::EMPTY, 0);
            for &(_, mut cells) in rows {
                let envelope = Envelope::take(&mut cells)?;
                (span, last_seq) = (span.join(Span::of(envelope.stamp)), envelope.seq);
            }
            blocks.push(Block {
                schema,
                positions: rows[0].0..rows[rows.len() - 1].0 + 1,
                count: rows.len() as u32,
                last_seq,
                span,
                offset: offset as u64,
                length: (bytes.len() - offset) as u32,
                checksum: crc32fast::hash(&bytes[offset..]),
            });
        }
    }
    blocks.sort_by_key(|block| block.positions.start);
    Some((Index { schemas: Definitions::of(&table.schemas), blocks }, bytes))
}
