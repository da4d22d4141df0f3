//! Rules that last: admission policies, webhooks, and a client that sends requests twice.

use std::sync::Arc;

use fastrand::Rng;
use serde_json::Value;

use super::{
    fixtures::{CLAIM, COMPANION, MEMBER, OWN_NAMESPACE, POOL, kind_of},
    server::{Objects, key_name},
    world::Fate,
};
use crate::requests::request::{Request, Verb};

pub const DENIAL: &str = "PROTECTED";

/// What a mutating webhook drops from a write.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Loss {
    Labels,
    Annotations,
    Metadata,
}

impl Loss {
    pub fn inflict(self, request: &Request) -> Request {
        let mut request = request.clone();
        if let Verb::Create(body) | Verb::DryRun(body) | Verb::Patch(body) = &mut request.verb
            && let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut)
        {
            metadata.retain(|field, _| {
                !matches!(
                    (self, field.as_str()),
                    (Self::Labels | Self::Metadata, "labels") | (Self::Annotations | Self::Metadata, "annotations")
                )
            });
        }
        request
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Rule {
    pub kind: &'static str,
    /// As in [`Verb::as_str`]. A dry run counts as a create.
    pub verb: &'static str,
    /// Unset for every object of the kind.
    pub name: Option<Arc<str>>,
    /// `None` is a hang.
    pub fate: Option<Fate>,
}

impl Rule {
    pub fn new(verb: &'static str, kind: &'static str, fate: Option<Fate>) -> Self {
        Self { kind, verb, name: None, fate }
    }

    pub fn denying(verb: &'static str, kind: &'static str) -> Self {
        Self::new(verb, kind, Some(Fate::Denied(DENIAL)))
    }

    pub fn only(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    pub fn matches(&self, request: &Request) -> bool {
        let verb = if matches!(request.verb, Verb::DryRun(_)) { "create" } else { request.verb.as_str() };
        self.verb == verb
            && self.kind == kind_of(&request.source)
            && self.name.as_ref().is_none_or(|name| *name == key_name(&request.id))
    }

    /// Any write, or the read that confirms it, to one object or to all of a kind.
    pub fn draw(rng: &mut Rng, server: &Objects) -> Self {
        let kinds = [MEMBER, MEMBER, MEMBER, MEMBER, CLAIM, COMPANION, POOL, OWN_NAMESPACE];
        let kind = kinds[rng.usize(..kinds.len() - usize::from(!super::namespaces::are_in_use(server)))];
        let verb = rng.choice(["create", "patch", "patch", "delete", "delete", "patch status of", "get"]).unwrap();
        let mut fates = vec![None, None, Some(Fate::Denied(DENIAL)), Some(Fate::Denied(DENIAL))];
        if verb == "patch" {
            fates.push(Some(Fate::Altered(Loss::Metadata)));
        }
        let one = rng.choice(server.of(kind).collect::<Vec<_>>()).filter(|_| verb != "create" && rng.bool());
        Self { kind, verb, name: one.map(|stored| stored.key.1.clone()), fate: rng.choice(fates).unwrap() }
    }
}
