//! The settings of `type: elasticsearch`.

use millrace_model::Template;
use millrace_model::settings::{Content, Located, Node, Problem, Secret};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Elasticsearch;
use super::cluster::Cluster;
use super::indices::Indices;
use super::naming::Naming;
use crate::net::http::{BodyCompression, Headers, HttpAccess, HttpClient};
use crate::net::{ServerUrl, TlsSettings};
use crate::outputs::{Defaults, Output, OutputSettings, Setup};

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ElasticsearchSettings {
    /// http://HOST:9200 or https://HOST:9200, or a list of the nodes of one cluster.
    url: Nodes,
    /// The name to log in with, unless the URL has it.
    username: Option<String>,
    /// The password, unless the URL has it.
    password: Option<Secret>,
    /// An API key in its encoded form, instead of a name and password.
    api_key: Option<Located<Secret>>,
    /// Further HTTP headers.
    headers: Option<Headers>,
    /// Certificates for https://.
    tls: Option<Located<TlsSettings>>,
    /// An HTTP proxy to go through.
    proxy: Option<Located<ServerUrl>>,
    /// Where records go. Default: millrace-{kind}-{yyyy.MM}, and millrace-row-{source} for rows.
    index: Option<Located<Template>>,
    /// The field that identifies a document, so that a newer record replaces an older one.
    id_field: Option<Located<String>>,
    /// Whether `index` names a data stream.
    #[serde(default)]
    data_stream: bool,
    /// `false` leaves templates and mappings to the cluster's administrator.
    manage_mappings: Option<bool>,
    /// How each request is compressed.
    #[serde(default)]
    compression: BodyCompression,
}

#[derive(PartialEq)]
struct Nodes(Vec<Located<ServerUrl>>);

impl<'de> Deserialize<'de> for Nodes {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let node = Node::deserialize(from)?;
        let urls = match &node.content {
            Content::List(items) if !items.is_empty() => node.read(),
            _ => node.read().map(|url| vec![url]),
        };
        urls.map(Self).map_err(|it| serde::de::Error::custom(it.with(|it| it.origin = None)))
    }
}

millrace_model::described_as!(Nodes, serde_json::Value);

impl OutputSettings for ElasticsearchSettings {
    fn defaults(&self) -> Defaults {
        Defaults::of_databases(self.id_field.is_some())
    }

    fn build(&self, setup: &Setup) -> Result<Box<dyn Output>, Problem> {
        if let Some(field) = &self.id_field {
            if self.data_stream {
                let cause = "a data stream cannot update documents in place";
                return Err(field.problem(cause, "remove `id_field` or `data_stream`"));
            }
            setup.check_name("field", field, &field.origin)?;
        }
        let access = HttpAccess {
            username: self.username.as_deref(),
            password: self.password.as_ref(),
            token: self.api_key.as_ref().map(|key| ("ApiKey", key)),
            headers: self.headers.as_ref(),
            tls: self.tls.as_ref(),
            proxy: self.proxy.as_ref(),
        };
        let nodes = self.url.0.iter().map(|url| HttpClient::new(url, access, setup.patience()));
        let dated = self.id_field.is_none() && !self.data_stream;
        let managed = self.manage_mappings.unwrap_or(true);
        Ok(Box::new(Elasticsearch {
            cluster: Cluster::new(nodes.collect::<Result<_, _>>()?, self.compression),
            naming: Naming::new(self.index.as_ref(), dated, setup)?,
            indices: managed.then(|| Indices::new(setup, self.data_stream)),
            id_field: self.id_field.as_ref().map(|field| field.value.clone()),
            data_stream: self.data_stream,
        }))
    }
}
