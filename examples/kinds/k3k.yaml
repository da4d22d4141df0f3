# Rancher's k3k, for the controller's --config file. In the chart's values, add `resource: clusters`.
memberKinds:
  - apiVersion: k3k.io/v1beta1
    kind: Cluster
    # k3k reports the phase Failed for any error and then tries again, so only the timeout fails a member.
    ready: self.status.phase == 'Ready'
    message: self.status.conditions.filter(c, c.type == 'Ready' && c.status != 'True')[0].message
    # k3k shortens a longer name with a hash, so keep the pool's name, with its slot's, under 38 characters.
    kubeconfigSecret: "'k3k-' + self.metadata.name + '-kubeconfig'"
    kubeconfigKey: kubeconfig.yaml
    provisionTimeout: 15m
