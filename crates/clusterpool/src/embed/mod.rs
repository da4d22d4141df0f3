//! The traits through which an embedder brings its own kinds of member and pool.

mod member_kind;
mod observation;
mod pool_kind;

pub(crate) use self::member_kind::DynMemberKind;
pub use self::{member_kind::MemberKind, observation::Observation, pool_kind::PoolKind};
