//! Times as people type them and spreadsheets save them. What could mean two days is refused.

use std::str::FromStr;

use jiff::civil::{Date, Time};
use jiff::fmt::strtime;
use jiff::tz::{Offset, TimeZone};

use crate::Timestamp;
use crate::settings::Problem;

const YEAR_FIRST: [&str; 4] = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日"];
/// Dots are written only where the day comes first, and a month's name leaves no doubt.
const YEAR_LAST: [&str; 8] = [
    "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%y", "%d-%b-%Y", "%b %d %Y", "%B %d %Y", "%d/%b/%Y",
];
const TIMES_OF_DAY: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];

/// How `01/02/2027` is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl FromStr for DateOrder {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        match text.to_lowercase().as_str() {
            "dmy" => Ok(Self::DayFirst),
            "mdy" => Ok(Self::MonthFirst),
            _ => Err(Problem::unknown("date order", text, ["dmy", "mdy"])),
        }
    }
}

crate::text_setting!(DateOrder);

/// Reads the times of one column. Those without an offset are in `zone`.
#[derive(Clone, Debug)]
pub struct TimeReader {
    zone: TimeZone,
    /// As stated, or as the first date that could be read only one way has shown.
    order: Option<DateOrder>,
    previous: Option<jiff::Timestamp>,
}

impl TimeReader {
    pub fn new(zone: TimeZone, order: Option<DateOrder>) -> Self {
        Self { zone, order, previous: None }
    }

    /// Also takes a date alone, and seconds or milliseconds since 1970.
    pub fn read(&mut self, text: &str) -> Result<Timestamp, Problem> {
        let text = text.trim();
        let time = match text.parse().ok().or_else(|| since_1970(text)) {
            Some(time) => time,
            None => self.read_written(text)?,
        };
        self.previous = Some(time);
        Ok(time.into())
    }

    fn read_written(&mut self, text: &str) -> Result<jiff::Timestamp, Problem> {
        let unreadable = || {
            let remedy = "write it as 2027-01-02 06:00:00, or 2027-01-02T06:00:00+08:00";
            Problem::new(format!("`{text}` is not a date and time"), remedy)
        };
        let hour = text.find(':').map(|colon| text[..colon].trim_end_matches(char::is_numeric));
        let (date, rest) = text.split_at(hour.map_or(text.len(), str::len));
        let (time, offset) = time_of_day(rest).ok_or_else(unreadable)?;
        let date = date.trim_end_matches(['T', ',', ' ']).replace(',', "");
        let civil = self.date(&date)?.ok_or_else(unreadable)?.to_datetime(time);
        if let Some(offset) = offset {
            return offset.to_timestamp(civil).map_err(|_| unreadable());
        }
        // The hour that comes twice in autumn is the second one once the first has passed.
        let local = self.zone.to_ambiguous_timestamp(civil);
        let first = local.compatible().map_err(|_| unreadable())?;
        let has_passed = self.previous.is_some_and(|previous| first < previous);
        Ok(local.later().ok().filter(|_| has_passed).unwrap_or(first))
    }

    fn date(&mut self, text: &str) -> Result<Option<Date>, Problem> {
        let read = |text, format| Date::strptime(format, text).ok().filter(|it| it.year() >= 1000);
        if let Some(date) = YEAR_FIRST.iter().chain(&YEAR_LAST).find_map(|it| read(text, *it)) {
            return Ok(Some(date));
        }
        let slashed = &text.replace('-', "/");
        let read_any = |formats: [_; 2]| formats.into_iter().find_map(|it| read(slashed, it));
        let day_first = read_any(["%d/%m/%Y", "%d/%m/%y"]);
        let month_first = read_any(["%m/%d/%Y", "%m/%d/%y"]);
        let order = match (self.order, day_first, month_first) {
            (Some(order), ..) => order,
            _ if day_first == month_first => return Ok(day_first),
            (_, Some(_), None) => DateOrder::DayFirst,
            (_, None, Some(_)) => DateOrder::MonthFirst,
            _ => {
                return Err(Problem::new(
                    format!("`{text}` may have the day or the month first"),
                    "give the date order, dmy or mdy, or write the date as 2027-01-02",
                ));
            }
        };
        self.order = Some(order);
        Ok(if order == DateOrder::DayFirst { day_first } else { month_first })
    }
}

fn since_1970(text: &str) -> Option<jiff::Timestamp> {
    let number = text.parse::<f64>().ok()?;
    let millis = if number < 1e10 { number * 1e3 } else { number };
    jiff::Timestamp::from_millisecond(millis.round() as i64)
        .ok()
        .filter(|_| (1e12..1e13).contains(&millis))
}

fn time_of_day(text: &str) -> Option<(Time, Option<Offset>)> {
    if text.is_empty() {
        return Some((Time::midnight(), None));
    }
    let text = text.to_uppercase().replace(',', ".").replace("UTC", "Z").replace("GMT", "Z");
    let (time, offset) = text.split_at(text.find(['+', '-', 'Z']).unwrap_or(text.len()));
    let offset = match offset.trim_prefix('Z') {
        "" => (!offset.is_empty()).then_some(Offset::UTC),
        signed => ["%:::z", "%z"].iter().find_map(|it| strtime::parse(it, signed).ok())?.offset(),
    };
    let time = TIMES_OF_DAY.iter().find_map(|format| Time::strptime(format, time.trim()).ok())?;
    Some((time, offset))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(texts: &[&str]) -> Result<String, Problem> {
        let mut reader = TimeReader::new(TimeZone::get("Europe/Berlin").unwrap(), None);
        let times: Result<Vec<_>, _> = texts.iter().map(|text| reader.read(text)).collect();
        Ok(times?.last().unwrap().to_string())
    }

    #[test]
    fn the_usual_spellings_give_one_time() {
        for text in [
            "2027-01-22T13:05:00Z",
            "2027-01-22T14:05",
            "2027-01-22 21:05:00 +08:00",
            "2027-01-22 13:05:00 UTC",
            "2027/1/22 14:05",
            "2027年1月22日 14:05:00",
            "22.01.2027 14:05:00,000",
            "22/01/2027 14:05",
            "1/22/27 2:05 PM",
            "Jan 22, 2027, 2:05:00 pm",
            "22-Jan-27 14:05",
            "1800623100",
            "1800623100000",
        ] {
            assert_eq!(read(&[text]).as_deref(), Ok("2027-01-22T13:05:00.000Z"), "{text}");
        }
    }

    #[test]
    fn day_and_month_are_never_guessed() {
        assert!(read(&["01/02/2027 10:00"]).unwrap_err().cause.contains("day or the month"));
        assert_eq!(read(&["31/01/2027", "01/02/2027"]).unwrap(), "2027-01-31T23:00:00.000Z");
        for texts in [&["31/01/2027", "02/13/2027"][..], &["14:05"], &["245"], &["2027-02-30"]] {
            assert!(read(texts).is_err(), "{texts:?}");
        }
    }

    #[test]
    fn the_repeated_hour_of_autumn_is_read_in_order() {
        assert_eq!(read(&["2027-10-31 02:50"]).unwrap(), "2027-10-31T00:50:00.000Z");
        let both = ["2027-10-31 02:50", "2027-10-31 02:10"];
        assert_eq!(read(&both).unwrap(), "2027-10-31T01:10:00.000Z");
    }
}
