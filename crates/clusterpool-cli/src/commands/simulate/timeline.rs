//! The time after the warm-up, in equal columns for drawing.

use chrono::{DurationRound, TimeDelta};
use clusterpool::core::Time;

use super::{
    claims_file::Arrival,
    replay::{Outcome, Period},
};

/// In minutes.
const DAY: i64 = 24 * 60;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Column {
    /// The most claims in one build time.
    pub demand: usize,
    /// The largest target.
    pub size: usize,
    /// The claims that had to wait.
    pub misses: usize,
}

pub(super) struct Timeline {
    start: Time,
    /// The length of a column.
    pub step: TimeDelta,
    pub columns: Vec<Column>,
}

impl Timeline {
    pub fn new(arrivals: &[Arrival], depths: &[usize], outcome: &Outcome, period: Period, most_columns: u16) -> Self {
        let start = period.counted_from;
        let minutes = (period.end - start).num_minutes() / i64::from(most_columns) + 1;
        let place = |time: Time| usize::try_from((time.max(start) - start).num_minutes() / minutes).unwrap_or(0);
        let mut columns = vec![Column::default(); place(period.end) + 1];

        for ((claim, depth), served) in arrivals.iter().zip(depths).zip(&outcome.served_at_once) {
            if claim.at >= start {
                let column = &mut columns[place(claim.at)];
                column.demand = column.demand.max(*depth);
                column.misses += usize::from(!served);
            }
        }
        let last_seconds = outcome.sizes.iter().skip(1).map(|(next, _)| *next - TimeDelta::seconds(1));
        for ((from, size), to) in outcome.sizes.iter().zip(last_seconds.chain([period.end])) {
            if to >= start {
                for column in &mut columns[place(*from)..=place(to)] {
                    column.size = column.size.max(*size as usize);
                }
            }
        }
        Self { start, step: TimeDelta::minutes(minutes), columns }
    }

    /// The top of a scale that fits demand and size. It is never zero.
    pub fn highest(&self) -> usize {
        self.columns.iter().map(|column| column.demand.max(column.size)).max().unwrap_or(0).max(1)
    }

    pub fn most_misses(&self) -> usize {
        self.columns.iter().map(|column| column.misses).max().unwrap_or(0)
    }

    /// At most `most` round times in UTC, each with its distance from the start in columns.
    pub fn marks(&self, most: i64) -> Vec<(f64, String)> {
        const ROUND_MINUTES: [i64; 9] = [1, 5, 15, 30, 60, 180, 360, 720, DAY];
        let span = self.step.num_minutes() * i64::try_from(self.columns.len()).unwrap_or(0);
        let least = span / most + 1;
        let minutes = ROUND_MINUTES.into_iter().find(|round| *round >= least).unwrap_or((least / DAY + 1) * DAY);
        let format = match minutes / DAY {
            0 => "%a %H:%M",
            1..40 => "%a %-d %b",
            _ => "%Y-%m-%d",
        };
        let first = self.start.duration_round_up(TimeDelta::minutes(minutes.min(DAY))).unwrap_or(self.start);
        let times = (0..most).map(|mark| first + TimeDelta::minutes(mark * minutes));
        let mark = |time: Time| {
            ((time - self.start).as_seconds_f64() / self.step.as_seconds_f64(), time.format(format).to_string())
        };
        times.map(mark).filter(|(column, _)| *column < self.columns.len() as f64).collect()
    }
}
