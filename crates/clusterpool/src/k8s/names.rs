//! Names for members, and checks on names that users choose.

use serde_json::json;

const LONGEST: usize = 63;

/// No vowels, as in Kubernetes, so that no suffix spells a word.
pub(crate) fn random_letters(rng: &mut fastrand::Rng, count: usize) -> String {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    (0..count).map(|_| char::from(ALPHABET[rng.usize(..ALPHABET.len())])).collect()
}

pub(crate) fn random_member_name(pool: &str, rng: &mut fastrand::Rng) -> String {
    dns_label(pool, &random_letters(rng, 6))
}

/// The one name that a member on this slot can have, so that the API server refuses a second.
pub(crate) fn slot_member_name(domain: &str, pool: &str, slot: &str) -> String {
    // The hash tells pool `a-b` with slot `c` from pool `a` with slot `b-c`, and one embedder's pool from another's.
    dns_label(&format!("{pool}-{slot}"), &clusterpool_core::digest(&json!([domain, pool, slot]))[..8])
}

const DIGEST_LENGTH: usize = 8;

/// The one namespace that a member can have as its own. Users store members there, so it must not change.
pub(crate) fn member_namespace(pool_namespace: &str, member: &str) -> String {
    namespace_ending_in(member, &clusterpool_core::digest(&json!([pool_namespace, member]))[..DIGEST_LENGTH])
}

/// Whether the namespace could be the member's own, whichever namespace its pool is in.
pub(crate) fn is_like_member_namespace(namespace: &str, member: &str) -> bool {
    let suffix = namespace.rsplit_once('-').map_or("", |(_, suffix)| suffix);
    suffix.len() == DIGEST_LENGTH && namespace == namespace_ending_in(member, suffix)
}

/// The prefix keeps a pool named `kube` or `openshift` from making namespaces that look like the system's.
fn namespace_ending_in(member: &str, suffix: &str) -> String {
    dns_label(&format!("pool-{member}"), suffix)
}

/// A DNS-1035 label: `stem`, made legal and cut to fit, then `suffix`.
fn dns_label(stem: &str, suffix: &str) -> String {
    let lead = if stem.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "p" };
    let legal = stem.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' });
    let stem: String = lead.chars().chain(legal).take(LONGEST - 1 - suffix.len()).collect();
    format!("{}-{suffix}", stem.trim_end_matches('-'))
}

pub(crate) fn is_dns_subdomain(name: &str) -> bool {
    name.len() <= 253
        && name.split('.').all(|label| is_word(label, "-") && !label.bytes().any(|b| b.is_ascii_uppercase()))
}

pub(crate) fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= LONGEST && is_word(text, "-_."))
}

pub(crate) fn is_label_key(key: &str) -> bool {
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_subdomain) && !name.is_empty() && is_label_value(name)
}

/// Letters and digits, with the given marks allowed between them.
fn is_word(text: &str, marks: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_plain) && text.ends_with(is_plain) && text.chars().all(|c| is_plain(c) || marks.contains(c))
}

/// The loosest rule for a name. Roles have it, and names such as `system:viewer`.
pub(crate) fn is_path_segment(name: &str) -> bool {
    (1..=253).contains(&name.len()) && !matches!(name, "." | "..") && !name.contains(['/', '%'])
}

pub(crate) fn is_namespace(name: &str) -> bool {
    name.len() <= 63 && !name.contains('.') && is_dns_subdomain(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_pool_name_gives_dns_1035_labels() {
        for pool in ["ci", "4.20-aws", &"a".repeat(63), &format!("{}.b", "a".repeat(55))] {
            for name in
                [random_member_name(pool, &mut fastrand::Rng::with_seed(1)), slot_member_name("d.io", pool, "Rack 1")]
            {
                let is_label = name.len() <= 63 && is_dns_subdomain(&name) && !name.contains('.');
                assert!(is_label && name.starts_with(char::is_alphabetic), "{name}");
            }
        }
    }

    #[test]
    fn a_slot_has_one_name_for_ever_and_shares_it_with_no_other() {
        // The suffix begins the SHA-256 of ["clusterpool.rs","ci","a"].
        assert_eq!(slot_member_name("clusterpool.rs", "ci", "a"), "ci-a-b4539ae5");
        assert_ne!(slot_member_name("d.io", "a-b", "c"), slot_member_name("d.io", "a", "b-c"));
        assert_ne!(slot_member_name("d.io", "a", "b"), slot_member_name("e.io", "a", "b"));
    }
}
