//! `$(MEMBER_NAME)` and its kin, in the string values of templates and companions.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::api::SecretKeyRef;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Placeholder<'a> {
    MemberName,
    PoolName,
    Namespace,
    Slot,
    SlotValue(&'a str),
    KubeconfigSecret,
    KubeconfigKey,
}

/// What the placeholders stand for, for one member.
pub(crate) struct Values<'a> {
    pub member: &'a str,
    pub pool: &'a str,
    pub namespace: &'a str,
    pub slot: Option<&'a str>,
    pub slot_entries: Option<&'a BTreeMap<String, String>>,
    /// Set only for a late companion.
    pub kubeconfig: Option<&'a SecretKeyRef>,
}

impl Values<'_> {
    pub fn get(&self, placeholder: Placeholder<'_>) -> Option<&str> {
        match placeholder {
            Placeholder::MemberName => Some(self.member),
            Placeholder::PoolName => Some(self.pool),
            Placeholder::Namespace => Some(self.namespace),
            Placeholder::Slot => self.slot,
            Placeholder::KubeconfigSecret => Some(&self.kubeconfig?.name),
            Placeholder::KubeconfigKey => Some(&self.kubeconfig?.key),
            Placeholder::SlotValue(key) => self.slot_entries?.get(key).map(String::as_str),
        }
    }
}

/// A copy with every string value expanded once. Keys stay as typed, and so does a placeholder with no value.
pub(crate) fn expand<'t, 'v>(
    template: &'t Value,
    lookup: &mut impl FnMut(Placeholder<'t>) -> Option<&'v str>,
) -> Value {
    match template {
        Value::String(text) => expand_text(text, lookup).into(),
        Value::Array(items) => items.iter().map(|item| expand(item, lookup)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), expand(value, lookup))).collect(),
        other => other.clone(),
    }
}

/// The placeholders that a template uses, each once.
pub(crate) fn used_in(template: &Value) -> Vec<Placeholder<'_>> {
    let mut used = std::collections::BTreeSet::new();
    expand(template, &mut |placeholder| {
        used.insert(placeholder);
        None
    });
    used.into_iter().collect()
}

fn expand_text<'t, 'v>(text: &'t str, lookup: &mut impl FnMut(Placeholder<'t>) -> Option<&'v str>) -> String {
    let mut out = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("$(") {
        let escaped = before.strip_suffix('$');
        out.push_str(escaped.unwrap_or(before));
        let found = escaped.is_none().then(|| leading_placeholder(after)).flatten();
        let (value, remainder) =
            found.and_then(|(placeholder, remainder)| Some((lookup(placeholder)?, remainder))).unwrap_or(("$(", after));
        out.push_str(value);
        rest = remainder;
    }
    out + rest
}

/// Reads `NAME)` at the start of the text, and returns what follows it.
fn leading_placeholder(text: &str) -> Option<(Placeholder<'_>, &str)> {
    let (name, rest) = text.split_at(text.find(['$', '(', ')'])?);
    let placeholder = match name {
        "MEMBER_NAME" => Placeholder::MemberName,
        "POOL_NAME" => Placeholder::PoolName,
        "NAMESPACE" => Placeholder::Namespace,
        "SLOT" => Placeholder::Slot,
        "KUBECONFIG_SECRET" => Placeholder::KubeconfigSecret,
        "KUBECONFIG_KEY" => Placeholder::KubeconfigKey,
        _ => Placeholder::SlotValue(name.strip_prefix("SLOT.")?),
    };
    Some((placeholder, rest.strip_prefix(')')?))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    fn expanded(template: &Value, vip: &str) -> Value {
        let slot_entries = [("vip".to_owned(), vip.to_owned())].into();
        let values = Values {
            member: "m",
            pool: "p",
            namespace: "n",
            slot: Some("s"),
            slot_entries: Some(&slot_entries),
            kubeconfig: None,
        };
        expand(template, &mut |placeholder| values.get(placeholder))
    }

    #[test]
    fn ours_expand_and_other_text_stays_as_typed() {
        let template = json!({"$(SLOT)": ["$(MEMBER_NAME)$(POOL_NAME).$(NAMESPACE) $(SLOT)=$(SLOT.vip)", 1]});
        assert_eq!(expanded(&template, "v"), json!({"$(SLOT)": ["mp.n s=v", 1]}));
        assert_eq!(
            expanded(&json!("$(hostname) $(echo $(SLOT)) $$(SLOT) $$ $("), ""),
            "$(hostname) $(echo s) $(SLOT) $$ $("
        );
    }

    const TEXT: &str = "(\\$|\\$\\(|\\)|SLOT|SLOT.vip|MEMBER_NAME|[\"{:\n]|\\PC){0,12}";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn fuzz_any_text_can_be_escaped(text in TEXT) {
            prop_assert_eq!(expanded(&json!(text.replace("$(", "$$(")), "v"), json!(text));
        }

        #[test]
        fn fuzz_a_value_is_never_read_again(value in TEXT, before in TEXT) {
            let whole = expanded(&json!(format!("{before} $(SLOT.vip)")), &value);
            let start = expanded(&json!(before), &value);
            prop_assert_eq!(whole.as_str().unwrap(), format!("{} {value}", start.as_str().unwrap()));
        }
    }
}
