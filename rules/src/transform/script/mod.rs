//! `script`: the user's own rhai, bounded in time and memory, and able to reach no file.

mod captures;
mod engine;
mod failure;
mod helpers;
mod nesting;
mod operators;
mod patterns;
mod result;
mod runner;
mod usage;
mod values;
mod watch;

use std::sync::Arc;

use jiff::tz::TimeZone;
use millrace_model::Record;
use millrace_model::settings::{FilePath, Located, Node, Origin, Problem};
use rhai::{AST, Dynamic, Scope};
use schemars::JsonSchema;
use serde::Deserialize;

use self::result::Records;
use self::runner::Runner;
use self::usage::Usage;
use super::{Context, Failure, RuleFile, Secrets, Step, Transform};

/// The variables that a script starts with, in the order of its scope.
const VARIABLES: [&str; 5] = ["rules", "params", "source", "timestamp", RECORD];
const RECORD: &str = "record";
const MOST_OVERRUNS: u32 = 2;
const LONGEST_SCRIPT: usize = 256 << 10;

/// The long form. The short form is the code alone, or the name of a `.rhai` file.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScriptSettings {
    /// The script, written here.
    code: Option<Located<String>>,
    /// The file that holds the script.
    file: Option<Located<FilePath>>,
    /// A JSON file, which the script sees as `rules`.
    rules: Option<Located<FilePath>>,
}

#[derive(Clone)]
pub struct Script {
    ast: Arc<AST>,
    usage: Arc<Usage>,
    rules: Arc<Dynamic>,
}

impl Script {
    pub fn read(node: &Node, loaded: &mut Vec<RuleFile>) -> Result<Self, Problem> {
        let settings = match node.text() {
            Some(text) if text.ends_with(".rhai") && !text.contains(['\n', ';']) => {
                ScriptSettings { file: node.read()?, ..ScriptSettings::default() }
            }
            Some(_) => ScriptSettings { code: node.read()?, ..ScriptSettings::default() },
            None => node.read()?,
        };
        let source = match (settings.code, settings.file) {
            (Some(Located { value: code, mut origin }), None) => {
                // A block starts below its `|`.
                origin.line += usize::from(code.contains('\n'));
                RuleFile { origin, text: code.into() }
            }
            (None, Some(name)) => RuleFile::load(&name, loaded)?,
            _ => return Err(node.origin.problem("no single script", "give `code` or `file`")),
        };
        let rules = match &settings.rules {
            Some(name) => {
                let file = RuleFile::load(name, loaded)?;
                let too_large = |why| file.origin.problem(why, "make it flatter or smaller");
                Some(values::from_json(file.json()?).map_err(too_large)?)
            }
            None => None,
        };
        let (ast, usage) = compile(&source, rules.is_some())?;
        Ok(Self { ast: ast.into(), usage: usage.into(), rules: rules.unwrap_or_default().into() })
    }
}

fn compile(source: &RuleFile, has_rules: bool) -> Result<(AST, Usage), Problem> {
    if source.text.len() > LONGEST_SCRIPT {
        let remedy = "move its tables to a `rules` file or a `lookup`";
        return Err(source.origin.problem("the script is longer than 256 KiB", remedy));
    }
    let placed = |problem: Problem, position: rhai::Position| {
        let line = source.origin.line.max(1) + position.line().unwrap_or(1) - 1;
        problem.at(&Origin { line, ..source.origin.clone() })
    };
    let engine = engine::new(&TimeZone::UTC);
    let mut scope = Scope::new();
    for name in VARIABLES.into_iter().skip(usize::from(!has_rules)) {
        scope.push(name, ());
    }
    let ast = engine.compile_with_scope(&scope, &*source.text);
    let ast = ast.map_err(|error| placed(failure::of_parsing(&error.0), error.1))?;
    usage::check_calls(&ast, &engine).map_err(|(problem, position)| placed(problem, position))?;
    usage::check_result(&ast).map_err(|(problem, position)| placed(problem, position))?;
    let usage = Usage::of(&ast, &source.text);
    Ok((ast, usage))
}

impl Transform for Script {
    fn start(&self, context: &Context) -> Box<dyn Step> {
        let param = |(name, value): (&String, _)| (name.into(), values::to_script(value));
        let mut scope = Scope::new();
        scope.push_constant_dynamic("rules", Dynamic::clone(&self.rules));
        scope.push_constant("params", context.params.iter().map(param).collect::<rhai::Map>());
        Box::new(Running {
            runner: Runner::new(engine::new(&context.zone), &self.ast),
            usage: self.usage.clone(),
            records: Records::new(self.usage.clone()),
            scope,
            given: Vec::new(),
            context: context.clone(),
            overruns: 0,
        })
    }

    fn trace_secrets(&self, secrets: &mut Secrets) {
        secrets.pass_through_code();
        secrets.untraceable |= self.usage.masks;
    }
}

struct Running {
    runner: Runner,
    usage: Arc<Usage>,
    records: Records,
    scope: Scope<'static>,
    given: Vec<Record>,
    context: Context,
    /// How many rows in a row it has not finished.
    overruns: u32,
}

impl Step for Running {
    fn apply(&mut self, records: &mut Vec<Record>) -> Result<(), Failure> {
        // An endless loop must not make a stop or a corrected script wait for each row's limit.
        if self.overruns >= MOST_OVERRUNS && (self.context.is_interrupted)() {
            return Err(Failure::Row("it did not finish for the rows before this one".into()));
        }
        std::mem::swap(records, &mut self.given);
        let (constants, mut made) = (self.scope.len(), 0);
        for record in self.given.drain(..) {
            if self.usage.reads_envelope {
                self.scope.push("source", record.schema.source.to_string());
                self.scope.push_constant("timestamp", record.stamp.wall);
            }
            self.scope.push_dynamic(RECORD, self.records.map_of(&record)?);
            let _captured = captures::Run;
            let result = self.runner.run(&mut self.scope);
            self.scope.rewind(constants);
            let is_overrun = result.as_ref().is_err_and(|error| failure::is_overrun(error));
            self.overruns = if is_overrun { self.overruns.saturating_add(1) } else { 0 };
            let result = result.map_err(|error| failure::of_running(&error, &record))?;
            self.records.take_result(result, record, records, &mut made)?;
        }
        Ok(())
    }
}
