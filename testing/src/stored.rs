//! Puts the objects that a release stored on a test's API server.

use serde_json::{Value, json};

use crate::{
    cluster::{ALERT_RULE, CLAIM, CONFIG_MAP, Kind, POOL, ROLE, ROLE_BINDING, SECRET, WIDGET},
    files::{read_yaml, test_data},
    objects::{merged, name, tag, text},
    team::Team,
};

/// The kinds whose UIDs other objects record.
const OWNERS: [Kind; 3] = [POOL, CLAIM, WIDGET];
const OTHERS: [Kind; 5] = [SECRET, CONFIG_MAP, ROLE, ROLE_BINDING, ALERT_RULE];

#[derive(Clone)]
pub struct Stored {
    objects: Vec<Value>,
}

impl Stored {
    /// Reads a list in `data/`.
    pub fn read(file: &str) -> Self {
        Self { objects: serde_json::from_value(read_yaml(test_data(file))["items"].take()).unwrap() }
    }

    #[must_use]
    pub fn in_namespace(mut self, namespace: &str) -> Self {
        self.objects.retain(|object| object["metadata"]["namespace"] == namespace);
        assert!(!self.objects.is_empty(), "nothing is stored in {namespace}");
        self
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Value> {
        self.objects.iter().filter(move |object| object["kind"] == kind.1)
    }

    pub fn only(&self, kind: Kind) -> &Value {
        let found: Vec<_> = self.all(kind).collect();
        assert_eq!(found.len(), 1, "the number of stored objects of the kind {}", kind.1);
        found[0]
    }

    /// Each object with its kind.
    pub fn each(&self) -> impl Iterator<Item = (Kind, &Value)> {
        OWNERS.into_iter().chain(OTHERS).flat_map(|kind| self.all(kind).map(move |object| (kind, object)))
    }

    /// Replaces a text wherever it is recorded.
    pub fn replace(&mut self, old: &str, new: &str) {
        self.objects = serde_json::from_str(&json!(self.objects).to_string().replace(old, new)).unwrap();
    }

    /// As an upgrade in place finds them: with their statuses and owners, and with every recorded UID still true. The
    /// server assigns UIDs and creation times, so the records of those are rewritten, also in `self`.
    pub async fn put_in_place(&mut self, home_of: impl Fn(&Value) -> Team) {
        let mut newest_member = String::new();
        for kind in OWNERS {
            for object in self.all(kind).cloned().collect::<Vec<_>>() {
                let made = home_of(&object).create(kind, name(&object), without_identity(&object)).await;
                self.replace(text(&object["metadata"]["uid"]), text(&made["metadata"]["uid"]));
                if kind == WIDGET {
                    newest_member = text(&made["metadata"]["creationTimestamp"]).into();
                    self.replace_creation_time(name(&object), &newest_member);
                }
            }
        }
        for pool in self.all(POOL).cloned().collect::<Vec<_>>() {
            if let Some((member, _)) = tag(&pool, "lapse").split_once('@') {
                self.replace(tag(&pool, "lapse"), &format!("{member}@{newest_member}"));
            }
        }

        for (kind, object) in self.each() {
            let home = home_of(object);
            if !OWNERS.contains(&kind) {
                home.create(kind, name(object), without_identity(object)).await;
                continue;
            }
            let metadata = &object["metadata"];
            let rewritten = json!({"labels": metadata["labels"], "annotations": metadata["annotations"]});
            home.patch(kind, name(object), json!({"metadata": rewritten})).await;
            let mut status = object["status"].clone();
            if kind == POOL {
                // Tests wait for the present generation, so they can't take the stored status for the controller's.
                status["observedGeneration"] = 0.into();
            }
            if !status.is_null() {
                home.set_status(kind, name(object), status).await;
            }
            if metadata["deletionTimestamp"].is_string() {
                home.delete(kind, name(object)).await;
            }
        }
    }

    /// A pool's status knows a kept or given-up member by its name and creation time.
    fn replace_creation_time(&mut self, member: &str, time: &str) {
        for object in &mut self.objects {
            if let Some(kept) = object.pointer_mut("/status/keptMember").filter(|kept| kept["name"] == member) {
                kept["created"] = time.into();
            }
            let given_up = object.pointer_mut("/status/sharedLimit/givenUp").and_then(Value::as_array_mut);
            for record in given_up.into_iter().flatten().filter(|record| record["member"] == member) {
                record["created"] = time.into();
            }
        }
    }

    /// As a backup tool would: each object gets a new UID and no owner, and only members get their status.
    pub async fn restore(&self, home_of: impl Fn(&Value) -> Team) {
        for (kind, object) in self.each() {
            let body = merged(without_identity(object), json!({"metadata": {"ownerReferences": null}}));
            home_of(object).create(kind, name(object), body).await;
            if kind == WIDGET && !object["status"].is_null() {
                home_of(object).set_status(kind, name(object), object["status"].clone()).await;
            }
        }
    }
}

fn without_identity(object: &Value) -> Value {
    merged(object.clone(), json!({"metadata": {"uid": null, "resourceVersion": null, "namespace": null}}))
}
