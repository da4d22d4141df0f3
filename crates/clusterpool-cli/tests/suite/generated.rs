//! The files that are made from the code: the chart's CRDs, and the references of fields and of flags.

use std::fmt::Write;

use clusterpool_testing::*;

use crate::binary::*;

const FIELDS: &str = "# Fields

This page is made from the CRDs, so `kubectl explain` says the same. The API group is `clusterpool.rs/v1alpha1`. Hive has kinds of the same
names, so with kubectl use the short names `cpool` and `cclaim`. A pool's name has at most 63 characters.

A duration is written as in Go (`90s`, `15m`, `2h`) or with whole days (`3d`, `1d12h`), and must be above zero.
";

const FLAGS: &str = "# Commands and flags

This page is made from `clusterpool --help`. [How the commands behave](command-line.md) has what does not fit in a line.
";

/// Kubernetes' own types, which need no rows for their parts.
const WELL_KNOWN: [&str; 6] = ["conditions", "poolSelector", "namespaceSelector", "template", "object", "terms"];

fn check(path: &str, current: &str) {
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(in_repository(path), current).unwrap();
    }
    let stored = std::fs::read_to_string(in_repository(path)).unwrap_or_default();
    assert!(stored == current, "{path} is out of date. Run: UPDATE=1 cargo test --workspace --test suite generated::");
}

fn type_of(schema: &Value) -> String {
    if let Some(choices) = schema["enum"].as_array() {
        return choices.iter().filter_map(Value::as_str).map(|it| format!("`{it}`")).collect::<Vec<_>>().join(", ");
    }
    match (text(&schema["type"]), schema["maxItems"].as_u64()) {
        ("array", Some(most)) => format!("list of up to {most}"),
        ("array", None) => "list".into(),
        ("object", _) if schema["additionalProperties"].is_object() => "map".into(),
        ("string", _) if schema["format"] == "date-time" => "time".into(),
        ("string", _) if schema.to_string().contains("duration") => "duration".into(),
        ("", _) => "integer or string".into(),
        (other, _) => other.into(),
    }
}

fn add_rows(page: &mut String, object: &Value, prefix: &str) {
    for (name, schema) in object["properties"].as_object().into_iter().flatten() {
        let is_required =
            prefix.starts_with("spec") && object["required"].as_array().is_some_and(|it| it.contains(&json!(name)));
        let required = if is_required { ", required" } else { "" };
        let meaning = text(&schema["description"]).replace('\n', " ").replace('|', "\\|").replace('$', "\\$");
        assert!(!meaning.is_empty(), "{prefix}{name} has no description");
        let path = format!("{prefix}{name}");
        writeln!(page, "| `{}` | {}{required} | {meaning} |", path.split_once('.').unwrap().1, type_of(schema))
            .unwrap();
        // What the controller remembers is of no use to a reader in detail.
        let is_for_readers = prefix.starts_with("spec")
            || ["sharedLimit", "failing", "memberSteps", "limits", "power", "kubeconfigSecretRef"]
                .contains(&name.as_str());
        if is_for_readers && !WELL_KNOWN.contains(&name.as_str()) {
            add_rows(page, schema, &format!("{path}."));
            add_rows(page, &schema["items"], &format!("{path}[]."));
        }
    }
}

#[tokio::test]
async fn the_charts_crds() {
    check("examples/deploy/chart/files/crds.yaml", &run(&mut clusterpool(&["crds"])).await.ok());
}

#[tokio::test]
async fn the_reference_of_fields() {
    let mut page = FIELDS.to_owned();
    for crd in run(&mut clusterpool(&["crds", "-ojson"])).await.json()["items"].as_array().unwrap() {
        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        writeln!(page, "\n## {}\n\n{}", text(&crd["spec"]["names"]["kind"]), text(&schema["description"])).unwrap();
        for part in ["spec", "status"] {
            writeln!(page, "\n| Field of `{part}` | Type | Meaning |\n|---|---|---|").unwrap();
            add_rows(&mut page, &schema["properties"][part], &format!("{part}."));
        }
    }
    check("docs/fields.md", &page);
}

#[tokio::test]
async fn the_reference_of_flags() {
    let (mut page, mut left) = (FLAGS.to_owned(), vec![String::new()]);
    while let Some(command) = left.pop() {
        let arguments: Vec<_> = command.split_whitespace().chain(["-h"]).collect();
        let help = run(&mut clusterpool(&arguments)).await.ok();
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let below: Vec<_> =
            listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help").collect();
        left.extend(below.iter().rev().map(|name| format!("{command} {name}").trim().to_owned()));
        if command.is_empty() {
            writeln!(page, "\n```text\n{}\n```", help.trim_end()).unwrap();
        } else if below.is_empty() {
            let own =
                help.split("\nGlobal options:").next().unwrap().lines().filter(|line| !line.contains("-h, --help"));
            let own = own.map(str::trim_end).collect::<Vec<_>>().join("\n");
            writeln!(
                page,
                "\n## {command}\n\n```text\n{}\n```",
                own.trim_end().trim_end_matches("Options:").trim_end()
            )
            .unwrap();
        }
    }
    check("docs/flags.md", &page);
}
