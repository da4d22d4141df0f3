//! Bytes to documents, read as kubectl reads them, within limits.

use std::io::Read;

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::Value;

/// Ten thousand members of 20 KB fit.
const MOST_BYTES: usize = 256 << 20;
const MOST_DEPTH: usize = 100;
/// How many values aliases may add, and how much text, beyond what the file itself holds.
const MOST_ALIASED_VALUES: usize = 500_000;
const MOST_ALIASED_BYTES: usize = 32 << 20;

pub(super) fn documents(source: impl Read) -> anyhow::Result<Vec<Value>> {
    let mut bytes = Vec::new();
    source.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MOST_BYTES, "it is larger than the limit of {} MiB", MOST_BYTES >> 20);
    let text = text(bytes)?;
    // Files that were joined with `cat` have a BOM at the start of each.
    let text = text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n");

    let json = || serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<Vec<Value>, _>>().ok();
    let as_json = text.trim_start().starts_with(['{', '[']).then(json).flatten();
    let mut documents = as_json.map_or_else(|| yaml(&text), Ok)?;
    ensure!(documents.iter().all(|it| depth(it) <= MOST_DEPTH), "its nesting is deeper than the limit of {MOST_DEPTH}");
    documents.retain(|document| !document.is_null());
    Ok(documents)
}

/// PowerShell's `>` writes UTF-16.
fn text(bytes: Vec<u8>) -> anyhow::Result<String> {
    let unit: fn([u8; 2]) -> u16 = match bytes[..] {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => {
            return String::from_utf8(bytes).map_err(|error| {
                let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
                anyhow!("line {} is not UTF-8 text; save the file as UTF-8", valid.split(|byte| *byte == b'\n').count())
            });
        }
    };
    let (pairs, []) = bytes.as_chunks() else { bail!("it is not valid UTF-16") };
    char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().context("it is not valid UTF-16")
}

fn yaml(text: &str) -> anyhow::Result<Vec<Value>> {
    let most_values = 2 * text.len() + MOST_ALIASED_VALUES;
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MOST_DEPTH,
            max_documents: usize::MAX,
            max_events: 2 * most_values,
            max_nodes: most_values,
            max_total_scalar_bytes: text.len() + MOST_ALIASED_BYTES,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MOST_ALIASED_VALUES },
        // kubectl reads 0644 as octal.
        legacy_octal_numbers: true,
        // The lines around an error may be a Secret's.
        with_snippet: false,
    };
    serde_saphyr::from_str_multiple_with_options(text, options).map_err(|error| {
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let message: String = crate::terminal::plain(&message).chars().take(300).collect();
        if !message.contains("too large or too complex") {
            return anyhow!(message);
        }
        let mib = MOST_ALIASED_BYTES >> 20;
        anyhow!("it is past the limit on nesting ({MOST_DEPTH}) or on aliases ({MOST_ALIASED_VALUES} values, {mib} MiB): {message}")
    })
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
