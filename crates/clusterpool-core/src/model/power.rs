//! Sleep under a claim.

use std::fmt;

use super::time::rfc3339;
use crate::Time;

/// What was last decided about the power of a claimed member. The member stores it as text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub enum ClaimedPower {
    /// It has been awake since its claim got it.
    #[default]
    NeverSlept,
    /// It was told to sleep.
    Asleep,
    /// It was told to wake at this time, and has not been ready since.
    Waking(Time),
    /// It was found ready at this time, after a wake.
    Awake(Time),
}

impl ClaimedPower {
    /// Reads what [`Display`](fmt::Display) wrote. Any other text counts as no record.
    pub fn read(text: &str) -> Self {
        match text.split_once('@').map(|(word, time)| (word, time.parse())) {
            Some(("waking", Ok(time))) => Self::Waking(time),
            Some(("awake", Ok(time))) => Self::Awake(time),
            _ if text == "asleep" => Self::Asleep,
            _ => Self::NeverSlept,
        }
    }
}

impl fmt::Display for ClaimedPower {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NeverSlept => f.write_str("awake"),
            Self::Asleep => f.write_str("asleep"),
            Self::Waking(time) => write!(f, "waking@{}", rfc3339(*time)),
            Self::Awake(time) => write!(f, "awake@{}", rfc3339(*time)),
        }
    }
}

/// Whether a claim's request is to wake or to sleep. Any text may follow that word, to tell one request from the last.
pub fn asks_to_wake(request: &str) -> Option<bool> {
    match request.trim().split(|c: char| !c.is_ascii_alphabetic()).next()?.to_ascii_lowercase().as_str() {
        "wake" => Some(true),
        "sleep" => Some(false),
        _ => None,
    }
}

/// What a bound claim is told about its member's power.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PowerReport {
    /// Its latest request that has been carried out or refused.
    pub request: Option<String>,
    /// Why that request is not carried out.
    pub refusal: Option<String>,
    /// Why its member did not wake.
    pub wake_failure: Option<String>,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_request_is_read_as_people_type_it() {
        let read = ["wake", " Sleep", "WAKE-2", "sleep 18:00", "sleepy", "on", ""].map(asks_to_wake);
        assert_eq!(read, [Some(true), Some(false), Some(true), Some(false), None, None, None]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(0), ..ProptestConfig::default() })]

        #[test]
        fn fuzz_any_record_reads_as_one_that_reads_back(text in "(asleep|waking|awake|@|20[0-9]{2}-01-0[0-9]T00:00:00Z|\\PC){0,4}") {
            let power = ClaimedPower::read(&text);
            prop_assert_eq!(ClaimedPower::read(&power.to_string()), power);
        }
    }
}
