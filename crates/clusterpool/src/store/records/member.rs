use std::{collections::BTreeSet, sync::Arc};

use clusterpool_core::{
    Fault, Mark, Member, Phase, Slot, State,
    unstable::{Origin, Sighting, WorkItem},
};
use serde_json::Value;

use super::{labels::TemplateLabels, reading::Reading};
use crate::{
    Config, Observation,
    api::SecretKeyRef,
    embed::DynMemberKind,
    error::shorten,
    k8s::{Key, from_api_time},
    spec::{Compiled, Held},
    store::Scope,
};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct MemberRecord {
    pub member: Member,
    /// Set if it is not in its pool's namespace.
    pub own_namespace: Option<Arc<str>>,
    pub kubeconfig: Option<SecretKeyRef>,
    /// It has been ready or standby at some time since the controller started.
    pub was_provisioned: bool,

    template_labels: TemplateLabels,
    /// What no other member can have at the same time.
    pub held: Box<[Held]>,

    /// The digests of the readiness checks that it was built for.
    pub built_for: Box<str>,

    /// The keys of its labels, but for ours. Unset if it has none.
    pub label_keys: Option<Arc<BTreeSet<String>>>,
}

impl MemberRecord {
    pub(super) fn read(
        reading: &Reading<'_>,
        previous: Option<&Self>,
        member_kind: &DynMemberKind,
        config: &Config,
        is_live: bool,
    ) -> Self {
        let observed = (member_kind.observe)(reading.raw.json());
        let is_unreadable = observed.is_err();
        let observed = observed.unwrap_or_else(|cause| Observation::provisioning().message(cause));
        let (created, deleted) = (reading.created(), reading.raw.meta.deletion_timestamp.as_ref().map(from_api_time));
        let sighting = Sighting {
            reported: if deleted.is_some() { State::Deleting } else { observed.state() },
            is_starting: observed.starting,
            is_seen_running: observed.is_running(),
            is_reachable: observed.is_reachable,
            recorded_proof: reading.annotation(Key::PROVEN).map(|proven| proven == "true"),
            began: (!is_live).then(|| deleted.unwrap_or(observed.since.unwrap_or(created).max(created))),
        };

        let mut member = Member::new(&*reading.id.name, sighting.reported, created);
        // A member that has had a holder never returns to the pool, even if something strips its mark.
        member.mark = mark(reading, config).map(Box::new).or_else(|| previous?.member.mark.clone());
        if member.mark.is_none() {
            member.work_left = reading.annotation(Key::PREPARING).map(WorkItem::parse_list).unwrap_or_default().into();
        }
        member.phase = phase(reading);
        member.origin = origin(reading);
        member.companion_key = reading.annotation(Key::COMPANION_KEY).map(Into::into);
        let slot_values = reading.annotation(Key::SLOT_VALUES).unwrap_or_default();
        member.slot = reading.annotation(Key::SLOT).map(|name| Box::new(Slot::new(name, slot_values)));

        member.fault = if is_unreadable { Some(Fault::Unreadable) } else { fault(&observed, deleted.is_some()) };
        member.wanted_awake = !observed.told_to_sleep;
        member.paused = observed.paused;
        member.cannot_sleep = observed.cannot_sleep;
        member.serves_holder = observed.serves_holder;
        member.throttle = observed.throttle.map(Box::new);
        member.message = observed.message.map(shorten);
        member.apply_sighting(sighting, previous.map(|previous| &previous.member), reading.now);

        Self {
            kubeconfig: observed.kubeconfig,
            own_namespace: None,
            label_keys: None,
            template_labels: TemplateLabels::read(reading),
            held: held(reading, member_kind),
            built_for: reading.annotation(Key::CHECKS).unwrap_or_default().into(),
            was_provisioned: member.state.is_provisioned() || previous.is_some_and(|previous| previous.was_provisioned),
            member,
        }
    }

    pub fn namespace<'a>(&'a self, pool: &'a Scope) -> &'a Arc<str> {
        self.own_namespace.as_ref().unwrap_or(pool.namespace())
    }

    /// Whether it was built with the labels that the template now has.
    pub fn has_labels_of(&self, compiled: &Compiled) -> bool {
        let slot = self.member.slot.as_ref().map(|slot| slot.name.as_str());
        let expanded = || compiled.labels(&self.member.name, slot);
        self.template_labels.match_template(compiled.labels_digest.as_deref(), expanded)
    }
}

fn phase(reading: &Reading<'_>) -> Phase {
    match (reading.annotation(Key::RETIRING), reading.annotation(Key::INCOMPLETE)) {
        (Some(_), _) => Phase::Retiring,
        (None, Some(_)) => Phase::Incomplete,
        (None, None) => Phase::Whole,
    }
}

fn origin(reading: &Reading<'_>) -> Origin {
    match (reading.annotation(Key::MEMBER_UID), reading.annotation(Key::POOL_UID)) {
        // An object from a file may have no UID.
        (Some(uid), _) if uid == reading.uid() || reading.uid().is_empty() => Origin::Confirmed,
        (Some(uid), _) => Origin::OtherUid(uid.into()),
        (None, Some(pool_uid)) => Origin::MadeBy(pool_uid.into()),
        (None, None) => Origin::Unknown,
    }
}

/// No edit of the pool helps a member that is being deleted.
fn fault(observed: &Observation, is_deleting: bool) -> Option<Fault> {
    if observed.needs_edit && !is_deleting {
        Some(Fault::NeedsEdit)
    } else {
        observed.has_error.then_some(Fault::Error)
    }
}

fn held(reading: &Reading<'_>, kind: &DynMemberKind) -> Box<[Held]> {
    #[derive(Default, serde::Deserialize)]
    struct SpecOnly {
        #[serde(default)]
        spec: Value,
    }
    let mut object = Value::Null;
    if !kind.exclusive_fields.is_empty() {
        object["spec"] = serde_json::from_str::<SpecOnly>(reading.raw.json()).unwrap_or_default().spec;
    }
    Held::by_member(kind, &object, |key| reading.annotation(key))
}

/// Either half of a mark is enough to keep a member out of the pool.
fn mark(reading: &Reading<'_>, config: &Config) -> Option<Mark> {
    let (claims, claim_ref) = (&config.claims, reading.annotation(Key::CLAIM_REF));
    let (claim, claim_uid) = (claim_ref.or(reading.annotation(Key::CLAIM)), reading.label(Key::CLAIM_UID));
    claim.or(claim_uid)?;
    // A claim of another kind can't be looked for, so its absence must not release the member.
    let claim_uid = claim_uid.filter(|_| reading.annotation(Key::CLAIM_KIND) == claims.own_kind_name());
    let mut mark = Mark::new(claim.unwrap_or_default(), claim_uid.unwrap_or_default());
    mark.is_cross_namespace = claim_ref.is_some();
    mark.deadline = reading.time(Key::CLAIM_ENDS);
    mark.external = !claims.exists() || (mark.is_cross_namespace && !config.serves_teams());
    mark.token = reading.annotation(Key::TOKEN).map(Into::into);
    mark.bound_at = reading.time(Key::BOUND_AT);
    mark.job = reading.annotation(Key::JOB).map(super::claim_limits::name);
    mark.power =
        reading.annotation(Key::POWER_STATE).map(clusterpool_core::unstable::ClaimedPower::read).unwrap_or_default();
    mark.power_request = reading.annotation(Key::POWER).map(super::claim_limits::name);
    mark.restored = reading.annotation(Key::MEMBER_UID).is_some_and(|recorded| recorded != reading.uid());
    Some(mark)
}
