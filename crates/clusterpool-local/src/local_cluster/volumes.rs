//! The folders that stand for PersistentVolumeClaims. Each lasts as long as its claim.

use std::{
    collections::HashMap,
    path::PathBuf,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use anyhow::{Context, ensure};
use futures::StreamExt;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::{
    Api, Client, ResourceExt,
    runtime::{WatchStreamExt, watcher},
};

use crate::process::Scratch;

pub(super) struct Volumes {
    client: Client,
    parent: PathBuf,
    by_claim_uid: Mutex<HashMap<String, Arc<Scratch>>>,
}

impl Volumes {
    pub fn new(client: Client, parent: PathBuf) -> Self {
        Self { client, parent, by_claim_uid: Mutex::default() }
    }

    /// The claim's folder, which no other cluster gets until this one drops it.
    pub async fn take(&self, namespace: &str, name: &str) -> anyhow::Result<Arc<Scratch>> {
        let claim = Api::<PersistentVolumeClaim>::namespaced(self.client.clone(), namespace).get_opt(name).await?;
        let uid = claim.filter(|claim| claim.metadata.deletion_timestamp.is_none()).and_then(|claim| claim.uid());
        let uid = uid.with_context(|| format!("waiting for PersistentVolumeClaim {name}"))?;
        let mut volumes = self.lock();
        if let Some(volume) = volumes.get(&uid) {
            ensure!(Arc::strong_count(volume) == 1, "another cluster is using PersistentVolumeClaim {name}");
            return Ok(volume.clone());
        }
        let volume = Arc::new(Scratch::new(&self.parent)?);
        volumes.insert(uid, volume.clone());
        Ok(volume)
    }

    /// Runs until dropped.
    pub async fn forget_deleted(&self) {
        let claims = Api::<PersistentVolumeClaim>::all(self.client.clone());
        let mut events = pin!(watcher(claims, watcher::Config::default()).default_backoff());
        while let Some(event) = events.next().await {
            if let Ok(watcher::Event::Delete(claim)) = event {
                self.lock().remove(&claim.uid().unwrap_or_default());
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Arc<Scratch>>> {
        self.by_claim_uid.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
