//! Loading profiles, and binding one to a device's params.

mod extend;
mod file;
mod meaning;
pub(crate) mod names;
mod place;
mod tag;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use millrace_model::Value;
use millrace_model::settings::{Literal, Located, Node, Origin, Problem};

use self::extend::Merged;
pub use self::file::ProfileFile;
use self::file::{Pairs, TagKeys};
use self::meaning::Params;
use self::names::Names;
use self::place::Place;
pub use self::place::{SHIPPED, Shipped};
use crate::{Layout, Source};

pub(crate) const MOST_TAGS: usize = 20_000;

/// The profiles of one config, each loaded once however many devices name it.
#[derive(Default)]
pub struct Profiles(HashMap<Place, Arc<Profile>>);

impl Profiles {
    pub fn load(&mut self, reference: &Located<String>) -> Result<Arc<Profile>, Problem> {
        Ok(match self.0.entry(Place::of(reference)?) {
            Entry::Occupied(loaded) => loaded.get().clone(),
            Entry::Vacant(slot) => slot.insert(Profile::load(reference)?.into()).clone(),
        })
    }
}

#[derive(Debug)]
pub struct Profile {
    pub name: String,
    pub description: Option<String>,
    pub alarms: Vec<Node>,
    pub summary: Option<Node>,
    pub production: Option<Node>,
    /// With the profile's own params.
    defaults: Layout,
    /// The tags whose scaling names a param, by index.
    adjustable: Vec<(usize, TagKeys)>,
}

impl Profile {
    /// `reference` is a shipped name or a path.
    pub fn load(reference: &Located<String>) -> Result<Self, Problem> {
        let place = Place::of(reference)?;
        let root = place.parse().map_err(|problem| problem.at(&reference.origin))?;
        Self::read(&root, vec![place])
    }

    /// The text of the profile that `reference` names, as it was written.
    pub fn text(reference: &Located<String>) -> Result<String, Problem> {
        Place::of(reference)?.text()
    }

    /// `name` is the file that problems cite, and that a path under `extends` starts from.
    pub fn parse(text: &str, name: impl AsRef<Path>) -> Result<Self, Problem> {
        Self::read(&Node::parse(text, name)?, Vec::new())
    }

    fn read(root: &Node, mut chain: Vec<Place>) -> Result<Self, Problem> {
        let merged = Merged::read(root, &mut chain)?;
        let mut names = Names::default();
        let mut params = IndexMap::new();
        for (name, Located { value, origin }) in merged.params {
            names.add("param", &Located { value: name.clone(), origin })?;
            params.insert(name, value);
        }
        for (what, items) in [("tags", &merged.tags), ("alarms", &merged.alarms)] {
            if let Some((_, excess)) = items.get_index(MOST_TAGS) {
                let cause = format!("the profile has more than {MOST_TAGS} {what}");
                return Err(excess.node.origin.problem(cause, "divide them among several devices"));
            }
        }
        let (mut tags, mut adjustable) = (Vec::with_capacity(merged.tags.len()), Vec::new());
        for item in merged.tags.values() {
            let keys: TagKeys = item.node.read()?;
            names.add("tag", &keys.name)?;
            tags.push(keys.tag(item, merged.order, &params).map_err(|it| keys.blame(it))?);
            if keys.uses_params() {
                adjustable.push((tags.len() - 1, keys));
            }
        }
        if tags.iter().all(|tag| tag.wire().is_none()) {
            return Err(root.origin.problem(
                "the profile has no tag to read",
                "add one under `tags:`, such as `- {name: temp, address: 40001, type: i16}`",
            ));
        }
        Ok(Self {
            name: merged.name.unwrap_or_else(|| file_stem(&root.origin)),
            description: merged.description,
            alarms: merged.alarms.into_values().map(|item| item.node).collect(),
            summary: merged.summary,
            production: merged.production,
            defaults: Layout { params, tags: tags.into(), limits: merged.limits },
            adjustable,
        })
    }

    /// The layout with the profile's own params.
    pub fn layout(&self) -> &Layout {
        &self.defaults
    }

    /// The layout of a device that overrides `params`.
    pub fn bind(&self, params: Option<&Node>) -> Result<Layout, Problem> {
        let mut layout = self.defaults.clone();
        let Some(node) = params else { return Ok(layout) };
        for (name, Literal(value)) in node.read::<Pairs<Literal>>()?.0 {
            override_param(&mut layout.params, &name, value).map_err(|it| it.at(&name.origin))?;
        }
        for (index, keys) in &self.adjustable {
            let Some(mut wire) = layout.tags[*index].wire().cloned() else { continue };
            wire.meaning = keys.meaning(&wire, &layout.params).map_err(|problem| {
                keys.blame(problem.with(|it| it.origin = Some(node.origin.clone())))
            })?;
            if layout.tags[*index].wire() != Some(&wire) {
                let tag = &mut Arc::make_mut(&mut layout.tags)[*index];
                tag.field.ty = wire.field_type();
                tag.source = Source::Wire(wire);
            }
        }
        Ok(layout)
    }
}

fn override_param(params: &mut Params, name: &str, value: Value) -> Result<(), Problem> {
    let kind = |value: &Value| match value {
        Value::Bool(_) => "true or false",
        Value::Text(_) => "text",
        _ => "a number",
    };
    let Some(default) = params.get_mut(name) else {
        return Err(Problem::unknown("param", name, params.keys().map(String::as_str)));
    };
    if kind(default) != kind(&value) {
        return Err(Problem::new(
            format!("the param `{name}` takes {}, not {}", kind(default), kind(&value)),
            format!("write it like the profile's `{default}`; only text goes in quotes"),
        ));
    }
    *default = value;
    Ok(())
}

fn file_stem(origin: &Origin) -> String {
    origin.file.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
