//! `plan`, on files and against a cluster.

use std::path::Path;

use clusterpool_testing::*;

use crate::binary::*;

const POOL_FILE: &str = "\
apiVersion: clusterpool.rs/v1alpha1
kind: ClusterPool
metadata: {name: ci}
spec:
  size: 2
  template: {apiVersion: hive.openshift.io/v1, kind: ClusterDeployment, spec: {baseDomain: a}}
";

fn members() -> [Value; 2] {
    [("m0", "2026-01-01T00:00:00Z"), ("m1", "2026-01-02T00:00:00Z")].map(|(name, created)| {
        let metadata = json!({"creationTimestamp": created, "labels": {"clusterpool.rs/pool": "ci"}, "annotations": {"clusterpool.rs/version": "v1-old"}});
        object(HIVE, name, json!({"metadata": metadata, "spec": {"installed": true}, "status": {"powerState": "Running"}}))
    })
}

fn documents() -> String {
    members()
        .iter()
        .fold(POOL_FILE.to_owned(), |text, member| format!("{text}---\n{}", serde_saphyr::to_string(member).unwrap()))
}

async fn plan(content: impl AsRef<[u8]>, flags: &[&str]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("pool.yaml"), content).unwrap();
    run(clusterpool(&["plan", "-f", "pool.yaml", "--now=2026-02-01T00:00:00Z"]).args(flags).current_dir(&folder)).await
}

#[tokio::test]
async fn plan_gives_actions_for_programs_and_reasons_for_people() {
    let plans = plan(documents(), &["-ojson"]).await.json();
    assert_eq!(plans[0]["pool"], "default/ci");
    assert_eq!(plans[0]["actions"], json!([{"action": "delete", "member": "m0", "reason": "Stale"}]));
    let words = plan(documents(), &[]).await.ok();
    assert!(
        words.contains("delete   m0   it is stale")
            && words.contains("one stale member goes per quiet reconcile):\n    m1"),
        "{words}"
    );

    let claim = object(CLAIM, "c0", json!({"spec": {"poolSelector": {}}}));
    let plans = plan(format!("{}---\n{claim}", documents()), &["-ojson"]).await.json();
    assert_eq!(plans[0]["actions"], json!([{"action": "bind", "member": "m0", "claim": "c0"}, {"action": "create"}]));

    let gated = POOL_FILE.replace("size: 2", "size: 2\n  policyOptions: {claim-current-first: 'true'}");
    assert!(plan(&gated, &[]).await.ok().contains("Invalid: policy option"));
    assert!(plan(&gated, &["--feature-gates=AllAlpha=true"]).await.ok().contains("create   2 new"));
}

#[tokio::test]
async fn plan_reads_files_as_people_have_them() {
    let (wanted, [first, second]) = (plan(documents(), &["-ojson"]).await.json(), members());
    let pool: Value = serde_saphyr::from_str(POOL_FILE).unwrap();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [pool, first, second]});
    let hives_own = "apiVersion: hive.openshift.io/v1\nkind: ClusterPool\nmetadata: {name: ci}\nspec: {platform: {}}\n";
    let dressed = documents()
        .replace(
            "metadata: {name: ci}",
            "metadata: {name: &name ci, labels: {a: *name}, creationTimestamp: null} # note\nstatus: {size: 9, old: 1}",
        )
        .replace("size: 2", "<<: {size: 2}\n  maxSize: null\n  companions:");
    let utf16 = |text: String| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for content in [
        format!("\u{feff}{}", documents().replace('\n', "\r\n")).into_bytes(),
        utf16(documents()),
        format!("---\n# empty\n---\n{dressed}---\n{hives_own}...\n").into_bytes(),
        serde_saphyr::to_string(&list).unwrap().into_bytes(),
        format!("{list:#}").replace("  ", "\t").into_bytes(),
        format!("{pool}\n{first}\n{second}").into_bytes(),
    ] {
        assert_eq!(plan(&content, &["-ojson"]).await.json(), wanted, "{}", String::from_utf8_lossy(&content));
    }

    let folder = tempfile::tempdir().unwrap();
    for (file, content) in [
        ("a.yml", POOL_FILE.into()),
        ("b.json", json!([first, second]).to_string()),
        ("README.md", "{".into()),
        ("values.yaml", "a: 1".into()),
    ] {
        std::fs::write(folder.path().join(file), content).unwrap();
    }
    assert_eq!(run(clusterpool(&["plan", "-ojson", "-f"]).arg(folder.path())).await.json(), wanted);
    let input = std::fs::File::open(folder.path().join("a.yml")).unwrap();
    assert_eq!(
        run(clusterpool(&["plan", "-ojson", "-f", "-", "b.json"]).current_dir(&folder).stdin(input)).await.json(),
        wanted
    );
}

#[tokio::test]
async fn a_mistake_names_the_file_and_the_field() {
    for (from, to, words) in [
        (
            "size: 2",
            "size: 2\n  maxSzie: 3",
            "pool.yaml: ClusterPool ci: unknown field spec.maxSzie; did you mean spec.maxSize?",
        ),
        ("size: 2", "size: 2\n  rollout: {pause: true}", "did you mean spec.rollout.paused?"),
        ("size: 2", "size: -2", "pool.yaml: ClusterPool ci: spec.size"),
        ("size: 2", "size: 2\n  maxAge: 1w", "spec.maxAge: \"1w\" is not a duration"),
        ("size: 2", "size: 2\n  size: 3", "duplicate"),
        ("kind: ClusterPool", "kind: Clusterpool", "did you mean ClusterPool?"),
        ("clusterpool.rs/", "clusterpool.io/", "did you mean clusterpool.rs/v1alpha1?"),
        ("{name: ci}", "{name: ci", "line"),
    ] {
        plan(POOL_FILE.replace(from, to), &[]).await.fails_with(words);
    }
    plan("", &[]).await.fails_with("no ClusterPool");
}

#[tokio::test]
async fn check_fails_an_invalid_pool_and_a_missing_dependency_only_when_live() {
    plan(POOL_FILE, &["--check"]).await.ok();
    let invalid = POOL_FILE.replace("baseDomain: a", "preserveOnDelete: true");
    plan(&invalid, &[]).await.ok();
    plan(&invalid, &["--check"]).await.fails_with("pool default/ci is invalid: template: spec.preserveOnDelete");

    let dependency = "  dependsOn: [{apiVersion: v1, kind: Secret, name: keys}]\n";
    plan(invalid + dependency, &["--check"]).await.fails_with("is invalid: template");
    let dependent = POOL_FILE.to_owned() + dependency;
    let warned = plan(&dependent, &["--check", "-ojson"]).await;
    assert!(warned.err.starts_with("warning: pool default/ci: dependsOn: Secret keys is missing"), "{warned:?}");
    assert_eq!(warned.json()[0]["pool"], "default/ci");

    let (team, file) = (Team::new().await, tempfile::NamedTempFile::new().unwrap());
    std::fs::write(
        &file,
        dependent.replace("baseDomain: a", "baseDomain: a, clusterName: $(MEMBER_NAME), platform: {}"),
    )
    .unwrap();
    let live = ["plan", "--check", "--live", "-f", file.path().to_str().unwrap()];
    team.run(&live).await.fails_with("is invalid: dependsOn: Secret keys is missing");
    team.create(SECRET, "keys", json!({})).await;
    team.run(&live).await.ok();
}

#[tokio::test]
async fn input_past_the_limits_is_refused_quickly() {
    let laughs = (1..12).fold("a0: &a0 [x]\n".to_owned(), |text, n| {
        format!("{text}a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","))
    });
    let echoes = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), vec!["*a"; 9000].join(","));
    // The limit is on processor time, which a busy machine does not stretch.
    let plan_briefly = async |file: &Path| {
        let mut shell = command("sh", Path::new("/dev/null"));
        shell.args(["-c", r#"ulimit -t 10 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_clusterpool"), "plan", "-f"]);
        run(shell.arg(file)).await
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    for content in [laughs, echoes, "[".repeat(100_000), format!("{}{}", "[".repeat(110), "]".repeat(110))] {
        std::fs::write(&file, content).unwrap();
        plan_briefly(file.path()).await.fails_with("limit");
    }
    plan_briefly(Path::new("/dev/zero")).await.fails_with("larger than the limit of 256 MiB");
}

#[tokio::test]
async fn a_file_has_the_version_that_the_server_gives_it_and_live_says_what_an_edit_would_replace() {
    let team = Team::new().await;
    let (controller, _provisioner) = (team.controller().await, team.provisioner());
    let folder = tempfile::tempdir().unwrap();
    let (path, config) = (folder.path().join("pool.yaml"), format!("--config={}", test_data("config.yaml")));
    let text = "apiVersion: v1\nkind: Secret\nmetadata: {name: s, labels: {clusterpool.rs/track: 'true'}}\nstringData: {a: b}\n---\n\
        apiVersion: clusterpool.rs/v1alpha1\nkind: ClusterPool\nmetadata: {name: ci}\nspec:\n  size: 2\n  \
        dependsOn: [{apiVersion: v1, kind: Secret, name: s, trackContent: true}]\n  \
        template:\n    apiVersion: test.example.com/v1\n    kind: Widget\n    spec:\n      image: one\n      \
        odd: [yes, off, y, 0644, 0x1F, 1_000, 1.0, 1.10, 1e3, 9007199254740993, 2026-01-01, ~, '', {}, 12:30, é<>]\n      unset:\n";
    let file = path.to_str().unwrap();
    std::fs::write(file, text).unwrap();
    team.kubectl(&["apply", "-f", file]).await.ok();
    let version = team.rolled("ci").await["version"].take();
    assert_eq!(
        team.run(&["plan", "-f", file, &config, "-ojson"]).await.json()[0]["version"],
        version,
        "{}",
        team.get(POOL, "ci").await["spec"]
    );

    // A restart lives only in the cluster, and applying the file would leave it there.
    team.run(&["rollout", "restart", "ci"]).await.ok();
    team.rolled("ci").await;
    let try_live = async |text: String, format: &[&str]| {
        std::fs::write(file, text).unwrap();
        run(team.command(&["plan", "--live", "-f", file, &config]).args(format)).await
    };
    let harmless = try_live(text.replace("size: 2", "size: 3"), &["-ojson"]).await.json();
    assert!(
        matches(
            &harmless[0],
            &json!({"actions": [{"action": "create"}], "edit": {"changesVersion": false, "wouldReplace": 0}})
        ),
        "{harmless}"
    );
    let words = try_live(text.replace("image: one", "image: two").replace("{a: b}", "{a: c}"), &[]).await.ok();
    for wanted in ["changes the version", "spec.template.spec.image\n", "content of Secret/s", "would replace: 2"] {
        assert!(words.contains(wanted), "{words}");
    }
    assert_eq!(controller.stale_deletions().await, 2, "nothing was applied");
}

/// `plan --live`, of the pool `ci` with this spec.
async fn plan_live(team: &Team, spec: &Value, flags: &[&str]) -> Ran {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, object(POOL, "ci", json!({"spec": spec})).to_string()).unwrap();
    run(team.command(&["plan", "--live", "--config", &test_data("config.yaml"), "-f"]).arg(file.path()).args(flags))
        .await
}

#[tokio::test]
async fn live_sees_grants_and_companions_or_says_that_it_may_not() {
    let fields = json!({"companions": [config_map("data-$(SLOT)", true)]});
    let (team, _controller, _provisioner) = warm(1, fields.clone()).await;
    team.create(CLAIM, "job", json!({"spec": {"poolName": "ci", "subjects": [{"kind": "User", "name": "runner"}]}}))
        .await;
    team.bound("job").await;
    team.status("ci", json!({"ready": 1, "claimed": 1})).await;
    let spec = widgets(1, fields);
    let plans = plan_live(&team, &spec, &["-ojson"]).await.json();
    assert!(matches(&plans[0], &json!({"actions": [], "edit": {"unlistedKinds": []}})), "{plans}");
    let words = plan_live(&team, &merged(spec.clone(), image("two")), &[]).await.ok();
    assert!(words.contains("ConfigMap data-1 is kept"), "{words}");

    let account = team.account("reader", all_rights_to(&["clusterpools", "clusterclaims", "widgets"])).await;
    let reader = Team { kubeconfig: account.path().into(), ..team.clone() };
    let plans = plan_live(&reader, &spec, &["-ojson"]).await.json();
    let wanted = json!({"actions": [], "edit": {"unlistedKinds": ["Role", "RoleBinding", "ConfigMap"]}});
    assert!(matches(&plans[0], &wanted), "{plans}");
    let words = plan_live(&reader, &spec, &[]).await.ok();
    assert!(words.contains("you may not list them: Role, RoleBinding, ConfigMap"), "{words}");
}

#[tokio::test]
async fn live_says_which_claims_a_new_lifetime_would_end_earlier() {
    let (team, _controller, _provisioner) = warm(0, json!({})).await;
    for (claim, lifetime) in [("open", None), ("long", Some("100h")), ("short", Some("3h"))] {
        team.create(CLAIM, claim, json!({"spec": {"poolName": "ci", "lifetime": lifetime}})).await;
        team.bound(claim).await;
    }
    // By then, each has been bound for longer than the new default.
    let edited = chrono::Utc::now() + chrono::TimeDelta::hours(2);
    let after = |hours| (edited + chrono::TimeDelta::hours(hours)).to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
    let now = format!("--now={}", after(0));
    for (limits, earlier, first) in [
        (json!(null), 0, None),
        (json!({"default": "1h"}), 1, Some(after(1))),
        (json!({"maximum": "90m", "default": "1h"}), 2, Some(after(1))),
    ] {
        let spec = widgets(0, json!({"claimLifetime": limits}));
        let plans = plan_live(&team, &spec, &[&now, "-ojson"]).await.json();
        let edit =
            json!({"claimsEndingEarlier": earlier, "firstEarlierExpiry": first, "claimedUntouched": 3 - earlier});
        assert!(matches(&plans[0], &json!({"actions": [], "edit": edit})), "{limits}: {plans}");

        let words = plan_live(&team, &spec, &[&now]).await.ok();
        assert!(words.contains(&format!("left alone: {}.", 3 - earlier)), "{words}");
        match first {
            Some(first) => assert!(words.contains(&format!("end earlier: {earlier}, the first at {first}")), "{words}"),
            None => assert!(!words.contains("earlier"), "{words}"),
        }
    }
}

#[tokio::test]
async fn stored_objects_need_no_action() {
    let config = crate::member_namespaces::config_file();
    for release in RELEASES {
        let (config, stored) = (config.path().to_str().unwrap(), read_yaml(test_data(release)));
        let created = stored["items"].as_array().unwrap().iter().map(|it| text(&it["metadata"]["creationTimestamp"]));
        let arguments =
            ["plan", "-ojson", "--now", created.max().unwrap(), "--config", config, "-f", &test_data(release)];
        let plans = run(&mut clusterpool(&arguments)).await.json();
        let pools: Vec<_> = stored["items"].as_array().unwrap().iter().filter(|it| it["kind"] == POOL.1).collect();
        assert_eq!(plans.as_array().unwrap().len(), pools.len());
        for (plan, pool) in plans.as_array().unwrap().iter().zip(pools) {
            assert_eq!((&plan["version"], &plan["actions"]), (&pool["status"]["version"], &json!([])), "{release}");
        }
    }
}
