//! Sees to it that an index knows a field's type before the first document with that field.

use std::collections::{HashMap, HashSet};

use elasticsearch::indices::{
    IndicesCreateDataStreamParts, IndicesCreateParts, IndicesGetMappingParts,
    IndicesPutIndexTemplateParts,
};
use indexmap::IndexMap;
use millrace_model::{Kind, Record};
use reqwest::{Method, StatusCode};
use serde_json::{Value as Json, json};

use super::cluster::{Cluster, json_of};
use super::mapping::{self, Properties, Wanted};
use super::naming::{Naming, matches};
use crate::net::http::Reply;
use crate::outputs::{Batch, Failure, Setup};

const TEMPLATE_PREFIX: &str = "millrace-";
/// Daily indices would otherwise be remembered for years.
const MOST_REMEMBERED: usize = 2_000;

pub struct Indices {
    setup: Setup,
    data_stream: bool,
    /// The fields that each index has, or will have when the first document creates it.
    known: HashMap<String, HashSet<String>>,
    has_unsigned_long: Option<bool>,
    /// The cluster's count of them when all this was learnt.
    outages: usize,
}

impl Indices {
    pub fn new(setup: &Setup, data_stream: bool) -> Self {
        Self {
            setup: setup.clone(),
            data_stream,
            known: HashMap::new(),
            has_unsigned_long: None,
            outages: 0,
        }
    }

    /// `bound` pairs each record with its index.
    pub async fn prepare(
        &mut self,
        cluster: &mut Cluster,
        naming: &Naming,
        bound: &[(&str, &Record)],
        batch: &Batch<'_>,
    ) -> Result<(), Failure> {
        if self.outages != cluster.outages || self.known.len() > MOST_REMEMBERED {
            self.known.clear();
            (self.has_unsigned_long, self.outages) = (None, cluster.outages);
        }
        for (index, (record, mut wanted)) in self.unknown_fields(bound) {
            let pattern = naming.pattern(record);
            // Two profiles, or a profile and an alarm, may give one name different types.
            let blanks = self.setup.companions(record).into_iter();
            for other in blanks.filter(|other| naming.pattern(other) == pattern) {
                wanted.add(&other, |_| false);
            }
            if self.has_unsigned_long.is_none() {
                let product = cluster.product().await?;
                self.has_unsigned_long = Some(product.is_none_or(|it| it.has_unsigned_long()));
            }
            let properties = wanted.properties(self.has_unsigned_long == Some(true));
            let templated = self.install_template(cluster, index, &pattern, &properties).await?;
            batch.progress();
            self.extend_index(cluster, index, &properties, templated).await?;
            batch.progress();
            self.known
                .entry(index.to_owned())
                .or_default()
                .extend(properties.into_iter().map(|it| it.0));
        }
        Ok(())
    }

    fn unknown_fields<'a>(
        &self,
        bound: &[(&'a str, &'a Record)],
    ) -> IndexMap<&'a str, (&'a Record, Wanted)> {
        let mut unknown = IndexMap::new();
        let mut seen = HashSet::new();
        for &(index, record) in bound {
            // Only a row's types can differ from those of the last record with its fields.
            let fields = record.schema.fields.as_ptr();
            if record.schema.kind == Kind::Row || seen.insert((index, fields)) {
                let known = self.known.get(index);
                let (_, wanted) = unknown.entry(index).or_insert((record, Wanted::default()));
                wanted.add(record, |name| known.is_some_and(|known| known.contains(name)));
            }
        }
        unknown.retain(|_, (_, wanted)| !wanted.is_empty());
        unknown
    }

    /// Says whether a template with these fields now stands. Without one the index is still mapped.
    async fn install_template(
        &self,
        cluster: &mut Cluster,
        index: &str,
        pattern: &str,
        properties: &Properties,
    ) -> Result<bool, Failure> {
        if has_foreign_template(cluster, index, pattern).await? {
            return Ok(false);
        }
        let stem = pattern.trim_prefix(TEMPLATE_PREFIX);
        let name = format!("{TEMPLATE_PREFIX}{}", stem.replace('*', "date"));
        let path = IndicesPutIndexTemplateParts::Name(&name).url();
        // Other gateways add their own profiles to the same template.
        let mut stored = json_of(&cluster.get(&path).await?);
        let stored = stored.pointer_mut("/index_templates/0/index_template").map(Json::take);
        // Overlapping templates must differ in priority, and the more exact one should win.
        let mut template = stored.unwrap_or_else(|| {
            json!({"index_patterns": [pattern], "priority": pattern.len(), "template": mapping::template(properties)})
        });
        for (name, mapping) in properties {
            template["template"]["mappings"]["properties"][name] = mapping.clone();
        }
        if self.data_stream {
            template["data_stream"] = json!({});
        }
        let reply = cluster.put(&path, &template).await?;
        if !reply.status.is_success() {
            let cause = cluster.refusal(&reply);
            tracing::warn!(
                source = self.setup.id,
                "mapping each index without a template: {cause}"
            );
        }
        Ok(reply.status.is_success())
    }

    async fn extend_index(
        &self,
        cluster: &mut Cluster,
        index: &str,
        properties: &Properties,
        templated: bool,
    ) -> Result<(), Failure> {
        let path = IndicesGetMappingParts::Index(&[index]).url();
        let mut reply = cluster.get(&path).await?;
        if templated && !reply.status.is_success() {
            return Ok(());
        }
        if reply.status == StatusCode::NOT_FOUND {
            self.create(cluster, index).await?;
            reply = cluster.get(&path).await?;
        }
        require_success(cluster, index, &reply)?;
        // An alias or a data stream stands for several indices, of which the last is written to.
        let stored = json_of(&reply);
        let behind = stored.as_object().into_iter().flatten();
        let Some((_, newest)) = behind.clone().max_by_key(|(name, _)| *name) else { return Ok(()) };
        let mappings = &newest["mappings"];
        if mappings["dynamic"] == "strict" || mappings["dynamic"] == "false" {
            return Ok(());
        }
        let mut missing = properties.clone();
        missing.retain(|name, _| mappings["properties"][name].is_null());
        if missing.is_empty() {
            return Ok(());
        }
        let only_newest = if behind.count() > 1 { "?write_index_only=true" } else { "" };
        let reply =
            cluster.put(&format!("{path}{only_newest}"), &json!({"properties": missing})).await?;
        require_success(cluster, index, &reply)
    }

    async fn create(&self, cluster: &mut Cluster, index: &str) -> Result<(), Failure> {
        let path = match self.data_stream {
            true => IndicesCreateDataStreamParts::Name(index).url(),
            false => IndicesCreateParts::Index(index).url(),
        };
        let reply = cluster.call(Method::PUT, &path, "", Vec::new()).await?;
        if cluster.refusal(&reply).contains("resource_already_exists_exception") {
            return Ok(());
        }
        require_success(cluster, index, &reply)
    }
}

/// Only one template applies to an index, so ours would cancel the administrator's.
async fn has_foreign_template(
    cluster: &mut Cluster,
    index: &str,
    pattern: &str,
) -> Result<bool, Failure> {
    let filter = "filter_path=index_templates.name,index_templates.index_template.index_patterns";
    let current = json_of(&cluster.get(&format!("/_index_template?{filter}")).await?);
    let legacy = json_of(&cluster.get("/_template?filter_path=*.index_patterns").await?);
    let current = current["index_templates"].as_array().into_iter().flatten();
    let foreign = current
        .filter(|it| !it["name"].as_str().is_some_and(|name| name.starts_with(TEMPLATE_PREFIX)))
        .map(|it| &it["index_template"])
        .chain(legacy.as_object().into_iter().flat_map(|templates| templates.values()));
    let patterns = foreign.filter_map(|template| template["index_patterns"].as_array()).flatten();
    Ok(patterns.filter_map(Json::as_str).any(|it| matches(it, index) || matches(pattern, it)))
}

fn require_success(cluster: &Cluster, index: &str, reply: &Reply) -> Result<(), Failure> {
    let remedy = match reply.status {
        status if status.is_success() => return Ok(()),
        StatusCode::FORBIDDEN => " (it takes the `manage` privilege, or `manage_mappings: false`)",
        _ => "",
    };
    Err(Failure::Retry(format!("cannot map {index}: {}{remedy}", cluster.refusal(reply))))
}
