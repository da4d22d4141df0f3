//! One test's namespace, and what a user can do in it.

use std::{
    path::PathBuf,
    sync::atomic::{AtomicU32, Ordering},
};

use clusterpool_local::ControlPlane;
use kube::{
    Api, Client,
    api::{DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams},
};
use serde_json::{Value, json};

use crate::{
    cluster::{CLAIM, EVENT, Kind, POOL, WIDGET, resource, shared_plane},
    objects::{condition, matches, merged, name, tag, text},
    wait::{eventually, holds},
};

#[derive(Clone)]
pub struct Team {
    pub client: Client,
    pub namespace: String,
    pub kubeconfig: PathBuf,
}

/// A spec for a pool of widgets, with the given fields laid over it.
pub fn widgets(size: u32, fields: Value) -> Value {
    merged(
        json!({"size": size, "template": {"apiVersion": WIDGET.0, "kind": WIDGET.1, "spec": {"image": "one"}}}),
        fields,
    )
}

/// An edit of a pool's spec that changes its version.
pub fn image(image: &str) -> Value {
    json!({"template": {"spec": {"image": image}}})
}

pub fn object(kind: Kind, name: &str, fields: Value) -> Value {
    merged(json!({"apiVersion": kind.0, "kind": kind.1, "metadata": {"name": name}}), fields)
}

impl Team {
    pub async fn new() -> Self {
        Self::on(shared_plane().await).await
    }

    pub async fn on(plane: &ControlPlane) -> Self {
        Self::with(plane.client().unwrap(), plane.kubeconfig_path()).await
    }

    pub async fn with(client: Client, kubeconfig: PathBuf) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let namespace = format!("team-{}", NEXT.fetch_add(1, Ordering::Relaxed));
        let kind = ("v1", "Namespace");
        let body: DynamicObject = serde_json::from_value(object(kind, &namespace, json!({}))).unwrap();
        Api::all_with(client.clone(), &resource(kind)).create(&PostParams::default(), &body).await.unwrap();
        Self { client, namespace, kubeconfig }
    }

    pub fn api(&self, kind: Kind) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), &self.namespace, &resource(kind))
    }

    pub async fn try_create(&self, kind: Kind, name: &str, fields: Value) -> Result<Value, String> {
        let body = serde_json::from_value(object(kind, name, fields)).unwrap();
        self.api(kind)
            .create(&PostParams::default(), &body)
            .await
            .map(|made| json!(made))
            .map_err(|error| error.to_string())
    }

    pub async fn create(&self, kind: Kind, name: &str, fields: Value) -> Value {
        self.try_create(kind, name, fields).await.unwrap()
    }

    pub async fn try_patch(&self, kind: Kind, name: &str, patch: Value) -> Result<(), String> {
        self.api(kind)
            .patch(name, &PatchParams::default(), &Patch::Merge(patch))
            .await
            .map(drop)
            .map_err(|error| error.to_string())
    }

    pub async fn patch(&self, kind: Kind, name: &str, patch: Value) {
        self.try_patch(kind, name, patch).await.unwrap();
    }

    pub async fn set_status(&self, kind: Kind, name: &str, status: Value) {
        self.api(kind)
            .patch_status(name, &PatchParams::default(), &Patch::Merge(json!({"status": status})))
            .await
            .unwrap();
    }

    pub async fn delete(&self, kind: Kind, name: &str) {
        self.api(kind).delete(name, &DeleteParams::default()).await.unwrap();
    }

    /// Null if there is none.
    pub async fn get(&self, kind: Kind, name: &str) -> Value {
        json!(self.api(kind).get_opt(name).await.unwrap())
    }

    pub async fn list(&self, kind: Kind) -> Vec<Value> {
        self.api(kind).list(&ListParams::default()).await.unwrap().iter().map(|it| json!(it)).collect()
    }

    pub async fn names(&self, kind: Kind) -> Vec<String> {
        self.list(kind).await.iter().map(|it| name(it).to_owned()).collect()
    }

    pub async fn until(&self, kind: Kind, name: &str, done: impl Fn(&Value) -> bool) -> Value {
        eventually(async || {
            let mut seen = self.get(kind, name).await;
            seen.pointer_mut("/metadata/managedFields").map(Value::take);
            if done(&seen) { Ok(seen) } else { Err(format!("{} {name} is {seen}", kind.1)) }
        })
        .await
    }

    pub async fn gone(&self, kind: Kind, name: &str) {
        self.until(kind, name, Value::is_null).await;
    }

    pub async fn count(&self, kind: Kind, wanted: usize) -> Vec<Value> {
        eventually(async || {
            let seen = self.list(kind).await;
            holds(seen.len() == wanted, (kind.1, seen.iter().map(name).collect::<Vec<_>>())).map(|()| seen)
        })
        .await
    }

    pub async fn pool(&self, name: &str, spec: Value) {
        self.create(POOL, name, json!({"spec": spec})).await;
    }

    pub async fn edit(&self, pool: &str, spec: Value) {
        self.patch(POOL, pool, json!({"spec": spec})).await;
    }

    async fn reported(&self, pool: &str, done: impl Fn(&Value) -> bool) -> Value {
        self.until(POOL, pool, |it| {
            !it.is_null() && it["status"]["observedGeneration"] == it["metadata"]["generation"] && done(it)
        })
        .await
    }

    /// Waits until the pool's status, for its present spec, has the given fields. Returns that status.
    pub async fn status(&self, pool: &str, wanted: Value) -> Value {
        self.reported(pool, |it| matches(&it["status"], &wanted)).await["status"].take()
    }

    /// Waits until a condition has the given reason, and the given words in its message.
    pub async fn says(&self, pool: &str, kind: &str, reason: &str, words: &str) -> Value {
        let done = |it: &Value| {
            condition(it, kind)["reason"] == reason && text(&condition(it, kind)["message"]).contains(words)
        };
        condition(&self.reported(pool, done).await, kind)
    }

    /// Waits until the pool is full, with nothing stale and nothing on its way out.
    pub async fn rolled(&self, pool: &str) -> Value {
        self.reported(pool, |it| condition(it, "Progressing")["reason"] == "Complete" && it["status"]["deleting"] == 0)
            .await["status"]
            .take()
    }

    /// Waits until that many widgets are annotated as having been ready. Returns their names, oldest first.
    pub async fn proven(&self, wanted: usize) -> Vec<String> {
        let mut members = eventually(async || {
            let mut members = self.list(WIDGET).await;
            members.retain(|member| tag(member, "proven") == "true");
            holds(members.len() == wanted, ("proven members", members.len())).map(|()| members)
        })
        .await;
        members.sort_by_key(|member| (member["metadata"]["creationTimestamp"].to_string(), name(member).to_owned()));
        members.iter().map(|member| name(member).to_owned()).collect()
    }

    pub async fn claim(&self, name: &str, pool: &str) {
        self.create(CLAIM, name, json!({"spec": {"poolName": pool}})).await;
    }

    /// Waits until the claim is ready, and returns its member.
    pub async fn bound(&self, claim: &str) -> String {
        text(&self.until(CLAIM, claim, |it| condition(it, "Ready")["status"] == "True").await["status"]["member"])
            .into()
    }

    pub async fn told(&self, claim: &str, reason: &str, words: &str) -> Value {
        let done = |it: &Value| {
            condition(it, "Ready")["reason"] == reason && text(&condition(it, "Ready")["message"]).contains(words)
        };
        self.until(CLAIM, claim, done).await
    }

    /// Waits for an Event with the given reason, and the given words in its note.
    pub async fn event(&self, reason: &str, words: &str) -> Value {
        eventually(async || {
            let events = self.list(EVENT).await;
            let found = events.iter().find(|event| event["reason"] == reason && text(&event["note"]).contains(words));
            let seen: Vec<_> = events.iter().map(|event| (text(&event["reason"]), text(&event["note"]))).collect();
            found.cloned().ok_or(format!("the Events are {seen:?}"))
        })
        .await
    }

    /// Makes a widget of the pool `ci` by hand, in a later second than the last if `after` is given.
    pub async fn member(&self, name: &str, version: &str, phase: &str, after: Option<&Value>) -> Value {
        if let Some(earlier) = after {
            next_second(earlier).await;
        }
        let metadata =
            json!({"labels": {"clusterpool.rs/pool": "ci"}, "annotations": {"clusterpool.rs/version": version}});
        let member = self.create(WIDGET, name, json!({"metadata": metadata, "spec": {}})).await;
        self.set_status(WIDGET, name, json!({"phase": phase})).await;
        member
    }
}

/// Creation times have steps of a second.
pub async fn next_second(after: &Value) {
    let created: chrono::DateTime<chrono::Utc> = text(&after["metadata"]["creationTimestamp"]).parse().unwrap();
    eventually(async || holds(chrono::Utc::now().timestamp() > created.timestamp(), created)).await;
}
