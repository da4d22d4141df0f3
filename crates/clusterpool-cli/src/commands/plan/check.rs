//! `plan --check`: fails a pull request's CI if a pool is invalid.

use anyhow::ensure;

use super::explain::Explanation;
use crate::terminal::{note, plain};

pub fn check(explanations: &[Explanation], is_live: bool) -> anyhow::Result<()> {
    let mut invalid = Vec::new();
    for Explanation { pool, problems, missing, .. } in explanations {
        for problem in problems {
            // Secrets are seldom kept beside the pools that need them.
            if !is_live && missing.contains(problem) {
                note(&plain(&format!("warning: pool {pool}: {problem} from the files, and must exist in the cluster")));
            } else {
                invalid.push(plain(&format!("pool {pool} is invalid: {problem}")));
            }
        }
    }
    ensure!(invalid.is_empty(), "{}", invalid.join("\nerror: "));
    Ok(())
}
