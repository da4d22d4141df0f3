use schemars::{Schema, transform::transform_subschemas};

/// Kubernetes knows no unsigned formats, so a `u32` is published as an `int32` with a minimum of 0.
pub(super) fn signed_formats(schema: &mut Schema) {
    if schema.get("format").is_some_and(|format| format == "uint32") {
        schema.insert("format".into(), "int32".into());
        schema.insert("maximum".into(), i32::MAX.into());
    }
    transform_subschemas(&mut signed_formats, schema);
}
