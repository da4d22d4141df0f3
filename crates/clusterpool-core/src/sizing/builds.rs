//! How long a member takes to build, from timing a few at a time.

use std::collections::VecDeque;

use super::{
    DAY, MINUTE,
    fields::{Reader, Writer},
    stored::Stored,
};
use crate::{Member, State, Time};

const MOST_TIMED: usize = 4;
const MOST_SAMPLES: usize = 9;
/// Taken until a build has been timed.
const ASSUMED: i64 = 10 * MINUTE;
/// Claims are dated in whole seconds, so a burst can't be told apart in much less.
const SHORTEST: i64 = 10;
/// An older member may have been held up before it was first seen.
const YOUNG: i64 = MINUTE;

#[derive(Debug, Clone, Default)]
pub(super) struct Builds {
    /// The latest build times in seconds, oldest first.
    samples: VecDeque<u32>,
    /// The members being timed.
    timed: Vec<String>,
}

impl Builds {
    /// The median, so that one slow build changes nothing.
    pub fn measured(&self) -> Option<i64> {
        let mut samples: Vec<_> = self.samples.iter().copied().collect();
        samples.sort_unstable();
        samples.get(samples.len() / 2).map(|seconds| i64::from(*seconds))
    }

    pub fn time(&self) -> i64 {
        self.measured().map_or(ASSUMED, |measured| measured.clamp(SHORTEST, DAY))
    }

    /// A member counts only if it was watched from its start, and nothing held it up: more members would not fix that.
    pub fn watch(&mut self, members: &[&Member], watching_since: Option<Time>, now: Time) {
        let earliest = watching_since.map_or(i64::MIN, |since| since.timestamp());
        let is_fair = |member: &Member| {
            let is_held_up = member.throttle.is_some() || member.paused || member.is_unreadable();
            !is_held_up && member.age_counts_from().timestamp() >= earliest
        };
        let age = |member: &Member| now.timestamp() - member.age_counts_from().timestamp();
        let is_building = |member: &Member| member.state == State::Provisioning && !member.is_proven();

        for name in std::mem::take(&mut self.timed) {
            let Some(member) = members.iter().find(|member| member.name == name && is_fair(member)) else { continue };
            if is_building(member) {
                self.timed.push(name);
            } else if member.state.is_provisioned() {
                self.samples.push_back(u32::try_from(age(member)).unwrap_or(0));
            }
        }
        self.samples.drain(..self.samples.len().saturating_sub(MOST_SAMPLES));
        for member in members {
            if self.timed.len() == MOST_TIMED {
                break;
            }
            if is_building(member) && age(member) <= YOUNG && is_fair(member) && !self.timed.contains(&member.name) {
                self.timed.push(member.name.clone());
            }
        }
    }

    pub fn write(&self, out: &mut Writer) {
        out.list(self.samples.iter(), |out, seconds| out.count(*seconds));
    }

    pub fn read(input: &mut Reader<'_>) -> Stored<Self> {
        Ok(Self { samples: input.list(Reader::count)?, timed: Vec::new() })
    }
}
