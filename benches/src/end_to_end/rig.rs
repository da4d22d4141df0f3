//! An API server, ready-made members, and the controller as a process.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clusterpool::core::VersionInputs;
use clusterpool_local::ControlPlane;
use futures::{StreamExt, TryStreamExt, stream};
use kube::{
    Api, Client,
    api::{DynamicObject, Patch, PatchParams, PostParams},
    core::{ApiResource, GroupVersionKind},
};
use serde_json::{Value, json};

pub struct Rig {
    plane: ControlPlane,
    pub client: Client,
}

/// One namespace.
pub struct Space {
    pub name: &'static str,
    pub pools: Api<DynamicObject>,
    pub claims: Api<DynamicObject>,
    pub members: Api<DynamicObject>,
}

pub async fn create(api: &Api<DynamicObject>, object: Value) -> Result<DynamicObject> {
    Ok(api.create(&PostParams::default(), &serde_json::from_value(object)?).await?)
}

pub fn available() -> Value {
    json!({"conditions": [{"type": "Available", "status": "True"}]})
}

pub async fn until(mut done: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !done().await? {
        ensure!(started.elapsed() < Duration::from_mins(5), "timed out");
        tokio::time::sleep((started.elapsed() / 30).max(Duration::from_millis(5))).await;
    }
    Ok(())
}

impl Rig {
    pub async fn start() -> Result<Self> {
        let plane = ControlPlane::start().await?;
        // With no status subresource, one write makes a member that is ready.
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let versions = json!([{"name": "v1beta2", "served": true, "storage": true, "schema": schema}]);
        let names = json!({"kind": "Cluster", "plural": "clusters"});
        let spec = json!({"group": "cluster.x-k8s.io", "scope": "Namespaced", "names": names, "versions": versions});
        let members = serde_json::from_value(json!({"metadata": {"name": "clusters.cluster.x-k8s.io"}, "spec": spec}))?;
        plane.install(clusterpool::Config::default().crds().into_iter().chain([members])).await?;
        Ok(Self { client: plane.client()?, plane })
    }

    pub async fn space(&self, name: &'static str) -> Result<Space> {
        let resource = |group, version, kind| ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        create(
            &Api::all_with(self.client.clone(), &resource("", "v1", "Namespace")),
            json!({"metadata": {"name": name}}),
        )
        .await?;
        let api = |resource| Api::namespaced_with(self.client.clone(), name, &resource);
        Ok(Space {
            name,
            pools: api(resource("clusterpool.rs", "v1alpha1", "ClusterPool")),
            claims: api(resource("clusterpool.rs", "v1alpha1", "ClusterClaim")),
            members: api(resource("cluster.x-k8s.io", "v1beta2", "Cluster")),
        })
    }

    pub fn controller(&self, space: &Space) -> Result<Controller> {
        self.controller_with(&["-n", space.name])
    }

    pub fn controller_with(&self, arguments: &[&str]) -> Result<Controller> {
        let program = std::env::current_exe()?.with_file_name("clusterpool");
        let mut command = Command::new(&program);
        command.args(["controller", "--metrics-addr=127.0.0.1:0", "--log-format=json", "--request-timeout=2m"]);
        command.args(arguments);
        let started = Instant::now();
        let child = command.arg("--kubeconfig").arg(self.plane.kubeconfig_path()).stderr(Stdio::piped()).spawn();
        let mut child = child.with_context(|| format!("build {} first", program.display()))?;
        let mut log = BufReader::new(child.stderr.take().context("no stderr")?).lines();
        let first: Value = serde_json::from_str(&log.next().context("the controller said nothing")??)?;
        std::thread::spawn(move || log.count());
        let url = format!("http://{}/metrics", first["address"].as_str().context("no metrics address")?);
        Ok(Controller { child, url, started, agent: ureq::Agent::config_builder().proxy(None).build().into() })
    }

    /// Requests so far for pools, claims or members, by the API server's own count. Watches are left out.
    pub async fn requests(&self, resources: &[&str]) -> Result<f64> {
        self.count(|line| resources.iter().any(|resource| line.contains(&format!(",resource=\"{resource}\"")))).await
    }

    /// Requests so far for the status of claims.
    pub async fn claim_statuses(&self) -> Result<f64> {
        self.count(|line| line.contains(",resource=\"clusterclaims\"") && line.contains("subresource=\"status\"")).await
    }

    async fn count(&self, is_wanted: impl Fn(&str) -> bool) -> Result<f64> {
        let request = kube::core::Request::new("").get("metrics", &kube::api::GetParams::default())?;
        let text = self.client.request_text(request).await?;
        Ok(sum(text.lines().filter(|line| is_wanted(line) && !line.contains("WATCH")), "apiserver_request_total"))
    }
}

fn sum<'a>(lines: impl Iterator<Item = &'a str>, metric: &str) -> f64 {
    let series = lines.filter_map(|line| line.strip_prefix(metric)).filter(|rest| rest.starts_with(['{', ' ']));
    series.filter_map(|rest| rest.rsplit(' ').next()?.parse::<f64>().ok()).sum()
}

impl Space {
    pub async fn edit(&self, pool: &str, spec: Value) -> Result<()> {
        self.pools.patch(pool, &PatchParams::default(), &Patch::Merge(json!({"spec": spec}))).await?;
        Ok(())
    }

    pub async fn label(&self, pool: &str, labels: Value) -> Result<()> {
        self.pools.patch(pool, &PatchParams::default(), &Patch::Merge(json!({"metadata": {"labels": labels}}))).await?;
        Ok(())
    }

    pub async fn claim(&self, name: &str, spec: Value) -> Result<DynamicObject> {
        let (api_version, metadata) = ("clusterpool.rs/v1alpha1", json!({"name": name}));
        create(
            &self.claims,
            json!({"apiVersion": api_version, "kind": "ClusterClaim", "metadata": metadata, "spec": spec}),
        )
        .await
    }

    /// Makes a pool with `ready` members of about `bytes` each, as stored.
    pub async fn pool(&self, name: &str, size: u32, ready: u32, bytes: usize) -> Result<()> {
        let settings: Value = (0..(bytes - 1000) / 250)
            .map(|n| json!({"name": format!("setting-{n}"), "value": "x".repeat(220)}))
            .collect();
        let template =
            json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "spec": {"settings": settings}});
        let version = VersionInputs::new(&template).version();
        let annotations = json!({"clusterpool.rs/version": version.as_str(), "clusterpool.rs/proven": "true"});
        let member = |n: u32| {
            let mut member = template.clone();
            let name_of_member = format!("{name}-{:08x}", n.wrapping_mul(0x9e37_79b1));
            member["metadata"] =
                json!({"name": name_of_member, "labels": {"clusterpool.rs/pool": name}, "annotations": annotations});
            member["status"] = available();
            create(&self.members, member)
        };
        stream::iter(0..ready).map(member).buffer_unordered(16).try_for_each(async |_| Ok(())).await?;
        let spec = json!({"size": size, "template": template});
        create(&self.pools, json!({"apiVersion": "clusterpool.rs/v1alpha1", "kind": "ClusterPool", "metadata": {"name": name}, "spec": spec})).await?;
        Ok(())
    }
}

pub struct Controller {
    child: Child,
    url: String,
    agent: ureq::Agent,
    pub started: Instant,
}

impl Controller {
    /// The sums of the named metrics, from one scrape.
    pub fn metrics<const N: usize>(&self, names: [&str; N]) -> Result<[f64; N]> {
        let text = self.agent.get(&self.url).call()?.body_mut().with_config().limit(1 << 30).read_to_string()?;
        Ok(names.map(|name| sum(text.lines(), &format!("clusterpool_{name}"))))
    }

    /// Waits until the controller has listed everything and planned it once.
    pub async fn ready(&self) -> Result<()> {
        until(async || Ok(self.agent.get(self.url.replace("metrics", "readyz")).call().is_ok())).await
    }

    pub async fn idle(&self) -> Result<()> {
        self.ready().await?;
        until(async || Ok(self.metrics(["queue_depth"])?[0] < 1.0)).await
    }

    /// The processor time of all its threads so far. Linux only.
    pub fn cpu(&self) -> Result<Duration> {
        let mut total = Duration::ZERO;
        for thread in std::fs::read_dir(format!("/proc/{}/task", self.child.id()))? {
            let schedule = std::fs::read_to_string(thread?.path().join("schedstat"))?;
            total += Duration::from_nanos(schedule.split(' ').next().unwrap_or_default().parse()?);
        }
        Ok(total)
    }

    /// Resident memory in MiB, now and at its peak. Linux only.
    pub fn memory(&self) -> Result<[f64; 2]> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let kib = |field| {
            status.lines().find_map(|line| line.strip_prefix(field)?.trim().strip_suffix(" kB")?.parse::<f64>().ok())
        };
        Ok([kib("VmRSS:").context("no VmRSS")? / 1024.0, kib("VmHWM:").context("no VmHWM")? / 1024.0])
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
