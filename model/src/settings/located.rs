//! Settings that need more of their node than its value: its line, its file or its exact digits.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::de::{Deserialize, Deserializer, Error, IgnoredAny, Visitor};

use super::remote::{REMOTE, id_in};
use super::{Content, Node, Origin, Problem};
use crate::Value;

/// serde has no way to pass a position, so a type asks for its node by this name, and the
/// deserializer leaves it in `HANDED_OVER`.
pub(super) const NODE_REQUEST: &str = "millrace::Node";

thread_local!(static HANDED_OVER: Cell<Option<Node>> = const { Cell::new(None) });

pub(super) fn hand_over(node: &Node) {
    HANDED_OVER.set(Some(node.clone()));
}

fn with_node<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    from: D,
) -> Result<(T, Node), D::Error> {
    struct WithNode<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for WithNode<T> {
        type Value = (T, Node);

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a value of a settings file")
        }

        fn visit_newtype_struct<D: Deserializer<'de>>(
            self,
            from: D,
        ) -> Result<(T, Node), D::Error> {
            let node = HANDED_OVER.take().ok_or_else(|| Error::custom("not a settings file"))?;
            Ok((T::deserialize(from)?, node))
        }
    }

    from.deserialize_newtype_struct(NODE_REQUEST, WithNode(PhantomData))
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        with_node(from).map(|(IgnoredAny, node)| node)
    }
}

crate::described_as!(Node, serde_json::Value);

/// A value with its line, for checks that come after reading. Equality ignores the line.
#[derive(Clone, Debug)]
pub struct Located<T> {
    pub value: T,
    pub origin: Origin,
}

impl<T> Located<T> {
    pub fn problem(&self, cause: impl Into<String>, remedy: impl Into<String>) -> Problem {
        self.origin.problem(cause, remedy)
    }
}

impl Located<String> {
    /// An id stands in topics, indices and file names, so it holds nothing that they treat specially.
    pub fn check_id(&self) -> Result<(), Problem> {
        const LONGEST: usize = 64;
        let allowed = |it: char| it.is_alphanumeric() || "-_.".contains(it);
        if self.starts_with(char::is_alphanumeric)
            && self.len() <= LONGEST
            && self.chars().all(allowed)
        {
            return Ok(());
        }
        Err(self.problem(
            format!("`{}` cannot be an id", self.value),
            format!("use up to {LONGEST} letters, digits, `-`, `_` and `.`, the first no mark"),
        ))
    }
}

impl<T: Copy + PartialOrd + std::fmt::Display> Located<T> {
    /// The value of a setting, if it is given, which must lie from `least` to `most`.
    pub fn within(setting: &Option<Self>, least: T, most: T) -> Result<Option<T>, Problem> {
        match setting {
            Some(given) if !(least..=most).contains(&given.value) => Err(given.problem(
                format!("{} is out of range", given.value),
                format!("use a value from {least} to {most}"),
            )),
            _ => Ok(setting.as_deref().copied()),
        }
    }
}

impl<T> Deref for Located<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: PartialEq> PartialEq for Located<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Located<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        with_node(from).map(|(value, node)| Self { value, origin: node.origin })
    }
}

impl<T: JsonSchema> JsonSchema for Located<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        generator.subschema_for::<T>()
    }
}

impl Origin {
    /// `path` as seen from the file that names it.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        match (id_in(path), id_in(&self.file)) {
            (Some(_), _) => path.to_owned(),
            (None, Some(_)) => format!("{REMOTE}{}", path.display()).into(),
            (None, None) => {
                self.file.parent().unwrap_or(Path::new("")).join(path).components().collect()
            }
        }
    }
}

/// A path, already resolved against the file that names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FilePath(pub PathBuf);

impl Deref for FilePath {
    type Target = Path;
    fn deref(&self) -> &Path {
        &self.0
    }
}

impl<'de> Deserialize<'de> for FilePath {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        with_node::<String, D>(from).map(|(path, node)| Self(node.origin.resolve(path)))
    }
}

crate::described_as!(FilePath, String);

/// A number, boolean or text, typed by how it is written. `0.1` is an exact decimal.
#[derive(Clone, Debug, PartialEq)]
pub struct Literal(pub Value);

impl<'de> Deserialize<'de> for Literal {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let value = Node::deserialize(from)?.literal().filter(|value| !value.is_null());
        let problem = || Problem::new("expected one value", "write a number, true, false or text");
        value.map(Self).ok_or_else(|| Error::custom(problem()))
    }
}

crate::described_as!(Literal, serde_json::Value);

impl Node {
    /// The value as [`Literal`] reads it; `None` for a list or a map.
    pub fn literal(&self) -> Option<Value> {
        match &self.content {
            Content::Empty => Some(Value::Null),
            Content::Scalar { text, quoted } => {
                let typed = if *quoted { None } else { typed(text) };
                Some(typed.unwrap_or_else(|| Value::from(&**text)))
            }
            Content::List(_) | Content::Map(_) => None,
        }
    }
}

fn typed(text: &str) -> Option<Value> {
    if let Ok(flag) = text.to_lowercase().parse() {
        return Some(Value::Bool(flag));
    }
    if let Some(number) = parse_integer(text) {
        let signed = number.try_into().map(Value::Int);
        return signed.or_else(|_| number.try_into().map(Value::UInt)).ok();
    }
    let nearest = text.parse::<f64>().ok().filter(|number| number.is_finite())?;
    let exact = Decimal::from_str_exact(text).or_else(|_| Decimal::from_scientific(text));
    Some(exact.map_or(Value::F64(nearest), Value::Decimal))
}

/// Decimal, or hexadecimal after `0x`. A leading zero does not mean octal.
pub(super) fn parse_integer(text: &str) -> Option<i128> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(i128::from),
        None => text.parse().ok(),
    }
}
