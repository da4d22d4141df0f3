//! `import`: makes a pool from one cluster's manifests, or from one of Hive's own pools.

mod addresses;
mod cloud_ids;
mod cluster_name;
mod convert;
mod credentials;
mod exported;
mod fields;
mod hive;
mod keys;
mod namespaces;
mod needs;
mod notes;

mod placeholders;
mod resource_sets;
mod review;
mod rewrite;
mod roles;
mod secrets;
mod sharing;
mod source;
mod template;
#[cfg(test)]
mod tests;
mod words;

use std::path::PathBuf;

use anyhow::ensure;

use self::{
    convert::{Options, convert},
    notes::Notes,
};
use crate::{
    args::{Global, object_name},
    manifest::{self, output},
};

#[derive(clap::Args)]
pub struct Args {
    /// Files or folders with one cluster's manifests or one Hive pool, or - for standard input
    #[arg(short, long = "filename", value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// Read subfolders too
    #[arg(short = 'R', long)]
    recursive: bool,
    /// The pool's name. Defaults to that of the cluster or the Hive pool
    #[arg(long, value_name = "POOL", value_parser = object_name)]
    name: Option<String>,
    /// The pool's size. Defaults to 1, or to that of the Hive pool
    #[arg(long, value_name = "N")]
    size: Option<u32>,
    /// Keep this address, range or ID in the pool, because members can share it. May be repeated
    #[arg(long, value_name = "VALUE")]
    keep: Vec<String>,
    /// Keep the passwords and keys of a Secret that becomes a companion. Whoever can read the pool can then read them
    #[arg(long)]
    inline_credentials: bool,
    /// Give each member a namespace of its own. Defaults to true for Hive and vcluster
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    member_namespace: Option<bool>,
}

pub fn run(global: &Global, args: Args) -> anyhow::Result<()> {
    // With an empty default, an object that names no namespace is printed without one.
    let manifests = manifest::read(&args.files, args.recursive, "", &global.domain)?;
    let options = Options {
        domain: global.domain.as_str().into(),
        name: args.name,
        size: args.size,
        namespace: global.namespace.clone(),
        keep: args.keep,
        inline_credentials: args.inline_credentials,
        member_namespace: args.member_namespace,
    };
    let mut notes = Notes::default();
    let documents = convert(manifests, &options, &mut notes)?;
    let problems = needs::check(&documents, &options.domain, &mut notes)?;
    output::print_documents(global.output, &documents)?;
    notes.print();
    ensure!(problems.is_empty(), "the pool is invalid as it stands: {}", crate::terminal::plain(&problems.join("; ")));
    ensure!(
        !notes.has_todo(),
        "the pool is printed, but stays invalid until you have done what is marked \"to do\" above"
    );
    Ok(())
}
