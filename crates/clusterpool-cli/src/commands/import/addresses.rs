//! Finds the fixed addresses that only one cluster at a time can have.

use std::{collections::BTreeMap, net::IpAddr};

use serde_json::{Map, Value, json};

use super::{
    fields::{Field, map_strings, visit},
    notes::{Notes, some_of},
    words::words,
};

/// The fields of a template that members may not share, each with a key for the inventory.
const UNSHAREABLE: [(&str, &str); 7] = [
    ("/spec/controlPlaneEndpoint/host", "endpoint"),
    ("/spec/networkProfile/address", "address"),
    ("/spec/networkProfile/advertiseAddress", "advertiseAddress"),
    ("/spec/controlPlane/ingress/hostname", "ingressHostname"),
    ("/spec/controlPlane/gateway/hostname", "gatewayHostname"),
    ("/spec/controlPlaneConfig/apiURLOverride", "apiURL"),
    ("/spec/ingress/0/domain", "ingressDomain"),
];

/// Moves the addresses that would make the pool invalid into an inventory of one slot. `objects[0]` is the template.
pub fn move_to_inventory(objects: &mut [Value], notes: &mut Notes) -> Option<Value> {
    let mut values = Map::new();
    for (pointer, key) in UNSHAREABLE {
        let address = objects[0].pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        if address.is_empty() || address.contains("$(") {
            continue;
        }
        let placeholder = format!("$(SLOT.{key})");
        for object in objects.iter_mut() {
            *object = map_strings(object, |_, text| replace_address(text, &address, &placeholder));
        }
        notes.warn(&format!(
            "the fixed address {address} is now {placeholder}, in an inventory of one slot. Add a slot for each member, \
             and change this one if the first cluster still has it"
        ));
        values.insert(key.into(), address.into());
    }
    (!values.is_empty()).then(|| json!([{"name": "a", "values": values}]))
}

fn replace_address(text: &str, address: &str, placeholder: &str) -> String {
    if text == address {
        return placeholder.into();
    }
    let (mut replaced, mut done) = (String::new(), 0);
    for word in words(text).filter(|word| word.text == address && !word.before().ends_with('$')) {
        replaced += &text[done..word.start];
        replaced += placeholder;
        done = word.start + address.len();
    }
    replaced + &text[done..]
}

/// Names the other fields that look like an address of the cluster's own. Only the user can be sure.
pub fn warn_of_others(objects: &[Value], notes: &mut Notes) {
    let mut places: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for object in objects {
        visit(object, |field, text| {
            for address in addresses_in(field, text) {
                let kind = object["kind"].as_str().unwrap_or_default();
                places.entry(address.into()).or_default().push(format!("{kind} {}", field.path));
            }
        });
    }
    for (address, mut places) in places {
        places.dedup();
        notes.warn(&format!(
            "every member would have the fixed address {address}. It needs an inventory, with $(SLOT.address) in its \
             place in {}",
            some_of(&places)
        ));
    }
}

fn addresses_in<'t>(field: &Field<'_>, text: &'t str) -> Vec<&'t str> {
    let meaning = field.meaning();
    let is_endpoint = meaning.ends_with("endpointhost") || meaning == "controlplaneendpoint";
    if (is_endpoint && !text.is_empty() && !text.contains("$(")) || (is_own_ip(text) && is_address_key(&meaning)) {
        return vec![text];
    }
    let ips = words(text).filter(|word| is_own_ip(word.text));
    ips.filter(|word| word.keys(field).first().is_some_and(|key| is_address_key(key))).map(|word| word.text).collect()
}

fn is_own_ip(text: &str) -> bool {
    text.parse::<IpAddr>().is_ok_and(|ip| !ip.is_loopback() && !ip.is_unspecified())
}

fn is_address_key(key: &str) -> bool {
    let ends = ["ip", "ips", "addr", "addrs", "address", "addresses", "endpoint"];
    let others = ["dns", "gateway", "ntp", "proxy", "server"];
    let is_of_another = others.iter().any(|other| key.contains(other)) && !key.contains("apiserver");
    ends.iter().any(|end| key.ends_with(end)) && !is_of_another
}
