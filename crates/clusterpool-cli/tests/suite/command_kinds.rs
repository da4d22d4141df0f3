//! `commandKinds`, with shell scripts that keep each thing as a file.

use std::{fs, path::PathBuf};

use clusterpool_testing::*;
use rustix::process::Signal;

use crate::{binary::*, local::dev_with};

const THING: Kind = ("commands.example.com/v1", "Thing");

/// Like kind's, this create lists its thing from the start. It ends once the file `gate` is gone.
const CREATE: &str = r#"
cat > "things/$1"; echo "hunter2"; echo mine > "$KUBECONFIG"; echo "$1" >> begun
grep -q broken "things/$1" && { printf 'starting\nno such \033image\n' >&2; exit 3; }
while [ -e gate ]; do sleep 0.1; done
touch "things/$1"; echo "$1" >> ended"#;
const CREDENTIALS: &str = r#"echo "hunter2-$1"; echo hunter2 >&2; [ ! -e locked ]"#;
const LIST: &str = r"[ -e down ] && { echo the daemon is down >&2; exit 1; }; echo NAME; ls things | sed 's/$/ 1d\r/'";
const DELETE: &str = r#"cat > deleted-spec; rm "things/$1""#;

struct Service(tempfile::TempDir);

impl Service {
    fn new() -> Self {
        let service = Self(tempfile::tempdir().unwrap());
        fs::create_dir(service.path("things")).unwrap();
        let script = |text: &str, key: &str| json!(["sh", "-c", format!("cd \"$SERVICE\"; {text}"), "sh", key]);
        let kind = json!({
            "apiVersion": THING.0, "kind": THING.1, "env": {"SERVICE": service.0.path()}, "createLandsWithin": "2s",
            "create": script(CREATE, "$(KEY)"), "list": script(LIST, ""),
            "credentials": script(CREDENTIALS, "$(KEY)"), "delete": script(DELETE, "$(KEY)"),
        });
        fs::write(service.config(), json!({"commandKinds": [kind]}).to_string()).unwrap();
        service
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn config(&self) -> String {
        self.path("config.yaml").display().to_string()
    }

    fn set(&self, file: &str, exists: bool) {
        if exists { fs::write(self.path(file), "") } else { fs::remove_file(self.path(file)) }.unwrap();
    }

    fn things(&self) -> Vec<String> {
        self.path("things").read_dir().unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()).collect()
    }

    async fn has(&self, things: usize) -> Vec<String> {
        eventually(async || holds(self.things().len() == things, self.things())).await;
        self.things()
    }

    fn lines(&self, file: &str) -> Vec<String> {
        fs::read_to_string(self.path(file)).unwrap_or_default().lines().map(Into::into).collect()
    }

    async fn has_begun(&self, creates: usize) -> String {
        eventually(async || holds(self.lines("begun").len() >= creates, "too few creates")).await;
        self.lines("begun").swap_remove(creates - 1)
    }
}

/// Installs the CRD of the file's command kind, and runs the controller with that file.
pub async fn serve(team: &Team, config: &str, env: &[(&str, &str)]) -> ControllerProcess {
    let crd = team.run(&["crds", "-o", "json", "--config", config]).await.json()["items"][2].take();
    shared_plane().await.install([serde_json::from_value(crd).unwrap()]).await.unwrap();
    let mut command =
        team.command(&["controller", "--log-format=json", "--metrics-addr=127.0.0.1:0", "--config", config]);
    ControllerProcess::start(command.envs(env.iter().copied())).await
}

pub fn pool_of(kind: Kind, size: u32, spec: Value) -> Value {
    json!({"size": size, "template": {"apiVersion": kind.0, "kind": kind.1, "spec": spec}})
}

#[tokio::test]
async fn a_thing_is_ready_only_after_its_create_and_nothing_else_is_touched_or_shown() {
    let (team, service) = (Team::new().await, Service::new());
    let strangers = ["kind", "m0123456789012345678901234567890"];
    for file in ["gate", "locked", &format!("things/{}", strangers[0]), &format!("things/{}", strangers[1])] {
        service.set(file, true);
    }
    let controller = serve(&team, &service.config(), &[]).await;
    let spec = json!({"note": "'; touch x `id` $HOME\n", "nodes": [1]});
    team.pool("ci", pool_of(THING, 1, spec.clone())).await;
    let key = service.has_begun(1).await;
    assert_eq!(read_yaml(service.path("things").join(&key)), spec);
    controller.reaches("provisioner_things_without_member", "", 1).await;
    assert_eq!(team.list(THING).await[0]["status"]["phase"], "Pending");

    service.set("gate", false);
    team.says("ci", "MembersHealthy", "ProvisionerError", "the credentials command failed").await;
    service.set("locked", false);
    team.status("ci", json!({"ready": 1})).await;
    team.run(&["claim", "ci", "--name=job"]).await.ok();
    assert_eq!(team.run(&["credentials", "job"]).await.ok(), format!("hunter2-{key}\n"));
    team.run(&["kubeconfig", "job"]).await.fails_with("For other credentials");
    team.rolled("ci").await;

    service.set("down", true);
    team.says("ci", "MembersHealthy", "ProvisionerError", "the daemon is down").await;
    assert_eq!(condition(&team.get(CLAIM, "job").await, "Ready")["status"], "True");
    service.set("down", false);
    let shown = json!([controller.log(), team.list(THING).await, team.list(POOL).await, team.list(EVENT).await]);
    assert!(!shown.to_string().contains("hunter2"), "{shown}");

    team.delete(CLAIM, "job").await;
    team.delete(POOL, "ci").await;
    team.gone(POOL, "ci").await;
    assert!(service.has(2).await.iter().all(|name| strangers.contains(&name.as_str())));
    assert_eq!((service.lines("begun").len(), read_yaml(service.path("deleted-spec"))), (2, spec));
}

#[tokio::test]
async fn a_create_that_fails_hangs_or_outlives_its_controller_leaves_nothing() {
    let (team, service) = (Team::new().await, Service::new());
    let controller = serve(&team, &service.config(), &[]).await;
    team.create(THING, "fails", json!({"spec": {"image": "broken"}})).await;
    let failed = team.until(THING, "fails", |it| it["status"]["phase"] == "Failed").await;
    let message = text(&failed["status"]["message"]);
    assert!(message.contains("exit status: 3): starting no such") && !message.contains('\x1b'), "{message}");
    team.delete(THING, "fails").await;

    service.set("locked", true);
    team.create(THING, "locked", json!({"spec": {}})).await;
    let notes =
        team.until(THING, "locked", |it| it["status"]["fault"] == "Retry").await["metadata"]["annotations"].take();
    let mut notes: Value = serde_json::from_str(text(&notes["commands.example.com/notes"])).unwrap();
    notes["notes"]["unready-since"] = "0".into();
    team.patch(
        THING,
        "locked",
        json!({"metadata": {"annotations": {"commands.example.com/notes": notes.to_string()}}}),
    )
    .await;
    team.until(THING, "locked", |it| it["status"]["phase"] == "Failed").await;
    team.delete(THING, "locked").await;

    service.set("gate", true);
    team.create(THING, "hangs", json!({"spec": {}})).await;
    service.has_begun(3).await;
    team.delete(THING, "hangs").await;
    team.count(THING, 0).await;

    team.create(THING, "outlives", json!({"spec": {}})).await;
    let key = service.has_begun(4).await;
    controller.kill().await;
    let _second = serve(&team, &service.config(), &[]).await;
    team.until(THING, "outlives", |it| text(&it["status"]["message"]).contains("still running")).await;
    team.delete(THING, "outlives").await;
    service.has(0).await;
    service.set("gate", false);
    team.count(THING, 0).await;
    assert_eq!(
        (service.things(), service.lines("begun").len(), service.lines("ended").split_off(1)),
        (vec![], 4, vec![key])
    );
}

#[tokio::test]
async fn dev_deletes_what_it_made_when_it_stops_or_after_a_crash() {
    let (folder, service) = (tempfile::tempdir().unwrap(), Service::new());
    service.set("things/theirs", true);
    let (mut crashed, team) = dev_with(folder.path(), &["--config", &service.config()]).await;
    team.pool("ci", pool_of(THING, 2, json!({}))).await;
    team.rolled("ci").await;
    crashed.kill().await.unwrap();
    fs::remove_file(folder.path().join("kubeconfig")).unwrap();
    assert_eq!(service.things().len(), 3);

    let (mut dev, team) = dev_with(folder.path(), &["--config", &service.config()]).await;
    assert_eq!(service.things(), ["theirs"]);
    team.pool("ci", pool_of(THING, 1, json!({}))).await;
    team.rolled("ci").await;
    service.set("gate", true);
    team.edit("ci", json!({"size": 2})).await;
    service.has_begun(4).await;
    signal(&dev, Signal::TERM);
    assert!(dev.wait().await.unwrap().success());
    assert_eq!((service.things(), folder.path().read_dir().unwrap().count()), (vec!["theirs".to_owned()], 0));
}

#[tokio::test]
async fn dev_keeps_its_record_of_a_thing_that_is_neither_listed_nor_deleted() {
    let (folder, service) = (tempfile::tempdir().unwrap(), Service::new());
    let (mut dev, team) = dev_with(folder.path(), &["--config", &service.config()]).await;
    team.pool("ci", pool_of(THING, 1, json!({}))).await;
    team.rolled("ci").await;
    fs::rename(service.path("things"), service.path("hidden")).unwrap();
    signal(&dev, Signal::TERM);
    dev.wait().await.unwrap();
    fs::rename(service.path("hidden"), service.path("things")).unwrap();
    let _dev = dev_with(folder.path(), &["--config", &service.config()]).await;
    assert_eq!(service.things(), [""; 0]);
}

#[tokio::test]
async fn the_samples_load_and_an_unsafe_entry_is_refused_by_name() {
    let crds = async |file: PathBuf| run(clusterpool(&["crds", "--config"]).arg(file)).await;
    for (sample, kind) in [("kind", "KindCluster"), ("k3d", "K3dCluster"), ("postgres", "Database")] {
        assert!(crds(in_repository(&format!("examples/commands/{sample}.yaml"))).await.ok().contains(kind));
    }
    let (sample, file) =
        (read_yaml(in_repository("examples/commands/kind.yaml")), tempfile::NamedTempFile::new().unwrap());
    for (change, words) in [
        (json!({"delete": ["kind", "delete", "cluster"]}), "delete must have $(KEY)"),
        (json!({"list": ["ls", "$(KEY)"]}), "can't use $(KEY)"),
        (json!({"credentials": ["cat", "$(key)"]}), "in capital letters"),
        (json!({"create": []}), "create must begin with a program"),
        (json!({"create": "kind create cluster"}), "commandKinds[0].create"),
        (json!({"apiVersion": "v1"}), "a group and a version"),
        (json!({"apiVersion": "cluster.x-k8s.io/v1"}), "another project"),
        (json!({"apiVersion": "clusterpool.rs/v1", "kind": "ClusterClaim"}), "already in use"),
    ] {
        fs::write(&file, json!({"commandKinds": [merged(sample["commandKinds"][0].clone(), change)]}).to_string())
            .unwrap();
        crds(file.path().into()).await.fails_with(words);
    }
}
