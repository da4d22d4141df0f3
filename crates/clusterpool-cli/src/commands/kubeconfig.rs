//! `kubeconfig`.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use clusterpool::api::Duration;

use super::claim_wait::Waiter;
use crate::{
    args::{Global, Plugins, object_name},
    connection::{Connection, is_in_use},
    kubeconfig_file::KubeconfigFile,
    terminal::{print, print_data},
};

#[derive(clap::Args)]
pub struct Args {
    /// The claim
    #[arg(value_parser = object_name)]
    name: String,
    /// Write it here, with mode 0600, and not to stdout
    #[arg(long, value_name = "FILE")]
    write_kubeconfig: Option<PathBuf>,
    /// Give up after this long. The claim stays
    #[arg(long, value_name = "DURATION", default_value = "2h")]
    timeout: Duration,
    #[command(flatten)]
    plugins: Plugins,
}

pub async fn run(global: &Global, args: Args) -> anyhow::Result<()> {
    let file = args.write_kubeconfig.as_deref().map(|path| destination(global, path)).transpose()?;
    let connection = Connection::open_without_retries(global).await?;
    let claims = args.plugins.allow_on(connection.claims());
    let claim = connection.insist(args.timeout.into(), async || claims.get(&args.name).await).await?;
    let (_, kubeconfig) = Waiter::new(&connection, &claim, args.timeout).kubeconfig().await?;
    match (file, global.output) {
        (Some(file), _) => file.write(&kubeconfig),
        (None, Some(format)) => print_data(format, &serde_saphyr::from_str::<serde_json::Value>(&kubeconfig)?),
        (None, None) => print(&kubeconfig),
    }
}

/// The file of `--write-kubeconfig`.
pub fn destination(global: &Global, path: &Path) -> anyhow::Result<KubeconfigFile> {
    ensure!(!is_in_use(global, path), "{} is the kubeconfig in use; write to another file", path.display());
    KubeconfigFile::prepare(path)
}
