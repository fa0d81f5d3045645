//! A request's body from the user's template. Whatever a value holds, it stays a value.

use std::str::FromStr;

use jiff::tz::TimeZone;
use millrace_model::settings::{Content, Node, Problem};
use millrace_model::{Placeholder, Record, Template, Value};
use serde::de::{Deserialize, Deserializer, Error, IgnoredAny};

use crate::net::http::escape_json;

/// The placeholder for the whole record as JSON.
pub const WHOLE_RECORD: &str = "record";

/// Written as text, or as JSON that YAML has read as a map or list.
#[derive(Clone, PartialEq)]
pub struct BodyTemplate(pub Template);

impl<'de> Deserialize<'de> for BodyTemplate {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let node = Node::deserialize(from)?;
        let text = node.text().map_or_else(|| as_json(&node), str::to_owned);
        Template::from_str(&text).map(Self).map_err(Error::custom)
    }
}

millrace_model::described_as!(BodyTemplate, serde_json::Value);

fn as_json(node: &Node) -> String {
    let text_of = |key: &Node| key.text().unwrap_or_default().to_owned();
    match &node.content {
        Content::List(items) => {
            format!("[{}]", items.iter().map(as_json).collect::<Vec<_>>().join(","))
        }
        Content::Map(entries) => match &entries[..] {
            // This is how YAML reads a placeholder without quotes.
            [(name, Node { content: Content::Empty, .. })] => format!("{{{}}}", text_of(name)),
            _ => {
                let member = |(key, value): &(Node, Node)| {
                    format!("{}:{}", Value::from(text_of(key)).to_json(), as_json(value))
                };
                format!("{{{}}}", entries.iter().map(member).collect::<Vec<_>>().join(","))
            }
        },
        _ => node.literal().unwrap_or_default().to_json(),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Json,
    Form,
    Markup,
    Plain,
}

pub struct Body {
    template: Template,
    syntax: Syntax,
    /// For each placeholder, whether it stands inside a JSON string.
    in_string: Vec<bool>,
    zone: TimeZone,
}

impl Body {
    pub fn new(template: &Template, media_type: &str, zone: &TimeZone) -> Result<Self, Problem> {
        let media_type = media_type.split(';').next().unwrap_or_default().trim().to_lowercase();
        let syntax = match media_type.as_str() {
            "application/x-www-form-urlencoded" => Syntax::Form,
            "text/plain" => Syntax::Plain,
            other if other.ends_with("json") => Syntax::Json,
            other if other.ends_with("xml") || other.ends_with("html") => Syntax::Markup,
            other => {
                return Err(Problem::new(
                    format!("Millrace cannot escape values for `{other}`"),
                    "use a type of JSON, XML or HTML, application/x-www-form-urlencoded or text/plain",
                ));
            }
        };
        let (mut sample, mut in_string) = (String::new(), Vec::new());
        template.render(&mut sample, |sample, _| {
            in_string.push(ends_inside_string(sample));
            sample.push_str(if ends_inside_string(sample) { " " } else { "null" });
        });
        if syntax == Syntax::Json
            && let Err(error) = serde_json::from_str::<IgnoredAny>(&sample)
        {
            let remedy = r#"write it like '{"text": "{message}"}', or set `content_type`"#;
            return Err(Problem::new(format!("`body` is not JSON: {error}"), remedy));
        }
        Ok(Self { template: template.clone(), syntax, in_string, zone: zone.clone() })
    }

    pub fn is_json(&self) -> bool {
        self.syntax == Syntax::Json
    }

    pub fn render(&self, record: &Record) -> String {
        let (mut body, mut in_string) = (String::new(), self.in_string.iter());
        self.template.render(&mut body, |body, placeholder| {
            let value = self.value(placeholder, record);
            let in_string = in_string.next() == Some(&true);
            // An unknown value must not read as nothing, as in "the mould is at  °C".
            let text = if value.is_null() { "null".to_owned() } else { value.to_string() };
            match self.syntax {
                Syntax::Json if in_string => body.push_str(&escape_json(&text)),
                Syntax::Json => body.push_str(&value.to_json()),
                Syntax::Form => body.extend(url::form_urlencoded::byte_serialize(text.as_bytes())),
                Syntax::Markup => text.chars().for_each(|it| write_markup(body, it)),
                Syntax::Plain => body.push_str(&text.replace(char::is_control, " ")),
            }
        });
        body
    }

    fn value(&self, placeholder: &Placeholder, record: &Record) -> Value {
        match placeholder {
            Placeholder::Name(name) => match record.get(name) {
                Some(value) => value.into_owned(),
                None if name == WHOLE_RECORD => Value::json(&record.to_json()),
                None => Value::Null,
            },
            Placeholder::Date(format) => {
                let mut date = String::new();
                Placeholder::write_date(&mut date, format, record.stamp.trusted_wall(), &self.zone);
                date.into()
            }
        }
    }
}

fn write_markup(body: &mut String, character: char) {
    match character {
        '<' | '>' | '&' | '"' | '\'' => body.push_str(&format!("&#{};", u32::from(character))),
        // XML has no way to write these.
        _ if character.is_control() && !"\t\r\n".contains(character) => body.push('\u{fffd}'),
        _ => body.push(character),
    }
}

fn ends_inside_string(json: &str) -> bool {
    json.replace(r"\\", "").replace("\\\"", "").matches('"').count() % 2 == 1
}

#[cfg(test)]
mod tests {
    use millrace_model::{Field, FieldType, Kind, Schema, Stamp};

    use super::*;

    fn render(template: &str, media_type: &str) -> Result<String, Problem> {
        let fields = ["text", "n", "gap"].map(|name| Field::new(name, FieldType::Any));
        let values = vec!["a\"<&\n{n}".into(), Value::F32(2.1), Value::Null];
        let record =
            Record::new(Schema::new("a", "b", Kind::Row, fields), Stamp::default(), values);
        let template: BodyTemplate = Node::parse(template, "test")?.read()?;
        Ok(Body::new(&template.0, media_type, &TimeZone::UTC)?.render(&record))
    }

    #[test]
    fn values_are_escaped_for_where_they_stand() {
        let json = r#"{"say":"\"{text} {gap}","text":{text},"n":[{n},{gap},7]}"#;
        let filled = r#"{"say":"\"a\"<&\n{n} null","text":"a\"<&\n{n}","n":[2.1,null,7]}"#;
        assert_eq!(render(&format!("'{json}'"), "application/json").unwrap(), filled);
        assert_eq!(render(&json.replace(':', ": "), "application/json").unwrap(), filled);
        let form = render("t={text}", "application/x-www-form-urlencoded");
        assert_eq!(form.unwrap(), "t=a%22%3C%26%0A%7Bn%7D");
        assert_eq!(render("<t>{text}</t>", "text/xml").unwrap(), "<t>a&#34;&#60;&#38;\n{n}</t>");
        assert_eq!(render("t {text}", "text/plain; charset=utf-8").unwrap(), "t a\"<& {n}");
    }

    #[test]
    fn a_body_that_could_not_be_valid_is_refused() {
        assert!(render("'Alarm: {text}'", "application/json").is_err());
        assert!(render(r#"'{"a": "\{text}"}'"#, "application/json").is_err());
        assert!(render("a,{text}", "text/csv").is_err());
    }
}
