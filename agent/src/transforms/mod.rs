//! The `transforms` of an input or a device. They run before the store, so that what they mask
//! never reaches the disk.

mod python;
mod readings;
mod withheld;

use std::sync::Arc;

use indexmap::IndexMap;
use millrace_model::settings::{Literal, Located, Node, Problem};
use millrace_rules::transform::steps::{
    Cast, CastSettings, Defaults, DuplicatesSettings, Keep, Lookup, LookupSettings, Mask,
    MaskSettings, ParseTimeSettings, Require, Reshape, Split, SplitSettings,
};
use millrace_rules::transform::{
    Chain, Context, RuleFile, Script, ScriptSettings, Secrets, Transform,
};
use schemars::JsonSchema;
use serde::Deserialize;

use self::python::{Python, PythonSettings};
pub use self::readings::ReadingTransformer;

/// Scripts recurse. Only what is used of it takes memory.
const STACK_BYTES: usize = 16 << 20;
const MOST_STEPS: usize = 200;

/// One entry of `transforms`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum StepSettings {
    /// Old names and their new ones.
    Rename(IndexMap<String, String>),
    /// The fields to keep, in order.
    Select(Vec<String>),
    /// The fields to remove.
    Drop(Vec<String>),
    /// Fields and their types: int, float, decimal, bool, text, time or json.
    Cast(#[schemars(with = "IndexMap<String, ShortOr<CastSettings>>")] IndexMap<String, Node>),
    /// Values for fields that are missing or empty.
    Default(IndexMap<String, Literal>),
    /// Fields without which a row is a reject.
    Require(Vec<String>),
    /// A condition. Rows that do not meet it are dropped.
    Filter(Located<String>),
    /// Replaces a field's characters with stars.
    Mask(MaskSettings),
    /// Finds a field's value in a table.
    Lookup(LookupSettings),
    /// Turns text into a time.
    ParseTime(ParseTimeSettings),
    /// Cuts a field into several fields or rows.
    Split(SplitSettings),
    /// The fields that make two rows the same.
    DropDuplicates(DuplicatesSettings),
    /// A rhai script, or the name of a .rhai file.
    Script(#[schemars(with = "ShortOr<ScriptSettings>")] Node),
    /// A function in a Python file.
    Python(PythonSettings),
}

/// For the JSON Schema of a setting that is one text, or else keys and values.
struct ShortOr<T>(std::marker::PhantomData<T>);

impl<T: JsonSchema> JsonSchema for ShortOr<T> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        format!("TextOr{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"anyOf": [{"type": "string"}, generator.subschema_for::<T>()]})
    }
}

#[derive(Clone, Default)]
pub struct Transforms {
    steps: Vec<(String, Arc<dyn Transform>)>,
    nodes: Vec<Node>,
    files: Vec<RuleFile>,
    secrets: Arc<Secrets>,
}

/// Equal transforms carry on through a reload, with their child processes.
impl PartialEq for Transforms {
    fn eq(&self, other: &Self) -> bool {
        (&self.nodes, &self.files, &self.secrets.fields)
            == (&other.nodes, &other.files, &other.secrets.fields)
    }
}

impl Transforms {
    /// `keeps_rejects` says that a row which fails cannot be read again, and so is stored.
    pub fn read(
        nodes: &[Node],
        sensitive: Option<&[String]>,
        keeps_rejects: bool,
    ) -> Result<Self, Problem> {
        if let Some(excess) = nodes.get(MOST_STEPS) {
            let cause = format!("there are more than {MOST_STEPS} transforms");
            return Err(excess
                .origin
                .problem(cause, "let one step or script do the work of several"));
        }
        let (mut steps, mut files) = (Vec::new(), Vec::new());
        for (number, node) in (1..).zip(nodes) {
            let [(name, _)] = node.entries() else {
                return Err(node.origin.problem(
                    "a transform is one step's name with its settings",
                    "start each step with `- `, as in `- require: [id]`, and indent its settings",
                ));
            };
            let label = format!("step {number} ({})", name.text().unwrap_or_default());
            steps.push((label, node.read::<StepSettings>()?.build(&mut files)?));
        }
        let mut secrets = Secrets::default();
        steps.iter().rev().for_each(|(_, step)| step.trace_secrets(&mut secrets));
        if secrets.untraceable && keeps_rejects && sensitive.is_none() {
            return Err(nodes[0].origin.problem(
                "a row that fails is kept, and code hides which of its fields a mask protects",
                "list them as they are read, beside `transforms`, as in `sensitive: [phone]`",
            ));
        }
        secrets.fields.extend(sensitive.unwrap_or_default().iter().cloned());
        Ok(Self { steps, nodes: nodes.to_vec(), files, secrets: secrets.into() })
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn start(&self, context: &Context) -> Chain {
        let mut chain = Chain::within(crate::memory::total() / 2);
        self.steps.iter().for_each(|(label, step)| chain.push(label.clone(), step.start(context)));
        chain
    }
}

impl StepSettings {
    fn build(self, files: &mut Vec<RuleFile>) -> Result<Arc<dyn Transform>, Problem> {
        Ok(match self {
            Self::Rename(names) => Arc::new(Reshape::Rename(names)),
            Self::Select(names) => Arc::new(Reshape::Select(names)),
            Self::Drop(names) => Arc::new(Reshape::Drop(names)),
            Self::Cast(types) => Arc::new(Cast::new(&types)?),
            Self::Default(values) => Arc::new(Defaults::new(values)),
            Self::Require(names) => Arc::new(Require(names)),
            Self::Filter(condition) => Arc::new(Keep::new(&condition)?),
            Self::Mask(settings) => Arc::new(Mask::new(settings)),
            Self::Lookup(settings) => Arc::new(Lookup::new(&settings, files)?),
            Self::ParseTime(settings) => Arc::new(Cast::of_time(settings)?),
            Self::Split(settings) => Arc::new(Split::new(settings)?),
            Self::DropDuplicates(settings) => Arc::new(settings),
            Self::Script(node) => Arc::new(Script::read(&node, files)?),
            Self::Python(settings) => Arc::new(Python::new(settings, files)?),
        })
    }
}

/// A thread on which transforms may run. It yields to polling when both want the processor.
pub fn spawn<T: Send + 'static>(
    source: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> std::io::Result<std::thread::JoinHandle<T>> {
    std::thread::Builder::new().name(source.to_owned()).stack_size(STACK_BYTES).spawn(|| {
        // On Linux this concerns the calling thread alone, and the processes that it starts.
        let _ = rustix::process::nice(5);
        work()
    })
}
