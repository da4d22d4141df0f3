//! Types each command of the tutorial into a shell, and looks for the output that the page shows.

use std::{path::Path, process::Stdio};

use clusterpool_testing::*;
use tokio::process::Command;

use crate::binary::*;

fn blocks(page: &str, language: &str) -> Vec<String> {
    let page = std::fs::read_to_string(in_repository(page)).unwrap();
    page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap().into()).collect()
}

/// Each command, with the lines shown under it.
fn steps() -> Vec<(String, Vec<String>)> {
    let mut steps: Vec<(String, Vec<String>)> = Vec::new();
    for line in blocks("docs/tutorial.md", "console").concat().lines() {
        match line.strip_prefix("$ ") {
            Some(typed) => steps.push((typed.into(), Vec::new())),
            None => steps.last_mut().unwrap().1.push(line.into()),
        }
    }
    steps
}

/// A line's words, less what differs between runs: random names, ages and times.
fn steady_words(line: &str) -> Vec<&str> {
    let varies = |word: &str| {
        word.starts_with("local-")
            || word.starts_with(char::is_numeric) && word.trim_end_matches(',').ends_with(['s', 'm', 'Z'])
    };
    line.split_whitespace().map(|word| if varies(word) { "…" } else { word }).collect()
}

fn shell(folder: &Path, script: &str) -> Command {
    let programs = [env!("CARGO_BIN_EXE_clusterpool").into(), clusterpool_local::Program::Kubectl.locate().unwrap()];
    let inherited = std::env::var_os("PATH").unwrap();
    let path = programs.iter().map(|program| program.parent().unwrap().into()).chain(std::env::split_paths(&inherited));
    let mut shell = command("sh", Path::new("/dev/null"));
    shell.args(["-c", script]).current_dir(folder).env("PATH", std::env::join_paths(path).unwrap());
    shell.env("KUBECACHEDIR", folder.join("kubectl-cache"));
    shell
}

#[tokio::test]
async fn the_tutorial_goes_as_it_says_and_the_readmes_objects_are_valid() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, steps) = (folder.path(), steps());
    std::os::unix::fs::symlink(in_repository("examples"), folder.join("examples")).unwrap();
    let [(start, greeting), (export, _), rest @ ..] = &steps[..] else { panic!("the tutorial has no commands") };

    let mut dev = shell(folder, &format!("exec {start}")).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = lines_of(dev.stderr.take().unwrap().into_owned_fd().unwrap());
    while tokio::time::timeout(PATIENCE, said.recv()).await.unwrap().expect("dev has ended") != greeting[0] {}

    for (typed, shown) in rest {
        let printed = run(&mut shell(folder, &format!("{export}; exec {typed} 2>&1"))).await.ok();
        let mut unmatched: Vec<_> = printed.lines().map(steady_words).collect();
        for line in shown {
            let found = unmatched.iter().position(|words| *words == steady_words(line));
            unmatched.remove(found.unwrap_or_else(|| panic!("`{typed}` did not print\n{line}\nbut\n{printed}")));
        }
        assert!(!typed.contains("get namespaces") || !printed.contains("my-work"), "{printed}");
    }

    std::fs::write(folder.join("readme.yaml"), &blocks("README.md", "yaml")[0]).unwrap();
    run(&mut shell(folder, &format!("{export}; kubectl apply --dry-run=server -f readme.yaml"))).await.ok();
    signal(&dev, rustix::process::Signal::TERM);
    assert!(dev.wait().await.unwrap().success());
}
