//! The labels and annotations that hold the controller's state. Users store these, so none may be renamed.

use std::collections::BTreeMap;

use kube::core::ObjectMeta;
use serde_json::Value;

pub(crate) const STOCK_DOMAIN: &str = "clusterpool.rs";

/// The prefix of every key, and the API group of claims. It keeps embedders apart.
#[derive(Debug, Clone)]
pub(crate) struct Domain {
    name: String,
}

/// The part of a key after the domain.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Key(&'static str);

impl Key {
    /// What follows the domain.
    pub const fn suffix(self) -> &'static str {
        self.0
    }

    /// Label on a member, and annotation on a claim with a selector: its pool.
    pub const POOL: Self = Self("pool");
    /// On all that a controller makes, and on the claims that it takes: the kind of its pools, as `Kind.group`.
    pub const POOL_KIND: Self = Self("pool-kind");
    /// On a marked member: the kind of its claim, if that is an embedder's own.
    pub const CLAIM_KIND: Self = Self("claim-kind");
    /// On a member: the version it was built from.
    pub const VERSION: Self = Self("version");
    /// On a member or grant: the claim's name.
    pub const CLAIM: Self = Self("claim");
    /// On a member, in place of `CLAIM`: a claim in another namespace, as `NAMESPACE/NAME`.
    pub const CLAIM_REF: Self = Self("claim-ref");
    /// Label beside `CLAIM_REF`: the claim's namespace.
    pub const TEAM: Self = Self("team");
    /// On a claim, and copied to its member: the job that made the claim, such as the URL of a CI run.
    pub const JOB: Self = Self("job");
    /// Beside `CLAIM_REF`: when the pool's maximum lifetime ends the claim.
    pub const CLAIM_ENDS: Self = Self("claim-ends");
    /// Label on a copy of a kubeconfig: the pool of its member.
    pub const COPY_FOR: Self = Self("copy-for");
    /// On a member's own namespace, and on all that is made outside a pool's namespace: that pool's namespace.
    pub const POOL_NAMESPACE: Self = Self("pool-namespace");
    /// On a copy: the object and resourceVersion that it was made from, and for a kubeconfig the key.
    pub const COPY_OF: Self = Self("copy-of");
    /// On a copy: a digest of its data as it was written.
    pub const COPY_DIGEST: Self = Self("copy-digest");
    /// Label on a member or grant: the claim's UID.
    pub const CLAIM_UID: Self = Self("claim-uid");
    /// On a claim, a companion or a member's own namespace: the member's name.
    pub const MEMBER: Self = Self("member");
    /// On a member's own namespace: the kind of the member, as `Kind.group`.
    pub const MEMBER_KIND: Self = Self("member-kind");
    /// On a member's own namespace: "true" lifts the chart's guard on the namespace and on the copies in it.
    pub const ALLOW_DELETE: Self = Self("allow-delete");
    /// Label set by users on a Secret or ConfigMap that may be copied into the namespaces of members.
    pub const COPY: Self = Self("copy");
    /// On a member: the UID of the pool that made it. It shows a restore until the member has recorded its own UID.
    pub const POOL_UID: Self = Self("pool-uid");
    /// On a member, once it has been ready: its own UID. One that has another UID came from a backup or was moved.
    pub const MEMBER_UID: Self = Self("member-uid");
    /// On both halves of a pair: the member's first UID.
    pub const TOKEN: Self = Self("token");
    /// On both halves of a pair: when the lifetime began.
    pub const BOUND_AT: Self = Self("bound-at");
    /// On a member, companion or grant: its slot.
    pub const SLOT: Self = Self("slot");
    /// On a member: a digest of its slot's values.
    pub const SLOT_VALUES: Self = Self("slot-values");
    /// On a member: a digest of the addresses among its slot's values.
    pub const SLOT_ADDRESSES: Self = Self("slot-addresses");
    /// On a member: a digest of the labels that its template had.
    pub const TEMPLATE_LABELS: Self = Self("template-labels");
    /// On a suspended pool: its own UID. A pool that has another UID was moved while nothing could be claimed.
    pub const SUSPENDED_UID: Self = Self("suspended-uid");
    /// On a member and its companions: a random key that ties them.
    pub const COMPANION_KEY: Self = Self("companion-key");
    /// On a member, until all its companions exist.
    pub const INCOMPLETE: Self = Self("incomplete");
    /// On a member, until it is proven: what is left of its addons, late companions and checks.
    pub const PREPARING: Self = Self("preparing");
    /// On a member: the readiness checks that its pool had when it was made, as short digests with commas between.
    pub const CHECKS: Self = Self("checks");
    /// On a companion that is late or awaited: its place in `spec.companions`.
    pub const PLACE: Self = Self("place");
    /// On a companion: the condition that its member waits for.
    pub const WAIT_FOR: Self = Self("wait-for");
    /// Label set by users on a ConfigMap or Secret that may be applied inside members.
    pub const ADDON: Self = Self("addon");
    /// On an addon: the next addon is a further part of the same files.
    pub const CONTINUES: Self = Self("continues");
    /// On a member: "false" from its creation, and "true" once it has been seen ready.
    pub const PROVEN: Self = Self("proven");
    /// On one member of a kind that has many: a random text, by which a new leader learns that its watch is current.
    pub const TAKEOVER: Self = Self("takeover");
    /// On a pool of release 0.1.1, in place of `status.readinessLoss`: the member that went for losing readiness, and the newest creation time by then, as `NAME@TIME`.
    pub const READINESS_LOSS: Self = Self("lapse");
    /// On a pool of release 0.1.1, in place of `status.alteredMembers`: the members that were not stored as sent, with commas between.
    pub const ALTERED_MEMBERS: Self = Self("strays");
    /// Set on a claim by a holder that keeps renewing it: how much each renewal asks for.
    pub const RENEWAL: Self = Self("renewal");
    /// Set on a claim by its holder: a request that its member sleep or wake. On the member: the last that was carried out.
    pub const POWER: Self = Self("power");
    /// On a claimed member that has slept: whether it is asleep, waking or awake, and since when.
    pub const POWER_STATE: Self = Self("power-state");
    /// On a stale member, from the start of a swap that keeps its companions.
    pub const RETIRING: Self = Self("retiring");
    /// Label on a companion, namespace, grant or PrometheusRule that the controller made: its pool.
    pub const MADE_FOR: Self = Self("made-for");
    /// On a PrometheusRule: the labels from `spec.alerts` that its alerts can't carry, with commas between.
    pub const RULE_LABELS: Self = Self("rule-labels");
    /// On a retained companion: a digest of its spec.
    pub const RETAINED: Self = Self("retained");
    /// Set by users on a pool or tracked dependency.
    pub const DEFERRED: Self = Self("deferred");
    /// Label set by users on a Secret whose content may be tracked.
    pub const TRACK: Self = Self("track");
    /// The pool's finalizer.
    pub const FINALIZER: Self = Self("members");

    pub fn is_in_any_domain(self, key: &str) -> bool {
        key.split_once('/').is_some_and(|(_, suffix)| suffix == self.0)
    }
}

impl Domain {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into() }
    }

    pub fn as_str(&self) -> &str {
        &self.name
    }

    pub fn key(&self, key: Key) -> String {
        [&self.name, "/", key.0].concat()
    }

    fn suffix<'k>(&self, key: &'k str) -> Option<&'k str> {
        key.strip_prefix(&self.name)?.strip_prefix('/')
    }

    pub fn owns(&self, key: &str) -> bool {
        self.suffix(key).is_some()
    }

    /// The value under a key, even if it is empty.
    pub fn find<'m>(&self, map: Option<&'m BTreeMap<String, String>>, key: Key) -> Option<&'m str> {
        map?.iter().find(|(name, _)| self.suffix(name) == Some(key.0)).map(|(_, value)| value.as_str())
    }

    /// The first of our own labels, annotations and finalizers in `sent` that `stored` does not show as it was sent.
    pub fn first_not_stored(&self, sent: &Value, stored: &ObjectMeta) -> Option<String> {
        let sent = &sent["metadata"];
        for (what, field, map) in
            [("label", "labels", &stored.labels), ("annotation", "annotations", &stored.annotations)]
        {
            for (key, value) in sent[field].as_object().into_iter().flatten().filter(|(key, _)| self.owns(key)) {
                if value.as_str() != map.as_ref().and_then(|map| map.get(key)).map(String::as_str) {
                    return Some(format!("{what} {key}"));
                }
            }
        }
        let ours = self.key(Key::FINALIZER);
        let is_sent = sent["finalizers"].as_array()?.iter().any(|finalizer| *finalizer == ours);
        (is_sent != stored.finalizers.iter().flatten().any(|finalizer| *finalizer == ours))
            .then(|| format!("finalizer {ours}"))
    }

    /// Adds our own labels or annotations to an object, beside its author's.
    pub fn stamp<'v>(
        &self,
        object: &mut Value,
        field: &str,
        entries: impl IntoIterator<Item = (Key, Option<&'v str>)>,
    ) {
        for (key, value) in entries.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            object["metadata"][field][self.key(key)] = value.into();
        }
    }

    /// Labels or annotations for a body or a merge patch. `None` removes the key.
    pub fn entries<'v>(&self, entries: impl IntoIterator<Item = (Key, Option<&'v str>)>) -> serde_json::Value {
        entries.into_iter().map(|(key, value)| (self.key(key), value)).collect()
    }
}
