use std::{borrow::Cow, collections::BTreeMap, fmt};

use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use kube::core::{ApiResource, DynamicResourceScope, ObjectMeta};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Value, value::RawValue};

use super::{Id, parse};

/// An object with only its metadata parsed, so that a malformed spec or status can't stop a watch.
#[derive(Clone)]
pub(crate) struct Raw {
    pub meta: Box<ObjectMeta>,
    json: Box<RawValue>,
}

/// `ObjectMeta` without `managedFields`, which is most of it.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct SlimMeta {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    generation: Option<i64>,
    creation_timestamp: Option<meta::Time>,
    deletion_timestamp: Option<meta::Time>,
    deletion_grace_period_seconds: Option<i64>,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
    finalizers: Option<Vec<String>>,
    owner_references: Option<Vec<meta::OwnerReference>>,
}

impl Raw {
    pub fn new(json: Box<RawValue>) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            #[serde(default)]
            metadata: SlimMeta,
        }
        let slim = parse::<Head>(json.get())?.metadata;
        let meta = ObjectMeta {
            name: slim.name,
            namespace: slim.namespace,
            uid: slim.uid,
            resource_version: slim.resource_version,
            generation: slim.generation,
            creation_timestamp: slim.creation_timestamp,
            deletion_timestamp: slim.deletion_timestamp,
            deletion_grace_period_seconds: slim.deletion_grace_period_seconds,
            labels: slim.labels,
            annotations: slim.annotations,
            finalizers: slim.finalizers,
            owner_references: slim.owner_references,
            ..ObjectMeta::default()
        };
        Ok(Self { meta: Box::new(meta), json })
    }

    pub fn from_value(value: &Value) -> anyhow::Result<Self> {
        Self::new(serde_json::value::to_raw_value(value)?)
    }

    pub fn json(&self) -> &str {
        self.json.get()
    }

    pub fn id(&self) -> Id {
        Id::new(self.meta.namespace.as_deref().unwrap_or_default(), self.meta.name.as_deref().unwrap_or_default())
    }

    pub fn is_deleting(&self) -> bool {
        self.meta.deletion_timestamp.is_some()
    }

    /// Whether something keeps this deleted object in storage.
    pub fn lingers(&self) -> bool {
        let has_finalizers = self.meta.finalizers.as_ref().is_some_and(|finalizers| !finalizers.is_empty());
        self.is_deleting() && (has_finalizers || self.meta.deletion_grace_period_seconds > Some(0))
    }
}

/// Leaves out the content, which may be a Secret's.
impl fmt::Debug for Raw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.id(), self.meta.resource_version.as_deref().unwrap_or_default())
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(Box::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

impl kube::Resource for Raw {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}
