//! Times of arrival, as programs and spreadsheets write them.

use chrono::{
    DateTime, Datelike, FixedOffset, MappedLocalTime, NaiveDate, NaiveDateTime, NaiveTime, SubsecRound, TimeZone,
};
use chrono_tz::Tz;
use clusterpool::core::Time;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum DateOrder {
    /// Day, month, year
    Dmy,
    /// Month, day, year
    Mdy,
}

/// A `%Y` also takes two digits, so a year before 1970 means that the format does not fit.
const PLAIN_DATES: [&str; 14] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y%m%d",
    "%d.%m.%Y",
    "%d.%m.%y",
    "%d %B %Y",
    "%d-%B-%Y",
    "%d-%B-%y",
    "%d/%B/%Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%A, %d %B %Y",
    "%A, %B %d, %Y",
];
const DAY_FIRST: [&str; 3] = ["%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y"];
const MONTH_FIRST: [&str; 3] = ["%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y"];
const CLOCKS: [&str; 5] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M", "%H%M%S"];

const NOT_A_TIME: &str = "is not a date and time; write it as 2026-03-04T09:30:00Z";

type Reading<T> = Result<T, &'static str>;

/// What a cell leaves unsaid.
#[derive(Debug, Clone, Copy)]
pub(super) struct Dates {
    pub order: Option<DateOrder>,
    pub zone: Tz,
}

impl Dates {
    /// In whole seconds, as Kubernetes dates claims.
    pub fn read(self, cell: &str) -> Reading<Time> {
        if let Ok(time) = DateTime::parse_from_rfc3339(cell) {
            return Time::from_timestamp(time.timestamp(), 0).ok_or(NOT_A_TIME);
        }
        if let Ok(number) = cell.parse::<f64>() {
            return unix_time(cell).ok_or(if number < 1e6 {
                "looks like a spreadsheet's count of days; format the column as a date and time"
            } else {
                NOT_A_TIME
            });
        }
        let (date, rest) = self.date(cell)?;
        let rest = rest.trim_start_matches([' ', ',', 'T', 't', '_', ':']).trim_start_matches("at ");
        // Spreadsheets leave out a time of midnight.
        let midnight = rest.is_empty().then_some((NaiveTime::MIN, ""));
        let clock = CLOCKS.iter().find_map(|format| NaiveTime::parse_and_remainder(rest, format).ok());
        let (clock, zone) = clock.or(midnight).ok_or(NOT_A_TIME)?;
        self.in_zone(date.and_time(clock.trunc_subsecs(0)), zone.trim())
    }

    fn date(self, cell: &str) -> Reading<(NaiveDate, &str)> {
        if let Some(plain) = date_by(&PLAIN_DATES, cell) {
            return Ok(plain);
        }
        match (date_by(&DAY_FIRST, cell), date_by(&MONTH_FIRST, cell), self.order) {
            (None, None, _) => Err(NOT_A_TIME),
            (day_first, _, Some(DateOrder::Dmy)) => day_first.ok_or("has the month first, where the day should be"),
            (_, month_first, Some(DateOrder::Mdy)) => month_first.ok_or("has the day first, where the month should be"),
            (Some(one), Some(other), None) if one != other => {
                Err("is ambiguous: the day or the month could be first; say which with --date-order dmy or mdy")
            }
            (Some(only), _, None) | (None, Some(only), None) => Ok(only),
        }
    }

    fn in_zone(self, local: NaiveDateTime, zone: &str) -> Reading<Time> {
        let time = if zone.is_empty() {
            self.zone.from_local_datetime(&local).map(|time| time.to_utc())
        } else {
            let offset = offset(zone).ok_or("does not end in a known zone; use Z, or an offset such as +02:00")?;
            offset.from_local_datetime(&local).map(|time| time.to_utc())
        };
        match time {
            MappedLocalTime::Single(time) => Time::from_timestamp(time.timestamp(), 0).ok_or(NOT_A_TIME),
            MappedLocalTime::Ambiguous(..) => Err("is ambiguous: the clocks went back then; add its offset"),
            MappedLocalTime::None => Err("never happened in that zone: the clocks went forward then"),
        }
    }
}

/// The order of a date that can be read only one way, such as 31/01/2026. It holds for the rest of its file.
pub(super) fn order_shown_by(cell: &str) -> Option<DateOrder> {
    // Both orders start with one or two digits, which spares most files the parsing.
    cell.bytes().take(3).find(|byte| matches!(byte, b'/' | b'-'))?;
    match (date_by(&DAY_FIRST, cell), date_by(&MONTH_FIRST, cell)) {
        (Some(_), None) => Some(DateOrder::Dmy),
        (None, Some(_)) => Some(DateOrder::Mdy),
        _ => None,
    }
}

/// The date at the start of the cell, and the rest of it.
fn date_by<'a>(formats: &[&str], cell: &'a str) -> Option<(NaiveDate, &'a str)> {
    let mut readings = formats.iter().filter_map(|format| NaiveDate::parse_and_remainder(cell, format).ok());
    readings
        .find(|(date, rest)| (1970..=9999).contains(&date.year()) && !rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// Seconds or milliseconds since 1970, told apart by their digits.
fn unix_time(cell: &str) -> Option<Time> {
    let digits = cell.split('.').next().filter(|_| !cell.contains(['e', 'E', '-']))?;
    let number: i64 = digits.parse().ok()?;
    match digits.len() {
        9 | 10 => Time::from_timestamp(number, 0),
        12 | 13 => Time::from_timestamp(number / 1000, 0),
        _ => None,
    }
}

/// Names such as CST mean different things in different places, so they count only after an offset, as Go writes them.
fn offset(zone: &str) -> Option<FixedOffset> {
    let zone = zone.split_whitespace().next()?.to_ascii_uppercase();
    let offset = ["Z", "UTC", "GMT"].iter().find_map(|name| zone.strip_prefix(name)).unwrap_or(&zone);
    match offset.len() {
        0 => FixedOffset::east_opt(0),
        3 => format!("{offset}:00").parse().ok(),
        5 | 6 => offset.parse().ok(),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UTC: Dates = Dates { order: None, zone: Tz::UTC };

    #[test]
    fn one_moment_is_read_in_many_spellings() {
        for cell in [
            "2026-03-14T15:09:00Z",
            "2026-03-14t15:09:00.999z",
            "2026-03-14 16:09:00+01:00",
            "2026-03-14 16:09:00 +0100 CET",
            "2026-03-14 10:09:00-05",
            "2026-03-14 15:09:00 UTC",
            "2026-03-14 15:09",
            "2026/3/14 15:09:00",
            "20260314T150900Z",
            "14.03.2026 15:09",
            "14.03.26 15:09",
            "14/03/2026 15:09:00",
            "3/14/26 3:09 PM",
            "3/14/2026, 3:09:00 pm",
            "14-Mar-26 15:09",
            "March 14, 2026 at 3:09 PM",
            "Sat, 14 Mar 2026 15:09:00 GMT",
            "1773500940",
            "1773500940123",
        ] {
            assert_eq!(UTC.read(cell).map(crate::terminal::time).as_deref(), Ok("2026-03-14T15:09:00Z"), "{cell}");
        }
    }

    #[test]
    fn what_could_mean_two_things_is_refused_until_an_option_says_which() {
        let berlin = Dates { order: Some(DateOrder::Dmy), zone: Tz::Europe__Berlin };
        assert_eq!(berlin.read("03/04/2026 12:00"), UTC.read("2026-04-03T10:00:00Z"));
        for (dates, cell, words) in [
            (UTC, "03/04/2026 12:00", "--date-order"),
            (UTC, "2026-03-14 15:09 CST", "known zone"),
            (UTC, "46095.63", "count of days"),
            (UTC, "1.7735E+09", "not a date"),
            (UTC, "2026-02-30 10:00", "not a date"),
            (berlin, "03/14/2026 12:00", "month first"),
            (berlin, "2026-10-25 02:30", "went back"),
            (berlin, "2026-03-29 02:30", "went forward"),
        ] {
            assert!(dates.read(cell).unwrap_err().contains(words), "{cell}");
        }
    }
}
