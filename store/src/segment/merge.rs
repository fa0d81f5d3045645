use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use millrace_model::Record;

use super::SegmentFile;
use crate::codec::block::BlockReader;
use crate::codec::schemas::Projection;
use crate::error::{Result, StoreError};

/// Yields the records of some of a segment's blocks in order of position. A block is read only
/// when its first record is next, and freed after its last.
pub struct Merge {
    pub file: SegmentFile,
    waiting: VecDeque<(usize, Arc<Projection>)>,
    /// One place for each of the file's blocks.
    readers: Vec<Option<Box<BlockReader>>>,
    /// The next position of each open block.
    order: BinaryHeap<Reverse<(u64, usize)>>,
    /// The blocks that were passed over, for the caller to report.
    pub damaged: Vec<usize>,
}

impl Merge {
    /// `wanted` holds numbers of the file's blocks, ascending.
    pub fn new(file: SegmentFile, wanted: VecDeque<(usize, Arc<Projection>)>) -> Self {
        let readers = file.blocks.iter().map(|_| None).collect();
        Self { file, waiting: wanted, readers, order: BinaryHeap::new(), damaged: Vec::new() }
    }

    /// The next record, if its position is below `end`.
    pub fn next_before(&mut self, end: u64) -> Result<Option<(u64, Record)>> {
        loop {
            let next = self.order.peek().map_or(end, |Reverse((position, _))| end.min(*position));
            if let Some(&(block, ref projection)) = self.waiting.front()
                && self.file.blocks[block].positions.start < next
            {
                match self.file.read(&self.file.blocks[block], projection.clone()) {
                    Ok(reader) => self.advance(block, Box::new(reader)),
                    Err(StoreError::Damaged(_)) => self.damaged.push(block),
                    Err(other) => return Err(other),
                }
                self.waiting.pop_front();
                continue;
            }
            if next == end {
                return Ok(None);
            }
            let Reverse((position, block)) = self.order.pop().expect("it was just seen");
            let mut reader = self.readers[block].take().expect("a block in the order is open");
            match reader.record() {
                Some(record) => {
                    self.advance(block, reader);
                    return Ok(Some((position, record)));
                }
                None => self.damaged.push(block),
            }
        }
    }

    fn advance(&mut self, block: usize, mut reader: Box<BlockReader>) {
        if reader.is_finished() {
            return;
        }
        match reader.position() {
            Some(position) => {
                self.order.push(Reverse((position, block)));
                self.readers[block] = Some(reader);
            }
            None => self.damaged.push(block),
        }
    }
}
