//! The objects that a pool would create.

use clusterpool_core::Slots;
use serde_json::Value;

use super::{ObjectError, Snapshot};
use crate::{
    MemberContext,
    api::SecretKeyRef,
    k8s::{Id, Kind, names::random_member_name},
    writes::new_member,
};

impl Snapshot {
    /// A member that the named pool could create, and then each of its companions in order. Use them for a dry run.
    /// They are in the pool's namespace even if members get their own, since a dry run needs one that exists.
    ///
    /// # Errors
    /// If the pool is not in the snapshot, its kind of member is unknown, or the member can't be built.
    pub fn sample_objects(&self, namespace: &str, pool: &str) -> Result<Vec<Value>, ObjectError> {
        let config = &self.reader.config;
        let record = self.index.pool(&Id::new(namespace, pool));
        let record = record.ok_or_else(|| ObjectError(format!("there is no pool {namespace}/{pool}")))?;
        let compiled = record.compiled.as_ref().map_err(|problem| ObjectError(problem.clone()))?;
        let kind = Kind::of(&compiled.spec.template).and_then(|kind| config.find_member_kind(&kind));
        let kind = kind.ok_or_else(|| ObjectError("the template is not of a member kind".into()))?;
        let slot = match &compiled.policy.slots {
            Slots::Inventory(slots) => slots.first().map(|slot| slot.name.as_str()),
            Slots::Numbered(_) => Some("0"),
            _ => None,
        };
        let name = random_member_name(pool, &mut fastrand::Rng::new());
        let id = compiled.member_id(&name);
        let context = MemberContext {
            slot,
            version: Some(&compiled.policy.version),
            ..MemberContext::new(&id.namespace, pool, &name)
        };
        let member = new_member(config, compiled, (namespace, "dry-run"), kind, &context).map_err(ObjectError)?;
        let kubeconfig = SecretKeyRef { name: format!("{name}-kubeconfig"), key: "value".into() };
        let companions = compiled.companions(&name, slot, Some(&kubeconfig)).map(|companion| companion.object);
        let mut objects: Vec<_> = std::iter::once(member).chain(companions).collect();
        for object in &mut objects {
            object["metadata"]["namespace"] = namespace.into();
        }
        Ok(objects)
    }
}
