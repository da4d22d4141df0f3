//! A loopback proxy between a controller and our API server, which counts requests and makes them go wrong.

use std::{
    io,
    sync::{Arc, Mutex, Weak},
    time::{Duration, Instant},
};

use axum::{
    body::{Body, Bytes},
    extract::Request,
    response::{IntoResponse, Response},
};
use futures::{StreamExt, channel::mpsc};
use serde_json::{Value, json};
use tokio::time::{sleep, sleep_until};

use crate::{
    controller::Controller,
    provisioner::Task,
    team::Team,
    wait::{PATIENCE, eventually, holds},
};

#[derive(Debug, Clone)]
pub struct Call {
    pub method: String,
    pub url: String,
    arrived: Instant,
    reply: Weak<()>,
}

impl Call {
    pub fn is_watch(&self) -> bool {
        self.url.contains("watch=true")
    }

    /// Whether its reply is still being sent.
    pub fn is_open(&self) -> bool {
        self.reply.strong_count() > 0
    }

    /// Events aside.
    pub fn is_write(&self) -> bool {
        self.method != "GET" && !self.url.contains("/events")
    }

    pub fn is(&self, method: &str, part_of_url: &str) -> bool {
        self.method == method && self.url.contains(part_of_url)
    }
}

pub enum Fault {
    None,
    /// Each piece of the reply is late by up to this long, and at least a tenth of it.
    Lag(Duration),
    /// The reply is cut off after this long.
    Cut(Duration),
    /// A watch is told that its resourceVersion has expired.
    Expired,
    Status(u16),
    /// A 429, as API Priority and Fairness gives it.
    RetryAfter(Duration),
    /// The request takes effect, and a gateway answers with this status.
    Gateway(u16),
    /// A reply that never ends.
    Endless,
    /// This status, with this body.
    Reply(u16, Value),
    /// The request never arrives.
    Hang,
    /// The request takes effect, and then this is done in place of a reply.
    LoseReply(Box<dyn FnOnce() + Send>),
}

type Rule = Box<dyn FnMut(&Call) -> Fault + Send>;

pub struct Proxy {
    pub kubeconfig: tempfile::NamedTempFile,
    state: Arc<Mutex<(Rule, Vec<Call>)>>,
    _server: Task,
}

impl Proxy {
    pub async fn new(team: &Team, rule: impl FnMut(&Call) -> Fault + Send + 'static) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let kubeconfig = Self::kubeconfig_for(&format!("http://{}", listener.local_addr().unwrap()));
        let state = Arc::new(Mutex::new((Box::new(rule) as Rule, Vec::new())));
        let (upstream, shared) = (team.client.clone(), state.clone());
        let router = axum::Router::new().fallback(move |request: Request| {
            let (method, url, open) = (request.method().to_string(), request.uri().to_string(), Arc::new(()));
            let call = Call { method, url, arrived: Instant::now(), reply: Arc::downgrade(&open) };
            let (rule, calls) = &mut *shared.lock().unwrap();
            let reply = forward(upstream.clone(), request, rule(calls.push_mut(call)));
            async { reply.await.map(|body| holding(open, body)) }
        });
        let listener = axum::serve::ListenerExt::tap_io(listener, |stream| stream.set_nodelay(true).unwrap());
        Self { kubeconfig, state, _server: Task::spawn(async { axum::serve(listener, router).await.unwrap() }) }
    }

    pub fn kubeconfig_for(server: &str) -> tempfile::NamedTempFile {
        let (cluster, context) =
            (json!({"name": "c", "cluster": {"server": server}}), json!({"name": "c", "context": {"cluster": "c"}}));
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(
            &file,
            json!({"clusters": [cluster], "contexts": [context], "current-context": "c"}).to_string(),
        )
        .unwrap();
        file
    }

    pub async fn controller(&self, team: &Team) -> Controller {
        team.controller_builder().kubeconfig(self.kubeconfig.path()).start().await
    }

    pub fn set_rule(&self, rule: impl FnMut(&Call) -> Fault + Send + 'static) {
        self.state.lock().unwrap().0 = Box::new(rule);
    }

    pub fn count(&self, wanted: impl Fn(&Call) -> bool) -> usize {
        self.state.lock().unwrap().1.iter().filter(|call| wanted(call)).count()
    }

    /// When each such call arrived.
    pub fn times(&self, wanted: impl Fn(&Call) -> bool) -> Vec<Instant> {
        self.state.lock().unwrap().1.iter().filter(|call| wanted(call)).map(|call| call.arrived).collect()
    }

    pub async fn sees(&self, at_least: usize, wanted: impl Fn(&Call) -> bool) {
        eventually(async || holds(self.count(&wanted) >= at_least, self.count(&wanted))).await;
    }
}

fn status(code: u16) -> Value {
    json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": "injected", "reason": "Injected"})
}

/// The token lives as long as the body.
fn holding(token: Arc<()>, body: Body) -> Body {
    Body::from_stream(body.into_data_stream().inspect(move |_| _ = Arc::strong_count(&token)))
}

fn broken_connection() -> Response {
    Body::from_stream(futures::stream::iter([Err::<Bytes, _>(io::Error::other("cut"))])).into_response()
}

pub(crate) async fn forward(upstream: kube::Client, request: Request, fault: Fault) -> Response {
    match fault {
        Fault::Status(code) => {
            return (http::StatusCode::from_u16(code).unwrap(), status(code).to_string()).into_response();
        }
        Fault::RetryAfter(wait) => {
            let (header, words) =
                (("retry-after", wait.as_secs().to_string()), "Too many requests, please try again later.\n");
            return (http::StatusCode::TOO_MANY_REQUESTS, [header], words).into_response();
        }
        Fault::Reply(code, body) => {
            return (http::StatusCode::from_u16(code).unwrap(), body.to_string()).into_response();
        }
        Fault::Endless => {
            let piece = Bytes::from(vec![b' '; 1 << 14]);
            return Body::from_stream(futures::stream::repeat(piece).map(Ok::<_, io::Error>)).into_response();
        }
        Fault::Expired => return format!("{}\n", json!({"type": "ERROR", "object": status(410)})).into_response(),
        Fault::Hang => {
            sleep(PATIENCE).await;
            return broken_connection();
        }
        _ => {}
    }
    let (mut head, body) = request.into_parts();
    head.headers.remove("host");
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else { return broken_connection() };
    let Ok(reply) = upstream.send(http::Request::from_parts(head, body.to_vec().into())).await else {
        return broken_connection();
    };
    let (head, body) = reply.into_parts();
    let mut pieces = Body::new(body).into_data_stream();
    let body = match fault {
        Fault::LoseReply(then) => {
            then();
            return broken_connection();
        }
        Fault::Gateway(code) => {
            return (http::StatusCode::from_u16(code).unwrap(), status(code).to_string()).into_response();
        }
        Fault::Cut(after) => Body::from_stream(pieces.take_until(sleep(after))),
        Fault::Lag(most) => {
            // Read ahead, so that the lag of one piece does not add to that of the next.
            let (sender, receiver) = mpsc::unbounded();
            let reader = Task::spawn(async move {
                let mut rng = fastrand::Rng::with_seed(1);
                while let Some(piece) = pieces.next().await {
                    _ = sender.unbounded_send((tokio::time::Instant::now() + most * rng.u32(1..=10) / 10, piece));
                }
            });
            Body::from_stream(receiver.then(move |(due, piece)| {
                let _lives_with_the_body = &reader;
                async move {
                    sleep_until(due).await;
                    piece
                }
            }))
        }
        _ => Body::from_stream(pieces),
    };
    Response::from_parts(head, body)
}
