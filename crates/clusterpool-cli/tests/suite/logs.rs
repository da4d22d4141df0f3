//! The controller's text log.

use std::process::Stdio;

use clusterpool_testing::*;

use crate::binary::*;

#[tokio::test]
async fn control_characters_in_a_pool_name_are_escaped() {
    let team = Team::new().await;
    let mut command = team.command(&["controller", "--metrics-addr=127.0.0.1:0"]);
    let mut controller = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = lines_of(controller.stderr.take().unwrap().into_owned_fd().unwrap());
    team.claim("job", "first\nsecond\r\u{1b}[31m\u{9b}last").await;
    let about_the_claim = async {
        loop {
            let line = lines.recv().await.expect("the controller ended");
            if line.contains("first") {
                return line;
            }
        }
    };
    let line = tokio::time::timeout(PATIENCE, about_the_claim).await.unwrap();
    assert!(line.contains(r"first\nsecond") && line.contains("last") && !line.contains(char::is_control), "{line:?}");
}
