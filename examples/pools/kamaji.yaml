apiVersion: clusterpool.rs/v1alpha1
kind: ClusterPool
metadata:
  name: kamaji
spec:
  size: 2
  provisionTimeout: 10m
  alerts:
    throttledFor: 15m
  template:
    apiVersion: kamaji.clastix.io/v1alpha1
    kind: TenantControlPlane
    spec:
      controlPlane:
        deployment:
          replicas: 1
        service:
          serviceType: ClusterIP
      kubernetes:
        version: v1.34.3
        kubelet:
          cgroupfs: systemd
      networkProfile:
        port: 6443
