//! Tells the cluster's name from text that only looks like it.

use super::words::Word;

pub const MEMBER_NAME: &str = "$(MEMBER_NAME)";

/// The values of these keys, and of keys that contain those below, name things that exist before any cluster does.
const FOREIGN_KEYS: [&str; 19] = [
    "apigroup",
    "clusterdomain",
    "datacenter",
    "datacenters",
    "datastore",
    "envname",
    "folder",
    "group",
    "key",
    "kind",
    "location",
    "region",
    "repo",
    "resourcepool",
    "role",
    "template",
    "token",
    "type",
    "user",
];
const FOREIGN_KEY_PARTS: [&str; 19] = [
    "argsname",
    "basedomain",
    "chart",
    "class",
    "cloudname",
    "filtername",
    "flavor",
    "image",
    "instanceprofile",
    "instancetype",
    "namespace",
    "networkname",
    "password",
    "registry",
    "servicedomain",
    "sshkey",
    "username",
    "variablesname",
    "version",
];
const NAME_KEY_PARTS: [&str; 7] = ["cluster", "instance", "name", "prefix", "release", "resourcegroup", "tenant"];
const HOST_KEY_PARTS: [&str; 7] = ["domain", "endpoint", "fqdn", "host", "san", "server", "url"];

pub fn is_foreign_key(key: &str) -> bool {
    FOREIGN_KEYS.contains(&key) || FOREIGN_KEY_PARTS.iter().any(|part| key.contains(part))
}

pub fn is_name_key(key: &str) -> bool {
    NAME_KEY_PARTS.iter().any(|part| key.contains(part))
}

#[derive(Clone, Copy)]
pub struct ClusterName<'a>(pub &'a str);

impl ClusterName<'_> {
    /// Where it stands in the text, other than inside a longer run of letters and digits.
    fn places(self, text: &str) -> impl Iterator<Item = usize> {
        text.match_indices(self.0).map(|(at, _)| at).filter(move |at| {
            !text[..*at].ends_with(char::is_alphanumeric)
                && !text[at + self.0.len()..].starts_with(char::is_alphanumeric)
        })
    }

    pub fn is_in(self, text: &str) -> bool {
        self.places(text).next().is_some()
    }

    /// For an object's name, in which it can mean nothing else.
    pub fn replace_all(self, name: &str, with: &str) -> String {
        self.replace(name, with, |_| true)
    }

    /// Puts the placeholder wherever the word has it as a name. `keys` are those of [`Word::keys`].
    pub fn replace_in(self, word: &Word<'_>, keys: &[String]) -> String {
        if word.before().ends_with('$') || keys.iter().any(|key| is_foreign_key(key)) {
            return word.text.into();
        }
        let key = keys.first().map_or("", String::as_str);
        let token = word.before().rsplit(char::is_whitespace).next().unwrap_or_default();
        let is_in_url_path = token.split_once("://").is_some_and(|(_, rest)| rest.contains('/'));
        let is_cloud_tag = token.ends_with("/cluster/");
        self.replace(word.text, MEMBER_NAME, |at| {
            let (head, tail) = (&word.text[..at], &word.text[at + self.0.len()..]);
            let is_dotted = head.contains('.') || tail.contains('.');
            // The last two labels are someone's domain, or a file's name and extension.
            if is_in_url_path || (is_dotted && (tail.matches('.').count() < 2 || tail.ends_with("k8s.io"))) {
                return false;
            }
            if self.is_distinctive() || is_cloud_tag {
                return true;
            }
            // A name such as `test` or `prod` is also a word, so it counts only under a key that asks for a name.
            let starts_label = head.is_empty() || head.ends_with('.');
            let is_host = is_dotted && HOST_KEY_PARTS.iter().any(|part| key.contains(part));
            // In an embedded manifest, `name: vsphere-csi` is not named for a cluster called `vsphere`.
            let asks_for_it = is_name_key(key) && (key != "name" || tail.is_empty());
            starts_label && (is_host || (!is_dotted && asks_for_it && !word.after().starts_with('/')))
        })
    }

    fn is_distinctive(self) -> bool {
        self.0.len() >= 5 && self.0.contains(|c: char| !c.is_ascii_alphabetic())
    }

    fn replace(self, text: &str, with: &str, is_a_name: impl Fn(usize) -> bool) -> String {
        let (mut replaced, mut done) = (String::new(), 0);
        for at in self.places(text).filter(|at| is_a_name(*at)) {
            replaced += &text[done..at];
            replaced += with;
            done = at + self.0.len();
        }
        replaced + &text[done..]
    }
}
