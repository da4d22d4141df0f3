# Real API servers on this machine. Needs `clusterpool dev`.
apiVersion: clusterpool.rs/v1alpha1
kind: ClusterPool
metadata:
  name: local
  labels:
    purpose: ci
spec:
  size: 2
  maxSize: 6
  claimLifetime:
    default: 1h
    maximum: 8h
  template:
    apiVersion: clusterpool.rs/v1alpha1
    kind: LocalCluster
    spec: {}
