use std::{
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail};
use tempfile::NamedTempFile;

/// A file that appears whole and with mode 0600. `prepare` comes before the claim, so that a bad path costs no cluster.
pub struct KubeconfigFile {
    path: PathBuf,
}

impl KubeconfigFile {
    pub fn prepare(path: &Path) -> anyhow::Result<Self> {
        if path.symlink_metadata().is_ok_and(|existing| !existing.is_file()) {
            bail!("cannot write {}: it is not a plain file", path.display());
        }
        let file = Self { path: std::path::absolute(path)? };
        // This draft goes at once, so that a wait which is killed leaves nothing.
        file.draft()?;
        Ok(file)
    }

    pub fn write(self, kubeconfig: &str) -> anyhow::Result<()> {
        let mut draft = self.draft()?;
        let written = draft.as_file_mut().write_all(kubeconfig.as_bytes());
        let written = written.and_then(|()| draft.persist(&self.path).map_err(|refused| refused.error));
        written.map(drop).with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn draft(&self) -> anyhow::Result<NamedTempFile> {
        let draft = NamedTempFile::new_in(self.path.parent().unwrap_or(&self.path));
        draft.map_err(|error| anyhow!("cannot write {}: {}", self.path.display(), error.kind()))
    }
}
