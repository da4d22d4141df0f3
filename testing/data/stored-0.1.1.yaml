# Written by clusterpool 0.1.1 on a real API server. Never edit it.
apiVersion: v1
items:
- apiVersion: v1
  data:
    marker.yaml: '{apiVersion: v1, kind: ConfigMap, metadata: {name: marker}}'
  kind: ConfigMap
  metadata:
    creationTimestamp: '2026-12-26T16:52:29Z'
    labels:
      clusterpool.rs/addon: 'true'
    name: base
    namespace: stored-pools
    resourceVersion: '342'
    uid: 913aebe0-c577-4a6b-be45-491845aad7df
- apiVersion: v1
  data:
    secret: prepared-6n9kzr-kubeconfig
  kind: ConfigMap
  metadata:
    annotations:
      clusterpool.rs/companion-key: fxxsrfq4t9mkv4lmmznn
      clusterpool.rs/member: prepared-6n9kzr
      clusterpool.rs/place: '0'
      clusterpool.rs/pool-kind: ClusterPool.clusterpool.rs
    creationTimestamp: '2026-12-26T16:52:36Z'
    labels:
      clusterpool.rs/made-for: prepared
    name: prepared-6n9kzr-setup
    namespace: stored-pools
    ownerReferences:
    - apiVersion: test.example.com/v1
      kind: Widget
      name: prepared-6n9kzr
      uid: 402db0e1-2a4a-414f-9d8d-162a4954352b
    resourceVersion: '360'
    uid: 7fd0a965-3c26-4d52-ac1e-cf82617b2fa0
- apiVersion: v1
  data:
    kubeconfig: Y2x1c3RlcnM6IFtd
  kind: Secret
  metadata:
    annotations:
      clusterpool.rs/claim: guest
      clusterpool.rs/copy-digest: 2ef468d8f34777833af0b09a2f97218567b2a58bc8a85fefe916be2a64614ce4
      clusterpool.rs/copy-of: shared-f9rvh8-kubeconfig/kubeconfig@364
      clusterpool.rs/pool-kind: ClusterPool.clusterpool.rs
      clusterpool.rs/pool-namespace: stored-pools
    creationTimestamp: '2026-12-26T16:52:41Z'
    labels:
      clusterpool.rs/claim-uid: fdba9db2-4491-4ada-80dc-982cc0319272
      clusterpool.rs/copy-for: shared
    name: clusterclaim-fdba9db2-4491-4ada-80dc-982cc0319272
    namespace: stored-team
    ownerReferences:
    - apiVersion: clusterpool.rs/v1alpha1
      kind: ClusterClaim
      name: guest
      uid: fdba9db2-4491-4ada-80dc-982cc0319272
    resourceVersion: '379'
    uid: 8218bd68-d730-4bd0-88f3-aa0797ee8e7f
  type: Opaque
- apiVersion: clusterpool.rs/v1alpha1
  kind: ClusterPool
  metadata:
    creationTimestamp: '2026-12-26T16:52:29Z'
    finalizers:
    - clusterpool.rs/members
    generation: 1
    name: prepared
    namespace: stored-pools
    resourceVersion: '384'
    uid: 657a59ae-ed02-4760-a249-cf669911ef8b
  spec:
    addons:
    - kind: ConfigMap
      name: base
    companions:
    - after: Provisioned
      object:
        apiVersion: v1
        data:
          secret: $(KUBECONFIG_SECRET)
        kind: ConfigMap
        metadata:
          name: $(MEMBER_NAME)-setup
    healthCheck:
      failureThreshold: 2
      interval: 1m
    readinessChecks:
    - apiVersion: v1
      kind: Namespace
      name: default
    size: 1
    template:
      apiVersion: test.example.com/v1
      kind: Widget
      spec:
        image: one
  status:
    claimed: 1
    conditions:
    - lastTransitionTime: '2026-12-26T16:52:40Z'
      message: 0 of 1 members are available
      observedGeneration: 1
      reason: Filling
      status: 'False'
      type: Ready
    - lastTransitionTime: '2026-12-26T16:52:30Z'
      message: the spec can be used
      observedGeneration: 1
      reason: Valid
      status: 'True'
      type: Valid
    - lastTransitionTime: '2026-12-26T16:52:30Z'
      message: every unclaimed member has the current version
      observedGeneration: 1
      reason: AllMembersCurrent
      status: 'True'
      type: AllMembersCurrent
    - lastTransitionTime: '2026-12-26T16:52:30Z'
      message: 'waiting for members to be ready: prepared-ccrrtg'
      observedGeneration: 1
      reason: WaitingForMembers
      status: 'True'
      type: Progressing
    - lastTransitionTime: '2026-12-26T16:52:30Z'
      message: there is room for more members
      observedGeneration: 1
      reason: Available
      status: 'True'
      type: CapacityAvailable
    - lastTransitionTime: '2026-12-26T16:52:30Z'
      message: no member is held back
      observedGeneration: 1
      reason: NotThrottled
      status: 'False'
      type: Throttled
    - lastTransitionTime: '2026-12-26T16:52:30Z'
      message: updates are immediate
      observedGeneration: 1
      reason: NotDeferred
      status: 'False'
      type: UpdateDeferred
    - lastTransitionTime: '2026-12-26T16:52:30Z'
      message: no member needs attention
      observedGeneration: 1
      reason: Healthy
      status: 'True'
      type: MembersHealthy
    - lastTransitionTime: '2026-12-26T16:52:40Z'
      message: 'waiting for members to be ready: prepared-ccrrtg'
      observedGeneration: 1
      reason: WaitingForMembers
      status: 'True'
      type: Reconciling
    - lastTransitionTime: '2026-12-26T16:52:30Z'
      message: ''
      observedGeneration: 1
      reason: WaitingForMembers
      status: 'False'
      type: Stalled
    deleting: 0
    failed: 0
    failedSlots: []
    memberSteps:
    - name: prepared-ccrrtg
      step: Provision
    observedGeneration: 1
    pendingClaims: 0
    provisioning: 1
    ready: 0
    retainedKinds: []
    selector: clusterpool.rs/pool=prepared
    size: 1
    stale: 0
    standby: 0
    swappingSlots: []
    targetSize: 1
    version: v1-186a961cd0e1317455f55d0b7999485bd508969a14a916c3587233deee422bcd
- apiVersion: clusterpool.rs/v1alpha1
  kind: ClusterPool
  metadata:
    creationTimestamp: '2026-12-26T16:52:30Z'
    finalizers:
    - clusterpool.rs/members
    generation: 1
    name: shared
    namespace: stored-pools
    resourceVersion: '390'
    uid: bbbe4be0-337b-4a64-9bba-21eebc7963d5
  spec:
    autoscale:
      limit: 1
      servedAtOnce: 90%
    claimLabels:
    - cost-center
    claimLifetime:
      maximum: 876000h
    claimsFrom:
    - maxClaims: 2
      maxPriority: 5
      namespaces:
      - stored-team
    rollout:
      trackMetadata: true
      windows:
      - duration: 10h
        start: 0 8 * * 1-5
        timeZone: Europe/Berlin
    schedules:
    - duration: 10h
      name: office
      size: 1
      start: 0 8 * * 1-5
      timeZone: Europe/Berlin
    size: 1
    template:
      apiVersion: test.example.com/v1
      kind: Widget
      metadata:
        labels:
          cni: calico
      spec:
        image: one
  status:
    claimed: 1
    conditions:
    - lastTransitionTime: '2026-12-26T16:52:46Z'
      message: 1 of 1 members are available
      observedGeneration: 1
      reason: Filled
      status: 'True'
      type: Ready
    - lastTransitionTime: '2026-12-26T16:52:30Z'
      message: the spec can be used
      observedGeneration: 1
      reason: Valid
      status: 'True'
      type: Valid
    - lastTransitionTime: '2026-12-26T16:52:30Z'
      message: every unclaimed member has the current version
      observedGeneration: 1
      reason: AllMembersCurrent
      status: 'True'
      type: AllMembersCurrent
    - lastTransitionTime: '2026-12-26T16:52:30Z'
      message: the pool has the members that it should
      observedGeneration: 1
      reason: Complete
      status: 'True'
      type: Progressing
    - lastTransitionTime: '2026-12-26T16:52:30Z'
      message: there is room for more members
      observedGeneration: 1
      reason: Available
      status: 'True'
      type: CapacityAvailable
    - lastTransitionTime: '2026-12-26T16:52:30Z'
      message: no member is held back
      observedGeneration: 1
      reason: NotThrottled
      status: 'False'
      type: Throttled
    - lastTransitionTime: '2026-12-26T16:52:30Z'
      message: updates are immediate
      observedGeneration: 1
      reason: NotDeferred
      status: 'False'
      type: UpdateDeferred
    - lastTransitionTime: '2026-12-26T16:52:30Z'
      message: no member needs attention
      observedGeneration: 1
      reason: Healthy
      status: 'True'
      type: MembersHealthy
    - lastTransitionTime: '2026-12-26T16:52:30Z'
      message: the target is 1, by spec.size, which autoscaling does not raise; a build takes 6s; learning since 2026-12-26T16:52:30Z, and meanwhile sized for the largest recent burst
      observedGeneration: 1
      reason: Learning
      status: 'True'
      type: Sized
    - lastTransitionTime: '2026-12-26T16:52:46Z'
      message: ''
      observedGeneration: 1
      reason: Complete
      status: 'False'
      type: Reconciling
    - lastTransitionTime: '2026-12-26T16:52:30Z'
      message: ''
      observedGeneration: 1
      reason: Complete
      status: 'False'
      type: Stalled
    deleting: 0
    demandHistory: v1:zvAvawAAAADY8C9rAAAAANnwL2sAAAAAAQAAANjwL2sAAAAAAAAAAAEAAAABAAAAAAAAAAAAAAAAAAAAAACAPwAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAgD8AACBBAACAPwAAgD8AAIA/AAAAAAAAgD8AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAgAAAAYAAAAFAAAAAQAAANjwL2sAAAAAAQAAAC7u+h2XNg9D
    failed: 0
    failedSlots: []
    observedGeneration: 1
    pendingClaims: 0
    provisioning: 0
    ready: 1
    retainedKinds: []
    selector: clusterpool.rs/pool=shared
    size: 1
    stale: 0
    standby: 0
    swappingSlots: []
    targetSize: 1
    version: v1-d72e2ed58e00ec4973984de43fed7cb5a929cc7bec26fe025abf642a1c57403a
- apiVersion: test.example.com/v1
  kind: Widget
  metadata:
    annotations:
      clusterpool.rs/bound-at: '2026-12-26T16:52:40.747Z'
      clusterpool.rs/checks: b4b21863
      clusterpool.rs/claim: local
      clusterpool.rs/companion-key: fxxsrfq4t9mkv4lmmznn
      clusterpool.rs/member-uid: 402db0e1-2a4a-414f-9d8d-162a4954352b
      clusterpool.rs/pool-kind: ClusterPool.clusterpool.rs
      clusterpool.rs/proven: 'true'
      clusterpool.rs/token: 402db0e1-2a4a-414f-9d8d-162a4954352b
      clusterpool.rs/version: v1-186a961cd0e1317455f55d0b7999485bd508969a14a916c3587233deee422bcd
    creationTimestamp: '2026-12-26T16:52:30Z'
    generation: 1
    labels:
      clusterpool.rs/claim-uid: e8a3b801-8eba-474d-8c9f-fccb5bd88b1b
      clusterpool.rs/pool: prepared
    name: prepared-6n9kzr
    namespace: stored-pools
    resourceVersion: '369'
    uid: 402db0e1-2a4a-414f-9d8d-162a4954352b
  spec:
    image: one
  status:
    phase: Running
- apiVersion: test.example.com/v1
  kind: Widget
  metadata:
    annotations:
      clusterpool.rs/checks: b4b21863
      clusterpool.rs/companion-key: rt2sj6jt2xcws9p6bxr2
      clusterpool.rs/pool-kind: ClusterPool.clusterpool.rs
      clusterpool.rs/preparing: addons,make-0,checks
      clusterpool.rs/proven: 'false'
      clusterpool.rs/version: v1-186a961cd0e1317455f55d0b7999485bd508969a14a916c3587233deee422bcd
    creationTimestamp: '2026-12-26T16:52:40Z'
    generation: 1
    labels:
      clusterpool.rs/pool: prepared
    name: prepared-ccrrtg
    namespace: stored-pools
    resourceVersion: '375'
    uid: bf91c98a-efea-469e-8920-a581ddfcff9e
  spec:
    image: one
- apiVersion: test.example.com/v1
  kind: Widget
  metadata:
    annotations:
      clusterpool.rs/bound-at: '2026-12-26T16:52:40.964Z'
      clusterpool.rs/claim-ends: '2126-12-02T16:52:40.964Z'
      clusterpool.rs/claim-ref: stored-team/guest
      clusterpool.rs/member-uid: baa42f9a-6ada-43b6-b60c-c388bfe7ccc4
      clusterpool.rs/pool-kind: ClusterPool.clusterpool.rs
      clusterpool.rs/proven: 'true'
      clusterpool.rs/token: baa42f9a-6ada-43b6-b60c-c388bfe7ccc4
      clusterpool.rs/version: v1-d72e2ed58e00ec4973984de43fed7cb5a929cc7bec26fe025abf642a1c57403a
    creationTimestamp: '2026-12-26T16:52:30Z'
    generation: 1
    labels:
      clusterpool.rs/claim-uid: fdba9db2-4491-4ada-80dc-982cc0319272
      clusterpool.rs/pool: shared
      cni: calico
      cost-center: '42'
    name: shared-f9rvh8
    namespace: stored-pools
    resourceVersion: '377'
    uid: baa42f9a-6ada-43b6-b60c-c388bfe7ccc4
  spec:
    image: one
  status:
    phase: Running
- apiVersion: test.example.com/v1
  kind: Widget
  metadata:
    annotations:
      clusterpool.rs/pool-kind: ClusterPool.clusterpool.rs
      clusterpool.rs/proven: 'true'
      clusterpool.rs/version: v1-d72e2ed58e00ec4973984de43fed7cb5a929cc7bec26fe025abf642a1c57403a
    creationTimestamp: '2026-12-26T16:52:41Z'
    generation: 1
    labels:
      clusterpool.rs/pool: shared
      cni: calico
    name: shared-knvc7s
    namespace: stored-pools
    resourceVersion: '389'
    uid: 471146f3-f070-45ad-834e-4600dc5969a7
  spec:
    image: one
  status:
    phase: Running
- apiVersion: clusterpool.rs/v1alpha1
  kind: ClusterClaim
  metadata:
    annotations:
      clusterpool.rs/bound-at: '2026-12-26T16:52:40.747Z'
      clusterpool.rs/member: prepared-6n9kzr
      clusterpool.rs/pool-kind: ClusterPool.clusterpool.rs
      clusterpool.rs/renewal: 2m
      clusterpool.rs/token: 402db0e1-2a4a-414f-9d8d-162a4954352b
    creationTimestamp: '2026-12-26T16:52:40Z'
    generation: 1
    name: local
    namespace: stored-pools
    resourceVersion: '371'
    uid: e8a3b801-8eba-474d-8c9f-fccb5bd88b1b
  spec:
    poolName: prepared
  status:
    conditions:
    - lastTransitionTime: '2026-12-26T16:52:40Z'
      message: prepared-6n9kzr is ready
      observedGeneration: 1
      reason: Bound
      status: 'True'
      type: Ready
    kubeconfigSecretRef:
      key: kubeconfig
      name: prepared-6n9kzr-kubeconfig
    member: prepared-6n9kzr
    phase: Bound
    pool: prepared
    token: 402db0e1-2a4a-414f-9d8d-162a4954352b
    version: v1-186a961cd0e1317455f55d0b7999485bd508969a14a916c3587233deee422bcd
- apiVersion: clusterpool.rs/v1alpha1
  kind: ClusterClaim
  metadata:
    annotations:
      clusterpool.rs/bound-at: '2026-12-26T16:52:40.964Z'
      clusterpool.rs/member: shared-f9rvh8
      clusterpool.rs/pool-kind: ClusterPool.clusterpool.rs
      clusterpool.rs/token: baa42f9a-6ada-43b6-b60c-c388bfe7ccc4
    creationTimestamp: '2026-12-26T16:52:40Z'
    generation: 1
    labels:
      cost-center: '42'
    name: guest
    namespace: stored-team
    resourceVersion: '380'
    uid: fdba9db2-4491-4ada-80dc-982cc0319272
  spec:
    poolName: shared
    poolNamespace: stored-pools
  status:
    conditions:
    - lastTransitionTime: '2026-12-26T16:52:41Z'
      message: shared-f9rvh8 is ready
      observedGeneration: 1
      reason: Bound
      status: 'True'
      type: Ready
    expiresAt: '2126-12-02T16:52:40Z'
    kubeconfigSecretRef:
      key: kubeconfig
      name: clusterclaim-fdba9db2-4491-4ada-80dc-982cc0319272
    member: shared-f9rvh8
    phase: Bound
    pool: shared
    token: baa42f9a-6ada-43b6-b60c-c388bfe7ccc4
    version: v1-d72e2ed58e00ec4973984de43fed7cb5a929cc7bec26fe025abf642a1c57403a
kind: List
