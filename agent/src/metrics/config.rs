//! One entry of `metrics`.

use std::sync::Arc;
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use millrace_model::settings::{Located, Node, Period, Problem};
use millrace_model::{Kind, Schema};
use millrace_rules::Filter;
use millrace_rules::summary::{Aggregate, Signal};
use millrace_rules::window::{Shape, WindowPlan};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::devices::DeviceConfig;
use crate::outputs::Context;
use crate::query::Statement;
use crate::schedule::Schedule;

const DEFAULT_LATENESS: Period = Period::seconds(2);

/// A metric has either `window` or `sql`.
#[derive(JsonSchema)]
#[schemars(untagged, rename = "Metric")]
pub enum MetricSettings {
    Window(Box<WindowSettings>),
    Sql(SqlSettings),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WindowSettings {
    /// The source of its records.
    id: Located<String>,
    /// The devices and inputs to follow, each by itself. Default: every device.
    from: Option<Vec<Located<String>>>,
    /// Which of their records. Default: a device's readings, an input's rows.
    kind: Option<Located<Kind>>,
    /// Takes only the records for which this is true.
    #[serde(rename = "where")]
    condition: Option<Located<String>>,
    /// The length of a window.
    window: Located<Period>,
    /// Makes it slide: a window ends this often. Default: `window`.
    every: Option<Located<Period>>,
    /// Fields for each of whose values there is a result.
    #[serde(default)]
    group_by: Vec<Located<String>>,
    /// The results, such as `peak: max(pressure)`.
    values: IndexMap<String, Located<Aggregate>>,
    /// The field that holds a row's time. Default: when the record was made.
    time: Option<Located<String>>,
    /// How long a window waits for records that come out of order. Default: 2s.
    lateness: Option<Period>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SqlSettings {
    /// The source of its records.
    id: Located<String>,
    /// A SELECT, each of whose rows becomes a record. :start and :end are the period's bounds.
    sql: Located<String>,
    /// An interval or a cron pattern.
    schedule: Located<Schedule>,
    /// How long the SQL may take. Default: 1m.
    timeout: Option<Located<Period>>,
}

impl MetricSettings {
    pub fn read(node: &Node) -> Result<Self, Problem> {
        match node.get("sql").or(node.get("schedule")) {
            Some(_) => node.read().map(Self::Sql),
            None => node.read().map(Self::Window),
        }
    }

    pub fn id(&self) -> &Located<String> {
        match self {
            Self::Window(settings) => &settings.id,
            Self::Sql(settings) => &settings.id,
        }
    }

    pub fn schedule(&self) -> Option<&Located<Schedule>> {
        match self {
            Self::Window(_) => None,
            Self::Sql(settings) => Some(&settings.schedule),
        }
    }
}

pub struct MetricConfig {
    pub id: String,
    method: Method,
}

enum Method {
    Windows(Arc<WindowConfig>),
    Sql(Statement, Schedule),
}

pub(super) struct WindowConfig {
    pub sources: IndexMap<Arc<str>, Followed>,
    pub filter: Option<Filter>,
    pub time: Option<String>,
    /// With `time`, how long a source may be quiet before its last window closes.
    pub patience: Duration,
}

pub(super) struct Followed {
    pub kind: Kind,
    /// The types of its fields are known beforehand.
    is_typed: bool,
    pub plan: Arc<WindowPlan>,
    /// That of the results.
    pub schema: Arc<Schema>,
}

impl MetricConfig {
    pub fn new(
        settings: &MetricSettings,
        devices: &[Arc<DeviceConfig>],
        sources: &Context,
    ) -> Result<Self, Problem> {
        let method = match settings {
            MetricSettings::Window(it) => Method::Windows(it.compile(devices, sources)?.into()),
            MetricSettings::Sql(SqlSettings { sql, timeout, schedule, .. }) => {
                Method::Sql(Statement::checked(sql, timeout, sources)?, schedule.value.clone())
            }
        };
        Ok(Self { id: settings.id().value.clone(), method })
    }

    /// Tells outputs and queries what records it makes.
    pub fn declare(&self, sources: &mut Context) {
        match self.windows().map(|windows| windows.sources.values()) {
            Some(followed) if followed.clone().all(|it| it.is_typed) => {
                let schemas: IndexSet<_> = followed.map(|it| it.schema.clone()).collect();
                sources.schemas.extend(schemas);
            }
            _ => sources.open_ended.push((self.id.clone(), Kind::Metric)),
        }
    }

    pub(super) fn windows(&self) -> Option<&Arc<WindowConfig>> {
        match &self.method {
            Method::Windows(windows) => Some(windows),
            Method::Sql(..) => None,
        }
    }

    pub(super) fn sql(&self) -> Option<(&Statement, &Schedule)> {
        match &self.method {
            Method::Sql(statement, schedule) => Some((statement, schedule)),
            Method::Windows(_) => None,
        }
    }
}

impl WindowSettings {
    fn compile(
        &self,
        devices: &[Arc<DeviceConfig>],
        context: &Context,
    ) -> Result<WindowConfig, Problem> {
        let all_devices = || devices.iter().map(|device| device.id.clone()).collect();
        let from: Vec<_> = self.from.clone().unwrap_or_else(all_devices);
        if from.is_empty() || self.values.is_empty() {
            let cause = format!("the metric `{}` has no source or no values", *self.id);
            return Err(self.id.problem(cause, "give it `from` and `values`"));
        } else if let Some(kind) = self.kind.as_ref().filter(|kind| kind.value == Kind::Metric) {
            return Err(kind.problem("a window cannot follow metrics", "use `sql` over `metrics`"));
        }
        let lateness = self.lateness.unwrap_or(DEFAULT_LATENESS).0;
        let (size, step) = (&self.window, self.every.as_ref());
        let Self { group_by, values, .. } = self;
        let shape = Shape { size, step, lateness, group_by, values, zone: &context.zone };
        let (mut sources, mut schemas) = (IndexMap::<_, Followed>::new(), Vec::new());
        for id in &from {
            let (kind, schema) = self.records_of(id, context)?;
            let device = devices.iter().find(|it| it.id == *id && kind == Kind::Reading);
            let signals = schema.map(|schema| match device {
                Some(device) => device.machine.signals(),
                None => schema
                    .fields
                    .iter()
                    .map(|it| Signal { field: it.clone(), modulus: None })
                    .collect(),
            });
            let mut plan = WindowPlan::new(&shape, signals.as_deref()).map_err(|problem| {
                problem.with(|it| it.cause = format!("for {}: {}", **id, it.cause))
            })?;
            if let Some(transformed) = device.filter(|_| schema.is_none()) {
                plan.take_ranges_from(&transformed.machine.signals());
            }
            if let Some(time) =
                self.time.as_ref().filter(|it| schema.is_some_and(|s| s.index_of(it).is_none()))
            {
                return Err(
                    time.problem(format!("{} has no field `{}`", **id, **time), "remove `time`")
                );
            }
            schemas.extend(schema);
            let is_typed = schema.is_some();
            let (plan, schema) = match sources.values().next_back().filter(|it| *it.plan == plan) {
                Some(same) => (same.plan.clone(), same.schema.clone()),
                None => {
                    let schema =
                        Schema::new(&context.gateway, &self.id, Kind::Metric, plan.fields.clone());
                    (plan.into(), schema)
                }
            };
            sources.insert(id.as_str().into(), Followed { kind, is_typed, plan, schema });
        }
        let has_rows = schemas.len() < from.len();
        let filter = self.condition.as_ref().map(|text| Filter::compile(text, schemas, has_rows));
        let time = self.time.as_deref().cloned();
        Ok(WindowConfig { sources, filter: filter.transpose()?, time, patience: size.0 + lateness })
    }

    /// The kind to follow, with its schema if that is known beforehand.
    fn records_of<'a>(
        &self,
        id: &Located<String>,
        context: &'a Context,
    ) -> Result<(Kind, Option<&'a Schema>), Problem> {
        let is_wanted = |kind| {
            self.kind.as_deref().map_or(matches!(kind, Kind::Reading | Kind::Row), |it| *it == kind)
        };
        let open_ended = context.open_ended.iter().map(|(id, kind)| (id.as_str(), *kind, None));
        let fixed = context.schemas.iter().map(|it| (&*it.source, it.kind, Some(&**it)));
        let all = open_ended.chain(fixed).filter(|(_, kind, _)| is_wanted(*kind));
        let found = all.clone().find(|(known, ..)| *known == id.as_str());
        let unknown = || Problem::unknown("device or input", id, all.map(|it| it.0)).at(&id.origin);
        found.map(|(_, kind, schema)| (kind, schema)).ok_or_else(unknown)
    }
}
