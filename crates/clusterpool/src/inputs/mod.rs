//! Builds what `plan` and `route` take, from the store. The engine, `parts` and `Snapshot` all use it.

mod group;
mod last_good;
mod member_source;
mod memory;
mod namespaces;
mod pool;
mod routing;
mod slots;
mod teams;

pub(crate) use self::{
    last_good::LastGood,
    memory::{PlannedSpec, PoolMemory, SpecChange},
    pool::{PlanInputs, altered_earlier},
    routing::{PoolHealth, Routing},
    slots::Holder,
};
