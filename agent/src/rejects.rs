//! Records that an output or an input's transforms refused: listed, tried again or dropped.

use anyhow::bail;
use indexmap::IndexMap;
use millrace_model::{Kind, Timestamp};
use millrace_store::{Entry, Reject, RejectId};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::agent::Agent;
use crate::control::Replies;
use crate::inputs::{PLACE, Retrier};

/// Few, since the output's own records wait meanwhile.
const PAGE: usize = 50;

pub type Page = Vec<(RejectId, Reject)>;

/// `List` is answered with a [`Listed`] for each reject, and the others with a [`Handled`].
#[derive(Serialize, Deserialize)]
pub enum Request {
    List(Choice),
    Retry { choice: Choice, to: Option<String> },
    Drop(Choice),
}

#[derive(Clone, Serialize, Deserialize, clap::Args)]
pub struct Choice {
    /// Only those that this output or input refused
    #[arg(value_name = "ID")]
    pub by: Option<String>,
    /// Only those with these numbers
    #[arg(long = "number", value_name = "N,...", value_delimiter = ',')]
    pub numbers: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub number: u64,
    pub by: String,
    pub reason: String,
    /// Where an input read it.
    pub origin: Option<String>,
    pub timestamp: Timestamp,
    pub source: String,
    pub kind: Kind,
    /// An input's reject never got one.
    pub seq: Option<u64>,
    pub record: Box<RawValue>,
}

#[derive(Serialize, Deserialize)]
pub struct Handled {
    pub number: u64,
    /// Why it is still a reject.
    pub kept: Option<String>,
}

pub fn answer(agent: &Agent, request: &Request, replies: &mut Replies) -> anyhow::Result<()> {
    let (Request::List(choice) | Request::Retry { choice, .. } | Request::Drop(choice)) = request;
    // What is refused while this runs is left for the next time.
    let newest = agent.store.rejects().try_fold(0, |_, it| it.map(|(id, _)| id.0))?;
    let mut chosen = agent.store.rejects().filter(|entry| match entry {
        Ok((id, reject)) => id.0 <= newest && choice.takes(*id, reject),
        Err(_) => true,
    });
    let mut retry = Retry { agent, outages: IndexMap::new(), retriers: IndexMap::new() };
    loop {
        let page: Page = chosen.by_ref().take(PAGE).collect::<Result<_, _>>()?;
        if page.is_empty() {
            return Ok(());
        }
        let handled = match request {
            Request::List(_) => {
                page.into_iter().try_for_each(|(id, it)| replies.send(&Listed::new(id, it)?))?;
                continue;
            }
            Request::Retry { to, .. } => retry.page(page, to.as_deref())?,
            Request::Drop(_) => resolve(agent, page.iter().map(|(id, _)| (*id, Ok(()))))?,
        };
        handled.iter().try_for_each(|it| replies.send(it))?;
    }
}

impl Choice {
    fn takes(&self, id: RejectId, reject: &Reject) -> bool {
        self.by.as_ref().is_none_or(|by| *by == reject.by)
            && (self.numbers.is_empty() || self.numbers.contains(&id.0))
    }
}

impl Listed {
    fn new(id: RejectId, reject: Reject) -> serde_json::Result<Self> {
        let seq = was_stored(&reject).then_some(reject.record.seq);
        let Reject { by, reason, origin, mut record } = reject;
        // A place holds checksums of raw lines, from which a masked value could be worked out.
        if let (Some(_), Some(origin), [place]) =
            (record.schema.index_of(PLACE), &origin, &mut record.values[..])
        {
            *place = origin.as_str().into();
        }
        Ok(Self {
            number: id.0,
            by,
            reason,
            origin,
            timestamp: record.stamp.wall,
            source: record.schema.source.to_string(),
            kind: record.schema.kind,
            seq,
            record: RawValue::from_string(record.to_json())?,
        })
    }
}

/// Otherwise it has not passed its input's transforms, and must never go to an output as it is.
fn was_stored(reject: &Reject) -> bool {
    reject.record.seq > 0
}

struct Retry<'a> {
    agent: &'a Agent,
    /// Outputs that were found to be down are not waited for again.
    outages: IndexMap<String, String>,
    retriers: IndexMap<String, Retrier>,
}

impl Retry<'_> {
    fn page(&mut self, page: Page, to: Option<&str>) -> anyhow::Result<Vec<Handled>> {
        let mut groups: IndexMap<(bool, String), Page> = IndexMap::new();
        for (id, reject) in page {
            groups.entry((was_stored(&reject), reject.by.clone())).or_default().push((id, reject));
        }
        let mut handled = Vec::new();
        for ((stored, by), rejects) in groups {
            let ids: Vec<RejectId> = rejects.iter().map(|(id, _)| *id).collect();
            let outcome = if stored {
                self.through_output(to.unwrap_or(&by), rejects)
            } else {
                self.through_input(&by, rejects)
            };
            handled.extend(outcome.unwrap_or_else(|error| {
                let kept =
                    |id: &RejectId| Handled { number: id.0, kept: Some(format!("{error:#}")) };
                ids.iter().map(kept).collect()
            }));
        }
        Ok(handled)
    }

    fn through_output(&mut self, id: &str, rejects: Page) -> anyhow::Result<Vec<Handled>> {
        if let Some(cause) = self.outages.get(id) {
            bail!("{cause}");
        }
        let Ok(config) = self.agent.outputs.config(id) else {
            bail!("there is no output `{id}`; name one with --to");
        };
        let (ids, records): (Vec<_>, _) =
            rejects.into_iter().map(|(id, it)| (id, it.record)).unzip();
        let (mut answers, outage) = self.agent.outputs.resend(&config, records)?;
        if let Some(outage) = outage {
            answers.resize(ids.len(), Err(outage.to_string()));
            self.outages.insert(id.to_owned(), outage.to_string());
        }
        resolve(self.agent, ids.into_iter().zip(answers))
    }

    /// An input resolves its rejects itself, in one commit with the rows that they give.
    fn through_input(&mut self, id: &str, rejects: Page) -> anyhow::Result<Vec<Handled>> {
        if !self.retriers.contains_key(id) {
            let retrier = Retrier::start(&self.agent.store, self.agent.config(), id)?;
            self.retriers.insert(id.to_owned(), retrier);
        }
        self.retriers[id].retry(rejects)
    }
}

fn resolve(
    agent: &Agent,
    answers: impl Iterator<Item = (RejectId, Result<(), String>)>,
) -> anyhow::Result<Vec<Handled>> {
    let handled: Vec<_> =
        answers.map(|(id, it)| Handled { number: id.0, kept: it.err() }).collect();
    let done = handled.iter().filter(|it| it.kept.is_none());
    agent.store.append(Entry {
        resolved: done.map(|it| RejectId(it.number)).collect(),
        ..Entry::default()
    });
    agent.store.flush()?;
    Ok(handled)
}
