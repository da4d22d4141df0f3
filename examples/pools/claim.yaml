apiVersion: clusterpool.rs/v1alpha1
kind: ClusterClaim
metadata:
  name: job-1
spec:
  poolName: local
  lifetime: 2h
  pendingTimeout: 30m
  subjects:
    - kind: ServiceAccount
      name: runner
