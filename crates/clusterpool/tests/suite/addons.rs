//! What `kubectl apply` would install in a few tries is installed, and waiting is no failure.

use clusterpool::AddonFiles;
use clusterpool_testing::*;

use crate::preparation::Rig;

const DEPLOYMENT: Kind = ("apps/v1", "Deployment");
const ACCOUNT: Kind = ("v1", "ServiceAccount");

impl Rig {
    fn object(&self, kind: Kind, name: &str, fields: Value) -> Value {
        object(kind, name, merged(json!({"metadata": {"namespace": self.team.namespace}}), fields))
    }

    fn deployment(&self, name: &str, container: Value) -> Value {
        let containers = [merged(json!({"name": "c", "image": "i"}), container)];
        let template = json!({"metadata": {"labels": {"a": name}}, "spec": {"containers": containers}});
        self.object(DEPLOYMENT, name, json!({"spec": {"selector": {"matchLabels": {"a": name}}, "template": template}}))
    }

    /// Returns what a pool lists for them.
    async fn pack(&self, name: &str, objects: &[Value], wait: bool) -> Vec<Value> {
        let (mut files, mut listed) = (AddonFiles::default(), Vec::new());
        for object in objects {
            files.add("a", object.to_string().as_bytes()).unwrap();
        }
        for addon in files.pack(name, "clusterpool.rs").unwrap() {
            listed.push(json!({"kind": addon["kind"], "name": addon["metadata"]["name"], "wait": wait}));
            self.team
                .create(
                    if addon["kind"] == "Secret" { SECRET } else { CONFIG_MAP },
                    clusterpool_testing::name(&addon),
                    addon.clone(),
                )
                .await;
        }
        listed
    }

    async fn waits_for(&self, words: &str) {
        let pool = self.team.until(POOL, "ci", |pool| pool["status"]["memberSteps"].to_string().contains(words)).await;
        assert_eq!(
            (text(&condition(&pool, "Stalled")["status"]), &pool["status"]["ready"]),
            ("False", &json!(0)),
            "{pool}"
        );
    }
}

#[tokio::test]
async fn what_kubectl_takes_is_applied_whatever_its_order() {
    let rig = Rig::new().await;
    let twice = json!({"env": [{"name": "LOG", "value": "info"}, {"name": "LOG", "value": "debug"}]});
    let pod = json!({"spec": {"priorityClassName": rig.team.namespace, "containers": [{"name": "c", "image": "i"}]}});
    rig.team.create(DEPLOYMENT, "there-before", rig.deployment("there-before", json!({}))).await;
    let objects = [
        rig.object(("v1", "Pod"), "needs-its-class", pod),
        rig.object(CONFIG_MAP, "exported", json!({"metadata": {"uid": "from-elsewhere", "resourceVersion": "812"}})),
        rig.object(CONFIG_MAP, "hook", json!({"metadata": {"annotations": {"helm.sh/hook": "pre-delete"}}})),
        rig.object(CONFIG_MAP, "twice", json!({"swordfish": 1})),
        rig.object(CONFIG_MAP, "twice", json!({"data": {"a": "😀\u{85}", "large": "x".repeat(100_000)}})),
        rig.deployment("new", twice.clone()),
        rig.deployment("there-before", twice),
        object(("scheduling.k8s.io/v1", "PriorityClass"), &rig.team.namespace, json!({"value": 1})),
    ];
    rig.team.pool("ci", widgets(1, json!({"addons": rig.pack("base", &objects, false).await}))).await;
    rig.team.proven(1).await;
    assert_eq!(rig.team.names(CONFIG_MAP).await, ["base", "exported", "twice"]);
    assert_eq!(rig.team.get(CONFIG_MAP, "twice").await["data"]["a"], "😀\u{85}");
    assert_eq!(rig.team.names(("v1", "Pod")).await, ["needs-its-class"]);
    for deployment in rig.team.count(DEPLOYMENT, 2).await {
        let variables = deployment["spec"]["template"]["spec"]["containers"][0]["env"].as_array().unwrap();
        assert_eq!(variables.last().unwrap()["value"], "debug");
    }
}

#[tokio::test]
async fn a_split_addon_is_applied_whole_and_then_waited_for_before_the_next() {
    let rig = Rig::new().await;
    let filler = |name| rig.object(CONFIG_MAP, name, json!({"data": {"a": "x".repeat(900_000)}}));
    let first = [rig.deployment("operator", json!({})), filler("a"), filler("b"), filler("c")];
    let mut addons = rig.pack("operator", &first, true).await;
    assert_eq!(addons.len(), 2);
    addons.extend(rig.pack("later", &[rig.object(ACCOUNT, "later", json!({}))], false).await);
    rig.team.pool("ci", widgets(1, json!({"addons": addons}))).await;
    rig.waits_for("4 of 5 objects are applied; addon ConfigMap operator-1").await;

    let with_ready = |ready| json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": ready, "availableReplicas": ready});
    rig.team.set_status(DEPLOYMENT, "operator", with_ready(0)).await;
    rig.waits_for("Deployment operator has 0 of 1 pods ready").await;
    assert!(rig.team.names(ACCOUNT).await.is_empty());
    rig.team.set_status(DEPLOYMENT, "operator", with_ready(1)).await;
    rig.team.proven(1).await;
    assert_eq!(rig.team.names(ACCOUNT).await, ["later"]);
}

#[tokio::test]
async fn a_kind_that_never_comes_is_waited_for_until_the_members_timeout() {
    let rig = Rig::new().await;
    let objects =
        [rig.object(("never.example.com/v1", "Toy"), "a", json!({})), rig.object(ACCOUNT, "after", json!({}))];
    let fields = merged(image("endless"), json!({"addons": rig.pack("base", &objects, false).await}));
    rig.team.pool("ci", widgets(1, fields)).await;
    // A member that runs before it has a kubeconfig would count a failure of its own.
    let member = clusterpool_testing::name(&rig.team.count(WIDGET, 1).await[0]).to_string();
    rig.team.until(SECRET, &format!("{member}-kubeconfig"), |_| true).await;
    rig.team.set_status(WIDGET, &member, json!({"phase": "Running"})).await;
    rig.waits_for(
        "1 of 2 objects are applied; addon ConfigMap base, key 1-a.yaml, line 1: the cluster does not serve Toy",
    )
    .await;
    // The API server is shared with other tests, and a try that finds it unready is rightly counted.
    let tries = || rig.insides.knocks(|knock| knock.url.contains("/never.example.com/")).len();
    eventually(async || holds(tries() >= 6, "too few tries")).await;
    let failures = rig.controller.metric("member_step_failures_total", "Addons").await.unwrap_or(0);
    assert!(failures < 3, "{failures} of {} tries count as failures", tries());
    rig.team.edit("ci", json!({"provisionTimeout": "1s"})).await;
    rig.team.gone(WIDGET, &member).await;
}

#[tokio::test]
async fn a_list_that_has_no_answer_yet_does_not_make_the_pool_invalid() {
    let team = Team::new().await;
    let is_a_list = |call: &Call| call.is("GET", "/configmaps?") && !call.is_watch();
    let proxy = Proxy::new(&team, move |call| if is_a_list(call) { Fault::Endless } else { Fault::None }).await;
    let (_controller, _provisioner) = (proxy.controller(&team).await, team.provisioner());
    team.create(CONFIG_MAP, "needed", json!({})).await;
    team.pool("ci", widgets(1, json!({"dependsOn": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "needed"}]})))
        .await;
    team.claim("job", "ci").await;
    assert_eq!(team.says("ci", "Valid", "WaitingForApi", "no answer").await["status"], "Unknown");
    assert_eq!(condition(&team.get(POOL, "ci").await, "Stalled")["status"], "False");
    team.told("job", "MemberProvisioning", "").await;
    proxy.set_rule(|_| Fault::None);
    team.bound("job").await;
}
