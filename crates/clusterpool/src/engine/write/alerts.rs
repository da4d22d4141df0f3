//! Keeps a pool's PrometheusRule as `spec.alerts` says.

use std::time::Duration;

use clusterpool_core::Condition;
use serde_json::{Map, Value, json};

use super::Writer;
use crate::{
    api::{self, Alerts},
    cache::{ALERTS_CONDITION, Body, Source, alert_rule_digest},
    engine::{
        request::{Request, Verb},
        task::{Lane, Purpose, Task},
    },
    k8s::{
        Id, Key,
        names::{is_label_key, is_label_value},
    },
};

impl Writer<'_> {
    fn rule_id(&self) -> Id {
        self.id.sibling(&format!("{}.{}", self.id.name, self.config.domain.as_str()))
    }

    pub(in crate::engine) fn alert_rule(&self) -> Option<Task> {
        let pool = self.pool().filter(|pool| pool.involves_alerts() && pool.compiled.is_ok())?;
        if !self.index.is_synced(&Source::AlertRules) {
            return None;
        }
        let (id, source) = (self.rule_id(), Source::AlertRules);
        let wanted = pool.alerts().filter(|_| !pool.deleting).map(|alerts| self.rule(alerts)).transpose().ok()?;
        let request = match (wanted, self.index.get(&source, &id)) {
            (None, None) => return None,
            (None, Some(found)) => Request::on(source, found, Verb::Delete),
            (Some(rule), None) => Request::new(source, id, Verb::Create(rule)),
            (Some(rule), Some(found)) if found.body == Body::AlertRule(alert_rule_digest(&rule)) => return None,
            (Some(rule), Some(found)) => Request::on(source, found, Verb::Patch(rule)),
        };
        Some(Task::new(Lane::Background, request, Purpose::Routine("Alerts")))
    }

    pub(super) fn alerts_condition(&self) -> Option<Condition> {
        let id = self.rule_id();
        let exists = self.index.get(&Source::AlertRules, &id).is_some();
        let not = |reason, message: &str| Condition::new(ALERTS_CONDITION, false, reason, message);
        let Some(alerts) = self.pool()?.alerts() else {
            return exists.then(|| not("Removing", "spec.alerts is unset, and its PrometheusRule is being removed"));
        };
        let error = self.retries.last_error(&(Source::AlertRules, id.name.clone()));
        Some(match (self.index.failure(&Source::AlertRules), self.rule(alerts), error) {
            (Some(failure), ..) if failure.not_installed => not("CrdMissing", &failure.message),
            (Some(failure), ..) => not("WatchFailed", &failure.message),
            (_, Err(problem), _) => not("Invalid", &problem),
            (.., Some(error)) => not("WriteFailed", error),
            _ if exists => Condition::new(ALERTS_CONDITION, true, "RuleKept", format!("PrometheusRule {}", id.name)),
            _ => not("Creating", "the PrometheusRule does not exist yet"),
        })
    }

    fn rule(&self, alerts: &Alerts) -> Result<Value, String> {
        let mut labels = Map::from_iter([("severity".to_owned(), "warning".into())]);
        for (name, value) in &alerts.labels {
            let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if !is_word || name.starts_with("__") || !name.starts_with(|c: char| !c.is_ascii_digit()) {
                return Err(format!("alerts.labels: {name:?} is not a Prometheus label name"));
            }
            // Prometheus reads label values as Go templates.
            labels.insert(name.clone(), value.replace("{{", r#"{{ "{{" }}"#).into());
        }
        let on_object = alerts.labels.iter().filter(|(name, value)| is_label_key(name) && is_label_value(value));
        let mut rule = json!({
            "apiVersion": "monitoring.coreos.com/v1",
            "kind": "PrometheusRule",
            "metadata": {
                "name": *self.rule_id().name,
                "labels": on_object.map(|(name, value)| (name.as_str(), value.as_str())).collect::<Value>(),
                "ownerReferences": self.pool_record().map(|pool| self.owned_by(&Source::Pools, pool)),
            },
            "spec": {"groups": [{"name": "clusterpool", "rules": self.rules(alerts, &labels)}]},
        });
        self.stamp(&mut rule, "labels", [(Key::MADE_FOR, Some(&*self.id.name))]);
        Ok(rule)
    }

    fn rules(&self, alerts: &Alerts, labels: &Map<String, Value>) -> [Value; 3] {
        let seconds = |given: Option<api::Duration>, default| given.map_or(default, Duration::from).as_secs().max(1);
        let throttled = seconds(alerts.throttled_for, Duration::from_mins(15));
        let waiting = seconds(alerts.claim_waiting_for, Duration::from_mins(10));
        let stalled = seconds(alerts.rollout_stalled_for, Duration::from_hours(6));

        // A JSON string is also a PromQL string.
        let pool = format!(
            "{{clusterpool_namespace={},clusterpool_name={}}}",
            json!(*self.id.namespace),
            json!(*self.id.name)
        );
        let metric = |name| format!("{}_{name}{pool}", self.config.metric_prefix);
        let by = "max by (clusterpool_namespace, clusterpool_name)";
        let rule = |alert, expr: String, seconds: u64, summary| {
            let summary = format!("Pool {} {summary}", self.id);
            json!({"alert": alert, "expr": expr, "for": format!("{seconds}s"), "labels": labels, "annotations": {"summary": summary}})
        };
        let oldest = metric("oldest_pending_claim_timestamp_seconds");
        // The alert's clock restarts whenever a deletion falls inside the window.
        let window = (stalled / 2).clamp(1, 300);
        let no_progress = format!(
            "{by} ({}) > 0 unless {by} ({}) > 0 unless {by} (increase({}[{window}s])) > 0",
            metric("stale_members"),
            metric("rollout_held"),
            metric("stale_members_deleted_total"),
        );
        [
            rule(
                "ClusterPoolThrottled",
                format!("{by} ({}) > 0", metric("throttled_members")),
                throttled,
                "is held back by quota or nodes",
            ),
            rule(
                "ClusterPoolClaimWaiting",
                format!("{by} (time() - ({oldest} > 0)) > {waiting}"),
                0,
                "has a claim that has waited too long",
            ),
            rule("ClusterPoolRolloutStalled", no_progress, stalled, "has stale members and is not replacing them"),
        ]
    }
}
