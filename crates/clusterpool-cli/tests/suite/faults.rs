//! A pool's whole life under faults, judged by an independent watcher. `docs/promises.md` has the long form.

use std::{
    path::Path,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use clusterpool_testing::*;

use crate::{binary::*, crashes::*};

pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

/// The first part of a lifecycle, in which faults are drawn. Retries back off to a minute, so an endless run of bad
/// luck would outlast any wait, and a pool promises to converge only once faults stop.
#[derive(Clone)]
struct FaultySpell(Arc<Mutex<Instant>>);

impl FaultySpell {
    const LENGTH: Duration = Duration::from_secs(25);

    fn new() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }

    fn begin(&self) {
        *self.0.lock().unwrap() = Instant::now();
    }

    fn is_over(&self) -> bool {
        self.0.lock().unwrap().elapsed() > Self::LENGTH
    }
}

#[tokio::test]
async fn the_promises_hold_when_the_controller_is_killed_after_any_write() {
    at_each_write(2, async |nth| {
        let team = Team::new().await;
        let start = async |kubeconfig: &Path| team.controller_process(kubeconfig, &[]).await;
        kill_after_write(&team, nth, start, lifecycle(&team, async {})).await
    })
    .await;
}

#[derive(Debug, Clone, Copy)]
struct Footprint {
    resident_kib: u64,
    /// Counted on Linux only.
    descriptors: Option<usize>,
}

async fn footprint(controller: &ControllerProcess) -> Footprint {
    let id = controller.child.id().unwrap().to_string();
    let resident = run(tokio::process::Command::new("ps").args(["-o", "rss=", "-p", &id])).await.ok();
    let descriptors = cfg!(target_os = "linux").then(|| std::fs::read_dir(format!("/proc/{id}/fd")).unwrap().count());
    Footprint { resident_kib: resident.trim().parse().unwrap(), descriptors }
}

/// The bounds do not grow with the run. Two lifecycles catch only a gross leak, and the long form a slow one.
#[tokio::test]
async fn the_promises_hold_under_random_faults_within_bounds_on_memory_and_descriptors() {
    let team = Team::new().await;
    let mut rng = fastrand::Rng::with_seed(setting("FAULT_SEED", 4));
    let spell = FaultySpell::new();
    let rules_spell = spell.clone();
    let rule = move |call: &Call| match (call.is_watch(), rng.u8(..40)) {
        _ if rules_spell.is_over() => Fault::None,

        (true, 0..4) => Fault::Expired,
        (true, 4..16) => Fault::Cut(Duration::from_millis(rng.u64(..2000))),
        (true, 16..32) => Fault::Lag(Duration::from_millis(rng.u64(..500))),

        (false, 0) => Fault::Status(429),
        (false, 1) => Fault::Status(500),
        (false, 2) if rng.bool() => Fault::Hang,
        (false, 3..6) => Fault::LoseReply(Box::new(|| ())),
        _ => Fault::None,
    };
    let proxy = Proxy::new(&team, |_| Fault::None).await;
    let controller = team.controller_process(proxy.kubeconfig.path(), &["--request-timeout=2s"]).await;
    eventually(async || holds(controller.get("/readyz").await.0 == 200, "not ready")).await;
    proxy.set_rule(rule);

    let (started, mut footprints) = (Instant::now(), Vec::new());
    while footprints.len() < 2 || started.elapsed().as_secs() < setting("FAULT_SECONDS", 0) {
        spell.begin();
        lifecycle(&team, async {}).await;
        footprints.push(footprint(&controller).await);
    }
    let errors = controller.metric("errors_total", "").await.unwrap();
    let (early, last) = (footprints[footprints.len() / 10], footprints[footprints.len() - 1]);
    println!(
        "{} lifecycles and {errors} errors in {:?}; {early:?}, then {last:?}",
        footprints.len(),
        started.elapsed()
    );
    assert!(errors > 0, "no fault reached the controller");
    assert!(last.resident_kib < early.resident_kib + 4096, "memory grew");
    if let (Some(early), Some(last)) = (early.descriptors, last.descriptors) {
        assert!(last <= early + 12, "descriptors leaked");
    }
}

#[tokio::test]
async fn the_promises_hold_across_a_restart_of_the_api_server() {
    let mut plane = own_plane().await;
    let team = Team::on(&plane).await;
    let _controller = team.controller_process(&team.kubeconfig, &[]).await;
    lifecycle(&team, async { plane.resume().await.unwrap() }).await;
}

/// Applies the chart's rights for this namespace, and returns its service account's kubeconfig.
async fn charts_account(team: &Team) -> tempfile::NamedTempFile {
    let folder = tempfile::tempdir().unwrap();
    let [values, rights] = ["values.json", "rbac.yaml"].map(|name| folder.path().join(name));
    let widget = merged(read_yaml(test_data("config.yaml"))["memberKinds"][0].take(), json!({"resource": "widgets"}));
    std::fs::write(&values, json!({"singleNamespace": true, "memberKinds": [widget]}).to_string()).unwrap();
    let mut helm = team.tool("helm");
    helm.env("HOME", folder.path()).args(["template", "pools", "--show-only=templates/rbac.yaml", "-f"]);
    std::fs::write(&rights, run(helm.arg(values).arg(in_repository("examples/deploy/chart"))).await.ok()).unwrap();
    team.kubectl(&["apply", "-f", rights.to_str().unwrap()]).await.ok();
    team.kubeconfig_of("pools-clusterpool").await
}

/// Everything that the controller writes, but for Events.
const WRITTEN: [&str; 8] = [
    "widgets",
    "configmaps",
    "roles",
    "rolebindings",
    "clusterpools",
    "clusterpools/status",
    "clusterclaims",
    "clusterclaims/status",
];
const OPERATIONS: [&str; 3] = ["CREATE", "UPDATE", "DELETE"];
const ACCOUNT: &str = ":pools-clusterpool";

fn random_verdict(rng: &mut fastrand::Rng, request: &Value) -> Verdict {
    if !text(&request["userInfo"]["username"]).ends_with(ACCOUNT) {
        return Verdict::Allow;
    }
    match (text(&request["operation"]), rng.u8(..24)) {
        (_, 0..2) => Verdict::Refuse("refused by a webhook"),
        // Some outlast the controller's patience, and take effect late if at all.
        (_, 2) => Verdict::Hang(Duration::from_millis(rng.u64(..3000))),
        ("CREATE", 3..6) => Verdict::replace_labels(),
        ("UPDATE", 3..6) => Verdict::undo_metadata(request),
        _ => Verdict::Allow,
    }
}

/// Refuses one kind of write after another, each for a few seconds.
async fn shift_policies(team: Team, mut rng: fastrand::Rng, spell: FaultySpell) {
    let by_controller = format!("request.userInfo.username.endsWith('{ACCOUNT}')");
    loop {
        while spell.is_over() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        let (operation, resource) = (rng.choice(OPERATIONS).unwrap(), rng.choice(WRITTEN).unwrap());
        let policy = team.refuse(&[operation], &[resource], &by_controller).await;
        tokio::time::sleep(Duration::from_millis(rng.u64(..3000))).await;
        policy.remove().await;
    }
}

/// How often a write that gives a member its companions has failed.
fn failures_to_complete(controller: &ControllerProcess) -> usize {
    let reasons = ["MakeCompanion", "ReuseCompanion", "Complete"];
    let is_one = |line: &&Value| line["message"] == "request failed" && reasons.iter().any(|it| line["reason"] == *it);
    controller.log().iter().filter(is_one).count()
}

/// Like `lifecycle`, but a slot may be given up when creates on it are refused.
async fn troubled_lifecycle(team: &Team, controller: &ControllerProcess) {
    let earlier_failures = failures_to_complete(controller);
    let (history, _provisioner) = (team.history().await, team.provisioner());
    let fields = json!({"maxSize": 5, "maxConcurrent": 2, "companions": [config_map("data-$(SLOT)", true)]});
    team.pool("ci", widgets(2, fields)).await;
    let claims = ["a", "b"];
    for claim in claims {
        team.create(CLAIM, claim, json!({"spec": {"poolName": "ci", "subjects": [{"kind": "User", "name": claim}]}}))
            .await;
    }
    let held = [team.bound(claims[0]).await, team.bound(claims[1]).await];
    team.status("ci", json!({"ready": 2, "claimed": 2})).await;
    team.edit("ci", image("two")).await;
    team.rolled("ci").await;
    for (claim, member) in claims.into_iter().zip(held) {
        assert_eq!(team.bound(claim).await, member);
        team.delete(CLAIM, claim).await;
        team.gone(WIDGET, &member).await;
    }
    team.delete(POOL, "ci").await;
    team.gone(POOL, "ci").await;

    let summary = history.judge().await;
    assert!(summary.most_members <= 5 && summary.most_busy <= 2, "promise 3: {summary:?}");
    // Six are needed. A claim whose bind is hindered may cause another, and so may each member that cannot be completed.
    let failures = failures_to_complete(controller) - earlier_failures;
    assert!(summary.created <= 6 + claims.len() + failures, "promise 9, after {failures} failures: {summary:?}");
    // Not by label, which a webhook may have taken. The chart has two Roles and two RoleBindings.
    for (kind, left) in [(WIDGET, 0), (CONFIG_MAP, 0), (ROLE, 2), (ROLE_BINDING, 2)] {
        team.count(kind, left).await;
    }
}

#[tokio::test]
#[ignore = "needs helm on PATH; .ci/run installs it and runs this"]
async fn the_promises_hold_with_the_charts_rights_while_admission_refuses_hangs_and_alters_writes() {
    let team = Team::new().await;
    let account = charts_account(&team).await;
    let controller = team.controller_process(account.path(), &["--request-timeout=2s"]).await;
    let mut rng = fastrand::Rng::with_seed(setting("FAULT_SEED", 4));
    let spell = FaultySpell::new();
    let (policies, webhooks_spell) = (shift_policies(team.clone(), rng.fork(), spell.clone()), spell.clone());
    let judge = move |request: &Value| {
        if webhooks_spell.is_over() { Verdict::Allow } else { random_verdict(&mut rng, request) }
    };
    let webhook = team.webhook(&OPERATIONS, &WRITTEN, judge).await;

    let (started, mut lifecycles) = (Instant::now(), 0);
    let run = async {
        while lifecycles == 0 || started.elapsed().as_secs() < setting("FAULT_SECONDS", 0) {
            spell.begin();
            troubled_lifecycle(&team, &controller).await;
            lifecycles += 1;
        }
    };
    tokio::select! {
        () = run => {}
        () = policies => {}
    }
    let errors = controller.metric("errors_total", "").await.unwrap();
    println!("{lifecycles} lifecycles, {} writes and {errors} errors in {:?}", webhook.requests(), started.elapsed());
    assert!(errors > 0, "no fault reached the controller");
    let log = json!(controller.log()).to_string();
    assert!(!log.contains("forbidden: User") && !log.contains("not currently held"), "a right is lacking: {log}");
}
