use std::{collections::BTreeMap, sync::Arc};

use clusterpool_core::{Memory, ReadinessLoss, Time, conditions, reasons};
use serde::Deserialize;
use serde_json::Value;

use super::{
    parsed::{LastGoodSpec, Parsed, compile, read_spec},
    reading::Reading,
    status::split,
};
use crate::{
    Config,
    api::{Alerts, ClusterPoolStatus},
    embed::DynMemberKind,
    k8s::{Key, Kind, field},
    spec::Compiled,
    store::Source,
};

/// A pool stops at the first, so it has only those that were sent together.
const MOST_ALTERED: usize = 256;

#[derive(Debug, Clone)]
pub(crate) struct PoolRecord {
    /// An error if the spec can't be read at all.
    pub compiled: Result<Arc<Compiled>, String>,
    /// Unset if the pool has no last good version, or its present spec can't be read.
    pub last_good: Option<LastGoodSpec>,
    /// Unset if the member kind is unknown or not allowed.
    pub member_kind: Option<Arc<DynMemberKind>>,
    /// With our own conditions only.
    pub status: ClusterPoolStatus,
    pub foreign_conditions: Vec<Value>,
    pub labels: BTreeMap<String, String>,
    pub finalizers: Vec<String>,
    pub generation: Option<i64>,
    /// What release 0.1.1 kept in annotations, until the status has it and they are removed.
    pub memory_in_annotations: Option<Box<Memory>>,
    /// As its spec last said, if that can't be read now.
    pub suspended: bool,
    /// The UID that it recorded as its own when it was suspended.
    pub suspended_uid: Option<String>,
    /// That UID is not its own, so it was saved while suspended and then made again.
    pub was_moved: bool,
    /// No controller has taken it on.
    pub is_new: bool,
    /// When it was seen to stop being suspended.
    pub resumed: Option<Time>,
    pub deferred: bool,
    pub deleting: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StatusOnly<S> {
    status: S,
}

fn is_our_condition(kind: &str) -> bool {
    use conditions::{
        ALERTS_CONFIGURED, ALL_MEMBERS_CURRENT, CAPACITY_AVAILABLE, MEMBERS_HEALTHY, PROGRESSING, READY, SIZED,
        THROTTLED, UPDATE_DEFERRED, VALID,
    };
    matches!(
        kind,
        READY
            | VALID
            | ALL_MEMBERS_CURRENT
            | PROGRESSING
            | CAPACITY_AVAILABLE
            | THROTTLED
            | UPDATE_DEFERRED
            | MEMBERS_HEALTHY
            | SIZED
            | ALERTS_CONFIGURED
    )
}

/// Nearly every status is wholly ours, and needs no slower second look.
pub(super) fn read_status(json: &str, config: &Config) -> (ClusterPoolStatus, Vec<Value>) {
    let is_summary = |kind: &str| matches!(kind, conditions::RECONCILING | conditions::STALLED);
    let is_ours = |kind: &str| is_our_condition(kind) || (is_summary(kind) && !config.has_own_pool_kind());
    match serde_json::from_str::<StatusOnly<ClusterPoolStatus>>(json) {
        Ok(StatusOnly { status }) if status.conditions.iter().all(|it| is_ours(&it.type_)) => (status, Vec::new()),
        _ => split(serde_json::from_str::<StatusOnly<Value>>(json).unwrap_or_default().status, is_ours),
    }
}

impl PoolRecord {
    pub(super) fn read(
        reading: &Reading<'_>,
        previous: Option<&Self>,
        parsed: Option<Parsed>,
        config: &Config,
    ) -> Self {
        let (json, meta) = (reading.raw.json(), &reading.raw.meta);
        // Most changes are to the status. An embedder may make its spec from any part of its pool.
        let has_same_spec = |previous: &Self| {
            previous.generation == meta.generation && meta.generation.is_some() && !config.has_own_pool_kind()
        };
        let unchanged = |previous: &Self| (previous.compiled.clone(), previous.last_good.clone());
        let (compiled, known_last_good) = match (previous, parsed) {
            (Some(previous), _) if has_same_spec(previous) => unchanged(previous),
            (_, Some(Parsed::Spec(compiled, last_good))) => (compiled, last_good),
            _ => match (read_spec(config, reading.raw), previous) {
                (Ok(spec), Some(previous)) if previous.compiled.as_ref().is_ok_and(|it| it.spec == spec) => {
                    unchanged(previous)
                }
                (spec, _) => (spec.map(|spec| compile(config, reading.id, spec)), None),
            },
        };
        let member_kind = match &compiled {
            Ok(compiled) => Kind::of(&compiled.spec.template).and_then(|kind| config.find_member_kind(&kind)),
            Err(_) => guess_member_kind(config, json).or(previous.and_then(|previous| previous.member_kind.as_ref())),
        };
        let (status, foreign_conditions) = read_status(json, config);
        let says_so = || status.condition(conditions::PROGRESSING).is_some_and(|it| it.reason == reasons::SUSPENDED);
        let was_suspended = previous.map_or_else(says_so, |previous| previous.suspended);
        let suspended = compiled.as_ref().map_or(was_suspended, |compiled| compiled.spec.suspend);
        let resumed = if was_suspended && !suspended { Some(reading.now) } else { previous.and_then(|it| it.resumed) };
        let suspended_uid = reading.annotation(Key::SUSPENDED_UID);
        let has_finalizer = meta.finalizers.iter().flatten().any(|it| *it == config.domain.key(Key::FINALIZER));
        let was_valid = status.condition(conditions::VALID).is_some_and(|valid| valid.status == "True");
        let last_good = |current| LastGoodSpec::of(config, reading.id, current, &status, known_last_good);
        Self {
            last_good: compiled.as_ref().ok().and_then(last_good),
            compiled,
            suspended_uid: suspended_uid.map(Into::into),
            was_moved: suspended_uid.is_some_and(|uid| uid != reading.uid()),
            is_new: !has_finalizer && !was_valid,
            member_kind: member_kind.cloned(),
            status,
            foreign_conditions,
            labels: meta.labels.clone().unwrap_or_default(),
            finalizers: meta.finalizers.clone().unwrap_or_default(),
            generation: meta.generation,
            memory_in_annotations: memory_in_annotations(reading).map(Box::new),
            suspended,
            resumed,
            deferred: reading.is_deferred(),
            deleting: reading.raw.is_deleting(),
        }
    }

    pub fn member_source(&self) -> Option<Source> {
        self.member_kind.as_ref().map(|member_kind| Source::Members(member_kind.kind.clone()))
    }

    /// The name and size of the limit that it shares. A pool whose spec can't be read stays in its last group.
    pub fn shared_limit(&self) -> Option<(&str, u32)> {
        match &self.compiled {
            Ok(compiled) => compiled.spec.shared_limit.as_ref().map(|limit| (limit.name.as_str(), limit.max_size)),
            Err(_) => self.status.shared_limit.as_ref().map(|limit| (limit.name.as_str(), limit.max_size)),
        }
    }

    pub fn alerts(&self) -> Option<&Alerts> {
        self.compiled.as_ref().ok()?.spec.alerts.as_ref()
    }

    /// Whether it has a PrometheusRule, or should have.
    pub fn involves_alerts(&self) -> bool {
        self.alerts().is_some() || self.status.condition(conditions::ALERTS_CONFIGURED).is_some()
    }

    pub fn memory(&self) -> Memory {
        let mut memory = self.status.memory();
        if let Some(earlier) = &self.memory_in_annotations {
            memory.readiness_loss = memory.readiness_loss.or_else(|| earlier.readiness_loss.clone());
            if memory.altered_members.is_empty() {
                memory.altered_members.clone_from(&earlier.altered_members);
            }
        }
        memory.altered_members.truncate(MOST_ALTERED);
        memory
    }
}

fn memory_in_annotations(reading: &Reading<'_>) -> Option<Memory> {
    let (readiness_loss, names) = (reading.annotation(Key::READINESS_LOSS), reading.annotation(Key::ALTERED_MEMBERS));
    readiness_loss.or(names)?;
    let mut memory = Memory::default();
    if let Some((member, time)) = readiness_loss.and_then(|text| text.split_once('@')) {
        memory.readiness_loss = time.parse().ok().map(|time| ReadinessLoss::new(member, time));
    }
    memory.altered_members =
        names.into_iter().flat_map(|names| names.split(',')).take(MOST_ALTERED).map(Into::into).collect();
    Some(memory)
}

/// A pool whose spec can't be read still owes its claims their members.
fn guess_member_kind<'c>(config: &'c Config, json: &str) -> Option<&'c Arc<DynMemberKind>> {
    if let [only] = &config.member_kinds[..] {
        return Some(only);
    }
    let template = field(field(json, "spec")?, "template")?;
    let text = |name| serde_json::from_str::<String>(field(template, name)?).ok();
    config.find_member_kind(&Kind::new(&text("apiVersion")?, &text("kind")?))
}
