//! The steps from the objects that were read to those that are printed.

use std::collections::BTreeSet;

use anyhow::ensure;
use serde_json::{Map, Value, json};

use super::{
    cluster_name::{ClusterName, MEMBER_NAME},
    credentials, exported,
    fields::remove,
    hive, namespaces,
    notes::{Notes, some_of, title},
    placeholders::Placeholders,
    resource_sets, review,
    rewrite::{Names, Rewritten},
    roles, secrets,
    sharing::Survey,
    source::{Provisioner, Source},
    template,
};
use crate::manifest::{Manifest, identity};

/// As in the ClusterPool CRD.
const MOST_DEPENDENCIES: usize = 32;
const LONGEST_NAME: usize = 63;
/// OpenShift allows 54 characters, and a member's name has 7 more than its pool's.
const LONGEST_HIVE_NAME: usize = 47;
/// A working day. With no lifetime, a claim that is forgotten would keep its cluster for ever.
const CLAIM_LIFETIME: &str = "8h";

#[derive(Default)]
pub struct Options {
    /// The API group of pools.
    pub domain: String,
    pub name: Option<String>,
    pub size: Option<u32>,
    pub namespace: Option<String>,
    /// The addresses, ranges and IDs that members may share.
    pub keep: Vec<String>,
    pub inline_credentials: bool,
    /// Unset, the provisioner decides.
    pub member_namespace: Option<bool>,
}

/// Returns the shared objects, and last the pool.
pub fn convert(manifests: Vec<Manifest>, options: &Options, notes: &mut Notes) -> anyhow::Result<Vec<Value>> {
    let mut source = Source::find(manifests, notes)?;
    let is_hive = matches!(source.provisioner, Provisioner::Hive | Provisioner::HivePool);
    let has_member_namespaces = wants_member_namespaces(&source, options, notes);
    let live_ids = exported::clean(&mut source, options, notes);
    let mut placeholders = Placeholders::default();
    let pool_name = pool_name(&source, options, if is_hive { LONGEST_HIVE_NAME } else { LONGEST_NAME }, notes)?;
    let (mut metadata, mut spec) = (json!({}), Map::new());
    if source.provisioner == Provisioner::HivePool {
        metadata = source.cluster["metadata"].clone();
        spec = hive::unfold_pool(&mut source, &mut placeholders, notes)?;
    }
    if is_hive {
        hive::align_names(&mut source, notes)?;
        hive::move_hibernate_after(&mut source.cluster, &mut spec, notes);
    }
    template::make_poolable(source.provisioner, &mut source.cluster, notes);

    let cluster_name = identity(&source.cluster).name.to_owned();
    let cluster = ClusterName(&cluster_name);
    let mut objects: Vec<_> = [source.cluster].into_iter().chain(source.others).collect();
    let survey = Survey::new(&objects, live_ids, &options.keep);
    for object in &mut objects {
        secrets::reveal(object, &|text| cluster.is_in(text) || survey.may_change(text));
    }
    let names = roles::assign(cluster, &objects, &pool_name, &survey)?;
    let (own, shared): (Vec<_>, Vec<_>) = (0..objects.len()).partition(|index| names.is_per_member(*index));
    let mut own: Vec<_> = own.into_iter().map(|index| names.rewrite_for_member(index)).collect();
    review::member_objects(&own, cluster, notes);

    let mut documents = Vec::new();
    for index in shared {
        documents.push(beside_pool(&names, &objects, index, notes));
        survey.check_shared(&objects[index], &mut placeholders);
    }
    review::pod_network(&objects, notes);
    review::shared_objects(&own, &names, &objects, notes);
    let dependencies = dependencies(&own, &names, &objects, notes);
    if !dependencies.is_empty() {
        spec.insert("dependsOn".into(), dependencies.into());
    }
    documents.extend(resource_sets::share(&mut own, &options.domain, &pool_name, notes));
    set_size_and_lifetime(&mut spec, options, notes)?;
    let namespace = options.namespace.as_deref().unwrap_or(identity(&objects[0]).namespace);
    if has_member_namespaces {
        let referred_to =
            own.iter().flat_map(|rewritten| &rewritten.references).filter(|index| !names.is_per_member(**index));
        let referred_to = referred_to.map(|index| &objects[*index]).filter(|it| !roles::is_elsewhere(it, &objects[0]));
        let referred_to: Vec<_> = referred_to.collect();
        let (template, domain) = (&mut own[0].object, &options.domain);
        let pool = namespaces::Pool { spec: &mut spec, template, shared: &mut documents, namespace, domain };
        namespaces::turn_on(pool, &referred_to, &mut placeholders, notes);
    }

    let mut own: Vec<_> = own.iter().map(|own| survey.replace_in(&own.object, &mut placeholders)).collect();
    survey.check_kept(&placeholders)?;
    if !options.inline_credentials {
        for secret in own.iter_mut().filter(|object| object["kind"] == "Secret") {
            credentials::take_out(secret, &mut placeholders);
        }
    }
    placeholders.explain(&mut own[0], notes);
    add_member_objects(&mut spec, own);
    metadata["name"] = pool_name.into();
    documents.push(
        json!({"apiVersion": format!("{}/v1alpha1", options.domain), "kind": "ClusterPool", "metadata": metadata, "spec": spec}),
    );

    for document in &mut documents {
        let stays = roles::is_cluster_scoped(document) || roles::is_elsewhere(document, &objects[0]);
        if !stays && !namespace.is_empty() {
            document["metadata"]["namespace"] = namespace.into();
        }
    }
    Ok(documents)
}

fn wants_member_namespaces(source: &Source, options: &Options, notes: &mut Notes) -> bool {
    let why = namespaces::why_needed(source);
    match (options.member_namespace, why) {
        (None | Some(true), Some(why)) => notes.note(&format!("each member gets a namespace of its own, since {why}")),
        (Some(false), Some(why)) => notes.warn(&format!("members share the pool's namespace, though {why}")),
        (_, None) => {}
    }
    options.member_namespace.unwrap_or(why.is_some())
}

fn pool_name(source: &Source, options: &Options, longest: usize, notes: &mut Notes) -> anyhow::Result<String> {
    if let Some(name) = &options.name {
        ensure!(name.len() <= longest, "--name can have at most {longest} characters for this kind of cluster");
        ensure!(!name.ends_with(['-', '.']), "--name must end with a letter or digit");
        return Ok(name.clone());
    }
    let name = identity(&source.cluster).name;
    let short = name[..name.floor_char_boundary(longest)].trim_end_matches(['-', '.']);
    if short != name {
        notes.note(&format!("the pool is named {short}, since a longer name would not fit; --name sets another"));
    }
    Ok(short.into())
}

fn set_size_and_lifetime(spec: &mut Map<String, Value>, options: &Options, notes: &mut Notes) -> anyhow::Result<()> {
    if let Some(size) = options.size {
        let most = spec.get("maxSize").and_then(Value::as_u64).unwrap_or(u64::MAX);
        ensure!(u64::from(size) <= most, "--size {size} is above the Hive pool's maxSize, {most}");
        spec.insert("size".into(), size.into());
    }
    spec.entry("size").or_insert(1.into());
    if spec.get("claimLifetime").is_none_or(|lifetime| *lifetime == json!({})) {
        spec.insert("claimLifetime".into(), json!({"default": CLAIM_LIFETIME}));
        notes.note(&format!(
            "a claim that asks for no lifetime ends after {CLAIM_LIFETIME}, and its cluster is deleted; see claimLifetime"
        ));
    }
    Ok(())
}

/// The object as it is printed beside the pool.
fn beside_pool(names: &Names<'_>, objects: &[Value], index: usize, notes: &mut Notes) -> Value {
    let original = &objects[index];
    if roles::is_host(original) {
        notes.note(&format!("{} is printed as it was, since any cluster may take it", title(original)));
        return original.clone();
    }
    let particular = names.rewrite_for_member(index).particular;
    let is_particular = particular.iter().any(|path| !path.starts_with("metadata."));
    if is_particular && roles::cannot_be_companion(original, &objects[0]) {
        notes.warn(&format!(
            "{} is printed as it was, and serves only the first cluster: a companion can't be RBAC, or outside the \
             pool's namespace",
            title(original)
        ));
        return original.clone();
    }
    let mut object = names.rewrite_shared(index).object;
    if let Some(labels) = object["metadata"].get_mut("labels").and_then(Value::as_object_mut) {
        // Such a label would tie the object to the first cluster, which might take it along or delete it.
        let ties = labels.keys().filter(|key| particular.contains(&format!("metadata.labels.{key}")));
        for key in ties.cloned().collect::<Vec<_>>() {
            labels.remove(&key);
            notes.note(&format!("{}: the label {key} is left out, since it names one cluster", title(original)));
        }
    }
    let renamed =
        if names.new[index] == identity(original).name { String::new() } else { format!(", as {}", names.new[index]) };
    notes.note(&format!("{} is shared by all members, and printed beside the pool{renamed}", title(original)));
    object
}

/// The shared objects that members refer to, of the kinds that a pool may depend on by default.
fn dependencies(own: &[Rewritten], names: &Names<'_>, objects: &[Value], notes: &mut Notes) -> Vec<Value> {
    let mut needed = BTreeSet::new();
    for index in own.iter().flat_map(|rewritten| rewritten.references.iter().copied()) {
        if !names.is_per_member(index) && !roles::is_elsewhere(&objects[index], &objects[0]) {
            needed.insert((identity(&objects[index]).kind, names.new[index].as_str()));
        }
    }
    // Every Secret that a ClusterDeployment names is in its own namespace.
    if objects[0]["kind"] == "ClusterDeployment" {
        let missing = own[0].missing.iter().filter(|(_, name)| !name.contains(MEMBER_NAME));
        needed.extend(missing.map(|(kind, name)| (kind.as_str(), name.as_str())));
    }
    let dependencies = needed.into_iter().filter_map(|(kind, name)| match kind {
        "Secret" | "ConfigMap" => Some(json!({"apiVersion": "v1", "kind": kind, "name": name})),
        "ClusterClass" => {
            Some(json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": kind, "name": name, "trackContent": true}))
        }
        _ => None,
    });
    let mut dependencies: Vec<_> = dependencies.collect();
    if dependencies.len() > MOST_DEPENDENCIES {
        let extra = dependencies.split_off(MOST_DEPENDENCIES);
        let names: Vec<_> = extra.iter().filter_map(|it| it["name"].as_str().map(String::from)).collect();
        notes.warn(&format!("dependsOn has room for {MOST_DEPENDENCIES} objects, and leaves out {}", some_of(&names)));
    }
    dependencies
}

/// `objects[0]` becomes the template, and the rest companions.
fn add_member_objects(spec: &mut Map<String, Value>, mut objects: Vec<Value>) {
    for object in &mut objects {
        remove(object, "/metadata/namespace");
    }
    let mut template = objects.remove(0);
    remove(&mut template, "/metadata/name");
    if template["metadata"] == json!({}) {
        remove(&mut template, "/metadata");
    }
    spec.insert("template".into(), template);
    if !objects.is_empty() {
        spec.insert("companions".into(), objects.into_iter().map(|object| json!({"object": object})).collect());
    }
}
