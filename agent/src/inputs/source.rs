//! An open input with its transforms: the part that the intake loop, a preview and a retry share.

use std::sync::Arc;

use millrace_model::{Field, FieldType, Record};
use millrace_rules::transform::{Chain, Context, Outcome};
use millrace_store::{Entry, Reject};

use super::{Batch, Checkpoint, Input, InputConfig};

/// The one field of a reject that can be read again.
pub const PLACE: &str = "_origin";
/// The one field of a reject that never was a row.
pub(super) const TEXT: &str = "_text";

pub(super) struct Source {
    pub config: Arc<InputConfig>,
    pub input: Box<dyn Input>,
    pub chain: Chain,
    pub batch: Batch,
}

impl InputConfig {
    pub(super) fn start_chain(
        &self,
        is_interrupted: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Chain {
        let (zone, params) = (self.setup.zone.clone(), self.setup.params.clone());
        self.transforms.start(&Context { zone, params, is_interrupted: Arc::new(is_interrupted) })
    }
}

impl Source {
    pub async fn open(config: Arc<InputConfig>, checkpoint: &Checkpoint) -> anyhow::Result<Self> {
        let mut input = config.build()?;
        input.open(checkpoint).await?;
        Ok(Self {
            input,
            chain: config.start_chain(|| false),
            batch: Batch::new(&config.setup),
            config,
        })
    }

    /// The batch's records and rejects. If a step stalls, the batch stays as it is.
    pub fn transform(&mut self) -> Result<Entry, String> {
        let kept = if self.config.nature.rereads { Vec::new() } else { self.batch.records.clone() };
        let outcome = self.chain.run(&mut self.batch.records)?;
        Ok(self.entry(outcome, &kept))
    }

    /// Every row of the batch as a reject.
    pub fn give_up(&mut self, reason: &str) -> Entry {
        let rows = std::mem::take(&mut self.batch.records);
        let failed = (0..rows.len()).map(|index| (index, reason.to_owned())).collect();
        self.entry(Outcome { records: Vec::new(), failed }, &rows)
    }

    fn entry(&mut self, outcome: Outcome, kept: &[Record]) -> Entry {
        let mut entry = Entry { records: outcome.records, ..Entry::default() };
        if outcome.failed.is_empty() && self.batch.refused.is_empty() {
            return entry;
        }
        let InputConfig { setup, transforms, .. } = &*self.config;
        let stamp = self.batch.stamp();
        let [of_places, of_texts] =
            [PLACE, TEXT].map(|name| setup.schema(vec![Field::new(name, FieldType::Text)]));
        let of_text = |text: &str| {
            let shown = if transforms.has_secrets() { <_>::default() } else { text.into() };
            Record::new(of_texts.clone(), stamp, vec![shown])
        };
        let refused = self.batch.refused.iter();
        let refused = refused.map(|it| (it.tag, it.reason.clone(), of_text(&it.text)));
        let failed = outcome.failed.into_iter().map(|(index, reason)| {
            let row = kept.get(index).map(|row| transforms.without_secrets(row.clone()));
            (self.batch.tags[index], reason, row.unwrap_or_else(|| of_text("")))
        });
        let mut all: Vec<_> = refused.chain(failed).collect();
        all.sort_by_key(|(tag, ..)| *tag);
        entry.rejects.extend(all.into_iter().map(|(tag, reason, row)| {
            let origin = self.input.origin(tag);
            let of_place =
                |place: String| Record::new(of_places.clone(), stamp, vec![place.into()]);
            let record = origin.place.map_or(row, of_place);
            Reject { by: setup.id.clone(), reason, origin: Some(origin.shown), record }
        }));
        entry
    }
}

pub(super) fn describe(reject: &Reject) -> String {
    format!("{}: {}", reject.origin.as_deref().unwrap_or_default(), reject.reason)
}
