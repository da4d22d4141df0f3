use std::{collections::BTreeMap, time::SystemTime};

use clusterpool::core::{Binding, Claim};
use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A request for a sandbox.
#[derive(CustomResource, Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[kube(group = "sandboxes.example.com", version = "v1", kind = "Booking", namespaced, status = "BookingStatus")]
pub struct BookingSpec {
    /// Where the sandbox comes from. If this changed, that fleet would take the booking for deleted.
    #[schemars(length(max = 63), extend("x-kubernetes-validations" = [{"rule": "self == oldSelf"}]))]
    pub fleet: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BookingStatus {
    /// Which sandbox it holds, and until when.
    #[schemars(with = "BTreeMap<String, String>")]
    pub binding: Binding,
    /// That sandbox is gone.
    pub lost: bool,
}

impl Booking {
    pub fn as_claim(&self) -> Claim {
        let created = self.creation_timestamp().map_or(SystemTime::UNIX_EPOCH, |time| time.0.into());
        let claim = Claim::new(self.name_any(), self.uid().unwrap_or_default(), created.into());
        match &self.status {
            Some(status) => claim.with_binding(&status.binding),
            None => claim,
        }
    }
}
