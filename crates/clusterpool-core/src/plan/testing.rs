//! A pool that tests describe in words.

use std::time::Duration;

use crate::{
    Action, Amount, Claim, Companion, Condition, Demand, Grant, Mark, Member, Memory, Observed, Pairing, Plan, Policy,
    Slot, Slots, Standing, State, Strategy, Time,
    model::{
        memory::Refusal,
        pending_write::{PendingWrite, Write},
    },
};

pub const CURRENT: &str = "v1-current";
pub const NOW: i64 = 1000;

pub fn at(second: i64) -> Time {
    Time::from_timestamp(second, 0).unwrap()
}

pub fn seconds(count: i64) -> Duration {
    Duration::from_secs(count.unsigned_abs())
}

pub struct Pool {
    pub policy: Policy,
    pub members: Vec<Member>,
    pub claims: Vec<Claim>,
    pub companions: Vec<Companion>,
    pub grants: Vec<Grant>,
    pub refusal: Option<Refusal>,
    pub pending_writes: Vec<PendingWrite>,
    pub api_regained: Option<Time>,
    pub now: Time,
    memory: Memory,
    demand: Option<Demand>,
}

/// Reads `NAME STATE [old|unknown] [proven|unproven] [@SLOT]`.
fn member((text, second): (&&str, i64)) -> Member {
    let words: Vec<_> = text.split(' ').collect();
    let states = [State::Provisioning, State::Ready, State::Standby, State::Failed, State::Deleting];
    let state = states.into_iter().find(|state| state.as_str() == words[1]).unwrap();
    let mut member = Member::new(words[0], state, at(second)).with_version(CURRENT);
    for word in &words[2..] {
        match *word {
            "old" => member.version = Some("v1-old".into()),
            "proven" | "unproven" => member.proven = Some(*word == "proven"),
            "unknown" => member.version = None,
            slot => member.slot = Some(Box::new(Slot::new(&slot[1..], ""))),
        }
    }
    member
}

impl Pool {
    /// Members are given oldest first.
    pub fn new(size: u32, members: &[&str]) -> Self {
        Self {
            policy: Policy::new(size, CURRENT),
            members: members.iter().zip(0..).map(member).collect(),
            claims: Vec::new(),
            companions: Vec::new(),
            grants: Vec::new(),
            refusal: None,
            pending_writes: Vec::new(),
            api_regained: None,
            now: at(NOW),
            memory: Memory::default(),
            demand: None,
        }
    }

    pub fn rolling(mut self, surge: u32, unavailable: u32) -> Self {
        self.policy.strategy =
            Strategy::Rolling { max_surge: Amount::Count(surge), max_unavailable: Amount::Count(unavailable) };
        self
    }

    pub fn inventory(mut self, names: &[&str]) -> Self {
        self.policy.slots = Slots::Inventory(names.iter().map(|name| Slot::new(*name, "")).collect());
        self
    }

    pub fn member(&mut self, name: &str) -> &mut Member {
        self.members.iter_mut().find(|member| member.name == name).unwrap()
    }

    pub fn claim(&mut self, name: &str) -> &mut Claim {
        self.claims.push_mut(Claim::new(name, format!("uid-{name}"), at(0)))
    }

    pub fn mark(&mut self, member: &str, claim: &str) -> &mut Mark {
        let mark = Mark { token: Some(member.into()), ..Mark::new(claim, format!("uid-{claim}")) };
        self.member(member).mark.insert(Box::new(mark))
    }

    pub fn bound(&mut self, member: &str, claim: &str) -> &mut Claim {
        self.mark(member, claim);
        let claim = self.claim(claim);
        claim.in_annotation = Some(Pairing::new(member, Some(member.into())));
        claim.in_status.clone_from(&claim.in_annotation);
        claim
    }

    /// A write that was refused a moment ago, and is not yet due again.
    pub fn refuse(&mut self, write: Write, name: &str) -> &mut PendingWrite {
        let refused = PendingWrite {
            error: Some("denied".into()),
            retry_at: at(NOW + 5),
            ..PendingWrite::new(write, name, at(NOW))
        };
        self.pending_writes.push_mut(refused)
    }

    pub fn in_flight(&mut self, write: Write, name: &str) {
        self.pending_writes.push(PendingWrite { in_flight: true, ..PendingWrite::new(write, name, at(NOW)) });
    }

    pub fn with_plan<T>(&self, read: impl FnOnce(&Plan<'_>) -> T) -> T {
        let observed = Observed {
            companions: self.companions.iter().collect(),
            grants: self.grants.iter().collect(),
            pending_writes: self.pending_writes.iter().collect(),
            api_regained: self.api_regained,
            memory: self.memory.clone(),
            demand: self.demand.as_ref(),
            refusal: self.refusal.as_ref(),
            ..Observed::new(&self.members, &self.claims)
        };
        read(&crate::plan(&self.policy, &observed, self.now))
    }

    pub fn remember(&mut self) {
        (self.memory, self.demand) = self.with_plan(|plan| (plan.memory.clone(), plan.demand.clone()));
    }

    pub fn condition(&self, kind: &str) -> Condition {
        self.with_plan(|plan| plan.status.condition(kind).unwrap().clone())
    }

    pub fn actions(&self) -> Vec<String> {
        self.with_plan(|plan| plan.actions.iter().map(in_words).collect())
    }

    pub fn standings(&self) -> Vec<String> {
        let in_words = |(claim, standing): &(&Claim, Standing<'_>)| match standing {
            Standing::Pending { wait, place } => format!("{} {} {place}", claim.name, wait.as_str()),
            Standing::Bound { member, .. } => format!("{} bound {}", claim.name, member.name),
            Standing::Lost { .. } => format!("{} lost", claim.name),
        };
        self.with_plan(|plan| plan.standings.iter().map(in_words).collect())
    }
}

fn in_words(action: &Action<'_>) -> String {
    match action {
        Action::Bind { member, claim } => format!("bind {} {}", member.name, claim.name),
        Action::Restore { member, claim } => format!("restore {} {}", member.name, claim.name),
        Action::Grant { claim, .. } => format!("grant {}", claim.name),
        Action::SetDeadline { member } => format!("set-deadline {}", member.name),
        Action::CopyKubeconfig { claim, .. } => format!("copy-kubeconfig {}", claim.name),
        Action::Revoke { grant } => format!("revoke {}", grant.claim),
        Action::Expire { claim, .. } => format!("expire {}", claim.name),
        Action::Create { slot: None } => "create".into(),
        Action::Create { slot: Some(slot) } => format!("create @{slot}"),
        Action::CreateLastGood { .. } => "create-last-good".into(),
        Action::DryRun { .. } => "dry-run".into(),
        Action::Complete { member } => format!("complete {}", member.name),
        Action::Delete { member, reason, keep, .. } => {
            let delete = format!("delete {} {}", member.name, reason.as_str());
            keep.iter().fold(delete, |words, kept| format!("{words} keeping {}", kept.name))
        }
        Action::Probe { .. }
        | Action::CreateLateCompanions { .. }
        | Action::RecordProgress { .. }
        | Action::RecordReady { .. } => format!("{action:?}"),
        Action::UpdateCopies { namespace } => format!("update-copies {}", namespace.name),
        Action::DeleteNamespace { namespace } => format!("delete-namespace {}", namespace.name),
        Action::SetClaimedPower { member, power, .. } => format!("set-power {} {power}", member.name),
        Action::Hibernate { member } => format!("hibernate {}", member.name),
        Action::Resume { member } => format!("resume {}", member.name),
        Action::DeleteCompanion { companion } => format!("delete-companion {}", companion.name),
        Action::RestoreCompanion { companion, .. } => format!("restore-companion {}", companion.name),
    }
}
