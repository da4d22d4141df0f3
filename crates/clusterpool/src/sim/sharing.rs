//! Pools that share a limit: what is drawn for them, and the judge of promise 13.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    fixtures::{MEMBER, POOL},
    judge::{Census, Verdict, length, require},
    server::{Objects, Stored},
    versions::is_kept,
    world::Move,
};

pub fn draw_limit(rng: &mut Rng) -> Value {
    json!({"sharedLimit": {"name": "account", "maxSize": rng.u8(1..7), "keep": rng.choice([None, None, Some(1)])}})
}

pub fn is_in_use(server: &Objects) -> bool {
    server.of(POOL).any(|pool| limit_of(pool).is_object())
}

/// A pool changes its limit, leaves its group, or joins it again.
pub fn draw_move(rng: &mut Rng, server: &Objects) -> Option<Move> {
    let pool = rng.choice(server.of(POOL).collect::<Vec<_>>())?.key.1.clone();
    let edit = if rng.u8(..5) == 0 { json!({"sharedLimit": null}) } else { draw_limit(rng) };
    Some(Move::Patch(POOL, pool, json!({"spec": edit})))
}

pub fn limit_of(pool: &Stored) -> &Value {
    &pool.value["spec"]["sharedLimit"]
}

/// The pools that share a limit with this one, itself included.
fn group_of<'a>(objects: &'a Objects, pool: &str) -> Vec<&'a Stored> {
    let name = objects.get(POOL, pool).and_then(|pool| limit_of(pool)["name"].as_str());
    objects
        .of(POOL)
        .filter(|other| name.is_some() && limit_of(other)["name"].as_str() == name)
        .map(|it| &**it)
        .collect()
}

/// What the limit leaves for more members, by the pools in `specs` and the members in `members`.
fn room(specs: &Objects, members: &Objects, pool: &str) -> Option<i64> {
    let group = group_of(specs, pool);
    let limit = group.iter().filter_map(|pool| limit_of(pool)["maxSize"].as_i64()).min()?;
    Some(
        limit
            - length(members.of(MEMBER).filter(|member| group.iter().any(|it| member.tag("pool") == Some(it.name())))),
    )
}

/// For a member that the only controller has created. It is judged by the limits that the controller knew when it
/// planned, unless it has heard of an edit of them since.
pub fn check_created(planned: &Objects, known: &Objects, server: &Objects, new: &Stored) -> Verdict {
    let pool = new.tag("pool").unwrap_or_default();
    let is_within = |specs| room(specs, server, pool).is_none_or(|room| room >= 0);
    require(
        is_within(planned) || (is_within(known) && room(planned, server, pool) != room(known, server, pool)),
        || format!("promise 13: {} is past the shared limit", new.name()),
    )
}

/// Whether the pool may delete one unclaimed member for the claim of another.
pub fn may_give_up(objects: &Objects, census: &Census<'_>) -> bool {
    let others = group_of(objects, census.pool.name()).into_iter().filter(|other| other.name() != census.pool.name());
    let mut others = others.filter_map(|other| Census::new(objects, other.name()));
    census.waiting == 0 && length(&census.unclaimed) > keep(census) && others.any(|other| other.may_wait > 0)
}

fn keep(census: &Census<'_>) -> i64 {
    census.spec("sharedLimit")["keep"].as_i64().unwrap_or(0)
}

pub fn is_full(server: &Objects, pool: &str) -> bool {
    room(server, server, pool).is_some_and(|room| room <= 0)
}

/// At rest, for a pool whose claim has no member only because the shared limit is reached.
pub fn check_nothing_is_spare(server: &Objects, pool: &str) -> Verdict {
    let others = group_of(server, pool).into_iter().filter_map(|other| Census::new(server, other.name()));
    let can_rebuild =
        |it: &Census<'_>| it.pool.value["status"]["backoff"].is_null() && it.pool.value["status"]["failing"].is_null();
    let idle = others.filter(|other| other.waiting == 0 && can_rebuild(other));
    let spare =
        idle.map(|it| (length(it.unclaimed.iter().filter(|member| !is_kept(member, it.pool))) - keep(&it)).max(0));
    require(spare.sum::<i64>() + room(server, server, pool).unwrap_or(0) <= 0, || {
        format!("promise 13: a claim of {pool} waits, though another pool has a member to spare")
    })
}
