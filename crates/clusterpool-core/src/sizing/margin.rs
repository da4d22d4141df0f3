//! How far above the forecast the size must be.
//!
//! If `m` claims are expected, in bursts of about `b`, claims of depth `d` come at a rate near
//! `m · exp(−(√d − √m)² / b)`. A member idles least for each claim that it saves where that rate is highest, so the
//! cheapest way to reach a share is to cover every depth down to one rate, at all hours alike. A claim's *rarity* is
//! minus the logarithm of its rate. The rarity to cover is read from past claims, so the formula need only be roughly
//! right, and is then corrected by the misses that really happen.

use super::{
    DAY, HOUR, fade,
    fields::{Precision, Reader, Writer},
    stored::Stored,
    whole,
};
use crate::Autoscale;

const HALF_LIFE: i64 = 21 * DAY;
const LEAST_RARITY: f64 = -12.0;
const RARITY_STEP: f64 = 0.125;
const RARITIES: usize = 256;
/// Keeps the logarithm of a forecast finite.
const FEWEST_EXPECTED: f64 = 1e-4;
/// Real bursts have a longer tail than the formula's.
const TAIL: f64 = 1.3;
/// The rarity that is added by a debt as large as all the misses allowed in the remembered time.
const CORRECTION: f64 = 3.0;
/// Shares of those allowed misses: what is kept in hand for a bad day, and the most that good weeks can save up.
const RESERVE: f64 = 0.12;
const MOST_CREDIT: f64 = 0.25;

#[derive(Debug, Clone)]
pub(super) struct Margin {
    /// Past claims by rarity. These and the next two fade alike.
    by_rarity: Vec<f64>,
    claims: f64,
    /// The sum of `(√d − √m)²` over the claims that were deeper than expected.
    excess: f64,
    /// The misses that the goal has allowed, less those that happened.
    credit: f64,
}

impl Default for Margin {
    fn default() -> Self {
        Self { by_rarity: vec![0.0; RARITIES], claims: 0.0, excess: 0.0, credit: 0.0 }
    }
}

impl Margin {
    pub fn age_one_hour(&mut self) {
        let kept = fade(HOUR, HALF_LIFE);
        for amount in self.by_rarity.iter_mut().chain([&mut self.claims, &mut self.excess]) {
            *amount *= kept;
        }
    }

    pub fn add_depth(&mut self, depth: u32, expected: f64) {
        let expected = expected.max(FEWEST_EXPECTED);
        let gap = f64::from(depth).sqrt() - expected.sqrt();
        self.claims += 1.0;
        self.excess += gap.max(0.0).powi(2);
        let rarity = gap * gap.abs() / self.burst() - expected.ln();
        let step = whole((rarity - LEAST_RARITY) / RARITY_STEP) as usize;
        self.by_rarity[step.min(RARITIES - 1)] += 1.0;
    }

    pub fn add_outcome(&mut self, goal: Autoscale, served_at_once: bool) {
        let allowed = self.allowed_misses(goal);
        let change = goal.share_missed() - if served_at_once { 0.0 } else { 1.0 };
        self.credit = (self.credit + change).max(-allowed).min(MOST_CREDIT * allowed);
    }

    /// A share can't be told from claims among which it allows hardly a miss.
    pub fn has_enough_claims(&self, goal: Autoscale) -> bool {
        self.allowed_misses(goal) >= 2.0
    }

    /// The greatest depth worth covering, while `expected` claims are due in one build time.
    pub fn size_for(&self, goal: Autoscale, expected: f64) -> f64 {
        // With few claims, the rarest one says nothing of the next.
        if !self.has_enough_claims(goal) {
            return 0.0;
        }
        let allowed = self.allowed_misses(goal);
        let credit = (self.credit / allowed).clamp(-1.0, MOST_CREDIT);
        let rarity = self.rarity_exceeded_by(allowed) + CORRECTION * (RESERVE - credit);
        let expected = expected.max(FEWEST_EXPECTED);
        let squared_gap = self.burst() * (rarity + expected.ln());
        (expected.sqrt() + squared_gap.abs().sqrt().copysign(squared_gap)).max(0.0).powi(2)
    }

    fn allowed_misses(&self, goal: Autoscale) -> f64 {
        goal.share_missed() * self.claims
    }

    fn burst(&self) -> f64 {
        // Claims that come like clockwork would make it zero.
        (TAIL * self.excess / self.claims.max(1.0)).max(0.05)
    }

    fn rarity_exceeded_by(&self, mut claims: f64) -> f64 {
        for (step, &here) in self.by_rarity.iter().enumerate().rev() {
            if here > claims {
                return LEAST_RARITY + RARITY_STEP * (step as f64 + 1.0 - claims / here);
            }
            claims -= here;
        }
        LEAST_RARITY
    }

    pub fn write(&self, out: &mut Writer) {
        out.table(&self.by_rarity, Precision::Fine);
        out.amounts([&self.claims, &self.excess, &self.credit]);
    }

    pub fn read(input: &mut Reader<'_>) -> Stored<Self> {
        let mut read = Self::default();
        input.table(&mut read.by_rarity, Precision::Fine)?;
        input.amounts([&mut read.claims, &mut read.excess])?;
        read.credit = input.number()?;
        Ok(read)
    }
}
