//! An operator that keeps its own `kube::runtime::Controller` and its own claims, and takes the pool's parts.
//!
//! `Fleet` and `Sandbox` are those of [`operator`](crate::operator). [`clusterpool::parts`] lists what this loop must keep.

#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use clusterpool::{
    Config,
    core::{Action, Binding, Claim, Time, plan},
    parts::{Parts, Pool},
};
use futures::StreamExt;
use kube::{
    Api, Client, CustomResource, ResourceExt,
    api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions},
    runtime::{Controller, controller, reflector::ObjectRef, watcher},
};
use prometheus::Registry;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    operator::{Fleet, Sandboxes},
    sandboxes::Sandbox,
};

const DOMAIN: &str = "bookings.sandboxes.example.com";
const FINALIZER: &str = "sandboxes.example.com/fleet";

/// A request for a sandbox.
#[derive(CustomResource, Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[kube(group = "sandboxes.example.com", version = "v1", kind = "Booking", namespaced, status = "BookingStatus")]
struct BookingSpec {
    /// Where the sandbox comes from. If this changed, that fleet would take the booking for deleted.
    #[schemars(length(max = 63), extend("x-kubernetes-validations" = [{"rule": "self == oldSelf"}]))]
    fleet: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
struct BookingStatus {
    /// Which sandbox it holds.
    #[schemars(with = "BTreeMap<String, String>")]
    binding: Binding,
}

struct Context {
    client: Client,
    parts: Parts<Fleet>,
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
enum Error {
    Api(#[from] kube::Error),
    Object(#[from] clusterpool::ObjectError),
    Json(#[from] serde_json::Error),
}

/// Runs until `shutdown` resolves.
///
/// # Errors
/// If the metrics can't be registered.
pub async fn run(
    client: Client,
    registry: &Registry,
    shutdown: impl Future<Output = ()> + Send + Sync + 'static,
) -> anyhow::Result<()> {
    let parts = Parts::new(Config::new(DOMAIN).member_kind(Sandboxes).metric_prefix("fleet"), registry)?;
    let label = parts.pool_label();
    let fleet = |name: &str, namespace: Option<String>| Some(ObjectRef::<Fleet>::new(name).within(&namespace?));
    Controller::new(Api::all(client.clone()), watcher::Config::default())
        .watches(Api::<Sandbox>::all(client.clone()), watcher::Config::default().labels(&label), move |sandbox| {
            fleet(sandbox.labels().get(&label)?, sandbox.namespace())
        })
        .watches(Api::<Booking>::all(client.clone()), watcher::Config::default(), move |booking| {
            fleet(&booking.spec.fleet, booking.namespace())
        })
        .graceful_shutdown_on(shutdown)
        .run(
            reconcile,
            |_, _, _| controller::Action::requeue(Duration::from_secs(1)),
            Arc::new(Context { client, parts }),
        )
        .for_each(async |_| {})
        .await;
    Ok(())
}

async fn reconcile(cached: Arc<Fleet>, context: Arc<Context>) -> Result<controller::Action, Error> {
    let (name, namespace, parts) = (cached.name_any(), cached.namespace().unwrap_or_default(), &context.parts);
    let fleets = Api::<Fleet>::namespaced(context.client.clone(), &namespace);
    let sandboxes = Api::<Sandbox>::namespaced(context.client.clone(), &namespace);
    let bookings = Api::<Booking>::namespaced(context.client.clone(), &namespace);

    let Some(fleet) = fleets.get_opt(&name).await? else { return Ok(controller::Action::await_change()) };
    let members = sandboxes.list(&ListParams::default().labels(&format!("{}={name}", parts.pool_label()))).await?;
    let booked = bookings.list(&ListParams::default()).await?;
    let claims: Vec<_> = booked.iter().filter(|booking| booking.spec.fleet == name).map(as_claim).collect();

    let now = Time::from(SystemTime::now());
    let pool = parts.read(&fleet, &members.items, now)?;
    let plan = plan(pool.policy(), &pool.observed(&claims), now);

    let is_held = fleet.finalizers().iter().any(|finalizer| finalizer == FINALIZER);
    if plan.drained || (!is_held && !pool.policy().deleting) {
        let others = fleet.finalizers().iter().map(String::as_str).filter(|finalizer| *finalizer != FINALIZER);
        let finalizers: Vec<_> = others.chain((!plan.drained).then_some(FINALIZER)).collect();
        let patch = json!({"metadata": {"resourceVersion": fleet.resource_version(), "finalizers": finalizers}});
        fleets.patch(&name, &PatchParams::default(), &Patch::Merge(patch)).await?;
        parts.forget(&namespace, &name);
        return Ok(controller::Action::await_change());
    }

    let (urgent, rest): (Vec<_>, Vec<_>) = plan.actions.iter().partition(|action| action.is_urgent());
    for action in urgent {
        write(action, &pool, &sandboxes, &bookings).await?;
    }
    if let Some(status) = pool.report(&plan) {
        fleets.patch_status(&name, &PatchParams::default(), &Patch::Merge(status)).await?;
    }
    for action in rest {
        write(action, &pool, &sandboxes, &bookings).await?;
    }
    let wake = plan.wake.map(|wake| (wake - now).to_std().unwrap_or_default());
    Ok(wake.map_or_else(controller::Action::await_change, controller::Action::requeue))
}

fn as_claim(booking: &Booking) -> Claim {
    let created = booking.creation_timestamp().map_or(SystemTime::UNIX_EPOCH, |time| time.0.into());
    let claim = Claim::new(booking.name_any(), booking.uid().unwrap_or_default(), created.into());
    match &booking.status {
        Some(status) => claim.with_binding(&status.binding),
        None => claim,
    }
}

async fn write(
    action: &Action<'_>,
    pool: &Pool<'_>,
    sandboxes: &Api<Sandbox>,
    bookings: &Api<Booking>,
) -> Result<(), Error> {
    let params = PatchParams::default();
    match action {
        Action::Create { slot, .. } => {
            sandboxes
                .create(&PostParams::default(), &serde_json::from_value(pool.new_member(slot.as_deref())?)?)
                .await?;
        }
        Action::Delete { member, .. } => _ = sandboxes.delete(&member.name, &pool.delete(member)?).await?,
        Action::Hibernate { member, .. } | Action::Resume { member, .. } => {
            let patch = pool.power(member, matches!(action, Action::Resume { .. }))?;
            sandboxes.patch(&member.name, &params, &Patch::Merge(patch)).await?;
        }
        Action::Bind { member, claim, .. } | Action::Restore { member, claim, .. } => {
            let (mark, binding) = pool.bind(member, claim)?;
            sandboxes.patch(&member.name, &params, &Patch::Merge(mark)).await?;
            let status = json!({"metadata": {"uid": claim.uid}, "status": BookingStatus { binding }});
            bookings.patch_status(&claim.name, &params, &Patch::Merge(status)).await?;
        }
        Action::Expire { claim, .. } => {
            let only_that_one = Preconditions { uid: Some(claim.uid.clone()), resource_version: None };
            bookings.delete(&claim.name, &DeleteParams::default().preconditions(only_that_one)).await?;
        }
        _ => return Ok(()),
    }
    pool.count(action);
    Ok(())
}
