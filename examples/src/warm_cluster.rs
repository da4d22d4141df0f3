//! A test that takes a warm API server from a pool, where envtest would start a cold one.
//!
//! Leave `clusterpool dev --dir DIR` running with `pools/local.yaml` applied, set `DEV_KUBECONFIG=DIR/kubeconfig`, and
//! each test has a cluster of its own in milliseconds. Without that variable, this test starts a `dev` for itself.

use std::time::Duration;

use clusterpool::{Claim, Claims, api::ClusterClaimSpec, client_config, reloading_client};
use clusterpool_local::Dev;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client, api::PostParams, config::Kubeconfig};

async fn management_cluster() -> anyhow::Result<(Client, Option<Dev>)> {
    if let Some(path) = std::env::var_os("DEV_KUBECONFIG") {
        let load = move || {
            let path = path.clone();
            async move { client_config(&Kubeconfig::read_from(path)?) }
        };
        return Ok((reloading_client(load).await?, None));
    }
    let dev = Dev::start().await?;
    dev.create_pool("local", 0).await?;
    Ok((dev.plane().client()?, Some(dev)))
}

#[tokio::test]
async fn a_test_gets_an_api_server_of_its_own() -> anyhow::Result<()> {
    let (management, _dev) = management_cluster().await?;
    // If the test panics, renewal stops and the lifetime frees the cluster.
    let lifetime = Duration::from_mins(1);
    let claim =
        Claims::new(management, "default").renewed(lifetime).create(ClusterClaimSpec::for_pool("local")).await?;
    let outcome = tokio::select! {
        outcome = use_cluster(&claim) => outcome,
        ended = claim.keep_alive(lifetime) => Err(ended.into()),
    };
    claim.release().await?;
    outcome
}

async fn use_cluster(claim: &Claim) -> anyhow::Result<()> {
    tokio::time::timeout(Duration::from_mins(2), claim.ready()).await??;

    let maps = Api::<ConfigMap>::default_namespaced(claim.client().await?);
    assert!(maps.get_opt("mine").await?.is_none());
    maps.create(&PostParams::default(), &serde_json::from_value(serde_json::json!({"metadata": {"name": "mine"}}))?)
        .await?;
    assert!(maps.get_opt("mine").await?.is_some());
    Ok(())
}
