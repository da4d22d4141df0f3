//! How many claims to expect in one build time.
//!
//! Several simple guesses are blended. Their weights follow how well each has foretold this pool's claims, so a nightly
//! job, office hours and steady load each find the guess that suits them.

use std::f64::consts::LN_2;

use super::{
    DAY, HOUR, MINUTE, fade,
    fields::{Reader, Writer},
    stored::Stored,
    week::{Usual, Week, slot_of},
};

const GUESSES: usize = 8;
const MEAN_HALF_LIFE: i64 = 28 * DAY;
const RATE_HALF_LIVES: [i64; 2] = [30 * MINUTE, 2 * HOUR];
const LEVEL_HALF_LIVES: [i64; 2] = [6 * HOUR, DAY];
const TRUST_HALF_LIFE: i64 = 21 * DAY;
/// How far one day's claims can move the logarithm of a weight.
const TRUST_STEP: f64 = 0.5;
/// No guess loses so much weight that it can't come back.
const MOST_TRUST: f64 = 3.0;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Prediction {
    /// The claims expected in one build time.
    pub claims: f64,
    /// The blend, in claims a second.
    rate: f64,
    guesses: [f64; GUESSES],
}

/// How busy the pool has lately been, against what is usual at those hours.
#[derive(Debug, Clone, Copy, Default)]
struct Level {
    claims: f64,
    usual_claims: f64,
}

impl Level {
    fn ratio(self) -> f64 {
        // One claim on each side, so that a quiet hour says little.
        (self.claims + 1.0) / (self.usual_claims + 1.0)
    }
}

/// The usual rates now and one build time ahead. They are costly, and change only with the slots.
#[derive(Debug, Clone, Copy)]
struct Shape {
    slots: [i64; 2],
    now: Usual,
    ahead: Usual,
}

#[derive(Debug, Clone)]
pub(super) struct Forecast {
    week: Week,
    /// All the claims and all the seconds so far, faded alike.
    claims: f64,
    seconds: f64,
    recent_claims: [f64; 2],
    levels: [Level; 2],
    /// The logarithm of each guess's weight.
    trust: [f64; GUESSES],
    shape: Option<Shape>,
}

impl Forecast {
    pub fn new(now: i64) -> Self {
        Self {
            week: Week::new(now),
            claims: 0.0,
            seconds: 0.0,
            recent_claims: [0.0; 2],
            levels: [Level::default(); 2],
            trust: [0.0; GUESSES],
            shape: None,
        }
    }

    /// `foretold` is what was predicted for this time. Each guess loses trust by the claims that it expected.
    pub fn pass_time(&mut self, from: i64, now: i64, foretold: Option<&Prediction>) {
        let elapsed = now - from;
        self.week.pass_time(now);
        self.claims *= fade(elapsed, MEAN_HALF_LIFE);
        self.seconds = self.seconds * fade(elapsed, MEAN_HALF_LIFE) + elapsed as f64;
        for (claims, half_life) in self.recent_claims.iter_mut().zip(RATE_HALF_LIVES) {
            *claims *= fade(elapsed, half_life);
        }
        let usual_claims = self.shape.map_or(0.0, |shape| shape.now.daily) * elapsed as f64;
        for (level, half_life) in self.levels.iter_mut().zip(LEVEL_HALF_LIVES) {
            level.claims *= fade(elapsed, half_life);
            level.usual_claims = level.usual_claims * fade(elapsed, half_life) + usual_claims;
        }
        let kept = fade(elapsed, TRUST_HALF_LIFE);
        self.trust = self.trust.map(|trust| trust * kept);
        if let Some(foretold) = foretold {
            self.shift_trust(foretold, -(elapsed as f64));
        }
    }

    /// Each guess gains trust by how much likelier it made the claim than the blend did.
    pub fn add_claim(&mut self, foretold: Option<&Prediction>) {
        self.week.add_claim();
        self.claims += 1.0;
        self.recent_claims = self.recent_claims.map(|claims| claims + 1.0);
        for level in &mut self.levels {
            level.claims += 1.0;
        }
        if let Some(foretold) = foretold.filter(|foretold| foretold.rate > f64::EPSILON) {
            self.shift_trust(foretold, foretold.rate.recip());
        }
    }

    /// One step up the gradient of the Poisson likelihood.
    fn shift_trust(&mut self, foretold: &Prediction, seconds: f64) {
        // The ten keep the steps small in a pool that has few claims.
        let step = TRUST_STEP / (self.mean_rate() * DAY as f64 + 10.0);
        for (trust, guess) in self.trust.iter_mut().zip(foretold.guesses) {
            *trust = (*trust + step * seconds * (guess - foretold.rate)).clamp(-MOST_TRUST, MOST_TRUST);
        }
    }

    fn mean_rate(&self) -> f64 {
        self.claims / (self.seconds + HOUR as f64)
    }

    pub fn predict(&mut self, now: i64, build_time: i64) -> Prediction {
        let usual = self.shape_at([slot_of(now), slot_of(now + build_time)]).ahead;
        let recent_rate = |index: usize| self.recent_claims[index] * LN_2 / RATE_HALF_LIVES[index] as f64;
        let [lately, today] = self.levels.map(Level::ratio);
        // Past weeks count for less while demand stays under half of theirs, as over a holiday.
        let relevance = (2.0 * today).min(1.0);
        let guesses = [
            self.mean_rate() * relevance,
            usual.daily * relevance,
            usual.sharp * relevance,
            usual.weekly * relevance,
            usual.daily * lately,
            usual.daily * today,
            recent_rate(0),
            recent_rate(1),
        ];
        let weights = self.trust.map(f64::exp);
        let weighted: f64 = weights.iter().zip(guesses).map(|(weight, guess)| weight * guess).sum();
        let rate = weighted / weights.iter().sum::<f64>();
        Prediction { claims: rate * build_time as f64, rate, guesses }
    }

    fn shape_at(&mut self, slots: [i64; 2]) -> Shape {
        let shape = self.shape.filter(|shape| shape.slots == slots).unwrap_or_else(|| {
            let [now, ahead] = slots.map(|slot| self.week.usual(slot, self.mean_rate()));
            Shape { slots, now, ahead }
        });
        *self.shape.insert(shape)
    }

    pub fn write(&self, out: &mut Writer) {
        self.week.write(out);
        out.amounts([&self.claims, &self.seconds].into_iter().chain(&self.recent_claims));
        out.amounts(self.levels.iter().flat_map(|level| [&level.claims, &level.usual_claims]));
        out.amounts(&self.trust);
    }

    pub fn read(input: &mut Reader<'_>, began: i64, decided: i64) -> Stored<Self> {
        let mut read = Self { week: Week::read(input, began, decided)?, ..Self::new(began) };
        input.amounts([&mut read.claims, &mut read.seconds].into_iter().chain(&mut read.recent_claims))?;
        input.amounts(read.levels.iter_mut().flat_map(|level| [&mut level.claims, &mut level.usual_claims]))?;
        for trust in &mut read.trust {
            *trust = input.number()?.clamp(-MOST_TRUST, MOST_TRUST);
        }
        Ok(read)
    }
}
