//! Sends the engine's requests over HTTP.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::{
    Api, Client,
    api::ListParams,
    core::{ApiResource, GroupVersionKind, Resource},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::time::{sleep, timeout};

use crate::{
    Config, Error,
    cache::Failure,
    engine::request::{Reply, Request, RequestError, Verb},
    error::{describe, shorten},
    k8s::{Kind, Raw},
};

/// Some names come from annotations that users can edit, and must stay one segment of the path.
const NOT_IN_A_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

#[derive(Clone)]
pub(crate) struct Transport {
    pub client: Client,
    pub namespace: Option<String>,
    pub timeout: Duration,
}

impl Transport {
    /// kube sets no deadline of its own.
    pub async fn call<T>(&self, call: impl Future<Output = kube::Result<T>>) -> Result<T, RequestError> {
        let no_answer = || RequestError { code: None, message: format!("no answer within {:?}", self.timeout) };
        timeout(self.timeout, call).await.map_err(|_| no_answer())?.map_err(|error| RequestError {
            code: if let kube::Error::Api(status) = &error { Some(status.code) } else { None },
            message: shorten(describe(&error)),
        })
    }

    pub fn api(&self, resource: &ApiResource, namespace: Option<&str>) -> Api<Raw> {
        match namespace.or(self.namespace.as_deref()) {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, resource),
            None => Api::all_with(self.client.clone(), resource),
        }
    }

    /// Asks the API server where a kind is served.
    pub async fn discover(&self, kind: &Kind) -> Result<ApiResource, Failure> {
        let failure = |message| Failure { message, not_installed: false };
        match self.served_as(kind, kind.api_version()).await.map_err(failure)? {
            Some(served) if served.namespaced => {
                let gvk = GroupVersionKind::gvk(kind.group(), kind.version(), kind.name());
                return Ok(ApiResource::from_gvk_with_plural(&gvk, &served.name));
            }
            Some(_) => return Err(failure(format!("{kind} is not namespaced"))),
            None => {}
        }
        // Under another version its objects may well exist, so a pool of them must keep its finalizer.
        let groups = found(self.call(self.client.list_api_groups()).await).map_err(failure)?.unwrap_or_default().groups;
        let versions = groups.into_iter().find(|group| group.name == kind.group()).unwrap_or_default().versions;
        for other in versions {
            if other.version != kind.version()
                && self.served_as(kind, &other.group_version).await.map_err(failure)?.is_some()
            {
                return Err(failure(format!("{kind} is served as {}, and not as {}", other.version, kind.version())));
            }
        }
        Err(Failure {
            message: format!("the CRD of {kind} ({}) is not installed", kind.version()),
            not_installed: true,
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

    /// Fails early, and in plain words, where the watches would only retry for ever.
    pub async fn check_access(&self, config: &Config) -> Result<(), Error> {
        for kind in [&config.pool_kind, &config.claim_kind] {
            let mut discovered = self.discover(kind).await;
            // A CRD that was applied a moment ago takes a moment to be served.
            for _ in 0..10 {
                if discovered.as_ref().is_err_and(|failure| failure.not_installed) {
                    sleep(Duration::from_millis(200)).await;
                    discovered = self.discover(kind).await;
                }
            }
            let unreachable = |cause| Error::Unreachable { kind: kind.to_string(), cause };
            let resource = discovered.map_err(|it| {
                if it.not_installed { Error::MissingCrd(kind.to_string()) } else { unreachable(it.message) }
            })?;
            let listed = self.call(self.api(&resource, None).list(&ListParams::default().limit(1))).await;
            if let Err(error @ RequestError { code: Some(401 | 403), .. }) = listed {
                return Err(unreachable(error.message));
            }
        }
        Ok(())
    }

    pub async fn send(&self, resource: &ApiResource, request: &Request) -> Reply {
        let name = &*request.id.name;
        if matches!(name, "" | "." | "..") || name.len() > 253 || name.contains(['/', '%']) {
            return Reply::Gone;
        }
        let http = match http_request(resource, request) {
            Ok(http) => http,
            Err(error) => return Reply::Failed(RequestError::local(error.to_string())),
        };
        let answer = async {
            match self.client.request_text(http).await {
                // A 404 that names nothing comes from a proxy or a missing route, and proves nothing.
                Err(kube::Error::Api(status))
                    if matches!(request.verb, Verb::Get)
                        && status.is_not_found()
                        && status.details.as_ref().is_some_and(|details| details.name == name) =>
                {
                    Ok(None)
                }
                other => other.map(Some),
            }
        };
        match self.call(answer).await.map(|text| text.map(|text| serde_json::from_str::<Raw>(&text))) {
            Ok(None) => Reply::Gone,
            Ok(Some(Ok(object))) => Reply::of(request, object),
            Ok(Some(Err(error))) => {
                Reply::Failed(RequestError { code: None, message: format!("unreadable reply: {error}") })
            }
            Err(error) => Reply::Failed(error),
        }
    }
}

fn found<T>(answer: Result<T, RequestError>) -> Result<Option<T>, String> {
    match answer {
        Err(RequestError { code: Some(404), .. }) => Ok(None),
        other => other.map(Some).map_err(|error| error.message),
    }
}

fn http_request(resource: &ApiResource, request: &Request) -> http::Result<http::Request<Vec<u8>>> {
    const JSON: &str = "application/json";
    const MERGE: &str = "application/merge-patch+json";
    const MANAGER: &str = "fieldManager=clusterpool";
    let all = Raw::url_path(resource, Some(&request.id.namespace));
    let one = format!("{all}/{}", utf8_percent_encode(&request.id.name, NOT_IN_A_NAME));
    let (method, url, content_type) = match request.verb {
        Verb::Get => ("GET", one, JSON),
        Verb::Create(_) => ("POST", format!("{all}?{MANAGER}"), JSON),
        Verb::Patch(_) => ("PATCH", format!("{one}?{MANAGER}"), MERGE),
        Verb::PatchStatus(_) => ("PATCH", format!("{one}/status?{MANAGER}"), MERGE),
        Verb::Delete => ("DELETE", one, JSON),
    };
    let body = request.body().map(|body| body.to_string().into_bytes()).unwrap_or_default();
    http::Request::builder().method(method).uri(url).header(http::header::CONTENT_TYPE, content_type).body(body)
}
