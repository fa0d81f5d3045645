//! Passwords: filled in from `secrets.env`, the environment or a file, and never shown.

use std::collections::HashMap;
use std::fmt;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Content, Node, Origin, Problem, read_text, remedy_for, secrets_file};

const MOST_FILLED_BYTES: usize = 8 << 20;

/// Text that has no `Display`, and whose `Debug` hides it.
#[derive(Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}

impl Node {
    /// Replaces `${NAME}` and `${file:PATH}` in every value; `$${` stands for a plain `${`. This
    /// happens after parsing, so that no secret can change the shape of the file.
    pub fn fill_secrets(&self, env: &dyn Fn(&str) -> Option<String>) -> Result<Node, Problem> {
        self.filled(&mut Filler { env, from_file: None, bytes_filled: 0 }, false)
    }

    /// In a script, `${…}` between backticks is Rhai's own.
    fn filled(&self, filler: &mut Filler, is_script: bool) -> Result<Node, Problem> {
        let mut node = self.clone();
        match &self.content {
            Content::Scalar { text, quoted } if text.contains("${") => {
                let parts = text.split(|it| is_script && it == '`').enumerate();
                let parts = parts.map(|(index, part)| match index % 2 {
                    0 => filler.fill(part, &self.origin),
                    _ => Ok(part.to_owned()),
                });
                let filled = parts.collect::<Result<Vec<_>, _>>()?.join("`").into();
                node.content = Content::Scalar { text: filled, quoted: *quoted };
                node.unfilled = Some(text.clone());
            }
            Content::List(items) => {
                let items = items.iter().map(|item| item.filled(filler, false));
                node.content = Content::List(items.collect::<Result<_, _>>()?);
            }
            Content::Map(entries) => {
                let entries = entries.iter().map(|(key, it)| {
                    Ok((key.clone(), it.filled(filler, is_script || key.text() == Some("script"))?))
                });
                node.content = Content::Map(entries.collect::<Result<_, Problem>>()?);
            }
            Content::Scalar { .. } | Content::Empty => {}
        }
        Ok(node)
    }

    /// Where a problem quotes a value that was filled in, it gets what the user wrote instead.
    pub fn hide_secrets(&self, mut problem: Problem) -> Problem {
        match (&self.content, &self.unfilled) {
            (Content::Scalar { text, .. }, Some(unfilled)) => {
                let details = &mut *problem;
                for part in [&mut details.cause, &mut details.remedy] {
                    *part = part.replace(&format!("`{text}`"), &format!("`{unfilled}`"));
                }
                problem
            }
            (Content::List(items), _) => {
                items.iter().fold(problem, |it, node| node.hide_secrets(it))
            }
            _ => self.entries().iter().fold(problem, |it, (_, node)| node.hide_secrets(it)),
        }
    }
}

struct Filler<'a> {
    env: &'a dyn Fn(&str) -> Option<String>,
    /// Read when the first name needs it.
    from_file: Option<HashMap<String, String>>,
    bytes_filled: usize,
}

impl Filler<'_> {
    fn fill(&mut self, mut rest: &str, origin: &Origin) -> Result<String, Problem> {
        let mut filled = String::new();
        while let Some((before, after)) = rest.split_once("${") {
            filled.push_str(before);
            if before.ends_with('$') {
                filled.push('{');
                rest = after;
                continue;
            }
            let (name, after) = after.split_once('}').ok_or_else(|| {
                let remedy = "add the `}`, or write `$${` for plain text";
                origin.problem("a `${` is never closed", remedy)
            })?;
            let secret = match name.strip_prefix("file:") {
                Some(path) => content_of(path, origin)?,
                None => self.named(name, origin)?,
            };
            self.bytes_filled += secret.len();
            if self.bytes_filled > MOST_FILLED_BYTES {
                let remedy = "check that each ${file:PATH} names the right file";
                return Err(origin.problem("the secrets come to more than 8 MiB in all", remedy));
            }
            if is_url_credential(&filled, after) {
                filled.extend(utf8_percent_encode(&secret, NON_ALPHANUMERIC));
            } else {
                filled.push_str(&secret);
            }
            rest = after;
        }
        Ok(filled + rest)
    }

    /// The file comes first, since a command's environment is not the service's.
    fn named(&mut self, name: &str, origin: &Origin) -> Result<String, Problem> {
        let path = origin.resolve(secrets_file::NAME);
        let from_file = match &self.from_file {
            Some(read) => read,
            None => self.from_file.insert(secrets_file::read(&path)?),
        };
        from_file.get(name).cloned().or_else(|| (self.env)(name)).ok_or_else(|| {
            origin.problem(
                format!("{name} is not set, in {} or in the environment", path.display()),
                "set it, read the secret from a file with ${file:PATH}, or write `$${` for plain text",
            )
        })
    }
}

fn content_of(path: &str, origin: &Origin) -> Result<String, Problem> {
    let path = origin.resolve(path);
    let text = read_text(&path).map_err(|error| {
        let cause = format!("cannot read {}: {error}", path.display());
        origin.problem(cause, remedy_for(&error, "check the path and its permissions"))
    })?;
    Ok(text.trim_end_matches(['\r', '\n']).to_owned())
}

/// Between `://` and `@`, a password's own `/`, `#` or `@` would otherwise end it early.
fn is_url_credential(before: &str, after: &str) -> bool {
    before.split_once("://").is_some_and(|(_, start)| !start.contains(['/', '@']))
        && after.contains('@')
}
