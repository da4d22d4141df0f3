//! Checks at start that an embedder's own CRDs can hold what the controller writes.

use std::time::Duration;

use kube::CustomResourceExt;
use serde_json::{Value, json};
use tokio::time::sleep;
use tracing::warn;

use super::transport::Transport;
use crate::{
    Config, Error,
    api::{ClusterClaim, ClusterPool},
    k8s::Kind,
};

/// The schema of a CRD that was applied a moment ago takes a moment to be published.
const LOOKS: usize = 10;
const BETWEEN_LOOKS: Duration = Duration::from_millis(200);

/// A field that a later release adds must not join these, or it would stop operators whose CRD lacks it.
const NEEDED_ON_CLAIMS: [&str; 9] =
    ["phase", "pool", "member", "token", "version", "kubeconfigSecretRef", "expiresAt", "terms", "conditions"];

/// A pool can do without any field of its status. A claim's status is what keeps its member from a second holder.
pub(super) async fn check(transport: &Transport, config: &Config) -> Result<(), Error> {
    if config.has_own_pool_kind()
        && let Some(problem) = status_problem::<ClusterPool>(transport, &config.pool_kind, |_| true).await?
    {
        warn!(kind = %config.pool_kind, problem, "the CRD can't hold a pool's whole status, and a restart forgets the rest");
    }
    if config.claims.own_kind_name().is_some()
        && let Some(problem) =
            status_problem::<ClusterClaim>(transport, &config.claim_kind, |field| NEEDED_ON_CLAIMS.contains(&field))
                .await?
    {
        return Err(Error::UnfitCrd { kind: config.claim_kind.to_string(), problem });
    }
    Ok(())
}

async fn status_problem<Stock: CustomResourceExt>(
    transport: &Transport,
    kind: &Kind,
    is_needed: fn(&str) -> bool,
) -> Result<Option<String>, Error> {
    if transport.lacks_status(kind).await {
        return Err(Error::UnfitCrd { kind: kind.to_string(), problem: "it has no status subresource".into() });
    }
    let mut status =
        json!(Stock::crd())["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"].take();
    if let Some(fields) = status["properties"].as_object_mut() {
        fields.retain(|field, _| is_needed(field));
    }
    let wanted = json!({"properties": {"status": status}});
    let mut lacking = None;
    for _ in 0..LOOKS {
        lacking = published_schema(transport, kind).await.map(|schema| lacking_fields("", &wanted, &schema));
        if lacking.as_ref().is_some_and(Vec::is_empty) {
            return Ok(None);
        }
        sleep(BETWEEN_LOOKS).await;
    }
    if lacking.is_none() {
        warn!(%kind, "the API server publishes no schema of the CRD, so its status is not checked");
    }
    Ok(lacking.map(|fields| format!("it lacks {}", fields.join(", "))))
}

/// From the OpenAPI document, which needs no right on CRDs.
async fn published_schema(transport: &Transport, kind: &Kind) -> Option<Value> {
    let request = http::Request::get(format!("/openapi/v3/apis/{}", kind.api_version())).body(Vec::new()).ok()?;
    let document: Value = transport.call(transport.client.request(request)).await.ok()?;
    let mut schemas = document["components"]["schemas"].as_object()?.values();
    let identity = json!({"group": kind.group(), "version": kind.version(), "kind": kind.name()});
    schemas.find(|schema| schema["x-kubernetes-group-version-kind"][0] == identity).cloned()
}

fn lacking_fields(path: &str, wanted: &Value, found: &Value) -> Vec<String> {
    if let Some((wanted_type, found_type)) = wanted["type"].as_str().zip(found["type"].as_str())
        && wanted_type != found_type
    {
        return vec![format!("{path} of type {wanted_type}")];
    }
    let mut lacking = Vec::new();
    if let Some((values, allowed)) = wanted["enum"].as_array().zip(found["enum"].as_array()) {
        let refused = values.iter().filter(|value| !value.is_null() && !allowed.contains(value));
        lacking.extend(refused.map(|value| format!("the value {value} of {path}")));
    }
    if let Some((wanted, found)) = wanted.get("items").zip(found.get("items")) {
        lacking.extend(lacking_fields(&format!("{path}[]"), wanted, found));
    }
    let keeps_all =
        found["x-kubernetes-preserve-unknown-fields"] == true || found.get("additionalProperties").is_some();
    for (field, wanted) in wanted["properties"].as_object().into_iter().flatten() {
        let path = if path.is_empty() { field.clone() } else { format!("{path}.{field}") };
        match found["properties"].get(field) {
            Some(found) => lacking.extend(lacking_fields(&path, wanted, found)),
            None if keeps_all => {}
            None => lacking.push(path),
        }
    }
    lacking
}
