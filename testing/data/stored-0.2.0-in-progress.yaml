# Written by clusterpool 0.2.0 on a real API server, and killed in the middle of its work. Never edit it.
# Each namespace is one case.
apiVersion: v1
items:
- apiVersion: clusterpool.rs/v1alpha1
  kind: ClusterPool
  metadata:
    creationTimestamp: '2026-12-31T23:32:29Z'
    finalizers:
    - clusterpool.rs/members
    generation: 2
    name: ci
    namespace: bad-edit
    resourceVersion: '300'
    uid: a7286a32-c3e9-4934-a038-b09c51769e81
  spec:
    keepFailed: 876000h
    size: 1
    template:
      apiVersion: test.example.com/v1
      kind: Widget
      spec:
        image: broken
  status:
    alteredMembers: []
    backoff:
      failures: 2
      message: 'ci-lwzzlh failed: no such image'
      newestFailure: '2026-12-31T23:32:36Z'
      until: '2026-12-31T23:32:48Z'
      version: v1-0f0b851204f2007a7acc99c5039974a657d1c434a495017e6c0c0d77e001c881
    claimed: 0
    conditions:
    - lastTransitionTime: '2026-12-31T23:32:36Z'
      message: 1 of 1 members are available
      observedGeneration: 2
      reason: Filled
      status: 'True'
      type: Ready
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: the spec can be used
      observedGeneration: 2
      reason: Valid
      status: 'True'
      type: Valid
    - lastTransitionTime: '2026-12-31T23:32:36Z'
      message: 'some members were built from another version: ci-mg8qwg'
      observedGeneration: 2
      reason: SomeMembersStale
      status: 'False'
      type: AllMembersCurrent
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: 'version v1-0f0b851204f2007a7acc99c5039974a657d1c434a495017e6c0c0d77e001c881 is failing: ci-lwzzlh failed: no such image (failure 2; it is not tried again before 2026-12-31T23:32:48Z); the
        pool is refilled from the last good version, v1-0f4ebd060deab97db05987450b89da6d3c085e5a4286b98a637d2f1d08444c61'
      observedGeneration: 2
      reason: MembersFailing
      status: 'False'
      type: Progressing
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: there is room for more members
      observedGeneration: 2
      reason: Available
      status: 'True'
      type: CapacityAvailable
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: no member is held back
      observedGeneration: 2
      reason: NotThrottled
      status: 'False'
      type: Throttled
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: updates are immediate
      observedGeneration: 2
      reason: NotDeferred
      status: 'False'
      type: UpdateDeferred
    - lastTransitionTime: '2026-12-31T23:32:36Z'
      message: no member needs attention
      observedGeneration: 2
      reason: Healthy
      status: 'True'
      type: MembersHealthy
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: ''
      observedGeneration: 2
      reason: MembersFailing
      status: 'False'
      type: Reconciling
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: 'version v1-0f0b851204f2007a7acc99c5039974a657d1c434a495017e6c0c0d77e001c881 is failing: ci-lwzzlh failed: no such image (failure 2; it is not tried again before 2026-12-31T23:32:48Z); the
        pool is refilled from the last good version, v1-0f4ebd060deab97db05987450b89da6d3c085e5a4286b98a637d2f1d08444c61'
      observedGeneration: 2
      reason: MembersFailing
      status: 'True'
      type: Stalled
    deleting: 0
    failed: 1
    failedSlots: []
    failing:
      message: 'ci-lwzzlh failed: no such image'
      reason: MembersFailing
      version: v1-0f0b851204f2007a7acc99c5039974a657d1c434a495017e6c0c0d77e001c881
    keptMember:
      created: '2026-12-31T23:32:36Z'
      name: ci-lwzzlh
      since: '2026-12-31T23:32:36Z'
    lastGoodSpec: H4sIAAAAAAAA/xXMSwqAMAyE4btkLRW3PYiuQzuUoH1ggwildzcuh4/5Bylyu1hBfhA32XF3qYW8QVeHl43hQs3rs9FCp5RoeEhMUNu9IfxXyZysQbWA5pwfeZZO1VgAAAA=
    lastGoodVersion: v1-0f4ebd060deab97db05987450b89da6d3c085e5a4286b98a637d2f1d08444c61
    observedGeneration: 2
    pendingClaims: 0
    provisioning: 0
    ready: 1
    retainedKinds: []
    selector: clusterpool.rs/pool=ci
    size: 2
    stale: 1
    standby: 0
    swappingSlots: []
    targetSize: 1
    unprovenVersions:
    - abandoned: false
      version: v1-0f0b851204f2007a7acc99c5039974a657d1c434a495017e6c0c0d77e001c881
    usesLastGood: true
    version: v1-0f0b851204f2007a7acc99c5039974a657d1c434a495017e6c0c0d77e001c881
- apiVersion: test.example.com/v1
  kind: Widget
  metadata:
    annotations:
      clusterpool.rs/pool-kind: ClusterPool.clusterpool.rs
      clusterpool.rs/pool-uid: a7286a32-c3e9-4934-a038-b09c51769e81
      clusterpool.rs/proven: 'false'
      clusterpool.rs/version: v1-0f0b851204f2007a7acc99c5039974a657d1c434a495017e6c0c0d77e001c881
    creationTimestamp: '2026-12-31T23:32:36Z'
    generation: 1
    labels:
      clusterpool.rs/pool: ci
    name: ci-lwzzlh
    namespace: bad-edit
    resourceVersion: '293'
    uid: 4cdb5241-5db4-4b26-b72e-dadeccbb285d
  spec:
    image: broken
  status:
    message: no such image
    phase: Failed
- apiVersion: test.example.com/v1
  kind: Widget
  metadata:
    annotations:
      clusterpool.rs/member-uid: 1bcb5d1d-fd70-40aa-b8e3-12342ec23864
      clusterpool.rs/pool-kind: ClusterPool.clusterpool.rs
      clusterpool.rs/pool-uid: a7286a32-c3e9-4934-a038-b09c51769e81
      clusterpool.rs/proven: 'true'
      clusterpool.rs/version: v1-0f4ebd060deab97db05987450b89da6d3c085e5a4286b98a637d2f1d08444c61
    creationTimestamp: '2026-12-31T23:32:36Z'
    generation: 1
    labels:
      clusterpool.rs/pool: ci
    name: ci-mg8qwg
    namespace: bad-edit
    resourceVersion: '298'
    uid: 1bcb5d1d-fd70-40aa-b8e3-12342ec23864
  spec:
    image: one
  status:
    phase: Running
- apiVersion: clusterpool.rs/v1alpha1
  kind: ClusterPool
  metadata:
    creationTimestamp: '2026-12-31T23:32:30Z'
    finalizers:
    - clusterpool.rs/members
    generation: 1
    name: ci
    namespace: given-up
    resourceVersion: '282'
    uid: 11ab5295-7185-4b86-91fb-d4104e387fe7
  spec:
    sharedLimit:
      maxSize: 2
      name: aws
    size: 0
    template:
      apiVersion: test.example.com/v1
      kind: Widget
      metadata:
        finalizers:
        - test.example.com/hold
      spec:
        image: one
  status:
    alteredMembers: []
    claimed: 0
    conditions:
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: 0 of 0 members are available
      observedGeneration: 1
      reason: Filled
      status: 'True'
      type: Ready
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: the spec can be used
      observedGeneration: 1
      reason: Valid
      status: 'True'
      type: Valid
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: every unclaimed member has the current version
      observedGeneration: 1
      reason: AllMembersCurrent
      status: 'True'
      type: AllMembersCurrent
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: 'waiting for capacity: the shared limit aws (2) is reached; pool idle gave up idle-9djw26 for a claim of this pool'
      observedGeneration: 1
      reason: WaitingForCapacity
      status: 'False'
      type: Progressing
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: the shared limit aws (2) is reached
      observedGeneration: 1
      reason: SharedLimitReached
      status: 'False'
      type: CapacityAvailable
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: no member is held back
      observedGeneration: 1
      reason: NotThrottled
      status: 'False'
      type: Throttled
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: updates are immediate
      observedGeneration: 1
      reason: NotDeferred
      status: 'False'
      type: UpdateDeferred
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: no member needs attention
      observedGeneration: 1
      reason: Healthy
      status: 'True'
      type: MembersHealthy
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: ''
      observedGeneration: 1
      reason: WaitingForCapacity
      status: 'False'
      type: Reconciling
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: ''
      observedGeneration: 1
      reason: WaitingForCapacity
      status: 'False'
      type: Stalled
    deleting: 0
    failed: 0
    failedSlots: []
    observedGeneration: 1
    pendingClaims: 1
    provisioning: 0
    ready: 0
    retainedKinds: []
    selector: clusterpool.rs/pool=ci
    sharedLimit:
      givenUp: []
      maxSize: 2
      members: 2
      name: aws
    size: 0
    stale: 0
    standby: 0
    swappingSlots: []
    targetSize: 0
    unprovenVersions: []
    usesLastGood: false
    version: v1-0f4ebd060deab97db05987450b89da6d3c085e5a4286b98a637d2f1d08444c61
- apiVersion: clusterpool.rs/v1alpha1
  kind: ClusterPool
  metadata:
    creationTimestamp: '2026-12-31T23:32:29Z'
    finalizers:
    - clusterpool.rs/members
    generation: 1
    name: idle
    namespace: given-up
    resourceVersion: '290'
    uid: e65c1b0a-6a3e-4dd3-a907-68be81a02e54
  spec:
    sharedLimit:
      maxSize: 2
      name: aws
    size: 2
    template:
      apiVersion: test.example.com/v1
      kind: Widget
      metadata:
        finalizers:
        - test.example.com/hold
      spec:
        image: one
  status:
    alteredMembers: []
    claimed: 0
    conditions:
    - lastTransitionTime: '2026-12-31T23:32:31Z'
      message: 1 of 2 members are available
      observedGeneration: 1
      reason: Filling
      status: 'False'
      type: Ready
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: the spec can be used
      observedGeneration: 1
      reason: Valid
      status: 'True'
      type: Valid
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: every unclaimed member has the current version
      observedGeneration: 1
      reason: AllMembersCurrent
      status: 'True'
      type: AllMembersCurrent
    - lastTransitionTime: '2026-12-31T23:32:31Z'
      message: 'waiting for capacity: the shared limit aws (2) is reached; still deleting: idle-9djw26; this pool gave up idle-9djw26 for a claim of pool ci'
      observedGeneration: 1
      reason: WaitingForCapacity
      status: 'False'
      type: Progressing
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: 'the shared limit aws (2) is reached; still deleting: idle-9djw26'
      observedGeneration: 1
      reason: SharedLimitReached
      status: 'False'
      type: CapacityAvailable
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: no member is held back
      observedGeneration: 1
      reason: NotThrottled
      status: 'False'
      type: Throttled
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: updates are immediate
      observedGeneration: 1
      reason: NotDeferred
      status: 'False'
      type: UpdateDeferred
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: no member needs attention
      observedGeneration: 1
      reason: Healthy
      status: 'True'
      type: MembersHealthy
    - lastTransitionTime: '2026-12-31T23:32:31Z'
      message: ''
      observedGeneration: 1
      reason: WaitingForCapacity
      status: 'False'
      type: Reconciling
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: ''
      observedGeneration: 1
      reason: WaitingForCapacity
      status: 'False'
      type: Stalled
    deleting: 1
    failed: 0
    failedSlots: []
    lastGoodSpec: H4sIAAAAAAAA/2WNOw7CQBBD7+I6CqLdg0CBKEZZE0bsT+wIIaK9O5M6pfX87A3G3JIYETZI0wvfXWtBcNBt5lccc15qPn3OmPDSEh1eNa40z5kmUUx2/aFFkv58AeF29J81RdzHhN647H3NsvovaiHGGH8ZeyjZjAAAAA==
    lastGoodVersion: v1-0f4ebd060deab97db05987450b89da6d3c085e5a4286b98a637d2f1d08444c61
    observedGeneration: 1
    pendingClaims: 0
    provisioning: 0
    ready: 1
    retainedKinds: []
    selector: clusterpool.rs/pool=idle
    sharedLimit:
      givenUp:
      - claimUid: 4e95f81a-9b71-4fc6-ba0b-42b5bec38462
        created: '2026-12-31T23:32:30Z'
        forQuota: false
        member: idle-9djw26
      maxSize: 2
      members: 2
      name: aws
    size: 1
    stale: 0
    standby: 0
    swappingSlots: []
    targetSize: 2
    unprovenVersions: []
    usesLastGood: false
    version: v1-0f4ebd060deab97db05987450b89da6d3c085e5a4286b98a637d2f1d08444c61
- apiVersion: clusterpool.rs/v1alpha1
  kind: ClusterClaim
  metadata:
    creationTimestamp: '2026-12-31T23:32:30Z'
    generation: 1
    name: job
    namespace: given-up
    resourceVersion: '281'
    uid: 4e95f81a-9b71-4fc6-ba0b-42b5bec38462
  spec:
    poolName: ci
  status:
    conditions:
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: 'the pool is at its cap until one of its clusters is gone: the shared limit aws (2) is reached; another pool has given up a member; this claim is at place 1 in the queue'
      observedGeneration: 1
      reason: PoolAtCapacity
      status: 'False'
      type: Ready
    phase: Pending
    pool: ci
- apiVersion: test.example.com/v1
  kind: Widget
  metadata:
    annotations:
      clusterpool.rs/member-uid: 41ed9065-a30a-423a-9d3b-18a332b851dd
      clusterpool.rs/pool-kind: ClusterPool.clusterpool.rs
      clusterpool.rs/pool-uid: e65c1b0a-6a3e-4dd3-a907-68be81a02e54
      clusterpool.rs/proven: 'true'
      clusterpool.rs/version: v1-0f4ebd060deab97db05987450b89da6d3c085e5a4286b98a637d2f1d08444c61
    creationTimestamp: '2026-12-31T23:32:30Z'
    deletionGracePeriodSeconds: 0
    deletionTimestamp: '2026-12-31T23:32:30Z'
    finalizers:
    - test.example.com/hold
    generation: 2
    labels:
      clusterpool.rs/pool: idle
    name: idle-9djw26
    namespace: given-up
    resourceVersion: '283'
    uid: 41ed9065-a30a-423a-9d3b-18a332b851dd
  spec:
    image: one
  status:
    phase: Running
- apiVersion: test.example.com/v1
  kind: Widget
  metadata:
    annotations:
      clusterpool.rs/member-uid: 87e229a3-8269-4668-95a1-5f29063e20d0
      clusterpool.rs/pool-kind: ClusterPool.clusterpool.rs
      clusterpool.rs/pool-uid: e65c1b0a-6a3e-4dd3-a907-68be81a02e54
      clusterpool.rs/proven: 'true'
      clusterpool.rs/version: v1-0f4ebd060deab97db05987450b89da6d3c085e5a4286b98a637d2f1d08444c61
    creationTimestamp: '2026-12-31T23:32:30Z'
    finalizers:
    - test.example.com/hold
    generation: 1
    labels:
      clusterpool.rs/pool: idle
    name: idle-lgpm6s
    namespace: given-up
    resourceVersion: '258'
    uid: 87e229a3-8269-4668-95a1-5f29063e20d0
  spec:
    image: one
  status:
    phase: Running
- apiVersion: clusterpool.rs/v1alpha1
  kind: ClusterPool
  metadata:
    creationTimestamp: '2026-12-31T23:32:29Z'
    finalizers:
    - clusterpool.rs/members
    generation: 1
    name: ci
    namespace: waking
    resourceVersion: '263'
    uid: 481c07ff-b579-4190-a294-eabf7c6b3269
  spec:
    size: 0
    template:
      apiVersion: test.example.com/v1
      kind: Widget
      spec:
        image: one
  status:
    alteredMembers: []
    claimed: 1
    conditions:
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: 0 of 0 members are available
      observedGeneration: 1
      reason: Filled
      status: 'True'
      type: Ready
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: the spec can be used
      observedGeneration: 1
      reason: Valid
      status: 'True'
      type: Valid
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: every unclaimed member has the current version
      observedGeneration: 1
      reason: AllMembersCurrent
      status: 'True'
      type: AllMembersCurrent
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: the pool has the members that it should
      observedGeneration: 1
      reason: Complete
      status: 'True'
      type: Progressing
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: there is room for more members
      observedGeneration: 1
      reason: Available
      status: 'True'
      type: CapacityAvailable
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: no member is held back
      observedGeneration: 1
      reason: NotThrottled
      status: 'False'
      type: Throttled
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: updates are immediate
      observedGeneration: 1
      reason: NotDeferred
      status: 'False'
      type: UpdateDeferred
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: no member needs attention
      observedGeneration: 1
      reason: Healthy
      status: 'True'
      type: MembersHealthy
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: ''
      observedGeneration: 1
      reason: Complete
      status: 'False'
      type: Reconciling
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: ''
      observedGeneration: 1
      reason: Complete
      status: 'False'
      type: Stalled
    deleting: 0
    failed: 0
    failedSlots: []
    lastGoodSpec: H4sIAAAAAAAA/xXMSwqAMAyE4btkLRW3PYiuQzuUoH1ggwildzcuh4/5Bylyu1hBfhA32XF3qYW8QVeHl43hQs3rs9FCp5RoeEhMUNu9IfxXyZysQbWA5pwfeZZO1VgAAAA=
    lastGoodVersion: v1-0f4ebd060deab97db05987450b89da6d3c085e5a4286b98a637d2f1d08444c61
    observedGeneration: 1
    pendingClaims: 0
    provisioning: 0
    ready: 0
    retainedKinds: []
    selector: clusterpool.rs/pool=ci
    size: 0
    stale: 0
    standby: 0
    swappingSlots: []
    targetSize: 0
    unprovenVersions: []
    usesLastGood: false
    version: v1-0f4ebd060deab97db05987450b89da6d3c085e5a4286b98a637d2f1d08444c61
- apiVersion: clusterpool.rs/v1alpha1
  kind: ClusterClaim
  metadata:
    annotations:
      clusterpool.rs/bound-at: '2026-12-31T23:32:30.374Z'
      clusterpool.rs/member: ci-jhpb4q
      clusterpool.rs/pool-kind: ClusterPool.clusterpool.rs
      clusterpool.rs/power: wake-68vmkzjn
      clusterpool.rs/token: 3e551bd9-afc9-46be-a836-253f82a06c22
    creationTimestamp: '2026-12-31T23:32:29Z'
    generation: 1
    name: job
    namespace: waking
    resourceVersion: '289'
    uid: 4325fbc2-c232-4af4-9242-0e21a06644ee
  spec:
    poolName: ci
  status:
    conditions:
    - lastTransitionTime: '2026-12-31T23:32:30Z'
      message: ci-jhpb4q is waking
      observedGeneration: 1
      reason: MemberWaking
      status: 'False'
      type: Ready
    kubeconfigSecretRef:
      key: kubeconfig
      name: ci-jhpb4q-kubeconfig
    member: ci-jhpb4q
    phase: Bound
    pool: ci
    power:
      request: wake-68vmkzjn
    token: 3e551bd9-afc9-46be-a836-253f82a06c22
    version: v1-0f4ebd060deab97db05987450b89da6d3c085e5a4286b98a637d2f1d08444c61
- apiVersion: test.example.com/v1
  kind: Widget
  metadata:
    annotations:
      clusterpool.rs/bound-at: '2026-12-31T23:32:30.374Z'
      clusterpool.rs/claim: job
      clusterpool.rs/member-uid: 3e551bd9-afc9-46be-a836-253f82a06c22
      clusterpool.rs/pool-kind: ClusterPool.clusterpool.rs
      clusterpool.rs/pool-uid: 481c07ff-b579-4190-a294-eabf7c6b3269
      clusterpool.rs/power: wake-68vmkzjn
      clusterpool.rs/power-state: waking@2026-12-31T23:32:30Z
      clusterpool.rs/proven: 'false'
      clusterpool.rs/token: 3e551bd9-afc9-46be-a836-253f82a06c22
      clusterpool.rs/version: v1-0f4ebd060deab97db05987450b89da6d3c085e5a4286b98a637d2f1d08444c61
    creationTimestamp: '2026-12-31T23:32:30Z'
    generation: 3
    labels:
      clusterpool.rs/claim-uid: 4325fbc2-c232-4af4-9242-0e21a06644ee
      clusterpool.rs/pool: ci
    name: ci-jhpb4q
    namespace: waking
    resourceVersion: '287'
    uid: 3e551bd9-afc9-46be-a836-253f82a06c22
  spec:
    asleep: false
    image: one
  status:
    phase: Asleep
kind: List
