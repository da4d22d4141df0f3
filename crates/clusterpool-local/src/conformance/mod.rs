//! Takes a member kind through a pool's whole life, and says what it gets wrong.

mod provisioner;

use std::{
    panic::AssertUnwindSafe,
    time::{Duration, Instant},
};

use clusterpool::{
    Claims, Config, Controller, MemberKind,
    api::{ClusterClaimSpec, ClusterPoolStatus},
    core::{State, conditions, reasons},
    provisioner::{ProvisionedKind, Provisioner},
};
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams},
    core::{ApiResource, GroupVersionKind},
};
use serde_json::{Value, json};

use self::provisioner::UnderTest;
use crate::control_plane::install;

/// A domain of its own keeps the run away from any real pools.
const DOMAIN: &str = "conformance.clusterpool.rs";

/// What a kind got wrong.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{stage}: {finding}")]
#[non_exhaustive]
pub struct Nonconformance {
    /// `inspect`, `fill`, `claim`, `sleep`, `roll` or `release`. For a provisioner's own calls, also `observe`,
    /// `create`, `wake` or `delete`.
    pub stage: &'static str,
    /// What happened, and what to look at.
    pub finding: String,
}

/// Fills a pool of your kind, claims from it, puts it to sleep if it can, rolls it and releases it.
///
/// Your kind's CRD must be installed and its provisioner running. The run brings its own controller and CRDs, and
/// makes about five members in the client's default namespace. A failed run leaves them there to be looked at.
///
/// ```
/// use clusterpool_local::{Conformance, Dev, LocalKind};
///
/// # tokio::runtime::Runtime::new()?.block_on(async {
/// let dev = Dev::start().await?;
/// let template = serde_json::json!({"spec": {"serviceCidr": "nonsense"}});
/// let finding = Conformance::new(LocalKind::default(), template).run(dev.plane().client()?).await.unwrap_err();
/// assert!(finding.to_string().contains("spec.serviceCidr"), "{finding}");
/// # anyhow::Ok(()) })?;
/// # anyhow::Ok(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Conformance<K> {
    kind: K,
    template: Value,
    patience: Duration,
    /// It is only ever used by value, so nothing can see it after a panic.
    provisioner: AssertUnwindSafe<Option<Box<dyn UnderTest>>>,
}

impl Conformance<ProvisionedKind> {
    /// Checks a [`Provisioner`]: first each of its calls, on two things, and then a pool of its members.
    ///
    /// The run installs the members' CRD and runs the provisioner itself. A failed run may leave things behind.
    pub fn for_provisioner<P: Provisioner>(provisioner: P, template: Value) -> Self {
        let conformance = Self::new(ProvisionedKind::of::<P>(), template);
        Self { provisioner: AssertUnwindSafe(Some(Box::new(provisioner))), ..conformance }
    }
}

impl<K: MemberKind> Conformance<K> {
    /// `template` is a pool's template for this kind. Its apiVersion and kind may be left out.
    pub fn new(kind: K, template: Value) -> Self {
        Self { kind, template, patience: Duration::from_mins(2), provisioner: AssertUnwindSafe(None) }
    }

    /// How long each stage may take. The default is two minutes.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Runs every stage.
    ///
    /// # Errors
    /// The first thing that the kind gets wrong.
    pub async fn run(self, client: Client) -> Result<(), Nonconformance> {
        let at = |stage| move |error: anyhow::Error| Nonconformance { stage, finding: format!("{error:#}") };
        let (gvk, can_sleep) = (self.kind.gvk(), self.kind.power_patch(false).is_some());
        let mut template = if self.template.is_object() { self.template } else { json!({}) };
        (template["apiVersion"], template["kind"]) = (gvk.api_version().into(), gvk.kind.as_str().into());
        let sample = inspect(&self.kind, &template).map_err(at("inspect"))?;

        let provisioning = match self.provisioner.0 {
            Some(provisioner) => provisioner.check(client.clone(), sample["spec"].clone(), self.patience).await?,
            None => Box::pin(std::future::pending()),
        };

        let config = Config::new(DOMAIN).member_kind(self.kind);
        let run = Run::new(&client, &config, &gvk, sample, self.patience).await.map_err(at("inspect"))?;
        let stages = async {
            run.fill(template).await.map_err(at("fill"))?;
            let (claim, member) = run.claim().await.map_err(at("claim"))?;
            if can_sleep {
                run.sleep_and_wake().await.map_err(at("sleep"))?;
            }
            run.roll(&member).await.map_err(at("roll"))?;
            run.release(&claim).await.map_err(at("release"))
        };
        let controller = Controller::new(client.clone(), config).namespace(client.default_namespace());
        tokio::select! {
            outcome = stages => outcome,
            ended = provisioning => ended.map_err(|error| at("inspect")(error.into())),
            ended = controller.run(std::future::pending()) => ended.map_err(|error| at("inspect")(error.into())),
        }
    }
}

/// Checks what needs no provisioner, and returns a member built from the template.
fn inspect<K: MemberKind>(kind: &K, template: &Value) -> anyhow::Result<Value> {
    let mut new = template.clone();
    new["metadata"] = json!({"name": "new", "namespace": "default"});
    let version = "v1-inspected".into();
    let mut context = clusterpool::MemberContext::new("default", "conformance", "inspected");
    context.version = Some(&version);
    kind.build_with(&mut new, &context).map_err(|error| error.context("build fails on the template"))?;
    // Defaults that the API server would add can be missing here, so a member that won't parse is left to `fill`.
    let observe = |member: &Value| serde_json::from_value(member.clone()).ok().map(|member| kind.observe(&member));
    if let Some(observed) = observe(&new) {
        let state = observed.map_err(|error| error.context("observe fails on a member with no status"))?.state();
        anyhow::ensure!(
            state == State::Provisioning,
            "observe calls a member with no status {}, not provisioning",
            state.as_str()
        );
    }
    anyhow::ensure!(
        kind.power_patch(true).is_some() == kind.power_patch(false).is_some(),
        "power_patch must give a patch both to sleep and to wake, or neither"
    );
    Ok(new)
}

struct Run {
    client: Client,
    pools: Api<DynamicObject>,
    pool_resource: ApiResource,
    members: Api<DynamicObject>,
    /// A member built from the template, for dry runs.
    sample: Value,
    name: String,
    patience: Duration,
}

impl Run {
    async fn new(
        client: &Client,
        config: &Config,
        gvk: &GroupVersionKind,
        sample: Value,
        patience: Duration,
    ) -> anyhow::Result<Self> {
        let discovered = kube::discovery::pinned_kind(client, gvk).await;
        let (members, _) =
            discovered.map_err(|_| anyhow::anyhow!("the API server does not serve {gvk:?}: check gvk, and the CRD"))?;
        install(client, config.crds()).await?;

        let pool_resource = config.pool_resource();
        Ok(Self {
            pools: Api::default_namespaced_with(client.clone(), &pool_resource),
            members: Api::default_namespaced_with(client.clone(), &members),
            name: format!("conformance-{}", fastrand::u32(..)),
            client: client.clone(),
            pool_resource,
            sample,
            patience,
        })
    }

    async fn fill(&self, template: Value) -> anyhow::Result<()> {
        let pool = DynamicObject::new(&self.name, &self.pool_resource)
            .data(json!({"spec": {"size": 1, "template": template}}));
        self.pools.create(&PostParams::default(), &pool).await?;
        self.until("no member became ready: is the provisioner running, and does observe know its status?", |status| {
            status.ready == 1
        })
        .await
    }

    async fn claim(&self) -> anyhow::Result<(clusterpool::Claim, DynamicObject)> {
        let claims = Claims::new(self.client.clone(), self.client.default_namespace()).domain(DOMAIN);
        let claim = claims.create(ClusterClaimSpec::for_pool(&self.name)).await?;
        let ready = tokio::time::timeout(self.patience, claim.ready()).await;
        let status =
            ready.map_err(|_| anyhow::anyhow!("the claim never became ready: does its member stay ready?"))??;
        let Some(place) = status.kubeconfig_secret_ref else {
            anyhow::bail!("observe names no kubeconfig for a ready member: call Observation::kubeconfig");
        };
        let secret = Api::<Secret>::default_namespaced(self.client.clone()).get_opt(&place.name).await?;
        anyhow::ensure!(
            secret.and_then(|secret| secret.data).is_some_and(|data| data.contains_key(&place.key)),
            "a member was ready while Secret {} had no key {:?}: check the names, and report ready only once it exists",
            place.name,
            place.key
        );
        self.until("the pool did not refill", |status| status.ready == 1 && status.claimed == 1).await?;
        Ok((claim, self.members.get(&status.member.unwrap_or_default()).await?))
    }

    async fn sleep_and_wake(&self) -> anyhow::Result<()> {
        self.edit(json!({"runningCount": 0})).await?;
        self.until(
            "no member went to standby: observe must call told_to_sleep once power_patch is applied",
            |status| status.standby == 1,
        )
        .await?;
        self.edit(json!({"runningCount": null})).await?;
        self.until("the member did not wake: does power_patch(true) undo power_patch(false)?", |status| {
            status.ready == 1
        })
        .await
    }

    async fn roll(&self, claimed: &DynamicObject) -> anyhow::Result<()> {
        self.edit(json!({"rollout": {"restartedAt": "2001-01-01T00:00:00Z"}})).await?;
        let advice = "the rollout did not finish: does the provisioner keep members' labels and annotations?";
        self.until(advice, |status| status.ready == 1 && status.stale == 0).await?;
        let now = self
            .members
            .get_opt(&claimed.name_any())
            .await?
            .filter(|member| member.metadata.deletion_timestamp.is_none());
        anyhow::ensure!(
            now.is_some_and(|now| now.uid() == claimed.uid()),
            "the claimed member was deleted or replaced"
        );
        Ok(())
    }

    async fn release(&self, claim: &clusterpool::Claim) -> anyhow::Result<()> {
        claim.release().await?;
        self.edit(json!({"size": 0})).await?;
        self.until("deleted members stay: does the provisioner remove its finalizers?", |status| {
            status.size + status.claimed + status.deleting == 0
        })
        .await?;
        self.pools.delete(&self.name, &DeleteParams::default()).await?;
        let gone =
            kube::runtime::wait::await_condition(self.pools.clone(), &self.name, |pool: Option<&_>| pool.is_none());
        Ok(tokio::time::timeout(self.patience, gone).await?.map(drop)?)
    }

    async fn edit(&self, spec: Value) -> kube::Result<()> {
        self.pools.patch(&self.name, &PatchParams::default(), &Patch::Merge(json!({"spec": spec}))).await.map(drop)
    }

    /// Tells a refusal that will last from one that may pass, such as a quota's or a restarting webhook's.
    async fn server_finds_members_invalid(&self) -> anyhow::Result<bool> {
        let mut member: DynamicObject = serde_json::from_value(self.sample.clone())?;
        member.metadata.namespace = None;
        let answer = self.members.create(&PostParams { dry_run: true, ..PostParams::default() }, &member).await;
        Ok(matches!(answer, Err(kube::Error::Api(status)) if status.is_invalid()))
    }

    async fn until(&self, advice: &str, done: impl Fn(&ClusterPoolStatus) -> bool) -> anyhow::Result<()> {
        let started = Instant::now();
        loop {
            let pool = self.pools.get(&self.name).await?;
            let status: ClusterPoolStatus = serde_json::from_value(pool.data["status"].clone()).unwrap_or_default();
            if status.observed_generation == pool.metadata.generation && done(&status) {
                return Ok(());
            }
            for condition in status.conditions.iter().filter(|condition| condition.type_ != conditions::READY) {
                let is_trouble = match condition.reason.as_str() {
                    reasons::INVALID | reasons::UNREADABLE | reasons::MEMBERS_FAILING => true,
                    reasons::CREATE_REFUSED => self.server_finds_members_invalid().await?,
                    _ => false,
                };
                anyhow::ensure!(!is_trouble, "{}", condition.message);
            }
            if started.elapsed() > self.patience {
                let ours = ListParams::default().labels(&format!("{DOMAIN}/pool={}", self.name));
                let members = self
                    .members
                    .list(&ours)
                    .await?
                    .into_iter()
                    .map(|member| format!("{}: {}", member.name_any(), member.data["status"]));
                let progress = status
                    .condition(conditions::PROGRESSING)
                    .map(|condition| condition.message.as_str())
                    .unwrap_or_default();
                anyhow::bail!(
                    "{advice} The pool says: {progress}. Members' status: {}",
                    members.collect::<Vec<_>>().join("; ")
                );
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}
