//! A member of a consumer group, which commits an offset only once the rows before it are on the
//! disk.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use async_trait::async_trait;
use millrace_model::Value;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{ClientContext, Message, Offset, TopicPartitionList};

use super::spans::Spans;
use crate::inputs::message::{Decoder, is_full};
use crate::inputs::{Batch, Checkpoint, Flow, Input, RowOrigin};
use crate::lock;
use crate::net::kafka::{Cluster, off_thread};

const TIMEOUT: Duration = Duration::from_secs(10);
/// The thread blocks this long, and so a stop may take as long.
const POLL: Duration = Duration::from_millis(250);

pub struct Plan {
    pub id: String,
    pub cluster: Cluster,
    pub topics: Vec<String>,
    /// A preview does not: it reads each partition from its start to its end.
    pub joins: bool,
    pub decoder: Decoder,
    pub key_field: Option<String>,
    pub topic_field: Option<String>,
}

#[derive(Default)]
struct Events {
    /// The first since the last message, which says more than those that follow from it.
    fault: Mutex<Option<String>>,
    is_rebalanced: AtomicBool,
}

impl ClientContext for Events {
    fn error(&self, _error: KafkaError, reason: &str) {
        lock(&self.fault).get_or_insert_with(|| reason.to_owned());
    }
}

impl ConsumerContext for Events {
    fn pre_rebalance(&self, _consumer: &BaseConsumer<Self>, _rebalance: &Rebalance<'_>) {
        self.is_rebalanced.store(true, Ordering::Relaxed);
    }
}

type Client = BaseConsumer<Events>;

pub struct Member {
    plan: Arc<Plan>,
    client: Option<Arc<Client>>,
    spans: Spans,
    /// The topic's place in the plan, the partition and the offset of each message, by its tag.
    taken: Vec<(usize, i32, i64)>,
    /// How many partitions a preview has yet to finish.
    unfinished: usize,
}

impl Member {
    pub fn new(plan: Plan) -> Self {
        Self {
            plan: plan.into(),
            client: None,
            spans: Spans::default(),
            taken: Vec::new(),
            unfinished: 0,
        }
    }

    fn take(&mut self, message: &impl Message, batch: &mut Batch) {
        let (topic, partition, offset) = (message.topic(), message.partition(), message.offset());
        let (tag, value) = (self.taken.len() as u64, message.payload().unwrap_or_default());
        let place = self.plan.topics.iter().position(|it| it == topic).unwrap_or_default();
        self.taken.push((place, partition, offset));
        let time = || message.timestamp().to_millis().unwrap_or_default();
        if !self.spans.add(topic, partition, offset, || crc32fast::hash(value) ^ time() as u32) {
            return;
        }
        let key = match self.plan.key_field.as_ref().and(message.key()).map(str::from_utf8) {
            Some(Ok(key)) => key.into(),
            Some(Err(_)) => {
                let reason = "the key is not UTF-8 text; remove `key_field`";
                return batch.refuse(tag, reason, &String::from_utf8_lossy(value));
            }
            None => Value::Null,
        };
        self.plan.decoder.add_rows(batch, tag, value);
        if let Some(name) = &self.plan.key_field {
            batch.add_field(tag, name, &key);
        }
        if let Some(name) = &self.plan.topic_field {
            batch.add_field(tag, name, &topic.into());
        }
    }
}

/// Blocks. Also says how many partitions there are.
fn connect(plan: &Plan) -> Result<(Client, usize)> {
    let client: Client = plan.cluster.config.create_with_context(Events::default())?;
    let mut partitions = TopicPartitionList::new();
    for name in &plan.topics {
        let metadata = client.fetch_metadata(Some(name), TIMEOUT).map_err(|error| {
            while client.poll(Duration::from_millis(10)).is_some() {}
            anyhow!(plan.cluster.unreachable(cause_of(&client, &error)))
        })?;
        for topic in metadata.topics() {
            if let Some(code) = topic.error() {
                bail!("cannot read the topic {name}: {}", Code::from(code));
            }
            for partition in topic.partitions() {
                partitions.add_partition_offset(name, partition.id(), Offset::Beginning)?;
            }
        }
    }
    match plan.joins {
        true => client.subscribe(&Vec::from_iter(plan.topics.iter().map(String::as_str)))?,
        false => client.assign(&partitions)?,
    }
    Ok((client, partitions.count()))
}

fn cause_of(client: &Client, error: &KafkaError) -> String {
    lock(&client.context().fault).take().unwrap_or_else(|| error.to_string())
}

/// librdkafka calls a batch invalid that is only too large for it to unpack.
fn remedy(error: &KafkaError) -> &'static str {
    match error.rdkafka_error_code() {
        Some(Code::BadCompression) => {
            "; if the batch is large, raise `receive.message.max.bytes` under `properties`"
        }
        _ => "",
    }
}

/// librdkafka goes on through the other brokers.
fn concerns_one_broker(error: &KafkaError) -> bool {
    matches!(error.rdkafka_error_code(), Some(Code::BrokerTransportFailure | Code::Resolve))
}

#[async_trait(?Send)]
impl Input for Member {
    async fn open(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let plan = self.plan.clone();
        let (client, partitions) = off_thread(move || connect(&plan)).await??;
        (self.client, self.unfinished) = (Some(client.into()), partitions);
        self.spans = Spans::restore(checkpoint);
        Ok(())
    }

    async fn read(&mut self, batch: &mut Batch) -> Result<Flow> {
        let client = self.client.clone().context("not connected")?;
        let (mut bytes, mut patience) = (0, POLL);
        self.taken.clear();
        while !is_full(batch, self.taken.len(), bytes) {
            let polled = client.poll(std::mem::take(&mut patience));
            if client.context().is_rebalanced.swap(false, Ordering::Relaxed) {
                self.spans.disown();
            }
            match polled {
                Some(Ok(message)) => {
                    *lock(&client.context().fault) = None;
                    bytes += message.payload_len();
                    self.take(&message, batch);
                }
                Some(Err(KafkaError::PartitionEOF(_))) => {
                    self.unfinished = self.unfinished.saturating_sub(1)
                }
                Some(Err(error)) if concerns_one_broker(&error) => {}
                Some(Err(error)) => {
                    let (name, cause) = (&self.plan.cluster.name, cause_of(&client, &error));
                    bail!("Kafka at {name}: {cause}{}", remedy(&error))
                }
                None => break,
            }
        }
        self.spans.save(batch);
        Ok(if self.unfinished == 0 && !self.plan.joins { Flow::End } else { Flow::More })
    }

    fn origin(&self, tag: u64) -> RowOrigin {
        let (topic, partition, offset) = self.taken[tag as usize];
        RowOrigin {
            shown: format!("{}/{partition}@{offset}", self.plan.topics[topic]),
            place: None,
        }
    }

    async fn acknowledge(&mut self) -> Result<()> {
        let client = self.client.clone().context("not connected")?;
        let mut offsets = TopicPartitionList::new();
        for (topic, partition, next) in self.spans.offsets() {
            offsets.add_partition_offset(topic, partition, Offset::Offset(next))?;
        }
        if offsets.count() == 0 {
            return Ok(());
        }
        let committing = off_thread(move || client.commit(&offsets, CommitMode::Sync));
        let name = &self.plan.cluster.name;
        let outcome = tokio::time::timeout(TIMEOUT, committing).await;
        match outcome.map_err(|_| anyhow!("Kafka at {name} does not answer a commit"))?? {
            Ok(()) => self.spans.committed(),
            // Leaving the group for this would only start another rebalance.
            Err(KafkaError::ConsumerCommit(
                Code::RebalanceInProgress
                | Code::IllegalGeneration
                | Code::UnknownMemberId
                | Code::AssignmentLost,
            )) => tracing::info!(
                source = self.plan.id,
                "the group is changing; some messages may come again"
            ),
            Err(error) => bail!("Kafka at {name}: {error}"),
        }
        Ok(())
    }

    async fn close(&mut self) {
        let client = self.client.take();
        let _ = off_thread(move || drop(client)).await;
    }
}
