//! Finds out why etcd or a Kubernetes program stopped.

use std::{
    io::{ErrorKind, Write},
    path::Path,
};

use serde_json::Value;

/// If the folder's disk is full, says so.
pub(crate) fn of_failed_write(folder: &Path) -> Option<String> {
    let error = tempfile::tempfile_in(folder).and_then(|mut file| file.write_all(&vec![1; 1 << 20])).err()?;
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
        .then(|| format!("cannot write in {}: {error}", folder.display()))
}

/// The line of a log that gives the cause. A Go program's last lines are often those of a stack trace.
pub(crate) fn in_log(log: &str) -> String {
    let lines = || log.lines().rev().map(str::trim).filter(|line| !line.is_empty());
    // etcd's own entry has the error, which the `panic:` line after it leaves out.
    if let Some(line) = lines().find(|line| is_fatal_to_etcd(line)).or_else(|| lines().find(|line| is_fatal(line))) {
        return without_fields(line);
    }
    let mut last: Vec<_> = lines().take(2).map(without_fields).collect();
    last.reverse();
    last.join(" | ")
}

fn is_fatal_to_etcd(line: &str) -> bool {
    [r#""level":"fatal""#, r#""level":"panic""#, " C | "].iter().any(|mark| line.contains(mark))
}

fn is_fatal(line: &str) -> bool {
    // As in "F0102 15:04:05".
    let is_klog = line.strip_prefix('F').is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_digit()));
    is_klog || ["panic: ", "fatal error: ", "Error: "].iter().any(|start| line.starts_with(start))
}

/// etcd logs JSON, with a stack trace in one field.
fn without_fields(line: &str) -> String {
    let entry: Value = serde_json::from_str(line).unwrap_or_default();
    match (entry["msg"].as_str(), entry["error"].as_str()) {
        (Some(message), Some(error)) => format!("{message}: {error}"),
        (Some(message), None) => message.into(),
        _ => line.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::in_log;

    #[test]
    fn the_cause_is_found_above_a_stack_trace() {
        let trace = "\ngoroutine 1 [running]:\nmain.main()\n\tmain.go:31 +0x28\n";
        assert_eq!(in_log(&format!("starting\npanic: out of luck\n{trace}")), "panic: out of luck");
        let etcd = r#"{"level":"panic","msg":"failed to create WAL","error":"no space left","stacktrace":"a\nb"}"#;
        let log = format!("{etcd}\npanic: failed to create WAL\n{trace}");
        assert_eq!(in_log(&log), "failed to create WAL: no space left");
        assert_eq!(in_log("one\ntwo\n\nthree\n"), "two | three");
    }
}
