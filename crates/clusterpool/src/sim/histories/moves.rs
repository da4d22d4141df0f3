//! Draws the next move of a random history.

use std::sync::Arc;

use chrono::TimeDelta;
use clusterpool_core::unstable::Cause;
use serde_json::json;

use super::{History, has_teams};
use crate::sim::{
    admission::Rule,
    fixtures::{ADDON, CLAIM, COMPANION, COPY, MEMBER, NAMESPACE, NO_ROOM, ORIGINAL, POOL, draw_edit},
    inside::addon,
    namespaces,
    node::Node,
    server::Stored,
    sharing, sleep,
    stage::REQUEST_TIMEOUT,
    targets, teams,
    world::{Fate, Move, World},
};

impl History {
    fn any(&mut self, world: &World, kind: &'static str) -> Option<Arc<Stored>> {
        self.rng.choice(world.server.of(kind).collect::<Vec<_>>()).cloned()
    }

    fn controller_move(&mut self, world: &World) -> Option<Move> {
        let which = self.rng.usize(..world.nodes.len());
        let node = &world.nodes[which];
        let watches = node
            .watches
            .keys()
            .zip(self.haste[which].into_iter().cycle())
            .filter(|(source, _)| node.can_deliver(source));
        let mut options: Vec<_> =
            watches.map(|(source, haste)| (haste, Move::Deliver(which, source.clone()))).collect();
        for (index, flight) in node.flights.iter().enumerate() {
            let faults = [
                Fate::Refused(403),
                Fate::Refused(429),
                Fate::Refused(500),
                Fate::RequestLost,
                Fate::ReplyLost,
                Fate::ReplyLost,
                Fate::SentTwice,
            ];
            let fate =
                self.rng.choice(faults).filter(|_| self.rng.u32(..1000) < self.fault_rate).unwrap_or(Fate::Answered);
            let fate = match self
                .rule
                .as_ref()
                .filter(|rule| flight.reply.is_none() && rule.matches(&flight.request))
                .map(|rule| rule.fate)
            {
                Some(None) if world.now < flight.sent_at + REQUEST_TIMEOUT => continue,
                Some(ruled) => ruled.unwrap_or(Fate::RequestLost),
                None => fate,
            };
            options.push((
                16,
                if flight.reply.is_some() { Move::Land(which, index) } else { Move::Serve(which, index, fate) },
            ));
        }
        options.push((if node.flights.is_empty() { 16 } else { 2 }, Move::Plan(which)));
        let mut draw = self.rng.u32(..options.iter().map(|(weight, _)| weight).sum::<u32>());
        options
            .into_iter()
            .find(|(weight, _)| draw.checked_sub(*weight).map(|rest| draw = rest).is_none())
            .map(|option| option.1)
    }

    fn user_move(&mut self, world: &World) -> Option<Move> {
        let pool = self.any(world, POOL)?.key.1.clone();
        Some(match self.rng.u8(..20) {
            0..=6 => {
                let mut spec = json!({"poolName": *pool});
                if self.rng.u8(..4) == 0 {
                    spec = json!({"poolSelector": {"matchLabels": {"any": "yes"}}});
                }
                spec["lifetime"] = json!((self.rng.u8(..8) == 0).then_some("30s"));
                spec["extendedLifetime"] = json!((spec["lifetime"].is_string() && self.rng.bool()).then_some("45s"));
                spec["subjects"] = json!((self.rng.u8(..6) == 0).then(|| [json!({"kind": "User", "name": "u"})]));
                spec["currentOnly"] = json!((self.rng.u8(..8) == 0).then_some(true));
                let mut name = format!("c{}", self.rng.u8(..4));
                if has_teams(world) && self.rng.u8(..5) > 0 {
                    name = teams::draw_team_claim(&mut self.rng, &name, &mut spec);
                }
                Move::claim(&name, &spec)
            }
            7..=10 => Move::Delete(CLAIM, self.any(world, CLAIM)?.key.1.clone()),
            11 => {
                let named = self.any(world, MEMBER).map(|member| member.name().to_owned()).filter(|_| self.rng.bool());
                let annotations =
                    named.map(|name| json!({"clusterpool.rs/member": name, "clusterpool.rs/token": null}));
                let (claim, mut patch) = (self.any(world, CLAIM)?, json!({"metadata": {"annotations": annotations}}));
                if annotations.is_none() && claim.team().and(claim.tag("member")).is_some() {
                    patch["metadata"]["labels"] = json!({"clusterpool.rs/wiped": "yes"});
                }
                Move::Patch(CLAIM, claim.key.1.clone(), patch)
            }
            12 => Move::Delete(MEMBER, self.any(world, MEMBER)?.key.1.clone()),
            13 => Move::Patch(
                POOL,
                pool,
                json!({"metadata": {"annotations": {"clusterpool.rs/deferred": self.rng.bool().to_string()}}}),
            ),
            14..=16 if self.bad_images.is_some() => {
                Move::Patch(POOL, pool, json!({"spec": {"template": {"spec": {"image": self.rng.u8(1..5)}}}}))
            }
            _ => {
                let mut edit = draw_edit(&mut self.rng);
                if namespaces::are_in_use(&world.server) {
                    namespaces::retain_nothing(&mut edit);
                }
                Move::Patch(POOL, pool, json!({"spec": edit}))
            }
        })
    }

    fn provisioner_move(&mut self, world: &World) -> Option<Move> {
        let member = self.any(world, MEMBER)?;
        let report = |status| Some(Move::Report(member.key.1.clone(), status));
        let image = member.value["spec"]["image"].as_u64();
        if let Some((_, phase)) = self.bad_images.filter(|(last_good, _)| image > Some((*last_good).into()))
            && member.status("phase").is_none()
            && !member.raw.is_deleting()
        {
            return report(json!({"phase": phase?}));
        }
        match self.rng.u8(..24) {
            0 => report(json!({"phase": "Failed"})),
            1 => report(json!({"phase": null})),
            5 => report(json!({"phase": null, "message": NO_ROOM})),
            // Changes nothing that is read, but makes the next write conflict.
            2..=3 => report(json!({"heartbeat": member.serial})),
            4 => report(json!({"answers": true})),
            _ => Move::provision(&member),
        }
    }

    /// Probes and how they end, and what becomes of addons and late companions.
    fn preparation_move(&mut self, world: &World, node: usize) -> Option<Move> {
        let causes = [Cause::Member, Cause::Member, Cause::Addon, Cause::Access, Cause::Denied, Cause::Waiting];
        Some(match self.rng.u8(..40) {
            0 => Move::Patch(ADDON, "base".into(), addon(self.rng.u8(..3))),
            1 => {
                let checks = json!([{"apiVersion": "v1", "kind": "Node", "atLeast": self.rng.u8(1..4)}]);
                let pool = self.any(world, POOL).filter(|pool| pool.value["spec"]["readinessChecks"].is_array())?;
                Move::Patch(POOL, pool.key.1.clone(), json!({"spec": {"readinessChecks": checks}}))
            }
            2 => Move::Conclude(
                self.any(world, COMPANION).filter(|it| it.value["status"].is_null())?.key.1.clone(),
                "Failed",
            ),
            3 => Move::Delete(
                COMPANION,
                self.any(world, COMPANION).filter(|it| it.tag("wait-for").is_some())?.key.1.clone(),
            ),
            4..9 => Move::complete_companion(&world.server)?,
            9..13 => Move::Probe(node),
            _ => {
                let call = self.rng.choice(0..world.nodes[node].calls.len())?;
                Move::Answer(node, call, self.rng.choice(causes).filter(|_| self.rng.u8(..3) == 0))
            }
        })
    }

    /// An edit of schedules, autoscaling or windows, or a wait that may pass one of their edges.
    fn target_move(&mut self, world: &World) -> Option<Move> {
        let rng = self.mover.as_mut()?;
        let pool = rng.choice(world.server.of(POOL).collect::<Vec<_>>())?.key.1.clone();
        match rng.u8(..100) {
            0..4 => Some(Move::Patch(POOL, pool, json!({"spec": targets::draw_edit(rng)}))),
            4..8 => Some(Move::Wait(TimeDelta::seconds(rng.i64(1..60)))),
            _ => None,
        }
    }

    /// Forgeries, consent that comes and goes, a maximum that moves, and kubeconfigs that change.
    fn team_move(&mut self, world: &World) -> Option<Move> {
        let pool = self.any(world, POOL)?.key.1.clone();
        Some(match self.rng.u8(..16) {
            0 => Move::Patch(POOL, pool, json!({"spec": {"claimsFrom": self.rng.bool().then(teams::claims_from)}})),
            1 => Move::Patch(
                NAMESPACE,
                "/b".into(),
                json!({"metadata": {"labels": {"ci": self.rng.choice(["yes", "no"])}}}),
            ),
            2 => Move::Patch(
                POOL,
                pool,
                json!({"spec": {"claimLifetime": {"maximum": self.rng.choice([None, Some("20s"), Some("2h")])?}}}),
            ),
            3 => Move::Patch(ORIGINAL, "access".into(), teams::original(&self.rng.u16(1000..9999).to_string())),
            4 => Move::Patch(
                COPY,
                self.any(world, COPY)?.key.1.clone(),
                json!({"data": {"config": "bWluZQ==", "more": "bWluZQ=="}}),
            ),
            5..10 => {
                let claim = self
                    .any(world, CLAIM)
                    .filter(|claim| claim.team().is_some() && claim.value["spec"]["poolName"].is_string())?;
                let member = self.any(world, MEMBER)?;
                let (patch, status) = teams::draw_forgery(&mut self.rng, &member);
                Move::Forge(claim.key.1.clone(), patch, status)
            }
            _ => self.user_move(world)?,
        })
    }

    /// The standby's watches lag by any amount when it takes over.
    fn standby_move(&mut self, standby: &Node) -> Option<Move> {
        if self.rng.u8(..10) == 0 {
            return Some(Move::TakeOver(self.rng.choice([0, 0, 200])?));
        }
        let sources: Vec<_> = standby.watches.keys().filter(|source| standby.can_deliver(source)).collect();
        Some(Move::DeliverToStandby(self.rng.choice(sources)?.clone()))
    }

    pub(super) fn draw(&mut self, world: &World) -> Option<Move> {
        if let Some(standby) = &world.standby
            && self.rng.u8(..8) == 0
        {
            return self.standby_move(standby);
        }
        if has_teams(world) && self.rng.u8(..12) == 0 {
            return self.team_move(world);
        }
        if namespaces::are_in_use(&world.server) && self.rng.u8(..10) == 0 {
            return namespaces::draw_move(&mut self.rng, &world.server);
        }
        if self.sleeps && self.rng.u8(..24) == 0 {
            return sleep::draw_move(&mut self.rng, &world.server);
        }
        if sharing::is_in_use(&world.server) && self.rng.u8(..16) == 0 {
            return if self.rng.u8(..6) == 0 {
                sharing::draw_move(&mut self.rng, &world.server)
            } else {
                self.user_move(world)
            };
        }
        if let Some(step) = self.target_move(world) {
            return Some(step);
        }
        let node = self.rng.usize(..world.nodes.len());
        if world.server.get(ADDON, "base").is_some() && self.rng.u8(..4) == 0 {
            return self.preparation_move(world, node);
        }
        match self.rng.u32(..1000) {
            0..60 => self.user_move(world),
            60..200 => self.provisioner_move(world),
            200..205 => Some(Move::Crash(node)),
            205..215 => Some(Move::Relist(node, self.rng.choice(world.nodes[node].watches.keys())?.clone())),
            215..240 => {
                Some(Move::Wait(TimeDelta::milliseconds(self.rng.choice([100, 300, 1000, 1000, 7000, 40_000])?)))
            }
            240 => Some(Move::Wait(TimeDelta::hours(1))),
            241..250 => Move::collect_garbage(&world.server),
            250..262 => {
                self.rule = Some(Rule::draw(&mut self.rng, &world.server)).filter(|_| self.rng.u8(..4) > 0);
                if let Some(trace) = &mut self.trace {
                    trace.push(format!("{:?}", self.rule));
                }
                None
            }
            _ => self.controller_move(world),
        }
    }
}
