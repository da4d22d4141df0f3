//! Checks promises 1 to 5 after every write, from the objects alone.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use clusterpool_core::{Time, digest};
use serde_json::Value;

use super::{
    builds::Builds,
    claims_from::{cap, room},
    excuses::Excuses,
    fixtures::{CLAIM, COMPANION, MEMBER, POOL, TIMEOUT_SECONDS},
    server::{Objects, Stored},
    targets::{allowed_targets, is_between_windows},
    teams::has_named,
    versions::{Versions, is_kept, is_last_good},
};

use crate::api;

pub type Verdict = Result<(), String>;

pub fn require(holds: bool, broken: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(broken()) }
}

#[derive(Debug, Clone, Default, Hash)]
pub struct Judge {
    /// The claim that each member was shown to, by UID.
    shown: BTreeMap<String, String>,
    /// The member that had each companion when it was shown, by UID.
    used: BTreeMap<String, String>,
    pub excuses: Excuses,
    pub builds: Builds,
    pub versions: Versions,
}

impl Judge {
    pub fn was_shown(&self, uid: &str) -> bool {
        self.shown.contains_key(uid)
    }

    pub fn has_shown(&self) -> usize {
        self.shown.len()
    }

    /// Promises 1, 2 and 5, for a write by any controller. `server` already shows the write.
    pub fn check_safety(&mut self, server: &Objects, new: &Stored, now: Time) -> Verdict {
        match new.key.0 {
            MEMBER if new.raw.is_deleting() => {
                let holder =
                    server.of(CLAIM).find(|claim| self.shown.get(new.uid()).is_some_and(|uid| uid == claim.uid()));
                require(holder.is_none_or(|claim| has_forfeited(claim, new, now)), || {
                    format!("promise 1: {} was deleted while its claim exists", new.name())
                })
            }
            MEMBER => {
                let shares =
                    |other: &&Arc<Stored>| other.tag("slot") == new.tag("slot") && other.tag("pool") == new.tag("pool");
                let on_slot = server.of(MEMBER).filter(shares).count();
                require(new.tag("slot").is_none() || on_slot == 1, || {
                    format!("promise 5: {} shares a slot", new.name())
                })
            }
            CLAIM if new.status("phase") == Some("Bound") => self.check_shown(server, new),
            COMPANION if new.is_gone => {
                let holder = self.used.get(new.uid()).and_then(|member| Some((member, self.shown.get(member)?)));
                let in_use = holder.is_some_and(|(member, claim)| {
                    server.of(MEMBER).any(|stored| stored.uid() == member)
                        && server.of(CLAIM).any(|stored| stored.uid() == claim)
                });
                require(!in_use, || format!("the companion {} was deleted under its holder", new.name()))
            }
            _ => Ok(()),
        }
    }

    fn check_shown(&mut self, server: &Objects, claim: &Stored) -> Verdict {
        // No member is restored here, so the token is the member's UID.
        let (member, uid) = (claim.status("token").unwrap(), claim.uid());
        let holder = self.shown.entry(member.into()).or_insert(uid.into());
        if is_as_if_restored(claim, holder) {
            *holder = uid.into();
        }
        require(holder == uid, || format!("promise 2: {member} was shown to a second claim"))?;
        let shown_to_it = self.shown.values().filter(|holder| *holder == uid).count();
        // A cross-namespace claim that wipes its own status is as good as a new claim.
        require(shown_to_it == 1 || is_forger(claim), || format!("promise 2: {uid} was shown a second member"))?;

        // A user may have deleted it since it was marked, but no controller may have.
        let Some(stored) = server.of(MEMBER).find(|stored| stored.uid() == member) else { return Ok(()) };
        require(stored.tag("claim-uid") == Some(uid), || format!("promise 2: {member} is not marked for {uid}"))?;
        let key = stored.tag("companion-key");
        server.of(COMPANION).filter(|stored| key.is_some() && stored.tag("companion-key") == key).try_for_each(
            |companion| {
                let first = self.used.entry(companion.uid().into()).or_insert(member.into());
                require(first == member, || format!("the data in {} reached a second holder", companion.name()))
            },
        )
    }
}

fn is_forger(claim: &Stored) -> bool {
    claim.tag("forger").is_some()
}

/// A team can make its claim again with the name and token of the last, just as a restore would.
fn is_as_if_restored(claim: &Stored, earlier_uid: &str) -> bool {
    let [name, earlier_name] = [claim.uid(), earlier_uid].map(|uid| uid.rsplit_once('-').unwrap().0);
    name == earlier_name && claim.status("member").is_some_and(|member| has_named(claim).any(|named| named == member))
}

/// The exceptions to promise 1 for cross-namespace claims. A forger also gives up a member by naming another.
fn has_forfeited(claim: &Stored, member: &Stored, now: Time) -> bool {
    let is_past_deadline = member.tag("claim-ends").is_some_and(|end| end.parse::<Time>().unwrap() <= now);
    let has_disowned = is_forger(claim)
        && (claim.tag("member") != Some(member.name()) || has_named(claim).any(|named| named != member.name()));
    claim.team().is_some() && (claim.raw.is_deleting() || is_past_deadline || has_disowned)
}

/// A marked member may be shown at any moment, so a controller may delete one only if that can no longer happen.
pub fn check_marked_delete(server: &Objects, member: &Stored, now: Time) -> Verdict {
    let claim = server
        .of(CLAIM)
        .find(|claim| Some(claim.uid()) == member.tag("claim-uid") && !has_forfeited(claim, member, now));
    let holds_another = |claim: &&Arc<Stored>| claim.status("token").is_some_and(|token| token != member.uid());
    require(claim.as_ref().is_none_or(holds_another), || {
        format!("promise 1: {} was deleted while marked for a claim", member.name())
    })
}

/// What a controller knew when it planned a pool, and the target that it chose.
#[derive(Debug, Clone, Hash)]
pub struct Basis {
    pub objects: Objects,
    pub target: Option<u32>,
    /// It chose to refill the pool from its last good version.
    pub falls_back: bool,
    /// The failed member that it keeps, which it may not yet have put in the status.
    pub kept: Option<String>,
    pub planned: Time,
}

impl Basis {
    /// The budgets are judged by the controller's own target, so that must be one which the spec allows.
    pub fn check_target(&self, pool: &str) -> Verdict {
        let Some((stored, target)) = self.objects.get(POOL, pool).zip(self.target) else { return Ok(()) };
        let allowed = allowed_targets(&stored.value["spec"], self.planned);
        require(allowed.contains(&target.into()), || format!("the target of {pool} is {target}, not in {allowed:?}"))
    }

    fn census(&self, pool: &str) -> Option<Census<'_>> {
        let census = Census::new(&self.objects, pool)?;
        Some(Census { target: self.target.map_or(census.target, i64::from), kept: self.kept.as_deref(), ..census })
    }
}

/// One pool in numbers.
pub struct Census<'a> {
    pub pool: &'a Stored,
    pub members: Vec<&'a Stored>,
    pub unclaimed: Vec<&'a Stored>,
    /// Claims with no member, within their namespaces' caps.
    pub waiting: i64,
    /// The same, if members whose delete has failed take up none of a cap.
    pub may_wait: i64,
    target: i64,
    kept: Option<&'a str>,
}

pub fn is_leaving(member: &Stored) -> bool {
    member.raw.is_deleting() || member.tag("retiring").is_some()
}

fn is_available(member: &Stored) -> bool {
    matches!(member.status("phase"), Some("Running" | "Asleep")) && member.tag("incomplete").is_none()
}

pub fn length<T>(items: impl IntoIterator<Item = T>) -> i64 {
    items.into_iter().count().try_into().unwrap()
}

impl<'a> Census<'a> {
    pub fn new(objects: &'a Objects, name: &str) -> Option<Self> {
        // A namespace goes after all that is in it, though its watch may be the first to say so.
        let is_gone = |member: &Stored| {
            let key = member
                .own_namespace()
                .map(|namespace| (super::fixtures::OWN_NAMESPACE, format!("/{namespace}").into()));
            key.and_then(|key| objects.latest(&key)).is_some_and(|namespace| namespace.is_gone)
        };
        let members = objects.of(MEMBER).filter(|member| member.tag("pool") == Some(name) && !is_gone(member));
        let members: Vec<_> = members.map(|member| &**member).collect();
        let waits = |claim: &&Arc<Stored>| {
            (claim.value["spec"]["poolName"] == name || claim.tag("pool") == Some(name))
                && !claim.raw.is_deleting()
                && claim.tag("member").or(claim.status("member")).is_none()
                && !members
                    .iter()
                    .any(|member| member.tag("claim-uid") == Some(claim.uid()) && !member.raw.is_deleting())
        };
        let pool = objects.get(POOL, name)?;
        let mut by_team = BTreeMap::new();
        for claim in objects.of(CLAIM).filter(waits) {
            *by_team.entry(claim.team()).or_insert(0) += 1;
        }
        let within_room =
            |(team, claims): (Option<&str>, i64)| team.map_or(claims, |team| claims.min(room(objects, pool, team)));
        Some(Self {
            pool,
            may_wait: by_team
                .iter()
                .map(|(team, claims)| team.map_or(*claims, |team| (*claims).min(cap(objects, pool, team))))
                .sum(),
            target: pool.value["status"]["targetSize"].as_i64().or(pool.value["spec"]["size"].as_i64()).unwrap(),
            waiting: by_team.into_iter().map(within_room).sum(),
            unclaimed: members
                .iter()
                .copied()
                .filter(|member| member.holder().or(member.tag("claim-uid")).is_none() && !is_leaving(member))
                .collect(),
            members,
            kept: None,
        })
    }

    pub fn spec(&self, field: &str) -> &Value {
        &self.pool.value["spec"][field]
    }

    /// The target.
    pub fn size(&self) -> i64 {
        self.target
    }

    /// `maxSurge` and `maxUnavailable`, or what Slow amounts to.
    pub fn budget(&self) -> (i64, i64) {
        let rollout = self.spec("rollout");
        let amount = |field: &str, default, rounding| {
            let percent = || rollout[field].as_str().unwrap().trim_end_matches('%').parse::<i64>().unwrap();
            rollout
                .get(field)
                .map_or(Some(default), Value::as_i64)
                .unwrap_or_else(|| (percent() * self.size() + rounding) / 100)
        };
        let has_limits = !rollout["maxSurge"].is_null() || !rollout["maxUnavailable"].is_null();
        if rollout["strategy"] == "Rolling" || (rollout["strategy"].is_null() && has_limits) {
            (amount("maxSurge", 1, 99), amount("maxUnavailable", 0, 0))
        } else {
            (0, 1)
        }
    }

    /// Not one that may have timed out, or whose companion may have failed. A kept member has failed, whatever it says.
    fn is_certainly_being_built(&self, member: &Stored, now: Time) -> bool {
        member.status("phase").is_none()
            && member.tag("incomplete").is_none()
            && !member.tag("preparing").is_some_and(|list| list.contains("await"))
            && !self.may_have_timed_out(member, now)
            && !self.keeps(member)
    }

    fn keeps(&self, member: &Stored) -> bool {
        is_kept(member, self.pool) || self.kept == Some(member.name())
    }

    /// Members that are certainly provisioning or deleting.
    fn busy(&self, may_be_written_off: impl Fn(&Stored) -> bool, now: Time) -> i64 {
        // A member whose companions were refused is written off, also by the plan that deletes it.
        let may_not_count = |member: &Stored| {
            may_be_written_off(member) && (!member.raw.is_deleting() || member.tag("incomplete").is_some())
        };
        length(self.unclaimed.iter().filter(|member| self.is_certainly_being_built(member, now)))
            + length(self.members.iter().filter(|member| is_leaving(member) && !may_not_count(member)))
    }

    fn may_have_timed_out(&self, member: &Stored, now: Time) -> bool {
        let timeout = self.spec("provisionTimeout").as_str().map(|text| text.parse::<api::Duration>().unwrap());
        let seconds = timeout.map_or(TIMEOUT_SECONDS, |timeout| Duration::from(timeout).as_secs().try_into().unwrap());
        (now - member.created()).num_seconds() >= seconds
    }
}

impl Judge {
    /// Promises 3 and 4, for a write to a member by the only controller. `basis` is what it knew, without the write.
    /// `creating` is the number of its earlier creates that have yet to reach the server.
    pub fn check_budgets(&self, basis: &Basis, server: &Objects, new: &Stored, creating: i64, now: Time) -> Verdict {
        let (pool, name) = (new.tag("pool").unwrap_or_default(), new.name());
        let Some(census) = basis.census(pool) else { return Ok(()) };
        let old = census.members.iter().find(|member| member.uid() == new.uid());
        let is_held = is_between_windows(&census.pool.value["spec"], basis.planned);
        let (surge, unavailable) = if is_held { (0, 0) } else { census.budget() };
        let cap = |field| census.spec(field).as_i64().unwrap_or(i64::MAX);
        let has_failed = |member: &Stored| self.excuses.may_be_written_off(member.name(), basis.planned);
        let within_budget = || {
            require(census.busy(has_failed, now) + creating < cap("maxConcurrent"), || {
                format!("promise 3: {name} is past maxConcurrent")
            })
        };
        match old {
            None => {
                let total = length(server.of(MEMBER).filter(|member| member.tag("pool") == Some(pool)));
                require(total <= cap("maxSize"), || format!("promise 3: {name} is past maxSize"))?;
                let same_values = |member: &&&Stored| member.tag("slot-values") == new.tag("slot-values");
                let slots = census.spec("inventory").as_array().into_iter().flatten();
                let is_unique =
                    slots.filter(|slot| Some(&*digest(&slot["values"])) == new.tag("slot-values")).count() == 1;
                require(!is_unique || census.members.iter().find(same_values).is_none(), || {
                    format!("promise 5: {name} was built on values that another member holds")
                })?;
                let may_be_written_off = |member: &&&Stored| member.tag("incomplete").is_some() || has_failed(member);
                let waiting = if census.members.iter().any(|member| has_failed(member)) {
                    census.may_wait
                } else {
                    census.waiting
                };
                let written_off =
                    length(census.unclaimed.iter().filter(may_be_written_off)).min((census.size() + waiting).max(1));
                self.versions.check_created(basis, census.pool, new)?;
                let is_trial = |member: &Stored| {
                    basis.falls_back && member.tag("proven") != Some("true") && !is_last_good(member, census.pool)
                };
                let keeps_one =
                    !census.spec("keepFailed").is_null() || census.members.iter().any(|member| census.keeps(member));
                let uncounted =
                    length(census.unclaimed.iter().filter(|member| is_trial(member))) + i64::from(keeps_one);
                let counted = length(&census.unclaimed) + creating - written_off - uncounted;
                let is_another_being_tried = census.unclaimed.iter().any(|member| {
                    member.tag("version") == new.tag("version")
                        && member.tag("template-labels") == new.tag("template-labels")
                        && census.is_certainly_being_built(member, now)
                });
                let lacks =
                    if is_trial(new) { !is_another_being_tried } else { counted < census.size() + waiting + surge };
                require(lacks, || format!("promise 3: {name} was created, though the pool lacks none"))?;
                within_budget()
            }
            Some(old) if is_leaving(new) && !is_leaving(old) => {
                // Deleting a member that was provisioning adds nothing to the count.
                if old.status("phase").is_some_and(|phase| phase != "Invalid")
                    && old.tag("incomplete").or(old.tag("preparing")).is_none()
                {
                    within_budget()?;
                }
                let never_woke = old.status("phase") == Some("Asleep")
                    && old.value["spec"]["asleep"] != true
                    && census.may_have_timed_out(old, now);
                let is_probed = !census.spec("readinessChecks").is_null() || !census.spec("healthCheck").is_null();
                let may_be_unfit = self.excuses.has_failed_probe(old, basis.planned)
                    || (is_probed
                        && self.excuses.has_slept_since_probe(old, basis.planned)
                        && census.may_have_timed_out(old, now));
                let is_in_the_way = census.spec("inventory").as_array().into_iter().flatten().any(|slot| {
                    let is_empty = census.members.iter().all(|member| member.tag("slot") != slot["name"].as_str());
                    is_empty && old.tag("slot-values") == Some(&digest(&slot["values"]))
                });
                let costs = old.holder().is_none()
                    && !is_in_the_way
                    && !super::sharing::may_give_up(&basis.objects, &census)
                    && !census.keeps(old)
                    && !may_be_unfit
                    && is_available(old)
                    && old.tag("proven") != Some("false")
                    && !never_woke
                    && !census.pool.raw.is_deleting();
                let left = length(census.unclaimed.iter().filter(|member| is_available(member))) - 1;
                require(!costs || left >= census.size() - unavailable, || {
                    format!("promise 4: deleting {name} leaves {left} available")
                })
            }
            Some(old)
                if old.tag("claim-uid").is_none() && new.tag("claim-uid").is_some() && !self.was_shown(new.uid()) =>
            {
                self.versions.check_marked(basis, census.pool, new)
            }
            Some(old) => super::sleep::check_write(&basis.objects, old, new, now),
        }
    }
}
