//! `addon`: packs files into addons.

use std::{fmt::Write, path::PathBuf};

use anyhow::ensure;
use clusterpool::AddonFiles;
use serde_json::json;

use crate::{
    args::{Global, object_name},
    manifest::output::print_documents,
    terminal::note,
};

#[derive(clap::Args)]
pub struct Args {
    /// The addon's name. If the files need several addons, each gets a number after it
    #[arg(value_parser = object_name)]
    name: String,
    /// A file of manifests, a folder of them, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "PATH", required = true, num_args = 1..)]
    paths: Vec<PathBuf>,
}

pub fn read(paths: &[PathBuf]) -> anyhow::Result<AddonFiles> {
    let mut files = AddonFiles::default();
    for path in paths {
        if path.as_os_str() == "-" { files.add_from("stdin", std::io::stdin())? } else { files.add_path(path)? }
    }
    ensure!(paths.is_empty() || files.objects() > 0, "the files hold no object to apply");
    Ok(files)
}

pub fn run(global: &Global, args: &Args) -> anyhow::Result<()> {
    let files = read(&args.paths)?;
    let mut addons = files.pack(&args.name, global.domain.as_str())?;
    let mut advice = format!(
        "The files hold {} object{}. List these addons in the pool, in this order:\n  addons:",
        files.objects(),
        if files.objects() == 1 { "" } else { "s" }
    );
    for addon in &mut addons {
        _ = write!(
            advice,
            "\n    - {{kind: {}, name: {}}}",
            addon["kind"].as_str().unwrap_or_default(),
            addon["metadata"]["name"]
        );
        if let Some(namespace) = &global.namespace {
            addon["metadata"]["namespace"] = json!(namespace);
        }
    }
    print_documents(global.output, &addons)?;
    note(&format!("{advice}\nAdd `wait: true` to each if the pool should wait until those objects are ready."));
    Ok(())
}
