apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterpools.clusterpool.rs
spec:
  group: clusterpool.rs
  names:
    kind: ClusterPool
    plural: clusterpools
    shortNames:
    - cpool
    singular: clusterpool
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.size
      name: Size
      type: integer
    - jsonPath: .status.ready
      name: Ready
      type: integer
    - jsonPath: .status.standby
      name: Standby
      type: integer
    - jsonPath: .status.stale
      name: Stale
      type: integer
    - jsonPath: .status.claimed
      name: Claimed
      type: integer
    - jsonPath: .status.pendingClaims
      name: Pending
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Progressing")].reason
      name: Progress
      type: string
    - jsonPath: .status.targetSize
      name: Target
      priority: 1
      type: integer
    - jsonPath: .status.version
      name: Version
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A pool of clusters built ahead of need.
        properties:
          spec:
            description: The clusters to keep built, and how to replace them.
            properties:
              addons:
                description: >-
                  Manifests applied inside each new member, in order. Their content is a part of
                  the version.
                items:
                  description: >-
                    Manifests to apply inside each new member, from an object in the pool's
                    namespace.
                  properties:
                    kind:
                      description: Its kind.
                      enum:
                      - ConfigMap
                      - Secret
                      type: string
                    name:
                      description: >-
                        Its name. It needs the label clusterpool.rs/addon=true. Every key is applied,
                        in order of name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    wait:
                      description: >-
                        Go on to the next addon, and call the member ready, only when this addon's
                        objects are ready.
                      type: boolean
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 32
                type: array
              alerts:
                description: If set, the controller keeps a PrometheusRule for the pool.
                nullable: true
                properties:
                  claimWaitingFor:
                    description: Alert when a claim has waited this long. Defaults to 10m.
                    maxLength: 64
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 15m, 2h or 3d
                      rule: >-
                        self.matches('^[1-9][0-9]{0,3}d([0-9]{1,2}h)?$') ||
                        self.matches('^([0-9]*[.]?[0-9]+(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels for each alert, and for the PrometheusRule where Kubernetes allows them.
                    type: object
                  rolloutStalledFor:
                    description: Alert when a rollout has deleted no stale member for this long. Defaults to 6h.
                    maxLength: 64
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 15m, 2h or 3d
                      rule: >-
                        self.matches('^[1-9][0-9]{0,3}d([0-9]{1,2}h)?$') ||
                        self.matches('^([0-9]*[.]?[0-9]+(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')
                  throttledFor:
                    description: Alert when members have been held back this long. Defaults to 15m.
                    maxLength: 64
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 15m, 2h or 3d
                      rule: >-
                        self.matches('^[1-9][0-9]{0,3}d([0-9]{1,2}h)?$') ||
                        self.matches('^([0-9]*[.]?[0-9]+(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')
                type: object
              autoscale:
                description: >-
                  Raises the target above size, or above the open schedule's, to what the pool's
                  own claims need.
                nullable: true
                properties:
                  limit:
                    description: >-
                      The largest size that autoscaling may choose. The pool's size and its schedules
                      may be larger.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                  servedAtOnce:
                    description: >-
                      The share of claims that should find a member ready or asleep, from 1% to
                      99.99%. Defaults to 95%.
                    maxLength: 16
                    nullable: true
                    type: string
                required:
                - limit
                type: object
              claimLabels:
                description: >-
                  The keys of labels to copy from a claim to the member that it gets. A label
                  that the member has is not overwritten.
                items:
                  type: string
                maxItems: 32
                type: array
              claimLifetime:
                description: How long claims may hold members.
                nullable: true
                properties:
                  default:
                    description: The lifetime of a claim that asks for none.
                    maxLength: 64
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 15m, 2h or 3d
                      rule: >-
                        self.matches('^[1-9][0-9]{0,3}d([0-9]{1,2}h)?$') ||
                        self.matches('^([0-9]*[.]?[0-9]+(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')
                  maximum:
                    description: The longest lifetime of any claim, whatever it asks for.
                    maxLength: 64
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 15m, 2h or 3d
                      rule: >-
                        self.matches('^[1-9][0-9]{0,3}d([0-9]{1,2}h)?$') ||
                        self.matches('^([0-9]*[.]?[0-9]+(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')
                type: object
              claimsFrom:
                description: >-
                  Other namespaces that may claim from the pool. The first entry that matches
                  applies.
                items:
                  description: >-
                    Namespaces that may claim from a pool, and on what terms. Set exactly one of
                    namespaces and namespaceSelector.
                  properties:
                    maxClaims:
                      description: How many members each of them may hold at once. Unset, there is no cap.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      nullable: true
                      type: integer
                    maxLifetime:
                      description: >-
                        The longest lifetime of their claims, in place of claimLifetime.maximum. It may
                        be longer or shorter than that.
                      maxLength: 64
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration above zero, such as 90s, 15m, 2h or 3d
                        rule: >-
                          self.matches('^[1-9][0-9]{0,3}d([0-9]{1,2}h)?$') ||
                          self.matches('^([0-9]*[.]?[0-9]+(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')
                    maxPriority:
                      description: A claim with a higher priority is served as if it had this one. Defaults to 0.
                      format: int32
                      maximum: 2147483647.0
                      minimum: -2147483648.0
                      nullable: true
                      type: integer
                    namespaceSelector:
                      description: Their labels. An empty selector matches every namespace.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                    namespaces:
                      description: Their names.
                      items:
                        type: string
                      type: array
                  type: object
                maxItems: 256
                type: array
              companions:
                description: Objects made with each member.
                items:
                  description: An object made with each member, and removed with it.
                  properties:
                    after:
                      description: >-
                        Make the companion late, once the member's API server answers and its addons
                        are applied.
                      enum:
                      - Provisioned
                      nullable: true
                      type: string
                    object:
                      description: >-
                        The object. Unless the pool has memberNamespace, its name must contain
                        $(MEMBER_NAME) or a slot placeholder.
                      properties:
                        apiVersion:
                          maxLength: 320
                          minLength: 1
                          type: string
                        kind:
                          maxLength: 320
                          minLength: 1
                          type: string
                      required:
                      - apiVersion
                      - kind
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    retain:
                      description: Hand the object on to the replacement of a stale member that was never claimed.
                      type: boolean
                    waitFor:
                      description: >-
                        The member is not ready until this condition is True. It fails if Failed or
                        Stalled is.
                      maxLength: 316
                      minLength: 1
                      nullable: true
                      type: string
                  required:
                  - object
                  type: object
                maxItems: 32
                type: array
              dependsOn:
                description: Objects that must exist before members are created.
                items:
                  description: An object in the pool's namespace that members need.
                  properties:
                    apiVersion:
                      description: Its apiVersion.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    trackContent:
                      description: >-
                        Replace the unclaimed members when its content changes. A Secret must allow
                        this with the label clusterpool.rs/track=true.
                      type: boolean
                  required:
                  - apiVersion
                  - kind
                  - name
                  type: object
                maxItems: 32
                type: array
              healthCheck:
                description: If set, members that go bad while they wait are passed over and replaced.
                nullable: true
                properties:
                  failureThreshold:
                    description: A member that fails this many probes in a row is replaced. Defaults to 3.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  interval:
                    description: >-
                      From the end of one probe of a member to the start of the next. Defaults to
                      30s, and is at least 100ms.
                    maxLength: 64
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 15m, 2h or 3d
                      rule: >-
                        self.matches('^[1-9][0-9]{0,3}d([0-9]{1,2}h)?$') ||
                        self.matches('^([0-9]*[.]?[0-9]+(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')
                type: object
              hibernateAfter:
                description: >-
                  A claimed member sleeps this long after its bind or its last wake. Only for a
                  kind of member that can sleep.
                maxLength: 64
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 15m, 2h or 3d
                  rule: >-
                    self.matches('^[1-9][0-9]{0,3}d([0-9]{1,2}h)?$') ||
                    self.matches('^([0-9]*[.]?[0-9]+(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')
              inventory:
                description: Slots, such as addresses. Each is held by at most one member.
                items:
                  description: One slot.
                  properties:
                    name:
                      description: What $(SLOT) expands to. Unique in the pool.
                      maxLength: 253
                      minLength: 1
                      type: string
                    values:
                      additionalProperties:
                        type: string
                      description: What each $(SLOT.key) expands to.
                      type: object
                  required:
                  - name
                  type: object
                type: array
              keepFailed:
                description: >-
                  Keep the latest failed member this long, to look at. It counts only toward
                  maxSize. Unset keeps none.
                maxLength: 64
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 15m, 2h or 3d
                  rule: >-
                    self.matches('^[1-9][0-9]{0,3}d([0-9]{1,2}h)?$') ||
                    self.matches('^([0-9]*[.]?[0-9]+(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')
              maxAge:
                description: An unclaimed member that is older than this is replaced.
                maxLength: 64
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 15m, 2h or 3d
                  rule: >-
                    self.matches('^[1-9][0-9]{0,3}d([0-9]{1,2}h)?$') ||
                    self.matches('^([0-9]*[.]?[0-9]+(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')
              maxConcurrent:
                description: >-
                  The most members that may be being built or deleted at once. Unset, there is no
                  cap.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                nullable: true
                type: integer
              maxSize:
                description: >-
                  The most members that the pool may have, claimed and deleting ones included.
                  Unset, there is no cap.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                nullable: true
                type: integer
              memberNamespace:
                description: >-
                  If set, each member gets a namespace of its own. It can't be added to a pool,
                  or removed, later.
                nullable: true
                properties:
                  copy:
                    description: >-
                      Objects of the pool's namespace that are copied into each member's, and kept
                      current there.
                    items:
                      description: A Secret or ConfigMap that each member's namespace gets a copy of.
                      properties:
                        kind:
                          description: Its kind.
                          enum:
                          - ConfigMap
                          - Secret
                          type: string
                        name:
                          description: >-
                            Its name, which the copies have too. It needs the label
                            clusterpool.rs/copy=true.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    maxItems: 32
                    type: array
                  labels:
                    additionalProperties:
                      type: string
                    description: >-
                      The namespace's labels, which are a part of the version. The controller's
                      configuration limits their keys.
                    maxProperties: 32
                    type: object
                type: object
              policyOptions:
                additionalProperties:
                  type: string
                description: Options by name, each "true" or "false". Some need a feature gate.
                type: object
              provisionTimeout:
                description: A member that is not ready after this long has failed. Each kind has a default.
                maxLength: 64
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 15m, 2h or 3d
                  rule: >-
                    self.matches('^[1-9][0-9]{0,3}d([0-9]{1,2}h)?$') ||
                    self.matches('^([0-9]*[.]?[0-9]+(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')
              readinessChecks:
                description: >-
                  Objects inside each member that must be ready before a claim gets it. They are
                  read after each build and wake.
                items:
                  description: Objects that must exist inside a member before it is ready.
                  properties:
                    apiVersion:
                      description: Their apiVersion.
                      type: string
                    atLeast:
                      description: "Without a name: how many objects must pass. Defaults to 1."
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      nullable: true
                      type: integer
                    condition:
                      description: >-
                        A condition that must be True. Unset, the object must be ready by the rules of
                        kstatus.
                      nullable: true
                      type: string
                    kind:
                      description: Their kind.
                      type: string
                    name:
                      description: The one object to read. Unset, all of the kind count.
                      nullable: true
                      type: string
                    namespace:
                      description: >-
                        Their namespace. Unset, it is default with a name, and every namespace without
                        one.
                      nullable: true
                      type: string
                  required:
                  - apiVersion
                  - kind
                  type: object
                maxItems: 32
                type: array
              resumeTimeout:
                description: >-
                  A member that is not awake this long after being woken has failed. Defaults to
                  provisionTimeout.
                maxLength: 64
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 15m, 2h or 3d
                  rule: >-
                    self.matches('^[1-9][0-9]{0,3}d([0-9]{1,2}h)?$') ||
                    self.matches('^([0-9]*[.]?[0-9]+(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')
              rollout:
                description: How stale members are replaced.
                nullable: true
                properties:
                  maxSurge:
                    description: "Rolling only: members above size, as a number or a percentage, rounded up. Defaults to 1."
                    maxLength: 8
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number that is not negative, or a percentage such as 25%
                      rule: "type(self) == int ? self >= 0 && self <= 2147483647 : self.matches('^(0|[1-9][0-9]*)%$')"
                  maxUnavailable:
                    description: "Rolling only: available members below size, as a number or a percentage, rounded down. Defaults to 0."
                    maxLength: 8
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number that is not negative, or a percentage such as 25%
                      rule: "type(self) == int ? self >= 0 && self <= 2147483647 : self.matches('^(0|[1-9][0-9]*)%$')"
                  onFailure:
                    description: What a pool builds while its current version is failing.
                    enum:
                    - UseLastGood
                    - Wait
                    nullable: true
                    type: string
                  paused:
                    description: >-
                      While this is true, no stale member is deleted. Until the current version has
                      worked, new members are built from the last good one.
                    type: boolean
                  restartedAt:
                    description: Change it to replace every unclaimed member.
                    format: date-time
                    nullable: true
                    type: string
                  strategy:
                    description: A way to replace stale members.
                    enum:
                    - Slow
                    - Rolling
                    nullable: true
                    type: string
                  trackMetadata:
                    description: |-
                      Which edits of the template's metadata replace members. Unset, edits of its labels do. If true, its labels and
                      annotations are a part of the version. If false, no such edit does.
                    nullable: true
                    type: boolean
                  windows:
                    description: If there are any, stale members are deleted only while one is open.
                    items:
                      description: A span of time that recurs.
                      properties:
                        duration:
                          description: How long it stays open.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration above zero, such as 90s, 15m, 2h or 3d
                            rule: >-
                              self.matches('^[1-9][0-9]{0,3}d([0-9]{1,2}h)?$') ||
                              self.matches('^([0-9]*[.]?[0-9]+(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')
                        start:
                          description: "When it opens: a cron line, as in a CronJob."
                          maxLength: 256
                          type: string
                        timeZone:
                          description: The IANA zone of start, such as Europe/Berlin. Defaults to UTC.
                          maxLength: 64
                          nullable: true
                          type: string
                      required:
                      - duration
                      - start
                      type: object
                    maxItems: 32
                    type: array
                type: object
                x-kubernetes-validations:
                - message: maxSurge and maxUnavailable cannot both be zero
                  optionalOldSelf: true
                  rule: "!((!has(self.strategy) || self.strategy == 'Rolling') && has(self.maxSurge) && string(self.maxSurge) in ['0', '0%'] && (!has(self.maxUnavailable) || string(self.maxUnavailable) in ['0', '0%'])) || (!has(self.strategy) && oldSelf.hasValue() && (!has(oldSelf.value().strategy) || oldSelf.value().strategy == 'Rolling') && has(oldSelf.value().maxSurge) && string(oldSelf.value().maxSurge) in ['0', '0%'] && (!has(oldSelf.value().maxUnavailable) || string(oldSelf.value().maxUnavailable) in ['0', '0%']))"
                - message: "the Slow strategy takes no maxSurge or maxUnavailable: remove them, or use the Rolling strategy"
                  optionalOldSelf: true
                  rule: "!(has(self.strategy) && self.strategy == 'Slow' && (has(self.maxSurge) || has(self.maxUnavailable))) || (oldSelf.hasValue() && has(oldSelf.value().strategy) && oldSelf.value().strategy == 'Slow' && (has(oldSelf.value().maxSurge) || has(oldSelf.value().maxUnavailable)))"
              runningCount:
                description: >-
                  How many unclaimed members to keep awake. The rest sleep until a claim needs
                  them. Unset, all stay awake.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                nullable: true
                type: integer
              schedules:
                description: >-
                  Sizes for certain hours. While any is open, the largest replaces size and
                  runningCount.
                items:
                  description: A size for certain hours.
                  properties:
                    duration:
                      description: How long it stays open.
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration above zero, such as 90s, 15m, 2h or 3d
                        rule: >-
                          self.matches('^[1-9][0-9]{0,3}d([0-9]{1,2}h)?$') ||
                          self.matches('^([0-9]*[.]?[0-9]+(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')
                    name:
                      description: What the pool's status calls it. Unique in the pool.
                      maxLength: 63
                      minLength: 1
                      type: string
                    runningCount:
                      description: Replaces the pool's runningCount, if set.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      nullable: true
                      type: integer
                    size:
                      description: Replaces the pool's size.
                      format: int32
                      maximum: 2147483647.0
                      minimum: 0.0
                      type: integer
                    start:
                      description: "When it opens: a cron line, as in a CronJob."
                      maxLength: 256
                      type: string
                    timeZone:
                      description: The IANA zone of start, such as Europe/Berlin. Defaults to UTC.
                      maxLength: 64
                      nullable: true
                      type: string
                  required:
                  - duration
                  - name
                  - size
                  - start
                  type: object
                maxItems: 32
                type: array
              sharedLimit:
                description: >-
                  A cap on the members of several pools together. A pool with no waiting claim
                  gives up members for the others' claims.
                nullable: true
                properties:
                  keep:
                    description: >-
                      Unclaimed members that this pool never gives up for another pool's claim.
                      Defaults to 0.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  maxSize:
                    description: >-
                      Cap on all members of the group, claimed and deleting included. If its pools
                      differ, the smallest holds.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                  name:
                    description: The pools of this namespace that give the same name form one group.
                    maxLength: 63
                    minLength: 1
                    type: string
                required:
                - maxSize
                - name
                type: object
              size:
                description: >-
                  How many unclaimed members to keep, unless a schedule or autoscale sets another
                  target.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              suspend:
                description: >-
                  While this is true, no claim gets a member or expires, and no member is
                  changed. Use it for a move or a restore.
                type: boolean
              template:
                description: The object to create for each member. Its group and kind are immutable.
                properties:
                  apiVersion:
                    maxLength: 320
                    minLength: 1
                    type: string
                  kind:
                    maxLength: 320
                    minLength: 1
                    type: string
                required:
                - apiVersion
                - kind
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: group and kind are immutable
                  rule: "self.kind == oldSelf.kind && (self.apiVersion.contains('/') ? self.apiVersion.split('/')[0] : '') == (oldSelf.apiVersion.contains('/') ? oldSelf.apiVersion.split('/')[0] : '')"
            required:
            - size
            - template
            type: object
            x-kubernetes-validations:
            - message: "memberNamespace can't be added to a pool or removed from it: make a new pool"
              rule: has(self.memberNamespace) == has(oldSelf.memberNamespace)
          status:
            description: What the controller last saw of a pool.
            nullable: true
            properties:
              alteredMembers:
                description: >-
                  Members that the API server stored without the labels or annotations that they
                  were sent with.
                items:
                  type: string
                type: array
              backoff:
                description: Set while members of the current version fail.
                nullable: true
                properties:
                  failures:
                    description: Rounds of failure in a row.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                  message:
                    description: The provisioner's own words.
                    type: string
                  newestFailure:
                    description: The creation time of the newest member that failed.
                    format: date-time
                    type: string
                  templateLabels:
                    description: A digest of the template's labels that failed with it.
                    nullable: true
                    type: string
                  until:
                    description: When creation resumes.
                    format: date-time
                    type: string
                  version:
                    description: The version that failed.
                    type: string
                required:
                - failures
                - message
                - newestFailure
                - until
                - version
                type: object
              claimed:
                description: Members held by claims.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              conditions:
                description: |-
                  Ready, Valid, AllMembersCurrent, Progressing, CapacityAvailable, Throttled, UpdateDeferred, MembersHealthy,
                  Reconciling and Stalled; AlertsConfigured with spec.alerts; and Sized with schedules or autoscale.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deleting:
                description: Members that are being deleted.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              demandHistory:
                description: What autoscale has learned, in a form that only the controller reads.
                nullable: true
                type: string
              failed:
                description: Unclaimed members that have failed.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              failedSlots:
                description: Inventory slots whose last member failed. They are tried last.
                items:
                  description: An inventory slot whose last member failed.
                  properties:
                    memberCreated:
                      description: The creation time of that member.
                      format: date-time
                      type: string
                    name:
                      description: The slot.
                      type: string
                  required:
                  - memberCreated
                  - name
                  type: object
                type: array
              failing:
                description: "Set while the current version is failing: no member of it has been ready, and one has failed or been refused."
                nullable: true
                properties:
                  message:
                    description: The words of the provisioner or the API server.
                    type: string
                  reason:
                    description: MembersFailing, CreateRefused, PreparationBlocked or ProvisionerError.
                    type: string
                  templateLabels:
                    description: A digest of the template's labels that fail with it.
                    nullable: true
                    type: string
                  version:
                    description: The version.
                    type: string
                required:
                - message
                - reason
                - version
                type: object
              keptMember:
                description: The failed member that keepFailed keeps. It is in none of the counts.
                nullable: true
                properties:
                  created:
                    description: Its creation time.
                    format: date-time
                    type: string
                  name:
                    description: Its name.
                    type: string
                  since:
                    description: When it would have been deleted.
                    format: date-time
                    type: string
                required:
                - created
                - name
                - since
                type: object
              lastGoodBackoff:
                description: Set while those members fail too.
                nullable: true
                properties:
                  failures:
                    description: Rounds of failure in a row.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                  message:
                    description: The provisioner's own words.
                    type: string
                  newestFailure:
                    description: The creation time of the newest member that failed.
                    format: date-time
                    type: string
                  templateLabels:
                    description: A digest of the template's labels that failed with it.
                    nullable: true
                    type: string
                  until:
                    description: When creation resumes.
                    format: date-time
                    type: string
                  version:
                    description: The version that failed.
                    type: string
                required:
                - failures
                - message
                - newestFailure
                - until
                - version
                type: object
              lastGoodLabels:
                description: A digest of the template's labels that it had.
                nullable: true
                type: string
              lastGoodSpec:
                description: >-
                  The fields of its spec that shape members, as JSON in gzip and base64. At most
                  128 KiB.
                nullable: true
                type: string
              lastGoodVersion:
                description: The latest version of which a member has been ready.
                nullable: true
                type: string
              memberSteps:
                description: "With addons, late companions or checks: up to 50 members that have yet to pass, those in trouble first."
                items:
                  description: An unclaimed member that has yet to pass a step.
                  properties:
                    message:
                      description: What it waits for, or why the last try failed.
                      nullable: true
                      type: string
                    name:
                      description: Its name.
                      type: string
                    step:
                      description: Provision, Addons, Companions, Checks or Health.
                      type: string
                  required:
                  - name
                  - step
                  type: object
                nullable: true
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                nullable: true
                type: integer
              pendingClaims:
                description: Claims with no member.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              provisioning:
                description: Unclaimed members that are being built.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              readinessLoss:
                description: >-
                  Set from the deletion of a member for losing readiness until a replacement has
                  worked.
                nullable: true
                properties:
                  member:
                    description: Its name.
                    type: string
                  newestProven:
                    description: >-
                      The creation time of the newest member that had been ready by then. A newer one
                      is a replacement.
                    format: date-time
                    type: string
                required:
                - member
                - newestProven
                type: object
              ready:
                description: Unclaimed members that are ready.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              retainedKinds:
                description: >-
                  The kinds of its retained companions, as apiVersion/kind. They are cleaned up
                  even once the spec drops them.
                items:
                  type: string
                type: array
              selector:
                description: The label selector of its members, which a HorizontalPodAutoscaler needs.
                nullable: true
                type: string
              sharedLimit:
                description: Set if the pool shares a limit with others.
                nullable: true
                properties:
                  givenUp:
                    default: []
                    description: >-
                      The members that this pool gave up for claims of the others, while either the
                      member exists or the claim waits.
                    items:
                      description: A member that was deleted for the sake of another pool's claim.
                      properties:
                        claimUid:
                          description: The UID of the claim.
                          type: string
                        created:
                          description: Its creation time.
                          format: date-time
                          type: string
                        forQuota:
                          description: The claim lacked room under a quota.
                          type: boolean
                        member:
                          description: Its name.
                          type: string
                      required:
                      - claimUid
                      - created
                      - forQuota
                      - member
                      type: object
                    type: array
                  maxSize:
                    description: The smallest maxSize in the group.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                  members:
                    description: The members of all its pools.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                  name:
                    description: The group's name.
                    type: string
                required:
                - maxSize
                - members
                - name
                type: object
              size:
                description: "Unclaimed members: provisioning, ready, standby and failed."
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              stale:
                description: Unclaimed members that are due for replacement.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              standby:
                description: Unclaimed members that are asleep, or on their way there or back.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              swappingSlots:
                description: Slots whose stale member was deleted, and whose replacement has yet to be made.
                items:
                  type: string
                type: array
              targetSize:
                description: "The unclaimed members that the pool aims to keep: its size, or what a schedule or autoscale makes of it."
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                nullable: true
                type: integer
              unprovenVersions:
                description: >-
                  The current version, and earlier ones that have unfinished members, if no
                  member of them has been ready.
                items:
                  description: A version of which no member has been ready.
                  properties:
                    abandoned:
                      description: It has failed or was undone, so its unfinished members are deleted.
                      type: boolean
                    version:
                      description: The version.
                      type: string
                  required:
                  - abandoned
                  - version
                  type: object
                type: array
              usesLastGood:
                description: >-
                  New members are built from the last good version, since the current one is
                  failing or paused.
                type: boolean
              version:
                description: The version of the spec as it is now.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: ClusterPool
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 63 characters, since it becomes a label value
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.size
        statusReplicasPath: .status.size
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterclaims.clusterpool.rs
spec:
  group: clusterpool.rs
  names:
    kind: ClusterClaim
    plural: clusterclaims
    shortNames:
    - cclaim
    singular: clusterclaim
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.pool
      name: Pool
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.member
      name: Member
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.expiresAt
      name: Expires
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A request for one cluster from a pool. Deleting it deletes the cluster.
        properties:
          spec:
            description: Which pool to take a cluster from, for how long, and for whom.
            properties:
              currentOnly:
                description: Wait for a member that is not stale.
                type: boolean
              extendedLifetime:
                description: >-
                  A longer lifetime, which extensions and renewals set. Leave it out of
                  manifests, so that applying one keeps it.
                maxLength: 64
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 15m, 2h or 3d
                  rule: >-
                    self.matches('^[1-9][0-9]{0,3}d([0-9]{1,2}h)?$') ||
                    self.matches('^([0-9]*[.]?[0-9]+(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')
              lifetime:
                description: >-
                  How long to hold the cluster, from when the claim gets it, within the pool's
                  maximum. A value that is lowered later counts from that edit.
                maxLength: 64
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 15m, 2h or 3d
                  rule: >-
                    self.matches('^[1-9][0-9]{0,3}d([0-9]{1,2}h)?$') ||
                    self.matches('^([0-9]*[.]?[0-9]+(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')
              pendingTimeout:
                description: Delete the claim if it is still unbound this long after its creation.
                maxLength: 64
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 15m, 2h or 3d
                  rule: >-
                    self.matches('^[1-9][0-9]{0,3}d([0-9]{1,2}h)?$') ||
                    self.matches('^([0-9]*[.]?[0-9]+(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')
              poolName:
                description: A pool in that namespace. Immutable.
                maxLength: 63
                minLength: 1
                nullable: true
                type: string
              poolNamespace:
                description: >-
                  The namespace of the pool, whose claimsFrom must allow the claim's own.
                  Defaults to the claim's. Immutable.
                maxLength: 63
                minLength: 1
                nullable: true
                type: string
              poolSelector:
                description: Chooses among that namespace's pools by label, in place of poolName. Immutable.
                nullable: true
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
              priority:
                description: A claim with a higher priority is served first. Defaults to 0.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                nullable: true
                type: integer
              subjects:
                description: Who may read the cluster's kubeconfig Secret while the claim lasts. Immutable.
                items:
                  description: A user, group or service account.
                  properties:
                    apiGroup:
                      description: >-
                        Accepted so that a RoleBinding's subjects can be pasted. The kind decides the
                        group.
                      maxLength: 63
                      nullable: true
                      type: string
                    kind:
                      description: ServiceAccount, User or Group.
                      enum:
                      - ServiceAccount
                      - User
                      - Group
                      type: string
                    name:
                      description: Its name.
                      maxLength: 512
                      minLength: 1
                      type: string
                    namespace:
                      description: A service account's namespace. Defaults to the claim's.
                      maxLength: 63
                      nullable: true
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 64
                type: array
            type: object
            x-kubernetes-validations:
            - message: set exactly one of poolName and poolSelector
              rule: has(self.poolName) != has(self.poolSelector)
            - message: poolNamespace is immutable
              rule: >-
                has(self.poolNamespace) == has(oldSelf.poolNamespace) &&
                (!has(self.poolNamespace) || self.poolNamespace == oldSelf.poolNamespace)
            - message: poolName is immutable
              rule: >-
                has(self.poolName) == has(oldSelf.poolName) && (!has(self.poolName) ||
                self.poolName == oldSelf.poolName)
            - message: poolSelector is immutable
              rule: >-
                has(self.poolSelector) == has(oldSelf.poolSelector) && (!has(self.poolSelector)
                || self.poolSelector == oldSelf.poolSelector)
            - message: subjects is immutable
              rule: >-
                has(self.subjects) == has(oldSelf.subjects) && (!has(self.subjects) ||
                self.subjects == oldSelf.subjects)
          status:
            description: What a claim holds, or waits for.
            nullable: true
            properties:
              conditions:
                default: []
                description: Ready, and MemberStale if the member was stale when the claim got it.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              expiresAt:
                description: When the claim will be deleted.
                format: date-time
                nullable: true
                type: string
              kubeconfigSecretRef:
                description: Where the member's kubeconfig is, in the claim's namespace.
                nullable: true
                properties:
                  key:
                    description: The key.
                    type: string
                  name:
                    description: The Secret's name.
                    type: string
                required:
                - key
                - name
                type: object
              limits:
                description: What the pool allows the claims of this namespace, if it sets any limit.
                nullable: true
                properties:
                  hibernateAfter:
                    description: >-
                      The member sleeps this long after its bind or its last wake, unless its claim
                      is being renewed.
                    maxLength: 64
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 15m, 2h or 3d
                      rule: >-
                        self.matches('^[1-9][0-9]{0,3}d([0-9]{1,2}h)?$') ||
                        self.matches('^([0-9]*[.]?[0-9]+(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')
                  maxClaims:
                    description: How many members the namespace may hold at once.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  maxLifetime:
                    description: The longest that a claim may hold its member.
                    maxLength: 64
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 15m, 2h or 3d
                      rule: >-
                        self.matches('^[1-9][0-9]{0,3}d([0-9]{1,2}h)?$') ||
                        self.matches('^([0-9]*[.]?[0-9]+(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')
                  maxPriority:
                    description: A claim with a higher priority is served as if it had this one.
                    format: int32
                    nullable: true
                    type: integer
                type: object
              member:
                description: The member that it was given. Once set, this never changes.
                nullable: true
                type: string
              memberNamespace:
                description: The namespace of that member, if it has one of its own.
                nullable: true
                type: string
              phase:
                description: Where a claim is in its life.
                enum:
                - Pending
                - Bound
                - Lost
                nullable: true
                type: string
              pool:
                description: The pool that serves it.
                nullable: true
                type: string
              power:
                description: What became of the claim's latest request that its member sleep or wake.
                nullable: true
                properties:
                  error:
                    description: Why it is not carried out.
                    nullable: true
                    type: string
                  request:
                    description: The request, as the claim's annotation has it.
                    type: string
                required:
                - request
                type: object
              terms:
                description: "Only for an embedder's own kind of claim: what it first asked for, which no edit changes."
                nullable: true
                properties:
                  poolName:
                    description: The pool.
                    nullable: true
                    type: string
                  poolNamespace:
                    description: The pool's namespace.
                    nullable: true
                    type: string
                  poolSelector:
                    description: The selector.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: >-
                          matchExpressions is a list of label selector requirements. The requirements are
                          ANDed.
                        items:
                          description: >-
                            A label selector requirement is a selector that contains values, a key, and an
                            operator that relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector applies to.
                              type: string
                            operator:
                              description: >-
                                operator represents a key's relationship to a set of values. Valid operators
                                are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: >-
                                values is an array of string values. If the operator is In or NotIn, the values
                                array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                array must be empty. This array is replaced during a strategic merge patch.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: >-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the
                          matchLabels map is equivalent to an element of matchExpressions, whose key field is
                          "key", the operator is "In", and the values array contains only "value". The
                          requirements are ANDed.
                        type: object
                    type: object
                  subjects:
                    description: The subjects.
                    items:
                      description: A user, group or service account.
                      properties:
                        apiGroup:
                          description: >-
                            Accepted so that a RoleBinding's subjects can be pasted. The kind decides the
                            group.
                          maxLength: 63
                          nullable: true
                          type: string
                        kind:
                          description: ServiceAccount, User or Group.
                          enum:
                          - ServiceAccount
                          - User
                          - Group
                          type: string
                        name:
                          description: Its name.
                          maxLength: 512
                          minLength: 1
                          type: string
                        namespace:
                          description: A service account's namespace. Defaults to the claim's.
                          maxLength: 63
                          nullable: true
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                type: object
              token:
                description: Tells that member from a later one of the same name. It is no secret.
                nullable: true
                type: string
              version:
                description: The version that the member was built from.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: ClusterClaim
        type: object
    served: true
    storage: true
    subresources:
      status: {}
