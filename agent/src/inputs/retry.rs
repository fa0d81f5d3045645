//! Rejects of an input or a device go through its transforms again, as those are now.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use millrace_model::Record;
use millrace_rules::transform::{Chain, Context};
use millrace_store::{Entry, RejectId, Store};
use tokio::sync::{mpsc, oneshot};

use super::corrections::{self, Corrected};
use super::intake::close;
use super::source::{PLACE, Source, TEXT};
use super::{Checkpoint, InputConfig, Mode};
use crate::config::Config;
use crate::rejects::{Handled, Page};
use crate::runtime::block_on;
use crate::transforms;

/// What a page of rejects gives might not fit in memory, so it is written in pieces. A retry cannot
/// wait for [`Store::room`], of which there is none while the rejects are full.
const BYTES_IN_A_PIECE: usize = 1 << 20;

/// Stays open between pages, so that a file is read once and Python is started once.
pub struct Retrier(mpsc::UnboundedSender<(Page, oneshot::Sender<Result<Vec<Handled>>>)>);

impl Retrier {
    pub fn start(store: &Store, config: Arc<Config>, id: &str) -> Result<Self> {
        let transforms = config.device(id).map(|device| device.transforms.clone());
        let input = match transforms {
            Ok(_) => None,
            Err(_) => Some(Arc::new(config.input(id)?.for_one_pass(Mode::Once, &<_>::default()))),
        };
        let (store, (retrier, mut pages)) = (store.clone(), mpsc::unbounded_channel());
        let retrier = Self(retrier);
        let work = move || {
            let chain = match &input {
                Some(input) => input.start_chain(|| false),
                None => transforms?.start(&Context::plain(&config.zone)),
            };
            let mut again = Again { chain, input, source: None, unwritten: 0 };
            block_on(async {
                while let Some((page, answer)) = pages.recv().await {
                    let _ = answer.send(retry_all(&store, &mut again, page).await);
                }
                close(again.source).await;
                Ok(())
            })
        };
        transforms::spawn(id, work)?;
        Ok(retrier)
    }

    /// Each reject is resolved in one commit with the records that it gives. Blocks.
    pub fn retry(&self, rejects: Page) -> Result<Vec<Handled>> {
        let (answer, answered) = oneshot::channel();
        let _ = self.0.send((rejects, answer));
        answered.blocking_recv().map_err(|_| anyhow!("the retry crashed"))?
    }
}

async fn retry_all(store: &Store, again: &mut Again, rejects: Page) -> Result<Vec<Handled>> {
    let mut handled = Vec::new();
    for (id, reject) in rejects {
        let kept =
            again.resolve(store, id, reject.record).await.err().map(|why| format!("{why:#}"));
        handled.push(Handled { number: id.0, kept });
    }
    store.flush()?;
    Ok(handled)
}

struct Again {
    chain: Chain,
    input: Option<Arc<InputConfig>>,
    /// Opened only for a row that must be read again.
    source: Option<Source>,
    unwritten: usize,
}

impl Again {
    async fn resolve(&mut self, store: &Store, id: RejectId, kept: Record) -> Result<()> {
        let mut corrected = None;
        let rows = match (kept.get(PLACE), &self.input) {
            _ if kept.get(TEXT).is_some() => bail!("it never was a row; it can only be dropped"),
            (Some(place), Some(input)) => {
                let source = match &mut self.source {
                    Some(source) => source,
                    None => self
                        .source
                        .insert(Source::open(input.clone(), &Checkpoint::default()).await?),
                };
                source.batch.clear();
                source.input.read_again(&place.to_string(), &mut source.batch).await?;
                if let Some(refused) = source.batch.refused.pop() {
                    bail!(refused.reason);
                }
                corrected = Corrected::of_retry(&input.id, &source.batch);
                std::mem::take(&mut source.batch.records)
            }
            _ => vec![kept.clone()],
        };
        let records = self.chain.run_alone(rows).map_err(anyhow::Error::msg)?;
        let mut entry = Entry { records, resolved: vec![id], ..Entry::default() };
        let mut turn = None;
        if let Some(corrected) = corrected {
            turn = Some(corrections::turn().await?);
            match corrected.was_taken(store) {
                true => entry.records.clear(),
                false => corrected.note(&mut entry, true),
            }
        }
        let size = |record: &Record| size_of_val(&*record.values) + record.text_bytes();
        self.unwritten += entry.records.iter().map(size).sum::<usize>();
        store.append(entry);
        drop(turn);
        if self.unwritten > BYTES_IN_A_PIECE {
            self.unwritten = 0;
            store.flush()?;
        }
        Ok(())
    }
}
