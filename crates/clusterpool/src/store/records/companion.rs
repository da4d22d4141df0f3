use clusterpool_core::{
    Companion,
    unstable::{Object, Outcome},
};

use super::{dependency::CopiedContent, reading::Reading};
use crate::{
    error::shorten,
    k8s::{Key, Kind},
};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct CompanionRecord {
    pub companion: Companion,
    /// The name of the member that it was last attached to.
    pub member: String,
    /// If it is late or awaited: its place in the spec, and how it has fared.
    pub progress: Option<(u8, Outcome)>,
    /// Set if it is a copy of an object in the pool's namespace.
    pub copied: Option<CopiedContent>,
}

impl CompanionRecord {
    pub(super) fn read(reading: &Reading<'_>, kind: &Kind) -> Self {
        let mut companion = Companion::default();
        companion.kind = kind.to_string();
        companion.name = reading.id.name.to_string();
        companion.key = reading.annotation(Key::COMPANION_KEY).map(Into::into);
        companion.slot = reading.annotation(Key::SLOT).map(Into::into);
        companion.retained = reading.annotation(Key::RETAINED).map(Into::into);
        let is_owned = reading.raw.meta.owner_references.as_ref().is_some_and(|owners| !owners.is_empty());
        // A spare always has a slot and a digest. Anything else that lacks a key was not made here.
        let is_spare = companion.key.is_none() && companion.slot.is_some() && companion.retained.is_some();
        companion.restored = !is_owned && !is_spare;
        companion.foreign = companion.key.is_none() && !is_spare;
        companion.restored |= companion.foreign;
        companion.deleting = reading.raw.is_deleting();
        let place = reading.annotation(Key::PLACE).and_then(|place| place.parse().ok());
        Self {
            progress: place.map(|place| (place, outcome(reading, kind))),
            copied: reading.annotation(Key::COPY_OF).map(|_| CopiedContent::read(reading, kind)),
            member: reading.annotation(Key::MEMBER).unwrap_or_default().into(),
            companion,
        }
    }
}

fn outcome(reading: &Reading<'_>, kind: &Kind) -> Outcome {
    let Some(awaited) = reading.annotation(Key::WAIT_FOR) else { return Outcome::Finished };
    let fields = serde_json::from_str(reading.raw.json()).unwrap_or_default();
    let (object, what) = (
        Object { group: kind.group(), kind: kind.name(), fields: &fields },
        format!("{} {}", kind.name(), reading.id.name),
    );
    match (object.why_not(awaited), object.failure(awaited)) {
        (None, _) => Outcome::Finished,
        (_, Some(failure)) => Outcome::Failed(shorten(format!("{what} failed: {failure}"))),
        (Some(lack), None) => Outcome::Running(shorten(format!("waiting for {what} to be {awaited}, but it {lack}"))),
    }
}
