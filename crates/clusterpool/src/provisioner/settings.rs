//! What a [`Runner`](super::Runner) can be told.

use std::time::Duration;

use kube::core::GroupVersionKind;

use crate::{
    Error,
    k8s::names::{is_dns_subdomain, is_label_key},
};

#[derive(Debug)]
pub(super) struct Settings {
    pub namespace: Option<String>,
    pub finalizer: String,
    pub concurrency: u16,
    pub call_timeout: Duration,
    pub poll_interval: Duration,
    pub create_lands_within: Duration,
}

impl Settings {
    pub fn new(gvk: &GroupVersionKind) -> Self {
        Self {
            namespace: None,
            finalizer: format!("{}/provisioner", gvk.group),
            concurrency: 16,
            call_timeout: Duration::from_secs(30),
            poll_interval: Duration::from_secs(10),
            create_lands_within: Duration::from_mins(5),
        }
    }

    pub fn check(&self) -> Result<(), Error> {
        if let Some(namespace) = self.namespace.as_ref().filter(|name| !is_dns_subdomain(name)) {
            return Err(Error::Config(format!("{namespace:?} is not a namespace name")));
        }
        if !is_label_key(&self.finalizer) || !self.finalizer.contains('/') {
            return Err(Error::Config(format!("the finalizer {:?} must be like example.com/name", self.finalizer)));
        }
        if self.concurrency == 0 || self.call_timeout.is_zero() || self.poll_interval.is_zero() {
            return Err(Error::Config("concurrency, call_timeout and poll_interval must be above zero".into()));
        }
        Ok(())
    }
}
