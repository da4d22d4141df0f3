//! Numbers of seconds, as spreadsheets write them in different countries.

use std::time::Duration;

const NOTHING: [&str; 8] = ["", "-", "na", "n/a", "#n/a", "nan", "null", "none"];
const NOT_SECONDS: &str = "is not a number of seconds";

/// `None` for a cell that holds no value. Where commas part the columns, a lone point is a decimal point.
pub(super) fn seconds(cell: &str, separator: u8) -> Result<Option<Duration>, &'static str> {
    if NOTHING.iter().any(|word| cell.eq_ignore_ascii_case(word)) {
        return Ok(None);
    }
    let number: String = cell.chars().filter(|c| !c.is_whitespace() && !matches!(c, '\'' | '’')).collect();
    let marks: Vec<_> = number.matches(['.', ',']).collect();
    let plain = match marks[..] {
        [] => number.clone(),
        ["."] if separator == b',' => number.clone(),
        [mark] if is_grouped(&number, mark) => {
            return Err("could have a decimal mark or a thousands separator; write it without the separator");
        }
        [mark] => number.replace(mark, "."),
        [group, .., last] => {
            let (whole, fraction) = number.rsplit_once(last).filter(|_| last != group).unwrap_or((&number, "0"));
            if !is_grouped(whole, group) {
                return Err(NOT_SECONDS);
            }
            format!("{}.{fraction}", whole.replace(group, ""))
        }
    };
    plain.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).map(Some).ok_or(NOT_SECONDS)
}

/// Whether the mark could be parting thousands.
fn is_grouped(number: &str, mark: &str) -> bool {
    let mut groups = number.split(mark);
    groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'))
        && groups.all(|group| group.len() == 3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_read_if_it_has_one_meaning() {
        for cell in ["1234.5", "1234,5", "1,234.5", "1.234,50", "1 234,5", "1'234.5", "1.2345E+3"] {
            assert_eq!(seconds(cell, b';'), Ok(Some(Duration::from_millis(1_234_500))), "{cell}");
        }
        assert_eq!(seconds("1,234,567", b','), Ok(Some(Duration::from_secs(1_234_567))));
        assert_eq!(seconds("1.500", b','), Ok(Some(Duration::from_millis(1500))));
        assert_eq!(seconds("N/A", b','), Ok(None));
    }

    #[test]
    fn any_other_is_refused() {
        for (cell, separator) in [("1,234", b','), ("1.234", b';')] {
            assert!(seconds(cell, separator).unwrap_err().contains("thousands"), "{cell}");
        }
        for cell in ["-5", "inf", "1e99", "5m", "1.2.3", "12:30"] {
            assert_eq!(seconds(cell, b','), Err(NOT_SECONDS), "{cell}");
        }
    }
}
