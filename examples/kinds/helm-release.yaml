# A Flux HelmRelease, for the controller's --config file. In the chart's values, add `resource: helmreleases`.
memberKinds:
  - apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    ready: self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    # Flux says Stalled once it has used up its retries.
    failed: self.status.conditions.exists(c, c.type == 'Stalled' && c.status == 'True')
    message: self.status.conditions.filter(c, c.type == 'Ready' && c.status != 'True')[0].message
    # This is where the vcluster chart puts its kubeconfig. Change both lines for another chart.
    kubeconfigSecret: "'vc-' + self.metadata.name"
    kubeconfigKey: config
    provisionTimeout: 15m
