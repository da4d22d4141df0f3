//! Rustdoc names some types by the private module that defines them. A move among those modules breaks nobody.

/// The start of the name of every crate in the workspace.
const OUR_CRATES: &str = "clusterpool";

/// Shortens each path to `crate::Item` if it leads through a private module, or into another crate of ours, whose own
/// listing guards its public paths.
pub fn without_private_modules(lines: &[String], crate_name: &str) -> Vec<String> {
    let public_modules: Vec<_> = lines.iter().filter_map(|line| line.strip_prefix("pub mod ")).collect();
    let shorten = |word: &str| {
        let segments: Vec<_> = word.trim_end_matches(':').split("::").collect();
        let item = segments.iter().position(|name| name.starts_with(char::is_uppercase)).unwrap_or(segments.len() - 1);
        let module = segments[..item].join("::");
        let is_public = segments[0] == crate_name && public_modules.contains(&module.as_str());
        if item == 0 || is_public || !word.starts_with(OUR_CRATES) {
            word.to_owned()
        } else {
            word.replacen(&module, segments[0], 1)
        }
    };
    let ends_path = |c: char| !(c.is_alphanumeric() || c == '_' || c == ':');
    lines.iter().map(|line| line.split_inclusive(ends_path).map(shorten).collect()).collect()
}

#[cfg(test)]
mod tests {
    fn shortened(line: &str) -> String {
        let lines = ["pub mod clusterpool", "pub mod clusterpool::kinds", line].map(String::from);
        super::without_private_modules(&lines, "clusterpool").remove(2)
    }

    #[test]
    fn private_modules_and_those_of_our_other_crates_are_dropped() {
        assert_eq!(
            shortened("pub fn f(&clusterpool::kinds::hive::Deployment) -> Vec<clusterpool_core::plan::Observed<'a>>"),
            "pub fn f(&clusterpool::Deployment) -> Vec<clusterpool_core::Observed<'a>>"
        );
    }

    #[test]
    fn public_paths_and_those_of_dependencies_stay() {
        for line in [
            "pub mod clusterpool::kinds",
            "pub fn clusterpool::kinds::all() -> core::fmt::Result",
            "pub clusterpool::kinds::Spec::ready: alloc::string::String",
        ] {
            assert_eq!(shortened(line), line);
        }
    }
}
