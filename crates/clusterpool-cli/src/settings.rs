//! The controller's configuration file and feature gates. Commands that read members take them too.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, ensure};
use clusterpool::{
    Config,
    core::FeatureGates,
    kinds::{CelKind, CelKindSpec, ClusterApi, Hive, Kamaji},
};
use serde::Deserialize;

use crate::{
    args::Domain,
    command_kinds::{CommandKind, CommandKindSpec},
    manifest,
};

#[derive(Default, clap::Args)]
pub struct Settings {
    /// A file that says which kinds may be members, companions and dependencies
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// PoolPolicyAlphaOptions, PoolPolicyBetaOptions, AllAlpha and AllBeta, as A=true,B=false
    #[arg(long, value_name = "GATES")]
    feature_gates: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct File {
    built_in_kinds: Option<Vec<BuiltIn>>,
    member_kinds: Option<Vec<CelKindSpec>>,
    command_kinds: Option<Vec<CommandKindSpec>>,
    companion_kinds: Option<Vec<String>>,
    dependency_kinds: Option<Vec<String>>,
    max_pool_size: Option<u32>,
    #[serde(default)]
    kamaji_sleeps: bool,
    #[serde(default)]
    member_access: bool,
    #[serde(default)]
    member_namespaces: bool,
    member_namespace_labels: Option<Vec<String>>,
}

#[derive(Deserialize, PartialEq)]
enum BuiltIn {
    #[serde(rename = "Cluster.cluster.x-k8s.io")]
    ClusterApi,
    #[serde(rename = "ClusterDeployment.hive.openshift.io")]
    Hive,
    #[serde(rename = "TenantControlPlane.kamaji.clastix.io")]
    Kamaji,
}

impl Settings {
    pub fn has_file(&self) -> bool {
        self.config.is_some()
    }

    pub fn load(&self, domain: &Domain) -> anyhow::Result<Config> {
        Ok(self.load_with_commands(domain, &std::env::temp_dir())?.0)
    }

    /// Also returns the command kinds, which keep a file in `folder` for each of their things.
    pub fn load_with_commands(
        &self,
        domain: &Domain,
        folder: &Path,
    ) -> anyhow::Result<(Config, Vec<Arc<CommandKind>>)> {
        let gates: FeatureGates = self.feature_gates.join(",").parse().context("--feature-gates")?;
        let Some(path) = &self.config else {
            return Ok((configure(domain, File::default())?.feature_gates(gates), Vec::new()));
        };
        let mut file = read(path)?;
        let (commands, mut kinds) = (file.command_kinds.take(), Vec::new());
        let mut config = configure(domain, file).with_context(|| path.display().to_string())?;
        for (index, commands) in commands.into_iter().flatten().enumerate() {
            let place = || format!("{}: commandKinds[{index}]", path.display());
            let kind = Arc::new(CommandKind::new(commands, folder).with_context(place)?);
            config = config.provisioner(kind.clone()).with_context(place)?;
            kinds.push(kind);
        }
        Ok((config.feature_gates(gates), kinds))
    }

    /// For commands that only read, and so may be looking at `dev`.
    pub fn load_with_local_kind(&self, domain: &Domain) -> anyhow::Result<Config> {
        let config = self.load(domain)?.member_kind(clusterpool_local::LocalKind::default());
        Ok(if self.config.is_none() { config.member_access(true).member_namespaces(true) } else { config })
    }
}

fn read(path: &Path) -> anyhow::Result<File> {
    let mut documents = manifest::documents_in(path)?;
    ensure!(documents.len() <= 1, "{}: the configuration must be one document", path.display());
    let file = documents.pop().map(serde_path_to_error::deserialize).transpose();
    Ok(file.with_context(|| path.display().to_string())?.unwrap_or_default())
}

fn configure(domain: &Domain, file: File) -> anyhow::Result<Config> {
    let add = |config: Config, kind| match kind {
        BuiltIn::ClusterApi => config.member_kind(ClusterApi::default()),
        BuiltIn::Hive => config.member_kind(Hive::default()),
        BuiltIn::Kamaji => config.member_kind(Kamaji::default()),
    };
    let built_in = file.built_in_kinds.unwrap_or_else(|| vec![BuiltIn::ClusterApi, BuiltIn::Hive, BuiltIn::Kamaji]);
    let allows_kamaji = built_in.contains(&BuiltIn::Kamaji);
    let mut config = built_in.into_iter().fold(domain.config(), add).member_access(file.member_access);
    config = config.member_namespaces(file.member_namespaces);
    if let Some(keys) = file.member_namespace_labels {
        config = config.member_namespace_labels(keys);
    }
    if file.kamaji_sleeps && allows_kamaji {
        config = config.member_kind(Kamaji::default().with_sleep());
    }
    for spec in file.member_kinds.into_iter().flatten() {
        config = config.member_kind(CelKind::new(spec)?);
    }
    if let Some(most) = file.max_pool_size {
        config = config.max_pool_size(most);
    }
    if let Some(kinds) = file.companion_kinds {
        config = config.companion_kinds(kinds);
    }
    if let Some(kinds) = file.dependency_kinds {
        config = config.dependency_kinds(kinds);
    }
    Ok(config)
}
