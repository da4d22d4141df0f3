use std::time::SystemTime;

use clusterpool_core::Time;
use k8s_openapi::{apimachinery::pkg::apis::meta::v1 as meta, jiff::Timestamp};

pub(crate) fn from_api_time(time: &meta::Time) -> Time {
    SystemTime::from(time.0).into()
}

/// In whole seconds, as the API server stores it.
pub(crate) fn to_api_time(time: Time) -> meta::Time {
    meta::Time(Timestamp::from_second(time.timestamp().min(Timestamp::MAX.as_second())).unwrap_or_default())
}
