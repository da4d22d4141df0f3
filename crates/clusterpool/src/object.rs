//! Names for kinds and objects, and an object as it comes off the wire.

use std::{borrow::Cow, collections::BTreeMap, fmt, sync::Arc, time::SystemTime};

use clusterpool_core::Time;
use k8s_openapi::{apimachinery::pkg::apis::meta::v1 as meta, jiff::Timestamp};
use kube::core::{ApiResource, DynamicResourceScope, ObjectMeta};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Value, value::RawValue};

/// An apiVersion and a kind. Cheap to clone.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Kind(Arc<(String, String)>);

impl Kind {
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self(Arc::new((kind.to_owned(), api_version.to_owned())))
    }

    pub fn of(object: &Value) -> Option<Self> {
        Some(Self::new(object["apiVersion"].as_str()?, object["kind"].as_str()?))
    }

    pub fn name(&self) -> &str {
        &self.0.0
    }

    pub fn api_version(&self) -> &str {
        &self.0.1
    }

    pub fn group(&self) -> &str {
        self.api_version().rsplit_once('/').map_or("", |(group, _)| group)
    }

    pub fn version(&self) -> &str {
        self.api_version().rsplit_once('/').map_or(self.api_version(), |(_, version)| version)
    }

    pub fn is_same_resource(&self, other: &Self) -> bool {
        self.name() == other.name() && self.group() == other.group()
    }

    pub fn is_secret(&self) -> bool {
        self.name() == "Secret" && self.group().is_empty()
    }
}

/// `Kind.group`, as kubectl writes it.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group() {
            "" => f.write_str(self.name()),
            group => write!(f, "{}.{group}", self.name()),
        }
    }
}

/// A namespace and a name. Cheap to clone.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl Id {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn sibling(&self, name: &str) -> Self {
        Self { namespace: self.namespace.clone(), name: name.into() }
    }

    /// Stands for the namespace itself, where claims wait to be given to a pool.
    pub fn lobby(&self) -> Self {
        Self { namespace: self.namespace.clone(), name: Arc::default() }
    }

    pub fn is_lobby(&self) -> bool {
        self.name.is_empty()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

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
        let slim = crate::config::parse::<Head>(json.get())?.metadata;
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

pub(crate) fn from_api_time(time: &meta::Time) -> Time {
    SystemTime::from(time.0).into()
}

/// In whole seconds, as the API server stores it.
pub(crate) fn to_api_time(time: Time) -> meta::Time {
    meta::Time(Timestamp::from_second(time.timestamp().min(Timestamp::MAX.as_second())).unwrap_or_default())
}

/// Removes null fields at every depth. The API server reads them as unset.
pub(crate) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
