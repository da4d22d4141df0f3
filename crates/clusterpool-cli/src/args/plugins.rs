//! The flag of the commands that hand over a member's kubeconfig.

use std::fmt::Write;

use clap::builder::NonEmptyStringValueParser;
use clusterpool::Claims;

use crate::terminal::shell_word;

#[derive(clap::Args)]
pub struct Plugins {
    /// Let the cluster's kubeconfig run this credential plugin: a program and all its arguments, with * for a value.
    /// Can be repeated
    #[arg(long = "allow-plugin", value_name = "COMMAND", value_parser = NonEmptyStringValueParser::new())]
    allowed_plugins: Vec<String>,
}

impl Plugins {
    pub fn allow_on(&self, mut claims: Claims) -> Claims {
        for command_line in &self.allowed_plugins {
            claims = claims.allow_plugin(command_line);
        }
        claims
    }

    /// What to append to a command that is suggested to the user.
    pub fn as_flags(&self) -> String {
        let mut flags = String::new();
        for command_line in &self.allowed_plugins {
            _ = write!(flags, " --allow-plugin={}", shell_word(command_line));
        }
        flags
    }
}
