//! One line for each fact about a crate that a program can rely on.
//!
//! Signatures alone do not show which additions break programs, so two more kinds of line follow them.

use std::{error::Error, fs};

use rustdoc_types::{Attribute, Crate, Id, Item, ItemEnum, StructKind, VariantKind};

use crate::paths::without_private_modules;

/// Precedes a trait, or a type or variant that programs may build or match in full.
pub const CLOSED: &str = "closed ";
/// Precedes a member that such a program must name: a field, a variant, or a trait item with no default.
pub const REQUIRED: &str = "required ";

pub fn list(json: &str) -> Result<Vec<String>, Box<dyn Error>> {
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    let rustdoc: Crate = serde_json::from_str(&fs::read_to_string(json)?)?;
    let name_of = |id: &Id| rustdoc.index.get(id).and_then(|item| item.name.as_deref()).ok_or("an item has no name");
    let crate_name = name_of(&rustdoc.root)?;

    let (mut signatures, mut demands) = (Vec::new(), Vec::new());
    for item in api.items() {
        let signature = item.to_string();
        if let Some(members) = rustdoc.index.get(&item.id()).and_then(|item| required_members(item, &rustdoc)) {
            let path = declared_path(&signature, crate_name);
            demands.push(format!("{CLOSED}{path}"));
            for member in &members {
                demands.push(format!("{REQUIRED}{path}::{}", name_of(member)?));
            }
        }
        if can_be_relied_on(&signature) {
            signatures.push(signature);
        }
    }
    signatures.append(&mut demands);
    Ok(without_private_modules(&signatures, crate_name))
}

/// No program relies on the lack of an auto trait, or on an unstable one.
fn can_be_relied_on(signature: &str) -> bool {
    let marks = [" !core::", " core::marker::Freeze for ", " core::marker::UnsafeUnpin for "];
    !(signature.starts_with("impl") && marks.iter().any(|mark| signature.contains(mark)))
}

fn declared_path<'a>(signature: &'a str, crate_name: &str) -> &'a str {
    let mut words = signature.split([' ', '<', '(']);
    words.find(|word| word.starts_with(crate_name)).unwrap_or(signature).trim_end_matches(':')
}

/// `None` unless the item is [closed](CLOSED). The fields of a tuple are already in its signature.
fn required_members(item: &Item, rustdoc: &Crate) -> Option<Vec<Id>> {
    if item.attrs.contains(&Attribute::NonExhaustive) {
        return None;
    }
    match &item.inner {
        ItemEnum::Enum(definition) if !definition.has_stripped_variants => Some(definition.variants.clone()),
        ItemEnum::Struct(definition) => match &definition.kind {
            StructKind::Plain { fields, has_stripped_fields: false } => Some(fields.clone()),
            StructKind::Unit => Some(Vec::new()),
            _ => None,
        },
        ItemEnum::Variant(definition) => match &definition.kind {
            VariantKind::Struct { fields, has_stripped_fields: false } => Some(fields.clone()),
            VariantKind::Plain => Some(Vec::new()),
            _ => None,
        },
        ItemEnum::Trait(definition) => {
            let is_required = |id: &Id| rustdoc.index.get(id).is_some_and(has_no_default);
            Some(definition.items.iter().copied().filter(is_required).collect())
        }
        _ => None,
    }
}

fn has_no_default(trait_item: &Item) -> bool {
    match &trait_item.inner {
        ItemEnum::Function(function) => !function.has_body,
        ItemEnum::AssocConst { value, .. } => value.is_none(),
        ItemEnum::AssocType { type_, .. } => type_.is_none(),
        _ => false,
    }
}
