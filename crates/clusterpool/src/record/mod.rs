//! The small records kept in place of whole objects. Each object is parsed once, as it arrives.

mod claim;
mod made;
mod member;
mod pool;
mod surroundings;

use std::{
    collections::HashSet,
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

use clusterpool_core::{Time, Version};

pub(crate) use self::{
    claim::ClaimRecord,
    made::{CompanionRecord, GrantRecord, alert_rule_digest, grant_name, secret_rules},
    member::MemberRecord,
    pool::{ALERTS_CONDITION, PoolRecord},
    surroundings::{DependencyRecord, QuotaLine},
};
use crate::{
    Config,
    domain::{Domain, Key},
    object::{Id, Kind, Raw, from_api_time},
};

/// One watch, and the table that it fills.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Source {
    Pools,
    Claims,
    Members(Kind),
    Companions(Kind),
    Roles,
    RoleBindings,
    AlertRules,
    Quotas,
    /// Watched by name, so that no other Secret ever reaches the controller.
    Dependency(Kind, Id),
}

impl Source {
    pub fn kind(&self, config: &Config) -> Kind {
        match self {
            Self::Pools => config.pool_kind.clone(),
            Self::Claims => config.claim_kind.clone(),
            Self::Members(kind) | Self::Companions(kind) | Self::Dependency(kind, _) => kind.clone(),
            Self::Roles => Kind::new("rbac.authorization.k8s.io/v1", "Role"),
            Self::RoleBindings => Kind::new("rbac.authorization.k8s.io/v1", "RoleBinding"),
            Self::AlertRules => Kind::new("monitoring.coreos.com/v1", "PrometheusRule"),
            Self::Quotas => Kind::new("v1", "ResourceQuota"),
        }
    }

    /// The label that objects of this source carry. Its value names their pool.
    pub fn label(&self) -> Option<Key> {
        match self {
            Self::Members(_) => Some(Key::POOL),
            Self::Companions(_) | Self::Roles | Self::RoleBindings | Self::AlertRules => Some(Key::MADE_FOR),
            Self::Pools | Self::Claims | Self::Quotas | Self::Dependency(..) => None,
        }
    }
}

/// One object at one resourceVersion.
#[derive(Clone)]
pub(crate) struct Record {
    pub id: Id,
    pub uid: Box<str>,
    pub resource_version: Box<str>,
    /// The pool that it is filed under, or its namespace's lobby.
    pub pool: Id,
    pub body: Body,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Body {
    Pool(Box<PoolRecord>),
    Claim(Box<ClaimRecord>),
    Member(MemberRecord),
    Companion(Box<CompanionRecord>),
    Grant(Box<GrantRecord>),
    /// A digest of the rule's spec.
    AlertRule(String),
    Quota(Vec<QuotaLine>),
    Dependency(DependencyRecord),
}

impl Record {
    pub fn as_pool(&self) -> Option<&PoolRecord> {
        if let Body::Pool(pool) = &self.body { Some(pool) } else { None }
    }

    pub fn as_claim(&self) -> Option<&ClaimRecord> {
        if let Body::Claim(claim) = &self.body { Some(claim) } else { None }
    }

    pub fn as_member(&self) -> Option<&MemberRecord> {
        if let Body::Member(member) = &self.body { Some(member) } else { None }
    }

    pub fn as_companion(&self) -> Option<&CompanionRecord> {
        if let Body::Companion(companion) = &self.body { Some(companion) } else { None }
    }

    pub fn as_grant(&self) -> Option<&GrantRecord> {
        if let Body::Grant(grant) = &self.body { Some(grant) } else { None }
    }

    /// The groups that it is filed under: its pool and, for a claim that may still move, the lobby too.
    pub fn groups(&self) -> impl Iterator<Item = Id> {
        let may_move = !self.pool.is_lobby() && self.as_claim().is_some_and(ClaimRecord::may_move);
        std::iter::once(self.pool.clone()).chain(may_move.then(|| self.pool.lobby()))
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.id, self.resource_version)
    }
}

/// The UID and resourceVersion stand for the rest.
impl Hash for Record {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.uid, &self.resource_version).hash(state);
    }
}

/// Turns objects into records.
#[derive(Debug, Clone)]
pub(crate) struct Reader {
    pub config: Arc<Config>,
    /// Whether objects are seen as they change. If not, nothing is known of when a state began.
    is_live: bool,
    /// Thousands of members share a few versions.
    versions: HashSet<Version>,
}

/// One object being read.
struct Reading<'a> {
    raw: &'a Raw,
    id: &'a Id,
    domain: &'a Domain,
    previous: Option<&'a Record>,
    now: Time,
}

impl<'a> Reading<'a> {
    fn label(&self, key: Key) -> Option<&'a str> {
        self.domain.find(self.raw.meta.labels.as_ref(), key).filter(|value| !value.is_empty())
    }

    fn annotation(&self, key: Key) -> Option<&'a str> {
        self.domain.find(self.raw.meta.annotations.as_ref(), key).filter(|value| !value.is_empty())
    }

    fn time(&self, key: Key) -> Option<Time> {
        self.annotation(key)?.parse().ok()
    }

    fn is_deferred(&self) -> bool {
        self.domain.find(self.raw.meta.annotations.as_ref(), Key::DEFERRED).is_some_and(|value| value != "false")
    }

    fn uid(&self) -> &'a str {
        self.raw.meta.uid.as_deref().unwrap_or_default()
    }

    fn created(&self) -> Time {
        self.raw.meta.creation_timestamp.as_ref().map_or(self.now, from_api_time)
    }
}

impl Reader {
    pub fn new(config: Arc<Config>, is_live: bool) -> Self {
        Self { config, is_live, versions: HashSet::new() }
    }

    /// `None` if the object lacks its source's label, and so is not ours.
    pub fn read(&mut self, source: &Source, raw: &Raw, previous: Option<&Record>, now: Time) -> Option<Record> {
        let config = self.config.clone();
        let id = previous.map_or_else(|| raw.id(), |previous| previous.id.clone());
        let previous = previous.filter(|previous| Some(&*previous.uid) == raw.meta.uid.as_deref());
        let reading = Reading { raw, id: &id, domain: &config.domain, previous, now };
        let mut pool = match source.label() {
            Some(label) => id.sibling(reading.label(label)?),
            None if *source == Source::Pools => id.clone(),
            None => id.lobby(),
        };
        let body = match source {
            Source::Pools => Body::Pool(Box::new(PoolRecord::read(&reading, &config))),
            Source::Claims => {
                let claim = ClaimRecord::read(&reading);
                pool = claim.pool.as_ref().map_or(pool, |name| id.sibling(name));
                Body::Claim(Box::new(claim))
            }
            Source::Members(kind) => {
                let mut record = MemberRecord::read(&reading, config.provider(kind)?, self.is_live);
                record.member.version = reading.annotation(Key::VERSION).map(|text| self.shared_version(text));
                Body::Member(record)
            }
            Source::Companions(kind) => Body::Companion(Box::new(CompanionRecord::read(&reading, kind))),
            Source::Roles | Source::RoleBindings => Body::Grant(Box::new(GrantRecord::read(&reading)?)),
            Source::AlertRules => Body::AlertRule(alert_rule_digest(&serde_json::from_str(raw.json()).ok()?)),
            Source::Quotas => Body::Quota(QuotaLine::read(&reading)),
            Source::Dependency(kind, _) => Body::Dependency(DependencyRecord::read(&reading, kind)),
        };
        let resource_version = raw.meta.resource_version.as_deref().unwrap_or_default().into();
        Some(Record { uid: reading.uid().into(), id, resource_version, pool, body })
    }

    fn shared_version(&mut self, text: &str) -> Version {
        if self.versions.len() > 4096 {
            self.versions.clear();
        }
        let version = Version::from(text);
        self.versions.get(&version).cloned().unwrap_or_else(|| {
            self.versions.insert(version.clone());
            version
        })
    }
}
