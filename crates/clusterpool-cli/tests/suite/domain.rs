//! `--domain` and `CLUSTERPOOL_DOMAIN`, through every command.

use std::process::Stdio;

use clusterpool_local::ControlPlane;
use clusterpool_testing::*;

use crate::binary::*;

const DOMAIN: &str = "pools.example.com";
const FLAG: &str = "--domain=pools.example.com";
const THEIR_POOL: Kind = ("pools.example.com/v1alpha1", "ClusterPool");
const THEIR_CLAIM: Kind = ("pools.example.com/v1alpha1", "ClusterClaim");

#[tokio::test]
async fn the_flag_wins_over_the_variable_and_a_bad_domain_is_named() {
    let group = async |arguments: &[&str], variable: &str| {
        let crds = run(clusterpool(&["crds", "-o", "json"]).args(arguments).env("CLUSTERPOOL_DOMAIN", variable)).await;
        text(&crds.json()["items"][0]["spec"]["group"]).to_owned()
    };
    assert_eq!(group(&[], "").await, "clusterpool.rs");
    assert_eq!(group(&[], "a.example.com").await, "a.example.com");
    assert_eq!(group(&[FLAG], "a.example.com").await, DOMAIN);
    assert_eq!(group(&[FLAG], "not a domain").await, DOMAIN);

    for bad in ["", "pools", "Pools.example.com", "pools..com", "a.com/v1", "-a.com", "a.com."] {
        run(&mut clusterpool(&["crds", &format!("--domain={bad}")])).await.fails_with("DNS name with a dot");
    }
    let ran = run(clusterpool(&["status"]).env("CLUSTERPOOL_DOMAIN", "pools")).await;
    ran.fails_with("CLUSTERPOOL_DOMAIN is \"pools\": a domain is");
}

#[tokio::test]
async fn every_command_takes_the_flag() {
    let help = run(&mut clusterpool(&["--help"])).await.ok();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed.filter_map(|line| line.split_whitespace().next()).collect();
    assert!(commands.len() >= 13, "{help}");
    for command in commands.into_iter().filter(|command| *command != "help") {
        run(&mut clusterpool(&[command, "--domain=bad"])).await.fails_with("DNS name with a dot");
    }
    assert!(run(&mut clusterpool(&["completions", "bash", FLAG])).await.ok().contains("--domain"));
}

/// The server has no stock CRDs, so a command that forgot the domain would fail.
#[tokio::test]
async fn the_controller_and_every_client_command_serve_another_domain() {
    let plane = ControlPlane::start().await.unwrap();
    let team = Team::on(&plane).await;
    team.run(&["status", FLAG]).await.fails_with(&format!("check the domain {DOMAIN}, or install"));
    let crds = team.run(&["crds", FLAG, "-o", "json"]).await.json()["items"].take();
    plane.install(serde_json::from_value::<Vec<_>>(crds).unwrap()).await.unwrap();
    plane.install([open_crd(WIDGET)]).await.unwrap();
    let _controller = team.controller_process(&team.kubeconfig, &[FLAG, "--leader-elect"]).await;
    let _provisioner = team.provisioner();
    let theirs = async |arguments: &[&str]| run(team.command(arguments).env("CLUSTERPOOL_DOMAIN", DOMAIN)).await;

    let spec = widgets(1, kubeconfig_companion(json!({"token": "abc"})));
    team.create(THEIR_POOL, "ci", json!({"spec": spec})).await;
    theirs(&["rollout", "status", "ci"]).await.ok();
    assert_eq!(team.names(("coordination.k8s.io/v1", "Lease")).await, [DOMAIN]);
    let (config, member) = (test_data("config.yaml"), team.names(WIDGET).await.remove(0));
    assert!(theirs(&["status"]).await.ok().contains("ci"));
    assert!(theirs(&["status", "ci", "--config", &config]).await.ok().contains(&member));

    let file = tempfile::NamedTempFile::new().unwrap();
    let plan = ["plan", "-f", file.path().to_str().unwrap(), "--config", &config, "-o", "json"];
    let write_pool = |spec| std::fs::write(&file, object(THEIR_POOL, "ci", json!({"spec": spec})).to_string()).unwrap();
    write_pool(merged(spec.clone(), image("two")));
    assert_eq!(theirs(&plan).await.json()[0]["actions"][0]["action"], "create");
    assert_eq!(theirs(&[&plan[..], &["--live"]].concat()).await.json()[0]["edit"]["wouldReplace"], 1);
    team.run(&plan).await.fails_with("no ClusterPool of clusterpool.rs");
    write_pool(merged(spec, json!({"maxSise": 1})));
    theirs(&plan).await.fails_with("did you mean spec.maxSize");

    let claimed = theirs(&["claim", "ci", "--name=job", "--lifetime=1h", "-o", "json"]).await;
    assert!(claimed.err.contains(&format!("clusterpool release job -n {} {FLAG}", team.namespace)), "{claimed:?}");
    let wanted = json!({"apiVersion": THEIR_CLAIM.0, "kind": THEIR_CLAIM.1, "status": {"member": member}});
    assert!(matches(&claimed.json(), &wanted));
    assert!(theirs(&["kubeconfig", "job"]).await.ok().contains("token: abc"));
    assert!(theirs(&["extend", "job", "1h"]).await.ok().contains("claim job expires at"));
    theirs(&["exec", "--claim=job", "--", "true"]).await.ok();
    let kept = theirs(&["exec", "ci", "--name=kept", "--keep-on-failure=1h", "--", "false"]).await;
    kept.fails_with(&format!("clusterpool release kept -n {} {FLAG}", team.namespace));
    theirs(&["release", "job", "kept"]).await.ok();
    team.count(THEIR_CLAIM, 0).await;

    for (verb, field, is_set) in
        [("pause", "paused", true), ("resume", "paused", false), ("restart", "restartedAt", true)]
    {
        theirs(&["rollout", verb, "ci"]).await.ok();
        assert_eq!(!team.get(THEIR_POOL, "ci").await["spec"]["rollout"][field].is_null(), is_set, "{verb}");
    }
}

#[tokio::test]
async fn dev_serves_the_domain_in_place_of_the_stock_one() {
    let folder = tempfile::tempdir().unwrap();
    let mut dev = clusterpool(&["dev", FLAG, "--dir"]).arg(folder.path()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = lines_of(dev.stderr.take().unwrap().into_owned_fd().unwrap());
    while !lines.recv().await.unwrap().contains(&format!("CLUSTERPOOL_DOMAIN={DOMAIN}")) {}

    let kubeconfig = folder.path().join("kubeconfig");
    let on_dev = async |arguments: &[&str]| run(clusterpool(arguments).env("KUBECONFIG", &kubeconfig)).await;
    on_dev(&["claim", "nowhere", FLAG]).await.fails_with("no such pool exists");
    on_dev(&["status"]).await.fails_with("does not know this kind");
    signal(&dev, rustix::process::Signal::TERM);
    assert!(dev.wait().await.unwrap().success());
}
