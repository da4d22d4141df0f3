# Needs a ClusterClass named quick-start in the same namespace.
apiVersion: clusterpool.rs/v1alpha1
kind: ClusterPool
metadata:
  name: cluster-api
spec:
  size: 2
  maxSize: 10
  maxAge: 168h
  rollout:
    strategy: Rolling
    maxSurge: 1
  template:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
    spec:
      topology:
        classRef:
          name: quick-start
        version: v1.34.3
        controlPlane:
          replicas: 1
        workers:
          machineDeployments:
            - class: default-worker
              name: workers
              replicas: 2
