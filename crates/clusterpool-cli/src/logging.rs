use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

#[derive(clap::Args)]
pub struct Logging {
    /// How to write logs
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl Logging {
    pub const WARNINGS: Self = Self { log_format: LogFormat::Text, log_level: Level::WARN };

    /// Only our own crates log: at some levels, kube logs whole objects, Secrets among them.
    pub fn install(&self) {
        let registry = tracing_subscriber::registry().with(Targets::new().with_target("clusterpool", self.log_level));
        let layer = fmt::layer().with_writer(std::io::stderr).with_target(false);
        match self.log_format {
            LogFormat::Text => registry.with(layer).init(),
            LogFormat::Json => registry.with(layer.json().flatten_event(true)).init(),
        }
    }
}
