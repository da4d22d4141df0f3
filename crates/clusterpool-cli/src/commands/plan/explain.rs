//! One pool's plan, for people and for programs.

use std::{collections::HashSet, fmt};

use clusterpool::{
    PoolView,
    core::{Action, Counts, DeleteReason, ExpireReason, Plan, Standing, Strategy, Time, conditions, plan, reasons},
};
use clusterpool_core::unstable::Collection;
use serde::Serialize;

use super::{
    action_row::ActionRow,
    edit::{Edit, Expiries},
};
use crate::terminal::{plain, short_version, table};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub pool: String,
    pub version: String,
    target_size: u32,
    actions: Vec<ActionRow>,
    /// In replacement order.
    stale_members_waiting: Vec<Waiting>,
    conditions: Vec<Condition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shared_limit: Option<SharedLimit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edit: Option<Edit>,
    #[serde(skip)]
    pub counts: Counts,
    #[serde(skip)]
    pub expiries: Expiries,
    #[serde(skip)]
    pub problems: Vec<String>,
    /// Those of `problems` that say only that an object was not found.
    #[serde(skip)]
    pub missing: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SharedLimit {
    name: String,
    max_size: u32,
    members: u32,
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
        let actions: Vec<_> = plan.actions.iter().filter_map(|action| ActionRow::of(action, &plan)).collect();
        let leaving = actions.iter().filter(|step| matches!(step.action, "bind" | "delete"));
        let leaving: HashSet<_> = leaving.filter_map(|step| step.member.as_ref()).collect();
        let members = Collection::new(pool.policy, pool.observed.members_not_kept(), now);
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
            target_size: plan.target,
            stale_members_waiting: waiting
                .map(|(member, cause)| Waiting {
                    member: member.name.clone(),
                    cause: cause.to_string(),
                    why: why.clone(),
                })
                .collect(),
            actions,
            conditions: plan.status.conditions.iter().map(condition).collect(),
            shared_limit: (plan.status.shared_use.clone()).map(|it| SharedLimit {
                name: it.name,
                max_size: it.max_size,
                members: it.members,
            }),
            edit: None,
            counts: plan.status.counts,
            expiries: expiries(&plan, now),
            problems: pool.policy.problems.clone(),
            missing: pool.missing.clone(),
        }
    }

    /// For when the objects that show whether such an action is needed can't be read.
    pub fn omit(&mut self, action: &str) {
        self.actions.retain(|step| step.action != action);
    }
}

fn expiries(plan: &Plan<'_>, now: Time) -> Expiries {
    let bound = plan.standings.iter().filter_map(|(claim, standing)| match standing {
        Standing::Bound { expires, .. } => Some((claim.name.clone(), *expires)),
        _ => None,
    });
    let ending = plan.actions.iter().filter_map(|action| match action {
        Action::Expire { claim, reason: ExpireReason::Lifetime, .. } => Some((claim.name.clone(), Some(now))),
        _ => None,
    });
    bound.chain(ending).collect()
}

fn why_stale_members_wait(pool: &PoolView<'_>, plan: &Plan<'_>) -> String {
    let replaces =
        plan.actions.iter().any(|action| matches!(action, Action::Delete { reason: DeleteReason::Stale, .. }));
    let is_slow = pool.policy.strategy == Strategy::Slow;
    match plan.status.condition(conditions::PROGRESSING) {
        Some(progress) if progress.reason != reasons::REPLACING => &progress.message,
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
        if let Some(SharedLimit { name, max_size, members }) = &self.shared_limit {
            writeln!(f, "  Shared limit {}: {members} of {max_size} members", plain(name))?;
        }
        if let Some(sized) = self.conditions.iter().find(|condition| condition.r#type == conditions::SIZED) {
            writeln!(f, "  Size: {}", plain(&sized.message))?;
        }
        for condition in self.conditions.iter().filter(|condition| condition.status == "False") {
            match (condition.r#type, condition.reason) {
                (conditions::VALID, _) => writeln!(f, "  Invalid: {}", plain(&condition.message))?,
                (conditions::PROGRESSING | conditions::MEMBERS_HEALTHY, reason) if reason != reasons::INVALID => {
                    writeln!(f, "  {reason}: {}", plain(&condition.message))?;
                }
                _ => {}
            }
        }
        if let Some(edit) = &self.edit {
            write!(f, "\n{edit}")?;
        }

        let row = |steps: &[ActionRow]| {
            let step = &steps[0];
            let parts = [
                ("", &step.member),
                ("claim ", &step.claim),
                ("companion ", &step.companion),
                ("namespace ", &step.namespace),
                ("slot ", &step.slot),
            ];
            let parts = parts.iter().filter_map(|(what, name)| Some(format!("{what}{}", name.as_ref()?)));
            let count =
                (step.action.starts_with("create") && step.slot.is_none()).then(|| format!("{} new", steps.len()));
            vec![step.action.to_owned(), parts.chain(count).collect::<Vec<_>>().join(", "), step.why.clone()]
        };
        let alike =
            |a: &ActionRow, b: &ActionRow| a.action.starts_with("create") && b.action == a.action && a.slot.is_none();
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
