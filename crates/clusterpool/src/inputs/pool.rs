//! Gathers what `plan` needs for one pool.

use std::collections::BTreeMap;

use clusterpool_core::{Claim, Member, Mode, Observed, Policy, Version, Visibility, unstable::AlteredMember};

use super::{last_good::LastGood, member_source::MemberSource, namespaces::has_namespaces_left};
use crate::{
    Config,
    k8s::{Id, Key, Kind},
    spec::{Compiled, Needed, Tracked, allows_companion_kind},
    store::{AddonContent, Body, DependencyRecord, Index, PoolRecord, Record, Scope, Source},
};

#[derive(Debug)]
pub(crate) struct PlanInputs<'a> {
    pub policy: Policy,
    pub tracked: Vec<Tracked>,
    /// Those of the policy's problems that say only that an object is missing.
    pub missing: Vec<String>,
    /// Every watch that the pool relies on. Plan only when none of them is still listing.
    pub sources: Vec<Source>,
    /// Where its members are, if that is known.
    pub members: Option<Source>,

    /// In the order of the spec.
    pub addons: Vec<AddonContent>,
    /// Set if that version differs from the current one, and can be built.
    pub last_good: Option<LastGood<'a>>,
    pub observed: Observed<'a>,
}

impl<'a> PlanInputs<'a> {
    pub(super) fn empty() -> Self {
        Self {
            policy: Policy::new(0, ""),
            tracked: Vec::new(),
            missing: Vec::new(),
            sources: Vec::new(),
            observed: Observed::default(),
            members: None,
            addons: Vec::new(),
            last_good: None,
        }
    }

    /// For a pool, which need not exist, or for the claims of a namespace that no pool will take.
    pub fn new(index: &'a Index, config: &Config, scope: &'a Scope) -> Self {
        let claims = index.claims_in(scope).filter(|record| is_served_in(index, scope, record));
        let mut inputs = Self::empty();
        inputs.observed.claims = claims.filter_map(|record| Some(&record.as_claim()?.claim)).collect();
        if matches!(scope, Scope::Team { .. }) {
            inputs.read_unadmitted(index, config, scope);
            return inputs;
        }
        let Some((id, pool)) = scope.pool().and_then(|id| Some((id, index.pool(id)?))) else {
            inputs.read_orphans(index, config, scope);
            return inputs;
        };
        match &pool.compiled {
            Ok(compiled) => inputs.read_spec(index, config, id, pool, compiled),
            Err(problem) => {
                inputs.policy.version = last_version(pool);
                inputs.policy.visibility = Visibility::Claims;
                inputs.policy.problems.push(problem.clone());
            }
        }
        if pool.suspended {
            inputs.policy.mode = Mode::Suspended;
        }
        inputs.policy.deleting = pool.deleting;
        inputs.policy.resumed = pool.resumed;
        inputs.policy.uid = index.get(&Source::Pools, id).map(|record| record.uid.to_string()).unwrap_or_default();
        inputs.policy.was_moved = pool.was_moved;
        inputs.observed.memory = pool.memory();
        inputs.observed.altered =
            inputs.observed.memory.altered_members.iter().map(|name| altered_earlier(name)).collect();
        inputs.read_last_good(index, config, id, pool);
        let retained = pool.status.retained_kinds.iter().filter_map(|kind| kind.rsplit_once('/'));
        let retained = retained.map(|(api_version, kind)| Kind::new(api_version, kind));
        inputs.sources.extend(retained.filter(|kind| allows_companion_kind(config, kind)).map(Source::Companions));
        inputs.find_members(index, config, scope, pool);
        let sees_namespaces = inputs.watch_namespaces(index, config, scope, pool);
        match inputs.members.clone() {
            Some(source) if inputs.rely_on(index, source.clone()) && sees_namespaces => {
                inputs.read_members(index, config, scope, &source);
                inputs.read_promised_slots(index, config, id, &source);
                inputs.read_occupied_slots(index, scope);
                // A pool that has been working goes on, and only names what it ignores.
                if pool.is_new && inputs.observed.members.is_empty() {
                    inputs.policy.problems.extend(inputs.policy.warnings.iter().cloned());
                }
            }
            _ => inputs.policy.visibility = Visibility::PendingClaims,
        }
        if let Ok(compiled) = &pool.compiled {
            let retained = inputs.observed.companions.iter().filter(|companion| companion.retained.is_some());
            let in_use = retained.filter_map(|companion| companion.slot.as_deref()).collect();
            compiled.add_retained(&mut inputs.policy.slots, &in_use);
        }
        inputs.read_teams(index, config, scope, pool);
        inputs.read_group(index, config, id, pool);
        inputs
    }

    fn find_members(&mut self, index: &Index, config: &Config, scope: &Scope, pool: &PoolRecord) {
        let found = MemberSource::of(index, config, scope, pool, &self.policy.version, &self.observed.claims);
        if found.is_earlier_kind {
            self.policy.visibility = Visibility::Claims;
        }
        // The version stays as it was, so that a restart looks for the members again.
        if found.problem.is_some() {
            self.policy.version = last_version(pool);
        }
        self.policy.problems.extend(found.problem);
        self.sources.extend(found.searched.into_iter().chain(pool.member_source()));
        self.members = found.members;
    }

    /// A pool that lost its finalizer may have left members behind.
    fn read_orphans(&mut self, index: &'a Index, config: &Config, scope: &'a Scope) {
        self.policy.visibility = Visibility::NoPool;
        if has_namespaces_left(index, config, scope) {
            self.sources.push(Source::MemberNamespaces);
        }
        // A member whose namespace has lost the pool's label is no longer accepted, but is still reported.
        let has_members = |source: &&Source| {
            let mut elsewhere = index.group(source, scope).filter(|it| it.id.namespace != *scope.namespace());
            index.members_of(source, scope).next().is_some() || elsewhere.next().is_some()
        };
        let with_members = index.member_sources().filter(has_members);
        let namespaces = index.group(&Source::MemberNamespaces, scope).filter_map(|it| it.as_member_namespace());
        let with_namespaces = namespaces.map(|stored| Source::Members(stored.member_kind.clone()));
        if let Some(source) = with_members.cloned().chain(with_namespaces).find(|it| index.failure(it).is_none()) {
            self.policy.visibility = Visibility::Orphans;
            self.sources.push(source.clone());
            self.read_members(index, config, scope, &source);
            self.members = Some(source);
        } else if scope.pool().is_some()
            && self.observed.claims.iter().any(|claim| claim.in_status.is_some() && !claim.lost)
        {
            // Nothing says any more of which kind the claim's member is.
            self.sources.extend(config.member_kinds.iter().map(|known| Source::Members(known.kind.clone())));
        }
    }

    /// Notes that the pool needs this watch, and its failure if it has failed. Returns whether it is sound.
    pub(super) fn rely_on(&mut self, index: &Index, source: Source) -> bool {
        let failure = index.failure(&source);
        self.policy.problems.extend(failure.map(|failure| failure.message.clone()));
        self.policy.unanswered.extend(failure.filter(|it| it.is_unanswered).map(|it| it.message.clone()));
        self.sources.push(source);
        failure.is_none()
    }

    pub(super) fn read_spec(
        &mut self,
        index: &Index,
        config: &Config,
        id: &Id,
        pool: &PoolRecord,
        compiled: &Compiled,
    ) {
        self.policy = compiled.policy.clone();
        // A slip in a schedule or in `autoscale` must not cost the members that they had asked for.
        if !compiled.knows_size {
            self.policy.size = self.policy.size.max(pool.status.target_size.unwrap_or(0));
        }
        self.policy.deferred_by = pool.deferred.then(|| format!("{} {}", config.pool_kind.name(), id.name));
        for needed @ Needed { kind, name, .. } in &compiled.dependencies {
            let source = Source::Dependency(kind.clone(), id.sibling(name));
            let found = index.get(&source, &id.sibling(name)).map(|record| &record.body);
            match (self.rely_on(index, source), found) {
                (true, Some(Body::Dependency(dependency))) if needed.is_tracked => {
                    self.track(config, needed, dependency)
                }
                (true, None) => {
                    let problem =
                        format!("{}: {kind} {name} is missing", if needed.is_addon { "addons" } else { "dependsOn" });
                    self.missing.push(problem.clone());
                    self.policy.problems.push(problem);
                }
                _ => {}
            }
        }
        // While a tracked dependency or an addon is away, the version stays as it was.
        let tracked = compiled.spec.depends_on.iter().filter(|needed| needed.track_content).count();
        let is_whole = self.tracked.len() == tracked + compiled.spec.addons.len();
        self.policy.version = if is_whole { compiled.version(&self.tracked) } else { last_version(pool) };
        self.read_objects_to_copy(index, id, compiled);
        for kind in &compiled.companion_kinds {
            self.rely_on(index, Source::Companions(kind.clone()));
        }
    }

    fn track(&mut self, config: &Config, Needed { kind, name, is_addon, .. }: &Needed, found: &DependencyRecord) {
        if found.deferred {
            self.policy.deferred_by.get_or_insert_with(|| format!("{kind} {name}"));
        }
        let lacks = |field, label, purpose| {
            format!("{field}: {kind} {name} needs the label {}=true before {purpose}", config.domain.key(label))
        };
        let digest = match &found.addon {
            _ if !is_addon => {
                found.content_digest.clone().ok_or_else(|| lacks("dependsOn", Key::TRACK, "its content is tracked"))
            }
            None => Err(lacks("addons", Key::ADDON, "it is applied")),
            Some(addon) => {
                self.addons.push(addon.clone());
                addon.manifests.as_ref().map(|_| addon.digest.clone()).map_err(|problem| format!("addons: {problem}"))
            }
        };
        match digest {
            Ok(content_digest) => self.tracked.push(Tracked {
                kind: kind.clone(),
                name: name.clone(),
                content_digest,
                is_addon: *is_addon,
            }),
            Err(problem) => self.policy.problems.push(problem),
        }
    }

    fn read_members(&mut self, index: &'a Index, config: &Config, scope: &'a Scope, source: &Source) {
        let records = index.table(source).map(|table| table.group(scope));
        self.observed.members.reserve(records.as_ref().map_or(0, ExactSizeIterator::len));
        let compiled = scope.pool().and_then(|id| index.pool(id)?.compiled.as_deref().ok());
        let tracking_labels = compiled.filter(|compiled| compiled.tracks_labels());
        for record in records.into_iter().flatten().filter_map(|record| index.accepted_member(record)) {
            self.observed.members.push(&record.member);
            self.observed.moved_claims.extend(moved_claim(index, scope, &record.member));

            if tracking_labels.is_some_and(|compiled| !record.has_labels_of(compiled)) {
                self.policy.members_with_old_labels.insert(record.member.name.clone());
            }
        }
        self.observed.named_members = named_members(index, scope, source);
        // Those in a member's own namespace go with that namespace.
        let companions = index.companions(scope).filter(|(_, record)| record.id.namespace == *scope.namespace());
        self.observed.companions =
            companions.filter_map(|(_, record)| Some(&record.as_companion()?.companion)).collect();
        self.read_namespaces(index, scope, source);
        // Trouble with these watches concerns only claims with subjects, and is reported on them.
        if config.claims.exists() {
            self.sources.extend([Source::Roles, Source::RoleBindings]);
        }
        self.read_grants(index, scope, source);
    }

    fn read_grants(&mut self, index: &'a Index, scope: &Scope, members: &Source) {
        let mut grants = BTreeMap::new();
        for binding in index.group(&Source::RoleBindings, scope).filter_map(|record| record.as_grant()) {
            grants.insert(&binding.grant.claim_uid, &binding.grant);
        }
        for role in index.group(&Source::Roles, scope).filter_map(|record| record.as_grant()) {
            let secret = || {
                let claim = &index.get(&Source::Claims, &scope.id_of(&role.grant.claim))?.as_claim()?.claim;
                // A member in its own namespace is not found here, since its claim's Role names a copy.
                let member = index.get(members, &scope.id_of(&claim.pairing()?.member))?.as_member()?;
                Some(&member.kubeconfig.as_ref()?.name)
            };
            let is_current = role.secret.is_some() && role.secret.as_ref() == secret();
            if is_current && grants.contains_key(&role.grant.claim_uid) {
                self.observed.claims_with_access.push(&role.grant.claim_uid);
            }
            grants.entry(&role.grant.claim_uid).or_insert(&role.grant);
        }
        if self.sources.contains(&Source::MemberNamespaces) {
            for copy in index.group(&Source::Copies, scope).filter_map(|record| record.as_grant()) {
                grants.entry(&copy.grant.claim_uid).or_insert(&copy.grant);
            }
            for held in index.members_of(members, scope).filter(|held| held.own_namespace.is_some()) {
                self.note_if_copy_is_current(index, scope, held);
            }
        }
        self.observed.grants = grants.into_values().collect();
    }
}

/// A member that the pool says was not stored as sent.
pub(crate) fn altered_earlier(name: &str) -> AlteredMember {
    AlteredMember::new(name, "members were not stored with the labels and annotations that they were sent with")
}

fn last_version(pool: &PoolRecord) -> Version {
    pool.status.version.as_deref().unwrap_or_default().into()
}

/// Whatever its annotations say, a claim that holds one of our members is ours.
fn is_served_in(index: &Index, scope: &Scope, record: &Record) -> bool {
    let holds_ours = |claim: &Claim| {
        let Some(id) = claim.pairing().map(|pairing| index.member_id(scope, &pairing.member)) else { return false };
        let mut members = index.member_sources().filter_map(|source| index.get(source, &id)?.as_member());
        members.any(|stored| stored.member.mark.as_ref().is_some_and(|mark| mark.claim == claim.name))
    };
    record.scope == *scope
        && record.as_claim().is_some_and(|stored| {
            if stored.claim.is_cross_namespace {
                index.admits(record)
            } else {
                !stored.is_foreign || holds_ours(&stored.claim)
            }
        })
}

fn moved_claim<'a>(index: &'a Index, pool: &Scope, member: &Member) -> Option<&'a Claim> {
    let record = index.get(&Source::Claims, &pool.claim_id(&member.mark.as_ref()?.claim))?;
    record.as_claim().filter(|_| !is_served_in(index, pool, record)).map(|record| &record.claim)
}

/// The pool's unmarked members that some claim in the namespace names, with the member's UID as its token. After a
/// restore, that is the UID that the member recorded.
fn named_members<'a>(index: &'a Index, pool: &'a Scope, members: &Source) -> Vec<&'a Member> {
    let mut named = BTreeMap::new();
    let without_pool =
        index.table(&Source::Claims).into_iter().flat_map(|claims| claims.without_pool_in(pool.namespace()));
    let claims = index.claims_in(pool).chain(without_pool);
    for claim in claims.filter_map(|record| Some(&record.as_claim()?.claim)).filter(|claim| !claim.is_cross_namespace) {
        for pairing in claim
            .in_status
            .iter()
            .chain(claim.in_annotation.iter().filter(|named| claim.in_status.as_ref() != Some(named)))
        {
            if let Some(record) = index.get(members, &index.member_id(pool, &pairing.member))
                && let Some(stored) = index.accepted_member(record).filter(|stored| stored.member.mark.is_none())
                && record.scope == *pool
                && let Some(token) = pairing.token.as_deref()
                && (token == &*record.uid || Some(token) == stored.member.origin.earlier_uid())
            {
                named.insert(&record.id, &stored.member);
            }
        }
    }
    named.into_values().collect()
}
