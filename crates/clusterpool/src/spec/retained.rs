//! The digests of retained companions. Thousands of slots times a large companion is too much to hash ahead of need.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use clusterpool_core::digest;

use super::placeholder::{Placeholder, expand, used_in};
use crate::api::{Companion, InventoryEntry};

/// One retained companion's digests, each worked out when it is first asked for.
#[derive(Debug)]
pub(super) struct RetainedDigests {
    /// The keys of the slot values that it uses.
    keys: Vec<String>,
    /// By those values.
    known: Mutex<HashMap<Vec<Option<String>>, String>>,
}

impl RetainedDigests {
    /// `None` unless the companion is retained.
    pub fn of(companion: &Companion) -> Option<Self> {
        let key = |placeholder| if let Placeholder::SlotValue(key) = placeholder { Some(key.into()) } else { None };
        companion.retain.then(|| Self {
            keys: used_in(&companion.object).into_iter().filter_map(key).collect(),
            known: Mutex::default(),
        })
    }

    /// Changes with the companion's own spec and the slot values that it uses, and with nothing else.
    pub fn on(&self, companion: &Companion, entry: Option<&InventoryEntry>) -> String {
        let value = |key: &str| entry?.values.get(key).map(String::as_str);
        let values = self.keys.iter().map(|key| value(key).map(String::from)).collect();
        let hash = || {
            digest(&expand(&companion.object, &mut |placeholder| match placeholder {
                Placeholder::SlotValue(key) => value(key),
                _ => None,
            }))
        };
        self.known.lock().unwrap_or_else(PoisonError::into_inner).entry(values).or_insert_with(hash).clone()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn slots_share_a_digest_unless_a_value_that_the_companion_uses_differs() {
        let object = |address: &str| json!({"name": "data-$(SLOT)", "address": address});
        let companion: Companion = from_value(json!({"retain": true, "object": object("$(SLOT.ip)")})).unwrap();
        let digests = RetainedDigests::of(&companion).unwrap();
        for (name, ip, rack) in [("a", "1", "x"), ("b", "1", "y"), ("c", "2", "x")] {
            let entry = from_value(json!({"name": name, "values": {"ip": ip, "rack": rack}})).unwrap();
            assert_eq!(digests.on(&companion, Some(&entry)), digest(&object(ip)));
        }
        assert_eq!(digests.known.lock().unwrap().len(), 2);
    }
}
