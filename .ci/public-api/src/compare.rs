//! Compares two listings.

use std::collections::HashSet;

use crate::listing::{CLOSED, REQUIRED};

/// Each way in which a program written against `released` could fail to compile against `current`.
pub fn breaks(released: &str, current: &str) -> Vec<String> {
    let released_lines: HashSet<_> = released.lines().collect();
    let current_lines: HashSet<_> = current.lines().collect();
    let mut findings = Vec::new();

    // A requirement may be lifted, as when a trait method gains a default. So may `#[non_exhaustive]`.
    for line in released.lines().filter(|line| !line.starts_with(REQUIRED)) {
        if !current_lines.contains(line) && !current_lines.contains(line.trim_start_matches("#[non_exhaustive] ")) {
            findings.push(format!("removed or changed: {line}"));
        }
    }
    for line in current.lines().filter(|line| !released_lines.contains(line)) {
        if let Some(member) = line.strip_prefix(REQUIRED)
            && let Some((owner, _)) = member.rsplit_once("::")
            && released_lines.contains(format!("{CLOSED}{owner}").as_str())
        {
            findings.push(format!("programs would have to name: {member}"));
        }
    }
    findings
}

#[cfg(test)]
mod tests {
    use std::{fs, process::Command};

    /// Runs rustdoc on the source of a crate, and lists it.
    fn listing(source: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("clusterpool.rs"), source).unwrap();
        let mut rustdoc = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/unstable-rustdoc"));
        rustdoc.args(["--edition=2024", "--cap-lints=allow", "--output-format=json", "--out-dir"]).arg(folder.path());
        assert!(rustdoc.arg(folder.path().join("clusterpool.rs")).status().unwrap().success());
        crate::listing::list(folder.path().join("clusterpool.json").to_str().unwrap()).unwrap().join("\n")
    }

    fn breaks(released: &str, current: &str) -> String {
        super::breaks(&listing(released), &listing(current)).join("\n")
    }

    #[test]
    fn additions_and_private_moves_break_nothing() {
        for (released, current) in [
            ("pub fn a() {}", "pub fn a() {} pub trait T { fn b(); } pub enum E { A } pub struct S { pub a: u8 }"),
            ("pub trait T { fn a(); }", "pub trait T { fn a() {} fn b() {} }"),
            ("#[non_exhaustive] pub enum E { A }", "#[non_exhaustive] pub enum E { A, B { b: u8 } }"),
            ("#[non_exhaustive] pub struct S { pub a: u8 }", "pub struct S { pub a: u8, pub b: u8 }"),
            ("pub struct S { a: u8 }", "pub struct S { a: u8, pub b: u8 }"),
            ("pub struct S { a: *const u8 }", "pub struct S { a: u8 }"),
            ("mod a { pub struct S; } pub fn f(_: a::S) {}", "mod b { pub struct S; } pub fn f(_: b::S) {}"),
        ] {
            assert_eq!(breaks(released, current), "", "{current}");
        }
    }

    #[test]
    fn each_kind_of_break_is_named() {
        for (released, current, words) in [
            ("pub fn a() {}", "fn a() {}", "removed or changed: pub fn clusterpool::a()"),
            ("pub fn a(_: u8) {}", "pub fn a(_: u16) {}", "clusterpool::a(u8)"),
            ("pub mod a { pub struct S; }", "pub mod a {} pub struct S;", "pub struct clusterpool::a::S"),
            ("pub struct S { a: u8 }", "pub struct S { a: *const u8 }", "Send for clusterpool::S"),
            ("pub trait T: Send {}", "pub trait T: Send { fn a(); }", "name: clusterpool::T::a"),
            ("pub trait T {}", "pub trait T { type A; }", "name: clusterpool::T::A"),
            ("pub trait T { fn a() {} }", "pub trait T { fn a(); }", "name: clusterpool::T::a"),
            ("pub enum E<X> { A(X) }", "pub enum E<X> { A(X), B }", "name: clusterpool::E::B"),
            ("pub enum E { A { a: u8 } }", "pub enum E { A { a: u8, b: u8 } }", "name: clusterpool::E::A::b"),
            ("pub struct S { pub a: u8 }", "pub struct S { pub a: u8, pub b: u8 }", "name: clusterpool::S::b"),
            ("pub struct S { pub a: u8 }", "pub struct S { pub a: u8, b: u8 }", "closed clusterpool::S"),
            ("pub struct S(pub u8);", "pub struct S(pub u8, u8);", "pub struct clusterpool::S(pub u8)"),
            ("pub enum E { A }", "#[non_exhaustive] pub enum E { A }", "pub enum clusterpool::E"),
            ("pub struct S;", "#[non_exhaustive] pub struct S;", "pub struct clusterpool::S"),
        ] {
            let found = breaks(released, current);
            assert!(found.contains(words), "{current}: {found}");
        }
    }
}
