//! Types each command of a page of the manual into a shell, and looks for the output that the page shows.
//!
//! A YAML block that begins with a comment such as `# pool.yaml` is saved under that name. A command fails if its output
//! begins with `error:`, and `…` stands for the rest of a line.

use std::{path::Path, process::Stdio};

use clusterpool_testing::*;
use tokio::process::Command;

use crate::{binary::*, helm::apply_crds};

fn blocks(page: &str, language: &str) -> Vec<String> {
    let page = std::fs::read_to_string(in_repository(page)).unwrap();
    page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap().into()).collect()
}

/// Each command, with the lines shown under it. A block with no `$` can't run here.
fn steps(page: &str) -> Vec<(String, Vec<String>)> {
    let mut steps: Vec<(String, Vec<String>)> = Vec::new();
    for block in blocks(page, "console").iter().filter(|block| block.trim_start().starts_with("$ ")) {
        for line in block.lines().map(str::trim).filter(|line| !line.is_empty()) {
            match line.strip_prefix("$ ") {
                Some(typed) => steps.push((typed.into(), Vec::new())),
                None => steps.last_mut().unwrap().1.push(line.into()),
            }
        }
    }
    steps
}

/// A line less what differs between runs: random names, ages, times and the width of columns.
fn steady(line: &str) -> String {
    let varies = |word: &str| {
        let word = word.trim_end_matches([',', ':', ';', '.']);
        let is_random =
            |end: &str| end.len() == 6 && end.chars().all(|it| it.is_ascii_alphanumeric() && !"aeiou".contains(it));
        word.rsplit_once('-').is_some_and(|(_, end)| is_random(end))
            || word.starts_with(char::is_numeric) && word.ends_with(['s', 'm', 'Z'])
    };
    // Only newer versions of kubectl say this.
    let line = line.trim_end_matches(" from default namespace");
    line.split_whitespace().map(|word| if varies(word) { "*" } else { word }).collect::<Vec<_>>().join(" ")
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

/// Runs the page on a management cluster that is started as the tutorial says. Returns what the last command printed.
async fn follow(page: &str, prepare: impl AsyncFnOnce(Team)) -> String {
    let (folder, tutorial) = (tempfile::tempdir().unwrap(), steps("docs/tutorial.md"));
    let folder = folder.path();
    std::os::unix::fs::symlink(in_repository("examples"), folder.join("examples")).unwrap();
    for block in blocks(page, "yaml") {
        if let Some(name) = block.lines().next().and_then(|line| line.strip_prefix("# ")) {
            std::fs::write(folder.join(name), &block).unwrap();
        }
    }
    let [(start, greeting), (export, _), ..] = &tutorial[..] else { panic!("the tutorial has no commands") };
    let mut dev = shell(folder, &format!("exec {start}")).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = lines_of(dev.stderr.take().unwrap().into_owned_fd().unwrap());
    while tokio::time::timeout(PATIENCE, said.recv()).await.unwrap().expect("dev has ended") != greeting[0] {}
    let kubeconfig = folder.join("target/dev/kubeconfig");
    let config = clusterpool::client_config(&kube::config::Kubeconfig::read_from(&kubeconfig).unwrap()).unwrap();
    prepare(Team { client: config.try_into().unwrap(), kubeconfig, namespace: "default".into() }).await;

    let mut printed = String::new();
    for (typed, shown) in steps(page).iter().filter(|(typed, _)| typed != start && typed != export) {
        let ran = run(&mut shell(folder, &format!("{export}; exec {typed} 2>&1"))).await;
        assert_eq!(ran.code != Some(0), shown.iter().any(|line| line.starts_with("error:")), "`{typed}`: {ran:?}");
        printed = ran.out;
        let mut unmatched: Vec<_> = printed.lines().map(steady).collect();
        for line in shown.iter().map(|line| steady(line)) {
            let is_it =
                |other: &String| line.strip_suffix('…').map_or(*other == line, |start| other.starts_with(start));
            let found = unmatched.iter().position(is_it);
            unmatched.remove(found.unwrap_or_else(|| panic!("`{typed}` did not print\n{line}\nbut\n{printed}")));
        }
    }
    signal(&dev, rustix::process::Signal::TERM);
    assert!(dev.wait().await.unwrap().success());
    printed
}

#[tokio::test]
async fn the_tutorial() {
    let last = follow("docs/tutorial.md", async |_| {}).await;
    assert!(!last.contains("my-work"), "{last}");
    let sample = std::fs::read_to_string(in_repository("examples/pools/local.yaml")).unwrap();
    assert!(sample.ends_with(&blocks("docs/tutorial.md", "yaml")[0]));
}

#[tokio::test]
async fn a_first_real_pool() {
    follow("docs/first-pool.md", async |team| apply_crds(&team, &json!(open_crd(CLUSTER_API)).to_string()).await).await;
}

#[tokio::test]
async fn bad_edits() {
    follow("docs/bad-edits.md", async |_| {}).await;
}

#[tokio::test]
async fn teams() {
    follow("docs/teams.md", async |_| {}).await;
}

#[tokio::test]
async fn existing_clusters() {
    follow("docs/existing-clusters.md", async |_| {}).await;
}

#[tokio::test]
async fn sleep() {
    follow("docs/sleep.md", async |_| {}).await;
}

#[tokio::test]
async fn uninstalling() {
    let prepare = async |team: Team| {
        for sample in ["local", "claim"] {
            let file = in_repository(&format!("examples/pools/{sample}.yaml"));
            team.kubectl(&["apply", "-f", file.to_str().unwrap()]).await.ok();
        }
        team.bound("job-1").await;
    };
    follow("docs/uninstalling.md", prepare).await;
}

#[tokio::test]
async fn the_api_server_accepts_every_whole_pool_in_the_manual() {
    let team = Team::new().await;
    let pages =
        in_repository("docs").read_dir().unwrap().map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    let pages =
        pages.filter(|page| Path::new(page).extension().is_some_and(|it| it == "md")).chain(["README.md".into()]);
    let documents = pages
        .flat_map(|page| blocks(&page, "yaml"))
        .flat_map(|block| block.split("---\n").map(String::from).collect::<Vec<_>>());
    let pools: Vec<_> = documents.filter(|text| text.contains("\nkind: ClusterPool\n")).collect();
    assert!(pools.len() > 10);
    for pool in pools {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, pool.replace(", namespace: pools", "")).unwrap();
        team.kubectl(&["create", "--dry-run=server", "--validate=strict", "-f", file.path().to_str().unwrap()])
            .await
            .ok();
    }
}
