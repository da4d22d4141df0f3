//! Reads the CSV file of claims.

use std::{fs::File, io::Read, path::Path, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use chrono::TimeDelta;
use clusterpool::core::Time;
use csv::{ReaderBuilder, StringRecord};

use super::{
    dates::{Dates, order_shown_by},
    numbers,
    pool_column::PoolColumn,
};
use crate::{
    manifest,
    terminal::{note, plain, time},
};

const MOST_BYTES: u64 = 128 << 20;
const MOST_CLAIMS: usize = 1_000_000;
const MOST_YEARS: i64 = 10;
/// Titles and notes may come before the header.
const LATEST_HEADER: usize = 50;
const SEPARATORS: [u8; 4] = *b",;\t|";
const ARRIVAL: &str = "arrival";
const HOLD: &str = "holdseconds";
const POOL: &str = "pool";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Arrival {
    pub at: Time,
    /// How long the claim keeps its member, if the file says.
    pub hold: Option<Duration>,
    /// The place of its pool among those that were given, if the file names it.
    pub pool: Option<usize>,
}

/// At least one claim, in order of arrival. Either all have a pool, or none has. `pools` are given as `NAMESPACE/NAME`.
pub(super) fn read(path: &Path, dates: Dates, pools: &[String]) -> anyhow::Result<Vec<Arrival>> {
    let read = |source: Box<dyn Read>| {
        let mut bytes = Vec::new();
        source.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MOST_BYTES, "it is larger than the limit of {} MiB", MOST_BYTES >> 20);
        parse(&manifest::text(&bytes)?, dates, pools, &mut |doubt| note(&format!("note: {doubt}")))
    };
    if path == Path::new("-") {
        return read(Box::new(std::io::stdin())).context("standard input");
    }
    File::open(path).map_err(Into::into).and_then(|file| read(Box::new(file))).context(path.display().to_string())
}

fn parse(text: &str, mut dates: Dates, pools: &[String], warn: &mut dyn FnMut(&str)) -> anyhow::Result<Vec<Arrival>> {
    // The reader counts only line feeds, and the rows in messages should match any editor's.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let table = Table::find(&text).context("no row near its top names the column arrival")?;
    table.check_header(warn)?;
    let (mut claims, mut pools) = (0, PoolColumn::new(pools));
    table.for_each_row(|row| {
        claims += 1;
        ensure!(claims <= MOST_CLAIMS, "the file has more than the limit of {MOST_CLAIMS} claims");
        dates.order = dates.order.or_else(|| order_shown_by(cell(row, table.arrival)));
        table.pool.iter().for_each(|column| pools.survey(cell(row, *column)));
        Ok(())
    })?;

    pools.check()?;

    let mut arrivals = Vec::with_capacity(claims);
    table.for_each_row(|row| {
        let claim = table.read_claim(row, &dates)?;
        match table.pool.filter(|_| pools.is_in_use()) {
            None => arrivals.push((claim, table.offset_of(row))),
            Some(column) => {
                let pool = pools.find(cell(row, column))?;
                arrivals.extend(pool.map(|_| (Arrival { pool, ..claim }, table.offset_of(row))));
            }
        }
        Ok(())
    })?;
    pools.doubt().iter().for_each(|doubt| warn(doubt));
    arrivals.sort_unstable();
    let (Some((first, first_row)), Some((last, last_row))) = (arrivals.first(), arrivals.last()) else {
        bail!("it has no claims below its header");
    };
    ensure!(
        last.at - first.at <= TimeDelta::days(366 * MOST_YEARS),
        "from {} in row {} to {} in row {} is more than the limit of {MOST_YEARS} years",
        time(first.at),
        table.row_at(*first_row),
        time(last.at),
        table.row_at(*last_row),
    );
    if arrivals.len() > 1 && arrivals.iter().all(|(claim, _)| claim.at.timestamp() % 86_400 == 0) {
        warn("every claim arrives at midnight; check that the column arrival has times as well as dates");
    }
    Ok(arrivals.into_iter().map(|(claim, _)| claim).collect())
}

struct Table<'a> {
    text: &'a str,
    separator: u8,
    header: StringRecord,
    arrival: usize,
    hold: Option<usize>,
    pool: Option<usize>,
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

/// Without spaces around it, or the quotes that the reader leaves after a space.
fn cell(row: &StringRecord, column: usize) -> &str {
    row.get(column).unwrap_or_default().trim_matches(|c: char| c.is_whitespace() || matches!(c, '"' | '\u{feff}'))
}

/// Whether the cell is that column's title, whatever its case and punctuation.
fn is_titled(cell: &str, title: &str) -> bool {
    cell.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase()).eq(title.chars())
}

impl<'a> Table<'a> {
    /// The separator is the one that parts the header into the most columns.
    fn find(text: &'a str) -> Option<Self> {
        let with_separator = |separator| {
            reader(text, separator).into_records().take(LATEST_HEADER).flatten().find_map(|header| {
                let column = |title| header.iter().position(|cell| is_titled(cell, title));
                let (arrival, hold, pool) =
                    (column(ARRIVAL)?, column(HOLD), column(POOL).or_else(|| column("poolname")));
                Some(Self { text, separator, header, arrival, hold, pool })
            })
        };
        SEPARATORS.into_iter().rev().filter_map(with_separator).max_by_key(|table| table.header.len())
    }

    fn check_header(&self, warn: &mut dyn FnMut(&str)) -> anyhow::Result<()> {
        for (title, name) in [(ARRIVAL, "arrival"), (HOLD, "hold_seconds"), (POOL, "pool")] {
            let columns = self.header.iter().filter(|cell| is_titled(cell, title)).count();
            ensure!(
                columns <= 1,
                "row {}: {columns} columns are named {name}",
                self.row_at(self.offset_of(&self.header))
            );
        }
        for (column, word, name) in [(self.hold, "hold", "hold_seconds"), (self.pool, POOL, POOL)] {
            let has_word = |cell: &&str| {
                cell.to_ascii_lowercase().split(|c: char| !c.is_alphabetic()).any(|part| part.starts_with(word))
            };
            if let Some(title) = self.header.iter().find(has_word).filter(|_| column.is_none()) {
                warn(&format!("the column {} is not read; name it {name} if it is that", plain(title)));
            }
        }
        Ok(())
    }

    /// Passes over empty rows, comments, and the repeated headers of files that were joined.
    fn for_each_row(&self, mut visit: impl FnMut(&StringRecord) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let (mut reader, mut row) = (reader(self.text, self.separator), StringRecord::new());
        while reader.read_record(&mut row)? {
            let is_empty = row.iter().all(|cell| cell.trim().is_empty());
            let is_comment = cell(&row, 0).starts_with("# ");
            let is_header = self.offset_of(&row) <= self.offset_of(&self.header) || row == self.header;
            if !is_empty && !is_comment && !is_header {
                visit(&row).with_context(|| format!("row {}", self.row_at(self.offset_of(&row))))?;
            }
        }
        Ok(())
    }

    fn offset_of(&self, row: &StringRecord) -> usize {
        let after_last = row.position().and_then(|position| usize::try_from(position.byte()).ok()).unwrap_or(0);
        after_last + self.text.bytes().skip(after_last).take_while(|byte| *byte == b'\n').count()
    }

    fn row_at(&self, offset: usize) -> usize {
        1 + self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
    }

    fn read_claim(&self, row: &StringRecord, dates: &Dates) -> anyhow::Result<Arrival> {
        ensure!(
            row.iter().skip(self.header.len()).all(|cell| cell.trim().is_empty()),
            "it has more cells than the header; put quotes around a value that holds the separator"
        );
        let refuse =
            |name: &str, cell: &str, why: &str| anyhow!("{name} {:?} {why}", cell.chars().take(60).collect::<String>());
        let (arrival, hold) = (cell(row, self.arrival), self.hold.map_or("", |column| cell(row, column)));
        Ok(Arrival {
            at: dates.read(arrival).map_err(|why| refuse("arrival", arrival, why))?,
            hold: numbers::seconds(hold, self.separator).map_err(|why| refuse("hold_seconds", hold, why))?,
            pool: None,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const CLEAN: &str = "arrival,hold_seconds\n2026-03-04T09:30:00Z,90.5\n2026-03-14T15:09:00Z,\n";

    fn read(text: &str) -> Result<Vec<Arrival>, String> {
        parse(
            text,
            Dates { order: None, zone: jiff::tz::TimeZone::UTC },
            &["ci/old".into(), "ci/new".into()],
            &mut |_| {},
        )
        .map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let clean = read(CLEAN).unwrap();
        assert_eq!(
            clean[0],
            Arrival {
                at: "2026-03-04T09:30:00Z".parse().unwrap(),
                hold: Some(Duration::from_millis(90_500)),
                pool: None
            }
        );
        for text in [
            "sep=;\r\nArrival;Hold Seconds\r\n04.03.2026 09:30;90,5\r\n14.03.2026 15:09;\r\n;\r\n",
            "CI jobs, March\n\njob\tHOLD_SECONDS\t arrival \nb\t\t3/14/2026 3:09 PM\n\n\na\t90.5\t3/4/2026 9:30 AM",
            "\"arrival\", \"hold_seconds\",\r2026-03-04 09:30, \"90.5\",\r# checked\r2026-03-14 15:09\r",
            "arrival|hold_seconds\n2026-03-04T10:30:00+01:00|90.5\narrival|hold_seconds\n1773500940|NULL\n",
        ] {
            assert_eq!(read(text).as_ref(), Ok(&clean), "{text}");
        }
    }

    #[test]
    fn the_column_pool_is_read_as_people_write_it_unless_it_is_about_something_else() {
        let pools = |rows: &[&str]| {
            let rows: Vec<_> =
                rows.iter().zip(1..).map(|(pool, day)| format!("2026-03-0{day}T09:30:00Z;{pool}\n")).collect();
            read(&format!("Arrival; Pool\n{}", rows.concat()))
                .map(|claims| claims.iter().map(|it| it.pool).collect::<Vec<_>>())
        };
        assert_eq!(pools(&["old", " NEW ", "ci/new", "other"]), Ok(vec![Some(0), Some(1), Some(1)]));
        assert_eq!(pools(&["linux", ""]), Ok(vec![None, None]));
        assert!(pools(&["old", ""]).unwrap_err().contains("row 3: it names no pool"));
    }

    #[test]
    fn what_cannot_be_read_is_named_with_its_row() {
        for (text, words) in [
            ("when\n2026-03-04T09:30:00Z", "names the column arrival"),
            ("arrival\n\n", "no claims"),
            ("arrival,Arrival\n", "row 1: 2 columns"),
            ("Title\r\n\r\narrival\r\n\r\n03/04/2026 09:30", "row 5: arrival \"03/04/2026 09:30\" is ambiguous"),
            ("arrival\n14/03/2026 09:30\n03/14/2026 09:30", "row 3: arrival \"03/14/2026 09:30\" has the month first"),
            ("arrival,hold_seconds\n2026-03-04T09:30:00Z,90,5", "row 2: it has more cells"),
            ("arrival,hold_seconds\n,90", "row 2: arrival \"\" is not a date"),
            ("arrival,hold_seconds\n2026-03-04T09:30:00Z,-1", "row 2: hold_seconds \"-1\""),
            ("arrival\n2206-03-04T09:30:00Z\n2026-03-04T09:30:00Z", "in row 2 is more than the limit of 10 years"),
        ] {
            let error = read(text).unwrap_err();
            assert!(error.contains(words), "{text}: {error}");
        }
    }

    #[test]
    fn what_may_be_a_slip_gets_a_warning() {
        let mut warnings = Vec::new();
        let dates = Dates { order: None, zone: jiff::tz::TimeZone::UTC };
        parse("arrival,hold\n2026-03-04,1\n2026-03-05,1", dates, &[], &mut |doubt| warnings.push(doubt.to_owned()))
            .unwrap();
        assert!(
            matches!(&warnings[..], [first, second] if first.contains("hold_seconds") && second.contains("midnight"))
        );
    }

    #[test]
    fn too_many_claims_are_refused_before_any_is_read() {
        let error = read(&format!("arrival\n{}", "x\n".repeat(MOST_CLAIMS + 1))).unwrap_err();
        assert!(error.contains("limit of 1000000 claims"), "{error}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1024, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn fuzz_a_damaged_file_is_refused_or_read_in_order(
            edits in proptest::collection::vec((0..CLEAN.len(), 0..8_usize, "([-+:,;./\"\n\r\t TZe]|9{1,20}|PM|Mar|\\PC){0,3}"), 1..4),
        ) {
            let mut text: Vec<char> = CLEAN.chars().collect();
            for (at, cut, piece) in edits {
                let at = at.min(text.len());
                text.splice(at..(at + cut).min(text.len()), piece.chars());
            }
            if let Ok(claims) = read(&text.into_iter().collect::<String>()) {
                prop_assert!(!claims.is_empty() && claims.is_sorted());
            }
        }
    }
}
