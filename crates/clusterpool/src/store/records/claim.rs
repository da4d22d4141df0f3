use std::{
    collections::BTreeMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use clusterpool_core::{Claim, Deadline, Pairing, Wait, conditions};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde::Deserialize;
use serde_json::Value;

use super::{
    claim_limits::{Bounded, name},
    reading::Reading,
    status::split,
};
use crate::{
    api::{ClaimPhase, ClaimTerms, ClusterClaimSpec, ClusterClaimStatus, Duration, Subject},
    config::ClaimApi,
    error::{guard, shorten},
    k8s::{Key, checked_selector, names::is_namespace},
};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ClaimRecord {
    pub claim: Claim,
    /// Set if its pool is in another namespace.
    pub pool_namespace: Option<String>,
    /// Unset while a claim with a selector waits to be given to a pool.
    pub pool: Option<String>,
    pub selector: Option<Selector>,
    pub selector_hash: u64,
    pub subjects: Vec<Subject>,
    pub labels: BTreeMap<String, String>,
    pub job: Option<String>,
    pub generation: Option<i64>,
    /// With our own conditions only.
    pub status: ClusterClaimStatus,
    pub foreign_conditions: Vec<Value>,
    /// For an embedder's own kind: what it first asked for. No CRD rule keeps that from being edited.
    pub terms: Option<Box<ClaimTerms>>,
    /// Its spec no longer agrees with its terms.
    pub is_edited: bool,
    /// It says that the controller of another kind of pool has taken it.
    pub is_foreign: bool,
}

/// What a claim asks for.
struct Asked {
    spec: Result<ClusterClaimSpec, String>,
    /// Known even of some claims whose spec can't be read.
    pool: Option<String>,
    pool_namespace: Option<String>,
    terms: Option<Box<ClaimTerms>>,
    is_edited: bool,
}

impl Asked {
    /// The first terms that could be served stand in for whatever the spec now says.
    fn within_terms(mut spec: Result<ClusterClaimSpec, String>, first: Option<Box<ClaimTerms>>) -> Self {
        let is_edited =
            spec.as_ref().ok().zip(first.as_deref()).is_some_and(|(spec, first)| ClaimTerms::of(spec) != *first);
        let servable = spec.as_ref().ok().filter(|spec| selector(spec).is_ok());
        let terms = first.or_else(|| servable.map(|spec| Box::new(ClaimTerms::of(spec))));
        if let (Ok(spec), Some(terms)) = (&mut spec, terms.as_deref().cloned()) {
            (spec.pool_namespace, spec.pool_name, spec.pool_selector, spec.subjects) =
                (terms.pool_namespace, terms.pool_name, terms.pool_selector, terms.subjects);
        }
        Self {
            spec,
            pool_namespace: terms.as_ref().and_then(|terms| terms.pool_namespace.clone()),
            pool: terms.as_ref().and_then(|terms| terms.pool_name.clone()),
            terms,
            is_edited,
        }
    }
}

impl ClaimRecord {
    /// Never fails: a claim that dropped out of the index would look released.
    pub(super) fn read(reading: &Reading<'_>, previous: Option<&Self>, claims: &ClaimApi) -> Self {
        let is_stock = claims.own_kind_name().is_none();
        let Bounded { spec: raw_spec, status, labels, problem } =
            Bounded::of(reading.raw.json(), &reading.raw.meta, is_stock);
        let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(String::from);
        let Asked { mut spec, pool, pool_namespace, terms, is_edited } = match claims {
            ClaimApi::Own { read, .. } => {
                let first = ClaimTerms::deserialize(&status["terms"]).ok().map(Box::new);
                Asked::within_terms(guard(|| read(reading.raw.json())), first.or_else(|| previous?.terms.clone()))
            }
            ClaimApi::Stock | ClaimApi::None => Asked {
                spec: serde_path_to_error::deserialize(&raw_spec).map_err(|error| format!("spec.{error}")),
                pool: text(&raw_spec["poolName"]),
                pool_namespace: text(&raw_spec["poolNamespace"]),
                terms: None,
                is_edited: false,
            },
        };

        // The selector of a bound claim has done its work. A stricter check of it must not cost the claim its lifetime.
        if let Some(selector) = spec.as_mut().ok().and_then(|spec| spec.pool_selector.as_mut())
            && text(&status["member"]).is_some()
            && checked_selector(selector.clone()).is_err()
        {
            *selector = LabelSelector::default();
        }
        let is_bound = text(&status["member"]).is_some();
        let selector = match problem {
            Some(problem) if !is_bound => Err(problem),
            Some(_) => spec.as_ref().map(|_| None).map_err(Clone::clone),
            None => spec.as_ref().map_err(Clone::clone).and_then(selector),
        };
        let spec = spec.unwrap_or_default();

        let pool_namespace = pool_namespace.filter(|pools| is_namespace(pools) && *pools != *reading.id.namespace);
        let full_name = match pool_namespace {
            Some(_) => format!("{}/{}", reading.id.namespace, reading.id.name),
            None => reading.id.name.to_string(),
        };
        let mut claim = Claim::new(full_name, reading.uid(), reading.created());
        claim.is_cross_namespace = pool_namespace.is_some();
        claim.priority = spec.priority.unwrap_or_default();
        claim.current_only = spec.current_only;
        claim.lifetime = spec.lifetime.map(Into::into);
        claim.extended_lifetime = spec.extended_lifetime.map(Into::into);
        claim.pending_timeout = spec.pending_timeout.map(Into::into);
        claim.has_subjects = !spec.subjects.is_empty();
        claim.deleting = reading.raw.is_deleting();
        claim.problem = selector.as_ref().err().cloned().map(shorten);
        claim.bound_at = reading.time(Key::BOUND_AT);
        let token = reading.annotation(Key::TOKEN).map(name);
        claim.in_annotation = reading.annotation(Key::MEMBER).map(|member| Pairing::new(name(member), token));
        claim.in_status = text(&status["member"]).map(|member| Pairing::new(member, text(&status["token"])));

        claim.renewal = reading.annotation(Key::RENEWAL).and_then(|text| text.parse::<Duration>().ok()).map(Into::into);
        claim.power_request = reading.annotation(Key::POWER).map(name);
        let phase = ClaimPhase::deserialize(&status["phase"]).ok();
        claim.lost = phase == Some(ClaimPhase::Lost);
        if matches!(phase, Some(ClaimPhase::Bound | ClaimPhase::Lost)) {
            claim.status_expiry = Some(
                text(&status["expiresAt"]).and_then(|time| time.parse().ok()).map_or(Deadline::Never, Deadline::At),
            );
        }

        let selector = selector.ok().flatten();
        let settled_pool = claim.in_status.as_ref().and_then(|_| text(&status["pool"]));
        let (status, foreign_conditions): (ClusterClaimStatus, _) = split(status, |kind| {
            matches!(kind, conditions::READY | conditions::MEMBER_STALE | conditions::EDIT_IGNORED)
        });
        let answered = status.ready_condition().and_then(|ready| ready.observed_generation);
        claim.is_extension_answered =
            claim.extended_lifetime.is_some() && answered.is_some() && answered == reading.raw.meta.generation;
        Self {
            pool: pool.or(settled_pool).or(reading.annotation(Key::POOL).map(name)),
            selector_hash: BuildHasherDefault::<DefaultHasher>::new()
                .hash_one(selector.as_ref().map(Selector::to_string)),
            selector,
            pool_namespace,
            subjects: spec.subjects,
            labels,
            job: reading.annotation(Key::JOB).map(name),
            generation: reading.raw.meta.generation,
            status,
            foreign_conditions,
            terms,
            is_edited,
            is_foreign: false,
            claim,
        }
    }

    pub fn is_told_no_such_pool(&self) -> bool {
        self.status.ready_condition().is_some_and(|ready| ready.reason == Wait::NoSuchPool.as_str())
    }

    /// Whether it names a member, but has lost the name of its pool.
    pub fn is_without_pool(&self) -> bool {
        self.pool.is_none() && self.claim.pairing().is_some()
    }

    /// Whether either would be given to the same pool, among those of its own controller.
    pub fn is_routed_like(&self, other: &Self) -> bool {
        (&self.claim, &self.pool, &self.selector, self.is_foreign)
            == (&other.claim, &other.pool, &other.selector, other.is_foreign)
    }

    /// Whether it can be given to another pool.
    pub fn may_move(&self) -> bool {
        self.selector.is_some()
            && !self.is_foreign
            && !self.claim.deleting
            && (self.claim.pairing().is_none() || self.pool.is_none())
    }
}

fn selector(spec: &ClusterClaimSpec) -> Result<Option<Selector>, String> {
    if spec.pool_name.is_some() == spec.pool_selector.is_some() {
        return Err("set exactly one of spec.poolName and spec.poolSelector".into());
    }
    if let Some(namespace) = spec.pool_namespace.as_ref().filter(|namespace| !is_namespace(namespace)) {
        return Err(format!("spec.poolNamespace: {namespace:?} is not a namespace's name"));
    }
    spec.pool_selector.clone().map(checked_selector).transpose().map_err(|error| format!("spec.poolSelector: {error}"))
}
