//! Reads one lane in order, from segments and runs alike. Every kind of reader is built on it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use millrace_model::{Record, Schema};

use crate::codec::schemas::Projection;
use crate::error::Result;
use crate::lane::{Lane, Selection};
use crate::log::Holder;
use crate::ranges::Ranges;
use crate::run::{Place, Run};
use crate::segment::{Merge, Segment, Unreadable};
use crate::shared::Shared;
use crate::state::State;
use crate::time::Span;

/// How long the disk must refuse a read before the records count as lost.
const UNREADABLE_FOR: Duration = Duration::from_secs(60);
/// A read returns after this many segments, even if they held nothing that it wants.
const SEGMENTS_IN_A_READ: usize = 4;

/// The most to read at once. A read gives at least one record, whatever its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub records: usize,
    /// Roughly as JSON.
    pub bytes: usize,
}

/// Records, each after its position.
pub(crate) type Found = Vec<(u64, Record)>;

pub(crate) struct Scan {
    pub lane: Lane,
    /// All before this has been read. It may be moved forward.
    pub position: u64,
    filter: Filter,
    source: Option<Source>,
    unreadable_since: Option<Instant>,
}

#[derive(Clone)]
pub(crate) struct Filter {
    pub selection: Arc<Selection>,
    /// Only saves work: records outside it may still be read.
    pub span: Span,
    pub columns: Option<Vec<String>>,
}

enum Source {
    Segment(Segment, Box<Merge>),
    /// With a projection for each schema that has been met, by its address.
    Run(Run, Place, HashMap<usize, Option<Projection>>),
}

impl Filter {
    pub fn whole_records(selection: Arc<Selection>) -> Self {
        Self { selection, span: Span::ALWAYS, columns: None }
    }

    fn project(&self, schema: &Arc<Schema>) -> Option<Projection> {
        self.selection.takes(schema).then(|| Projection::new(schema, self.columns.as_deref()))
    }
}

impl Scan {
    pub fn new(lane: Lane, position: u64, filter: Filter) -> Self {
        Self { lane, position, filter, source: None, unreadable_since: None }
    }

    pub fn rewind(&mut self) {
        (self.position, self.source) = (0, None);
    }

    /// Reads towards `end`. What it finds must go through [`State::screen`].
    pub fn read(&mut self, shared: &Shared, end: u64, limits: Limits) -> Result<Found> {
        let mut found = Vec::new();
        let outcome = self.read_into(&mut found, shared, end, limits);
        match &outcome {
            Err(error) if error.is_media_error() => {
                self.unreadable_since.get_or_insert_with(Instant::now);
                self.source = None;
            }
            _ => self.unreadable_since = None,
        }
        // The next read meets the error again.
        if found.is_empty() { outcome.map(|()| found) } else { Ok(found) }
    }

    fn read_into(
        &mut self,
        found: &mut Found,
        shared: &Shared,
        end: u64,
        limits: Limits,
    ) -> Result<()> {
        let (mut bytes, mut segments) = (0, 0);
        while self.position < end {
            let Some(source) = &mut self.source else {
                if segments == SEGMENTS_IN_A_READ {
                    break;
                }
                segments += usize::from(self.open(shared, end)?);
                continue;
            };
            let source_end = source.end();
            match source.next(shared, &self.filter, self.position, end.min(source_end))? {
                Some((position, record)) => {
                    self.position = position + 1;
                    let size = size_as_json(&record);
                    bytes += size;
                    found.push((position, record));
                    if found.len() >= limits.records || bytes + size > limits.bytes {
                        break;
                    }
                }
                None => self.position = self.position.max(end.min(source_end)),
            }
            self.source.take_if(|_| self.position >= source_end);
        }
        Ok(())
    }

    /// Finds the next source, or moves on. True if that took a file.
    fn open(&mut self, shared: &Shared, end: u64) -> Result<bool> {
        let holder = shared.lock().logs[self.lane].holder(self.position);
        let Some(holder) = holder.filter(|holder| holder.positions().start < end) else {
            self.position = end;
            return Ok(false);
        };
        let segment = match holder {
            Holder::Segment(segment) => segment,
            Holder::Run(run) => {
                let start = run.start();
                self.source = Some(Source::Run(run, start, HashMap::new()));
                return Ok(false);
            }
        };
        let wanted = segment.span.overlaps(self.filter.span);
        let hopeless = self.unreadable_since.is_some_and(|since| since.elapsed() > UNREADABLE_FOR);
        let unreadable = if hopeless { Unreadable::IsDamaged } else { Unreadable::MayPass };
        let file = if wanted { shared.open_segment(&segment, unreadable)? } else { None };
        let Some(file) = file else {
            self.position = end.min(segment.positions().end);
            return Ok(wanted);
        };
        let projections: Vec<_> =
            file.schemas.iter().map(|schema| self.filter.project(schema).map(Arc::new)).collect();
        let blocks = file.blocks.iter().enumerate().filter(|(_, block)| {
            block.positions.end > self.position && block.span.overlaps(self.filter.span)
        });
        let blocks =
            blocks.filter_map(|(at, block)| Some((at, projections[block.schema].clone()?)));
        let blocks = blocks.collect();
        self.source = Some(Source::Segment(segment, Box::new(Merge::new(file, blocks))));
        Ok(true)
    }
}

impl Source {
    fn end(&self) -> u64 {
        match self {
            Self::Segment(segment, _) => segment.positions().end,
            Self::Run(run, ..) => run.positions.end,
        }
    }

    /// The first wanted record from `start` to before `end`.
    fn next(
        &mut self,
        shared: &Shared,
        filter: &Filter,
        start: u64,
        end: u64,
    ) -> Result<Option<(u64, Record)>> {
        match self {
            Self::Segment(segment, merge) => loop {
                let next = merge.next_before(end);
                for block in std::mem::take(&mut merge.damaged) {
                    shared.note_damaged_block(segment, &merge.file, block);
                }
                if !matches!(next, Ok(Some((position, _))) if position < start) {
                    return next;
                }
            },
            Self::Run(run, place, projections) => {
                while place.position < end
                    && let Some(row) = run.next_row(place)
                {
                    let projection = projections.entry(Arc::as_ptr(row.schema).addr());
                    if row.position >= start
                        && let Some(projection) =
                            projection.or_insert_with(|| filter.project(row.schema))
                        && let Some(record) = row.record(projection)
                    {
                        return Ok(Some((row.position, record)));
                    }
                }
                Ok(None)
            }
        }
    }
}

impl State {
    /// Drops what has been counted as gone, and corrects stamps that are not `frozen`.
    pub fn screen(&self, lane: Lane, found: &mut Found, frozen: &Ranges) {
        found.retain_mut(|(position, record)| {
            if !frozen.contains(*position) {
                self.ledger.times.corrections.apply(&mut record.stamp);
            }
            !self.ledger.removed.gone[lane].contains(*position)
        });
    }
}

fn size_as_json(record: &Record) -> usize {
    const ENVELOPE: usize = 120;
    const NAME_AND_NUMBER: usize = 16;
    ENVELOPE + NAME_AND_NUMBER * record.values.len() + record.text_bytes()
}
