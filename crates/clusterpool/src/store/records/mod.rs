//! The small records kept in place of whole objects. Each object is parsed once, as it arrives.

mod alert_rule;
mod claim;
mod claim_limits;
mod companion;
mod dependency;
mod grant;
mod labels;
mod member;
mod namespace;
mod parsed;
mod pool;
mod quota;
mod reader;
mod reading;
mod record;
mod status;

pub(crate) use self::{
    alert_rule::AlertRuleRecord,
    claim::ClaimRecord,
    companion::CompanionRecord,
    dependency::{AddonContent, DependencyRecord, check_may_copy},
    grant::{GrantRecord, copy_of, grant_name, secret_rules},
    member::MemberRecord,
    namespace::NamespaceRecord,
    parsed::Parsed,
    pool::PoolRecord,
    quota::QuotaLine,
    reader::{Delivery, Reader},
    record::{Body, Record},
};
