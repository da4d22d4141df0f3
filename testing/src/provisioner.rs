//! Writes the status that a provisioner would. No cluster stands behind it.

use std::time::Duration;

use futures::StreamExt;
use kube::{
    api::{Patch, PatchParams},
    runtime::{WatchStreamExt, watcher},
};
use serde_json::{Value, json};

use crate::{
    cluster::{Kind, WIDGET},
    objects::{matches, name, text},
    team::Team,
};

/// Ends when dropped.
pub struct Task(tokio::task::AbortHandle);

impl Task {
    pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(tokio::spawn(work).abort_handle())
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Team {
    /// Widgets run or sleep as they are told. The image `broken` fails, and `endless` is never built.
    pub fn provisioner(&self) -> Task {
        self.provision(WIDGET, |widget| match text(&widget["spec"]["image"]) {
            "endless" => json!({}),
            "broken" => json!({"status": {"phase": "Failed", "message": "no such image"}}),
            _ => json!({"status": {"phase": if widget["spec"]["asleep"] == true { "Asleep" } else { "Running" }}}),
        })
    }

    /// Keeps each object's `spec` and `status` as `wanted` says.
    pub fn provision(&self, kind: Kind, wanted: fn(&Value) -> Value) -> Task {
        let api = self.api(kind);
        let changes = watcher(api.clone(), watcher::Config::default()).default_backoff().applied_objects();
        Task::spawn(changes.for_each_concurrent(4, move |member| {
            let api = api.clone();
            async move {
                let Ok(member) = member.map(|member| json!(member)) else { return };
                let mut patch = wanted(&member);
                let (sets_spec, sets_status) =
                    (!matches(&member["spec"], &patch["spec"]) && patch["spec"].is_object(), !matches(&member, &patch));
                patch["metadata"] = json!({"resourceVersion": member["metadata"]["resourceVersion"]});
                // A conflict means that another event is on its way. Other errors come while a server restarts.
                for _ in 0..200 {
                    let (params, patch) = (PatchParams::default(), Patch::Merge(&patch));
                    let outcome = if sets_spec {
                        api.patch(name(&member), &params, &patch).await
                    } else if sets_status {
                        api.patch_status(name(&member), &params, &patch).await
                    } else {
                        return;
                    };
                    match outcome {
                        Err(kube::Error::Api(status)) if status.code == 422 => panic!("{status}"),
                        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => return,
                        Err(_) => tokio::time::sleep(Duration::from_millis(200)).await,
                        Ok(_) => return,
                    }
                }
            }
        }))
    }
}
