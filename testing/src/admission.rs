//! Webhooks and admission policies, each confined to its team's namespace.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use axum::serve::Listener;
use base64::{Engine, prelude::BASE64_STANDARD};
use kube::{
    Api,
    api::{DeleteParams, DynamicObject, PostParams},
};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::{
    cluster::{CONFIG_MAP, Kind, resource},
    objects::merged,
    provisioner::Task,
    team::{Team, object},
    tls::TlsListener,
    wait::{eventually, holds},
};

const WEBHOOK: Kind = ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration");
const POLICY: Kind = ("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy");
const POLICY_BINDING: Kind = ("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding");

/// What a policy says when it refuses.
pub const PROTECTED: &str = "protected by policy";

/// A webhook's answer.
pub enum Verdict {
    Allow,
    Refuse(&'static str),
    Warn(&'static str),
    /// A JSON patch.
    Alter(Value),
    /// Allows it after this long, or once the webhook is removed. The API server waits for 30 seconds.
    Hang(Duration),
}

impl Verdict {
    /// The usual slip of a webhook that means to add one label.
    pub fn replace_labels() -> Self {
        Self::Alter(json!([{"op": "add", "path": "/metadata/labels", "value": {"team": "a"}}]))
    }

    /// Keeps an object's labels and annotations as they were before an update.
    pub fn undo_metadata(request: &Value) -> Self {
        let keep = |field: &str| {
            let old = request["oldObject"]["metadata"].get(field).cloned().unwrap_or(json!({}));
            json!({"op": "add", "path": format!("/metadata/{field}"), "value": old})
        };
        Self::Alter(json!([keep("labels"), keep("annotations")]))
    }

    async fn response(self, mut removed: watch::Receiver<()>) -> Value {
        match self {
            Self::Allow => json!({"allowed": true}),
            Self::Refuse(words) => json!({"allowed": false, "status": {"code": 403, "message": words}}),
            Self::Warn(words) => json!({"allowed": true, "warnings": [words]}),
            Self::Alter(patch) => {
                json!({"allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string())})
            }
            Self::Hang(time) => {
                _ = tokio::time::timeout(time, removed.changed()).await;
                json!({"allowed": true})
            }
        }
    }
}

/// A webhook's or policy's objects. Each also refuses a ConfigMap of its own name, which shows when it is in force.
pub struct Admission {
    team: Team,
    name: String,
    kinds: Vec<Kind>,
}

impl Admission {
    fn new(team: &Team) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let name = format!("admission-{}", NEXT.fetch_add(1, Ordering::Relaxed));
        Self { team: team.clone(), name, kinds: Vec::new() }
    }

    fn api(&self, kind: Kind) -> Api<DynamicObject> {
        Api::all_with(self.team.client.clone(), &resource(kind))
    }

    fn namespace_selector(&self) -> Value {
        json!({"matchLabels": {"kubernetes.io/metadata.name": self.team.namespace}})
    }

    async fn create(&mut self, kind: Kind, fields: Value) {
        let body = serde_json::from_value(object(kind, &self.name, fields)).unwrap();
        self.api(kind).create(&PostParams::default(), &body).await.unwrap();
        self.kinds.push(kind);
    }

    async fn until_in_force(&self, wanted: bool) {
        let probe = object(CONFIG_MAP, &self.name, json!({"metadata": {"labels": {"probe": self.name}}}));
        let (probe, dry_run) =
            (serde_json::from_value(probe).unwrap(), PostParams { dry_run: true, field_manager: None });
        eventually(async || {
            let outcome = self.team.api(CONFIG_MAP).create(&dry_run, &probe).await;
            let is_refused = outcome.as_ref().is_err_and(|error| error.to_string().contains(PROTECTED));
            holds(if wanted { is_refused } else { outcome.is_ok() }, outcome)
        })
        .await;
    }

    pub async fn remove(self) {
        for kind in self.kinds.iter().rev() {
            self.api(*kind).delete(&self.name, &DeleteParams::default()).await.unwrap();
        }
        self.until_in_force(false).await;
    }
}

fn rule(operations: &[&str], resources: &[&str]) -> Value {
    json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": operations, "resources": resources, "scope": "Namespaced"})
}

type Judge = Box<dyn FnMut(&Value) -> Verdict + Send>;

pub struct Webhook {
    admission: Admission,
    /// With the number of requests that it has judged.
    state: Arc<Mutex<(Judge, usize)>>,
    _present: watch::Sender<()>,
    _server: Task,
}

impl Webhook {
    pub fn set_judge(&self, judge: impl FnMut(&Value) -> Verdict + Send + 'static) {
        self.state.lock().unwrap().0 = Box::new(judge);
    }

    pub fn requests(&self) -> usize {
        self.state.lock().unwrap().1
    }

    pub async fn sees(&self, at_least: usize) {
        eventually(async || holds(self.requests() >= at_least, ("requests to the webhook", self.requests()))).await;
    }

    pub async fn remove(self) {
        self.admission.remove().await;
    }
}

impl Team {
    /// A ValidatingAdmissionPolicy that refuses the requests of which a CEL expression is true.
    pub async fn refuse(&self, operations: &[&str], resources: &[&str], when: &str) -> Admission {
        let mut policy = Admission::new(self);
        let name = policy.name.clone();
        let probe = merged(rule(&["CREATE"], &["configmaps"]), json!({"resourceNames": [name]}));
        let constraints = json!({"namespaceSelector": policy.namespace_selector(), "resourceRules": [rule(operations, resources), probe]});
        let validation = json!({"expression": format!("request.name != '{name}' && !({when})"), "message": PROTECTED});
        policy.create(POLICY, json!({"spec": {"matchConstraints": constraints, "validations": [validation]}})).await;
        policy.create(POLICY_BINDING, json!({"spec": {"policyName": name, "validationActions": ["Deny"]}})).await;
        policy.until_in_force(true).await;
        policy
    }

    /// A mutating webhook on loopback. `judge` is given each AdmissionRequest.
    pub async fn webhook(
        &self,
        operations: &[&str],
        resources: &[&str],
        judge: impl FnMut(&Value) -> Verdict + Send + 'static,
    ) -> Webhook {
        let mut admission = Admission::new(self);
        let (listener, certificate) = TlsListener::bind().await;
        let url = format!("https://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new((Box::new(judge) as Judge, 0)));
        let ((present, removed), shared) = (watch::channel(()), state.clone());
        let router = axum::Router::new().fallback(async move |uri: http::Uri, body: String| {
            let mut review: Value = serde_json::from_str(&body).unwrap();
            let request = review["request"].take();
            let verdict = if uri.path() == "/probe" {
                Verdict::Refuse(PROTECTED)
            } else {
                let (judge, requests) = &mut *shared.lock().unwrap();
                *requests += 1;
                judge(&request)
            };
            review["response"] = merged(verdict.response(removed).await, json!({"uid": request["uid"]}));
            ([("content-type", "application/json")], review.to_string())
        });
        let server = Task::spawn(async { axum::serve(listener, router).await.unwrap() });

        let entry = |name: &str, rule: Value, labels: Value| {
            json!({
                "name": format!("{name}.example.com"), "rules": [rule], "objectSelector": {"matchLabels": labels},
                "namespaceSelector": admission.namespace_selector(),
                "clientConfig": {"url": format!("{url}/{name}"), "caBundle": BASE64_STANDARD.encode(&certificate)},
                "sideEffects": "None", "admissionReviewVersions": ["v1"], "timeoutSeconds": 30,
            })
        };
        let webhooks = [
            entry("probe", rule(&["CREATE"], &["configmaps"]), json!({"probe": admission.name})),
            entry("judge", rule(operations, resources), json!({})),
        ];
        admission.create(WEBHOOK, json!({"webhooks": webhooks})).await;
        admission.until_in_force(true).await;
        Webhook { admission, state, _present: present, _server: server }
    }
}
