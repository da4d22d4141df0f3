//! The shape of the day and of the week, in quarters of an hour, in UTC.

use super::{
    DAY, MINUTE,
    fields::{Precision, Reader, Writer},
    stored::Stored,
};

const SLOT: i64 = 15 * MINUTE;
const SLOTS_A_DAY: i64 = DAY / SLOT;
const SLOTS: i64 = 7 * SLOTS_A_DAY;
/// A week counts for half after four more.
const WEEKLY_FADE: f64 = 0.84;

/// How many slots to each side are taken into an estimate.
const SHARP: i64 = 1;
const BROAD: i64 = 6;
const BROADEST: i64 = 12;

/// Claims a second at one time of the week, by three readings of the past.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Usual {
    /// About that time, on weekdays or at weekends.
    pub daily: f64,
    /// At just that time on such days, which finds a job that runs by the clock.
    pub sharp: f64,
    /// About that time, on that day of the week.
    pub weekly: f64,
}

/// Slots are numbered from 1970.
#[derive(Debug, Clone)]
pub(super) struct Week {
    first_slot: i64,
    open_slot: i64,
    open_claims: f64,
    /// For each slot of the week, its claims in all the weeks so far, faded.
    claims: Vec<f64>,
}

pub(super) fn slot_of(time: i64) -> i64 {
    time.div_euclid(SLOT)
}

fn place_in_week(slot: i64) -> usize {
    usize::try_from(slot.rem_euclid(SLOTS)).unwrap_or_default()
}

fn is_weekend(slot: i64) -> bool {
    // 1970 began on a Thursday.
    matches!(slot.div_euclid(SLOTS_A_DAY).rem_euclid(7), 2 | 3)
}

impl Week {
    pub fn new(now: i64) -> Self {
        let claims = (0..SLOTS).map(|_| 0.0).collect();
        Self { first_slot: slot_of(now), open_slot: slot_of(now), open_claims: 0.0, claims }
    }

    pub fn add_claim(&mut self) {
        self.open_claims += 1.0;
    }

    pub fn pass_time(&mut self, now: i64) {
        while self.open_slot < slot_of(now) {
            let claims = &mut self.claims[place_in_week(self.open_slot)];
            *claims = *claims * WEEKLY_FADE + std::mem::take(&mut self.open_claims);
            self.open_slot += 1;
        }
    }

    /// Each estimate leans on a coarser one while it has little to go by, and the coarsest on `mean_rate`.
    pub fn usual(&self, slot: i64, mean_rate: f64) -> Usual {
        let every_day = (0..7).map(|day| slot + day * SLOTS_A_DAY);
        let like_days = every_day.clone().filter(|other| is_weekend(*other) == is_weekend(slot));
        let on_any_day = self.rate_around(every_day, BROAD, mean_rate);
        let daily = self.rate_around(like_days.clone(), BROAD, on_any_day);
        Usual {
            daily,
            sharp: self.rate_around(like_days, SHARP, daily),
            weekly: self.rate_around([slot].into_iter(), BROADEST, daily),
        }
    }

    /// Nearer slots count for more, and `prior` for as much as one day.
    fn rate_around(&self, centres: impl Iterator<Item = i64>, reach: i64, prior: f64) -> f64 {
        // Every slot has been seen for this many whole weeks, and the first few for one more.
        let age = self.open_slot - self.first_slot;
        let whole_weeks = (1.0 - WEEKLY_FADE.powf((age / SLOTS) as f64)) / (1.0 - WEEKLY_FADE);
        let times_seen = |slot: i64| {
            let has_one_more = (slot - self.first_slot).rem_euclid(SLOTS) < age % SLOTS;
            if has_one_more { whole_weeks * WEEKLY_FADE + 1.0 } else { whole_weeks }
        };
        let mut slots = (reach + 1) as f64;
        let mut claims = prior * slots * SLOT as f64;
        for centre in centres {
            for offset in -reach..=reach {
                let weight = 1.0 - offset.abs() as f64 / (reach + 1) as f64;
                claims += weight * self.claims[place_in_week(centre + offset)];
                slots += weight * times_seen(centre + offset);
            }
        }
        claims / (slots * SLOT as f64)
    }

    pub fn write(&self, out: &mut Writer) {
        out.amounts([&self.open_claims]);
        out.table(&self.claims, Precision::Rough);
    }

    pub fn read(input: &mut Reader<'_>, began: i64, decided: i64) -> Stored<Self> {
        let mut week = Self { open_slot: slot_of(decided), ..Self::new(began) };
        input.amounts([&mut week.open_claims])?;
        input.table(&mut week.claims, Precision::Rough)?;
        Ok(week)
    }
}
