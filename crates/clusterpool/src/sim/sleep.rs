//! Claimed members that sleep: what is drawn for them, and the judge of it.

use clusterpool_core::Time;
use fastrand::Rng;
use serde_json::json;

use super::{
    fixtures::{CLAIM, MEMBER, POOL},
    judge::{Verdict, require},
    server::{Objects, Stored},
    world::Move,
};

const PERIODS: [i64; 2] = [10, 3600];

/// Any claim may ask, whether or not it has a member.
pub fn draw_move(rng: &mut Rng, server: &Objects) -> Option<Move> {
    if rng.u8(..4) == 0 {
        let period = rng.choice(PERIODS).filter(|_| rng.u8(..4) > 0).map(|seconds| format!("{seconds}s"));
        let pool = rng.choice(server.of(POOL).collect::<Vec<_>>())?;
        return Some(Move::Patch(POOL, pool.key.1.clone(), json!({"spec": {"hibernateAfter": period}})));
    }
    let request = rng.choice([Some("sleep"), Some("sleep"), Some("wake"), Some("nap"), None])?;
    let annotations = json!({"clusterpool.rs/power": request.map(|word| format!("{word}-{}", rng.u8(..3)))});
    let claim = rng.choice(server.of(CLAIM).collect::<Vec<_>>())?;
    Some(Move::Patch(CLAIM, claim.key.1.clone(), json!({"metadata": {"annotations": annotations}})))
}

fn claim_of<'a>(objects: &'a Objects, member: &Stored) -> Option<&'a Stored> {
    objects.of(CLAIM).find(|claim| Some(claim.uid()) == member.tag("claim-uid")).map(|claim| &**claim)
}

fn asks_to(claim: &Stored, word: &str) -> bool {
    claim.tag("power").is_some_and(|request| request.to_lowercase().starts_with(word))
}

/// A claimed member is put to sleep only at the request of its own claim, or when its time has come.
pub fn check_write(planned: &Objects, old: &Stored, new: &Stored, now: Time) -> Verdict {
    if old.tag("claim-uid").is_none() || old.value["spec"]["asleep"] == true || new.value["spec"]["asleep"] != true {
        return Ok(());
    }
    let is_asked =
        claim_of(planned, old).is_some_and(|claim| asks_to(claim, "sleep") && claim.tag("power") != old.tag("power"));
    let pool = planned.get(POOL, new.tag("pool").unwrap_or_default());
    let period =
        pool.and_then(|pool| pool.value["spec"]["hibernateAfter"].as_str()?.parse::<crate::api::Duration>().ok());
    let woke = old.tag("power-state").and_then(|state| Some(state.split_once('@')?.1));
    let since = woke.or(old.tag("bound-at")).map(|time| time.parse::<Time>().unwrap());
    let is_due = period.zip(since).is_some_and(|(period, since)| now >= since + std::time::Duration::from(period));
    require(is_asked || is_due, || format!("{} was put to sleep under its claim, unasked and early", new.name()))
}

/// Once every timer has run.
pub fn check_settled(server: &Objects) -> Verdict {
    for member in server.of(MEMBER).filter(|member| member.status("phase") != Some("Failed")) {
        let is_shown = |claim: &&Stored| claim.status("phase") == Some("Bound") && claim.tag("forger").is_none();
        let Some(claim) = claim_of(server, member).filter(is_shown) else { continue };
        let has_timer = server
            .get(POOL, member.tag("pool").unwrap())
            .is_some_and(|it| it.value["spec"]["hibernateAfter"].is_string());
        let is_asleep = member.value["spec"]["asleep"] == true;
        let says_so = claim.value["status"]["conditions"][0]["reason"] == "MemberAsleep";
        let is_answered = claim.value["status"]["power"]["request"].as_str() == claim.tag("power");
        require(is_answered && says_so == is_asleep && (is_asleep || !(has_timer || asks_to(claim, "sleep"))), || {
            format!("promise 6: {} is not as its claim and pool ask: {}", member.value, claim.value)
        })?;
    }
    Ok(())
}
