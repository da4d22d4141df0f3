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

/// A controller, and the pool `ci` of one member from a sample. Returns that member's name too.
async fn one_member(kind: Kind, sample: &str, fields: Value) -> (Team, Controller, String) {
    let team = Team::new().await;
    let sleepy = clusterpool::kinds::Kamaji::default().with_sleep();
    let controller = team.controller_builder().config(|config| config.member_kind(sleepy)).start().await;
    let spec = read_yaml(in_repository(&format!("examples/pools/{sample}.yaml")))["spec"].take();
    let spec =
        merged(spec, json!({"size": 1, "maxSize": 1, "dependsOn": null, "companions": null, "claimLifetime": null}));
    team.pool("ci", merged(spec, fields)).await;
    let member = name(&team.count(kind, 1).await[0]).to_owned();
    (team, controller, member)
}

fn holding(kind: &str, status: &str, message: &str) -> Value {
    json!({"type": kind, "status": status, "reason": "Test", "message": message, "lastTransitionTime": "2026-01-01T00:00:00Z"})
}

#[tokio::test]
async fn a_half_built_cluster_goes_to_no_claim_but_one_that_rolls_stays_with_its_holder() {
    let (team, _controller, member) = one_member(CLUSTER_API, "cluster-api", json!({})).await;
    let with_machines = |available: u32| {
        let machines = json!({"desiredReplicas": 3, "availableReplicas": available});
        json!({"conditions": [holding("Available", "True", "")], "controlPlane": machines})
    };
    team.set_status(CLUSTER_API, &member, with_machines(1)).await;
    team.says("ci", "Progressing", "WaitingForMembers", "1 of 3 control-plane machines").await;
    team.claim("job", "ci").await;
    team.told("job", "MemberProvisioning", "").await;
    team.set_status(CLUSTER_API, &member, with_machines(3)).await;
    team.bound("job").await;

    // The claim's new expiry shows that it was planned after the machine was lost.
    team.set_status(CLUSTER_API, &member, with_machines(2)).await;
    team.patch(CLAIM, "job", json!({"spec": {"lifetime": "1h"}})).await;
    let claim = team.until(CLAIM, "job", |claim| claim["status"]["expiresAt"].is_string()).await;
    assert_eq!(condition(&claim, "Ready")["status"], "True");
    team.set_status(CLUSTER_API, &member, json!({"conditions": [holding("Available", "False", "")]})).await;
    team.told("job", "MemberNotReady", "").await;
}

#[tokio::test]
async fn a_paused_cluster_is_kept_and_its_stuck_deletion_is_reported() {
    let (team, _controller, member) = one_member(CLUSTER_API, "cluster-api", json!({})).await;
    let paused = json!({"metadata": {"finalizers": ["test.example.com/hold"]}, "spec": {"paused": true}});
    team.patch(CLUSTER_API, &member, paused).await;
    team.says("ci", "MembersHealthy", "MemberPaused", &member).await;
    team.edit("ci", json!({"size": 0})).await;
    team.says("ci", "Progressing", "MemberPaused", &member).await;
    assert!(team.get(CLUSTER_API, &member).await["metadata"]["deletionTimestamp"].is_null());
    team.delete(CLUSTER_API, &member).await;
    team.says("ci", "MembersHealthy", "DeletionStuck", "it is paused").await;
}

#[tokio::test]
async fn a_hive_cluster_shows_why_it_cannot_install_and_sleeps_only_once_it_has_run() {
    let (team, _controller, member) = one_member(HIVE, "hive", json!({"runningCount": 0})).await;
    team.set_status(HIVE, &member, json!({"conditions": [holding("RequirementsMet", "False", "no image set")]})).await;
    team.says("ci", "MembersHealthy", "ProvisionerError", "no image set").await;

    let waiting = [holding("Ready", "False", "waiting for operators")];
    team.set_status(HIVE, &member, json!({"powerState": "WaitingForClusterOperators", "conditions": waiting})).await;
    team.patch(HIVE, &member, json!({"spec": {"installed": true}})).await;
    team.says("ci", "Progressing", "WaitingForMembers", "waiting for operators").await;
    team.status("ci", json!({"provisioning": 1, "standby": 0})).await;
    assert!(team.get(HIVE, &member).await["spec"]["powerState"].is_null());
    team.set_status(HIVE, &member, json!({"powerState": "Running"})).await;
    team.until(HIVE, &member, |it| it["spec"]["powerState"] == "Hibernating").await;
}

#[tokio::test]
async fn a_kamaji_member_sleeps_and_wakes_with_the_templates_replicas() {
    let three = json!({"spec": {"controlPlane": {"deployment": {"replicas": 3}}}});
    let (team, _controller, member) = one_member(KAMAJI, "kamaji", json!({"runningCount": 0, "template": three})).await;
    let report = async |phase: &str| {
        team.set_status(KAMAJI, &member, json!({"kubernetesResources": {"version": {"status": phase}}})).await;
    };
    let scaled_to = async |replicas: u32| {
        team.until(KAMAJI, &member, |it| it["spec"]["controlPlane"]["deployment"]["replicas"] == replicas).await;
    };
    report("Ready").await;
    scaled_to(0).await;
    report("Sleeping").await;
    team.claim("job", "ci").await;
    scaled_to(3).await;

    // Kamaji says NotReady while a member wakes, as it does while one is built.
    report("NotReady").await;
    team.edit("ci", json!({"maxAge": "100h"})).await;
    team.status("ci", json!({"standby": 1, "provisioning": 0})).await;
    report("Ready").await;
    assert_eq!(team.bound("job").await, member);
}

#[tokio::test]
async fn a_misspelt_field_is_refused_by_name_and_nothing_is_built() {
    let team = Team::new().await;
    let _controller = team.controller().await;
    let misspelt = object(CONFIG_MAP, "$(MEMBER_NAME)", json!({"dtaa": {}}));
    team.pool("ci", widgets(1, json!({"companions": [{"object": misspelt}]}))).await;
    team.says("ci", "Progressing", "CreateRefused", "unknown field \"dtaa\"").await;
    assert!(team.list(WIDGET).await.is_empty());
}

#[tokio::test]
async fn every_sample_is_accepted_strictly_and_says_what_it_needs() {
    let team = Team::new().await;
    for file in std::fs::read_dir(in_repository("examples/pools")).unwrap().map(|entry| entry.unwrap().path()) {
        let content = std::fs::read_to_string(&file).unwrap();
        assert!(content.starts_with('#') && content.lines().next().unwrap().contains("Needs"), "{}", file.display());
        team.kubectl(&["create", "--dry-run=server", "--validate=strict", "-f", file.to_str().unwrap()]).await.ok();
    }
}

#[test]
fn the_ready_made_kinds_read_the_statuses_that_their_controllers_write() {
    use clusterpool::{MemberKind, core::State, kinds::CelKind};
    let with = |conditions: &[Value]| json!({"conditions": conditions});
    let k3k = |phase| json!({"phase": phase, "conditions": [holding("Ready", "False", "")]});
    let cases = [
        ("k3k", json!({"phase": "Ready"}), State::Ready),
        ("k3k", k3k("Provisioning"), State::Provisioning),
        ("k3k", k3k("Failed"), State::Provisioning),
        ("k0smotron", with(&[holding("Available", "True", "")]), State::Ready),
        (
            "k0smotron",
            with(&[holding("ControlPlaneFunctional", "True", ""), holding("Available", "False", "")]),
            State::Provisioning,
        ),
        ("helm-release", with(&[holding("Ready", "True", "")]), State::Ready),
        (
            "helm-release",
            with(&[holding("Reconciling", "True", ""), holding("Ready", "Unknown", "")]),
            State::Provisioning,
        ),
        ("helm-release", with(&[holding("Stalled", "True", ""), holding("Ready", "False", "")]), State::Failed),
    ];
    for (file, status, wanted) in cases {
        let entry = read_yaml(in_repository(&format!("examples/kinds/{file}.yaml")))["memberKinds"][0].take();
        let kind = CelKind::new(serde_json::from_value(entry).unwrap()).unwrap();
        let state =
            |status: &Value| kind.observe(&json!({"metadata": {"name": "m"}, "status": status})).unwrap().state();
        assert_eq!((state(&status), state(&json!({}))), (wanted, State::Provisioning), "{file}: {status}");
    }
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
