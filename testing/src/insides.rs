//! Gives each widget a kubeconfig, and an API server behind it. All share one, but each is told apart by its token.

use std::sync::{Arc, Mutex};

use axum::{extract::Request, serve::Listener};
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, Utc};
use futures::StreamExt;
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::{Value, json};

use crate::{
    cluster::{SECRET, WIDGET},
    provisioner::Task,
    proxy::{Fault, forward},
    team::Team,
    tls::TlsListener,
};

/// Each member's token is this and its name.
pub const TOKEN: &str = "hunter2-";

/// A request that a member got.
#[derive(Debug, Clone)]
pub struct Knock {
    pub member: String,
    pub method: String,
    pub url: String,
    pub arrived: DateTime<Utc>,
}

type Rule = Box<dyn FnMut(&Knock) -> Fault + Send>;

pub struct Insides {
    state: Arc<Mutex<(Rule, Vec<Knock>)>>,
    /// The `cluster` of each kubeconfig.
    pub cluster: Value,
    _server: Task,
}

impl Insides {
    /// Requests go on to the server of `upstream`, unless a rule says otherwise.
    pub async fn new(upstream: kube::Client) -> Self {
        let (listener, certificate) = TlsListener::bind().await;
        let server = format!("https://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new((Box::new(|_: &Knock| Fault::None) as Rule, Vec::new())));
        let shared = state.clone();
        let router = axum::Router::new().fallback(move |mut request: Request| {
            let token = request.headers_mut().remove("authorization").unwrap();
            let member = token.to_str().unwrap().split_once(TOKEN).unwrap().1.to_owned();
            let knock = Knock {
                member,
                method: request.method().to_string(),
                url: request.uri().to_string(),
                arrived: Utc::now(),
            };
            let (rule, knocks) = &mut *shared.lock().unwrap();
            forward(upstream.clone(), request, rule(knocks.push_mut(knock)))
        });
        Self {
            state,
            cluster: json!({"server": server, "certificate-authority-data": BASE64_STANDARD.encode(certificate)}),
            _server: Task::spawn(async { axum::serve(listener, router).await.unwrap() }),
        }
    }

    /// Makes the kubeconfig Secret of each of the team's widgets.
    pub fn issue_kubeconfigs(&self, team: &Team) -> Task {
        let (team, cluster) = (team.clone(), self.cluster.clone());
        let mut widgets =
            watcher(team.api(WIDGET), watcher::Config::default()).default_backoff().applied_objects().boxed();
        Task::spawn(async move {
            while let Some(widget) = widgets.next().await {
                let Some(name) = widget.ok().and_then(|widget| widget.metadata.name) else { continue };
                let secret = json!({"stringData": {"kubeconfig": member_kubeconfig(&cluster, &name)}});
                _ = team.try_create(SECRET, &format!("{name}-kubeconfig"), secret).await;
            }
        })
    }

    pub fn set_rule(&self, rule: impl FnMut(&Knock) -> Fault + Send + 'static) {
        self.state.lock().unwrap().0 = Box::new(rule);
    }

    pub fn knocks(&self, wanted: impl Fn(&Knock) -> bool) -> Vec<Knock> {
        self.state.lock().unwrap().1.iter().filter(|knock| wanted(knock)).cloned().collect()
    }
}

pub fn member_kubeconfig(cluster: &Value, member: &str) -> String {
    json!({
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": {"token": format!("{TOKEN}{member}")}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "c",
    })
    .to_string()
}
