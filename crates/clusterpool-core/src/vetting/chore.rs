//! What is left of a member's preparation. The member carries the list, so a restart goes on where it was.

use std::fmt;

use super::Step;

/// A companion is named by its place in the spec that the member was built from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Chore {
    Addons,
    Make(u8),
    Await(u8),
    Checks,
}

impl Chore {
    pub fn step(self) -> Step {
        match self {
            Self::Addons => Step::Addons,
            Self::Make(_) | Self::Await(_) => Step::Companions,
            Self::Checks => Step::Checks,
        }
    }

    /// Reads a list, which always ends with the checks. Words that name no chore are passed over.
    pub fn parse_list(text: &str) -> Vec<Self> {
        let parse = |word: &str| match word.split_once('-') {
            None => (word == "addons").then_some(Self::Addons),
            Some(("make", place)) => place.parse().ok().map(Self::Make),
            Some(("await", place)) => place.parse().ok().map(Self::Await),
            Some(_) => None,
        };
        let chores: std::collections::BTreeSet<_> = text.split(',').filter_map(parse).chain([Self::Checks]).collect();
        chores.into_iter().collect()
    }

    /// Unset for an empty list.
    pub fn write_list(chores: &[Self]) -> Option<String> {
        (!chores.is_empty()).then(|| chores.iter().map(ToString::to_string).collect::<Vec<_>>().join(","))
    }
}

impl fmt::Display for Chore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Addons => f.write_str("addons"),
            Self::Make(place) => write!(f, "make-{place}"),
            Self::Await(place) => write!(f, "await-{place}"),
            Self::Checks => f.write_str("checks"),
        }
    }
}

/// How a companion that its member waits for has fared. The words name the companion.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Outcome {
    Running(String),
    Finished,
    Failed(String),
}
