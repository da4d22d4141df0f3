//! Deletes the things that `dev` has made. Their members end with its management cluster, so nothing else would.

use std::{
    fs,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use clusterpool_core::unstable::Backoff;
use futures::future::join_all;

use super::{provisioner::CommandKind, spec_file::SpecFile};
use crate::terminal::note;

const PAUSE: Duration = Duration::from_millis(500);
/// A create that still runs after this long, or a thing that is still listed, is left for the next time.
const PATIENCE: Duration = Duration::from_secs(30);

/// The things that were on record at one moment.
pub struct Leftovers(Vec<SpecFile>);

impl Leftovers {
    pub fn in_folder(folder: &Path) -> anyhow::Result<Self> {
        if !folder.try_exists()? {
            return Ok(Self(Vec::new()));
        }
        let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(SpecFile(entry?.path()))).collect());
        let mut files: Vec<_> = paths.with_context(|| format!("cannot read {}", folder.display()))?;
        files.retain(|file| file.parts().is_some());
        Ok(Self(files))
    }

    /// Names each thing that it can't delete, and keeps that on record.
    pub async fn delete(self, kinds: &[Arc<CommandKind>]) -> anyhow::Result<()> {
        let delete = async |file: &SpecFile| {
            let (key, name) = file.parts().unwrap_or_default();

            let kind = kinds.iter().find(|kind| kind.name() == name).context("--config no longer has its kind");
            let outcome = async { delete(kind?, key, file).await }.await;
            outcome.inspect_err(|error| note(&format!("{name} {key} is not deleted: {error:#}"))).is_err()
        };
        let left = join_all(self.0.iter().map(delete)).await.into_iter().filter(|is_left| *is_left).count();
        ensure!(
            left == 0,
            "{left} of the things that `dev` made are left, and it tries again at its next start with this --dir"
        );
        Ok(())
    }
}

async fn delete(kind: &CommandKind, key: &str, file: &SpecFile) -> anyhow::Result<()> {
    note(&format!("Deleting {} {key}.", kind.name()));
    let (spec, started) = (fs::read(&file.0)?, Instant::now());
    while file.is_locked() && started.elapsed() < PATIENCE {
        tokio::time::sleep(PAUSE).await;
    }
    let is_being_created = file.is_locked();
    let mut outcome = kind.run_delete(key, &spec).await;
    ensure!(!is_being_created, "its create command from an earlier run has not ended; end that process");
    let (first, mut tries) = (Instant::now(), 1);
    loop {
        match kind.may_exist(key).await {
            Ok(false) if outcome.is_ok() => return file.remove(),
            // There may be nothing to delete, or the service may be down. Only a second time tells which.
            Ok(false) if first.elapsed() > PATIENCE / 10 => {
                let cause = outcome.err().map(|error| format!("{error:#}")).unwrap_or_default();
                if file.mark_as_missing()? {
                    note(&format!("{key} is not listed, and {cause}. `dev` looks for it once more at its next start."));
                    return Ok(());
                }
                note(&format!("{key} is still not listed, so it counts as gone, though {cause}"));
                return file.remove();
            }
            seen if first.elapsed() > PATIENCE => {
                outcome.and(seen)?;
                bail!("the list command still prints it");
            }
            _ => tokio::time::sleep(Backoff::new(PAUSE, PATIENCE / 6).delay(tries)).await,
        }
        tries += 1;
        if outcome.is_err() {
            outcome = kind.run_delete(key, &spec).await;
        }
    }
}
