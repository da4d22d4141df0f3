//! One control plane for all the tests, and a namespace and a service for each.

use clusterpool_examples::machines;
use clusterpool_local::ControlPlane;
use clusterpool_testing::{Kind, SECRET, Team, Value};
use tokio::sync::OnceCell;

use crate::service::Service;

pub const MACHINE: Kind = ("machines.example.com/v1", "Machine");

/// It has no garbage collector, so whatever goes was deleted by the runner.
pub async fn plane() -> &'static ControlPlane {
    static SHARED: OnceCell<ControlPlane> = OnceCell::const_new();
    let start = async || {
        let plane = ControlPlane::start().await.unwrap();
        plane.install(machines::crds().unwrap()).await.unwrap();
        plane
    };
    SHARED.get_or_init(start).await
}

pub async fn team_and_service() -> (Team, Service) {
    (Team::on(plane().await).await, Service::start().await)
}

/// What a member's Secret holds. It is empty if there is none.
pub async fn credentials(team: &Team, member: &str) -> String {
    let data: Value = team.get(SECRET, &format!("{member}-kubeconfig")).await["data"]["kubeconfig"].clone();
    let bytes: Option<k8s_openapi::ByteString> = serde_json::from_value(data).unwrap();
    String::from_utf8(bytes.unwrap_or_default().0).unwrap()
}
