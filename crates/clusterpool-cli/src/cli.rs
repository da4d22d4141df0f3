//! The list of commands, and the call of the one that was asked for.

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::{
    args::{Global, Name},
    commands::{
        addon, claim, controller, crds, credential, credentials, demo, dev, exec, extend, import, kubeconfig, local,
        plan, power, rollout, simulate, status,
    },
    logging,
    settings::Settings,
};

/// Keeps pools of Kubernetes clusters built ahead of need.
#[derive(Parser)]
#[command(name = "clusterpool", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Subcommand)]
pub enum Command {
    /// Fill, claim and roll a pool of real local clusters, and narrate it
    Demo,
    /// Run a local management cluster, with the controller and LocalCluster members
    Dev(dev::Args),
    /// Run the controller
    Controller(controller::Args),
    /// Print the CRDs, with those of the command kinds in --config
    Crds(Settings),
    /// Show what one reconcile would do to the objects in some files, and why
    Plan(plan::Args),
    /// Replay past claims against a pool, and say how many it serves at once and what it costs
    Simulate(simulate::Args),
    /// Print a pool made from a cluster's manifests, or from a Hive pool
    Import(import::Args),
    /// Print addons that hold some manifests, for a pool to apply in each member
    Addon(addon::Args),
    /// Claim a cluster, wait for it, and print the claim's name
    Claim(claim::Args),
    /// Wait for a claim, and print or write its cluster's kubeconfig
    Kubeconfig(kubeconfig::Args),
    /// Wait for a claim, and print its credentials unchecked, for a member that is not a cluster
    Credentials(credentials::Args),
    /// Move a claim's expiry later
    Extend(extend::Args),
    /// Put a claim's cluster to sleep. It keeps its data, and the claim's lifetime runs on
    Sleep(power::SleepArgs),
    /// Wake a claim's cluster, and wait until it is ready
    Wake(power::WakeArgs),
    /// Delete claims, and with them their clusters
    Release {
        /// The claims, each as NAME or NAMESPACE/NAME
        #[arg(required = true, value_name = "NAME")]
        names: Vec<Name>,
    },
    /// Run a command on a claimed cluster, and release it however the command ends
    Exec(Box<exec::Args>),
    /// Show or stop the background pool that `exec --local` uses
    #[command(subcommand)]
    Local(local::Command),
    /// Show the pools, or one pool's members and claims
    Status(status::Args),
    /// Follow, pause, resume or restart a pool's rollout
    #[command(subcommand)]
    Rollout(rollout::Command),
    /// Sign a CI job in to the management cluster, as a kubectl credential plugin
    #[command(subcommand)]
    Credential(credential::Command),
    /// Print a shell's completion script
    #[command(alias = "completion")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

pub async fn run(Cli { command, mut global }: Cli) -> anyhow::Result<ExitCode> {
    let is_about_claims = matches!(
        command,
        Command::Claim(_)
            | Command::Kubeconfig(_)
            | Command::Credentials(_)
            | Command::Extend(_)
            | Command::Sleep(_)
            | Command::Wake(_)
            | Command::Release { .. }
            | Command::Status(_)
    );
    if is_about_claims || matches!(&command, Command::Exec(args) if !args.is_local()) {
        global.return_to_management();
    }
    global.settle_domain()?;
    let prints_no_data = matches!(
        command,
        Command::Demo
            | Command::Dev(_)
            | Command::Controller(_)
            | Command::Credential(_)
            | Command::Credentials(_)
            | Command::Exec(_)
            | Command::Local(local::Command::Stop)
            | Command::Completions { .. }
    );
    anyhow::ensure!(!prints_no_data || global.output.is_none(), "this command prints no data, so it takes no --output");
    if !matches!(command, Command::Dev(_) | Command::Controller(_) | Command::Local(local::Command::Serve(_))) {
        logging::show_warnings();
    }
    match command {
        Command::Demo => return demo::run(&global.domain).await,
        Command::Claim(args) => return Box::pin(claim::run(&global, args)).await,
        Command::Exec(args) => return Box::pin(exec::run(&global, *args)).await,
        Command::Dev(args) => dev::run(&global.domain, args).await?,
        Command::Controller(args) => controller::run(&global, args).await?,
        Command::Local(command) => Box::pin(local::run(global, command)).await?,
        Command::Addon(args) => addon::run(&global, &args)?,
        Command::Crds(settings) => crds::run(&global.domain, &settings, global.output)?,
        Command::Plan(args) => plan::run(&global, args).await?,
        Command::Simulate(args) => simulate::run(&global, &args)?,
        Command::Import(args) => import::run(&global, args)?,
        Command::Kubeconfig(args) => kubeconfig::run(&global, args).await?,
        Command::Credential(command) => credential::run(&global, command).await?,
        Command::Credentials(args) => credentials::run(&global, args).await?,
        Command::Extend(args) => extend::run(&global, args).await?,
        Command::Sleep(args) => power::sleep(&global, args).await?,
        Command::Wake(args) => Box::pin(power::wake(&global, args)).await?,
        Command::Release { names } => claim::release(&global, &names).await?,
        Command::Status(args) => Box::pin(status::run(&global, args)).await?,
        Command::Rollout(command) => rollout::run(&global, command).await?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "clusterpool", &mut script);
            _ = std::io::Write::write_all(&mut std::io::stdout(), &script);
        }
    }
    Ok(ExitCode::SUCCESS)
}
