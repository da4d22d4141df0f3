//! Steps 2 to 5 of a plan: which members are created, deleted, woken and put to sleep.

pub mod breaker;
pub mod churn;
pub mod companions;
pub mod count;
mod division;
pub mod fallback;
pub mod kept;
pub mod namespaces;
pub mod needs;
pub mod power;
pub mod readiness_loss;
pub mod release;
pub mod resize;
pub mod rollout;
pub mod share;
pub mod size;
pub mod slots;
pub mod trim;
