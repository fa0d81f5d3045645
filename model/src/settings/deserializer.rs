//! Turns a [`Node`] into any `Deserialize` type.

use std::cell::Cell;

use serde::de::value::MapAccessDeserializer;
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, SeqAccess,
    Visitor,
};

use super::located::{NODE_REQUEST, hand_over};
use super::{Content, Node, Problem};
use crate::Value;

type Keys = &'static [&'static str];

impl Node {
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        Reader::from(self).read()
    }

    /// Reads the keys of `T` from a map whose other keys belong to a type that is chosen later,
    /// as with an output's `id` and `type` beside the settings of that type.
    pub fn read_shared<T: DeserializeOwned>(&self) -> Result<(T, Remainder), Problem> {
        let taken = Cell::new(Keys::default());
        let shared = Reader { node: self, others: OtherKeys::Later(&taken) }.read()?;
        Ok((shared, Remainder { node: self.clone(), taken: taken.get() }))
    }
}

/// The keys that [`Node::read_shared`] left.
#[derive(Clone, Debug, PartialEq)]
pub struct Remainder {
    pub node: Node,
    taken: Keys,
}

impl Remainder {
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        Reader { node: &self.node, others: OtherKeys::Taken(self.taken) }.read()
    }
}

/// What a struct does with keys that are not its own.
#[derive(Clone, Copy)]
enum OtherKeys<'a> {
    /// Leaves them, and notes its own.
    Later(&'a Cell<Keys>),
    /// Refuses all but these.
    Taken(Keys),
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    node: &'a Node,
    others: OtherKeys<'a>,
}

impl<'a> From<&'a Node> for Reader<'a> {
    fn from(node: &'a Node) -> Self {
        Self { node, others: OtherKeys::Taken(&[]) }
    }
}

/// The items of a list, or the keys and values of a map in turn.
struct Children<'a>(std::vec::IntoIter<&'a Node>);

impl<'de> SeqAccess<'de> for Children<'_> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        let child = self.0.next().map(Reader::from);
        child.map(|child| child.placed(seed.deserialize(child))).transpose()
    }
}

impl<'de> MapAccess<'de> for Children<'_> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        self.next_element_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Problem> {
        Ok(self.next_element_seed(seed)?.expect("a value follows each key"))
    }
}

impl<'a> Reader<'a> {
    fn read<T: DeserializeOwned>(self) -> Result<T, Problem> {
        self.placed(T::deserialize(self))
    }

    /// Gives a problem this node's line, and keeps a filled-in secret out of its text.
    fn placed<T>(self, result: Result<T, Problem>) -> Result<T, Problem> {
        result.map_err(|problem| self.place(problem))
    }

    #[inline(never)]
    fn place(self, problem: Problem) -> Problem {
        self.node.hide_secrets(problem).at(&self.node.origin)
    }

    fn expected(self, what: &str, remedy: &str) -> Problem {
        let found = match self.node.content {
            Content::Empty => "nothing",
            Content::Scalar { .. } => "something else",
            Content::List(_) => "a list",
            Content::Map(_) => "keys and values",
        };
        self.node.origin.problem(format!("expected {what}, but found {found}"), remedy)
    }

    fn text(self) -> Result<&'a str, Problem> {
        match self.node.text() {
            Some(text) => Ok(text),
            None => {
                Err(self.expected("a value", "give one, in quotes if it starts with `{` or `[`"))
            }
        }
    }

    fn integer<T: TryFrom<i128> + std::fmt::Display>(self, min: T, max: T) -> Result<T, Problem> {
        let text = self.text()?;
        let number = super::located::parse_integer(text).and_then(|it| it.try_into().ok());
        number.ok_or_else(|| {
            Problem::new(
                format!("`{text}` does not fit here"),
                format!("use a whole number from {min} to {max}"),
            )
        })
    }

    fn entries(self, wanted: &dyn Fn(&str) -> bool) -> Result<Children<'a>, Problem> {
        if !matches!(self.node.content, Content::Map(_) | Content::Empty) {
            return Err(
                self.expected("keys and values", "write `key: value`, with a space after `:`")
            );
        }
        let entries = self.node.entries().iter().filter(|(key, _)| key.text().is_some_and(wanted));
        Ok(Children(Vec::from_iter(entries.flat_map(|(key, value)| [key, value])).into_iter()))
    }

    fn check_keys(self, own: Keys) -> Result<(), Problem> {
        let taken = match self.others {
            OtherKeys::Later(taken) => {
                taken.set(own);
                return Ok(());
            }
            OtherKeys::Taken(taken) => taken,
        };
        let known = || own.iter().chain(taken).copied();
        for (key, _) in self.node.entries() {
            let name = key.text().unwrap_or_default();
            if !known().any(|known| known == name) {
                // `{password:secret}`, with no space, is one key.
                let shown = name.split_inclusive([':', '=']).next().unwrap_or_default();
                return Err(Problem::unknown("key", shown, known()).at(&key.origin));
            }
        }
        Ok(())
    }
}

macro_rules! integers {
    ($($method:ident $visit:ident $type:ty;)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            let number = self.integer(<$type>::MIN, <$type>::MAX)?;
            visitor.$visit(number)
        }
    )*};
}

macro_rules! same_as {
    ($target:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.node.literal() {
            Some(Value::Null) => visitor.visit_unit(),
            Some(Value::Bool(_)) => self.deserialize_bool(visitor),
            Some(Value::Int(_)) => self.deserialize_i64(visitor),
            Some(Value::UInt(_)) => self.deserialize_u64(visitor),
            Some(Value::Decimal(_) | Value::F64(_)) => self.deserialize_f64(visitor),
            Some(_) => self.deserialize_str(visitor),
            None if matches!(self.node.content, Content::List(_)) => self.deserialize_seq(visitor),
            None => self.deserialize_map(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.text()?.to_lowercase().as_str() {
            "true" | "yes" | "on" => visitor.visit_bool(true),
            "false" | "no" | "off" => visitor.visit_bool(false),
            _ => Err(self.expected("true or false", "write `true` or `false`")),
        }
    }

    integers! {
        deserialize_i8 visit_i8 i8; deserialize_i16 visit_i16 i16;
        deserialize_i32 visit_i32 i32; deserialize_i64 visit_i64 i64;
        deserialize_u8 visit_u8 u8; deserialize_u16 visit_u16 u16;
        deserialize_u32 visit_u32 u32; deserialize_u64 visit_u64 u64;
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.text()?.parse::<f64>() {
            Ok(number) if number.is_finite() => visitor.visit_f64(number),
            _ => {
                Err(self
                    .expected("a number", "write it with a decimal point and no unit, as in 0.5"))
            }
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_str(self.text()?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.node.content {
            Content::Empty => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        if name == NODE_REQUEST {
            hand_over(self.node);
        }
        visitor.visit_newtype_struct(self)
    }

    /// A lone value stands for a list of one.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let items = match &self.node.content {
            Content::List(items) => items,
            Content::Empty => &[][..],
            Content::Scalar { .. } => std::slice::from_ref(self.node),
            Content::Map(_) => return Err(self.expected("a list", "start each item with `- `")),
        };
        let mut items = Children(Vec::from_iter(items).into_iter());
        let list = visitor.visit_seq(&mut items)?;
        match items.0.next() {
            Some(extra) => Err(extra.origin.problem("the list is too long", "remove this item")),
            None => Ok(list),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_map(self.entries(&|_| true)?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        own: Keys,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.check_keys(own)?;
        visitor.visit_map(self.entries(&|key| own.contains(&key))?)
    }

    /// A word in any letter case, or a map with one key for a variant that holds settings.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        variants: Keys,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let unknown = |word| Problem::unknown("choice", word, variants.iter().copied());
        if let [(key, _)] = self.node.entries() {
            let word = Reader::from(key).text()?;
            if !variants.contains(&word) {
                return Err(unknown(word));
            }
            return visitor.visit_enum(MapAccessDeserializer::new(self.entries(&|_| true)?));
        }
        let word = self.text()?;
        let variant = variants.iter().find(|variant| variant.eq_ignore_ascii_case(word));
        visitor.visit_enum(variant.ok_or_else(|| unknown(word))?.into_deserializer())
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_unit()
    }

    same_as!(deserialize_str: deserialize_string deserialize_char deserialize_identifier);
    same_as!(deserialize_f64: deserialize_f32);

    serde::forward_to_deserialize_any! { bytes byte_buf unit unit_struct tuple_struct }
}
