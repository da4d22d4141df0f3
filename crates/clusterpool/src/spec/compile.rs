use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, PoisonError},
};

use clusterpool_core::{
    Mode, Options, Policy, Slot, Slots, Version, VersionInputs, digest,
    unstable::{Checks, Fallback, WorkItem},
};
use serde_json::{Value, json};

use super::{
    check,
    exclusive::{ExclusiveValues, addresses_digest},
    limits,
    manifests::{Manifest, Wait},
    member_namespace,
    placeholder::{Placeholder, Values, expand, used_in},
    preparation,
    retained::RetainedDigests,
    rollout, sizing,
    teams::{self, ClaimsFromRule},
};
use crate::{
    Config,
    api::{self, ClusterPoolSpec, Companion, InventoryEntry, OnFailure, SecretKeyRef},
    embed::DynMemberKind,
    error::shorten,
    k8s::{
        Id, Kind, drop_nulls,
        names::{self, random_member_name, slot_member_name},
    },
};

#[derive(Debug)]
pub(crate) struct Compiled {
    pub spec: ClusterPoolSpec,
    /// What the spec alone decides. Its version leaves out dependencies, and its slots their retained companions.
    pub policy: Policy,
    pub exclusive_values: ExclusiveValues,
    /// A digest of the template's labels, if it has any.
    pub labels_digest: Option<String>,
    /// How many members, with their companions, may be rendered at once.
    pub members_at_once: usize,
    /// False if a schedule or `autoscale` can't be used.
    pub knows_size: bool,
    /// The allowed kinds among the companions, each once.
    pub companion_kinds: Vec<Kind>,
    /// The dependencies that are allowed, then the addons.
    pub dependencies: Vec<Needed>,
    /// The objects that are copied into each member's own namespace.
    pub copies: Vec<(Kind, String)>,
    /// The entries of `claimsFrom` that can be used.
    pub claims_from: Vec<ClaimsFromRule>,
    /// What each new member must pass.
    pub work_left: Vec<WorkItem>,
    /// Unset if the checks can't be used.
    pub checks: Option<Checks>,
    /// What the status stores once this spec has worked. Unset if it is too large.
    pub packed: Option<String>,
    pool: Id,
    /// For each companion.
    retained: Vec<Option<RetainedDigests>>,
    fingerprint: String,
    last_version: Mutex<(Vec<Tracked>, Version)>,
}

#[derive(Debug)]
pub(crate) struct Needed {
    pub kind: Kind,
    pub name: String,
    pub is_tracked: bool,
    pub is_addon: bool,
}

/// A dependency whose content is part of the version.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Tracked {
    pub kind: Kind,
    pub name: String,
    pub content_digest: Arc<str>,
    pub is_addon: bool,
}

/// What the members of one version are prepared with.
#[derive(Debug, Clone)]
pub(crate) struct KnownSpec {
    pub compiled: Arc<Compiled>,
    pub manifests: Arc<[Manifest]>,
    /// For each addon.
    pub waits: Arc<[Wait]>,
}

/// One companion of one member.
pub(crate) struct Rendered<'a> {
    pub spec: &'a Companion,
    pub place: u8,
    pub object: Value,
    /// The digest of its spec, if it is retained.
    pub retained: Option<String>,
}

impl Compiled {
    pub fn new(config: &Config, pool: &Id, spec: ClusterPoolSpec, member_kind: Option<&DynMemberKind>) -> Self {
        let rollout = spec.rollout.clone().unwrap_or_default();
        let (options, option_errors) = Options::resolve(&spec.policy_options, config.gates);
        let lifetime = spec.claim_lifetime.clone().unwrap_or_default();

        let mut policy = Policy::new(spec.size, own_inputs(&spec, &config.fingerprint).version());
        policy.max_size = spec.max_size;
        policy.max_concurrent = spec.max_concurrent;
        let can_sleep = member_kind.is_some_and(|kind| kind.power.is_some());
        policy.running_count = spec.running_count.filter(|_| can_sleep);
        policy.can_sleep = can_sleep;
        policy.hibernate_after = spec.hibernate_after.filter(|_| can_sleep).map(Into::into);
        policy.shared_limit = spec.shared_limit.as_ref().map(|limit| clusterpool_core::unstable::SharedLimit {
            name: limit.name.clone(),
            max_size: limit.max_size,
            keep: limit.keep.unwrap_or(0),
        });
        policy.provision_timeout =
            spec.provision_timeout.map(Into::into).or(member_kind.map(|kind| kind.provision_timeout));
        policy.resume_timeout = spec.resume_timeout.map(Into::into).or(policy.provision_timeout);
        policy.max_age = spec.max_age.map(Into::into);
        policy.keep_failed = spec.keep_failed.map(Into::into);
        policy.fallback =
            if rollout.on_failure == Some(OnFailure::Wait) { Fallback::Declined } else { Fallback::Available };
        policy.default_lifetime = lifetime.default.map(Into::into);
        policy.maximum_lifetime = lifetime.maximum.map(Into::into);
        policy.mode = match (spec.suspend, rollout.paused) {
            (true, _) => Mode::Suspended,
            (false, true) => Mode::Paused,
            (false, false) => Mode::Active,
        };
        policy.slots = slots(&spec);
        policy.options = options;
        policy.problems = check::problems(config, pool, &spec, member_kind);
        policy.problems.extend(option_errors.iter().map(ToString::to_string));
        let knows_size = sizing::compile(config, &spec, can_sleep, &mut policy);
        match rollout::strategy(&rollout) {
            Ok((strategy, warning)) => {
                policy.strategy = strategy;
                policy.warnings.extend(warning.map(String::from));
            }
            Err(problem) => policy.problems.push(problem),
        }
        if let Some(kind) = member_kind
            && !can_sleep
            && (spec.running_count.is_some() || spec.schedules.iter().any(|it| it.running_count.is_some()))
        {
            let kind = kind.kind.name();
            policy.warnings.push(format!("runningCount has no effect, since a {kind} cannot sleep here: remove it"));
        }
        let labels_digest = labels_digest(&spec.template);
        if rollout.track_metadata.is_none() {
            policy.template_labels.clone_from(&labels_digest);
        }

        let companions = spec.companions.iter().filter_map(|companion| Kind::of(&companion.object));
        let companions = companions.filter(|kind| allows_companion_kind(config, kind));
        let dependencies = spec.depends_on.iter().filter(|dependency| check::dependency(config, dependency).is_ok());
        let addons = preparation::addons(config, &spec).into_iter();
        let exclusive_values = match (&policy.slots, member_kind) {
            (Slots::Inventory(slots), Some(kind)) => {
                ExclusiveValues::new(pool, &spec.template, &spec.inventory, slots, kind)
            }
            _ => ExclusiveValues::default(),
        };
        let mut compiled = Self {
            exclusive_values,
            members_at_once: limits::members_at_once(&spec),
            companion_kinds: companions.collect::<BTreeSet<_>>().into_iter().collect(),
            dependencies: dependencies
                .map(|needed| Needed {
                    kind: Kind::new(&needed.api_version, &needed.kind),
                    name: needed.name.clone(),
                    is_tracked: needed.track_content,
                    is_addon: false,
                })
                .chain(addons.map(|(kind, name)| Needed { kind, name, is_tracked: true, is_addon: true }))
                .collect(),
            copies: member_namespace::copies(config, &spec),
            claims_from: teams::claims_from(config, &spec),
            work_left: preparation::work_left(&spec),
            checks: preparation::checks(config, &spec),
            packed: api::pack(&spec),
            last_version: Mutex::new((Vec::new(), policy.version.clone())),
            pool: pool.clone(),
            retained: spec.companions.iter().map(RetainedDigests::of).collect(),
            spec,
            policy,
            knows_size,
            labels_digest,
            fingerprint: config.fingerprint.clone(),
        };
        if let Some(member_kind) = member_kind {
            let problems = compiled.problems_for_kind(config, member_kind);
            compiled.policy.problems.extend(problems.into_iter().map(shorten));
        }
        compiled
    }

    /// What the member kind finds wrong with the template and the companions.
    fn problems_for_kind(&self, config: &Config, member_kind: &DynMemberKind) -> Vec<String> {
        let samples = self.samples(config);
        let members: Vec<_> = samples.iter().map(|(name, slot)| self.member(name, *slot)).collect();
        let mut problems: Vec<_> = (member_kind.check)(&members).iter().map(|it| format!("template: {it}")).collect();
        for (index, Companion { object, .. }) in self.spec.companions.iter().enumerate() {
            let copies: Vec<_> = samples.iter().map(|(name, slot)| self.render(object, name, *slot, None)).collect();
            let found = (member_kind.check_companion)(&members[..copies.len()], &copies);
            problems.extend(found.iter().map(|problem| format!("companions[{index}]: {problem}")));
        }
        problems
    }

    /// The names and slots of members that could all exist at once.
    fn samples(&self, config: &Config) -> Vec<(String, Option<&str>)> {
        const MOST_SAMPLES: usize = 256;
        let most = self.members_at_once.clamp(2, MOST_SAMPLES);
        let mut slots: Vec<Option<&str>> = match &self.policy.slots {
            Slots::Inventory(slots) => slots.iter().take(most).map(|slot| Some(slot.name.as_str())).collect(),
            Slots::Numbered(_) => vec![Some("0"), Some("1")],
            _ => vec![None, None],
        };
        if self.spec.max_size.is_some_and(|most| most <= 1) {
            slots.truncate(1);
        }
        let mut rng = fastrand::Rng::with_seed(0);
        let mut name_on = |slot: Option<&str>| match slot {
            Some(slot) => slot_member_name(config.domain.as_str(), &self.pool.name, slot),
            None => random_member_name(&self.pool.name, &mut rng),
        };
        slots.into_iter().map(|slot| (name_on(slot), slot)).collect()
    }

    pub fn inputs(&self, tracked: &[Tracked]) -> VersionInputs {
        let add = |inputs: VersionInputs, Tracked { kind, name, content_digest, is_addon }: &Tracked| {
            if *is_addon {
                inputs.addon(content_digest)
            } else {
                inputs.dependency(kind.group(), kind.name(), name, content_digest)
            }
        };
        tracked.iter().fold(own_inputs(&self.spec, &self.fingerprint), add)
    }

    pub fn version(&self, tracked: &[Tracked]) -> Version {
        let mut last = self.last_version.lock().unwrap_or_else(PoisonError::into_inner);
        if last.0 != tracked {
            *last = (tracked.to_vec(), self.inputs(tracked).version());
        }
        last.1.clone()
    }

    /// A digest of a slot's values, which its member records.
    pub fn slot_digest(&self, slot: &str) -> String {
        values_digest(self.entry(slot))
    }

    /// A digest of the addresses among those values, which its member records too.
    pub fn slot_addresses(&self, slot: &str) -> Option<String> {
        addresses_digest(self.entry(slot)?)
    }

    /// Tells the slots that are `in_use`, of a copy of this spec's policy, which retained companions belong on them.
    pub fn add_retained(&self, slots: &mut Slots, in_use: &BTreeSet<&str>) {
        let digests = |entry| (0..self.retained.len()).filter_map(|place| self.retained_digest(place, entry)).collect();
        match slots {
            Slots::Inventory(slots) => {
                for (slot, entry) in slots.iter_mut().zip(&self.spec.inventory) {
                    if in_use.contains(slot.name.as_str()) {
                        slot.retained = digests(Some(entry));
                    }
                }
            }
            Slots::Numbered(each) => each.retained = digests(None),
            _ => {}
        }
    }

    fn retained_digest(&self, place: usize, entry: Option<&InventoryEntry>) -> Option<String> {
        Some(self.retained.get(place)?.as_ref()?.on(self.spec.companions.get(place)?, entry))
    }

    fn entry(&self, slot: &str) -> Option<&InventoryEntry> {
        self.spec.inventory.iter().find(|entry| entry.name == slot)
    }

    /// Whether an edit of the template's labels makes members stale without changing the version.
    pub fn tracks_labels(&self) -> bool {
        self.spec.rollout.as_ref().is_none_or(|rollout| rollout.track_metadata.is_none())
    }

    /// Where a member of this spec is made.
    pub fn member_id(&self, member: &str) -> Id {
        match self.spec.member_namespace {
            Some(_) => Id::new(&names::member_namespace(&self.pool.namespace, member), member),
            None => self.pool.sibling(member),
        }
    }

    /// The labels that the template gives one member.
    pub fn labels(&self, member: &str, slot: Option<&str>) -> Value {
        let id = self.member_id(member);
        let values = self.values(&id, slot, None);
        expand(&self.spec.template["metadata"]["labels"], &mut |placeholder| values.get(placeholder))
    }

    /// The template for one member, before the controller's own labels and annotations.
    pub fn member(&self, name: &str, slot: Option<&str>) -> Value {
        let mut member = self.render(&self.spec.template, name, slot, None);
        member["metadata"]["name"] = name.into();
        member
    }

    /// Each companion of one member. Only the late ones are told of its kubeconfig.
    pub fn companions<'a>(
        &'a self,
        member: &'a str,
        slot: Option<&'a str>,
        kubeconfig: Option<&'a SecretKeyRef>,
    ) -> impl Iterator<Item = Rendered<'a>> {
        self.spec.companions.iter().zip(0..=u8::MAX).map(move |(spec, place)| Rendered {
            spec,
            place,
            object: self.render(&spec.object, member, slot, kubeconfig.filter(|_| spec.after.is_some())),
            retained: self.retained_digest(place.into(), slot.and_then(|slot| self.entry(slot))),
        })
    }

    /// Whether a late companion can't be made for a member that names no kubeconfig.
    pub fn needs_kubeconfig(&self) -> bool {
        let late = self.spec.companions.iter().filter(|companion| companion.after.is_some());
        late.flat_map(|companion| used_in(&companion.object))
            .any(|placeholder| matches!(placeholder, Placeholder::KubeconfigSecret | Placeholder::KubeconfigKey))
    }

    fn values<'a>(
        &'a self,
        Id { namespace, name }: &'a Id,
        slot: Option<&'a str>,
        kubeconfig: Option<&'a SecretKeyRef>,
    ) -> Values<'a> {
        let slot_entries = slot.and_then(|slot| self.entry(slot)).map(|entry| &entry.values);
        Values { member: name, pool: &self.pool.name, namespace, slot, slot_entries, kubeconfig }
    }

    fn render(&self, template: &Value, member: &str, slot: Option<&str>, kubeconfig: Option<&SecretKeyRef>) -> Value {
        let id = self.member_id(member);
        let values = self.values(&id, slot, kubeconfig);
        let mut object = expand(template, &mut |placeholder| values.get(placeholder));
        drop_nulls(&mut object);
        // A pasted object brings a UID, a resourceVersion and a status, none of which belong on a new one.
        let kept = |field| Some((field, object.get("metadata")?.get(field)?.clone()));
        let mut metadata: Value =
            ["name", "labels", "annotations", "finalizers"].into_iter().filter_map(kept).collect();
        metadata["namespace"] = (*id.namespace).into();
        let mut fields = object.as_object_mut().map(std::mem::take).unwrap_or_default();
        fields.remove("status");
        fields.insert("metadata".into(), metadata);
        fields.into()
    }
}

/// The inputs that come from the spec alone. They are a second copy of most of it, so no pool keeps them.
fn own_inputs(spec: &ClusterPoolSpec, fingerprint: &str) -> VersionInputs {
    let rollout = spec.rollout.clone().unwrap_or_default();
    let template = VersionInputs::new(&spec.template);
    let template = if rollout.track_metadata == Some(true) { template.metadata(&spec.template) } else { template };
    let template = match &spec.member_namespace {
        Some(namespace) => template.member_namespace(&json!(namespace.labels)),
        None => template,
    };
    (spec.companions.iter())
        .fold(template, |inputs, Companion { object, retain, after, wait_for }| {
            inputs.companion(object, *retain).companion_timing(after.map(|_| "Provisioned"), wait_for.as_deref())
        })
        .restarted_at(rollout.restarted_at.as_deref().unwrap_or_default())
        .fingerprint(fingerprint)
}

pub(crate) fn allows_companion_kind(config: &Config, kind: &Kind) -> bool {
    check::companion_kind(config, kind).is_ok()
}

fn slots(spec: &ClusterPoolSpec) -> Slots {
    if !spec.inventory.is_empty() {
        let empty = values_digest(None);
        let slot = |entry: &InventoryEntry| {
            Slot::new(&entry.name, if entry.values.is_empty() { empty.clone() } else { values_digest(Some(entry)) })
        };
        Slots::Inventory(spec.inventory.iter().map(slot).collect())
    } else if spec.companions.iter().any(|companion| companion.retain) {
        Slots::Numbered(Slot::new("", values_digest(None)))
    } else {
        Slots::None
    }
}

fn values_digest(entry: Option<&InventoryEntry>) -> String {
    digest(&entry.map_or(json!({}), |entry| json!(entry.values)))
}

fn labels_digest(template: &Value) -> Option<String> {
    let labels = &template["metadata"]["labels"];
    let has_some = labels.as_object().is_some_and(|labels| labels.values().any(|value| !value.is_null()));
    has_some.then(|| digest(labels)[..16].into())
}
