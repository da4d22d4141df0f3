//! The built-in kinds, each with its sample pool. A driver writes their status, and no cloud is behind them.

use clusterpool_testing::*;

async fn fills_binds_rolls_and_releases(
    kind: Kind,
    sample: &str,
    driver: fn(&Value) -> Value,
    secret: (&str, &str),
) -> Team {
    let team = Team::new().await;
    let (controller, _provisioner) = (team.controller().await, team.provision(kind, driver));
    let spec = read_yaml(in_repository(&format!("examples/pools/{sample}.yaml")))["spec"].take();
    for dependency in spec["dependsOn"].as_array().into_iter().flatten() {
        team.create(SECRET, text(&dependency["name"]), json!({})).await;
    }
    team.pool("ci", spec.clone()).await;
    team.rolled("ci").await;
    // The schema pruned nothing that the sample sets.
    let built = team.list(kind).await.remove(0);
    let wanted = spec["template"]["spec"].to_string().replace("$(MEMBER_NAME)", name(&built));
    assert!(matches(&built["spec"], &serde_json::from_str(&wanted).unwrap()), "{built}");

    team.claim("job", "ci").await;
    let member = team.bound("job").await;
    let place = json!({"name": format!("{member}{}", secret.0), "key": secret.1});
    assert_eq!(team.get(CLAIM, "job").await["status"]["kubeconfigSecretRef"], place);
    team.status("ci", json!({"claimed": 1, "size": 2, "provisioning": 0})).await;
    team.edit("ci", json!({"rollout": {"restartedAt": "2026-01-01T00:00:00Z"}})).await;
    team.rolled("ci").await;
    assert_eq!(controller.stale_deletions().await, 2);
    assert!(team.names(kind).await.contains(&member));

    team.delete(CLAIM, "job").await;
    team.gone(kind, &member).await;
    team
}

#[tokio::test]
async fn cluster_api() {
    let driver = |_: &Value| {
        let available = json!({"type": "Available", "status": "True", "reason": "Available", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
        json!({"status": {"phase": "Provisioned", "conditions": [available]}})
    };
    fills_binds_rolls_and_releases(CLUSTER_API, "cluster-api", driver, ("-kubeconfig", "value")).await;
}

#[tokio::test]
async fn hive() {
    let driver = |it: &Value| {
        let metadata = json!({"clusterID": "c", "infraID": "i", "adminKubeconfigSecretRef": {"name": format!("{}-admin", name(it))}});
        let power = it["spec"]["powerState"].as_str().unwrap_or("Running");
        json!({"spec": {"installed": true, "clusterMetadata": metadata}, "status": {"powerState": power}})
    };
    let team = fills_binds_rolls_and_releases(HIVE, "hive", driver, ("-admin", "kubeconfig")).await;
    assert_eq!(team.list(HIVE).await.iter().filter(|it| it["spec"]["powerState"] == "Hibernating").count(), 1);
}

#[tokio::test]
async fn kamaji() {
    let driver = |it: &Value| {
        let kubeconfig = json!({"admin": {"secretName": format!("{}-admin", name(it))}});
        json!({"status": {"kubernetesResources": {"version": {"status": "Ready"}}, "kubeconfig": kubeconfig}})
    };
    fills_binds_rolls_and_releases(KAMAJI, "kamaji", driver, ("-admin", "admin.conf")).await;
}

#[test]
fn near_misses_are_not_ready() {
    use clusterpool::{MemberKind, core::State, kinds};
    fn state<K: MemberKind + Default>(object: Value) -> State {
        K::default().observe(&serde_json::from_value(object).unwrap()).unwrap().state()
    }
    assert_eq!(
        state::<kinds::ClusterApi>(json!({"metadata": {"name": "c"}, "status": {"phase": "Provisioned"}})),
        State::Provisioning
    );
    assert_eq!(state::<kinds::Hive>(json!({"status": {"powerState": "Running"}})), State::Provisioning);
    let told_to_sleep =
        json!({"spec": {"installed": true, "powerState": "Hibernating"}, "status": {"powerState": "Running"}});
    assert_eq!(state::<kinds::Hive>(told_to_sleep), State::Standby);
    assert_eq!(
        state::<kinds::Hive>(json!({"status": {"conditions": [{"type": "ProvisionStopped", "status": "True"}]}})),
        State::Failed
    );
    assert_eq!(
        state::<kinds::Kamaji>(json!({"status": {"kubernetesResources": {"version": {"status": "Upgrading"}}}})),
        State::Provisioning
    );
}
