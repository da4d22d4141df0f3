//! The programs under test. Each is given a kubeconfig for a server of ours, and is killed when dropped.

use std::{
    io::{BufRead, BufReader},
    os::fd::OwnedFd,
    path::Path,
    process::Stdio,
    sync::{Arc, Mutex},
};

use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    process::{Child, Command},
    sync::mpsc,
};

use super::*;

pub fn command(program: impl AsRef<std::ffi::OsStr>, kubeconfig: &Path) -> Command {
    let mut command = Command::new(program);
    command.env("KUBECONFIG", kubeconfig).env_remove("KUBERNETES_SERVICE_HOST").stdin(Stdio::null()).kill_on_drop(true);
    for proxy in ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"] {
        command.env_remove(proxy);
    }
    command
}

/// With a kubeconfig that names no server.
pub fn clusterpool(arguments: &[&str]) -> Command {
    let mut command = command(env!("CARGO_BIN_EXE_clusterpool"), Path::new("/dev/null"));
    command.args(arguments);
    command
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

pub async fn run(command: &mut Command) -> Ran {
    let output = tokio::time::timeout(PATIENCE * 2, command.output()).await.unwrap();
    let output =
        output.unwrap_or_else(|error| panic!("cannot run {}: {error}", command.as_std().get_program().display()));
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code(), out, err }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.out, self.err);
        self.out
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn fails_with(&self, words: &str) {
        assert!(matches!(self.code, Some(1 | 2)) && self.err.contains(words), "wanted {words:?}: {self:?}");
    }
}

pub fn lines_of(pipe: OwnedFd) -> mpsc::UnboundedReceiver<String> {
    let (sender, receiver) = mpsc::unbounded_channel();
    let lines = BufReader::new(std::fs::File::from(pipe)).lines();
    std::thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
    receiver
}

pub fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_raw(child.id().unwrap().try_into().unwrap()).unwrap(), signal).unwrap();
}

/// The status and the body. Status 0 means that nothing answered.
pub async fn http_get(url: String) -> (u16, String) {
    let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build());
    let get =
        move || agent.get(url).call().map(|mut it| (it.status().as_u16(), it.body_mut().read_to_string().unwrap()));
    tokio::task::spawn_blocking(get).await.unwrap().unwrap_or_default()
}

pub struct Controller {
    pub child: Child,
    pub address: String,
    log: Arc<Mutex<Vec<Value>>>,
}

impl Team {
    pub fn tool(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = command(program, &self.kubeconfig);
        command.args(["-n", &self.namespace]);
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.tool(env!("CARGO_BIN_EXE_clusterpool"));
        command.args(arguments);
        command
    }

    pub async fn run(&self, arguments: &[&str]) -> Ran {
        run(&mut self.command(arguments)).await
    }

    pub async fn kubectl(&self, arguments: &[&str]) -> Ran {
        let cache = tempfile::tempdir().unwrap();
        let mut kubectl = self.tool(clusterpool_local::Program::Kubectl.locate().unwrap());
        run(kubectl.arg("--cache-dir").arg(cache.path()).args(arguments)).await
    }

    pub async fn controller(&self) -> Controller {
        self.controller_with(&self.kubeconfig, &[]).await
    }

    /// A controller of this namespace, which knows widgets.
    pub async fn controller_with(&self, kubeconfig: &Path, flags: &[&str]) -> Controller {
        let mut command = self.command(&[
            "controller",
            "--log-format=json",
            "--metrics-addr=127.0.0.1:0",
            "--config",
            &test_data("config.yaml"),
        ]);
        Controller::start(command.env("KUBECONFIG", kubeconfig).args(flags)).await
    }
}

impl Controller {
    /// The command must log JSON and serve metrics.
    pub async fn start(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let log = Arc::<Mutex<Vec<Value>>>::default();
        let (mut lines, sink) = (lines_of(child.stderr.take().unwrap().into_owned_fd().unwrap()), log.clone());
        tokio::spawn(async move {
            while let Some(line) = lines.recv().await {
                sink.lock().unwrap().push(serde_json::from_str(&line).unwrap_or(line.into()));
            }
        });
        let mut controller = Self { child, address: String::new(), log };
        controller.address = text(&controller.logs(json!({"message": "serving metrics"})).await["address"]).into();
        controller
    }

    pub fn log(&self) -> Vec<Value> {
        self.log.lock().unwrap().clone()
    }

    /// Waits for a log line with the given fields.
    pub async fn logs(&self, fields: Value) -> Value {
        eventually(async || {
            self.log().into_iter().find(|line| matches(line, &fields)).ok_or(format!("no log line has {fields}"))
        })
        .await
    }

    pub async fn get(&self, path: &str) -> (u16, String) {
        http_get(format!("http://{}{path}", self.address)).await
    }

    /// The sum of a metric's series that have the given text in their labels. `None` if there are none.
    pub async fn metric(&self, name: &str, labels: &str) -> Option<i64> {
        let scrape = self.get("/metrics").await.1;
        let series = scrape.lines().filter_map(|line| line.strip_prefix("clusterpool_")?.strip_prefix(name));
        let series = series.filter(|rest| rest.starts_with(['{', ' ']) && rest.contains(labels));
        series.map(|rest| rest.rsplit(' ').next().unwrap().parse::<i64>().unwrap()).reduce(|a, b| a + b)
    }

    pub async fn reaches(&self, name: &str, labels: &str, wanted: i64) {
        eventually(async || {
            let seen = self.metric(name, labels).await;
            holds(seen == Some(wanted), (name, labels, seen))
        })
        .await;
    }

    /// The stale-deletion counter, once the controller has nothing left to do.
    pub async fn stale_deletions(&self) -> i64 {
        self.reaches("queue_depth", "", 0).await;
        self.metric("stale_members_deleted_total", "").await.unwrap()
    }

    pub async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            log[log.len().saturating_sub(25)..].iter().for_each(|line| println!("{line}"));
        }
    }
}
