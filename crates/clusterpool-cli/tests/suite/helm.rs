//! Runs Helm. No kubelet runs here, so a release's controller is a process with the Deployment's arguments and token.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use clusterpool_testing::*;
use tempfile::TempDir;

use crate::binary::*;

/// The name of most objects of the release `pools`.
pub const FULL_NAME: &str = "pools-clusterpool";
pub const DEPLOYMENT: Kind = ("apps/v1", "Deployment");

pub fn chart() -> PathBuf {
    in_repository("examples/deploy/chart")
}

/// The chart's values for a controller that knows widgets, with the given ones laid over them.
pub fn widget_values(values: Value) -> Value {
    let widget = merged(read_yaml(test_data("config.yaml"))["memberKinds"][0].take(), json!({"resource": "widgets"}));
    merged(json!({"builtInKinds": ["Cluster.cluster.x-k8s.io"], "memberKinds": [widget]}), values)
}

/// The release `pools` in a team's namespace.
pub struct Release {
    pub home: Team,
    folder: TempDir,
}

impl Release {
    pub fn new(home: Team) -> Self {
        Self { home, folder: tempfile::tempdir().unwrap() }
    }

    pub async fn helm(&self, arguments: &[&str]) -> Ran {
        run(self.home.tool("helm").env("HOME", self.folder.path()).args(arguments)).await
    }

    /// Runs a command that takes a chart and values, such as `install pools`.
    pub async fn with_chart(&self, arguments: &[&str], chart: &Path, values: &Value) -> Ran {
        let file = self.folder.path().join("values.json");
        std::fs::write(&file, values.to_string()).unwrap();
        self.helm(&[arguments, &[chart.to_str().unwrap(), "-f", file.to_str().unwrap()]].concat()).await
    }

    pub async fn install(&self, values: &Value) -> Ran {
        self.with_chart(&["install", "pools"], &chart(), values).await
    }

    pub async fn upgrade(&self, values: &Value) -> Ran {
        // Given no values, Helm would otherwise keep the last ones.
        self.with_chart(&["upgrade", "pools", "--reset-values"], &chart(), values).await
    }

    /// The changelog's command for a release whose CRDs Helm does not own yet.
    pub async fn upgrade_and_take_crds(&self, values: &Value) -> Ran {
        let mut arguments = vec!["upgrade", "pools", "--reset-values", "--take-ownership"];
        if !self.helm(&["version", "--short"]).await.ok().starts_with("v3.") {
            arguments.push("--force-conflicts");
        }
        self.with_chart(&arguments, &chart(), values).await
    }

    /// A kubeconfig with the rights of the controller's service account.
    pub async fn kubeconfig(&self) -> PathBuf {
        let token = self.home.kubectl(&["create", "token", FULL_NAME]).await.ok();
        let mut access = read_yaml(&self.home.kubeconfig);
        access["users"][0]["user"] = json!({"token": token.trim()});
        self.write_new_file(&access.to_string())
    }

    pub async fn start_controller(&self, binary: impl AsRef<OsStr>) -> ControllerProcess {
        let config = self.write_new_file(text(&self.home.get(CONFIG_MAP, FULL_NAME).await["data"]["config.yaml"]));
        let mut command = command(binary, &self.kubeconfig().await);
        for argument in self.arguments().await {
            command.arg(argument.replace("/etc/clusterpool/config.yaml", config.to_str().unwrap()));
        }
        ControllerProcess::start(&mut command).await
    }

    /// Those of the Deployment, with a free port on loopback for the metrics.
    pub async fn arguments(&self) -> Vec<String> {
        let deployment = self.home.get(DEPLOYMENT, FULL_NAME).await;
        let arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap();
        arguments.iter().map(|argument| text(argument).replace("=:8080", "=127.0.0.1:0")).collect()
    }

    /// A controller that still runs may be reading an earlier file.
    fn write_new_file(&self, content: &str) -> PathBuf {
        let path = tempfile::NamedTempFile::new_in(&self.folder).unwrap().keep().unwrap().1;
        std::fs::write(&path, content).unwrap();
        path
    }
}

/// Applies CRDs with kubectl, and waits until they are served.
pub async fn apply_crds(team: &Team, crds: &str) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, crds).unwrap();
    let path = file.path().to_str().unwrap();
    team.kubectl(&["apply", "-f", path]).await.ok();
    team.kubectl(&["wait", "--for=condition=Established", "-f", path]).await.ok();
}

/// Whether the server has the schemas that this binary prints.
pub async fn has_current_crds(team: &Team) -> bool {
    for crd in team.run(&["crds", "-ojson"]).await.json()["items"].as_array().unwrap() {
        let installed = team.kubectl(&["get", "crd", name(crd), "-ojson"]).await.json();
        let [wanted, found] = [crd, &installed].map(|crd| crd["spec"]["versions"][0]["schema"].to_string());
        // The server writes whole numbers without a fraction.
        if wanted.replace(".0,", ",").replace(".0}", "}") != found {
            return false;
        }
    }
    true
}
