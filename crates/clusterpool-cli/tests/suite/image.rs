//! The container image, as `.ci/release/image` has built it.

use std::os::unix::fs::PermissionsExt;

use clusterpool_local::ControlPlane;
use clusterpool_testing::*;
use rustix::process::Signal;
use tokio::process::Command;

use crate::{binary::*, helm::*};

#[tokio::test]
#[ignore = "needs the image; .ci/release/image builds it and runs this"]
async fn its_controller_serves_a_pool_as_a_plain_user_with_the_charts_arguments_and_token() {
    let image = std::env::var("CLUSTERPOOL_IMAGE").expect("run this through .ci/release/image");
    let plane = ControlPlane::start().await.unwrap();
    plane.install([open_crd(WIDGET)]).await.unwrap();
    let release = Release::new(Team::on(&plane).await);
    release.install(&widget_values(json!({}))).await.ok();

    let mounted = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o755)).tempdir().unwrap();
    let config = release.home.get(CONFIG_MAP, FULL_NAME).await["data"]["config.yaml"].take();
    std::fs::write(mounted.path().join("config.yaml"), text(&config)).unwrap();
    std::fs::write(mounted.path().join("kubeconfig"), std::fs::read(release.kubeconfig().await).unwrap()).unwrap();
    let container = run(Command::new("buildah").args(["from", "--pull-never", &image])).await.ok();
    let settings =
        run(Command::new("buildah").args(["inspect", container.trim()])).await.json()["OCIv1"]["config"].take();
    assert_eq!(settings["User"], "65532:65532");

    let mut command = Command::new("buildah");
    command.args(["run", "--env=KUBECONFIG=/etc/clusterpool/kubeconfig"]).kill_on_drop(true);
    command.arg(format!("--volume={}:/etc/clusterpool:ro", mounted.path().display()));
    command.args([container.trim(), "--", text(&settings["Entrypoint"][0])]).args(release.arguments().await);
    let mut controller = ControllerProcess::start(&mut command).await;
    lifecycle(&Team::on(&plane).await, async {}).await;
    assert_eq!(controller.get("/readyz").await.0, 200);
    signal(&controller.child, Signal::TERM);
    controller.child.wait().await.unwrap();
    eventually(async || holds(controller.get("/readyz").await.0 == 0, "the controller still runs")).await;
}
