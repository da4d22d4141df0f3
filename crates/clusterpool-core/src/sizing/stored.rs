//! [`Demand`] as text: its form, then in Base64 its fields in a fixed order, and a checksum.

use std::str::FromStr;

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use sha2::{Digest, Sha256};

use super::{
    Arrivals, Builds, Decision, Decisions, Demand, Forecast, Margin, Newcomers, SHORTEST_HOLD,
    fields::{Reader, Writer},
};

const PREFIX: &str = "v2:";
/// Release 0.1.1 wrote the same fields at full width.
const WIDE_PREFIX: &str = "v1:";
const CHECKSUM_BYTES: usize = 8;
/// No history is longer.
pub(super) const MOST_CHARACTERS: usize = 8192;

/// Text that is not a stored [`Demand`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the history of demand {0}")]
pub struct DemandError(&'static str);

pub(super) const DAMAGED: DemandError = DemandError("is damaged");

pub(super) type Stored<T> = Result<T, DemandError>;

pub(super) fn encode(demand: &Demand) -> String {
    let mut out = Writer::default();
    out.time(demand.began);
    out.time(demand.decided);
    out.time(demand.newcomers.counted_until());
    for time in [demand.latest_claim, demand.last_held_back] {
        out.list(time.into_iter(), Writer::time);
    }
    let flags = [demand.follows_loss, demand.is_limited].map(u32::from);
    for count in [demand.size].into_iter().chain(demand.deepest).chain(flags) {
        out.count(count);
    }
    demand.forecast.write(&mut out);
    demand.margin.write(&mut out);
    demand.builds.write(&mut out);
    demand.arrivals.write(&mut out);
    seal(out.into_bytes())
}

pub(super) fn seal(mut bytes: Vec<u8>) -> String {
    bytes.extend_from_slice(&Sha256::digest(&bytes)[..CHECKSUM_BYTES]);
    format!("{PREFIX}{}", BASE64.encode(bytes))
}

pub(super) fn unseal(text: &str) -> Stored<Vec<u8>> {
    let encoded = text.strip_prefix(PREFIX).or(text.strip_prefix(WIDE_PREFIX));
    let encoded = encoded.ok_or(DemandError("is in a form that this release does not know"))?;
    if text.len() > MOST_CHARACTERS {
        return Err(DAMAGED);
    }
    let mut bytes = BASE64.decode(encoded).map_err(|_| DAMAGED)?;
    let checksum = bytes.split_off(bytes.len().saturating_sub(CHECKSUM_BYTES));
    if checksum == Sha256::digest(&bytes)[..CHECKSUM_BYTES] { Ok(bytes) } else { Err(DAMAGED) }
}

impl FromStr for Demand {
    type Err = DemandError;

    fn from_str(text: &str) -> Stored<Self> {
        let bytes = unseal(text)?;
        let input = &mut Reader::new(&bytes, text.starts_with(WIDE_PREFIX));
        let (began, decided) = (input.time()?, input.time()?);
        let mut demand = Self {
            began,
            decided,
            newcomers: Newcomers::since(input.time()?),
            latest_claim: input.list::<_, Vec<_>>(Reader::time)?.pop(),
            is_held_back: false,
            last_held_back: input.list::<_, Vec<_>>(Reader::time)?.pop(),
            size: input.count()?,
            deepest: [input.count()?, input.count()?],
            follows_loss: input.count()? != 0,
            is_limited: input.count()? != 0,
            forecast: Forecast::read(input, began, decided)?,
            margin: Margin::read(input)?,
            builds: Builds::read(input)?,
            arrivals: Arrivals::read(input)?,
            decisions: Decisions::default(),
        };
        if began > decided || !input.is_at_end() {
            return Err(DAMAGED);
        }
        // Earlier decisions are not stored, so the size is held as if it had just been wanted.
        let prediction = demand.forecast.predict(decided, demand.builds.time());
        let latest = Decision { at: decided, prediction, worth_keeping: demand.size, size: demand.size };
        demand.decisions.add(latest, SHORTEST_HOLD);
        Ok(demand)
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Demand {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Demand {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
