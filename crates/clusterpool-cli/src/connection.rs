//! Finds the cluster as kubectl does, and puts a deadline and plain words on each request.

use std::{env, time::Duration};

use anyhow::{Context, anyhow, bail};
use clusterpool::{ClaimError, Claims, api::ClusterPool};
use kube::{
    Api, Client,
    config::{KubeConfigOptions, Kubeconfig},
};

use crate::args::Global;

pub const INSTALL_CRDS: &str = "install the CRDs with `clusterpool crds | kubectl apply -f -`";

pub struct Connection {
    pub client: Client,
    pub namespace: String,
    pub server: String,
    pub timeout: Duration,
}

impl Connection {
    pub async fn open(global: &Global) -> anyhow::Result<Self> {
        Self::with_config(global, load(global).await?)
    }

    pub fn with_config(global: &Global, config: kube::Config) -> anyhow::Result<Self> {
        Ok(Self {
            namespace: global.namespace.clone().unwrap_or_else(|| config.default_namespace.clone()),
            server: config.cluster_url.to_string(),
            timeout: global.request_timeout.into(),
            client: Client::try_from(config).context("cannot use the kubeconfig's credentials")?,
        })
    }

    pub fn pools(&self) -> Api<ClusterPool> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    pub fn claims(&self) -> Claims {
        Claims::new(self.client.clone(), &self.namespace)
    }

    pub async fn call<T>(&self, request: impl Future<Output = Result<T, impl Into<ClaimError>>>) -> anyhow::Result<T> {
        let answer = tokio::time::timeout(self.timeout, request).await;
        let answer =
            answer.map_err(|_| anyhow!("the API server at {} did not answer in {:?}", self.server, self.timeout))?;
        answer.map_err(|error| self.explain(error.into()))
    }

    pub fn explain(&self, error: ClaimError) -> anyhow::Error {
        let ClaimError::Api(cause) = &error else { return error.into() };
        match &**cause {
            kube::Error::Api(status)
                if status.code == 404 && status.details.as_ref().is_none_or(|details| details.name.is_empty()) =>
            {
                anyhow!("the API server at {} does not know this kind: {INSTALL_CRDS}", self.server)
            }
            kube::Error::Api(_) | kube::Error::SerdeError(_) => error.into(),
            _ => anyhow!("cannot reach the API server at {}: {error}", self.server),
        }
    }
}

/// A kubeconfig that is named but unusable is an error. This never falls back on another cluster.
pub async fn load(global: &Global) -> anyhow::Result<kube::Config> {
    let home = env::home_dir().map(|home| home.join(".kube/config")).filter(|path| path.exists());
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    let kubeconfig = match &global.kubeconfig {
        Some(path) => Kubeconfig::read_from(path),
        None if is_set("KUBECONFIG") || home.is_some() => Kubeconfig::read(),
        None if is_set("KUBERNETES_SERVICE_HOST") && global.context.is_none() => {
            return kube::Config::incluster().context("cannot use the pod's service account");
        }
        None => {
            bail!("no kubeconfig: set KUBECONFIG or --kubeconfig. `clusterpool dev --dir DIR` makes a local cluster")
        }
    };
    // A YAML error quotes the lines around it, which may be credentials.
    let kubeconfig = kubeconfig.map_err(|error| match error {
        kube::config::KubeconfigError::ReadConfig(cause, path) => {
            anyhow!("cannot read the kubeconfig {}: {cause}", path.display())
        }
        other => anyhow!("cannot read the kubeconfig: {}", other.to_string().lines().next().unwrap_or_default()),
    })?;
    let options = KubeConfigOptions { context: global.context.clone(), ..KubeConfigOptions::default() };
    kube::Config::from_custom_kubeconfig(kubeconfig, &options).await.context("cannot use the kubeconfig")
}
