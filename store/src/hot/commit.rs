//! What one group commit holds: a header, then the bytes of its runs.

use std::collections::HashMap;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use millrace_model::Schema;
use serde::{Deserialize, Serialize};
use sled::IVec;

use super::{DatabaseId, frame};
use crate::codec::bytes::serialize;
use crate::codec::schemas::{Definitions, SchemaTable};
use crate::error::Result;
use crate::files::{self, Files};
use crate::lane::Lane;
use crate::ledger::{Change, Tip};
use crate::run::Run;

pub struct Commit {
    pub tip: Tip,
    pub changes: Vec<Change>,
    pub runs: Vec<(Lane, Run)>,
}

#[derive(Serialize, Deserialize)]
struct RunHeader {
    lane: Lane,
    positions: Range<u64>,
    /// The database's numbers for the run's schemas.
    schemas: Vec<usize>,
    length: usize,
}

impl Commit {
    /// Defines the schemas that are not yet `known`, and adds them to it.
    pub(super) fn encode(&self, known: &mut SchemaTable) -> Vec<u8> {
        let first_defined = known.schemas.len();
        let runs = self.runs.iter().map(|(lane, run)| RunHeader {
            lane: *lane,
            positions: run.positions.clone(),
            schemas: run.schemas.iter().map(|schema| known.number(schema)).collect(),
            length: run.bytes.len(),
        });
        let runs: Vec<_> = runs.collect();
        let definitions = Definitions::of(&known.schemas[first_defined..]);
        let mut payload = serialize(&(self.tip, &self.changes, first_defined, definitions, runs));
        self.runs.iter().for_each(|(_, run)| payload.extend_from_slice(&run.bytes));
        payload
    }

    /// Makes the runs use the bytes at the end of `stored` instead of their own equal ones.
    pub(super) fn share(&mut self, stored: &IVec) {
        let mut end = stored.len();
        for (_, run) in self.runs.iter_mut().rev() {
            end -= run.bytes.len();
            run.bytes = stored.subslice(end, run.bytes.len());
        }
    }

    /// Every commit that is intact in a database, in order, and whether all are known to be durable.
    pub fn salvage(files: &Files, database: DatabaseId) -> Result<(Vec<Self>, bool)> {
        let path = database.log(files);
        let log = files::read(&path)?;
        let (mut commits, mut known, mut last) = (Vec::new(), HashMap::new(), None);
        for (payload, place) in frame::salvage(database.salt, &log) {
            commits.extend(Self::decode(&payload, &mut known));
            last = Some(place);
        }
        // The last one's sync may have failed, after which another sync alone would skip its pages.
        let write_again = |place: Range<usize>| {
            let file = files::open_private(&path)?;
            file.write_all_at(&log[place.clone()], place.start as u64)?;
            file.sync_data()
        };
        Ok((commits, last.map_or(Ok(()), write_again).is_ok()))
    }

    fn decode(payload: &[u8], known: &mut HashMap<usize, Arc<Schema>>) -> Option<Self> {
        type Header = (Tip, Vec<Change>, usize, Definitions, Vec<RunHeader>);
        let ((tip, changes, first_defined, definitions, headers), mut rest) =
            postcard::take_from_bytes::<Header>(payload).ok()?;
        known.extend((first_defined..).zip(definitions.to_schemas()?));
        let mut runs = Vec::new();
        for RunHeader { lane, positions, schemas, length } in headers {
            let bytes = rest.split_off(..length)?.into();
            let schemas = schemas.iter().map(|number| known.get(number).cloned()).collect();
            if let Some(schemas) = schemas {
                runs.push((lane, Run { positions, schemas, bytes }));
            }
        }
        Some(Self { tip, changes, runs })
    }
}
