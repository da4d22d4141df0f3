use base64::{Engine, prelude::BASE64_STANDARD};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{convert::*, needs, notes::Notes};
use crate::manifest::output;
use crate::manifest::{Manifest, documents_in_text};

mod sharing;

const CLUSTER: &str = "apiVersion: cluster.x-k8s.io/v1beta2\nkind: Cluster\n";
const HIVE_POOL: &str = "
apiVersion: hive.openshift.io/v1
kind: ClusterPool
metadata: {name: aws, namespace: hive, labels: {cloud: aws}}
spec:
  size: 3
  maxSize: 5
  baseDomain: ci.example.com
  hibernateAfter: 2h
  hibernationConfig: {resumeTimeout: 15m0s}
  labels: {team: a}
  imageSetRef: {name: ocp}
  pullSecretRef: {name: pull}
  installConfigSecretTemplateRef: {name: config}
  platform: {aws: {region: r, credentialsSecretRef: {name: keys}}}
---
apiVersion: v1
kind: Secret
metadata: {name: config, namespace: hive}
stringData:
  install-config.yaml: '{baseDomain: other.test, metadata: {name: x}, pullSecret: hunter2, fips: true}'
";

struct Imported {
    spec: Value,
    pool: Value,
    shared: Vec<Value>,
    notes: String,
}

fn try_import(text: &str) -> anyhow::Result<Imported> {
    import_with(text, Options::default())
}

fn import_with(text: &str, options: Options) -> anyhow::Result<Imported> {
    let manifests = documents_in_text(text)?.into_iter().map(|object| Manifest { origin: "input".into(), object });
    let options = Options { domain: "clusterpool.rs".into(), name: Some("ci".into()), ..options };
    let mut notes = Notes::default();
    let mut shared = convert(manifests.collect(), &options, &mut notes)?;
    let problems = needs::check(&shared, &options.domain, &mut notes)?;
    anyhow::ensure!(problems.is_empty(), "{problems:?}");
    let pool = shared.pop().unwrap();
    Ok(Imported { spec: pool["spec"].clone(), pool, shared, notes: notes.text() })
}

#[track_caller]
fn import(text: &str) -> Imported {
    try_import(text).unwrap()
}

impl Imported {
    fn companion(&self, index: usize) -> &Value {
        &self.spec["companions"][index]["object"]
    }

    #[track_caller]
    fn says(&self, words: &str) {
        assert!(self.notes.contains(words), "{words:?} is not in {}", self.notes);
    }
}

/// The spec of a cluster of this name, as it is in the template.
fn templated(name: &str, spec: &Value) -> Value {
    import(&format!("{CLUSTER}metadata: {{name: {name}}}\nspec: {spec}")).spec["template"]["spec"].take()
}

/// `@` marks where the name must become the placeholder, and `%` where it must stay.
#[track_caller]
fn assert_named(name: &str, marked: &Value) {
    let with = |at| serde_json::from_str::<Value>(&marked.to_string().replace('%', name).replace('@', at)).unwrap();
    assert_eq!(templated(name, &with(name)), with("$(MEMBER_NAME)"));
}

#[test]
fn any_name_is_replaced_where_it_is_a_name_and_nowhere_else() {
    let marked = json!({
        "clusterName": "@",
        "vnet": {"name": "@-vnet"},
        "certSANs": ["api.@.example.com", "www.%.com"],
        "extraArgs": [{"name": "cluster-name", "value": "@"}, {"name": "%", "value": "x%"}],
        "command": ["--cluster-name=@", "--cluster @", "echo $%", "curl https://example.com/%/install.sh"],
        "content": "[Global]\ncluster-id = \"team/@\"\nimage: example.com/%/agent:%\nnamespace: %\ntag: kubernetes.io/cluster/@\n",
        "pod": "env:\n- name: CLUSTER_NAME\n  value: '@'\n",
        "topology": {"classRef": {"name": "%"}, "workers": [{"class": "%-worker"}]},
        "chart": {"name": "%"},
        "sshKeyName": "%-key",
        "identityRef": {"kind": "Identity", "name": "%-identity"},
        "longer": "%2 my%",
    });
    for name in ["sample01", "prod", "eu-west"] {
        assert_named(name, &marked);
    }
}

#[test]
fn a_name_that_is_also_a_word_stays_in_prose_paths_and_other_values() {
    let plain = json!({"run": "% -f /etc/%/a && echo %", "environment": "%", "group": "%.x-k8s.io", "name": "load-%"});
    assert_named("test", &plain);
    assert_named("vsphere", &json!({"manifest": "name: %-csi\nclusterName: @\n"}));
    assert_named("edge-7", &json!({"run": "mkdir /etc/@ && echo joined @.", "name": "lb-@"}));
    import(&format!("{CLUSTER}metadata: {{name: test}}\nspec: {{environment: test}}"))
        .says("stays, in spec.environment");
}

#[test]
fn what_is_one_clusters_own_becomes_a_companion_and_the_rest_is_shared() {
    let config = BASE64_STANDARD.encode("cluster-name: web01\n");
    let imported = import(&format!(
        "{CLUSTER}metadata: {{name: web01, namespace: a}}
spec:
  controlPlaneRef: {{kind: Plane, name: masters}}
  infrastructureRef: {{kind: Infra, name: web01, namespace: a}}
---
{{apiVersion: a.test/v1, kind: Plane, metadata: {{name: masters}}}}
---
{{apiVersion: a.test/v1, kind: Infra, metadata: {{name: web01}}, spec: {{identityRef: {{kind: Secret, name: web01}}}}}}
---
{{apiVersion: v1, kind: Secret, metadata: {{name: web01, labels: {{cluster-name: web01}}}}, stringData: {{password: web01}}}}
---
{{apiVersion: v1, kind: Secret, metadata: {{name: cloud}}, data: {{conf: {config}}}}}
---
{{apiVersion: a.test/v1, kind: Set, metadata: {{name: set}}, spec: {{resources: [{{kind: Secret, name: cloud}}]}}}}
---
{{apiVersion: v1, kind: ConfigMap, metadata: {{name: cni}}, data: {{a: $(NAMESPACE)}}}}"
    ));
    let names: Vec<_> = (0..4).map(|index| imported.companion(index)["metadata"]["name"].clone()).collect();
    assert_eq!(names, ["$(MEMBER_NAME)-masters", "$(MEMBER_NAME)", "$(MEMBER_NAME)-cloud", "$(MEMBER_NAME)-set"]);
    let template = &imported.spec["template"]["spec"];
    assert_eq!(template["controlPlaneRef"]["name"], "$(MEMBER_NAME)-masters");
    assert_eq!(
        template["infrastructureRef"],
        json!({"kind": "Infra", "name": "$(MEMBER_NAME)", "namespace": "$(NAMESPACE)"})
    );
    assert_eq!(imported.companion(1)["spec"]["identityRef"]["name"], "ci");
    assert_eq!(imported.companion(2)["stringData"]["conf"], "cluster-name: $(MEMBER_NAME)\n");
    assert_eq!(imported.companion(3)["spec"]["resources"][0]["name"], "$(MEMBER_NAME)-cloud");

    assert_eq!(imported.shared[0]["metadata"], json!({"name": "ci", "namespace": "a", "labels": {}}));
    assert_eq!(imported.shared[1]["data"]["a"], "$(NAMESPACE)");
    assert_eq!(imported.spec["dependsOn"], json!([{"apiVersion": "v1", "kind": "Secret", "name": "ci"}]));
    imported.says("warning: Secret $(MEMBER_NAME)-cloud differs for each member");
    imported.says("PersistentVolumeClaim, Infra.a.test, Plane.a.test, Set.a.test]");
    imported.says("kind: Plane, resource: planes");
}

#[test]
fn a_shared_secret_that_a_provider_would_own_or_look_up_by_name_is_pointed_out() {
    let imported = import(&format!(
        "{CLUSTER}metadata: {{name: web01}}
---
{{apiVersion: a.test/v1, kind: VSphereCluster, metadata: {{name: web01}}, spec: {{identityRef: {{name: web01}}}}}}
---
{{apiVersion: v1, kind: Secret, metadata: {{name: web01}}}}
---
{{apiVersion: v1, kind: Secret, metadata: {{name: web01-extra}}}}"
    ));
    assert_eq!(imported.companion(0)["spec"]["identityRef"]["name"], "$(SLOT.identity)");
    imported.says("refer to a VSphereClusterIdentity");
    imported.says("nothing refers to Secret web01-extra.");
    assert!(!imported.notes.contains("nothing refers to Secret web01."));
}

#[test]
fn a_live_cluster_deployment_gets_a_new_name_and_keeps_its_credentials() {
    let config = BASE64_STANDARD.encode("metadata: {name: other}");
    let imported = import(&format!(
        "apiVersion: hive.openshift.io/v1
kind: ClusterDeployment
metadata: {{name: prod, uid: u}}
spec:
  {{clusterName: other, baseDomain: a.test, installed: true, clusterMetadata: {{infraID: i}}, preserveOnDelete: true,
   platform: {{aws: {{credentialsSecretRef: {{name: prod-keys}}}}}}, provisioning: {{installConfigSecretRef: {{name: config}}}}}}
---
{{apiVersion: v1, kind: Secret, metadata: {{name: config}}, data: {{install-config.yaml: {config}}}}}"
    ));
    let wanted = json!({
        "clusterName": "$(MEMBER_NAME)",
        "baseDomain": "a.test",
        "platform": {"aws": {"credentialsSecretRef": {"name": "prod-keys"}}},
        "provisioning": {"installConfigSecretRef": {"name": "$(MEMBER_NAME)-config"}},
    });
    assert_eq!(imported.spec["template"]["spec"], wanted);
    assert!(
        imported.companion(0)["stringData"]["install-config.yaml"].as_str().unwrap().contains("name: $(MEMBER_NAME)")
    );
    imported.says("spec.preserveOnDelete is left out");
}

#[test]
fn a_class_and_its_templates_are_shared_even_if_named_for_the_cluster() {
    let imported = import(&format!(
        "{CLUSTER}metadata: {{name: web01}}
spec: {{topology: {{classRef: {{name: web01}}}}}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata: {{name: web01}}
spec: {{infrastructure: {{templateRef: {{kind: InfraTemplate, name: web01-infra}}}}}}
---
{{apiVersion: a.test/v1, kind: InfraTemplate, metadata: {{name: web01-infra}}}}"
    ));
    assert_eq!(imported.spec["template"]["spec"]["topology"]["classRef"]["name"], "web01");
    assert_eq!((imported.shared.len(), &imported.spec["companions"]), (2, &Value::Null));
    assert_eq!(imported.spec["dependsOn"][0]["trackContent"], true);
}

#[test]
fn an_export_loses_what_controllers_added_and_says_so() {
    let imported = import(&format!(
        "{CLUSTER}metadata:
  {{name: web01, uid: u, finalizers: [f], labels: {{topology.cluster.x-k8s.io/owned: '', clusterpool.rs/pool: p}}}}
spec:
  paused: true
  topology: {{version: v1}}
  controlPlaneEndpoint: {{host: 192.0.2.1, port: 6443}}
  controlPlaneRef: {{kind: Plane, name: web01-x7k2p}}
status: {{phase: Provisioned}}
---
{{apiVersion: a.test/v1, kind: Plane, metadata: {{name: web01-x7k2p, labels: {{topology.cluster.x-k8s.io/owned: ''}}}}}}
---
{{apiVersion: a.test/v1, kind: Machine, metadata: {{name: web01-m, ownerReferences: [{{kind: Plane, controller: true}}]}}}}
---
{{apiVersion: v1, kind: Secret, metadata: {{name: web01-ca}}, data: {{tls.key: eA==}}}}"
    ));
    let template =
        json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "spec": {"topology": {"version": "v1"}}});
    assert_eq!(imported.spec, json!({"size": 1, "claimLifetime": {"default": "8h"}, "template": template}));
    assert!(imported.shared.is_empty());
    for words in ["web01-x7k2p", "web01-m", "web01-ca", "spec.paused", "controlPlaneEndpoint", "finalizers"] {
        imported.says(words);
    }
}

#[test]
fn a_selector_follows_the_cluster_only_if_the_label_does() {
    let imported = import(&format!(
        "{CLUSTER}metadata: {{name: web01, labels: {{cluster: web01}}}}
spec:
  hostSelector: {{matchLabels: {{cluster: web01}}}}
  nodeSelector: {{rack: web01}}
  selector: {{matchLabels: {{cluster: web01}}, matchExpressions: [{{key: rack, values: [web01]}}]}}
---
{{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {{name: web01-0, labels: {{cluster: web01}}}}}}"
    ));
    let wanted = json!({
        "hostSelector": {"matchLabels": {"cluster": "web01"}},
        "nodeSelector": {"rack": "web01"},
        "selector": {"matchLabels": {"cluster": "$(MEMBER_NAME)"}, "matchExpressions": [{"key": "rack", "values": ["web01"]}]},
    });
    assert_eq!(imported.spec["template"]["spec"], wanted);
    assert_eq!(imported.shared[0]["metadata"], json!({"name": "web01-0", "labels": {"cluster": "web01"}}));
    imported.says("stays, in spec.hostSelector.matchLabels.cluster");
}

#[test]
fn no_member_owns_the_resources_that_all_of_them_need() {
    let with_resources = |resources: &str| {
        import(&format!(
            "{CLUSTER}metadata: {{name: web01}}
spec: {{topology: {{version: v1}}}}
---
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: ClusterResourceSet
metadata: {{name: web01-crs}}
spec: {{clusterSelector: {{matchLabels: {{cluster.x-k8s.io/cluster-name: web01}}}}, resources: {resources}}}"
        ))
    };
    let imported = with_resources("[{kind: ConfigMap, name: calico}]");
    let selector = json!({"matchLabels": {"clusterpool.rs/pool": "ci"}});
    let spec = json!({"clusterSelector": selector, "resources": [{"kind": "ConfigMap", "name": "calico"}]});
    assert_eq!((&imported.shared[0]["metadata"]["name"], &imported.shared[0]["spec"]), (&json!("ci-pool-crs"), &spec));
    assert!(imported.spec["companions"].is_null() && !imported.notes.contains("CNI"), "{}", imported.notes);

    let imported = with_resources("[{kind: ConfigMap, name: csi}, {kind: ConfigMap, name: web01-cloud}]");
    assert_eq!(imported.shared[0]["spec"]["resources"], json!([{"kind": "ConfigMap", "name": "csi"}]));
    assert_eq!(
        imported.companion(0)["spec"]["resources"],
        json!([{"kind": "ConfigMap", "name": "$(MEMBER_NAME)-cloud"}])
    );
    imported.says("warning: nothing in the input installs a CNI");
}

#[test]
fn no_field_of_a_hive_pool_and_no_flag_is_dropped_in_silence() {
    let with = |field: &str| import(&HIVE_POOL.replace("  size: 3\n", &format!("  size: 3\n  {field}\n")));
    assert_eq!(with("claimLifetime: {maximum: 2h}").spec["claimLifetime"], json!({"maximum": "2h"}));
    assert_eq!(with("claimLifetime: {}").spec["claimLifetime"], json!({"default": "8h"}));
    for field in ["inventory: [{name: a}]", "customizationRef: {name: a}"] {
        let imported = with(field);
        imported.says("to do: the Hive pool's spec.");
        assert_eq!(imported.spec["template"]["metadata"]["annotations"]["unfinished-import"], "$(SLOT.unfinished)");
    }
    import(&HIVE_POOL.replace("resumeTimeout", "other")).says("spec.hibernationConfig is not carried over");
    assert!(import(&HIVE_POOL.replace("{aws: {", "{vsphere: {")).spec["runningCount"].is_null());
    let too_large = import_with(HIVE_POOL, Options { size: Some(6), ..Options::default() });
    assert!(too_large.err().unwrap().to_string().contains("above the Hive pool's maxSize"));
}

#[test]
fn a_hive_pool_keeps_its_meaning() {
    let imported = import(HIVE_POOL);
    assert_eq!(imported.pool["metadata"], json!({"name": "ci", "namespace": "hive", "labels": {"cloud": "aws"}}));
    let numbers = ["size", "maxSize", "runningCount", "resumeTimeout"].map(|field| imported.spec[field].clone());
    assert_eq!(json!(numbers), json!([3, 5, 0, "15m0s"]));
    let template = &imported.spec["template"];
    assert_eq!(
        (&template["spec"]["clusterName"], &template["metadata"]["labels"]["team"]),
        (&json!("$(MEMBER_NAME)"), &json!("a"))
    );
    assert_eq!(template["spec"]["provisioning"]["installConfigSecretRef"], imported.companion(0)["metadata"]);
    let config =
        documents_in_text(imported.companion(0)["stringData"]["install-config.yaml"].as_str().unwrap()).unwrap();
    assert_eq!(config, [json!({"baseDomain": "ci.example.com", "metadata": {"name": "$(MEMBER_NAME)"}, "fips": true})]);
    let copied = json!([{"kind": "Secret", "name": "keys"}, {"kind": "Secret", "name": "pull"}]);
    assert_eq!((&imported.spec["memberNamespace"]["copy"], &imported.spec["dependsOn"]), (&copied, &Value::Null));
    imported.says("kubectl label secret keys clusterpool.rs/copy=true");
    imported.says("memberNamespaces: true");
    let together = import_with(HIVE_POOL, Options { member_namespace: Some(false), ..Options::default() }).unwrap();
    assert_eq!(
        (&together.spec["memberNamespace"], &together.spec["dependsOn"][1]["name"]),
        (&Value::Null, &json!("pull"))
    );
    assert_eq!((&imported.spec["hibernateAfter"], &template["spec"]["hibernateAfter"]), (&json!("2h"), &Value::Null));
    imported.says("MachinePool");
}

#[test]
fn a_vcluster_gets_a_namespace_and_its_printed_secret_may_be_copied() {
    let imported = import(&format!(
        "{CLUSTER}metadata: {{name: web01}}
spec: {{infrastructureRef: {{apiGroup: infrastructure.cluster.x-k8s.io, kind: VCluster, name: web01}}}}
---
{{apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1, kind: VCluster, metadata: {{name: web01}}, spec: {{secretRef: {{name: keys}}}}}}
---
{{apiVersion: v1, kind: Secret, metadata: {{name: keys}}, stringData: {{a: b}}}}"
    ));
    assert_eq!(imported.spec["memberNamespace"], json!({"copy": [{"kind": "Secret", "name": "keys"}]}));
    assert_eq!(imported.shared[0]["metadata"]["labels"]["clusterpool.rs/copy"], "true");
}

#[test]
fn a_member_in_its_own_namespace_names_the_namespace_of_its_class() {
    let cluster = format!("{CLUSTER}metadata: {{name: web01}}\nspec: {{topology: {{classRef: {{name: quick}}}}}}");
    let apart = |namespace: Option<&str>| {
        let options =
            Options { member_namespace: Some(true), namespace: namespace.map(Into::into), ..Options::default() };
        import_with(&cluster, options).unwrap()
    };
    let class = json!({"name": "quick", "namespace": "pools"});
    assert_eq!(apart(Some("pools")).spec["template"]["spec"]["topology"]["classRef"], class);
    apart(None).says("to do: the template must name the namespace of its ClusterClass");
    assert!(import(&cluster).spec["memberNamespace"].is_null());
}

#[test]
fn input_that_cannot_be_imported_gets_a_remedy() {
    let named = |name| format!("{CLUSTER}metadata: {{name: '{name}'}}\n");
    let part = |number| format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a-{number}}}}}\n");
    for (text, words) in [
        (named("a").replace("v1beta2", "v1beta1"), "kubectl get clusters.v1beta2.cluster.x-k8s.io"),
        (format!("{}---\n{}", named("a"), named("b")), "import one of Cluster a, Cluster b"),
        (named("${CLUSTER_NAME}"), "fill in any variables"),
        (named("a") + &part(0).replace("ConfigMap", "secret"), "the kind is misspelt"),
        (named("a").replace("kind: Cluster", "kind: CLUSTER"), "write it as Cluster"),
        (part(0), "no cluster to import"),
        (named("a") + "spec: []", "spec must be a map"),
        (named("a") + &(0..33).map(part).collect::<String>(), "32 companions"),
        (HIVE_POOL.replace("{name: config, ", "{name: other, "), "kubectl get secret config"),
    ] {
        let error = try_import(&text).err().unwrap().to_string();
        assert!(error.contains(words), "{error}");
    }
}

/// What the pool makes of a string, for a member of this name. Any other placeholder shows as `?`.
fn expanded(template: &str, member: &str) -> String {
    let kept = template.replace("$$(", "\0").replace("$(MEMBER_NAME)", member);
    kept.replace("$(NAMESPACE)", "?").replace("$(SLOT)", "?").replace('\0', "$(")
}

const TEXT: &str =
    "(web01|name: |--cluster=|https://|\\$\\(|\\$|NAMESPACE\\)|MEMBER_NAME\\)|SLOT\\)|[-./:\"' \n\t\r#]|\\PC){0,14}";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn fuzz_a_member_with_the_clusters_name_gets_the_clusters_text(text in TEXT) {
        let template = templated("web01", &json!({"content": text}));
        prop_assert_eq!(expanded(template["content"].as_str().unwrap(), "web01"), text);
    }

    #[test]
    fn fuzz_printed_text_reads_back(key in TEXT, text in TEXT) {
        let documents = [json!({"a": [text]}), json!({key: text})];
        let printed = output::stream(&documents).unwrap();
        prop_assert_eq!(documents_in_text(&format!("{}\n", printed.trim_end_matches('\n'))).unwrap(), documents);
    }

    #[test]
    fn fuzz_a_value_of_the_wrong_type_gives_a_pool_or_an_error(place in 0..200_usize, wrong in "null|1|x|\\[1\\]|\\{\\}|true") {
        let mut documents = json!(documents_in_text(HIVE_POOL).unwrap());
        let mut pointers = Vec::new();
        super::fields::visit(&documents, |field, _| {
            let pointer = field.path.replace('[', "/").replace(']', "").replace('.', "/");
            pointers.extend(pointer.match_indices('/').skip(2).map(|(at, _)| pointer[..at].to_owned()));
            pointers.push(pointer);
        });
        if let Some(value) = documents.pointer_mut(&pointers[place % pointers.len()]) {
            *value = serde_json::from_str(&wrong).unwrap_or_else(|_| wrong.as_str().into());
        }
        if let Ok(imported) = try_import(&format!("{}\n{}", documents[0], documents[1])) {
            prop_assert_eq!(&imported.spec["template"]["spec"]["clusterName"], "$(MEMBER_NAME)");
        }
    }
}
