//! A model of the API server. `conformity` checks it against the real one.

use std::{
    collections::BTreeMap,
    hash::{Hash, Hasher},
    sync::Arc,
};

use chrono::TimeDelta;
use clusterpool_core::Time;
use serde_json::{Value, json};

use super::fixtures::{MEMBER, OWN_NAMESPACE, POOL};
use crate::{
    k8s::{Id, Raw, drop_nulls, from_api_time, to_api_time},
    requests::request::{ErrorKind, Reply, Request, RequestError, Verb},
};

/// A kind and a name, which is `NAMESPACE/NAME` outside the namespace of the pools.
pub type Key = (&'static str, Arc<str>);

pub const HOME: &str = "team";

pub fn key_name(id: &Id) -> Arc<str> {
    if &*id.namespace == HOME { id.name.clone() } else { format!("{}/{}", id.namespace, id.name).into() }
}

/// One state of one object.
#[derive(Debug)]
pub struct Stored {
    pub key: Key,
    pub value: Value,
    pub raw: Raw,
    /// Counts every write under this key. It orders states for the judge, and the engine never sees it.
    pub serial: u32,
    pub is_gone: bool,
    /// An outsider made it to look like the controller's. Only watches see it.
    pub is_forged: bool,
    /// How far the server's clock was ahead when it stamped the object.
    pub skew: TimeDelta,
}

impl Hash for Stored {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // A pool's counts and conditions are never read back, and would only tell like states apart.
        if self.key.0 == POOL {
            (self.serial, self.raw.meta.generation, &self.value["status"]["swappingSlots"]).hash(state);
        } else {
            self.raw.json().hash(state);
        }
    }
}

impl Stored {
    /// As its pool knows it, which for a member is without its namespace.
    pub fn name(&self) -> &str {
        if self.key.0 == MEMBER { self.raw.meta.name.as_deref().unwrap() } else { &self.key.1 }
    }

    /// Set if the object is in the namespace of a member.
    pub fn own_namespace(&self) -> Option<&str> {
        self.raw.meta.namespace.as_deref().filter(|namespace| namespace.starts_with("pool-"))
    }

    pub fn uid(&self) -> &str {
        self.raw.meta.uid.as_deref().unwrap()
    }

    /// One of the controller's labels or annotations.
    pub fn tag(&self, name: &str) -> Option<&str> {
        let tags = self.raw.meta.labels.iter().chain(&self.raw.meta.annotations).flatten();
        tags.into_iter()
            .find(|(key, _)| key.strip_prefix("clusterpool.rs/") == Some(name))
            .map(|(_, value)| value.as_str())
    }

    /// For a member: the claim that it is marked for, as the claim's key has it.
    pub fn holder(&self) -> Option<&str> {
        self.tag("claim").or(self.tag("claim-ref"))
    }

    /// For a claim from another namespace: that namespace.
    pub fn team(&self) -> Option<&str> {
        self.key.1.split_once('/').map(|(team, _)| team)
    }

    /// By the controllers' clock.
    pub fn created(&self) -> Time {
        from_api_time(self.raw.meta.creation_timestamp.as_ref().unwrap()) - self.skew
    }

    pub fn status(&self, field: &str) -> Option<&str> {
        self.value["status"][field].as_str()
    }
}

/// The latest known state under each key, deletions included.
#[derive(Debug, Clone, Default, Hash)]
pub struct Objects {
    latest: BTreeMap<Key, Arc<Stored>>,
    /// How far the server's clock is ahead of the controllers'.
    pub skew: TimeDelta,
}

impl Objects {
    pub fn all(&self) -> impl Iterator<Item = &Arc<Stored>> {
        self.latest.values()
    }

    pub fn of(&self, kind: &'static str) -> impl Iterator<Item = &Arc<Stored>> + Clone {
        self.list(kind).filter(|stored| !stored.is_forged)
    }

    pub fn list(&self, kind: &'static str) -> impl Iterator<Item = &Arc<Stored>> + Clone {
        let following = self.latest.range((kind, Arc::default())..).map(|(_, stored)| stored);
        following.take_while(move |stored| stored.key.0 == kind).filter(|stored| !stored.is_gone)
    }

    pub fn latest(&self, key: &Key) -> Option<&Arc<Stored>> {
        self.latest.get(key)
    }

    pub fn get(&self, kind: &'static str, name: &str) -> Option<&Arc<Stored>> {
        self.of(kind).find(|stored| stored.name() == name)
    }

    pub fn learn(&mut self, stored: &Arc<Stored>) {
        if self.latest.get(&stored.key).is_none_or(|known| known.serial < stored.serial) {
            self.latest.insert(stored.key.clone(), stored.clone());
        }
    }
}

fn refuse(code: u16) -> Reply {
    Reply::Failed(RequestError::new(ErrorKind::Status(code), format!("status {code}")))
}

impl Objects {
    /// Answers a request. Also returns the new state, if there is one.
    pub fn serve(&mut self, kind: &'static str, request: &Request, now: Time) -> (Reply, Option<Arc<Stored>>) {
        if let Verb::DryRun(object) = &request.verb {
            return (
                self.clone().serve(kind, &Request { verb: Verb::Create(object.clone()), ..request.clone() }, now).0,
                None,
            );
        }
        let (key, now) = ((kind, key_name(&request.id)), now + self.skew);
        let serial = self.latest.get(&key).map_or(0, |stored| stored.serial) + 1;
        let stored = self.latest.get(&key).filter(|stored| !stored.is_gone).cloned();
        let mut body = request.body().unwrap_or_default();
        let (mut value, is_gone) = match (&request.verb, &stored) {
            (Verb::Get, _) => return (stored.map_or(Reply::Gone, |stored| Reply::Object(stored.raw.clone())), None),
            (Verb::Create(_), Some(_)) => return (refuse(409), None),
            (Verb::Create(_), None) => {
                body.as_object_mut().unwrap().remove("status");
                drop_nulls(&mut body);
                let metadata = &mut body["metadata"];
                metadata["uid"] = format!("{}-{}-{serial}", &kind[kind.len() - 1..], key.1.replace('/', ".")).into();
                metadata["name"] = (*request.id.name).into();
                (metadata["namespace"], metadata["generation"]) = ((*request.id.namespace).into(), 1.into());
                if kind == OWN_NAMESPACE {
                    metadata["finalizers"] = json!(["kubernetes"]);
                }
                metadata["creationTimestamp"] = json!(to_api_time(now));
                (body, false)
            }
            (_, None) => return (refuse(404), None),
            (verb, Some(stored)) => match change(verb, stored, body, now) {
                Ok((value, false)) if value == stored.value => return (Reply::of(request, stored.raw.clone()), None),
                Ok(changed) => changed,
                Err(code) => return (refuse(code), None),
            },
        };
        // Opaque, and in no order, as the API allows. As on a real server, no namesake in another namespace shares it.
        let version = format!("{:x}.{}", serial.wrapping_mul(0x9e37_79b1), request.id.namespace);
        value["metadata"]["resourceVersion"] = version.into();
        let new = Arc::new(Stored {
            raw: Raw::from_value(&value).unwrap(),
            key: key.clone(),
            is_forged: value["metadata"]["labels"]["forged"] == "yes",
            value,
            serial,
            is_gone,
            skew: self.skew,
        });
        self.latest.insert(key, new.clone());
        (Reply::of(request, new.raw.clone()), Some(new))
    }
}

/// The object after a patch or delete, and whether that was the end of it.
fn change(verb: &Verb, stored: &Stored, mut body: Value, now: Time) -> Result<(Value, bool), u16> {
    let given = &body[if matches!(verb, Verb::Delete) { "preconditions" } else { "metadata" }];
    let differs = |field: &str| given.get(field).is_some_and(|value| *value != stored.value["metadata"][field]);
    match (differs("resourceVersion"), differs("uid"), verb) {
        (true, ..) | (_, true, Verb::Delete) => return Err(409),
        (_, true, Verb::Patch(_)) => return Err(422),
        _ => {}
    }
    let mut value = stored.value.clone();
    let next_generation = json!(stored.raw.meta.generation.unwrap() + 1);
    match verb {
        Verb::Delete if stored.raw.is_deleting() => {}
        Verb::Delete => {
            value["metadata"]["deletionTimestamp"] = json!(to_api_time(now));
            value["metadata"]["generation"] = next_generation;
        }
        Verb::PatchStatus(_) => json_patch::merge(&mut value["status"], &body["status"]),
        _ => {
            body.as_object_mut().unwrap().remove("status");
            json_patch::merge(&mut value, &body);
            if value["spec"] != stored.value["spec"] {
                value["metadata"]["generation"] = next_generation;
            }
            let is_empty = |field: &Value| *field == json!({}) || *field == json!([]);
            value["metadata"].as_object_mut().unwrap().retain(|_, field| !is_empty(field));
        }
    }
    let is_gone = !value["metadata"]["deletionTimestamp"].is_null() && value["metadata"]["finalizers"].is_null();
    Ok((value, is_gone))
}
