//! Series under one prefix, which are in a registry for as long as this lives.

use prometheus::{Opts, Registry, core::Collector};

pub(super) struct Registration {
    registry: Registry,
    prefix: String,
    collectors: Vec<Box<dyn Collector>>,
}

impl Registration {
    pub fn new(registry: &Registry, prefix: &str) -> Self {
        Self { registry: registry.clone(), prefix: prefix.into(), collectors: Vec::new() }
    }

    pub fn make<C: Collector + Clone + 'static>(
        &mut self,
        (name, help): (&str, &str),
        new: impl FnOnce(Opts) -> prometheus::Result<C>,
    ) -> prometheus::Result<C> {
        self.add(new(Opts::new(name, help).namespace(&self.prefix))?)
    }

    pub fn add<C: Collector + Clone + 'static>(&mut self, collector: C) -> prometheus::Result<C> {
        self.registry.register(Box::new(collector.clone()))?;
        self.collectors.push(Box::new(collector.clone()));
        Ok(collector)
    }
}

/// So that a controller can be started again on the same registry.
impl Drop for Registration {
    fn drop(&mut self) {
        for collector in self.collectors.drain(..) {
            _ = self.registry.unregister(collector);
        }
    }
}
