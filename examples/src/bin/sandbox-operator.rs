//! Runs the example operator until Ctrl-C. With the argument `crds`, prints its CRDs.

use clusterpool_examples::operator;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    if std::env::args().nth(1).as_deref() == Some("crds") {
        println!("{}", serde_json::json!({"apiVersion": "v1", "kind": "List", "items": operator::crds()}));
        return Ok(());
    }
    let shutdown = async { _ = tokio::signal::ctrl_c().await };
    operator::run(kube::Client::try_default().await?, &prometheus::Registry::new(), shutdown).await
}
