//! Random histories. Each is decided by its seed alone.

mod moves;

use std::sync::atomic::{AtomicU64, Ordering};

use chrono::TimeDelta;
use clusterpool_core::digest;
use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    admission::Rule,
    convergence::check_converged,
    fixtures::{ADDON, CLAIM, NAMESPACE, ORIGINAL, POOL, draw_spec, kind_of},
    inside::{addon, draw_preparation},
    judge::{Verdict, require},
    namespaces, setting, sharing,
    targets::{self, Targets},
    teams,
    world::{Move, World},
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
}

fn has_teams(world: &World) -> bool {
    world.server.get(ORIGINAL, "access").is_some()
}

/// Filling a pool with no faults teaches little, so this many histories in a row go on from one start.
const SHARING_A_START: u64 = 8;

/// Up to three pools, most often already full. In a third of the starts they share a limit. A quarter of the starts have
/// addons, late companions or checks, and another quarter have cross-namespace claims. In a fifth of each sort, members
/// have their own namespaces. In over half, the server's clock is minutes or hours off.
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
fn live(world: &mut World, history: &mut History) -> Result<usize, String> {
    let rng = &mut history.rng;
    history.fault_rate = rng.choice([0, 30, 200]).unwrap();
    let phases = [Some("Failed"), Some("Failed"), Some("Invalid"), None];
    history.bad_images = Some((rng.u8(..3), rng.choice(phases).unwrap())).filter(|_| rng.u8(..3) == 0);
    history.haste = [(); 2].map(|()| [(); 8].map(|()| 1 << rng.u32(..6)));
    if history.bad_images.is_some() {
        history.make(world, &Move::Patch(POOL, "p".into(), json!({"spec": {"template": {"spec": {"image": 3}}}})))?;
    }
    if world.nodes.len() == 1 && history.rng.u8(..3) == 0 {
        history.make(world, &Move::StartStandby)?;
        while let Some(source) =
            world.standby.as_ref().and_then(|it| it.watches.keys().find(|source| it.can_deliver(source)))
        {
            let step = Move::DeliverToStandby(source.clone());
            history.make(world, &step)?;
        }
    }
    for _ in 0..history.rng.usize(30..170) + if history.bad_images.is_some() { 100 } else { 0 } {
        history.draw(world).map_or(Ok(()), |step| history.make(world, &step))?;
    }

    let had_rival = world.nodes.len() > 1;
    world.nodes.truncate(1);
    world.standby = None;
    let pools: Vec<_> = world.server.of(POOL).map(|pool| pool.key.1.clone()).collect();
    for pool in &pools {
        let let_go = json!({"metadata": {"annotations": null}, "spec": {"rollout": {"paused": null}}});
        history.make(world, &Move::Patch(POOL, pool.clone(), let_go))?;
        if let Some(edit) = history.mover.as_mut().map(targets::draw_last_edit) {
            history.make(world, &Move::Patch(POOL, pool.clone(), json!({"spec": edit})))?;
        }
    }
    history.settle(world)?;
    check_converged(&world.server)?;
    if history.rng.bool() {
        let turned_away = teams::turned_away(&world.server);
        history.make(world, &Move::Crash(0))?;
        let requests = history.settle(world)?;
        // Until a restart, another controller has the last word on a claim that ours has turned away.
        let retold = if had_rival { teams::turned_away(&world.server).saturating_sub(turned_away) } else { 0 };
        require(requests <= retold + teams::places_taken_in_turns(&world.server), || {
            format!("promise 6: a new controller sends {requests} requests to a pool at rest")
        })?;
    } else {
        let claims: Vec<_> = world.server.of(CLAIM).map(|claim| (CLAIM, claim.key.1.clone())).collect();
        for (kind, name) in pools.into_iter().map(|pool| (POOL, pool)).chain(claims) {
            history.make(world, &Move::Delete(kind, name))?;
            if history.rng.u8(..4) == 0 {
                history.settle(world)?;
            }
        }
        history.settle(world)?;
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
    if let Ok(mut world) = start(seed, &mut history) {
        _ = live(&mut world, &mut history);
        let objects = world.server.all().filter(|stored| !stored.is_gone);
        history.trace.as_mut().unwrap().extend(objects.map(|stored| format!("In the end: {}", stored.value)));
    }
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
                let shown =
                    world.clone().and_then(|mut world| live(&mut world, &mut History::new(seed, targets, None)));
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
        let last = trace[trace.len().saturating_sub(setting("SIM_TRACE", 50).try_into().unwrap())..].join("\n");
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

/// The share that every run draws has none of these. A change to what is drawn may give them other histories.
#[test]
fn the_promises_hold_in_some_rare_histories() {
    let fixed = [
        (21_490, "a claim has a selector, and a pool that has failed has no room under its shared limit"),
        (75_370, "a team is shut out while another pool plans to give up a member for it"),
        (350_186, "a team is admitted and shut out again between two plans of its claims"),
        (372_041, "a standby sees the copy of a kubeconfig, but never its claim"),
        (543_135, "a claim takes no stale member, and has two pools of them to wait in"),
        (554_284, "a webhook keeps a member from being marked as retiring"),
        (675_174, "a kept member's successor has its name, and is made in the same second"),
    ];
    let moving = [(230_505, "after a failure, a claim takes no stale member from a pool that has no room to build")];
    for (targets, histories) in [(Targets::Fixed, &fixed[..]), (Targets::Moving, &moving)] {
        for &(seed, what) in histories {
            let mut history = History::new(seed, targets, None);
            let outcome = start(seed, &mut history).and_then(|mut world| live(&mut world, &mut history));
            assert_eq!(outcome.err(), None, "{what}");
        }
    }
}
