//! What the judge lets a controller get away with, and for how long. `docs/promises.md` states each excuse.

use std::{collections::BTreeMap, sync::Arc};

use chrono::TimeDelta;
use clusterpool_core::Time;
use serde_json::Value;

use super::{
    fixtures::{CLAIM, COMPANION, MEMBER},
    server::{Objects, Stored, key_name},
    sharing::limit_of,
};
use crate::requests::request::{Request, Verb};

/// A controller remembers a failed write for two minutes after it is due again, which takes up to 30 s.
const FAILURE_IS_REMEMBERED: TimeDelta = TimeDelta::seconds(150);

#[derive(Debug, Clone, Default, Hash)]
pub struct Excuses {
    /// When a controller last failed to delete or to complete each member, by name.
    failed_writes: BTreeMap<Arc<str>, Time>,
    /// The members that have failed a probe, by UID, each with when it next passed one.
    failed_probes: BTreeMap<String, Option<Time>>,
    /// The same for members that have slept.
    sleeps: BTreeMap<String, Option<Time>>,
    /// The state of a pool after each edit of its shared limit.
    limit_edits: Vec<Arc<Stored>>,
}

impl Excuses {
    pub fn note_failed_request(&mut self, server: &Objects, kind: &str, request: &Request, now: Time) {
        let completes_or_retires = request.verb.metadata_sent().is_some_and(|sent| {
            let annotations = &sent["metadata"]["annotations"];
            annotations.get("clusterpool.rs/incomplete") == Some(&Value::Null)
                || annotations["clusterpool.rs/retiring"].is_string()
        });
        let is_concerned = |member: &&Arc<Stored>| match (kind, &request.verb) {
            (MEMBER, _) if member.name() != &*request.id.name => false,
            (MEMBER, Verb::Delete) => true,
            // The read finds out whether the earlier write worked.
            (MEMBER, Verb::Get) => self.failed_writes.contains_key(member.name()),
            (MEMBER, _) => completes_or_retires,
            // Reading its claim is a part of deleting a member that is marked.
            (CLAIM, Verb::Get) => member.holder() == Some(&key_name(&request.id)),
            // Detaching its companions is a part of deleting a member that is retiring.
            (COMPANION, _) => member.tag("retiring").is_some(),
            _ => false,
        };
        // A member that is gone may still be in the controller's cache.
        let members = server.all().filter(|stored| stored.key.0 == MEMBER);
        let concerned: Vec<_> = members.filter(is_concerned).map(|member| (member.name().into(), now)).collect();
        self.failed_writes.extend(concerned);
    }

    pub fn note_probe(&mut self, uid: &str, has_passed: bool, now: Time) {
        if !has_passed {
            self.failed_probes.insert(uid.into(), None);
            return;
        }
        for doubts in [&mut self.failed_probes, &mut self.sleeps] {
            if let Some(passed) = doubts.get_mut(uid) {
                passed.get_or_insert(now);
            }
        }
    }

    /// For each state of a member that a controller is shown.
    pub fn note_member(&mut self, member: &Stored) {
        if member.value["spec"]["asleep"] == true || member.status("phase") == Some("Asleep") {
            self.sleeps.insert(member.uid().into(), None);
        }
    }

    pub fn note_pool(&mut self, pool: &Arc<Stored>) {
        let last = self.limit_edits.iter().rfind(|earlier| earlier.key == pool.key);
        if last.map_or(&Value::Null, |last| limit_of(last)) != limit_of(pool) {
            self.limit_edits.push(pool.clone());
        }
    }

    /// Between two edits, others may have filled room that neither the first limit nor the last one has.
    pub fn were_limits_edited_twice_since(&self, planned: &Objects) -> bool {
        let is_later = |edit: &&Arc<Stored>| planned.latest(&edit.key).is_some_and(|known| known.serial < edit.serial);
        self.limit_edits.iter().filter(is_later).count() > 1
    }

    /// Whether a plan made at this time may have given up on the member, and replaced it.
    pub fn may_be_written_off(&self, member: &str, planned: Time) -> bool {
        self.failed_writes.get(member).is_some_and(|failed| planned <= *failed + FAILURE_IS_REMEMBERED)
    }

    pub fn has_failed_probe(&self, member: &Stored, planned: Time) -> bool {
        lasts_until(self.failed_probes.get(member.uid()), planned)
    }

    pub fn has_slept_since_probe(&self, member: &Stored, planned: Time) -> bool {
        lasts_until(self.sleeps.get(member.uid()), planned)
    }
}

fn lasts_until(doubt: Option<&Option<Time>>, time: Time) -> bool {
    doubt.is_some_and(|passed| passed.is_none_or(|passed| time <= passed))
}
