use std::{
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail};
use tempfile::NamedTempFile;

/// A file that appears whole and with mode 0600. `prepare` comes before the claim, so that a bad path costs no cluster.
pub struct KubeconfigFile {
    path: PathBuf,
    draft: NamedTempFile,
}

impl KubeconfigFile {
    pub fn prepare(path: &Path) -> anyhow::Result<Self> {
        if path.symlink_metadata().is_ok_and(|existing| !existing.is_file()) {
            bail!("cannot write {}: it is not a plain file", path.display());
        }
        let path = std::path::absolute(path)?;
        let draft = NamedTempFile::new_in(path.parent().unwrap_or(&path));
        let draft = draft.map_err(|error| anyhow!("cannot write {}: {}", path.display(), error.kind()))?;
        Ok(Self { path, draft })
    }

    pub fn write(mut self, kubeconfig: &str) -> anyhow::Result<()> {
        self.draft.write_all(kubeconfig.as_bytes())?;
        self.draft.persist(&self.path).map(drop).with_context(|| format!("cannot write {}", self.path.display()))
    }
}
