//! Service accounts, for programs that must make do with some rights.

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::{
    cluster::{ROLE, ROLE_BINDING},
    files::read_yaml,
    team::Team,
    wait::{eventually, holds},
};

/// Rules that allow everything on the given resources.
pub fn all_rights_to(resources: &[&str]) -> Value {
    json!([{"apiGroups": ["*"], "resources": resources, "verbs": ["*"]}])
}

impl Team {
    /// Makes a service account, bound to a Role of the same name, and returns its kubeconfig.
    pub async fn account(&self, name: &str, rules: Value) -> NamedTempFile {
        self.create(("v1", "ServiceAccount"), name, json!({})).await;
        self.create(ROLE, name, json!({"rules": rules})).await;
        let subjects = json!([{"kind": "ServiceAccount", "name": name, "namespace": self.namespace}]);
        self.create(ROLE_BINDING, name, json!({"roleRef": {"kind": "Role", "name": name}, "subjects": subjects})).await;
        self.kubeconfig_of(name).await
    }

    /// For a service account that may list pools. Waits until it can.
    pub async fn kubeconfig_of(&self, account: &str) -> NamedTempFile {
        let token = self.kubectl(&["create", "token", account, "--duration=24h"]).await.ok();
        let (mut access, file) = (read_yaml(&self.kubeconfig), NamedTempFile::new().unwrap());
        access["users"][0]["user"] = json!({"token": token.trim()});
        std::fs::write(&file, access.to_string()).unwrap();
        let holder = Team { kubeconfig: file.path().into(), ..self.clone() };
        eventually(async || {
            let ran = holder.kubectl(&["auth", "can-i", "list", "clusterpools.clusterpool.rs"]).await;
            holds(ran.code == Some(0), ran)
        })
        .await;
        file
    }
}
