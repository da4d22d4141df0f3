# Needs the pool of local.yaml. The ServiceAccount runner, if there is one, may then read the kubeconfig.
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
