//! Promises 8 to 10. Each seed draws a pool and one lasting trouble, lives with it, fixes it, and must converge.

use std::sync::atomic::{AtomicU64, Ordering};

use clusterpool_core::unstable::Cause;
use fastrand::Rng;
use serde_json::json;

use super::{
    admission::{DENIAL, Loss, Rule},
    convergence::check_converged,
    fixtures::{ADDON, CLAIM, COMPANION, MEMBER, NO_ROOM, POOL, draw_spec},
    inside::addon,
    judge::{Census, length},
    setting,
    stage::Stage,
    targets::{self, Targets, lasting_schedule},
    world::{Fate, Move},
};

pub struct Run {
    pub rng: Rng,
    pub stage: Stage,
    pub size: usize,
    /// `maxSize` or the inventory may leave no room for another member.
    pub is_capped: bool,
}

const TROUBLES: [fn(&mut Run); 25] = [
    Run::a_bad_edit_is_undone,
    Run::a_bad_edit_is_followed_by_a_third,
    Run::both_versions_fail,
    Run::a_sound_version_fails_once,
    Run::a_bad_edit_is_paused,
    Run::shards_have_members_that_cannot_be_bound,
    Run::a_shard_has_other_kinds_and_fewer_rights,
    Run::the_servers_clock_is_off,
    Run::autoscaling_meets_a_cap,
    Run::a_capped_team_queues_at_an_autoscaled_pool,
    Run::no_sleeper_answers,
    Run::one_member_refuses_or_hangs,
    Run::creates_hang,
    Run::any_write_is_refused,
    Run::a_webhook_alters_creates,
    Run::a_webhook_alters_updates,
    Run::a_janitor_deletes_members,
    Run::all_lose_readiness,
    Run::a_version_never_finishes,
    Run::a_throttled_version_is_fixed,
    Run::claims_come_steadily_through_a_rollout,
    Run::two_shards_share_selector_claims,
    Run::no_member_answers,
    Run::one_member_goes_bad,
    Run::an_addon_or_a_right_is_refused,
];

impl Run {
    fn new(seed: u64, targets: Targets) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (mut spec, size) = (draw_spec(&mut rng), rng.usize(2..5));
        json_patch::merge(&mut spec, &json!({"size": size, "rollout": {"paused": null}, "provisionTimeout": "1h"}));
        // A kept member holds its room for as long as its owner asks, which would hide what these troubles look for.
        json_patch::merge(&mut spec, &json!({"keepFailed": null}));
        // The pool must be able to fill, for there to be anything to judge.
        if spec["maxSize"].as_u64().is_some() {
            spec["maxSize"] = (size + rng.usize(..4)).into();
        }
        if spec["inventory"].is_array() {
            spec["inventory"] = (0..size + rng.usize(..4)).map(|slot| json!({"name": format!("s{slot}")})).collect();
        }
        // The same size, by way of everything that can replace it.
        if targets == Targets::Moving {
            json_patch::merge(
                &mut spec,
                &json!({"size": 0, "schedules": [lasting_schedule(size)], "autoscale": {"limit": size}}),
            );
        }
        let is_capped = !spec["maxSize"].is_null() || !spec["inventory"].is_null();
        Self { stage: Stage::warm(0, &spec), rng, size, is_capped }
    }

    pub fn census(&self) -> Census<'_> {
        Census::new(&self.stage.world.server, "p").unwrap()
    }

    pub fn maybe_restart(&mut self) {
        if self.rng.u8(..3) == 0 {
            self.stage.restart();
        }
    }

    #[track_caller]
    pub fn require(&self, holds: bool, promise: u8, broken: &str) {
        assert!(holds, "promise {promise}: {broken}: {}", self.stage.get(POOL, "p"));
    }

    #[track_caller]
    pub fn require_named(&self, words: &str) {
        self.require(
            self.stage.pool("p")["conditions"].to_string().contains(words),
            10,
            &format!("the status does not say {words:?}"),
        );
    }

    /// The status counts what is there, and each claim has one.
    #[track_caller]
    fn require_true_status(&self) {
        let (census, status) = (self.census(), self.stage.pool("p"));
        let claimed =
            length(census.members.iter().filter(|member| member.tag("claim").is_some() && !member.raw.is_deleting()));
        let claims = || self.stage.world.server.of(CLAIM);
        let pending = length(claims().filter(|claim| claim.tag("member").is_none()));
        self.require(status["claimed"] == claimed && status["pendingClaims"] == pending, 10, "the status miscounts");
        self.require(claims().all(|claim| claim.status("phase").is_some()), 10, "a claim has no status");
    }

    /// A few pools' worth, however long the trouble lasts at full speed.
    #[track_caller]
    pub fn require_few_creates(&self) {
        self.require(
            self.stage.creates() <= 8 * self.size + 8,
            9,
            &format!("it made {} creates", self.stage.creates()),
        );
    }

    fn one_member_refuses_or_hangs(&mut self) {
        let (member, verb) = (self.stage.oldest_first().remove(0), self.rng.choice(["patch", "delete"]).unwrap());
        let fate = self.rng.bool().then_some(Fate::Denied(DENIAL));
        self.stage.rule(Rule::new(verb, MEMBER, fate).only(member.name()));
        for round in 0..=self.size {
            self.stage.claim("c");
            self.stage.run(if fate.is_some() { 3 } else { 50 });
            self.require(self.stage.member_of("c").is_some(), 8, "a claim is not served");
            self.require_true_status();
            self.stage.make(&Move::Delete(CLAIM, "c".into()));
            self.stage.run(5);
            if round == 0
                && self
                    .stage
                    .requests
                    .iter()
                    .any(|(_, sent)| *sent.id.name == *member.name() && sent.verb.as_str() == verb)
            {
                self.require_named(if fate.is_some() { DENIAL } else { member.name() });
            }
        }
        self.require_few_creates();
    }

    fn creates_hang(&mut self) {
        self.stage.rule(Rule::new("create", self.rng.choice([MEMBER, COMPANION]).unwrap(), None));
        for claim in 0..self.size {
            self.stage.claim(&claim.to_string());
            self.stage.run(2);
            self.require(self.stage.member_of(&claim.to_string()).is_some(), 8, "a claim waits for a create");
        }
        self.stage.run(60);
        self.require_true_status();
    }

    fn any_write_is_refused(&mut self) {
        let rule = Rule::draw(&mut self.rng, &self.stage.world.server);
        self.stage.rule(rule);
        self.stage.claim("c");
        self.stage.set_image(7);
        self.stage.run(40);
        self.maybe_restart();
        self.stage.make(&Move::Delete(CLAIM, "c".into()));
        self.stage.run(80);
        self.require(self.stage.wrote("Fill") <= 4 * self.size + 4, 9, "it builds without end");
        self.require(
            self.stage.requests.len() < 250 * self.size,
            9,
            &format!("it sent {} requests", self.stage.requests.len()),
        );
    }

    fn a_webhook_alters_creates(&mut self) {
        self.stage.rule(Rule::new(
            "create",
            MEMBER,
            Some(Fate::Altered(self.rng.choice([Loss::Labels, Loss::Annotations]).unwrap())),
        ));
        self.stage.make(&Move::Delete(MEMBER, self.stage.members().remove(0)));
        self.stage.run(120);
        self.require(self.stage.members().len() <= self.size && self.stage.creates() == 1, 9, "it goes on building");
        self.require_named("not stored as sent");
    }

    fn a_webhook_alters_updates(&mut self) {
        self.stage.rule(Rule::new("patch", MEMBER, Some(Fate::Altered(Loss::Metadata))));
        for claim in ["a", "b"] {
            self.stage.claim(claim);
        }
        self.stage.run(60);
        self.require(self.stage.member_of("a").is_none(), 2, "a claim was shown a member that has no mark");
        self.require_named("not stored as sent");
        self.require_true_status();
        self.require_few_creates();
    }

    fn a_janitor_deletes_members(&mut self) {
        let waits_until_ready = self.rng.bool();
        self.stage.provision(move |member, _| match member.status("phase") {
            _ if member.raw.is_deleting() || (waits_until_ready && member.tag("proven") != Some("true")) => {
                Move::provision(member)
            }
            _ => Some(Move::Delete(MEMBER, member.key.1.clone())),
        });
        self.stage.run(120);
        self.require_few_creates();
        self.require_named("deleted by something else");
    }

    fn all_lose_readiness(&mut self) {
        let members = self.stage.oldest_first();
        self.stage.provision(|member, _| Move::provision(member).filter(|_| member.raw.is_deleting()));
        for member in &members {
            self.stage.report(&member.key.1, json!({"phase": null}));
        }
        for _ in 0..3 {
            self.stage.skip(4000);
            self.maybe_restart();
        }
        self.require(
            self.stage.lost(&members) == 1,
            9,
            &format!("{} members went for losing readiness", self.stage.lost(&members)),
        );
        self.require_few_creates();
    }

    fn a_version_never_finishes(&mut self) {
        let members = self.stage.oldest_first();
        self.stage.provision(|member, _| {
            Move::provision(member).filter(|_| member.raw.is_deleting() || member.value["spec"]["image"] != 7)
        });
        self.stage.set_image(7);
        for _ in 0..3 {
            self.stage.skip(4000);
            self.maybe_restart();
        }
        let (_, unavailable) = self.census().budget();
        self.require(length(0..self.stage.lost(&members)) <= unavailable, 9, "it deleted more than maxUnavailable");
        self.require_few_creates();
        self.stage.set_image(8);
    }

    fn a_throttled_version_is_fixed(&mut self) {
        self.stage.provision(|member, _| match member.status("message") {
            _ if member.raw.is_deleting() || member.value["spec"]["image"] != 7 => Move::provision(member),
            None => Some(Move::Report(member.key.1.clone(), json!({"message": NO_ROOM}))),
            Some(_) => None,
        });
        self.stage.set_image(7);
        self.stage.run(10);
        self.maybe_restart();
        self.stage.set_image(8);
        self.stage.run(10);
        let is_left = self.stage.world.server.of(MEMBER).any(|member| member.value["spec"]["image"] == 7);
        self.require(!is_left, 8, "a throttled stale member holds the rollout");
    }

    fn claims_come_steadily_through_a_rollout(&mut self) {
        let (stale, interval) = (self.stage.oldest_first(), self.rng.i64(3..12));
        self.stage.build_in(10);
        self.stage.set_image(7);
        for _ in 0..6 * self.size {
            self.stage.claim("c");
            self.stage.run(interval - 1);
            self.stage.make(&Move::Delete(CLAIM, "c".into()));
            self.stage.run(1);
        }
        let census = self.census();
        if self.stage.lost(&stale) < stale.len() {
            // Without these, claims take the stale members first.
            let is_slow =
                census.spec("rollout")["strategy"] != "Rolling" && census.spec("rollout")["maxSurge"].is_null();
            let is_exception = is_slow && census.spec("policyOptions")["claim-current-first"] == "true";
            // A new member may be ready before a stale one has woken.
            let swaps = census.spec("companions")[0]["retain"] == true && census.budget().1 > 0;
            let sleeps_through = !census.spec("runningCount").is_null()
                && (is_slow || swaps || self.is_capped || census.spec("maxConcurrent") == 1);
            self.require(is_exception || sleeps_through, 8, "the rollout does not end");
        }
    }

    /// Every member is awake, and is probed once a minute.
    fn probe_members(&mut self) {
        let health = json!({"interval": "1m", "failureThreshold": self.rng.u8(1..4)});
        self.stage.edit(&json!({"runningCount": null, "provisionTimeout": "5m", "healthCheck": health}));
        self.stage.run(5);
    }

    fn no_member_answers(&mut self) {
        self.probe_members();
        let members = self.stage.oldest_first();
        self.stage.answer(|_| Some(Err(Cause::Member)));
        for _ in 0..3 {
            self.stage.skip(300);
            self.maybe_restart();
        }
        self.stage.claim("c");
        self.stage.run(2);
        self.require(self.stage.member_of("c").is_none(), 9, "a claim got a member whose probe failed");
        self.require_named("no luck inside");
        self.require_few_creates();
        self.stage.fix();
        self.stage.skip(900);
        self.require(
            self.stage.lost(&members) == 1,
            9,
            &format!("the outage cost {} members", self.stage.lost(&members)),
        );
    }

    fn one_member_goes_bad(&mut self) {
        self.probe_members();
        let (bad, hangs) = (self.stage.oldest_first().remove(0), self.rng.bool());
        let uid = bad.uid().to_owned();
        self.stage
            .answer(move |call| if call.uid == uid { (!hangs).then_some(Err(Cause::Member)) } else { Some(Ok(())) });
        self.stage.skip(61);
        self.stage.claim("c");
        self.stage.run(1);
        self.require(
            self.stage.get(CLAIM, "c")["status"]["token"].as_str().is_some_and(|it| it != bad.uid()),
            8,
            "a claim is held up",
        );
        self.stage.skip(240);
        self.require(hangs || self.stage.lost(&[bad]) == 1, 8, "it is not replaced");
        self.require_true_status();
    }

    fn an_addon_or_a_right_is_refused(&mut self) {
        let cause = self.rng.choice([Cause::Addon, Cause::Access]).unwrap();
        self.stage.answer(move |_| Some(Err(cause)));
        self.stage.make(&Move::Create(ADDON, addon(0)));
        // With a fallback, such members would have to give up their room.
        self.stage.edit(&json!({"rollout": {"onFailure": "Wait"}}));
        self.stage.edit(&json!({"provisionTimeout": "20s", "addons": [{"kind": "ConfigMap", "name": "base"}]}));
        self.stage.make(&Move::Delete(MEMBER, self.stage.members().remove(0)));
        self.stage.skip(10);
        self.require_named("no luck inside");
        let created = self.stage.creates();
        self.maybe_restart();
        self.stage.skip(100);
        self.require(self.stage.creates() == created, 9, "it rebuilds members that can't be prepared");
        self.stage.make(&Move::Patch(ADDON, "base".into(), addon(1)));
    }

    /// Schedules and claims move the target up and down, while one member refuses writes or a janitor is at work.
    fn the_target_moves_through_trouble(&mut self) {
        let has_janitor = self.rng.bool();
        if has_janitor {
            self.stage.provision(|member, _| match member.status("phase") {
                None if !member.raw.is_deleting() => Some(Move::Delete(MEMBER, member.key.1.clone())),
                _ => Move::provision(member),
            });
        } else {
            let (member, verb) = (self.stage.oldest_first().remove(0), self.rng.choice(["patch", "delete"]).unwrap());
            self.stage.rule(Rule::new(verb, MEMBER, Some(Fate::Denied(DENIAL))).only(member.name()));
        }
        for _ in 0..6 {
            self.stage.edit(&targets::draw_edit(&mut self.rng));
            self.stage.skip(self.rng.i64(1..40));
            self.stage.claim("c");
            self.stage.run(3);
            self.require(
                has_janitor || self.is_capped || self.stage.member_of("c").is_some(),
                8,
                "a claim is not served",
            );
            self.require_true_status();
            self.stage.make(&Move::Delete(CLAIM, "c".into()));
        }
        if has_janitor {
            self.require_few_creates();
        }
        self.stage.edit(&targets::draw_last_edit(&mut self.rng));
    }
}

fn live(seed: u64, targets: Targets) {
    let mut run = Run::new(seed, targets);
    if targets == Targets::Moving && seed.is_multiple_of(2) {
        run.the_target_moves_through_trouble();
    } else {
        run.rng.choice(TROUBLES).unwrap()(&mut run);
    }
    run.stage.fix();
    run.stage.skip(4000);
    run.stage.skip(4000);
    assert_eq!(check_converged(&run.stage.world.server), Ok(()));
}

#[test]
fn trouble_stays_small_in_random_histories() {
    check_troubles(Targets::Fixed, setting("SIM_TROUBLES", 240));
}

#[test]
fn trouble_stays_small_while_targets_move() {
    check_troubles(Targets::Moving, setting("SIM_TROUBLES", 240).div_ceil(4));
}

fn check_troubles(targets: Targets, count: u64) {
    let first = setting("SIM_SEED", 0);
    let next = AtomicU64::new(first);
    let work = || {
        while let Some(seed) = Some(next.fetch_add(1, Ordering::Relaxed)).filter(|seed| *seed < first + count) {
            if std::panic::catch_unwind(|| live(seed, targets)).is_err() {
                next.store(first + count, Ordering::Relaxed);
                panic!("Run it again with SIM_SEED={seed} SIM_TROUBLES=1, and SIM_TRACE for the last requests.");
            }
        }
    };
    std::thread::scope(|scope| (0..setting("SIM_THREADS", 2)).for_each(|_| _ = scope.spawn(work)));
    println!("{count} troubled histories from seed {first}");
}
