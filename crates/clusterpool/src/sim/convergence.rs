//! Promise 6: once faults stop, a pool converges, leaks nothing and writes nothing.

use clusterpool_core::Time;
use serde_json::Value;

use super::{
    fixtures::{CLAIM, COMPANION, GRANTS, MEMBER, POOL},
    judge::{Census, Verdict, is_leaving, length, require},
    server::{Objects, Stored},
    sharing,
    targets::allowed_targets,
    world::{Fate, Move, START, World},
};
use crate::k8s::names::slot_member_name;

/// Only the end of a lasting schedule is due so late.
const FAR_OFF: i64 = START + 100 * 86_400;

impl World {
    /// Runs the first controller and a sound provisioner until neither has anything to do, now or later.
    /// Returns the number of requests.
    pub fn settle(&mut self, make: &mut impl FnMut(&mut Self, Move) -> Verdict) -> Result<usize, String> {
        let mut requests = 0;
        for _ in 0..20_000 {
            let node = &self.nodes[0];
            let step = if let Some(flight) = node.flights.first() {
                requests += usize::from(flight.reply.is_none());
                if flight.reply.is_some() { Move::Land(0, 0) } else { Move::Serve(0, 0, Fate::Answered) }
            } else if let Some(source) = node.watches.keys().find(|source| node.can_deliver(source)) {
                Move::Deliver(0, source.clone())
            } else if node.engine.has_work(self.now) {
                Move::Plan(0)
            } else if !node.calls.is_empty() {
                Move::Answer(0, 0, None)
            } else if let Some(step) = Move::complete_companion(&self.server) {
                step
            } else if let Some(step) = self.server.of(MEMBER).find_map(|member| Move::provision(member)) {
                step
            } else if let Some(step) = Move::collect_garbage(&self.server) {
                step
            } else if let Some(due) = node.engine.next_probe_at().filter(|_| node.engine.has_open_probes()) {
                if due <= self.now { Move::Probe(0) } else { Move::Wait(due - self.now) }
            } else if let Some(wake) = node
                .engine
                .next_wake()
                .filter(|wake| wake.timestamp() < FAR_OFF && !self.waits_only_for_a_moved_claim())
            {
                Move::Wait(wake - self.now)
            } else {
                return Ok(requests);
            };
            make(self, step)?;
        }
        Err("promise 6: it never comes to rest".into())
    }

    /// A member marked for a claim that moved away is looked at again and again, for as long as that claim waits.
    fn waits_only_for_a_moved_claim(&self) -> bool {
        let waits_elsewhere = |member: &Stored| {
            let claim = self.server.of(CLAIM).find(|claim| Some(claim.uid()) == member.tag("claim-uid"));
            claim.is_some_and(|claim| {
                claim.tag("pool") != member.tag("pool") && claim.value["spec"]["poolName"].is_null()
            })
        };
        self.now.timestamp() > START + 86_400 && self.server.of(MEMBER).any(|member| waits_elsewhere(member))
    }
}

pub fn check_converged(server: &Objects) -> Verdict {
    check_no_leaks(server)?;
    super::teams::check_settled(server)?;
    super::namespaces::check_settled(server)?;
    super::sleep::check_settled(server)?;
    server.of(POOL).try_for_each(|pool| check_pool(server, &Census::new(server, pool.name()).unwrap()))
}

fn check_no_leaks(server: &Objects) -> Verdict {
    let leaked = |object: &Stored| format!("promise 6: the {} {} is leaked", object.key.0, object.name());
    let claim_of = |object: &Stored| server.of(CLAIM).find(|claim| Some(claim.uid()) == object.tag("claim-uid"));
    for member in server.of(MEMBER) {
        let is_held =
            claim_of(member).is_some_and(|claim| claim.status("token").is_none_or(|token| token == member.uid()));
        let is_pooled = member.holder().is_none()
            && member.tag("incomplete").or(member.tag("preparing")).is_none()
            && member.status("phase") != Some("Failed");
        require(!is_leaving(member) && (is_held || is_pooled), || leaked(member))?;
    }
    for companion in server.of(COMPANION) {
        let key = companion.tag("companion-key");
        let has_member = key.is_some() && server.of(MEMBER).any(|member| member.tag("companion-key") == key);
        // A spare may wait for room under maxSize.
        let pool = Census::new(server, companion.tag("made-for").unwrap());
        let is_awaited = key.is_none() && pool.is_some_and(|pool| length(&pool.unclaimed) < pool.size() + pool.waiting);
        require(has_member || is_awaited, || leaked(companion))?;
    }
    let mut grants = GRANTS.into_iter().flat_map(|kind| server.of(kind));
    grants.try_for_each(|grant| {
        let is_in_use = claim_of(grant).is_some_and(|claim| claim.status("phase") == Some("Bound"));
        require(is_in_use || super::teams::is_hidden_by_its_claim(server, grant), || leaked(grant))
    })
}

fn check_pool(server: &Objects, census: &Census<'_>) -> Verdict {
    let status = &census.pool.value["status"];
    let broken = |what: &str| format!("promise 6: pool {} {what}: {}", census.pool.name(), census.pool.value);
    let slots = census.spec("inventory").as_array().filter(|slots| !slots.is_empty());
    let is_taken = |slot: &Value| {
        let member = slot_member_name("clusterpool.rs", census.pool.name(), slot["name"].as_str().unwrap());
        let values = clusterpool_core::digest(&slot["values"]);
        let is_unique = slots.into_iter().flatten().filter(|other| other["values"] == slot["values"]).count() == 1;
        server.get(MEMBER, &member).is_some()
            || (is_unique && census.members.iter().any(|member| member.tag("slot-values") == Some(&values)))
            || server
                .of(CLAIM)
                .any(|claim| claim.team().is_none() && claim.status("member").or(claim.tag("member")) == Some(&member))
    };
    let is_at_own_cap = census.spec("maxSize").as_i64().is_some_and(|most| length(&census.members) >= most)
        || slots.is_some_and(|slots| slots.iter().all(is_taken));
    let is_full = is_at_own_cap || sharing::is_full(server, census.pool.name());
    if census.waiting > 0 && census.unclaimed.is_empty() && !is_at_own_cap && status["usesLastGood"] != true {
        sharing::check_nothing_is_spare(server, census.pool.name())?;
    }
    let is_current = |member: &Stored| {
        member.tag("version") == status["version"].as_str()
            && member.value["metadata"]["labels"]["cni"] == census.spec("template")["metadata"]["labels"]["cni"]
    };
    let stale = length(census.unclaimed.iter().filter(|member| !is_current(member)));
    let drift = length(&census.unclaimed) - census.size();

    require(
        census.pool.raw.is_deleting() || status["observedGeneration"] == census.pool.value["metadata"]["generation"],
        || broken("has an old status"),
    )?;
    let allowed = allowed_targets(&census.pool.value["spec"], Time::from_timestamp(START, 0).unwrap());
    require(allowed.contains(&census.size()), || broken("has a target that its spec does not allow"))?;
    require(status["size"] == length(&census.unclaimed), || broken("miscounts its members"))?;
    require(drift >= 0 || is_full, || broken("is short"))?;
    // The breaker holds a rollout whose version has never worked, while there is no room or no need to try it again.
    let is_failing = !status["failing"].is_null() && (is_full || status["usesLastGood"] != true);
    let has_worked = status["lastGoodVersion"] == status["version"]
        && status["unprovenVersions"].as_array().into_iter().flatten().all(|it| it["version"] != status["version"]);
    let is_backing_off = !status["backoff"].is_null() && (!has_worked || drift < 0);
    let is_held = (is_backing_off || is_failing) && stale == length(&census.unclaimed);
    let has_room_to_try = status["usesLastGood"] == true && !is_full && census.size() > 0;
    require(!has_room_to_try, || broken("has stopped trying its current version"))?;
    let is_waiting_for_current =
        |claim: &Stored| claim.value["spec"]["currentOnly"] == true && claim.tag("member").is_none();
    let has_its_slot = |member: &Stored| match slots {
        None => {
            member.tag("slot-values").is_none_or(|values| values == clusterpool_core::digest(&serde_json::json!({})))
        }
        Some(slots) => slots.iter().any(|slot| {
            member.tag("slot") == slot["name"].as_str()
                && member.tag("slot-values") == Some(&clusterpool_core::digest(&slot["values"]))
        }),
    };
    let takes_none = census.unclaimed.iter().all(|member| !is_current(member) || !has_its_slot(member))
        && length(server.of(CLAIM).filter(|claim| is_waiting_for_current(claim))) >= census.waiting;
    require(census.waiting == 0 || (is_full && (census.unclaimed.is_empty() || takes_none)), || {
        broken("leaves a claim waiting")
    })?;
    let (surge, unavailable) = census.budget();
    let has_no_way = is_full && (drift < 0 || unavailable == 0) || (surge, unavailable) == (0, 0);
    require(drift <= 0 || is_held, || broken("has too many"))?;
    require(stale == 0 || is_held || has_no_way, || broken("keeps stale members"))
}
