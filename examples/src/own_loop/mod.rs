//! An operator that keeps its own `kube::runtime::Controller` and its own claims, and takes the pool's parts.
//!
//! `Fleet` and `Sandbox` are those of [`operator`](crate::operator). [`clusterpool::parts`] lists what this loop must keep.

mod booking;
#[cfg(test)]
mod tests;
mod writer;

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use clusterpool::{
    Config,
    core::{Time, plan},
    parts::Parts,
};
use futures::StreamExt;
use kube::{
    Api, Client, ResourceExt,
    api::{ListParams, Patch, PatchParams},
    runtime::{Controller, controller, reflector::ObjectRef, watcher},
};
use prometheus::Registry;
use serde_json::json;

use self::{
    booking::Booking,
    writer::{Error, Writer},
};
use crate::{
    operator::{Fleet, Sandboxes},
    sandboxes::Sandbox,
};

const DOMAIN: &str = "bookings.sandboxes.example.com";
const FINALIZER: &str = "sandboxes.example.com/fleet";

struct Context {
    client: Client,
    parts: Parts<Fleet>,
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
    let claims: Vec<_> = booked.iter().filter(|booking| booking.spec.fleet == name).map(Booking::as_claim).collect();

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

    let writer = Writer { pool: &pool, sandboxes, bookings, booked: &booked.items };
    let (urgent, rest): (Vec<_>, Vec<_>) = plan.actions.iter().partition(|action| action.is_urgent());
    for action in urgent {
        writer.act(action).await?;
    }
    for (claim, standing) in &plan.standings {
        writer.tell(claim, standing).await?;
    }
    if let Some(status) = pool.report(&plan) {
        fleets.patch_status(&name, &PatchParams::default(), &Patch::Merge(status)).await?;
    }
    for action in rest {
        writer.act(action).await?;
    }
    for (member, proof) in pool.proofs() {
        writer.sandboxes.patch(member, &PatchParams::default(), &Patch::Merge(proof)).await?;
    }
    let wake = plan.wake.map(|wake| (wake - now).to_std().unwrap_or_default());
    Ok(wake.map_or_else(controller::Action::await_change, controller::Action::requeue))
}
