//! A pool whose members take a fixed time to build, never fail or sleep, and are gone as soon as they are deleted.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
};

use chrono::TimeDelta;
use clusterpool::core::{
    Action, Claim, DeleteReason, Demand, Member, Memory, Mode, Observed, Policy, Slots, State, Time, plan,
};
use clusterpool_core::unstable::{Group, Needs};

use super::claims_file::Arrival;

/// From the first claim to the last.
#[derive(Debug, Clone, Copy)]
pub(super) struct Period {
    pub start: Time,
    /// The end of the warm-up.
    pub counted_from: Time,
    pub end: Time,
}

impl Period {
    /// How many seconds of a span come after the warm-up.
    pub fn counted_seconds(&self, from: Time, to: Time) -> f64 {
        (to.min(self.end) - from.max(self.counted_from)).num_seconds().max(0) as f64
    }
}

#[derive(Debug, Default)]
pub(super) struct Outcome {
    /// For each claim.
    pub served_at_once: Vec<bool>,
    /// After the warm-up: members' time ready and unclaimed, and the time spent building those that were never used.
    pub idle_seconds: f64,
    /// The first target, and each change.
    pub sizes: Vec<(Time, u32)>,
    /// After the warm-up: the members that it gave up for the claims of other pools.
    pub given_up: usize,
}

impl Outcome {
    /// How many claims came after the warm-up, and how many of those were served at once.
    pub fn count(&self, arrivals: &[Arrival], period: Period) -> (usize, usize) {
        let counted = &self.served_at_once[arrivals.partition_point(|claim| claim.at < period.counted_from)..];
        (counted.len(), counted.iter().filter(|served| **served).count())
    }
}

/// Members and claims are named by their numbers, so that each list is in order of both name and age.
pub(super) struct Replay<'a> {
    pub name: &'a str,
    /// What its last plan told the pools that it shares a limit with.
    pub needs: Option<Needs>,
    policy: Policy,
    /// The cap on all members. `plan` is shown no claimed ones, and a `maxSize` that is lower by as many.
    capacity: Option<u32>,
    arrivals: &'a [Arrival],
    build_time: TimeDelta,
    period: Period,
    now: Time,
    wake: Option<Time>,
    memory: Memory,
    demand: Option<Demand>,
    /// The unclaimed members. The first `ready` of them are built.
    members: VecDeque<Member>,
    ready: usize,
    members_made: usize,
    waiting: VecDeque<Claim>,
    /// When each claimed member is released.
    releases: BinaryHeap<Reverse<Time>>,
    pub outcome: Outcome,
}

/// What one plan does.
#[derive(Default)]
struct Changes {
    /// Pairs of a member and a claim.
    binds: Vec<(String, String)>,
    deletes: Vec<String>,
    creates: usize,
    has_new_needs: bool,
}

fn name(number: usize) -> String {
    format!("{number:012}")
}

impl<'a> Replay<'a> {
    pub fn new(name: &'a str, policy: &Policy, arrivals: &'a [Arrival], build_time: TimeDelta, period: Period) -> Self {
        let slots = if let Slots::Inventory(slots) = &policy.slots { u32::try_from(slots.len()).ok() } else { None };
        let capacity = policy.max_size.into_iter().chain(slots).min();
        let mut policy = policy.clone();
        (policy.slots, policy.provision_timeout, policy.running_count) = (Slots::None, None, None);
        (policy.mode, policy.deleting, policy.max_size) = (Mode::Active, false, capacity);
        for schedule in &mut policy.schedules {
            schedule.running_count = None;
        }
        policy.hibernate_after = None;
        Self {
            name,
            needs: None,
            policy,
            capacity,
            arrivals,
            build_time,
            period,
            now: period.start,
            wake: None,
            memory: Memory::default(),
            demand: None,
            members: VecDeque::new(),
            ready: 0,
            members_made: 0,
            waiting: VecDeque::new(),
            releases: BinaryHeap::new(),
            outcome: Outcome::default(),
        }
    }

    pub fn shared_max_size(&self) -> Option<u32> {
        Some(self.policy.shared_limit.as_ref()?.max_size)
    }

    pub fn first_size(&self) -> u32 {
        plan(&self.policy, &Observed::default(), self.now).target.min(self.capacity.unwrap_or(u32::MAX))
    }

    pub fn add_built_member(&mut self) {
        self.create(self.now - self.build_time);
    }

    pub fn advance_to(&mut self, now: Time) {
        self.outcome.idle_seconds += self.ready as f64 * self.period.counted_seconds(self.now, now);
        self.now = now;
        self.finish_builds();
        self.admit_claims();
        self.release_members();
    }

    fn release_members(&mut self) {
        while self.releases.peek().is_some_and(|Reverse(at)| *at <= self.now) {
            self.releases.pop();
        }
    }

    pub fn claimed(&self) -> u32 {
        u32::try_from(self.releases.len()).unwrap_or(u32::MAX)
    }

    fn create(&mut self, at: Time) {
        let member = Member::new(name(self.members_made), State::Provisioning, at);
        self.members.push_back(member.with_version(self.policy.version.clone()));
        self.members_made += 1;
    }

    fn finish_builds(&mut self) {
        while let Some(member) = self.members.get_mut(self.ready)
            && member.created + self.build_time <= self.now
        {
            member.state = State::Ready;
            self.ready += 1;
        }
    }

    fn next_arrival(&self) -> Option<Time> {
        self.arrivals.get(self.outcome.served_at_once.len()).map(|arrival| arrival.at)
    }

    fn admit_claims(&mut self) {
        while self.next_arrival() == Some(self.now) {
            let name = name(self.outcome.served_at_once.len());
            self.waiting.push_back(Claim::new(&name, format!("{}/{name}", self.name), self.now));
            self.outcome.served_at_once.push(false);
        }
    }

    pub fn next_event(&self) -> Option<Time> {
        let built = self.members.get(self.ready).map(|member| member.created + self.build_time);
        let released = self.releases.peek().map(|Reverse(at)| *at);
        [built, released, self.wake, self.next_arrival()].into_iter().flatten().min()
    }

    /// `shared_room` is what the group's claimed members leave of its limit. Returns whether anything changed.
    pub fn reconcile(&mut self, group: Group<'_>, shared_room: Option<u32>) -> bool {
        self.policy.max_size = self.capacity.map(|capacity| capacity.saturating_sub(self.claimed()));
        if let Some((limit, room)) = self.policy.shared_limit.as_mut().zip(shared_room) {
            limit.max_size = room;
        }
        let Changes { binds, deletes, creates, has_new_needs } = self.plan(group);
        for (member, claim) in &binds {
            self.bind(member, claim);
        }
        for member in &deletes {
            if let Some(member) = self.take_member(member).filter(|_| self.now >= self.period.counted_from) {
                self.outcome.idle_seconds += (self.now - member.created).min(self.build_time).num_seconds() as f64;
            }
        }
        for _ in 0..creates {
            self.create(self.now);
        }
        self.release_members();
        binds.len() + deletes.len() + creates > 0 || has_new_needs
    }

    fn plan(&mut self, group: Group<'_>) -> Changes {
        // Behind a cap the queue can grow without end, but only its head and the new claims make a difference.
        let most_creates =
            self.policy.max_size.into_iter().chain(self.policy.max_concurrent).chain(self.shared_max_size()).min();
        let first_new = self.waiting.partition_point(|claim| claim.created < self.now);
        let head = most_creates.map_or(first_new, |most| first_new.min(self.members.len() + most as usize + 1));
        let claims = self.waiting.range(..head).chain(self.waiting.range(first_new..));

        let mut observed = Observed::new(&self.members, claims);
        (observed.memory, observed.demand) = (std::mem::take(&mut self.memory), self.demand.as_ref());
        observed.group = group;
        let plan = plan(&self.policy, &observed, self.now);
        let mut changes = Changes { has_new_needs: plan.needs != self.needs, ..Changes::default() };
        for action in &plan.actions {
            match action {
                Action::Bind { member, claim, .. } => changes.binds.push((member.name.clone(), claim.name.clone())),
                Action::Delete { member, reason, .. } => {
                    let counts = *reason == DeleteReason::GivenUp && self.now >= self.period.counted_from;
                    self.outcome.given_up += usize::from(counts);
                    changes.deletes.push(member.name.clone());
                }
                Action::Create { .. } => changes.creates += 1,
                _ => {}
            }
        }
        let target = plan.target;
        (self.memory, self.demand, self.wake, self.needs) = (plan.memory, plan.demand, plan.wake, plan.needs);
        if self.outcome.sizes.last().is_none_or(|(_, size)| *size != target) {
            self.outcome.sizes.push((self.now, target));
        }
        changes
    }

    fn take_member(&mut self, name: &str) -> Option<Member> {
        let place = self.members.binary_search_by(|member| member.name.as_str().cmp(name)).ok()?;
        self.ready -= usize::from(place < self.ready);
        self.members.remove(place)
    }

    fn bind(&mut self, member: &str, claim: &str) {
        self.take_member(member);
        let place = self.waiting.binary_search_by(|waiting| waiting.name.as_str().cmp(claim));
        let (Some(mut claim), Ok(number)) = (place.ok().and_then(|at| self.waiting.remove(at)), claim.parse::<usize>())
        else {
            return;
        };
        self.outcome.served_at_once[number] = claim.created == self.now;
        // A claimed member matters only to a cap.
        if self.capacity.is_some() || self.policy.shared_limit.is_some() {
            claim.lifetime =
                self.arrivals[number].hold.or(self.policy.default_lifetime).or(Some(std::time::Duration::ZERO));
            self.releases.extend(self.policy.expiry(&claim, self.now).map(Reverse));
        }
    }
}
