//! How an embedder describes a pool CRD of its own.

use kube::core::NamespaceResourceScope;
use serde::de::DeserializeOwned;

use crate::api::{ClusterPool, ClusterPoolSpec};

/// A pool CRD of your own.
///
/// It needs the status subresource, and its status must hold the fields of
/// [`ClusterPoolStatus`](crate::api::ClusterPoolStatus). Your other status fields and conditions are left alone.
/// What the ClusterPool CRD would refuse makes the pool invalid.
///
/// ```
/// use clusterpool::{PoolKind, api::{ClusterPoolSpec, ClusterPoolStatus}};
///
/// #[derive(kube::CustomResource, Debug, Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
/// #[kube(group = "example.com", version = "v1", kind = "Fleet", namespaced, status = "ClusterPoolStatus")]
/// struct FleetSpec {
///     warm: u32,
/// }
///
/// impl PoolKind for Fleet {
///     fn pool_spec(&self) -> anyhow::Result<ClusterPoolSpec> {
///         let template = serde_json::json!({"apiVersion": "example.com/v1", "kind": "Sandbox"});
///         Ok(ClusterPoolSpec::new(self.spec.warm, template))
///     }
/// }
///
/// assert_eq!(Fleet::new("ci", FleetSpec { warm: 2 }).pool_spec()?.size, 2);
/// # anyhow::Ok(())
/// ```
pub trait PoolKind: kube::Resource<DynamicType = (), Scope = NamespaceResourceScope> + DeserializeOwned {
    /// Says what this pool asks for. It must give the same answer for the same object.
    ///
    /// # Errors
    /// The pool shows `Valid=False`, and goes on binding and releasing only.
    fn pool_spec(&self) -> anyhow::Result<ClusterPoolSpec>;
}

impl PoolKind for ClusterPool {
    fn pool_spec(&self) -> anyhow::Result<ClusterPoolSpec> {
        Ok(self.spec.clone())
    }
}
