//! Writes a cluster's kubeconfig to a file, and destroys nothing that someone else has put there.

mod written;

use std::{
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use self::written::Written;
use crate::{args::Global, connection::is_in_use};

/// The name of our entry in a kubeconfig's `extensions`. Unlike a comment, that survives an edit by kubectl.
const EXTENSION: &str = "clusterpool";

/// The flags that ask for a file.
#[derive(clap::Args)]
pub struct Destination {
    /// Write the cluster's kubeconfig to this file, with mode 0600
    #[arg(long, value_name = "FILE")]
    write_kubeconfig: Option<PathBuf>,
    /// Replace that file even if it holds something that clusterpool did not write
    #[arg(long, requires = "write_kubeconfig")]
    force: bool,
}

impl Destination {
    /// Call this before claiming, so that a bad path costs no cluster.
    pub fn prepare(&self, global: &Global) -> anyhow::Result<Option<KubeconfigFile>> {
        let Some(path) = &self.write_kubeconfig else { return Ok(None) };
        ensure!(!is_in_use(global, path), "{} is the kubeconfig in use; write to another file", path.display());
        if path.symlink_metadata().is_ok_and(|existing| !existing.is_file()) {
            bail!("cannot write {}: it is not a plain file", path.display());
        }
        let path = std::path::absolute(path)?;
        // This draft goes at once, so that a wait which is killed leaves nothing.
        draft(&path)?;
        Ok(Some(KubeconfigFile { path, force: self.force }))
    }
}

/// What our extension holds.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Marker {
    claim_uid: String,
    written: Written,
}

/// The file of `--write-kubeconfig`.
pub struct KubeconfigFile {
    path: PathBuf,
    force: bool,
}

impl KubeconfigFile {
    /// Fails if the kubeconfig of a new claim could not be written here.
    pub fn ensure_replaceable(&self) -> anyhow::Result<()> {
        self.earlier_copy(None).map(drop)
    }

    /// Fails if the kubeconfig of this claim could not be written here.
    pub fn ensure_writable_for(&self, claim_uid: &str) -> anyhow::Result<()> {
        self.earlier_copy(Some(claim_uid)).map(drop)
    }

    /// A file that was written for the same claim gets only the new credentials.
    pub fn write(&self, claim_uid: &str, kubeconfig: &str) -> anyhow::Result<()> {
        let new = parse(kubeconfig.as_bytes())?;
        // The file is read again, since it may have changed during a long wait.
        let (mut config, written) = if let Some((mut config, earlier)) = self.earlier_copy(Some(claim_uid))? {
            let written = earlier.refresh(&mut config, &new);
            (config, written)
        } else {
            let written = Written::of(&new);
            (new, written)
        };
        let mut extensions = config["extensions"].as_array().cloned().unwrap_or_default();
        extensions.retain(|extension| extension["name"] != EXTENSION);
        extensions.push(json!({"name": EXTENSION, "extension": Marker { claim_uid: claim_uid.into(), written }}));
        config["extensions"] = extensions.into();
        write_privately(&self.path, &serde_saphyr::to_string(&config)?)
    }

    /// The file's content if it was written for this claim, or `None` if it may be replaced.
    fn earlier_copy(&self, claim_uid: Option<&str>) -> anyhow::Result<Option<(Value, Written)>> {
        if self.force {
            return Ok(None);
        }
        // An empty file, as from `mktemp`, has nothing to lose.
        let Some(bytes) = read(&self.path)?.filter(|bytes| !bytes.trim_ascii().is_empty()) else { return Ok(None) };
        let config = parse(&bytes).unwrap_or_default();
        let ours = config["extensions"].as_array().into_iter().flatten().find(|entry| entry["name"] == EXTENSION);
        let (path, advice) = (self.path.display(), "write to another file, or pass --force to replace it");
        let Some(marker) = ours.and_then(|entry| Marker::deserialize(&entry["extension"]).ok()) else {
            bail!("{path} exists, and does not say that clusterpool wrote it; {advice}");
        };
        if claim_uid == Some(&marker.claim_uid) {
            return Ok(Some((config, marker.written)));
        }
        match marker.written.first_addition(&config) {
            Some(addition) => bail!("{path} has {addition} that clusterpool did not write; {advice}"),
            None => Ok(None),
        }
    }
}

/// The file that `exec` gives its command, which may edit it.
pub struct JobKubeconfig {
    path: PathBuf,
    /// As the Secret last had it.
    source: String,
    written: Written,
}

impl JobKubeconfig {
    pub fn create(path: &Path, kubeconfig: String) -> anyhow::Result<Self> {
        let written = Written::of(&parse(kubeconfig.as_bytes())?);
        write_privately(path, &kubeconfig)?;
        Ok(Self { path: path.into(), source: kubeconfig, written })
    }

    /// Without the command's own edits.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Brings in what has changed in the Secret, and keeps what the command has changed in the file.
    pub fn refresh(&mut self, kubeconfig: String) -> anyhow::Result<()> {
        if kubeconfig == self.source {
            return Ok(());
        }
        let Some(bytes) = read(&self.path)? else {
            *self = Self::create(&self.path, kubeconfig)?;
            return Ok(());
        };
        let mut config = parse(&bytes).with_context(|| format!("cannot read {}", self.path.display()))?;
        let written = self.written.refresh(&mut config, &parse(kubeconfig.as_bytes())?);
        let text = serde_saphyr::to_string(&config)?;
        ensure!(read(&self.path)? == Some(bytes), "the command is changing {}", self.path.display());
        write_privately(&self.path, &text)?;
        (self.source, self.written) = (kubeconfig, written);
        Ok(())
    }
}

fn read(path: &Path) -> anyhow::Result<Option<Vec<u8>>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

pub fn parse(bytes: &[u8]) -> anyhow::Result<Value> {
    // The parser's own error would quote the credentials.
    serde_saphyr::from_slice(bytes).ok().filter(Value::is_object).context("it is not a kubeconfig")
}

/// Replaces whatever is there. The file appears whole, and with mode 0600.
pub fn write_privately(path: &Path, text: &str) -> anyhow::Result<()> {
    let mut draft = draft(path)?;
    let written = draft.as_file_mut().write_all(text.as_bytes());
    let written = written.and_then(|()| draft.persist(path).map_err(|refused| refused.error));
    written.map(drop).with_context(|| format!("cannot write {}", path.display()))
}

fn draft(path: &Path) -> anyhow::Result<NamedTempFile> {
    let draft = NamedTempFile::new_in(path.parent().unwrap_or(path));
    draft.map_err(|error| anyhow!("cannot write {}: {}", path.display(), error.kind()))
}
