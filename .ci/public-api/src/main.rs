//! Lists a crate's public API, and finds what a newer listing breaks.

mod compare;
mod listing;
mod paths;

use std::{env, error::Error, fs, process::ExitCode};

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    match &arguments[..] {
        [command, json] if command == "list" => {
            println!("{}", listing::list(json)?.join("\n"));
            Ok(ExitCode::SUCCESS)
        }
        [command, json, released] if command == "check" => {
            let released = fs::read_to_string(released).map_err(|error| format!("{released}: {error}"))?;
            let breaks = compare::breaks(&released, &listing::list(json)?.join("\n"));
            for finding in &breaks {
                println!("{finding}");
            }
            Ok(if breaks.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
        }
        _ => Err("usage: list RUSTDOC_JSON | check RUSTDOC_JSON RELEASED_LISTING".into()),
    }
}
