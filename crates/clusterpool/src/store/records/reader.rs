use std::{
    collections::{BTreeSet, HashSet},
    hash::Hash,
    sync::Arc,
};

use chrono::TimeDelta;
use clusterpool_core::{MonotonicTime, Time, Version};

use super::{
    AlertRuleRecord, Body, ClaimRecord, CompanionRecord, DependencyRecord, GrantRecord, MemberRecord, NamespaceRecord,
    PoolRecord, QuotaLine, Record, parsed::Parsed, reading::Reading,
};
use crate::{
    Config,
    k8s::{Id, Key, Raw, names::is_namespace},
    store::{Scope, Source},
};

/// Turns objects into records.
#[derive(Debug, Clone)]
pub(crate) struct Reader {
    pub config: Arc<Config>,
    /// Whether objects are seen as they change. If not, nothing is known of when a state began.
    is_live: bool,
    /// How far the API server's clock is ahead of the monotonic one. Unset if the caller has only one clock.
    pub server_offset: Option<TimeDelta>,
    /// Thousands of members share a few versions.
    versions: HashSet<Version>,
    /// And a few sets of labels.
    label_keys: Vec<Arc<BTreeSet<String>>>,
    /// And a few pools.
    pools: HashSet<Id>,
}

/// How an object reached the reader.
pub(crate) struct Delivery {
    /// It has just changed, so if it is unknown it has just been made.
    pub is_news: bool,
    pub parsed: Option<Parsed>,
}

impl Reader {
    pub fn for_engine(config: Arc<Config>) -> Self {
        Self { server_offset: Some(TimeDelta::zero()), ..Self::new(config, true) }
    }
    pub fn new(config: Arc<Config>, is_live: bool) -> Self {
        let (versions, label_keys, pools) = Default::default();
        Self { config, is_live, server_offset: None, versions, label_keys, pools }
    }

    /// `None` if the object is not ours: it lacks its source's label, or belongs to another kind of pool.
    pub fn read(&mut self, source: &Source, raw: &Raw, previous: Option<&Record>, now: Time) -> Option<Record> {
        self.read_as(Delivery { is_news: false, parsed: None }, source, raw, previous, now)
    }

    pub fn read_as(
        &mut self,
        Delivery { is_news, parsed }: Delivery,
        source: &Source,
        raw: &Raw,
        previous: Option<&Record>,
        now: Time,
    ) -> Option<Record> {
        let config = self.config.clone();
        let mut id = previous.map_or_else(|| raw.id(), |previous| previous.id.clone());
        let previous = previous.filter(|previous| Some(&*previous.uid) == raw.meta.uid.as_deref());
        let reading = Reading { raw, id: &id, domain: &config.domain, now };
        let is_foreign = reading.annotation(Key::POOL_KIND).is_some_and(|kind| kind != config.pool_kind_name());
        // A claim is always kept, since its owner can edit this, and a claim that is not seen looks released.
        if is_foreign && source.label().is_some() {
            return None;
        }
        let mut scope = match source.label() {
            Some(label) => Scope::Pool(shared(&mut self.pools, pool_of(source, &reading, reading.label(label)?)?)),
            None if *source == Source::Pools => Scope::Pool(id.clone()),
            None => Scope::namespace_of(&id),
        };
        let body = match source {
            Source::Pools => {
                Body::Pool(Box::new(PoolRecord::read(&reading, previous.and_then(Record::as_pool), parsed, &config)))
            }
            Source::Claims => {
                let previous = previous.and_then(Record::as_claim);
                let mut claim = ClaimRecord { is_foreign, ..ClaimRecord::read(&reading, previous, &config.claims) };
                claim.claim.created_locally =
                    previous.map_or_else(|| self.created_locally(&reading, is_news), |it| it.claim.created_locally);
                if let Some(pools) = &claim.pool_namespace {
                    // Its pool can't be seen from here, and another controller may serve it.
                    scope = Some(Scope::Namespace(pools.as_str().into())).filter(|_| config.serves_teams())?;
                }
                if let Some(pool) = &claim.pool {
                    scope = Scope::Pool(scope.id_of(pool));
                }
                Body::Claim(Box::new(claim))
            }
            Source::Members(kind) => {
                let mut record = MemberRecord::read(
                    &reading,
                    previous.and_then(Record::as_member),
                    config.find_member_kind(kind)?,
                    &config,
                    self.is_live,
                );
                record.member.version =
                    reading.annotation(Key::VERSION).map(|text| shared(&mut self.versions, text.into()));
                record.own_namespace = (id.namespace != *scope.namespace()).then(|| id.namespace.clone());
                record.member.has_own_namespace = record.own_namespace.is_some();
                record.label_keys = self.shared_label_keys(&reading);
                // An old cluster that has just been given the pool's label is news too.
                let is_new = is_news && reading.annotation(Key::PROVEN) == Some("false");
                record.member.created_locally = match previous.and_then(Record::as_member) {
                    Some(previous) => previous.member.created_locally,
                    None => self.created_locally(&reading, is_new),
                };
                Body::Member(record)
            }
            Source::Companions(kind) => Body::Companion(Box::new(CompanionRecord::read(&reading, kind))),
            Source::Roles | Source::RoleBindings | Source::Copies => {
                match reading.annotation(Key::POOL_NAMESPACE) {
                    None => {}
                    Some(pools) if config.serves_teams() && is_namespace(pools) && pools != &*id.namespace => {
                        scope = Scope::Team { pools: pools.into(), team: id.namespace.clone() };
                    }
                    _ => return None,
                }
                Body::Grant(Box::new(GrantRecord::read(&reading, &scope)?))
            }
            Source::MemberNamespaces => {
                Body::MemberNamespace(Box::new(NamespaceRecord::read(&reading, scope.namespace(), &config)?))
            }
            Source::Namespaces => Body::Namespace(raw.meta.labels.clone().unwrap_or_default()),
            Source::Originals(_) => Body::Original,
            Source::AlertRules => {
                Body::AlertRule(AlertRuleRecord::of(&serde_json::from_str(raw.json()).ok()?, &config.domain))
            }
            Source::Leftovers => return None,
            Source::Quotas => Body::Quota(QuotaLine::read(&reading)),
            Source::Dependency(kind, _) => Body::Dependency(match parsed {
                Some(Parsed::Dependency(dependency)) => dependency,
                _ => DependencyRecord::read(&reading, kind),
            }),
        };
        let resource_version = raw.meta.resource_version.as_deref().unwrap_or_default().into();
        let uid = reading.uid().into();
        if id.namespace == *scope.namespace() {
            // One copy of the text serves all of a pool's members.
            id.namespace = scope.namespace().clone();
        }
        Some(Record { id, uid, resource_version, scope, body })
    }

    /// An object's creation time on our own clock, so that its age does not depend on the API server's.
    fn created_locally(&self, reading: &Reading<'_>, is_new: bool) -> Option<MonotonicTime> {
        let by_the_server = reading.created().checked_sub_signed(self.server_offset?)?;
        // The server's time has whole seconds, so this is as near as the two can be known to agree.
        let agrees = (reading.now - by_the_server).abs() < TimeDelta::seconds(2);
        Some(if is_new && !agrees { reading.now } else { by_the_server.min(reading.now) })
    }

    fn shared_label_keys(&mut self, reading: &Reading<'_>) -> Option<Arc<BTreeSet<String>>> {
        let labels = reading.raw.meta.labels.iter().flat_map(|labels| labels.keys());
        let keys = labels.filter(|key| !reading.domain.owns(key));
        keys.clone().next()?;
        if let Some(known) = self.label_keys.iter().find(|known| known.iter().eq(keys.clone())) {
            return Some(known.clone());
        }
        if self.label_keys.len() >= 64 {
            self.label_keys.clear();
        }
        Some(self.label_keys.push_mut(Arc::new(keys.cloned().collect())).clone())
    }
}

/// The equal value that was seen before, if any, so that both use the same memory.
fn shared<T: Clone + Eq + Hash>(known: &mut HashSet<T>, value: T) -> T {
    if known.len() > 4096 {
        known.clear();
    }
    known.get(&value).cloned().unwrap_or_else(|| {
        known.insert(value.clone());
        value
    })
}

/// The pool of this name that the object belongs to.
fn pool_of(source: &Source, reading: &Reading<'_>, name: &str) -> Option<Id> {
    let namespace = match source {
        Source::Members(_) => reading.pool_namespace(&reading.id.name)?,
        Source::Companions(_) => reading.pool_namespace(reading.annotation(Key::MEMBER).unwrap_or_default())?,
        Source::MemberNamespaces => reading.annotation(Key::POOL_NAMESPACE)?,
        _ => &reading.id.namespace,
    };
    Some(Id::new(namespace, name))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::k8s::Kind;

    #[test]
    fn the_members_of_one_pool_share_the_text_of_its_name_and_namespace() {
        let mut reader = Reader::new(Arc::new(Config::default()), false);
        let source = Source::Members(Kind::new("cluster.x-k8s.io/v1beta2", "Cluster"));
        let [first, second, elsewhere] = [("team", "a"), ("team", "b"), ("other", "c")].map(|(namespace, name)| {
            let metadata = json!({"namespace": namespace, "name": name, "labels": {"clusterpool.rs/pool": "ci"}});
            let raw = Raw::from_value(&json!({"metadata": metadata})).unwrap();
            reader.read(&source, &raw, None, Time::UNIX_EPOCH).unwrap()
        });

        assert!(Arc::ptr_eq(&first.id.namespace, &second.id.namespace));
        assert!(Arc::ptr_eq(&first.scope.pool().unwrap().name, &second.scope.pool().unwrap().name));
        assert_eq!((elsewhere.id, elsewhere.scope), (Id::new("other", "c"), Scope::Pool(Id::new("other", "ci"))));
    }
}
