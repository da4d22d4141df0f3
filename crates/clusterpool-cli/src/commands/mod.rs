pub mod claim;
pub mod controller;
mod demo;
pub mod dev;
pub mod exec;
pub mod plan;
pub mod rollout;
mod selector;
pub mod status;

use std::process::ExitCode;

use clap::CommandFactory;
use serde_json::json;

use crate::{
    cli::{Cli, Command},
    logging::Logging,
    terminal::{Format, print, print_data},
};

pub async fn run(Cli { command, global }: Cli) -> anyhow::Result<ExitCode> {
    if !matches!(command, Command::Dev(_) | Command::Controller(_)) {
        Logging::WARNINGS.install();
    }
    match command {
        Command::Demo => return demo::run().await,
        Command::Claim(args) => return claim::run(&global, args).await,
        Command::Exec(args) => return Box::pin(exec::run(&global, args)).await,
        Command::Dev(args) => dev::run(args).await?,
        Command::Controller(args) => controller::run(&global, args).await?,
        Command::Crds => crds(global.output)?,
        Command::Plan(args) => plan::run(&global, args).await?,
        Command::Release { names } => claim::release(&global, &names).await?,
        Command::Status(args) => status::run(&global, args).await?,
        Command::Rollout(command) => rollout::run(&global, command).await?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "clusterpool", &mut script);
            _ = std::io::Write::write_all(&mut std::io::stdout(), &script);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn crds(format: Option<Format>) -> anyhow::Result<()> {
    let crds = clusterpool::Config::default().crds();
    if format == Some(Format::Json) {
        return print_data(Format::Json, &json!({"apiVersion": "v1", "kind": "List", "items": crds}));
    }
    print(&serde_saphyr::to_string_multiple(&crds)?)
}
