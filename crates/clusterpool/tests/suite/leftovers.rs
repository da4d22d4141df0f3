//! A slot's next member has the last one's name, and must not get its certificate authority too.

use clusterpool_testing::*;

#[tokio::test]
async fn no_member_is_built_on_a_slot_while_the_last_ones_secrets_remain() {
    let team = Team::new().await;
    let _controller = team.controller().await;
    let spec = json!({"controlPlaneEndpoint": {"host": "$(SLOT).example.com", "port": 6443}});
    let template = json!({"apiVersion": CLUSTER_API.0, "kind": CLUSTER_API.1, "spec": spec});
    team.pool("ci", json!({"size": 1, "template": template, "inventory": [{"name": "a"}]})).await;
    let first = team.count(CLUSTER_API, 1).await.remove(0);
    team.set_status(CLUSTER_API, name(&first), json!({"conditions": [{
        "type": "Available", "status": "True", "reason": "Available", "message": "", "lastTransitionTime": "2030-01-01T00:00:00Z",
    }]})).await;
    team.claim("job", "ci").await;
    team.bound("job").await;

    // The finalizer stands in for a garbage collector that is behind. The other Secret is its author's own.
    let (authority, own) = (format!("{}-ca", name(&first)), format!("{}-etcd", name(&first)));
    let owner = json!({"apiVersion": CLUSTER_API.0, "kind": CLUSTER_API.1, "name": name(&first), "uid": first["metadata"]["uid"]});
    team.create(
        SECRET,
        &authority,
        json!({"metadata": {"ownerReferences": [owner], "finalizers": ["example.com/slow"]}}),
    )
    .await;
    team.create(SECRET, &own, json!({})).await;
    team.delete(CLAIM, "job").await;
    team.says("ci", "Progressing", "CreateRefused", &format!("Secret {authority} of the slot's last member")).await;
    assert!(team.names(CLUSTER_API).await.is_empty());

    team.edit("ci", json!({"inventory": [{"name": "a"}, {"name": "b"}]})).await;
    assert_eq!(tag(&team.count(CLUSTER_API, 1).await[0], "slot"), "b", "one slot holds back no other");
    team.patch(SECRET, &authority, json!({"metadata": {"finalizers": null}})).await;
    team.edit("ci", json!({"size": 2})).await;
    team.count(CLUSTER_API, 2).await;
}
