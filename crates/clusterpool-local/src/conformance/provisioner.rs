//! Calls a provisioner directly, to find the faults that a pool would not show.

use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail, ensure};
use clusterpool::provisioner::{Credentials, Member, Provisioner, Runner, Seen, crd};
use futures::future::BoxFuture;
use kube::Client;
use serde_json::Value;

use super::Nonconformance;
use crate::control_plane::install;

const PAUSE: Duration = Duration::from_millis(250);

/// A provisioner at work, until it is dropped.
type Provisioning = BoxFuture<'static, Result<(), clusterpool::Error>>;

/// A [`Provisioner`] with its type erased.
pub(super) trait UnderTest: Send + Sync {
    /// Installs its CRD and checks its calls. Returns its runner, for the stages that follow.
    fn check(
        self: Box<Self>,
        client: Client,
        spec: Value,
        patience: Duration,
    ) -> BoxFuture<'static, Result<Provisioning, Nonconformance>>;
}

impl std::fmt::Debug for dyn UnderTest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Provisioner")
    }
}

impl<P: Provisioner> UnderTest for P {
    fn check(
        self: Box<Self>,
        client: Client,
        spec: Value,
        patience: Duration,
    ) -> BoxFuture<'static, Result<Provisioning, Nonconformance>> {
        Box::pin(async move {
            let thing = || Thing::new(&*self, &spec, patience).map_err(at("inspect"));
            let (first, second) = (thing()?, thing()?);
            let installed = async { anyhow::Ok(install(&client, [crd::<P>()?]).await?) };
            installed.await.map_err(at("inspect"))?;
            check_calls(first, second).await?;

            let namespace = client.default_namespace().to_owned();
            let runner = Runner::new(client, *self).namespace(namespace).poll_interval(Duration::from_secs(1));
            let provisioning: Provisioning = Box::pin(async move { runner.run(std::future::pending()).await });
            Ok(provisioning)
        })
    }
}

fn at(stage: &'static str) -> impl Fn(anyhow::Error) -> Nonconformance {
    move |error| Nonconformance { stage, finding: format!("{error:#}") }
}

async fn check_calls<P: Provisioner>(first: Thing<'_, P>, second: Thing<'_, P>) -> Result<(), Nonconformance> {
    first.is_unknown().await.map_err(at("observe"))?;
    first.create().await.map_err(at("create"))?;
    first.has_credentials().await.map_err(at("observe"))?;
    second.is_unknown().await.map_err(at("observe"))?;
    if P::CAN_SLEEP {
        first.sleep().await.map_err(at("sleep"))?;
        first.wake().await.map_err(at("wake"))?;
    }
    first.delete("delete leaves the thing").await.map_err(at("delete"))?;
    // Delete is now known to work, so whatever is left of the second thing is the fault of create.
    second.create_twice().await.map_err(at("create"))
}

struct Thing<'a, P: Provisioner> {
    provisioner: &'a P,
    member: Member<P::Spec>,
    patience: Duration,
}

impl<'a, P: Provisioner> Thing<'a, P> {
    fn new(provisioner: &'a P, spec: &Value, patience: Duration) -> anyhow::Result<Self> {
        let spec = serde_json::from_value(spec.clone()).context("the template's spec is not a Provisioner::Spec")?;
        let key = format!("m{:031x}", fastrand::u128(..) >> 4);
        Ok(Self { provisioner, member: Member::new(key, spec), patience })
    }

    async fn is_unknown(&self) -> anyhow::Result<()> {
        let seen = self.observe().await?;
        ensure!(seen == Seen::Absent, "observe says {seen:?} for a key that was never created, and not Absent");
        Ok(())
    }

    async fn create(&self) -> anyhow::Result<()> {
        self.call("create", || self.provisioner.create(&self.member)).await?;
        self.until("the thing never became ready", is_ready).await
    }

    async fn has_credentials(&self) -> anyhow::Result<()> {
        // A service may show a password only once, but a runner that crashed must be able to ask again.
        for _ in 0..2 {
            ensure!(!self.credentials().await?.secret.is_empty(), "observe says ready with no credentials");
        }
        Ok(())
    }

    async fn sleep(&self) -> anyhow::Result<()> {
        self.call("sleep", || self.provisioner.sleep(&self.member)).await?;
        self.until("sleep does not put the thing to sleep", |seen| *seen == Seen::Asleep).await
    }

    async fn wake(&self) -> anyhow::Result<()> {
        self.call("wake", || self.provisioner.wake(&self.member)).await?;
        self.until("wake does not wake the thing", is_ready).await
    }

    async fn delete(&self, fault: &str) -> anyhow::Result<()> {
        self.call("delete", || self.provisioner.delete(&self.member)).await?;
        self.until(fault, |seen| *seen == Seen::Absent).await
    }

    async fn create_twice(&self) -> anyhow::Result<()> {
        const FAULT: &str = "create makes a second thing for the same key";
        self.create().await?;
        let (earlier, before) = (self.credentials().await?, self.credentials().await?);
        // A refusal is as good as a repeat that does nothing.
        _ = tokio::time::timeout(self.patience, self.provisioner.create(&self.member)).await;
        self.until("the thing did not survive a repeated create", is_ready).await?;
        let after = self.credentials().await?;
        // Some provisioners make a new token for each observe.
        let has_same_secret = after.secret == before.secret || before.secret != earlier.secret;
        ensure!(has_same_secret && after.endpoint == before.endpoint, "{FAULT}: its credentials or endpoint changed");
        self.delete(&format!("{FAULT}: after two creates and one delete, one is left")).await
    }

    async fn credentials(&self) -> anyhow::Result<Credentials> {
        match self.observe().await? {
            Seen::Ready(credentials) => Ok(credentials),
            other => bail!("observe says {other:?} for a thing that was ready a moment ago"),
        }
    }

    async fn observe(&self) -> anyhow::Result<Seen> {
        self.call("observe", || self.provisioner.observe(&self.member)).await
    }

    /// Repeats a call until it succeeds, as a runner does.
    async fn call<T, F>(&self, method: &str, call: impl Fn() -> F) -> anyhow::Result<T>
    where
        F: Future<Output = anyhow::Result<T>>,
    {
        let started = Instant::now();
        loop {
            let outcome = tokio::time::timeout(self.patience, call()).await;
            match outcome.map_err(|_| anyhow!("{method} did not answer in {:?}", self.patience))? {
                Ok(answer) => return Ok(answer),
                Err(error) if started.elapsed() > self.patience => return Err(error.context(format!("{method} fails"))),
                Err(_) => tokio::time::sleep(PAUSE).await,
            }
        }
    }

    async fn until(&self, fault: &str, done: impl Fn(&Seen) -> bool) -> anyhow::Result<()> {
        let started = Instant::now();
        loop {
            let seen = self.observe().await?;
            if done(&seen) {
                return Ok(());
            }
            let is_hopeless = matches!(seen, Seen::Failed(_)) || started.elapsed() > self.patience;
            ensure!(!is_hopeless, "{fault}: observe says {seen:?} for the key {}", self.member.key);
            tokio::time::sleep(PAUSE).await;
        }
    }
}

fn is_ready(seen: &Seen) -> bool {
    matches!(seen, Seen::Ready(_))
}
