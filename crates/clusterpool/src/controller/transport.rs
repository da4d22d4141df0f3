//! Sends the engine's requests over HTTP.

use std::time::Duration;

use chrono::TimeDelta;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::{
    Api, Client,
    api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions},
    core::{ApiResource, GroupVersionKind, Resource, Status, request::Error as BuildError},
};
use tokio::time::{sleep, timeout};

use super::resend::Tries;
use crate::{
    Config, Error,
    error::{describe, shorten},
    k8s::{Kind, Raw, strictly},
    requests::request::{ErrorKind, Reply, Request, RequestError, Verb},
    store::{Source, WatchFailure},
};

const FIELD_MANAGER: &str = "clusterpool";
const LONGEST_RETRY_AFTER: TimeDelta = TimeDelta::minutes(5);
const LONGEST_NAME: usize = 253;

#[derive(Clone)]
pub(crate) struct Transport {
    pub client: Client,
    pub namespace: Option<String>,
    pub timeout: Duration,
}

impl Transport {
    /// kube sets no deadline of its own.
    pub async fn call<T>(&self, call: impl Future<Output = kube::Result<T>>) -> Result<T, RequestError> {
        let no_answer = || RequestError::new(ErrorKind::NoAnswer, format!("no answer within {:?}", self.timeout));
        timeout(self.timeout, call).await.map_err(|_| no_answer())?.map_err(|error| {
            let kind = if let kube::Error::Api(status) = &error {
                ErrorKind::Status(status.code)
            } else {
                ErrorKind::NoAnswer
            };
            RequestError::new(kind, shorten(describe(&error)))
        })
    }

    pub fn api(&self, resource: &ApiResource, namespace: Option<&str>) -> Api<Raw> {
        match namespace.or(self.namespace.as_deref()) {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, resource),
            None => Api::all_with(self.client.clone(), resource),
        }
    }

    /// Asks the API server where a kind is served.
    pub async fn discover(&self, kind: &Kind) -> Result<ApiResource, WatchFailure> {
        let failure = |message| WatchFailure { message, not_installed: false, is_unanswered: false };
        let unanswered = |message| WatchFailure { is_unanswered: true, ..failure(message) };
        match self.served_as(kind, kind.api_version()).await.map_err(unanswered)? {
            Some(served) if served.namespaced || *kind == Kind::new("v1", "Namespace") => {
                let gvk = GroupVersionKind::gvk(kind.group(), kind.version(), kind.name());
                return Ok(ApiResource::from_gvk_with_plural(&gvk, &served.name));
            }
            Some(_) => return Err(failure(format!("{kind} is not namespaced"))),
            None => {}
        }
        // Under another version its objects may well exist, so a pool of them must keep its finalizer.
        let groups =
            found(self.call(self.client.list_api_groups()).await).map_err(unanswered)?.unwrap_or_default().groups;
        let versions = groups.into_iter().find(|group| group.name == kind.group()).unwrap_or_default().versions;
        for other in versions {
            if other.version != kind.version()
                && self.served_as(kind, &other.group_version).await.map_err(unanswered)?.is_some()
            {
                return Err(failure(format!("{kind} is served as {}, and not as {}", other.version, kind.version())));
            }
        }
        Err(WatchFailure {
            message: format!("the CRD of {kind} ({}) is not installed", kind.version()),
            not_installed: true,
            is_unanswered: false,
        })
    }

    async fn served_as(&self, kind: &Kind, api_version: &str) -> Result<Option<APIResource>, String> {
        let listed = match kind.group() {
            "" => self.call(self.client.list_core_api_resources(api_version)).await,
            _ => self.call(self.client.list_api_group_resources(api_version)).await,
        };
        let mut served = found(listed)?.into_iter().flat_map(|list| list.resources);
        Ok(served.find(|served| served.kind == kind.name() && !served.name.contains('/')))
    }

    /// Whether the kind is known to be served with no status subresource.
    pub async fn lacks_status(&self, kind: &Kind) -> bool {
        let Ok(served) = self.call(self.client.list_api_group_resources(kind.api_version())).await else {
            return false;
        };
        !served.resources.iter().any(|served| served.kind == kind.name() && served.name.ends_with("/status"))
    }

    /// Fails early, and in plain words, where the watches would only retry for ever.
    pub async fn check_access(&self, config: &Config) -> Result<(), Error> {
        for kind in std::iter::once(&config.pool_kind).chain(config.claims.exists().then_some(&config.claim_kind)) {
            let mut discovered = self.discover(kind).await;
            // A CRD that was applied a moment ago takes a moment to be served.
            for _ in 0..10 {
                if discovered.as_ref().is_err_and(|failure| failure.not_installed) {
                    sleep(Duration::from_millis(200)).await;
                    discovered = self.discover(kind).await;
                }
            }
            let unreachable = |cause| Error::Unreachable { kind: kind.to_string(), cause };
            let resource = discovered.map_err(|failure| {
                if failure.not_installed { Error::MissingCrd(kind.to_string()) } else { unreachable(failure.message) }
            })?;
            let listed = self.call(self.api(&resource, None).list(&ListParams::default().limit(1))).await;
            if let Err(error @ RequestError { kind: ErrorKind::Status(401 | 403), .. }) = listed {
                return Err(unreachable(error.message));
            }
        }
        Ok(())
    }

    /// Returns the reply, and any warning that came with it.
    pub async fn send(&self, resource: &ApiResource, request: &Request) -> (Reply, Option<String>) {
        // Some names come from annotations that users can edit. No object has an invalid one.
        if request.id.name.len() > LONGEST_NAME {
            return (Reply::Gone, None);
        }
        let mut http = match http_request(resource, request) {
            Ok(http) => http,
            Err(BuildError::Validation(_)) => return (Reply::Gone, None),
            Err(error) => return (Reply::Failed(RequestError::not_sent(error.to_string())), None),
        };
        let tries = Tries::of(&mut http);
        // kube's own methods drop the headers.
        let exchange = async {
            let (head, body) = self.client.send(http.map(Into::into)).await?.into_parts();
            Ok((head, body.collect_bytes().await?))
        };
        match self.call(exchange).await {
            Ok((head, body)) => match read_reply(request, &head, &body) {
                // The refusal of a later try says nothing about the first, which may have worked.
                Reply::Failed(error) if tries.were_several() && request.verb.is_write() => {
                    (Reply::Failed(RequestError { kind: ErrorKind::NoAnswer, ..error }), None)
                }
                reply => (reply, warning(&head.headers)),
            },
            Err(error) => (Reply::Failed(error), None),
        }
    }
}

fn read_reply(request: &Request, head: &http::response::Parts, body: &[u8]) -> Reply {
    if head.status.is_success() {
        return match serde_json::from_slice::<Raw>(body) {
            Ok(object) => Reply::of(request, object),
            Err(error) => Reply::Failed(RequestError::new(ErrorKind::NoAnswer, format!("unreadable reply: {error}"))),
        };
    }
    let status = serde_json::from_slice::<Status>(body).ok();
    let details = status.as_ref().and_then(|status| status.details.as_ref());
    // A 404 that names nothing comes from a proxy or a missing route, and proves nothing.
    if matches!(request.verb, Verb::Get)
        && head.status == 404
        && details.is_some_and(|details| details.name == *request.id.name)
    {
        return Reply::Gone;
    }
    let seconds =
        head.headers.get(http::header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u32>().ok());
    let message = status.map_or_else(|| String::from_utf8_lossy(body).trim().to_owned(), |status| status.message);
    Reply::Failed(RequestError {
        kind: ErrorKind::Status(head.status.as_u16()),
        message: if message.is_empty() { head.status.to_string() } else { shorten(message) },
        retry_after: TimeDelta::seconds(seconds.unwrap_or_default().into()).min(LONGEST_RETRY_AFTER),
    })
}

/// The API server sends each as `299 - "TEXT"`.
fn warning(headers: &http::HeaderMap) -> Option<String> {
    let values =
        headers.get_all(http::header::WARNING).into_iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
    let texts: Vec<String> =
        values.filter_map(|value| serde_json::from_str(value.strip_prefix("299 - ")?).ok()).collect();
    (!texts.is_empty()).then(|| shorten(texts.join("; ")))
}

fn found<T>(answer: Result<T, RequestError>) -> Result<Option<T>, String> {
    match answer {
        Err(RequestError { kind: ErrorKind::Status(404), .. }) => Ok(None),
        other => other.map(Some).map_err(|error| error.message),
    }
}

fn http_request(resource: &ApiResource, request: &Request) -> Result<http::Request<Vec<u8>>, BuildError> {
    let namespace = (request.source != Source::MemberNamespaces).then_some(&*request.id.namespace);
    let builder = kube::core::Request::new(Raw::url_path(resource, namespace));
    let (name, field_manager) = (&*request.id.name, Some(FIELD_MANAGER.to_owned()));
    let patching = PatchParams { field_manager: field_manager.clone(), ..PatchParams::default() };
    match &request.verb {
        Verb::Get if request.source == Source::Leftovers => builder.get_metadata(name, &GetParams::default()),
        Verb::Get => builder.get(name, &GetParams::default()),
        Verb::Create(object) => {
            strictly(builder.create(&PostParams { dry_run: false, field_manager }, object.to_string().into())?)
        }
        Verb::DryRun(object) => {
            strictly(builder.create(&PostParams { dry_run: true, field_manager }, object.to_string().into())?)
        }
        Verb::Patch(_) => builder.patch(name, &patching, &Patch::Merge(request.body())),
        Verb::PatchStatus(_) => builder.patch_subresource("status", name, &patching, &Patch::Merge(request.body())),
        Verb::Delete => {
            let [uid, resource_version] =
                [&request.uid, &request.resource_version].map(|part| part.as_deref().map(Into::into));
            builder.delete(name, &DeleteParams::background().preconditions(Preconditions { resource_version, uid }))
        }
    }
}
