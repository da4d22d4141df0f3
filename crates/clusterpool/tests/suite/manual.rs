//! The manual's links. The command's tests make its references, and run its commands.

use std::path::Path;

use clusterpool_testing::*;

fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let kept =
            heading.trim_start_matches('#').trim().chars().filter(|it| it.is_alphanumeric() || " -".contains(*it));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    std::fs::read_to_string(page).unwrap().lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn each_link_within_the_repository_leads_to_a_file_and_a_heading() {
    let docs = in_repository("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().unwrap() == "md");
    let mut broken = Vec::new();
    for page in pages.chain(["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(in_repository)) {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            if !target.exists() || !anchor.is_empty() && !anchors(&target).iter().any(|known| known == anchor) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
