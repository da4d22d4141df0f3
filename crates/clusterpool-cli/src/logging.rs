use std::fmt::Write;

use tracing::{Event, Level, Subscriber, field::Field};
use tracing_subscriber::{Layer, filter::Targets, fmt, layer::Context, prelude::*};

use crate::terminal::{note, plain};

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

/// For commands that keep no log: the library's warnings, in the same form as the command's own.
pub fn show_warnings() {
    tracing_subscriber::registry().with(Targets::new().with_target("clusterpool", Level::WARN)).with(Warnings).init();
}

struct Warnings;

impl<S: Subscriber> Layer<S> for Warnings {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = String::from("warning:");
        event.record(&mut |field: &Field, value: &dyn std::fmt::Debug| {
            _ = match field.name() {
                "message" => write!(line, " {value:?}"),
                name => write!(line, " {name}={value:?}"),
            };
        });
        note(&plain(&line));
    }
}
