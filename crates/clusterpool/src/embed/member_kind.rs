//! How an embedder describes a kind of member.

use std::{fmt, sync::Arc, time::Duration};

use clusterpool_core::{Binding, Version};
use kube::core::GroupVersionKind;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::observation::Observation;
use crate::{
    error::guard,
    k8s::{Kind, parse},
};

/// A kind of cluster that can be pooled: how to read its state, build one, and make it sleep.
///
/// The methods must not block. An error or a panic is reported on the pool concerned, and stops no other.
///
/// ```
/// use clusterpool::{MemberKind, Observation};
/// use kube::core::GroupVersionKind;
/// use serde_json::Value;
///
/// struct Sandboxes;
///
/// impl MemberKind for Sandboxes {
///     type Object = Value;
///
///     fn gvk(&self) -> GroupVersionKind {
///         GroupVersionKind::gvk("example.com", "v1", "Sandbox")
///     }
///
///     fn observe(&self, sandbox: &Value) -> anyhow::Result<Observation> {
///         Ok(match sandbox["status"]["secret"].as_str() {
///             Some(secret) => Observation::ready().kubeconfig(secret, "config"),
///             None => Observation::provisioning(),
///         })
///     }
/// }
///
/// let new = Sandboxes.observe(&serde_json::json!({}))?;
/// assert_eq!(new.state(), clusterpool::core::State::Provisioning);
/// # anyhow::Ok(())
/// ```
#[diagnostic::on_unimplemented(note = "a `Provisioner` is given to `Config::provisioner`, and not to `member_kind`")]
pub trait MemberKind: Send + Sync + 'static {
    /// What a member is parsed into: its CRD's type, a smaller struct, or `serde_json::Value`.
    type Object: DeserializeOwned;

    /// The group, version and kind. It must be namespaced.
    fn gvk(&self) -> GroupVersionKind;

    /// Reads a member's state. Called once each time the object changes.
    ///
    /// # Errors
    /// A member that can't be read counts as provisioning and is named on its pool. It does not time out.
    fn observe(&self, member: &Self::Object) -> anyhow::Result<Observation>;

    /// Finishes a new member, which is the pool's template with its placeholders expanded.
    ///
    /// What this adds is not part of the version: see [`Config::fingerprint`](crate::Config::fingerprint).
    ///
    /// # Errors
    /// The member is not created, and the pool tries again later.
    fn build_with(&self, _member: &mut Value, _context: &MemberContext<'_>) -> anyhow::Result<()> {
        Ok(())
    }

    /// A JSON merge patch that is written together with the mark, once, as a member is given to a claim.
    ///
    /// It may set the spec, and labels and annotations outside the domain. To hold the claim unready while you prepare
    /// the member, have [`observe`](Self::observe) say that it is provisioning, with a message. A claimed member never
    /// times out.
    ///
    /// # Errors
    /// The member is not marked. The claim shows the error, and is tried again later.
    fn bind_patch(&self, _binding: &Binding, _context: &MemberContext<'_>) -> anyhow::Result<Option<Value>> {
        Ok(None)
    }

    /// A JSON merge patch that wakes a member or tells it to sleep. `None` means that the kind cannot sleep.
    fn power_patch(&self, _awake: bool) -> Option<Value> {
        None
    }

    /// The patch that wakes a member of the pool with this template, if that differs from pool to pool.
    ///
    /// `None` means that of [`power_patch`](Self::power_patch), which must be given too.
    fn wake_patch(&self, _template: &Value) -> Option<Value> {
        None
    }

    /// The Secrets that the provisioner makes for a member of this name, and would use again if they were there.
    ///
    /// A slot's members all have one name. So none is created while one of these still has an owner, or the last
    /// holder's credentials would work on it.
    fn reused_secrets(&self, _member: &str) -> Vec<String> {
        Vec::new()
    }

    /// The fields of the `spec` in which no two members can have the same value, such as an address.
    ///
    /// Each is a list of JSON pointers: the field, and then any in which members may differ to share its value, such as
    /// a port. No member is built on a slot while another in the namespace has the value that the slot would give it.
    fn exclusive_fields(&self) -> &'static [&'static [&'static str]] {
        &[]
    }

    /// The `provisionTimeout` of pools that set none.
    fn provision_timeout(&self) -> Duration {
        Duration::from_hours(1)
    }

    /// JSON pointers to the fields that [`observe`](Self::observe) trusts, and that a template therefore can't set.
    ///
    /// A template's `status` is never sent, so only fields outside it must be listed.
    fn reserved_fields(&self) -> Vec<String> {
        Vec::new()
    }

    /// Says what is wrong with a pool's template, each problem in a sentence that names the field. Any makes the pool
    /// invalid.
    ///
    /// `members` could all exist at once, so a value that two of them have is one that members would share. They are
    /// the template with its placeholders expanded: one for each inventory slot, up to 256, or else two.
    fn check(&self, _members: &[Value]) -> Vec<String> {
        Vec::new()
    }

    /// Like [`check`](Self::check), for one of the pool's companions. `copies` has that companion as each of `members`
    /// would get it, in the same order.
    fn check_companion(&self, _members: &[Value], _copies: &[Value]) -> Vec<String> {
        Vec::new()
    }
}

/// Which member a [`MemberKind`] is asked about.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct MemberContext<'a> {
    /// The member's namespace. It is also the pool's, unless the pool has `memberNamespace`.
    pub namespace: &'a str,
    /// The pool's name.
    pub pool: &'a str,
    /// The member's name.
    pub name: &'a str,
    /// Its slot, if the pool has slots.
    pub slot: Option<&'a str>,
    /// The version that it is built from. Always set for a new member.
    pub version: Option<&'a Version>,
}

impl<'a> MemberContext<'a> {
    /// A context with no slot or version, for your tests.
    pub fn new(namespace: &'a str, pool: &'a str, name: &'a str) -> Self {
        Self { namespace, pool, name, slot: None, version: None }
    }

    pub(crate) fn of(namespace: &'a str, pool: &'a str, member: &'a clusterpool_core::Member) -> Self {
        let slot = member.slot.as_ref().map(|slot| slot.name.as_str());
        Self { namespace, pool, name: &member.name, slot, version: member.version.as_ref() }
    }
}

type Observe = dyn Fn(&str) -> Result<Observation, String> + Send + Sync;
type Build = dyn Fn(&mut Value, &MemberContext<'_>) -> Result<(), String> + Send + Sync;
type BindPatch = dyn Fn(&Binding, &MemberContext<'_>) -> Result<Option<Value>, String> + Send + Sync;
type Check = dyn Fn(&[Value]) -> Vec<String> + Send + Sync;
type CheckCompanion = dyn Fn(&[Value], &[Value]) -> Vec<String> + Send + Sync;
type ReusedSecrets = dyn Fn(&str) -> Result<Vec<String>, String> + Send + Sync;
type WakePatch = dyn Fn(&Value) -> Result<Option<Value>, String> + Send + Sync;

/// A [`MemberKind`] with its type erased, its constants read once, and its errors and panics caught.
pub(crate) struct DynMemberKind {
    pub kind: Kind,
    pub observe: Box<Observe>,
    pub build: Box<Build>,
    pub bind_patch: Box<BindPatch>,
    /// The patches to sleep and to wake.
    pub power: Option<(Value, Value)>,
    wake_patch: Box<WakePatch>,
    pub check: Box<Check>,
    pub check_companion: Box<CheckCompanion>,
    pub reused_secrets: Box<ReusedSecrets>,
    pub exclusive_fields: &'static [&'static [&'static str]],
    pub provision_timeout: Duration,
    pub reserved_fields: Vec<String>,
}

impl DynMemberKind {
    pub fn new<K: MemberKind>(kind: K) -> Self {
        let gvk = kind.gvk();
        let builder = Arc::new(kind);
        let (observer, binder) = (builder.clone(), builder.clone());
        let (waker, checker, namer) = (builder.clone(), builder.clone(), builder.clone());
        let companion_checker = builder.clone();
        Self {
            kind: Kind::new(&gvk.api_version(), &gvk.kind),
            power: builder
                .power_patch(false)
                .zip(builder.power_patch(true))
                .filter(|(a, b)| a.is_object() && b.is_object()),
            wake_patch: Box::new(move |template| guard(|| Ok(waker.wake_patch(template).filter(Value::is_object)))),
            check: Box::new(move |members| guard(|| Ok(checker.check(members))).unwrap_or_else(|cause| vec![cause])),
            check_companion: Box::new(move |members, copies| {
                guard(|| Ok(companion_checker.check_companion(members, copies))).unwrap_or_else(|cause| vec![cause])
            }),
            exclusive_fields: builder.exclusive_fields(),
            provision_timeout: builder.provision_timeout(),
            reserved_fields: builder.reserved_fields(),
            reused_secrets: Box::new(move |member| guard(|| Ok(namer.reused_secrets(member)))),
            observe: Box::new(move |json| guard(|| observer.observe(&parse(json)?))),
            build: Box::new(move |member, context| guard(|| builder.build_with(member, context))),
            bind_patch: Box::new(move |binding, context| guard(|| binder.bind_patch(binding, context))),
        }
    }

    /// The patch that wakes a member made from `template`, or tells it to sleep.
    pub fn power_patch(&self, template: &Value, awake: bool) -> Result<Value, String> {
        let (sleep, wake) = self.power.as_ref().ok_or("the kind cannot sleep")?;
        if !awake {
            return Ok(sleep.clone());
        }
        Ok((self.wake_patch)(template)?.filter(Value::is_object).unwrap_or_else(|| wake.clone()))
    }
}

impl fmt::Debug for DynMemberKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.fmt(f)
    }
}
