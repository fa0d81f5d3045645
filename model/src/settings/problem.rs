//! A mistake in something that the user wrote: where it is, what is wrong and what to do.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::sync::Arc;

const REMEDY_MARK: &str = "\n  remedy: ";
/// A longer name or value is neither repeated in a message nor compared with known names.
const LONGEST_QUOTED: usize = 500;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub file: Arc<Path>,
    /// From 1; 0 stands for the file as a whole.
    pub line: usize,
}

impl Origin {
    pub fn new(file: impl AsRef<Path>, line: usize) -> Self {
        Self { file: file.as_ref().into(), line }
    }

    pub fn problem(&self, cause: impl Into<String>, remedy: impl Into<String>) -> Problem {
        Problem::new(cause, remedy).at(self)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(f, "{}", self.file.display()),
            line => write!(f, "{}:{line}", self.file.display()),
        }
    }
}

/// Boxed, since every `?` that passes one on would otherwise carry the code to copy it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem(Box<Details>);

/// The line itself is never quoted, since it may hold a password.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Details {
    pub origin: Option<Origin>,
    pub cause: String,
    pub remedy: String,
}

impl Deref for Problem {
    type Target = Details;
    fn deref(&self) -> &Details {
        &self.0
    }
}

impl DerefMut for Problem {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

impl Problem {
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self(Box::new(Details { origin: None, cause: cause.into(), remedy: remedy.into() }))
    }

    pub fn with(mut self, change: impl FnOnce(&mut Details)) -> Self {
        change(&mut self);
        self
    }

    /// For a name that is not among the `known` ones; `what` is, say, "key" or "tag".
    pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self::new(format!("unknown {what} `{name}`"), did_you_mean(name, known))
    }

    /// Places the problem, unless it already has a more exact place.
    #[inline(never)]
    pub fn at(mut self, origin: &Origin) -> Self {
        self.origin.get_or_insert_with(|| origin.clone());
        self
    }
}

/// A remedy for a mistyped name: the nearest known one, or else the choices.
pub fn did_you_mean<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 30;
    let known: Vec<&str> = known.into_iter().collect();
    let name = name.to_lowercase();
    let distance = |known: &str| match name.len().max(known.len()) {
        ..=LONGEST_QUOTED => strsim::osa_distance(&name, &known.to_lowercase()),
        _ => usize::MAX,
    };
    let distances = known.iter().map(|it| (distance(it), it));
    match distances.min() {
        Some((distance, nearest)) if distance <= name.chars().count().div_ceil(3) => {
            format!("did you mean `{nearest}`?")
        }
        Some(_) if known.len() > MOST_LISTED => {
            format!("use one of {}, …", known[..MOST_LISTED].join(", "))
        }
        Some(_) => format!("use one of {}", known.join(", ")),
        None => "remove it, or define it first".to_owned(),
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(origin) = &self.origin {
            write!(f, "{origin}: ")?;
        }
        write!(f, "{}{REMEDY_MARK}{}", shortened(&self.cause), shortened(&self.remedy))
    }
}

/// Nothing of a long value stays, since a part of a secret could no longer be found and hidden.
fn shortened(text: &str) -> String {
    match text.split_once('`').zip(text.rsplit_once('`')) {
        Some(((before, _), (_, after)))
            if text.split('`').skip(1).step_by(2).any(|it| it.len() > LONGEST_QUOTED) =>
        {
            format!("{before}`…`{after}")
        }
        _ => text.to_owned(),
    }
}

impl std::error::Error for Problem {}

impl serde::de::Error for Problem {
    /// serde carries a setting's own `Problem` here as text.
    fn custom<T: fmt::Display>(message: T) -> Self {
        let message = message.to_string();
        match message.split_once(REMEDY_MARK) {
            Some((cause, remedy)) => Self::new(cause, remedy),
            None => Self::new(message, "correct this value"),
        }
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(format!("`{field}` is missing"), format!("add `{field}: …` here"))
    }
}
