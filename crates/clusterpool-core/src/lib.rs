//! The decisions behind a pool of Kubernetes clusters. Nothing here reads a clock or does I/O.
//!
//! [`plan()`] takes a pool's [`Policy`], what was [`Observed`] and the time. It returns what to write, the pool's
//! status, and when to look again. The `clusterpool` crate wraps it in a controller.
//!
//! ```
//! use clusterpool_core::{Action, DeleteReason, Member, Observed, Policy, State, Time, plan};
//!
//! let now = Time::UNIX_EPOCH;
//! let members = ["a", "b"].map(|name| Member::new(name, State::Ready, now).with_version("v1-old"));
//! let policy = Policy::new(2, "v1-new");
//!
//! let plan = plan(&policy, &Observed::new(&members, []), now);
//!
//! // Both are stale, and one goes.
//! assert!(matches!(plan.actions[..], [Action::Delete { reason: DeleteReason::Stale, .. }]));
//! ```
//!
//! With the feature `serde`, all that `plan` takes and returns can be serialized. What one release wrote of [`Memory`],
//! [`Demand`] and [`Binding`], later ones read. Build the other types afresh for each plan.

pub mod conditions;
mod model;
mod plan;
mod prepare;
pub mod reasons;
mod route;
mod sizing;
pub mod unstable;

#[cfg(feature = "schedules")]
pub use model::window::WindowError;
pub use model::{
    action::{Action, DeleteReason, ExpireReason},
    binding::Binding,
    claim::{Claim, Deadline, Pairing, Standing, Wait},
    companion::{Companion, Grant},
    member::{Fault, Mark, Member, Phase, State},
    memory::{FailureBackoff, Memory, ReadinessLoss},
    namespace::MemberNamespace,
    options::{FeatureGates, GateError, OptionError, Options},
    policy::{Amount, Mode, Policy, Strategy, Visibility},
    schedule::{Autoscale, Schedule},
    slot::{Slot, Slots},
    status::{Condition, Counts, Status},
    throttle::{Scarcity, Shortage, Throttle},
    time::{MonotonicTime, Time},
    version::{Version, VersionInputs, canonical_json, digest},
    window::Window,
};
pub use plan::{Plan, observed::Observed, plan};
pub use sizing::{Demand, DemandError};
