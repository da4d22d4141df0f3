use std::collections::BTreeMap;

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::{
    Member, State,
    plan::testing::{at, seconds},
};

const CHECKED: Rules = Rules { probes: true, health: None };

fn healthy(failure_threshold: u32) -> Rules {
    Rules { probes: true, health: Some(Health { interval: seconds(30), failure_threshold }) }
}

fn case<'a>(member: &'a Member, chores: &'a [Chore]) -> Case<'a> {
    Case {
        member,
        chores,
        is_running: true,
        is_being_visited: false,
        companions: const { &BTreeMap::new() },
        obstacle: None,
        refusal: None,
        is_outdated: false,
        has_proven_peer: false,
    }
}

fn member(state: State) -> Member {
    Member::new("a", state, at(0))
}

fn verdict(rules: Rules, case: &Case<'_>, findings: &mut Findings) -> Option<(State, Verdict)> {
    let member = rules.judge(case, findings, at(100)).member?;
    Some((member.state, member.stage?.verdict))
}

fn failed(blames: &[Blame]) -> Findings {
    let mut findings = Findings::default();
    for blame in blames {
        findings.failed(Setback::new(*blame, "no"), at(10));
    }
    findings
}

#[test]
fn the_steps_come_in_order() {
    let (member, mut findings) = (member(State::Provisioning), Findings::default());
    let mut companions = BTreeMap::new();
    let next = |list: &str, companions: &BTreeMap<u8, Outcome>, findings: &mut Findings| {
        CHECKED.judge(&Case { companions, ..case(&member, &Chore::parse_list(list)) }, findings, at(1)).next
    };
    let (visit, record) = (|errand| Next::Visit { errand, due: at(0) }, |list| Next::Record(Chore::parse_list(list)));

    assert_eq!(next("addons,make-1,await-1", &companions, &mut findings), visit(Errand::ApplyAddons));
    findings.addons_applied();
    assert_eq!(next("addons,make-1,await-1", &companions, &mut findings), record("make-1,await-1"));
    assert_eq!(next("make-1,await-1", &companions, &mut findings), Next::Make(vec![1]));
    companions.insert(1, Outcome::Running(String::new()));
    assert_eq!(next("make-1,await-1", &companions, &mut findings), record("await-1"));
    assert_eq!(next("await-1", &companions, &mut findings), Next::Nothing);
    companions.insert(1, Outcome::Finished);
    assert_eq!(next("await-1", &companions, &mut findings), record("checks"));
    assert_eq!(next("checks", &companions, &mut findings), visit(Errand::Probe));
    findings.probe_passed(at(1));
    assert_eq!(next("checks", &companions, &mut findings), Next::Record(Vec::new()));
}

#[test]
fn only_the_members_own_failures_count_toward_the_threshold() {
    let ready = member(State::Ready);
    let after = |blames| verdict(healthy(2), &case(&ready, &[]), &mut failed(blames)).unwrap();
    assert_eq!(after(&[]), (State::Ready, Verdict::Unconfirmed));
    assert_eq!(after(&[Blame::Member]), (State::Provisioning, Verdict::Failing));
    assert_eq!(after(&[Blame::Access, Blame::Access, Blame::Member]).1, Verdict::Failing);
    assert_eq!(after(&[Blame::Member, Blame::Member]).1, Verdict::Unhealthy);
    assert_eq!(after(&[Blame::Member, Blame::Member, Blame::Access]).1, Verdict::Blocked);
}

#[test]
fn one_fault_keeps_its_first_words() {
    let mut findings = Findings::default();
    let mut words = |message, topic: &str| {
        findings.failed(Setback { topic: Some(topic.into()), ..Setback::new(Blame::Addon, message) }, at(0)).to_owned()
    };
    assert_eq!([words("foo", "a"), words("bar", "a"), words("baz", "b")], ["foo", "foo", "baz"]);
}

#[test]
fn a_member_that_has_slept_is_waking_until_it_passes() {
    let (ready, mut findings) = (member(State::Ready), Findings::default());
    findings.stopped(true);
    assert_eq!(verdict(healthy(1), &case(&ready, &[]), &mut findings), Some((State::Standby, Verdict::Pending)));
    findings.failed(Setback::new(Blame::Member, "no"), at(10));
    assert_eq!(verdict(healthy(1), &case(&ready, &[]), &mut findings), Some((State::Standby, Verdict::Failing)));
    findings.probe_passed(at(11));
    assert_eq!(verdict(healthy(1), &case(&ready, &[]), &mut findings), None);
}

#[test]
fn a_refused_addon_is_the_pools_fault_until_a_newer_member_takes_it() {
    let (new, mut findings) = (member(State::Provisioning), failed(&[Blame::Addon]));
    let alone = case(&new, &[Chore::Addons, Chore::Checks]);
    assert_eq!(verdict(CHECKED, &alone, &mut findings).unwrap().1, Verdict::Blocked);
    let judged = CHECKED.judge(&Case { has_proven_peer: true, ..alone }, &mut findings, at(5000)).member.unwrap();
    assert_eq!((judged.verdict(), judged.since), (Some(Verdict::Failing), at(5000)), "its timeout starts afresh");
}

#[test]
fn an_absent_companion_fails_its_member_only_if_companions_can_be_seen() {
    let new = member(State::Provisioning);
    let awaiting = case(&new, &[Chore::Await(0), Chore::Checks]);
    assert_eq!(verdict(CHECKED, &awaiting, &mut Findings::default()).unwrap().0, State::Failed);
    let blind = Case { obstacle: Some("the pool is invalid"), ..awaiting };
    assert_eq!(verdict(CHECKED, &blind, &mut Findings::default()), Some((State::Provisioning, Verdict::Blocked)));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn fuzz_a_list_of_chores_ends_with_the_checks_and_reads_back(text in "(addons|checks|make-|await-|[0-9]{1,3}|,|-|é){0,12}") {
        let chores = Chore::parse_list(&text);
        prop_assert_eq!(chores.last(), Some(&Chore::Checks));
        prop_assert_eq!(Chore::parse_list(&Chore::write_list(&chores).unwrap()), chores);
    }
}
