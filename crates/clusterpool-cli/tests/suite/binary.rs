//! Runs the `clusterpool` binary.

use std::{
    io::{BufRead, BufReader},
    os::fd::OwnedFd,
    path::Path,
    process::Stdio,
};

use clusterpool_testing::*;
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    process::{Child, Command},
    sync::mpsc,
};

/// With a kubeconfig that names no server.
pub fn clusterpool(arguments: &[&str]) -> Command {
    let mut command = command(env!("CARGO_BIN_EXE_clusterpool"), Path::new("/dev/null"));
    command.args(arguments);
    command
}

/// The same command, run by a shell after `setup`, such as a `ulimit` or a `trap`.
pub fn after_shell(setup: &str, command: &Command) -> Command {
    let (inner, mut shell) = (command.as_std(), Command::new("sh"));
    shell.args(["-c", &format!(r#"{setup}; exec "$@""#), "sh"]).arg(inner.get_program()).args(inner.get_args());
    for (name, value) in inner.get_envs() {
        match value {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
    shell.kill_on_drop(true);
    shell
}

/// A loopback address on which nothing listens.
pub fn closed_port() -> std::net::SocketAddr {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

/// If the tests were started with INT ignored, as by a script's `&`, their children would ignore it too.
fn stop_passing_on_an_ignored_interrupt() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        if std::process::Command::new("sh").args(["-c", "kill -INT $$"]).status().unwrap().success() {
            drop(tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt()).unwrap());
        }
    });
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
    let get = move || {
        agent.get(url).call().map(|mut reply| (reply.status().as_u16(), reply.body_mut().read_to_string().unwrap()))
    };
    tokio::task::spawn_blocking(get).await.unwrap().unwrap_or_default()
}

/// The binary, in a team's namespace.
pub trait RunBinary {
    fn command(&self, arguments: &[&str]) -> Command;

    async fn run(&self, arguments: &[&str]) -> Ran {
        run(&mut self.command(arguments)).await
    }

    /// `clusterpool controller`, which knows widgets.
    async fn controller_process(&self, kubeconfig: &Path, flags: &[&str]) -> ControllerProcess {
        let mut command = self.command(&["controller", "--log-format=json", "--metrics-addr=127.0.0.1:0"]);
        command.args(["--config", &test_data("config.yaml")]).args(flags);
        ControllerProcess::start(command.env("KUBECONFIG", kubeconfig)).await
    }
}

impl RunBinary for Team {
    fn command(&self, arguments: &[&str]) -> Command {
        stop_passing_on_an_ignored_interrupt();
        let mut command = self.tool(env!("CARGO_BIN_EXE_clusterpool"));
        command.args(arguments);
        command
    }
}

/// Killed when dropped.
pub struct ControllerProcess {
    pub child: Child,
    pub address: String,
    log: CapturedLog,
}

impl ControllerProcess {
    /// The command must log JSON and serve metrics.
    pub async fn start(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let log = CapturedLog::default();
        let (mut lines, sink) = (lines_of(child.stderr.take().unwrap().into_owned_fd().unwrap()), log.sink());
        tokio::spawn(async move {
            while let Some(line) = lines.recv().await {
                sink(&line);
            }
        });
        let mut controller = Self { child, address: String::new(), log };
        controller.address = text(&controller.logs(json!({"message": "serving metrics"})).await["address"]).into();
        controller
    }

    pub async fn get(&self, path: &str) -> (u16, String) {
        http_get(format!("http://{}{path}", self.address)).await
    }

    pub async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }
}

impl Inspect for ControllerProcess {
    fn log(&self) -> Vec<Value> {
        self.log.lines()
    }

    async fn scrape(&self) -> String {
        self.get("/metrics").await.1
    }
}
