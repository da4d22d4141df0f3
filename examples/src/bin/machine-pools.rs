//! Keeps pools of virtual machines until Ctrl-C. With the argument `crds`, prints its CRDs.

use clusterpool_examples::machines::{self, Machines};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [word] if word == "crds" => {
            println!("{}", serde_json::json!({"apiVersion": "v1", "kind": "List", "items": machines::crds()?}));
            Ok(())
        }
        [url, namespace] => {
            let shutdown = async { _ = tokio::signal::ctrl_c().await };
            let client = kube::Client::try_default().await?;
            Box::pin(machines::run(client, namespace, Machines::new(url), shutdown)).await
        }
        _ => anyhow::bail!("usage: machine-pools crds | machine-pools SERVICE_URL NAMESPACE"),
    }
}
