# A released chart names its own image here. In a checkout, build one from examples/deploy/Dockerfile and name that.
image:
  repository: clusterpool
  tag: "" # defaults to the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2
# With more than one replica, let a drain of nodes stop only one at a time.
podDisruptionBudget: true

# The API group of pools and claims, and the prefix of their labels. Where Hive runs, it must sort after
# hive.openshift.io, as pools.example.com does. A release can't change it later.
domain: clusterpool.rs
# These two make cluster-wide objects, also with singleNamespace. Turn them off if you have no right to those.
# Install and upgrade the CRDs. They stay when the release is uninstalled.
installCRDs: true
# Refuse to delete a pool's namespace, or a Secret that it names, until the pool is gone. With memberNamespaces, also
# refuse to delete a member's namespace, or a copy in it, until the member is gone.
protectCredentials: true

# Serve only the release's namespace, with a Role in place of a ClusterRole.
singleNamespace: false
# Serve only the pools whose labels match, such as shard=a.
selector: ""
featureGates: ""
logFormat: json
# error, warn, info or debug.
logLevel: info
# A pool with a larger size is invalid. Unset, the controller's own default applies.
maxPoolSize: null

# The controller is allowed these kinds, and is given rights to these alone.
builtInKinds:
  - Cluster.cluster.x-k8s.io
  - ClusterDeployment.hive.openshift.io
  - TenantControlPlane.kamaji.clastix.io
# Let Kamaji members sleep, so that their pools obey runningCount.
kamajiSleeps: false
# Entries of the configuration file's memberKinds, each with its plural name added as `resource`.
memberKinds: []
companionKinds:
  - {group: "", kind: ConfigMap, resource: configmaps}
  - {group: "", kind: Secret, resource: secrets}
  - {group: "", kind: PersistentVolumeClaim, resource: persistentvolumeclaims}
dependencyKinds:
  - {group: "", kind: ConfigMap, resource: configmaps}
  - {group: "", kind: Secret, resource: secrets}
  - {group: cluster.x-k8s.io, kind: ClusterClass, resource: clusterclasses}

# For claims with subjects: Roles and RoleBindings, and `get` on Secrets, without which that can't be granted.
subjects: true
# Let the controller connect to members, for addons, readinessChecks and healthCheck. It gets `get` on Secrets, for
# their kubeconfigs, and `list` and `watch` on ConfigMaps and Secrets, for addons.
memberAccess: false
# For pools with claimsFrom: Secrets in every namespace, to copy kubeconfigs there, and the labels of namespaces. It also
# makes the ClusterRole NAMESPACE:NAME:claimer, to bind in each team's namespace. It can't go with singleNamespace.
claimsFrom: false
# For pools with memberNamespace: namespaces, and the Secrets and ConfigMaps in every namespace. Whoever can write a pool
# can then have namespaces made, outside any quota or policy of the pool's own. It can't go with singleNamespace.
memberNamespaces: false
# The only label keys that pools may put on those namespaces. Unset allows all but the keys of Kubernetes and OpenShift.
memberNamespaceLabels: null
# For pools with spec.alerts: PrometheusRules.
alerts: true

# What Kubernetes' own roles gain. With singleNamespace they gain nothing.
aggregateRoles:
  # view reads claims. edit and admin also write claims, and read pools, which can hold the data of Secrets.
  enabled: true
  # admin also writes pools, and so can have members and companions made with the controller's rights.
  adminWritesPools: false

serviceMonitor:
  # Unset, the chart makes a ServiceMonitor if the cluster has that kind.
  enabled: null
  interval: 30s
  labels: {}

resources:
  requests: {cpu: 20m, memory: 64Mi}
  limits: {memory: 256Mi}
# Variables for the controller, as in a Pod. For example: [{name: HTTPS_PROXY, value: "http://proxy:3128"}].
env: []
podAnnotations: {}
serviceAccount:
  annotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
