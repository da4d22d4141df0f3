//! Which signals reach the command under `exec`.

use clusterpool_testing::*;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::{binary::*, job::*};

/// Reports each signal. USR1 ends it, after whatever was sent before.
const REPORT: &str = "trap 'echo INT' INT; trap 'echo HUP' HUP; trap 'echo TERM' TERM; trap 'exit 0' USR1
    ticks=$(seq 900); echo started; for _ in $ticks; do sleep 0.1; done; exit 1";

#[tokio::test]
async fn an_ignored_signal_stays_ignored() {
    let (team, _controller, _provisioner) = with_kubeconfig(json!({"token": "abc"})).await;
    let command = team.command(&["exec", "ci", "--", "sh", "-c", REPORT]);
    let mut job = Job::spawn(after_shell("trap '' HUP INT", &command).process_group(0));
    job.prints("started").await;
    signal(&job.child, Signal::HUP);
    kill_process_group(group_of(&job), Signal::INT).unwrap();
    signal(&job.child, Signal::USR1);
    assert_eq!(job.finish().await.ok(), "");
}

#[tokio::test]
async fn the_command_gets_each_signal_once_with_a_terminal_on_stdin() {
    let (team, _controller, _provisioner) = with_kubeconfig(json!({"token": "abc"})).await;
    for (sent, name, to_group) in
        [(Signal::INT, "INT", false), (Signal::INT, "INT", true), (Signal::TERM, "TERM", true)]
    {
        let terminal = std::fs::File::options().read(true).write(true).open("/dev/ptmx").unwrap();
        let mut command = team.command(&["exec", "ci", "--", "sh", "-c", REPORT]);
        let mut job = Job::with_input(command.process_group(0), terminal.into());
        job.prints("started").await;
        if to_group {
            // As Ctrl-C does. `exec` is held until the command has had it, so that a second one could not merge with it.
            signal(&job.child, Signal::STOP);
            kill_process_group(group_of(&job), sent).unwrap();
            job.prints(name).await;
            signal(&job.child, Signal::CONT);
        } else {
            signal(&job.child, sent);
            job.prints(name).await;
        }
        signal(&job.child, Signal::USR1);
        assert_eq!(job.finish().await.ok(), "", "{name} came twice");
    }
}

fn group_of(job: &Job) -> Pid {
    Pid::from_raw(job.child.id().unwrap().try_into().unwrap()).unwrap()
}
