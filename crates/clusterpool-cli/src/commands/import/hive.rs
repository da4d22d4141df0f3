//! Hive's own pools, and install configs.

use anyhow::{Context, bail, ensure};
use serde_json::{Map, Value, json};

use super::{
    fields::remove,
    notes::Notes,
    placeholders::Placeholders,
    secrets::{set_text, text_of},
    source::Source,
};
use crate::{
    manifest::{documents_in_text, identity, output::yaml},
    terminal::plain,
};

/// Stands for the name of a Hive pool's cluster, until the placeholder takes its place.
const STAND_IN: &str = "member-0-of-the-pool";
pub const CONFIG_KEY: &str = "install-config.yaml";
const HIBERNATING_PLATFORMS: [&str; 4] = ["aws", "azure", "gcp", "ibmcloud"];
const CONFIG_NAME: &str = "/spec/provisioning/installConfigSecretRef/name";

/// Turns the source into one cluster as Hive's pool would make it. Returns the fields that our pool takes over.
pub fn unfold_pool(
    source: &mut Source,
    placeholders: &mut Placeholders,
    notes: &mut Notes,
) -> anyhow::Result<Map<String, Value>> {
    let mut pool = source.cluster.take();
    let mut take = |field: &str| remove(&mut pool, &format!("/spec/{field}"));
    let mut ours = Map::new();
    for field in ["size", "maxSize", "maxConcurrent", "claimLifetime", "runningCount"] {
        ours.insert(field.into(), take(field));
    }
    // Hive keeps none awake by default, and reads a timeout of zero as none.
    if ours["runningCount"].is_null() {
        ours["runningCount"] = 0.into();
    }
    let resume_timeout = take("hibernationConfig/resumeTimeout");
    if resume_timeout != "0s" && resume_timeout != "0" {
        ours.insert("resumeTimeout".into(), resume_timeout);
    }
    ours.retain(|_, value| !value.is_null());

    let config_name = format!("{STAND_IN}-install-config");
    let mut cluster = json!({
        "apiVersion": "hive.openshift.io/v1",
        "kind": "ClusterDeployment",
        "metadata": {"name": STAND_IN, "labels": take("labels"), "annotations": take("annotations")},
        "spec": {
            "baseDomain": take("baseDomain"),
            "platform": take("platform"),
            "hibernateAfter": take("hibernateAfter"),
            "pullSecretRef": take("pullSecretRef"),
            "installAttemptsLimit": take("installAttemptsLimit"),
            "provisioning": {
                "imageSetRef": take("imageSetRef"),
                "installerEnv": take("installerEnv"),
                "installConfigSecretRef": {"name": config_name},
            },
        },
    });
    for part in ["/metadata", "/spec", "/spec/provisioning"] {
        if let Some(Value::Object(fields)) = cluster.pointer_mut(part) {
            fields.retain(|_, value| !value.is_null());
        }
    }
    for field in ["labels", "annotations"] {
        ensure!(
            cluster["metadata"].get(field).is_none_or(Value::is_object),
            "the Hive pool's spec.{field} must be a map"
        );
    }
    for field in ["baseDomain", "platform"] {
        ensure!(cluster["spec"].get(field).is_some(), "the Hive pool has no spec.{field}");
    }

    if !can_hibernate(&cluster) {
        ours.retain(|field, _| field != "runningCount" && field != "resumeTimeout");
        notes.note("runningCount and resumeTimeout are left out, since Hive can't hibernate clusters on this platform");
    }

    let mut config = match take("installConfigSecretTemplateRef")["name"].as_str() {
        Some(name) => source.others.remove(find_config(&source.others, name)?),
        None => default_config(&cluster["spec"]["platform"], notes)?,
    };
    config["metadata"] = json!({"name": config_name});
    source.others.push(config);
    if take("skipMachinePools") != true {
        notes.note("Hive's pool also makes a worker MachinePool. Members get only the install config's workers");
    }
    note_leftovers(&pool["spec"], placeholders, notes);
    if let Some(namespace) = pool["metadata"].get("namespace") {
        cluster["metadata"]["namespace"] = namespace.clone();
    }
    source.cluster = cluster;
    Ok(ours)
}

fn can_hibernate(cluster: &Value) -> bool {
    HIBERNATING_PLATFORMS.iter().any(|platform| cluster["spec"]["platform"].get(platform).is_some())
}

/// Moves `hibernateAfter` from the cluster to our pool, which applies it to claimed members.
pub fn move_hibernate_after(cluster: &mut Value, spec: &mut Map<String, Value>, notes: &mut Notes) {
    let period = remove(cluster, "/spec/hibernateAfter");
    if period.is_null() {
        return;
    }
    if !can_hibernate(cluster) {
        notes.note("hibernateAfter is left out, since Hive can't hibernate clusters on this platform");
    } else if period == "0s" || period == "0" {
        notes.warn("hibernateAfter is left out, since it is zero, and no claim could use its cluster");
    } else {
        spec.insert("hibernateAfter".into(), period);
    }
}

fn note_leftovers(spec: &Value, placeholders: &mut Placeholders, notes: &mut Notes) {
    let is_empty = |value: &Value| value.is_null() || *value == json!({}) || *value == json!([]);
    for (field, _) in spec.as_object().into_iter().flatten().filter(|(_, value)| !is_empty(value)) {
        let start = format!("the Hive pool's spec.{field} is not carried over");
        // Without their patches, members would not be the clusters that Hive's pool makes.
        match field.as_str() {
            "inventory" => placeholders.add_task(format!(
                "{start}: write an inventory, and put $(SLOT.key) in the install config where each entry patched it"
            )),
            "customizationRef" => placeholders.add_task(format!("{start}: make its patches in the install config")),
            _ => notes.warn(&format!("{start}: it has no counterpart here")),
        }
    }
}

fn find_config(objects: &[Value], name: &str) -> anyhow::Result<usize> {
    let found = objects.iter().position(|object| object["kind"] == "Secret" && identity(object).name == name);
    let name = plain(name);
    found.with_context(|| {
        format!("the install config is not in the input; add the output of `kubectl get secret {name} -o yaml`")
    })
}

fn default_config(platform: &Value, notes: &mut Notes) -> anyhow::Result<Value> {
    let platform = match (platform.get("aws"), platform.get("azure")) {
        (Some(aws), _) => json!({"aws": {"region": aws["region"]}}),
        (_, Some(azure)) => {
            json!({"azure": {"region": azure["region"], "baseDomainResourceGroupName": azure["baseDomainResourceGroupName"]}})
        }
        _ => bail!(
            "the Hive pool has no installConfigSecretTemplateRef. Set it to the install config Secret of one of its \
             clusters, and add that Secret to the input"
        ),
    };
    notes.warn("the Hive pool has no install config, so members get the installer's default machines, not Hive's");
    let config = yaml(&json!({"apiVersion": "v1", "platform": platform}))?;
    Ok(json!({"apiVersion": "v1", "kind": "Secret", "stringData": {CONFIG_KEY: config}}))
}

/// Gives the cluster one name, in its metadata, its spec and its install config.
pub fn align_names(source: &mut Source, notes: &mut Notes) -> anyhow::Result<()> {
    let name = source.cluster["metadata"]["name"].clone();
    source.cluster["spec"]["clusterName"] = name.clone();
    let Some(config_name) = source.cluster.pointer(CONFIG_NAME).and_then(Value::as_str) else { return Ok(()) };
    let index = find_config(&source.others, config_name)?;
    let secret = &mut source.others[index];
    let text =
        text_of(secret, CONFIG_KEY).with_context(|| format!("the install config's Secret has no key {CONFIG_KEY}"))?;
    let mut config = match &mut documents_in_text(&text).context(CONFIG_KEY)?[..] {
        [config] if config.is_object() => config.take(),
        _ => bail!("{CONFIG_KEY} must be one YAML map"),
    };
    config["metadata"] = json!({"name": name});
    config["baseDomain"] = source.cluster["spec"]["baseDomain"].clone();
    if source.cluster["spec"]["pullSecretRef"].is_object() && !remove(&mut config, "/pullSecret").is_null() {
        notes.note("the install config's pullSecret is left out, since Hive adds that of pullSecretRef");
    }
    set_text(secret, CONFIG_KEY, &yaml(&config)?);
    Ok(())
}
