//! Random histories. Each is decided by its seed alone.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use chrono::TimeDelta;
use clusterpool_core::{digest, unstable::Cause};
use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    admission::Rule,
    convergence::check_converged,
    fixtures::{
        ADDON, CLAIM, COMPANION, COPY, MEMBER, NAMESPACE, NO_ROOM, ORIGINAL, POOL, draw_edit, draw_spec, kind_of,
    },
    inside::{addon, draw_preparation},
    judge::{Verdict, require},
    namespaces,
    node::Node,
    server::Stored,
    setting, sharing,
    stage::REQUEST_TIMEOUT,
    targets::{self, Targets},
    teams,
    world::{Fate, Move, World},
};

struct History {
    rng: Rng,
    /// In a thousand requests, how many go wrong.
    fault_rate: u32,
    /// For each watch of each controller, how readily it delivers, from 1 to 32.
    haste: [[u32; 8]; 2],
    /// A rule that lasts until it is replaced, or the faults stop.
    rule: Option<Rule>,
    /// Members with an image above this never become ready until the faults stop, and may report this phase.
    bad_images: Option<(u8, Option<&'static str>)>,
    /// Draws what moves the targets, if they move.
    mover: Option<Rng>,
    /// Whether claimed members may sleep.
    sleeps: bool,
    trace: Option<Vec<String>>,
    /// Every request that the server got, if there is a trace.
    requests: Vec<Value>,
}

impl History {
    fn new(seed: u64, targets: Targets, trace: Option<Vec<String>>) -> Self {
        let mover = (targets == Targets::Moving).then(|| Rng::with_seed(seed.rotate_left(32)));
        Self {
            rng: Rng::with_seed(seed),
            fault_rate: 0,
            haste: Default::default(),
            rule: None,
            bad_images: None,
            mover,
            sleeps: (seed / SHARING_A_START) % 11 < 4,
            trace,
            requests: Vec::new(),
        }
    }

    fn make(&mut self, world: &mut World, step: &Move) -> Verdict {
        if let Some(trace) = self.trace.as_mut().filter(|_| !matches!(step, Move::Land(..))) {
            trace.push(world.describe(step));
            if let Move::Serve(node, flight, _) = step {
                let request = &world.nodes[*node].flights[*flight].request;
                self.requests.push(json!([
                    request.verb.as_str(),
                    kind_of(&request.source),
                    request.id.to_string(),
                    request.body()
                ]));
            }
        }
        world.make(step)
    }

    fn settle(&mut self, world: &mut World) -> Result<usize, String> {
        world.settle(&mut |world, step| self.make(world, &step))
    }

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

    fn draw(&mut self, world: &World) -> Option<Move> {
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
            return super::sleep::draw_move(&mut self.rng, &world.server);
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

fn has_teams(world: &World) -> bool {
    world.server.get(ORIGINAL, "access").is_some()
}

/// Filling a pool with no faults teaches little, so this many histories in a row go on from one start.
const SHARING_A_START: u64 = 8;

/// Up to three pools, most often already full. In a third of the starts they share a limit. A quarter of them have addons, late companions or checks, and another
/// quarter have cross-namespace claims. In a fifth of each sort, members have their own namespaces. In over half, the server's clock is minutes or hours off.
fn start(seed: u64, history: &mut History) -> Result<World, String> {
    let rng = &mut Rng::with_seed(!(seed / SHARING_A_START));
    let mut world = World::new(if rng.u8(..3) == 0 { 2 } else { 1 });
    world.server.skew =
        TimeDelta::minutes([0, 5, 0, -5, 0, 120, -120][usize::try_from(seed / SHARING_A_START % 7).unwrap()]);
    let prepares = (seed / SHARING_A_START) % 4 == 3;
    if prepares {
        history.make(&mut world, &Move::Create(ADDON, addon(0)))?;
    }
    if (seed / SHARING_A_START) % 4 == 1 {
        history.make(&mut world, &Move::Create(ORIGINAL, teams::original("0000")))?;
        for (name, ci) in [("a", "no"), ("b", "yes"), ("c", "no")] {
            history.make(&mut world, &Move::Create(NAMESPACE, teams::namespace(name, ci)))?;
        }
    }
    if (seed / SHARING_A_START) % 5 == 2 {
        history.make(&mut world, &Move::Create(ADDON, namespaces::credential(0)))?;
    }
    let shares = (seed / SHARING_A_START) % 3 == 1;
    let pools = if shares { rng.usize(2..4) } else { 1 + usize::from(rng.u8(..8) == 0) };
    for name in &["p", "q", "r"][..pools] {
        let mut spec = draw_spec(rng);
        if shares {
            json_patch::merge(&mut spec, &sharing::draw_limit(rng));
        }
        if has_teams(&world) {
            spec["claimsFrom"] = teams::claims_from();
        }
        if prepares {
            json_patch::merge(&mut spec, &draw_preparation(rng));
        }
        if namespaces::are_in_use(&world.server) {
            json_patch::merge(&mut spec, &namespaces::fields());
            namespaces::retain_nothing(&mut spec);
        }
        history.make(&mut world, &Move::pool(name, &spec))?;
    }
    if rng.u8(..4) > 0 {
        history.settle(&mut world)?;
    }
    Ok(world)
}

/// Returns how many members were shown to claims.
fn live(mut world: World, history: &mut History) -> Result<usize, String> {
    let rng = &mut history.rng;
    history.fault_rate = rng.choice([0, 30, 200]).unwrap();
    let phases = [Some("Failed"), Some("Failed"), Some("Invalid"), None];
    history.bad_images = Some((rng.u8(..3), rng.choice(phases).unwrap())).filter(|_| rng.u8(..3) == 0);
    history.haste = [(); 2].map(|()| [(); 8].map(|()| 1 << rng.u32(..6)));
    if history.bad_images.is_some() {
        history
            .make(&mut world, &Move::Patch(POOL, "p".into(), json!({"spec": {"template": {"spec": {"image": 3}}}})))?;
    }
    if world.nodes.len() == 1 && history.rng.u8(..3) == 0 {
        history.make(&mut world, &Move::StartStandby)?;
        while let Some(source) =
            world.standby.as_ref().and_then(|it| it.watches.keys().find(|source| it.can_deliver(source)))
        {
            let step = Move::DeliverToStandby(source.clone());
            history.make(&mut world, &step)?;
        }
    }
    for _ in 0..history.rng.usize(30..170) + if history.bad_images.is_some() { 100 } else { 0 } {
        history.draw(&world).map_or(Ok(()), |step| history.make(&mut world, &step))?;
    }

    let had_rival = world.nodes.len() > 1;
    world.nodes.truncate(1);
    world.standby = None;
    let pools: Vec<_> = world.server.of(POOL).map(|pool| pool.key.1.clone()).collect();
    for pool in &pools {
        let let_go = json!({"metadata": {"annotations": null}, "spec": {"rollout": {"paused": null}}});
        history.make(&mut world, &Move::Patch(POOL, pool.clone(), let_go))?;
        if let Some(edit) = history.mover.as_mut().map(targets::draw_last_edit) {
            history.make(&mut world, &Move::Patch(POOL, pool.clone(), json!({"spec": edit})))?;
        }
    }
    history.settle(&mut world)?;
    check_converged(&world.server)?;
    if history.rng.bool() {
        let turned_away = teams::turned_away(&world.server);
        history.make(&mut world, &Move::Crash(0))?;
        let requests = history.settle(&mut world)?;
        // Until a restart, another controller has the last word on a claim that ours has turned away.
        let retold = if had_rival { teams::turned_away(&world.server).saturating_sub(turned_away) } else { 0 };
        require(requests <= retold + teams::places_taken_in_turns(&world.server), || {
            format!("promise 6: a new controller sends {requests} requests to a pool at rest")
        })?;
    } else {
        let claims: Vec<_> = world.server.of(CLAIM).map(|claim| (CLAIM, claim.key.1.clone())).collect();
        for (kind, name) in pools.into_iter().map(|pool| (POOL, pool)).chain(claims) {
            history.make(&mut world, &Move::Delete(kind, name))?;
            if history.rng.u8(..4) == 0 {
                history.settle(&mut world)?;
            }
        }
        history.settle(&mut world)?;
        let left: Vec<_> = world
            .server
            .all()
            .filter(|stored| {
                !stored.is_gone
                    && !stored.is_forged
                    && ![ADDON, NAMESPACE, ORIGINAL].contains(&stored.key.0)
                    && stored.tag("forger").is_none()
            })
            .map(|stored| &stored.key)
            .collect();
        require(left.is_empty(), || format!("promise 6: {left:?} outlive their pool"))?;
    }
    Ok(world.judge.has_shown())
}

fn replay(seed: u64, targets: Targets) -> History {
    let mut history = History::new(seed, targets, Some(Vec::new()));
    _ = start(seed, &mut history).and_then(|world| live(world, &mut history));
    history
}

fn trace(seed: u64, targets: Targets) -> Vec<String> {
    replay(seed, targets).trace.unwrap()
}

/// Shows that a change which should only move or rename code has changed nothing else.
#[test]
fn fixed_seeds_send_the_recorded_requests() {
    let mut lines = Vec::new();
    for seed in (0..256).step_by(4) {
        let requests = replay(seed, if seed % 3 == 0 { Targets::Moving } else { Targets::Fixed }).requests;
        lines.push(format!("seed {seed}: {} requests, {}\n", requests.len(), &digest(&requests.into())[..16]));
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/sim/requests.txt");
    if setting("SIM_RECORD", 0) == 1 {
        std::fs::write(path, lines.concat()).unwrap();
    }
    let recorded = std::fs::read_to_string(path).unwrap();
    let changed: Vec<_> = lines.iter().filter(|line| !recorded.contains(*line)).collect();
    assert!(changed.is_empty(), "if the requests were meant to change, record them with SIM_RECORD=1: {changed:?}");
}

#[test]
fn the_promises_hold_in_random_histories() {
    check_histories(Targets::Fixed, setting("SIM_HISTORIES", 1000));
}

#[test]
fn the_promises_hold_while_targets_move() {
    check_histories(Targets::Moving, setting("SIM_HISTORIES", 1000).div_ceil(4));
}

fn check_histories(targets: Targets, count: u64) {
    let first = setting("SIM_SEED", 0);
    let (next_start, bindings) = (AtomicU64::new(first / SHARING_A_START), AtomicU64::new(0));
    let failures = std::sync::Mutex::new(std::collections::BTreeMap::new());
    let work = || {
        loop {
            let from = next_start.fetch_add(1, Ordering::Relaxed) * SHARING_A_START;
            if from >= first + count {
                break;
            }
            let world = start(from, &mut History::new(from, targets, None));
            for seed in from.max(first)..(from + SHARING_A_START).min(first + count) {
                let shown = world.clone().and_then(|world| live(world, &mut History::new(seed, targets, None)));
                match shown {
                    Ok(shown) => _ = bindings.fetch_add(shown as u64, Ordering::Relaxed),
                    Err(broken) => {
                        let mut failures = failures.lock().unwrap();
                        println!("seed {seed}: {}", broken.chars().take(120).collect::<String>());
                        failures.insert(seed, broken);
                        if failures.len() as u64 >= setting("SIM_FAILURES", 1) {
                            next_start.store(first + count, Ordering::Relaxed);
                        }
                    }
                }
            }
        }
    };
    std::thread::scope(|scope| (0..setting("SIM_THREADS", 2)).for_each(|_| _ = scope.spawn(work)));
    if let Some((seed, broken)) = failures.into_inner().unwrap().pop_first() {
        let trace = trace(seed, targets);
        let last = trace[trace.len().saturating_sub(setting("SIM_TRACE", 30).try_into().unwrap())..].join("\n");
        panic!("{last}\n{broken}\nRun it again with SIM_SEED={seed} SIM_HISTORIES=1, and SIM_TRACE for more lines.");
    }
    let bindings = bindings.into_inner();
    println!("{count} histories from seed {first}, with {bindings} bindings");
    // A target that moves is often zero.
    let fewest = if targets == Targets::Moving { count / 2 } else { count };
    assert!(count < 100 || bindings > fewest, "too few claims were served to prove much");
}

#[test]
fn a_seed_gives_one_history() {
    for targets in [Targets::Fixed, Targets::Moving] {
        let [first, second] = [(); 2].map(|()| trace(7, targets));
        assert!(first.len() > 40 && first == second);
    }
}
