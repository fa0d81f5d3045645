//! Which index a record goes to.

use jiff::tz::TimeZone;
use millrace_model::settings::{Located, Problem};
use millrace_model::{Kind, Placeholder, Record, Template};

use crate::outputs::Setup;

/// One index a month for each kind, however many devices there are, since a node holds only
/// 1,000 shards.
const MONTHLY: &str = "millrace-{kind}-{yyyy.MM}";
const UNDATED: &str = "millrace-{kind}";
/// Rows of two inputs have nothing in common.
const ROWS: &str = "millrace-row-{source}";
pub const LONGEST_NAME: usize = 255;

pub struct Naming {
    records: Template,
    rows: Template,
    zone: TimeZone,
}

impl Naming {
    pub fn new(
        index: Option<&Located<Template>>,
        dated: bool,
        setup: &Setup,
    ) -> Result<Self, Problem> {
        let zone = setup.zone.clone();
        let Some(index) = index else {
            let records = if dated { MONTHLY } else { UNDATED };
            return Ok(Self { records: records.parse()?, rows: ROWS.parse()?, zone });
        };
        setup.check_template(index)?;
        // The template of an index that starts with a date would claim other people's indices.
        if !wildcard(index, |_| "x".to_owned()).starts_with(char::is_alphanumeric) {
            let cause = "an index's name must start with a letter or digit, and not with a date";
            return Err(index.problem(cause, "write, say, device_metrics_{yyyy.MM}"));
        }
        Ok(Self { records: index.value.clone(), rows: index.value.clone(), zone })
    }

    fn template(&self, record: &Record) -> &Template {
        if record.schema.kind == Kind::Row { &self.rows } else { &self.records }
    }

    pub fn index(&self, record: &Record) -> String {
        let mut name = String::new();
        self.template(record).render_record(&mut name, record, &self.zone, String::push_str);
        legal(&name).trim_start_matches(['-', '_', '+', '.']).to_owned()
    }

    /// Matches the record's index, and those that follow it as the date changes.
    pub fn pattern(&self, record: &Record) -> String {
        let pattern = wildcard(self.template(record), |name| {
            let mut value = String::new();
            record.write_placeholder(&mut value, name, String::push_str);
            value
        });
        pattern.trim_start_matches(['-', '_', '+', '.']).to_owned()
    }
}

fn wildcard(template: &Template, value_of: impl Fn(&str) -> String) -> String {
    const DATE: char = '\0';
    let mut text = String::new();
    template.render(&mut text, |text, placeholder| match placeholder {
        Placeholder::Name(name) => text.push_str(&legal(&value_of(name))),
        Placeholder::Date(_) => text.push(DATE),
    });
    text.split(DATE).map(legal).collect::<Vec<_>>().join("*")
}

fn legal(name: &str) -> String {
    let forbidden =
        |it: char| "\\/*?\"<>|,#:".contains(it) || it.is_whitespace() || it.is_control();
    name.to_lowercase().replace(forbidden, "_")
}

/// Whether `name` fits a pattern in which `*` stands for any text.
pub fn matches(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = tail.rsplit_once('*').unwrap_or(("", tail));
    let rest = name.strip_circumfix(head, end);
    let skip = |rest, part| str::split_once(rest, part).map(|(_, after)| after);
    rest.and_then(|rest| middle.split('*').try_fold(rest, skip)).is_some()
}

#[cfg(test)]
mod tests {
    use millrace_model::{Schema, Stamp, Timestamp};

    use super::*;

    fn names(template: &str, source: &str) -> (String, String) {
        let template: Template = template.parse().unwrap();
        let naming = Naming { records: template.clone(), rows: template, zone: TimeZone::UTC };
        let stamp = Stamp { wall: Timestamp(1_798_869_600_250), ..Stamp::default() };
        let record = Record::new(Schema::new("a", source, Kind::Reading, []), stamp, vec![]);
        (naming.index(&record), naming.pattern(&record))
    }

    #[test]
    fn names_are_made_legal_and_only_dates_become_wildcards() {
        let (index, pattern) = names("Metrics_{device_id}_{yyyy/MM}", "INJ 1*");
        assert_eq!((&*index, &*pattern), ("metrics_inj_1__2027_01", "metrics_inj_1__*"));
        assert_eq!(names("{source}", ".security").0, "security");
    }

    #[test]
    fn wildcards_match_any_text() {
        assert!(matches("*", "a") && matches("a*", "a") && matches("logs-*-*", "logs-a-b"));
        assert!(!matches("logs-*-*", "logs-a") && !matches("a", "ab") && !matches("ab*ba", "aba"));
    }
}
