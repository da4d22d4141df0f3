//! One pool's plan, for people and for programs.

use std::{collections::HashSet, fmt};

use clusterpool::{
    PoolView,
    core::{Action, Collection, Counts, DeleteReason, Plan, Strategy, Time, plan},
};
use serde::Serialize;

use super::edit::Edit;
use crate::terminal::{plain, short_version, table};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub pool: String,
    pub version: String,
    actions: Vec<Step>,
    /// In replacement order.
    stale_members_waiting: Vec<Waiting>,
    conditions: Vec<Condition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edit: Option<Edit>,
    #[serde(skip)]
    pub counts: Counts,
}

#[derive(Default, Serialize)]
struct Step {
    action: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    member: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    claim: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    companion: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    slot: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
    #[serde(skip)]
    why: String,
}

#[derive(Serialize)]
struct Waiting {
    member: String,
    cause: String,
    why: String,
}

#[derive(Serialize)]
struct Condition {
    r#type: &'static str,
    status: &'static str,
    reason: &'static str,
    message: String,
}

impl Explanation {
    pub fn new(pool: &PoolView<'_>, now: Time) -> Self {
        let plan = plan(pool.policy, &pool.observed, now);
        let actions: Vec<_> = plan.actions.iter().map(|action| step(action, pool, &plan)).collect();
        let leaving = actions.iter().filter(|step| matches!(step.action, "bind" | "delete"));
        let leaving: HashSet<_> = leaving.filter_map(|step| step.member.as_ref()).collect();
        let members = Collection::new(pool.policy, pool.observed.members.iter().copied(), now);
        let why = why_stale_members_wait(pool, &plan);
        let waiting = members.stale().filter(|(member, _)| !leaving.contains(&member.name));
        let condition = |condition: &clusterpool::core::Condition| Condition {
            r#type: condition.kind,
            status: condition.status.map_or("Unknown", |status| if status { "True" } else { "False" }),
            reason: condition.reason,
            message: condition.message.clone(),
        };
        Self {
            pool: format!("{}/{}", pool.namespace, pool.name),
            version: pool.policy.version.to_string(),
            stale_members_waiting: waiting
                .map(|(member, cause)| Waiting {
                    member: member.name.clone(),
                    cause: cause.to_string(),
                    why: why.clone(),
                })
                .collect(),
            actions,
            conditions: plan.status.conditions.iter().map(condition).collect(),
            edit: None,
            counts: plan.status.counts,
        }
    }
}

fn step(action: &Action<'_>, pool: &PoolView<'_>, plan: &Plan<'_>) -> Step {
    let on = |action, member: Option<&String>, claim: Option<&String>, why: &str| Step {
        action,
        member: member.cloned(),
        claim: claim.cloned(),
        why: why.into(),
        ..Step::default()
    };
    match action {
        Action::Bind { member, claim, .. } => {
            let why =
                if member.mark.is_some() { "their binding is half made" } else { "the claim is next in the queue" };
            on("bind", Some(&member.name), Some(&claim.name), why)
        }
        Action::Restore { member, claim, .. } => {
            on("restore", Some(&member.name), Some(&claim.name), "both came from a backup")
        }
        Action::Grant { member, claim, .. } => {
            on("grant", Some(&member.name), Some(&claim.name), "its subjects lack access")
        }
        Action::Revoke { grant, .. } => on("revoke", None, Some(&grant.claim), "the claim has ended"),
        Action::Expire { claim, reason, .. } => {
            Step { reason: Some(reason.as_str()), ..on("expire", None, Some(&claim.name), &reason.to_string()) }
        }
        Action::Create { slot, .. } => {
            let counts = plan.status.counts;
            let wanted = u64::from(pool.policy.size) + u64::from(counts.pending_claims);
            let surge = if u64::from(counts.unclaimed()) >= wanted { ", and a surge" } else { "" };
            let why = format!("the pool has {} unclaimed, and wants {wanted}{surge}", counts.unclaimed());
            Step { slot: slot.clone(), ..on("create", None, None, &why) }
        }
        Action::Complete { member, .. } => on("complete", Some(&member.name), None, "it lacks companions"),
        Action::Delete { member, reason, keep, .. } => {
            let kept = keep.iter().map(|companion| format!("; {} {} is kept", companion.kind, companion.name));
            let why: String = std::iter::once(reason.to_string()).chain(kept).collect();
            Step { reason: Some(reason.as_str()), ..on("delete", Some(&member.name), None, &why) }
        }
        Action::Hibernate { member, .. } => on("hibernate", Some(&member.name), None, "runningCount is met without it"),
        Action::Resume { member, .. } => on("resume", Some(&member.name), None, "runningCount or a claim needs it"),
        Action::DeleteCompanion { companion, .. } => Step {
            companion: Some(companion.name.clone()),
            ..on("deleteCompanion", None, None, "no member will use it")
        },
        Action::RestoreCompanion { companion, member, .. } => Step {
            companion: Some(companion.name.clone()),
            ..on("restoreCompanion", Some(&member.name), None, "both came from a backup")
        },
        _ => on("other", None, None, ""),
    }
}

fn why_stale_members_wait(pool: &PoolView<'_>, plan: &Plan<'_>) -> String {
    let replaces =
        plan.actions.iter().any(|action| matches!(action, Action::Delete { reason: DeleteReason::Stale, .. }));
    let is_slow = pool.policy.strategy == Strategy::Slow;
    match plan.status.condition("Progressing") {
        Some(progress) if progress.reason != "Replacing" => &progress.message,
        _ if replaces && is_slow => "one stale member goes per quiet reconcile",
        _ if replaces => "no more can go within maxUnavailable and maxConcurrent",
        _ if is_slow => "the pool is not quiet: it must first reach its size, with every member built",
        _ => "other members must first be created or deleted",
    }
    .into()
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Counts { ready, standby, provisioning, failed, deleting, claimed, stale, pending_claims, .. } = self.counts;
        writeln!(f, "Pool {}, version {}", plain(&self.pool), plain(&short_version(Some(&self.version))))?;
        writeln!(
            f,
            "  {ready} ready, {standby} standby, {provisioning} provisioning, {failed} failed, {deleting} deleting, \
             {claimed} claimed; {stale} stale; {pending_claims} claims waiting"
        )?;
        for condition in self.conditions.iter().filter(|condition| condition.status == "False") {
            match (condition.r#type, condition.reason) {
                ("Valid", _) => writeln!(f, "  Invalid: {}", plain(&condition.message))?,
                ("Progressing" | "MembersHealthy", reason) if reason != "Invalid" => {
                    writeln!(f, "  {reason}: {}", plain(&condition.message))?;
                }
                _ => {}
            }
        }
        if let Some(edit) = &self.edit {
            write!(f, "\n{edit}")?;
        }

        let row = |steps: &[Step]| {
            let step = &steps[0];
            let parts =
                [("", &step.member), ("claim ", &step.claim), ("companion ", &step.companion), ("slot ", &step.slot)];
            let parts = parts.iter().filter_map(|(what, name)| Some(format!("{what}{}", name.as_ref()?)));
            let count = (step.action == "create" && step.slot.is_none()).then(|| format!("{} new", steps.len()));
            vec![step.action.to_owned(), parts.chain(count).collect::<Vec<_>>().join(", "), step.why.clone()]
        };
        let alike = |a: &Step, b: &Step| a.action == "create" && b.action == "create" && a.slot.is_none();
        let rows: Vec<_> = self.actions.chunk_by(alike).map(row).collect();
        write!(
            f,
            "\n  {}\n{}",
            if rows.is_empty() { "Nothing to do." } else { "This reconcile would:" },
            table("    ", &rows)
        )?;

        if let Some(first) = self.stale_members_waiting.first() {
            let rows: Vec<_> = self
                .stale_members_waiting
                .iter()
                .map(|waiting| vec![waiting.member.clone(), waiting.cause.clone()])
                .collect();
            write!(f, "\n  Stale, but not replaced yet ({}):\n{}", plain(&first.why), table("    ", &rows))?;
        }
        Ok(())
    }
}
