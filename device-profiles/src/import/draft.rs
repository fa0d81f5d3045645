//! The imported tags, checked against each other and written as YAML.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use millrace_model::Decimal;
use millrace_model::settings::{Origin, Problem};

use super::Options;
use super::location::Location;
use super::scaling::Conversion;
use super::words::{is_among, tidy};
use crate::profile::MOST_TAGS;
use crate::profile::names::{MOST_NAME_BYTES, is_reserved};
use crate::{Addressing, Order, Profile, RawType, ReadLimits, Table};

/// Words that rules, or YAML, would not take for a name.
const KEYWORDS: &str = "true false null if else in yes no on off";
/// Left free in a name, for a suffix that tells it from its namesakes.
const SUFFIX_BYTES: usize = 16;

pub(super) struct Draft {
    pub(super) origin: Origin,
    /// The name, then the descriptions.
    pub(super) prose: Vec<String>,
    pub(super) location: Location,
    pub(super) raw_type: RawType,
    pub(super) registers: u16,
    pub(super) bits: Option<String>,
    pub(super) order: Order,
    pub(super) conversion: Conversion,
    pub(super) invalid: Vec<String>,
    pub(super) states: Vec<(String, String)>,
}

pub(super) struct Drafts {
    addressing: Addressing,
    order: Order,
    /// In lower case.
    names: HashSet<String>,
    by_address: BTreeMap<(Table, u16), Vec<Draft>>,
    /// Each tag as YAML, in the sheet's order.
    tags: Vec<String>,
}

impl Drafts {
    pub(super) fn new(options: &Options) -> Self {
        Self {
            addressing: options.addressing,
            order: options.order.unwrap_or_default(),
            names: HashSet::new(),
            by_address: BTreeMap::new(),
            tags: Vec::new(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.tags.is_empty()
    }

    pub(super) fn add(&mut self, draft: Draft) -> Result<(), Problem> {
        if self.tags.len() == MOST_TAGS {
            return Err(super::sheet::too_large(&format!("{MOST_TAGS} tags")));
        }
        self.check_neighbours(&draft)?;
        let tag = draft.yaml(&self.free_name(&draft), self.addressing, self.order);
        // Loading it applies every check of a handwritten profile.
        Profile::parse(&self.document(std::slice::from_ref(&tag)), "")
            .map_err(|problem| problem.with(|it| it.origin = None))?;
        self.tags.push(tag);
        let place = (draft.location.table, draft.location.address);
        self.by_address.entry(place).or_default().push(draft);
        Ok(())
    }

    /// Clashes that show a misread sheet, rather than two views of one register.
    fn check_neighbours(&self, draft: &Draft) -> Result<(), Problem> {
        const MOST_AT_ONE_ADDRESS: usize = 100;
        let Location { table, address, .. } = draft.location;
        let reach = if table.holds_bits() { 0 } else { ReadLimits::MOST_REGISTERS };
        let last = address.saturating_add(draft.registers.saturating_sub(1));
        let near = (table, address.saturating_sub(reach))..=(table, last);
        for others in self.by_address.range(near).map(|(_, others)| others) {
            for other in others.iter().take(MOST_AT_ONE_ADDRESS) {
                if let Some((fault, remedy)) = draft.clash(other) {
                    let cause = format!("the row {fault} line {}", other.origin.line);
                    return Err(Problem::new(
                        cause,
                        format!("{remedy}, or leave one out with --skip"),
                    ));
                }
            }
        }
        Ok(())
    }

    fn free_name(&mut self, draft: &Draft) -> String {
        let Location { table, written, .. } = &draft.location;
        let title = draft.prose.first().map_or("", String::as_str);
        let words = title.split(|it: char| !it.is_alphanumeric() && it != '_');
        let mut name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("_");
        if !name.contains(char::is_alphabetic) {
            name = format!("{table}_{written}");
        } else if name.starts_with(char::is_numeric) {
            name.insert_str(0, "tag_");
        } else if is_reserved(&name) || is_among(&name.to_lowercase(), KEYWORDS) {
            name.insert_str(0, "machine_");
        }
        let stem = &name[..name.floor_char_boundary(MOST_NAME_BYTES - SUFFIX_BYTES)];
        let numbered = (self.tags.len()..).map(|number| format!("{stem}_{written}_{number}"));
        let whole = name[..name.floor_char_boundary(MOST_NAME_BYTES)].to_owned();
        let mut candidates = [whole, format!("{stem}_{written}")].into_iter().chain(numbered);
        candidates.find(|name| self.names.insert(name.to_lowercase())).unwrap_or_default()
    }

    fn document(&self, tags: &[String]) -> String {
        let tags = String::from_iter(tags.iter().map(|tag| format!("  - {tag}\n")));
        format!("addressing: {}\norder: {}\ntags:\n{tags}", self.addressing.name(), self.order)
    }

    pub(super) fn profile(&self, sheet: &Path) -> String {
        let name = sheet.file_stem().unwrap_or_default().to_string_lossy();
        format!("name: {}\n{}", text(&name), self.document(&self.tags))
    }
}

impl Draft {
    fn clash(&self, other: &Self) -> Option<(&'static str, &'static str)> {
        let (here, there) = (self.location.address, other.location.address);
        let both = |test: fn(&Self) -> bool| test(self) && test(other);
        if here != there {
            let lower = if here < there { self } else { other };
            // One word of a number may have a row of its own, but not one of a text.
            let is_indivisible = lower.raw_type == RawType::String || both(|it| it.registers > 1);
            let overlaps = is_indivisible && here.abs_diff(there) < lower.registers;
            overlaps.then_some((
                "overlaps part of the value on",
                "check the types, lengths and addresses",
            ))
        } else if both(|it| it.raw_type.bits() == 8) {
            Some(("does not say which byte it shares with", "use uint16, with `Bits` 0-7 and 8-15"))
        } else if both(|it| it.raw_type == RawType::Bool) && !self.location.table.holds_bits() {
            // A spreadsheet turns 10.10 into 10.1, and 10.0 into 10.
            let is_unclear = self.bits == other.bits || self.bits.is_none() != other.bits.is_none();
            is_unclear
                .then_some(("may be the same bit as", "give each its bit, as .00, .01 or .10"))
        } else {
            None
        }
    }

    fn yaml(&self, name: &str, addressing: Addressing, usual_order: Order) -> String {
        let Location { table, written, .. } = &self.location;
        let Conversion { linear, two_points, unit, .. } = &self.conversion;
        let mut keys = vec![format!("name: {name}")];
        let mut put = |key: &str, value: Option<String>| {
            keys.extend(value.map(|value| format!("{key}: {value}")));
        };
        let unless = |usual: Decimal, number: Decimal| (number != usual).then(|| digits(number));
        // Other programs take a leading zero for octal.
        let is_padded = written.len() > 1 && written.starts_with('0') && !written.starts_with("0x");
        let states_table = addressing != Addressing::Modicon && *table != Table::Holding;
        let has_words = self.registers > 1 && self.raw_type != RawType::String;
        let states_order = !table.holds_bits()
            && self.order != usual_order
            && (has_words || self.order.swaps_bytes() != usual_order.swaps_bytes());
        put("table", states_table.then(|| table.to_string()));
        put("address", Some(if is_padded { text(written) } else { written.clone() }));
        put("type", Some(self.raw_type.to_string()));
        put("length", (self.raw_type == RawType::String).then(|| self.registers.to_string()));
        put(if self.raw_type == RawType::Bool { "bit" } else { "bits" }, self.bits.clone());
        put("order", states_order.then(|| self.order.to_string()));
        put("scale", unless(Decimal::ONE, linear.scale));
        put("divisor", unless(Decimal::ONE, linear.divisor));
        put("offset", unless(Decimal::ZERO, linear.offset));
        if let Some(points) = two_points {
            put("raw_range", joined(points.ends[..2].iter().copied().map(digits), ['[', ']']));
            put("scaled_range", joined(points.ends[2..].iter().copied().map(digits), ['[', ']']));
            put("clamp", points.clamp.map(str::to_owned));
        }
        put("invalid", joined(self.invalid.iter().map(|it| code(it)), ['[', ']']));
        let states = self.states.iter().map(|(key, name)| format!("{}: {}", code(key), text(name)));
        put("states", joined(states, ['{', '}']));
        put("unit", unit.as_deref().map(text));
        let prose =
            Vec::from_iter(self.prose.iter().filter(|it| it.replace(' ', "_") != name).cloned());
        put("description", (!prose.is_empty()).then(|| text(&prose.join("; "))));
        format!("{{{}}}", keys.join(", "))
    }
}

fn digits(number: Decimal) -> String {
    number.normalize().to_string()
}

fn joined(items: impl Iterator<Item = String>, [open, close]: [char; 2]) -> Option<String> {
    let items = Vec::from_iter(items);
    (!items.is_empty()).then(|| format!("{open}{}{close}", items.join(", ")))
}

fn code(number: &str) -> String {
    let digits = number.trim_prefix('-');
    let is_plain = !digits.is_empty() && digits.chars().all(|it| it.is_ascii_alphanumeric());
    if is_plain { number.to_owned() } else { text(number) }
}

/// Any text as one YAML scalar on one line.
fn text(text: &str) -> String {
    let text = tidy(text);
    let is_plain = text.starts_with(|it: char| it.is_alphabetic() || "°℃".contains(it))
        && text.chars().all(|it| it.is_alphanumeric() || " °℃_-/.".contains(it))
        && !is_among(&text.to_lowercase(), KEYWORDS);
    if is_plain { text } else { serde_json::Value::from(text).to_string() }
}
