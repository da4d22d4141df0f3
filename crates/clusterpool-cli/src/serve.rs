//! `/metrics`, `/healthz` and `/readyz`.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
};

use anyhow::Context;
use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use clusterpool::Readiness;
use prometheus::{Registry, TEXT_FORMAT, TextEncoder};
use tokio::net::{TcpListener, TcpSocket};

/// A port that is held from before anything else starts, so that a clash is found at once.
pub struct Endpoint {
    listener: TcpListener,
    pub address: SocketAddr,
    pub registry: Registry,
}

impl Endpoint {
    /// `:8080` means every interface and both address families, as in Go programs.
    pub async fn bind(address: &str) -> anyhow::Result<Self> {
        let listener = match address.strip_prefix(':').and_then(|port| port.parse().ok()) {
            Some(port) => match listen_on_both_families(port) {
                // The host has no IPv6.
                Err(error) if error.kind() != io::ErrorKind::AddrInUse => {
                    TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await
                }
                outcome => outcome,
            },
            None => TcpListener::bind(address).await,
        };
        let listener = listener.with_context(|| format!("cannot serve metrics on {address}"))?;
        Ok(Self { address: listener.local_addr()?, listener, registry: Registry::new() })
    }

    pub fn attach(self, controller: clusterpool::Controller) -> clusterpool::Controller {
        let controller = controller.metrics(&self.registry);
        tracing::info!(address = %self.address, "serving metrics");
        tokio::spawn(axum::serve(self.listener, routes(self.registry, controller.readiness())).into_future());
        controller
    }
}

fn listen_on_both_families(port: u16) -> io::Result<TcpListener> {
    let socket = TcpSocket::new_v6()?;
    socket2::SockRef::from(&socket).set_only_v6(false)?;
    socket.set_reuseaddr(true)?;
    socket.bind((Ipv6Addr::UNSPECIFIED, port).into())?;
    socket.listen(1024)
}

fn routes(registry: Registry, readiness: Readiness) -> Router {
    let metrics = async move || {
        let text = TextEncoder::new().encode_to_string(&registry.gather());
        text.map(|text| ([(CONTENT_TYPE, TEXT_FORMAT)], text)).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    let ready = async move || {
        if readiness.is_ready() {
            Ok("ok\n")
        } else {
            Err((StatusCode::SERVICE_UNAVAILABLE, "waiting for the watches\n"))
        }
    };
    Router::new().route("/metrics", get(metrics)).route("/healthz", get("ok\n")).route("/readyz", get(ready))
}
