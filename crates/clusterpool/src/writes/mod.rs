//! Turns each action into requests. Those to members and claims carry the UID and resourceVersion that `plan` saw.

mod action;
mod alerts;
mod binding;
mod claim_status;
mod companions;
mod grants;
mod member_body;
mod members;
mod namespaces;
mod pool_status;
mod skip;
mod status_body;
mod writer;

pub(crate) use self::{
    member_body::{mark_patch, new_member, record_member},
    members::{DRY_RUN_NAME, LAST_GOOD_NAME},
    skip::{Built, Skip},
    status_body::{add_demand_history, member_selector, pool_status, with_foreign_conditions},
    writer::Writer,
};
