# Needs Flux, and a controller with memberNamespaces: true and the member kind in ../kinds/helm-release.yaml.
# Each member is a virtual cluster, which Flux installs from the vcluster chart.
apiVersion: clusterpool.rs/v1alpha1
kind: ClusterPool
metadata:
  name: vcluster
spec:
  size: 3
  claimLifetime: {default: 2h}
  # vcluster refuses a second instance in one namespace.
  memberNamespace: {}
  template:
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    spec:
      interval: 10m
      chart:
        spec:
          chart: vcluster
          version: 0.36.1
          # A HelmRepository for https://charts.loft.sh, which you make once.
          sourceRef: {kind: HelmRepository, name: loft, namespace: flux-system}
      values:
        # This address works from inside the management cluster.
        exportKubeConfig:
          server: https://$(MEMBER_NAME).$(NAMESPACE):443
