# Written by clusterpool 0.1.0 on a real API server. Never edit it.
apiVersion: v1
items:
- apiVersion: v1
  data:
    region: bm9ydGg=
  kind: Secret
  metadata:
    creationTimestamp: "2026-12-25T11:23:25Z"
    labels:
      clusterpool.rs/track: "true"
    name: install
    namespace: default
    resourceVersion: "213"
    uid: df497481-6284-4754-b9d3-1b5d93122a6e
  type: Opaque
- apiVersion: clusterpool.rs/v1alpha1
  kind: ClusterPool
  metadata:
    creationTimestamp: "2026-12-25T11:23:25Z"
    finalizers:
    - clusterpool.rs/members
    generation: 1
    labels:
      os: linux
    name: full
    namespace: default
    resourceVersion: "245"
    uid: ec294afa-ce9b-4bad-bb21-ac73ada82682
  spec:
    companions:
    - object:
        apiVersion: v1
        data:
          vip: $(SLOT.vip)
        kind: ConfigMap
        metadata:
          name: data-$(SLOT)
      retain: true
    dependsOn:
    - apiVersion: v1
      kind: Secret
      name: install
      trackContent: true
    inventory:
    - name: a
      values:
        vip: 192.0.2.10
    - name: b
      values:
        vip: 192.0.2.11
    maxConcurrent: 2
    maxSize: 5
    policyOptions:
      trim-stale-first: "true"
    provisionTimeout: 1h
    resumeTimeout: 20m
    rollout:
      maxSurge: 25%
      maxUnavailable: 1
      restartedAt: "2026-01-01T00:00:00Z"
      strategy: Rolling
    runningCount: 1
    size: 1
    template:
      apiVersion: test.example.com/v1
      kind: Widget
      spec:
        image: one
        vip: $(SLOT.vip)
  status:
    claimed: 1
    conditions:
    - lastTransitionTime: "2026-12-25T11:23:29Z"
      message: 1 of 1 members are available
      observedGeneration: 1
      reason: Filled
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-25T11:23:26Z"
      message: the spec can be used
      observedGeneration: 1
      reason: Valid
      status: "True"
      type: Valid
    - lastTransitionTime: "2026-12-25T11:23:26Z"
      message: every unclaimed member has the current version
      observedGeneration: 1
      reason: AllMembersCurrent
      status: "True"
      type: AllMembersCurrent
    - lastTransitionTime: "2026-12-25T11:23:26Z"
      message: the pool has the members that it should
      observedGeneration: 1
      reason: Complete
      status: "True"
      type: Progressing
    - lastTransitionTime: "2026-12-25T11:23:26Z"
      message: no inventory slot is free
      observedGeneration: 1
      reason: NoFreeSlot
      status: "False"
      type: CapacityAvailable
    - lastTransitionTime: "2026-12-25T11:23:26Z"
      message: no member is held back
      observedGeneration: 1
      reason: NotThrottled
      status: "False"
      type: Throttled
    - lastTransitionTime: "2026-12-25T11:23:26Z"
      message: updates are immediate
      observedGeneration: 1
      reason: NotDeferred
      status: "False"
      type: UpdateDeferred
    - lastTransitionTime: "2026-12-25T11:23:26Z"
      message: no member needs attention
      observedGeneration: 1
      reason: Healthy
      status: "True"
      type: MembersHealthy
    deleting: 0
    failed: 0
    failedSlots: []
    observedGeneration: 1
    pendingClaims: 0
    provisioning: 0
    ready: 1
    size: 1
    stale: 0
    standby: 0
    swappingSlots: []
    version: v1-42e01bb536122a7f6b65c7512081b6f8f7f735eeb6caf626d8a9d6ed8db09829
- apiVersion: clusterpool.rs/v1alpha1
  kind: ClusterPool
  metadata:
    creationTimestamp: "2026-12-25T11:23:25Z"
    finalizers:
    - clusterpool.rs/members
    generation: 1
    name: plain
    namespace: default
    resourceVersion: "253"
    uid: eaa1411b-f1fd-4480-85c6-d2e5bd14d152
  spec:
    size: 1
    template:
      apiVersion: test.example.com/v1
      kind: Widget
      spec:
        image: one
  status:
    claimed: 1
    conditions:
    - lastTransitionTime: "2026-12-25T11:23:30Z"
      message: 1 of 1 members are available
      observedGeneration: 1
      reason: Filled
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-25T11:23:26Z"
      message: the spec can be used
      observedGeneration: 1
      reason: Valid
      status: "True"
      type: Valid
    - lastTransitionTime: "2026-12-25T11:23:26Z"
      message: every unclaimed member has the current version
      observedGeneration: 1
      reason: AllMembersCurrent
      status: "True"
      type: AllMembersCurrent
    - lastTransitionTime: "2026-12-25T11:23:26Z"
      message: the pool has the members that it should
      observedGeneration: 1
      reason: Complete
      status: "True"
      type: Progressing
    - lastTransitionTime: "2026-12-25T11:23:26Z"
      message: there is room for more members
      observedGeneration: 1
      reason: Available
      status: "True"
      type: CapacityAvailable
    - lastTransitionTime: "2026-12-25T11:23:26Z"
      message: no member is held back
      observedGeneration: 1
      reason: NotThrottled
      status: "False"
      type: Throttled
    - lastTransitionTime: "2026-12-25T11:23:26Z"
      message: updates are immediate
      observedGeneration: 1
      reason: NotDeferred
      status: "False"
      type: UpdateDeferred
    - lastTransitionTime: "2026-12-25T11:23:26Z"
      message: no member needs attention
      observedGeneration: 1
      reason: Healthy
      status: "True"
      type: MembersHealthy
    deleting: 0
    failed: 0
    failedSlots: []
    observedGeneration: 1
    pendingClaims: 0
    provisioning: 0
    ready: 1
    size: 1
    stale: 0
    standby: 0
    swappingSlots: []
    version: v1-0f4ebd060deab97db05987450b89da6d3c085e5a4286b98a637d2f1d08444c61
- apiVersion: clusterpool.rs/v1alpha1
  kind: ClusterClaim
  metadata:
    annotations:
      clusterpool.rs/bound-at: "2026-12-25T11:23:29.317Z"
      clusterpool.rs/member: full-a-d0808946
      clusterpool.rs/pool: full
      clusterpool.rs/token: 936720ad-8d57-4724-a044-b0800871f6d5
    creationTimestamp: "2026-12-25T11:23:25Z"
    generation: 1
    name: by-label
    namespace: default
    resourceVersion: "241"
    uid: 70b990bb-7a09-4018-89ca-e4741f423f77
  spec:
    poolSelector:
      matchLabels:
        os: linux
    priority: 1
    subjects:
    - kind: User
      name: runner
  status:
    conditions:
    - lastTransitionTime: "2026-12-25T11:23:29Z"
      message: full-a-d0808946 is ready
      observedGeneration: 1
      reason: Bound
      status: "True"
      type: Ready
    kubeconfigSecretRef:
      key: kubeconfig
      name: full-a-d0808946-kubeconfig
    member: full-a-d0808946
    phase: Bound
    pool: full
    token: 936720ad-8d57-4724-a044-b0800871f6d5
    version: v1-42e01bb536122a7f6b65c7512081b6f8f7f735eeb6caf626d8a9d6ed8db09829
- apiVersion: clusterpool.rs/v1alpha1
  kind: ClusterClaim
  metadata:
    annotations:
      clusterpool.rs/bound-at: "2026-12-25T11:23:29.863Z"
      clusterpool.rs/member: plain-2d9n8b
      clusterpool.rs/token: 4e0cba94-deb3-4de3-9151-dba3a982bfed
    creationTimestamp: "2026-12-25T11:23:25Z"
    generation: 1
    name: by-name
    namespace: default
    resourceVersion: "249"
    uid: fdde754a-25ac-4842-9fd1-70a40bf260a1
  spec:
    lifetime: 876000h
    pendingTimeout: 1h
    poolName: plain
  status:
    conditions:
    - lastTransitionTime: "2026-12-25T11:23:29Z"
      message: plain-2d9n8b is ready
      observedGeneration: 1
      reason: Bound
      status: "True"
      type: Ready
    expiresAt: "2126-12-01T11:23:29Z"
    kubeconfigSecretRef:
      key: kubeconfig
      name: plain-2d9n8b-kubeconfig
    member: plain-2d9n8b
    phase: Bound
    pool: plain
    token: 4e0cba94-deb3-4de3-9151-dba3a982bfed
    version: v1-0f4ebd060deab97db05987450b89da6d3c085e5a4286b98a637d2f1d08444c61
- apiVersion: test.example.com/v1
  kind: Widget
  metadata:
    annotations:
      clusterpool.rs/bound-at: "2026-12-25T11:23:29.317Z"
      clusterpool.rs/claim: by-label
      clusterpool.rs/companion-key: mk6jzrcd7hfct6b2ts2k
      clusterpool.rs/member-uid: 936720ad-8d57-4724-a044-b0800871f6d5
      clusterpool.rs/slot: a
      clusterpool.rs/slot-values: d82afeab87c42f297efbee67036cf5f4522acc6fa3115ebe6f5efe17aed5c6d7
      clusterpool.rs/token: 936720ad-8d57-4724-a044-b0800871f6d5
      clusterpool.rs/version: v1-42e01bb536122a7f6b65c7512081b6f8f7f735eeb6caf626d8a9d6ed8db09829
    creationTimestamp: "2026-12-25T11:23:26Z"
    generation: 1
    labels:
      clusterpool.rs/claim-uid: 70b990bb-7a09-4018-89ca-e4741f423f77
      clusterpool.rs/pool: full
    name: full-a-d0808946
    namespace: default
    resourceVersion: "236"
    uid: 936720ad-8d57-4724-a044-b0800871f6d5
  spec:
    image: one
    vip: 192.0.2.10
  status:
    phase: Running
- apiVersion: test.example.com/v1
  kind: Widget
  metadata:
    annotations:
      clusterpool.rs/companion-key: lcq5b8crfcssnz29xtnz
      clusterpool.rs/slot: b
      clusterpool.rs/slot-values: 0f0182ab0e29979e99bd837891e0dcb7324b368201b3f9ebf4e7c5030221700a
      clusterpool.rs/version: v1-42e01bb536122a7f6b65c7512081b6f8f7f735eeb6caf626d8a9d6ed8db09829
    creationTimestamp: "2026-12-25T11:23:26Z"
    generation: 1
    labels:
      clusterpool.rs/pool: full
    name: full-b-0ca862e3
    namespace: default
    resourceVersion: "244"
    uid: ddeb6d9a-994a-4236-9bd0-b01642a03232
  spec:
    image: one
    vip: 192.0.2.11
  status:
    phase: Running
- apiVersion: test.example.com/v1
  kind: Widget
  metadata:
    annotations:
      clusterpool.rs/bound-at: "2026-12-25T11:23:29.863Z"
      clusterpool.rs/claim: by-name
      clusterpool.rs/member-uid: 4e0cba94-deb3-4de3-9151-dba3a982bfed
      clusterpool.rs/token: 4e0cba94-deb3-4de3-9151-dba3a982bfed
      clusterpool.rs/version: v1-0f4ebd060deab97db05987450b89da6d3c085e5a4286b98a637d2f1d08444c61
    creationTimestamp: "2026-12-25T11:23:26Z"
    generation: 1
    labels:
      clusterpool.rs/claim-uid: fdde754a-25ac-4842-9fd1-70a40bf260a1
      clusterpool.rs/pool: plain
    name: plain-2d9n8b
    namespace: default
    resourceVersion: "247"
    uid: 4e0cba94-deb3-4de3-9151-dba3a982bfed
  spec:
    image: one
  status:
    phase: Running
- apiVersion: test.example.com/v1
  kind: Widget
  metadata:
    annotations:
      clusterpool.rs/version: v1-0f4ebd060deab97db05987450b89da6d3c085e5a4286b98a637d2f1d08444c61
    creationTimestamp: "2026-12-25T11:23:26Z"
    generation: 1
    labels:
      clusterpool.rs/pool: plain
    name: plain-zmnjbt
    namespace: default
    resourceVersion: "252"
    uid: 4272117c-6527-45fe-a66c-0a768b48450f
  spec:
    image: one
  status:
    phase: Running
- apiVersion: v1
  data:
    vip: 192.0.2.10
  kind: ConfigMap
  metadata:
    annotations:
      clusterpool.rs/companion-key: mk6jzrcd7hfct6b2ts2k
      clusterpool.rs/member: full-a-d0808946
      clusterpool.rs/retained: bd5fba53ee8381dea826636d90e85489057ba9d6026b67e0483e7943caf7d9d0
      clusterpool.rs/slot: a
    creationTimestamp: "2026-12-25T11:23:26Z"
    labels:
      clusterpool.rs/made-for: full
    name: data-a
    namespace: default
    ownerReferences:
    - apiVersion: test.example.com/v1
      kind: Widget
      name: full-a-d0808946
      uid: 936720ad-8d57-4724-a044-b0800871f6d5
    resourceVersion: "230"
    uid: 1fe2db0f-5600-4a1c-940b-2ea00d627206
- apiVersion: v1
  data:
    vip: 192.0.2.11
  kind: ConfigMap
  metadata:
    annotations:
      clusterpool.rs/companion-key: lcq5b8crfcssnz29xtnz
      clusterpool.rs/member: full-b-0ca862e3
      clusterpool.rs/retained: 33495f786397ac232815f2219bf6c3fe1940fd7a26d423dff704878d82612047
      clusterpool.rs/slot: b
    creationTimestamp: "2026-12-25T11:23:26Z"
    labels:
      clusterpool.rs/made-for: full
    name: data-b
    namespace: default
    ownerReferences:
    - apiVersion: test.example.com/v1
      kind: Widget
      name: full-b-0ca862e3
      uid: ddeb6d9a-994a-4236-9bd0-b01642a03232
    resourceVersion: "229"
    uid: 28789fe2-cca5-49fe-9a9c-ce8c4760eb86
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata:
    annotations:
      clusterpool.rs/claim: by-label
      clusterpool.rs/slot: a
    creationTimestamp: "2026-12-25T11:23:29Z"
    labels:
      clusterpool.rs/claim-uid: 70b990bb-7a09-4018-89ca-e4741f423f77
      clusterpool.rs/made-for: full
    name: clusterclaim-70b990bb-7a09-4018-89ca-e4741f423f77
    namespace: default
    ownerReferences:
    - apiVersion: clusterpool.rs/v1alpha1
      kind: ClusterClaim
      name: by-label
      uid: 70b990bb-7a09-4018-89ca-e4741f423f77
    resourceVersion: "239"
    uid: 108764e4-c403-4da5-9156-57271a6333ab
  rules:
  - apiGroups:
    - ""
    resourceNames:
    - full-a-d0808946-kubeconfig
    resources:
    - secrets
    verbs:
    - get
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    annotations:
      clusterpool.rs/claim: by-label
      clusterpool.rs/slot: a
    creationTimestamp: "2026-12-25T11:23:29Z"
    labels:
      clusterpool.rs/claim-uid: 70b990bb-7a09-4018-89ca-e4741f423f77
      clusterpool.rs/made-for: full
    name: clusterclaim-70b990bb-7a09-4018-89ca-e4741f423f77
    namespace: default
    ownerReferences:
    - apiVersion: clusterpool.rs/v1alpha1
      kind: ClusterClaim
      name: by-label
      uid: 70b990bb-7a09-4018-89ca-e4741f423f77
    resourceVersion: "240"
    uid: 449de81d-8b50-47c3-9e03-047611531fbf
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: Role
    name: clusterclaim-70b990bb-7a09-4018-89ca-e4741f423f77
  subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: runner
kind: List
metadata:
  resourceVersion: ""
