# Written by clusterpool 0.2.0 on a real API server. Never edit it.
apiVersion: v1
items:
- apiVersion: clusterpool.rs/v1alpha1
  kind: ClusterPool
  metadata:
    creationTimestamp: '2026-12-31T21:21:54Z'
    finalizers:
    - clusterpool.rs/members
    generation: 1
    name: apart
    namespace: stored-pools
    resourceVersion: '249'
    uid: 1a983032-bd77-4483-ad5e-5b6c72f4fb2f
  spec:
    memberNamespace:
      copy:
      - kind: ConfigMap
        name: cloud
      labels:
        team: ci
    sharedLimit:
      keep: 1
      maxSize: 6
      name: account
    size: 1
    template:
      apiVersion: test.example.com/v1
      kind: Widget
      spec:
        image: one
  status:
    alteredMembers: []
    claimed: 0
    conditions:
    - lastTransitionTime: '2026-12-31T21:21:55Z'
      message: 1 of 1 members are available
      observedGeneration: 1
      reason: Filled
      status: 'True'
      type: Ready
    - lastTransitionTime: '2026-12-31T21:21:54Z'
      message: the spec can be used
      observedGeneration: 1
      reason: Valid
      status: 'True'
      type: Valid
    - lastTransitionTime: '2026-12-31T21:21:54Z'
      message: every unclaimed member has the current version
      observedGeneration: 1
      reason: AllMembersCurrent
      status: 'True'
      type: AllMembersCurrent
    - lastTransitionTime: '2026-12-31T21:21:54Z'
      message: the pool has the members that it should
      observedGeneration: 1
      reason: Complete
      status: 'True'
      type: Progressing
    - lastTransitionTime: '2026-12-31T21:21:54Z'
      message: there is room for more members
      observedGeneration: 1
      reason: Available
      status: 'True'
      type: CapacityAvailable
    - lastTransitionTime: '2026-12-31T21:21:54Z'
      message: no member is held back
      observedGeneration: 1
      reason: NotThrottled
      status: 'False'
      type: Throttled
    - lastTransitionTime: '2026-12-31T21:21:54Z'
      message: updates are immediate
      observedGeneration: 1
      reason: NotDeferred
      status: 'False'
      type: UpdateDeferred
    - lastTransitionTime: '2026-12-31T21:21:54Z'
      message: no member needs attention
      observedGeneration: 1
      reason: Healthy
      status: 'True'
      type: MembersHealthy
    - lastTransitionTime: '2026-12-31T21:21:55Z'
      message: ''
      observedGeneration: 1
      reason: Complete
      status: 'False'
      type: Reconciling
    - lastTransitionTime: '2026-12-31T21:21:54Z'
      message: ''
      observedGeneration: 1
      reason: Complete
      status: 'False'
      type: Stalled
    deleting: 0
    failed: 0
    failedSlots: []
    lastGoodSpec: H4sIAAAAAAAA/zWMsQ7CMAwF/8VzVcTalRlGGBCDmz4qiziJmoBAUf4dB4nN1t27SgWaPBfQVImTnLFliYEmA7mMeLNhjC7q7rWngR4SFoMXWVYU+3OC61NRXq1BMYBaG0ihM7YTK3Ji96t7nuFzvwpYzXVCZrqYPjRd6z99iOEu65GT1YPtu+jjc6F2a+0L6v2kzrAAAAA=
    lastGoodVersion: v1-962500a531175a5dca05be6f08fd8623e0686c6a172b69caa7ed5d1101f3f19c
    observedGeneration: 1
    pendingClaims: 0
    provisioning: 0
    ready: 1
    retainedKinds: []
    selector: clusterpool.rs/pool=apart
    sharedLimit:
      givenUp: []
      maxSize: 6
      members: 3
      name: account
    size: 1
    stale: 0
    standby: 0
    swappingSlots: []
    targetSize: 1
    unprovenVersions: []
    usesLastGood: false
    version: v1-962500a531175a5dca05be6f08fd8623e0686c6a172b69caa7ed5d1101f3f19c
- apiVersion: clusterpool.rs/v1alpha1
  kind: ClusterPool
  metadata:
    creationTimestamp: '2026-12-31T21:21:54Z'
    finalizers:
    - clusterpool.rs/members
    generation: 1
    name: sleepy
    namespace: stored-pools
    resourceVersion: '253'
    uid: 3cec15d7-0d3c-4c06-8791-71eda5b00a9f
  spec:
    autoscale:
      limit: 1
    hibernateAfter: 8h
    sharedLimit:
      maxSize: 6
      name: account
    size: 1
    template:
      apiVersion: test.example.com/v1
      kind: Widget
      spec:
        image: one
  status:
    alteredMembers: []
    claimed: 1
    conditions:
    - lastTransitionTime: '2026-12-31T21:22:22Z'
      message: 1 of 1 members are available
      observedGeneration: 1
      reason: Filled
      status: 'True'
      type: Ready
    - lastTransitionTime: '2026-12-31T21:21:54Z'
      message: the spec can be used
      observedGeneration: 1
      reason: Valid
      status: 'True'
      type: Valid
    - lastTransitionTime: '2026-12-31T21:21:54Z'
      message: every unclaimed member has the current version
      observedGeneration: 1
      reason: AllMembersCurrent
      status: 'True'
      type: AllMembersCurrent
    - lastTransitionTime: '2026-12-31T21:21:54Z'
      message: the pool has the members that it should
      observedGeneration: 1
      reason: Complete
      status: 'True'
      type: Progressing
    - lastTransitionTime: '2026-12-31T21:21:54Z'
      message: there is room for more members
      observedGeneration: 1
      reason: Available
      status: 'True'
      type: CapacityAvailable
    - lastTransitionTime: '2026-12-31T21:21:54Z'
      message: no member is held back
      observedGeneration: 1
      reason: NotThrottled
      status: 'False'
      type: Throttled
    - lastTransitionTime: '2026-12-31T21:21:54Z'
      message: updates are immediate
      observedGeneration: 1
      reason: NotDeferred
      status: 'False'
      type: UpdateDeferred
    - lastTransitionTime: '2026-12-31T21:21:54Z'
      message: no member needs attention
      observedGeneration: 1
      reason: Healthy
      status: 'True'
      type: MembersHealthy
    - lastTransitionTime: '2026-12-31T21:21:54Z'
      message: the target is 1, by spec.size, which autoscaling does not raise; a build takes 1s; learning since 2026-12-31T21:21:54Z, and meanwhile sized for the largest recent burst
      observedGeneration: 1
      reason: Learning
      status: 'True'
      type: Sized
    - lastTransitionTime: '2026-12-31T21:22:22Z'
      message: ''
      observedGeneration: 1
      reason: Complete
      status: 'False'
      type: Reconciling
    - lastTransitionTime: '2026-12-31T21:21:54Z'
      message: ''
      observedGeneration: 1
      reason: Complete
      status: 'False'
      type: Stalled
    deleting: 0
    demandHistory: v2:5J22sw02AgEDAAEBAAAAAACAPwAAAAAAAAAAgD8AANhBAACAPwAAgD8AAIA/AAAAAAAAgD8AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAACAAEBAAHdMd9HMTzEvQ==
    failed: 0
    failedSlots: []
    lastGoodSpec: H4sIAAAAAAAA/xXMSwqAMAyE4btkLRW3PYiuQzuUoH1ggwildzcuh4/5Bylyu1hBfhA32XF3qYW8QVeHl43hQs3rs9FCp5RoeEhMUNu9IfxXyZysQbWA5pwfeZZO1VgAAAA=
    lastGoodVersion: v1-0f4ebd060deab97db05987450b89da6d3c085e5a4286b98a637d2f1d08444c61
    observedGeneration: 1
    pendingClaims: 0
    provisioning: 0
    ready: 1
    retainedKinds: []
    selector: clusterpool.rs/pool=sleepy
    sharedLimit:
      givenUp: []
      maxSize: 6
      members: 3
      name: account
    size: 1
    stale: 0
    standby: 0
    swappingSlots: []
    targetSize: 1
    unprovenVersions: []
    usesLastGood: false
    version: v1-0f4ebd060deab97db05987450b89da6d3c085e5a4286b98a637d2f1d08444c61
- apiVersion: clusterpool.rs/v1alpha1
  kind: ClusterClaim
  metadata:
    annotations:
      clusterpool.rs/bound-at: '2026-12-31T21:22:21.048Z'
      clusterpool.rs/member: sleepy-z2dqqw
      clusterpool.rs/pool-kind: ClusterPool.clusterpool.rs
      clusterpool.rs/power: sleep-mqzc9zzr
      clusterpool.rs/token: 9b4faf24-b4c8-4988-b0fa-c7dcbc80e84d
    creationTimestamp: '2026-12-31T21:22:21Z'
    generation: 1
    name: overnight
    namespace: stored-pools
    resourceVersion: '257'
    uid: e1ed3f87-7fdf-4c71-9070-9c37d3263bed
  spec:
    poolName: sleepy
  status:
    conditions:
    - lastTransitionTime: '2026-12-31T21:22:33Z'
      message: sleepy-z2dqqw is asleep
      observedGeneration: 1
      reason: MemberAsleep
      status: 'False'
      type: Ready
    kubeconfigSecretRef:
      key: kubeconfig
      name: sleepy-z2dqqw-kubeconfig
    limits:
      hibernateAfter: 8h
    member: sleepy-z2dqqw
    phase: Bound
    pool: sleepy
    power:
      request: sleep-mqzc9zzr
    token: 9b4faf24-b4c8-4988-b0fa-c7dcbc80e84d
    version: v1-0f4ebd060deab97db05987450b89da6d3c085e5a4286b98a637d2f1d08444c61
- apiVersion: test.example.com/v1
  kind: Widget
  metadata:
    annotations:
      clusterpool.rs/member-uid: 27453582-76ac-49d5-82c4-ba2d83c786a5
      clusterpool.rs/pool-kind: ClusterPool.clusterpool.rs
      clusterpool.rs/pool-namespace: stored-pools
      clusterpool.rs/pool-uid: 1a983032-bd77-4483-ad5e-5b6c72f4fb2f
      clusterpool.rs/proven: 'true'
      clusterpool.rs/version: v1-962500a531175a5dca05be6f08fd8623e0686c6a172b69caa7ed5d1101f3f19c
    creationTimestamp: '2026-12-31T21:21:54Z'
    generation: 1
    labels:
      clusterpool.rs/pool: apart
    name: apart-45td8b
    namespace: pool-apart-45td8b-88b4d41d
    resourceVersion: '234'
    uid: 27453582-76ac-49d5-82c4-ba2d83c786a5
  spec:
    image: one
  status:
    phase: Running
- apiVersion: test.example.com/v1
  kind: Widget
  metadata:
    annotations:
      clusterpool.rs/member-uid: cd7ee607-badf-43bf-93c2-3133b61d8ff8
      clusterpool.rs/pool-kind: ClusterPool.clusterpool.rs
      clusterpool.rs/pool-uid: 3cec15d7-0d3c-4c06-8791-71eda5b00a9f
      clusterpool.rs/proven: 'true'
      clusterpool.rs/version: v1-0f4ebd060deab97db05987450b89da6d3c085e5a4286b98a637d2f1d08444c61
    creationTimestamp: '2026-12-31T21:22:21Z'
    generation: 1
    labels:
      clusterpool.rs/pool: sleepy
    name: sleepy-999928
    namespace: stored-pools
    resourceVersion: '252'
    uid: cd7ee607-badf-43bf-93c2-3133b61d8ff8
  spec:
    image: one
  status:
    phase: Running
- apiVersion: test.example.com/v1
  kind: Widget
  metadata:
    annotations:
      clusterpool.rs/bound-at: '2026-12-31T21:22:21.048Z'
      clusterpool.rs/claim: overnight
      clusterpool.rs/member-uid: 9b4faf24-b4c8-4988-b0fa-c7dcbc80e84d
      clusterpool.rs/pool-kind: ClusterPool.clusterpool.rs
      clusterpool.rs/pool-uid: 3cec15d7-0d3c-4c06-8791-71eda5b00a9f
      clusterpool.rs/power: sleep-mqzc9zzr
      clusterpool.rs/power-state: asleep
      clusterpool.rs/proven: 'true'
      clusterpool.rs/token: 9b4faf24-b4c8-4988-b0fa-c7dcbc80e84d
      clusterpool.rs/version: v1-0f4ebd060deab97db05987450b89da6d3c085e5a4286b98a637d2f1d08444c61
    creationTimestamp: '2026-12-31T21:21:55Z'
    generation: 2
    labels:
      clusterpool.rs/claim-uid: e1ed3f87-7fdf-4c71-9070-9c37d3263bed
      clusterpool.rs/pool: sleepy
    name: sleepy-z2dqqw
    namespace: stored-pools
    resourceVersion: '258'
    uid: 9b4faf24-b4c8-4988-b0fa-c7dcbc80e84d
  spec:
    asleep: true
    image: one
  status:
    phase: Asleep
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      clusterpool.rs/member: apart-45td8b
      clusterpool.rs/member-kind: Widget.test.example.com
      clusterpool.rs/pool-kind: ClusterPool.clusterpool.rs
      clusterpool.rs/pool-namespace: stored-pools
      clusterpool.rs/pool-uid: 1a983032-bd77-4483-ad5e-5b6c72f4fb2f
    creationTimestamp: '2026-12-31T21:21:54Z'
    labels:
      clusterpool.rs/made-for: apart
      kubernetes.io/metadata.name: pool-apart-45td8b-88b4d41d
      team: ci
    name: pool-apart-45td8b-88b4d41d
    resourceVersion: '222'
    uid: 75615abf-79a7-4e05-8166-1ef7d7e00154
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  data:
    region: east
  kind: ConfigMap
  metadata:
    annotations:
      clusterpool.rs/copy-of: cloud@219
      clusterpool.rs/member: apart-45td8b
      clusterpool.rs/pool-kind: ClusterPool.clusterpool.rs
      clusterpool.rs/pool-namespace: stored-pools
    creationTimestamp: '2026-12-31T21:21:54Z'
    labels:
      clusterpool.rs/made-for: apart
    name: cloud
    namespace: pool-apart-45td8b-88b4d41d
    resourceVersion: '224'
    uid: 0a37bed9-3153-4843-9a0e-4dc68ec384f4
- apiVersion: v1
  data:
    region: east
  kind: ConfigMap
  metadata:
    creationTimestamp: '2026-12-31T21:21:54Z'
    labels:
      clusterpool.rs/copy: 'true'
    name: cloud
    namespace: stored-pools
    resourceVersion: '219'
    uid: ae58f8d4-f8e9-49ca-87df-37c26a430592
kind: List
