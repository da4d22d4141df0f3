# k0smotron's hosted control planes, for the controller's --config file. In the chart's values, add `resource: clusters`.
memberKinds:
  - apiVersion: k0smotron.io/v1beta2
    kind: Cluster
    ready: self.status.conditions.exists(c, c.type == 'Available' && c.status == 'True')
    message: self.status.conditions.filter(c, c.type == 'Available' && c.status != 'True')[0].message
    kubeconfigSecret: self.metadata.name + '-kubeconfig'
    kubeconfigKey: value
    provisionTimeout: 15m
