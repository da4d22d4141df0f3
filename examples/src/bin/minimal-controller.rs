//! Pools of Cluster API, Hive and Kamaji clusters, with `/metrics` on the address given as the first argument.

use axum::{Router, routing::get};
use clusterpool::{Config, Controller};
use prometheus::{Registry, TextEncoder};
use tokio::signal::unix::{SignalKind, signal};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let registry = Registry::new();
    let controller = Controller::new(kube::Client::try_default().await?, Config::default()).metrics(&registry);

    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:8080".into());
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("http://{}/metrics", listener.local_addr()?);
    let metrics = async move || TextEncoder::new().encode_to_string(&registry.gather()).unwrap_or_default();
    tokio::spawn(axum::serve(listener, Router::new().route("/metrics", get(metrics))).into_future());

    let mut terminate = signal(SignalKind::terminate())?;
    controller.run(async { _ = terminate.recv().await }).await?;
    Ok(())
}
